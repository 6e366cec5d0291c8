"""The evaluator of YCSB, which needs neither Java nor a database."""

from metax_bench.analysis.evaluation import Evaluation, Evidence
from metax_bench.databases.figures import Benchmark
from metax_bench.suites.ycsb.output import read
from metax_bench.suites.ycsb.workloads import RATES

YCSB = Benchmark(read, RATES, grouped=True)


def evaluate(evidence: Evidence) -> Evaluation:
    return YCSB.evaluate(evidence)
