"""What was found at each length and depth, and the longest context that works."""

from collections.abc import Iterator

import pandas as pd

from metax_bench.analysis.evaluation import Evaluation, Evidence
from metax_bench.analysis.metrics import measured
from metax_bench.analysis.statistics import proportion
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Measurement
from metax_bench.suites.quality import evaluate as scored
from metax_bench.suites.quality.grading import Line

LENGTH_SHARE, LENGTH_TOKENS = 0.01, 3  # how far a prompt's count may be from its length
CUT_SHARE = 0.9


def scripts_of(plan: Plan) -> list[str]:
    return ["zh", "en"] if plan.settings["text"] == "both" else [plan.settings["text"]]


def fact_table(items: list[Line]) -> pd.DataFrame:
    """A row for each scored fact."""
    columns = ["model", "text", "length", "depth", "refused", "status"]
    table = pd.DataFrame([[item[name] for name in columns] for item in items if item["scores"]], columns=columns)
    return table.assign(found=table.status == "correct")


def longest_context(plan: Plan, facts: pd.DataFrame) -> int | None:
    """Of one model in one language: the last length before the first that fails or has no score.

    It is 0 if the shortest fails, and None if that one has no score.
    """
    shares, longest = facts.groupby("length").found.mean(), None
    for length in plan.settings["lengths"]:
        if length not in shares.index:
            break
        if shares[length] < plan.settings["pass_share"]:
            return longest or 0
        longest = length
    return longest


def _measurements(plan: Plan, model: str, facts: pd.DataFrame) -> Iterator[Measurement]:
    def figure(name: str, group: str | None, value: int | None, unit: str, n: int) -> Measurement:
        return Measurement(name=f"needle.{name}", model=model, group=group, value=value, unit=unit, n=n)

    by_script = {script: facts[facts.text == script] for script in scripts_of(plan)}
    longest = {script: longest_context(plan, own) for script, own in by_script.items()}
    known = [length for length in longest.values() if length is not None]
    yield figure("longest_context", None, min(known) if len(known) == len(longest) else None, "tokens", len(facts))
    yield figure("refused", None, int(facts.refused.sum()), "replies", len(facts))
    for script, own in by_script.items():
        yield figure("longest_context", script, longest[script], "tokens", len(own))
        for keys in (["length"], ["length", "depth"]):
            for place, cell in own.groupby(keys):
                group = "/".join(map(str, (script, *place)))
                yield proportion("needle.found", model, cell.found, group, "deterministic")
                if refused := int(cell.refused.sum()):
                    yield figure("refused", group, refused, "replies", len(cell))


def length_doubts(evidence: Evidence) -> Iterator[Flag]:
    """Where the server counted another length than was meant. Far fewer tokens mean that it cut the prompt."""
    calls = measured(evidence.calls)
    for model, own in calls[calls.ok].groupby("model"):
        asked, counted = own.asked_input_tokens.astype(float), own.prompt_tokens.astype(float)
        off = ~((counted - asked).abs() <= LENGTH_SHARE * asked + LENGTH_TOKENS)
        if (cut := counted < CUT_SHARE * asked).any() and not off.all():
            yield Flag.of("cut_prompts", model=model, count=int(cut.sum()), most=int(counted[cut].max()))
        elif off.any():
            yield Flag.of("other_lengths", model=model, count=int(off.sum()), n=len(own))


def evaluate(evidence: Evidence) -> Evaluation:
    evaluation = scored.evaluate(evidence)
    own = [
        measurement
        for model, facts in fact_table(evaluation.items).groupby("model", sort=False)
        for measurement in _measurements(evidence.plan, str(model), facts)
    ]
    evaluation.measurements = [m for m in evaluation.measurements if m.name != "needle.macro_accuracy"] + own
    evaluation.flags = [*length_doubts(evidence), *evaluation.flags]
    return evaluation
