"""The `launch` section of a target, and the combinations of its `sweep`."""

import dataclasses
import itertools
import math
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import httpx2
import msgspec

from metax_bench.client.target_file import TargetSpec, target_spec
from metax_bench.client.targets import parse_url
from metax_bench.errors import SettingsError
from metax_bench.evidence.prices import Amount
from metax_bench.launch.commands import NAME, Value, Values, as_text, filled, filled_command, names_in, words_of
from metax_bench.launch.record import flags_of

Positive = Annotated[float, msgspec.Meta(gt=0, le=1e6)]

USUAL_ENDPOINT = "http://127.0.0.1:{port}/v1"
MOST_COMBINATIONS = 1000
_OURS = ("port", "id")
_LINES = ("command", "up", "down", "ssh", "container_options")
_FILLED = ("endpoint", "model", "hardware", "launch")


class Section(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    command: str = ""
    ssh: str = ""  # the host, after any of ssh's options
    image: str = ""
    container_engine: Literal["docker", "podman"] | None = None
    container_options: str = ""
    up: str = ""
    down: str = ""
    env: dict[str, str] = {}
    ready_path: str = ""
    ready_timeout_s: Positive = 1800
    grace_s: Positive = 30
    silence_s: Annotated[float, msgspec.Meta(ge=2, le=1e6)] = 60
    price_per_hour: Amount | None = None
    currency: str = ""
    max_hours: Positive | None = None

    @property
    def lines(self) -> list[str]:
        return [getattr(self, name) for name in _LINES]

    def problems(self) -> Iterator[str]:
        if bool(self.command.strip()) == bool(self.up.strip()):
            yield "`launch` needs either `command`, or `up` and `down`"
        if bool(self.up.strip()) != bool(self.down.strip()):
            yield "`up` and `down` go together, so that what is brought up can be removed"
        if self.up and (self.ssh or self.image):
            yield "`ssh` and `image` say where `command` runs. `up` runs on this machine, so leave them out"
        if self.up and (self.price_per_hour is None or not self.max_hours):
            yield "`up` needs `price_per_hour`, which may be 0, and `max_hours`, after which `down` runs"
        if self.price_per_hour and not self.currency:
            yield "`price_per_hour` needs a `currency`, such as CNY"
        if self.currency and self.price_per_hour is None:
            yield "`currency` needs a `price_per_hour`"
        if (self.container_engine or self.container_options) and not self.image:
            yield "`container_engine` and `container_options` need an `image`"
        if self.image and not re.fullmatch(r"\w[\w.:/@+-]*", self.image):
            yield "`image` must be an image's name. Put flags in `container_options`"
        if self.ssh and not re.fullmatch(r"[\w\[]\S*", (words_of(self.ssh) or [""])[-1]):
            yield "`ssh` must end with the host, as in: -p 2222 me@node1"
        if self.ready_path and not re.fullmatch(r"/[!-~]*", self.ready_path):
            yield "`ready_path` must be a path, such as /health"
        if not all(re.fullmatch(NAME, name) for name in self.env):
            yield "A name in `env` may hold only letters, digits and underscores"
        if any("\0" in text for text in (*self.lines, *self.env.values())):
            yield "A command cannot hold the character NUL"


@dataclasses.dataclass(frozen=True, repr=False)
class LaunchSpec:
    """A target as its file has it, and the values that one combination gives to the names in it."""

    given: dict[str, Any]
    file: Path | None
    sweep: dict[str, list[Value]]
    values: dict[str, Value]

    @property
    def folder(self) -> Path:
        """Where commands on this machine run."""
        return self.file.parent if self.file else Path.cwd()

    def _values(self, port: int | None, launch_id: str | None) -> Values:
        return {**self.values, "port": None if port is None else str(port), "id": launch_id}

    def endpoint(self, port: int | None = None, launch_id: str | None = None) -> str:
        """Empty where `up` prints it."""
        return filled(self.given["endpoint"], self._values(port, launch_id))

    def stand_in_url(self) -> httpx2.URL:
        """The endpoint as far as it is known before the start, for checking the target's other settings."""
        return parse_url(self.endpoint(1, "id") or "https://not-started.invalid", "The endpoint")

    def hardware(self) -> dict[str, Any] | None:
        hardware = _each_filled(self.given.get("hardware"), self._values(None, None))
        if not isinstance(hardware, dict):
            return hardware  # type: ignore[no-any-return]
        if re.fullmatch(r"\d+( *\* *\d+)+", str(hardware.get("cards"))):
            hardware["cards"] = math.prod(map(int, hardware["cards"].split("*")))
        return _priced(hardware, hardware.get("cards"))

    def section(self, port: int | None = None, launch_id: str | None = None) -> Section:
        values = self._values(port, launch_id)
        given = {
            name: filled_command(value, values)
            if name in _LINES and isinstance(value, str)
            else _each_filled(value, values)
            for name, value in self.given["launch"].items()
        }
        try:
            section = msgspec.convert(_priced(given, (self.hardware() or {}).get("cards")), Section, strict=False)
        except msgspec.ValidationError as error:
            raise SettingsError(f"{error}. `launch` has {', '.join(Section.__struct_fields__)} and sweep.") from None
        for problem in section.problems():
            raise SettingsError(f"{problem}.")
        return section

    def target(self) -> TargetSpec:
        given = {name: value for name, value in self.given.items() if name != "launch"}
        own = {"endpoint": self.endpoint(), "model": _each_filled(given.get("model"), self._values(None, None))}
        return target_spec({**given, **own, "hardware": self.hardware()})._replace(launch=self)


def _each_filled(given: Any, values: Values) -> Any:
    if isinstance(given, dict):
        return {name: _each_filled(value, values) for name, value in given.items()}
    return filled(given, values) if isinstance(given, str) else given


def _priced(given: dict[str, Any], cards: object) -> dict[str, Any]:
    """A price for each card becomes one for them all, since a sweep may change their number."""
    if (each := given.pop("price_per_card_hour", None)) is not None:
        if "price_per_hour" in given or not str(cards).isdecimal():
            raise SettingsError("`price_per_card_hour` needs `cards` in `hardware`, and no `price_per_hour` beside it.")
        try:
            given["price_per_hour"] = round(float(each) * int(str(cards)), 10)
        except (ValueError, TypeError):
            raise SettingsError("`price_per_card_hour` must be a number.") from None
    return given


def _unbraced(given: Any) -> Any:
    """YAML reads a lone {tp} as a mapping."""
    if isinstance(given, dict) and len(given) == 1 and not any(given.values()):
        return f"{{{next(iter(given))}}}"
    return given


def _tidied(name: str, given: Any) -> Any:
    if name in _LINES and isinstance(given, list):
        words = [_unbraced(word) for word in given]
        if all(isinstance(word, str) for word in words):
            return " ".join(word if re.fullmatch(rf"\{{{NAME}\}}", word) else shlex.quote(word) for word in words)
    if name in ("launch", "hardware", "env") and isinstance(given, dict):
        return {key: _tidied(key, value) for key, value in given.items()}
    return _unbraced(given)


def _names(given: Any) -> set[str]:
    if isinstance(given, dict):
        return set().union(*map(_names, given.values()))
    return names_in(given) if isinstance(given, str) else set()


def _read_sweep(given: Any) -> dict[str, list[Value]]:
    try:
        sweep = msgspec.convert(given or {}, dict[str, list[str | list[str] | None]])
    except msgspec.ValidationError:
        raise SettingsError("`sweep` gives each name a list of values, as in {tp: [2, 4]}.") from None
    for name, values in sweep.items():
        if name in _OURS or not re.fullmatch(NAME, name):
            raise SettingsError(f"`sweep` cannot set {name!r}. Use letters, digits and _, but not port or id.")
        if not values or len({as_text(value or "") for value in values}) < len(values):
            raise SettingsError(f"`sweep` needs values for {name}, each of them once.")
    if (count := math.prod(map(len, sweep.values()))) > MOST_COMBINATIONS:
        raise SettingsError(f"`sweep` has {count:,} combinations, and the limit is {MOST_COMBINATIONS:,}.")
    return {name: [value or "" for value in values] for name, values in sweep.items()}


def _check_names(given: dict[str, Any], sweep: dict[str, list[Value]]) -> None:
    used = _names({name: given.get(name) for name in _FILLED})
    for name in sorted(used - {*sweep, *_OURS}):
        raise SettingsError(
            f"{{{name}}} has no value. List its values in `sweep`, or write {{{{{name}}}}} for the text."
        )
    for name in sorted(sweep.keys() - _names(given["launch"])):
        raise SettingsError(
            f"`sweep` lists {name}, but nothing in `launch` has {{{name}}}, so it would change nothing."
        )
    if _names(given.get("model")) & {*_OURS}:
        raise SettingsError("`model` cannot hold {port} or {id}, which change with every start.")
    if "port" in names_in(given["endpoint"]) - _names(given["launch"]):
        raise SettingsError(
            "Nothing tells the server its port. Put {port} in the command, or a fixed port in `endpoint`."
        )


def _pass_key(given: dict[str, Any]) -> None:
    """The server gets its own key's variable. Far away, or from `.env`, it would otherwise be empty, and the server open."""
    launch, named = given["launch"], re.fullmatch(rf"env: *({NAME})", str(given.get("credentials_ref")))
    if named and "command" in launch and isinstance(variables := launch.get("env", {}), dict):
        launch["env"] = {named[1]: f"env:{named[1]}", **variables}


def _check_indented(names: Iterable[str]) -> None:
    """Refuse a setting of `launch` that stands outside it."""
    for name in sorted({*names} & {*Section.__struct_fields__, "sweep"}):
        raise SettingsError(f"`{name}` stands outside `launch`. Indent it under `launch`.")


def launched_spec(target: dict[str, Any], file: Path | None, beside: Iterable[str]) -> TargetSpec:
    """A target that has a `launch` section. Every combination is checked now, before the first one starts."""
    if not isinstance(target["launch"], dict):
        raise SettingsError("`launch` needs lines of the form name: value, such as `command`.")
    _check_indented([*target, *beside])
    launch = dict(target["launch"])
    sweep = _read_sweep(launch.pop("sweep", None))
    given = {name: _tidied(name, v) if name in _FILLED else v for name, v in {**target, "launch": launch}.items()}
    given["endpoint"] = str(given.get("endpoint") or ("" if "up" in launch else USUAL_ENDPOINT))
    _check_names(given, sweep)
    _pass_key(given)
    whole = LaunchSpec(given, file and file.absolute(), sweep, {})
    specs = [each.target() for each in _each(whole)]
    for each in _each(whole):
        each.section()
        each.stand_in_url()
    return specs[0]._replace(launch=whole) if sweep else specs[0]


def _each(spec: LaunchSpec) -> Iterator[LaunchSpec]:
    for values in itertools.product(*spec.sweep.values()):
        yield dataclasses.replace(spec, sweep={}, values=dict(zip(spec.sweep, values, strict=True)))


def combinations(spec: TargetSpec) -> list[tuple[dict[str, str], TargetSpec]]:
    """One target for each combination of a sweep, with its values as they may be published. Without one, itself."""
    if not (spec.launch and spec.launch.sweep):
        return [({}, spec)]
    return [(flags_of(each), each.target()._replace(options=spec.options)) for each in _each(spec.launch)]
