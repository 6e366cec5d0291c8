"""The GPUs' load and power while the measured calls ran, and the tokens that a joule bought."""

import dataclasses
from collections.abc import Iterator

import numpy as np
import pandas as pd

from metax_bench.analysis.evaluation import Evidence
from metax_bench.analysis.metrics import measured
from metax_bench.analysis.statistics import tidy
from metax_bench.attribution.observations import Gpus, Reading, readings_file
from metax_bench.attribution.segments import TargetEvidence, each_target
from metax_bench.evidence.folder import read_lines
from metax_bench.evidence.summary import GPU_MEASUREMENTS, Measurement

FEWEST_READINGS = 5
EXPORTER_REFRESH_S = 10  # its default; in between, it repeats its last values


@dataclasses.dataclass
class GpuWindow:
    """The readings, a row each and a column a card, between the sending of some calls and the last one's end."""

    gpus: Gpus
    load: pd.DataFrame
    power_w: pd.DataFrame
    fresh: int  # the readings that are not an exporter's repeats
    seconds: float
    tokens: float  # NaN if a reply had no count
    in_flight: float  # the share of the readings that were taken during a call
    load_before: float  # of the busiest card, before the first call


@dataclasses.dataclass
class _Record:
    """One segment's readings and calls, on one clock in seconds."""

    gpus: Gpus
    load: pd.DataFrame
    power_w: pd.DataFrame
    calls: pd.DataFrame

    def window(self, chosen: pd.DataFrame) -> GpuWindow | None:
        times, calls = self.load.index, self.calls
        start, end = max(chosen.start.min(), times.min()), min(chosen.end.max(), times.max())
        if not len(chosen) or not start < end:
            return None
        inside = np.asarray((times >= start) & (times <= end))
        fresh = int(inside.sum())
        if self.gpus.source == "mx-exporter":
            values = pd.concat([self.load, self.power_w], axis=1).fillna(-1)
            changed = inside & (values != values.shift()).any(axis=1).to_numpy()
            inside &= (changed.cumsum() > 0) | (times >= start + EXPORTER_REFRESH_S)  # until then, they are stale
            fresh = min(int(inside.sum()), max(int(changed.sum()), int((end - start) // EXPORTER_REFRESH_S)))
        # A call that crosses an edge counts with the part of it that lies inside.
        share = (calls.end.clip(upper=end) - calls.start.clip(lower=start)) / (calls.end - calls.start)
        tokens = (share * calls.output_tokens)[calls.ok & (share > 0)].sum(skipna=False)
        open_calls = np.searchsorted(np.sort(calls.start), times) - np.searchsorted(np.sort(calls.end), times)
        return GpuWindow(
            gpus=self.gpus,
            load=self.load[inside],
            power_w=self.power_w[inside],
            fresh=fresh,
            seconds=end - start,
            tokens=float(tokens),
            in_flight=float((open_calls[inside] > 0).sum() / max(inside.sum(), 1)),
            load_before=float(self.load[times < calls.start.min()].max(axis=1).mean()),
        )


def _records(target: TargetEvidence) -> Iterator[_Record]:
    for each in target.probed:
        if not each.segment.gpus or not (gpus := each.segment.gpus.value):
            continue
        readings = list(read_lines(readings_file(target.folder, each.number), Reading))
        began, cards = each.segment.started, [card.number for card in gpus.cards]
        times = pd.Index([(reading.time - began).total_seconds() for reading in readings], dtype=float)
        start = (each.calls.timestamp - began).dt.total_seconds()
        calls = each.calls[["model", "group", "phase", "error_kind", "ok", "output_tokens"]]
        yield _Record(
            gpus,
            pd.DataFrame([reading.load for reading in readings], times, cards, float),
            pd.DataFrame([reading.power_w for reading in readings], times, cards, float),
            calls.assign(start=start, end=start + each.calls.total_ms.fillna(0) / 1e3),
        )


def windows(target: TargetEvidence) -> list[GpuWindow]:
    """Each segment's measured calls as a whole."""
    return [window for record in _records(target) if (window := record.window(measured(record.calls)))]


def enough(found: list[GpuWindow]) -> bool:
    return sum(window.fresh for window in found) >= FEWEST_READINGS


def _measurements(
    found: list[GpuWindow], model: str | None, group: str | None, target: str | None
) -> list[Measurement]:
    """A reading that lacks a card's value counts for nothing: a sum of fewer cards would be too low."""
    values, read = [np.nan] * 3, [window for window in found if len(window.load)]
    if enough(found):
        seconds = np.array([window.seconds for window in read])
        load = np.array([window.load.mean(axis=1, skipna=False).mean() / 100 for window in read])
        joules = seconds @ [window.power_w.sum(axis=1, skipna=False).mean() for window in read]
        tokens = sum(window.tokens for window in read)
        values = [load @ seconds / seconds.sum(), joules / seconds.sum(), tokens / joules if joules > 0 else np.nan]
    n = sum(window.fresh for window in found)
    return [
        Measurement(
            name=name,
            model=model,
            target=target,
            group=group,
            value=tidy(v) if np.isfinite(v) else None,
            unit=unit,
            n=n,
        )
        for (name, unit), v in zip(GPU_MEASUREMENTS.items(), values, strict=True)
    ]


def gpu_measurements(evidence: Evidence) -> list[Measurement]:
    return [measurement for target in each_target(evidence) for measurement in _of_target(target)]


def _of_target(target: TargetEvidence) -> list[Measurement]:
    """For the target, and for each model and group that had the server to itself. Shared power cannot be divided."""
    records = list(_records(target))
    if not records:
        return []
    whole, parts = [], dict[tuple[str | None, str | None], list[GpuWindow]]()
    for record in records:
        calls = record.calls.fillna({"group": ""})
        whole.append(record.window(measured(calls)))
        for (model, group), own in measured(calls).groupby(["model", "group"], sort=False):
            during = calls[(calls.end > own.start.min()) & (calls.start < own.end.max())]
            if (during.model == model).all() and (during.group == group).all() and (window := record.window(own)):
                parts.setdefault((str(model), str(group) or None), []).append(window)
    models = target.models
    overall: tuple[str | None, str | None] = (models[0] if len(models) == 1 else None, None)
    parts = {key: found for key, found in parts.items() if key != overall and enough(found)}
    every = {overall: [window for window in whole if window], **parts}
    return [measurement for key, found in every.items() for measurement in _measurements(found, *key, target.name)]
