"""The latency suite's evaluator. notebooks/benchmark.ipynb takes the same steps in the open."""

from metax_bench.analysis.checks import doubts
from metax_bench.analysis.evaluation import Evaluation, Evidence
from metax_bench.analysis.metrics import measured
from metax_bench.analysis.statistics import distribution, proportion
from metax_bench.evidence.summary import CALL_METRICS


def evaluate(evidence: Evidence) -> Evaluation:
    calls = measured(evidence.calls)
    measurements = []
    for name, made in calls[["model", "ok", *CALL_METRICS]].groupby("model"):
        model = str(name)
        measurements.append(proportion("latency.success_rate", model, made.ok))
        for metric, unit in CALL_METRICS.items():
            measurements += distribution(f"latency.{metric}", model, made[metric][made.ok], unit)
    return Evaluation(measurements, doubts(calls, evidence.say))
