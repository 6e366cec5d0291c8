"""Which of a run's models differ, by paired tests on the items that both were scored on."""

from itertools import permutations

import pandas as pd

from metax_bench.analysis.statistics import proportion_interval, tidy
from metax_bench.compare.contrasts import paired_scores
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Measurement, Reproducibility
from metax_bench.suites.quality.grading import benchmark_of


def model_gaps(plan: Plan, scores: pd.DataFrame, reproducibility: Reproducibility) -> list[Measurement]:
    """Each model against each other one, which is the `group`. The intervals of all the gaps hold together."""
    suite, pairs, found = plan.provenance.suite, list(permutations(plan.models, 2)), []
    headline = scores[scores["name"] == f"{suite}.{benchmark_of(plan).headline}"]
    by_model = headline.pivot(index="item", columns="model", values="score").reindex(columns=plan.models)
    for model, other in pairs:
        if not (n := len(both := by_model[[other, model]].dropna())):
            continue
        contrast, same = paired_scores(both[other], both[model]), int((both[other] == both[model]).sum())
        found += [
            Measurement(
                name=f"{suite}.{name}",
                model=model,
                group=other,
                value=value,
                unit="share",
                n=n,
                ci=ci,
                reproducibility_class=reproducibility,
            )
            for name, value, ci in (
                ("gap", contrast.change, contrast.interval(among=len(pairs) // 2)),
                ("agreement", tidy(same / n), proportion_interval(same, n)),
            )
        ]
    return found
