"""Each target against the baseline, as `compare` tests it."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from metax_bench.compare.verdicts import differences
from metax_bench.evidence.record import AT
from metax_bench.evidence.summary import Measurement
from metax_bench.study.members import FinishedRun

CHANGE, BASELINE = "study.change.", "study.baseline"
Quality = Literal["speed", "reliability", "accuracy"]


class Change(NamedTuple):
    """A measurement of `study.change.NAME`, read back."""

    model: str
    benchmark: str
    name: str
    measurement: Measurement

    @property
    def quality(self) -> Quality:
        if self.name.endswith("success_rate"):
            return "reliability"
        return "speed" if self.measurement.unit == "share" else "accuracy"

    @property
    def gain(self) -> tuple[float, float, float]:
        """The change and its interval, signed so that more is better."""
        low, high = self.measurement.ci or (0, 0)
        value = self.measurement.value or 0
        return (-value, -high, -low) if "_ms" in self.name else (value, low, high)

    @property
    def real(self) -> int:
        """1 if it is better beyond chance, -1 if it is worse, and else 0."""
        _, low, high = self.gain
        return 1 if low > 0 else -1 if high < 0 else 0


def changes_in(measurements: Sequence[Measurement]) -> list[Change]:
    return [
        Change(each.qualified_model or "", (each.group or "").partition(" ")[0], each.name.removeprefix(CHANGE), each)
        for each in measurements
        if each.name.startswith(CHANGE)
    ]


def change_measurements(runs: Sequence[FinishedRun], baseline: str | None) -> Iterator[Measurement]:
    """Of the runs of one benchmark. A relative change has the unit `share`, and a change in a score `points`."""
    if sum(len(run.member.models) for run in runs) < 2:
        return
    sides = sorted(
        (side for run in runs for side in run.sides.values()), key=lambda s: not s.name.endswith(f"{AT}{baseline}")
    )
    benchmark = runs[0].member.benchmark
    yield Measurement(name=BASELINE, model=sides[0].name, group=benchmark, value=1, unit="", n=len(sides))
    for each in differences(sides):
        if each.ci and each.change is not None:
            yield Measurement(
                name=CHANGE + each.name,
                model=each.run,
                group=" ".join(filter(None, (benchmark, each.group))),
                value=each.change,
                unit="share" if each.scale == "relative" else "points",
                n=min(each.n),
                ci=each.ci,
            )
