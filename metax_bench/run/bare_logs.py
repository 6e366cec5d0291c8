"""A folder for reporting on bare logs: calls without a plan, ours or with only the first twelve fields."""

import codecs
import dataclasses
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import SCHEMA, is_torn, timestamp
from metax_bench.evidence.folder import Outcome, RunFolder, Sources
from metax_bench.evidence.plan import Endpoint, Plan, Provenance
from metax_bench.evidence.record import Attribution, qualified
from metax_bench.suites import DEFAULT_SUITE

Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)] | None
Time = Annotated[float, msgspec.Meta(ge=0, le=1e15)] | None


class _Line(msgspec.Struct, kw_only=True, gc=False):
    id: str | int | None
    timestamp: datetime
    model: str
    endpoint: str
    prompt_tokens: Count
    completion_tokens: Count
    total_tokens: Count
    ttft_ms: Time
    total_ms: Time
    http_status: Count
    ok: bool
    error: str | None = None

    schema: int | None = None
    run_id: str | None = None
    attribution: Attribution = "unknown"
    benchmark: str | None = None
    target: str | None = None


class _Series(NamedTuple):
    """Calls that may share a statistic."""

    model: str
    place: str
    benchmark: str | None


@lru_cache(1024)
def _public(endpoint: str) -> str:
    """A URL without its password and query."""
    return re.sub(r"(^|//)[^/]*@|[?#].*", r"\1", endpoint)


def _series(call: _Line) -> _Series:
    place = "sim" if call.attribution == "simulated" else _public(call.endpoint)  # the simulator's port is chance
    return _Series(qualified(call.model, call.target), place.removesuffix("/chat/completions"), call.benchmark)


def _labels(series: list[_Series]) -> dict[_Series, str]:
    """Each series is named by its model, and by whatever tells it from that model's other series."""
    by_model = defaultdict(list)
    for one in series:
        by_model[one.model].append(one)
    labels = {}
    for model, kin in by_model.items():
        places, benchmarks = len({one.place for one in kin}), len({one.benchmark for one in kin})
        for one in kin:
            work = f" [{one.benchmark[:8]}]" if one.benchmark and benchmarks > 1 else ""
            labels[one] = model + (f" @ {one.place}" if places > 1 else "") + work
    return labels


@dataclasses.dataclass
class _Reader:
    """One pass over the logs. Each call comes once, however many of the files hold it."""

    paths: list[Path]
    repeats: int = 0
    torn: list[str] = dataclasses.field(default_factory=list)

    def _lines(self, path: Path) -> Iterator[tuple[_Line, bytes]]:
        decode = msgspec.json.Decoder(_Line, strict=False).decode
        with path.open("rb") as file:
            for number, raw in enumerate(file, start=1):
                if not (line := raw.removeprefix(codecs.BOM_UTF8).strip()):
                    continue
                try:
                    call = decode(line)
                except (ValueError, RecursionError) as error:
                    if is_torn(line):
                        self.torn.append(f"{path.name}:{number}")
                        continue
                    raise SettingsError(
                        f"{path}, line {number} is not a call: {error}. A log is UTF-8 text with one JSON object a "
                        "line, which has the twelve fields from id to error. Mend or remove the line."
                    ) from None
                if (call.schema or 0) > SCHEMA:
                    raise SettingsError(f"{path} has format version {call.schema}. Upgrade metax-bench to read it.")
                call.timestamp = call.timestamp if call.timestamp.tzinfo else call.timestamp.replace(tzinfo=UTC)
                yield call, line

    def __iter__(self) -> Iterator[tuple[_Line, bytes]]:
        seen = set()
        for path in self.paths:
            try:
                for call, line in self._lines(path):
                    if (key := hashlib.sha256(msgspec.json.encode(call)).digest()) in seen:
                        self.repeats += 1
                    else:
                        seen.add(key)
                        yield call, line
            except OSError as error:
                raise SettingsError(f"Cannot read {path}: {error.strerror}.") from None


def _published(call: _Line, line: bytes, label: str) -> bytes:
    """Our own lines stay as they are, unless their model needs a longer name. Of others, twelve fields are kept."""
    if call.schema and label == call.model:
        return line
    fields: dict[str, Any]
    if call.schema:
        fields = msgspec.json.decode(line) | {"target": None}  # its name is now in the model's
        if str(fields.get("reported_model")).lower() == call.model.lower():
            fields["reported_model"] = label
    else:
        fields = {name: getattr(call, name) for name in _Line.__struct_fields__[:12]}
        fields |= {"id": call.id if call.id is None else str(call.id), "endpoint": _public(call.endpoint)}
        fields["timestamp"] = timestamp(call.timestamp.timestamp())
    return msgspec.json.encode(fields | {"model": label})


def folder_from_logs(paths: list[Path], out: Path | str | None = None) -> RunFolder:
    """A new folder with the logs' calls. Its plan has no work, so it is never sealed."""
    reader, digest = _Reader(paths), hashlib.sha256()
    began: dict[_Series, datetime] = {}
    runs, grades = set(), set[Attribution]()
    for call, line in reader:
        one = _series(call)
        began[one] = min(call.timestamp, began.get(one, call.timestamp))
        runs.add(call.run_id)
        grades.add(call.attribution if call.schema else "unknown")
        digest.update(line)
    if not began:
        raise SettingsError(f"There is no call in {', '.join(map(str, paths))}. Name a log that holds some.")
    labels, places = _labels(list(began)), {one.place for one in began}
    plan = Plan(
        run_id=digest.hexdigest()[:32],
        created=timestamp(min(began.values()).timestamp()),
        provenance=Provenance(suite="log", suite_version="1", evaluator=DEFAULT_SUITE),
        target=Endpoint(
            kind="log",
            url=places.pop() if len(places) == 1 and "sim" not in places else None,
            attribution=grades.pop() if len(grades) == 1 else "declared",  # the report takes the calls' weakest
        ),
        models=list(dict.fromkeys(labels.values())),
    )
    folder = RunFolder.create(plan, out)
    with folder.calls_file.open("wb") as file:
        file.writelines(_published(call, line, labels[_series(call)]) + b"\n" for call, line in _Reader(paths))
    folder.observe("sources", Sources([path.name for path in paths], len(runs), reader.repeats, reader.torn))
    folder.observe("outcome", Outcome())
    return folder
