"""What a study has paid for the hours of its servers."""

from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.launches import read_starts, rent_of

IDLE = "idle"  # by target, the seconds for which its server was up outside any run: failing to start, or stopping


def note_idle(study: RunFolder, target: str, seconds: float) -> None:
    if (launch := study.plan.targets[target].launch) and launch.price_per_hour:
        before = study.observation(IDLE, dict[str, float]) or {}
        study.observe(IDLE, {**before, target: round(before.get(target, 0) + seconds, 3)})


def idle_rents(study: RunFolder) -> dict[str, float]:
    idle, targets = study.observation(IDLE, dict[str, float]) or {}, study.plan.targets
    hourly = {name: price for name, each in targets.items() if each.launch and (price := each.launch.price_per_hour)}
    return {name: price * idle.get(name, 0) / 3600 for name, price in hourly.items()}


def rents(study: RunFolder) -> dict[str, float]:
    """By target that is paid by the hour."""
    paid = idle_rents(study)
    for run in study.runs().values() if paid else ():
        for key, amount in rent_of(run.plan, read_starts(run)).items():
            if (name := run.plan.endpoints[key].name) in paid:
                paid[name] += amount
    return paid
