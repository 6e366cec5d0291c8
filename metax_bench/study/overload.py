"""A server that dies under a high load has shown its limit. That level is a miss, and the lower ones stand."""

from collections.abc import Sequence

from metax_bench import plugins
from metax_bench.analysis.evaluation import Evidence, evaluate
from metax_bench.analysis.load_points import LoadPoint
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.plan import Hardware
from metax_bench.evidence.summary import Summary
from metax_bench.report.summary import summarise
from metax_bench.study.sizing import Sizing, by_case


def points_of(run: RunFolder, summary: Summary) -> list[LoadPoint]:
    hook = plugins.optional("studies", run.plan.provenance.evaluator)
    return list(hook(run.plan, summary)) if hook else []


def fatal_levels(run: RunFolder, points: Sequence[LoadPoint]) -> list[LoadPoint]:
    """The level during which the server died, and those that were tried before that was noticed."""
    calls = Evidence.load(run).calls.sort_values("timestamp", kind="stable")
    levels = {(point.model, point.group): point for point in points}
    tried = [(levels[key], own.ok) for key, own in calls.groupby(["model", "group"], sort=False) if key in levels]
    last = max((place for place, (_, ok) in enumerate(tried) if ok.any()), default=0)
    outlived = last + 1 < len(tried) and tried[last][0].met is not None and tried[last][1].all()
    return [point for point, _ in tried[last + 1 if outlived else last :]]


def with_misses(points: Sequence[LoadPoint], fatal: Sequence[LoadPoint]) -> list[LoadPoint]:
    """What a dying server wrote is no throughput, and the levels after its death were never really tried."""
    unknown = dict.fromkeys(("tokens_per_s", "user_tokens_per_s", "calls_per_s", "tokens_per_joule"))
    tried = (point for point in points if point not in fatal[1:])
    return [point._replace(met=False, **unknown) if point in fatal else point for point in tried]  # type: ignore[arg-type]


def held_lower_levels(run: RunFolder) -> bool:
    """Whether each model met the limits in every shape before the server died."""
    if not plugins.optional("studies", run.plan.provenance.evaluator):
        return False
    evidence = Evidence.load(run)
    if not (points := points_of(run, summarise(evidence, evaluate(evidence)))):
        return False
    curves = by_case([("", point) for point in with_misses(points, fatal_levels(run, points))])
    held = sum(bool(Sizing(model, case, own, Hardware(), None).best) for (case, model), own in curves.items())
    return held == len(run.plan.models) * max(1, len(run.plan.settings.get("shapes") or ()))
