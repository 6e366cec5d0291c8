"""The evaluator of YCSB, which needs neither Java nor a database."""

from metax_bench.analysis.evaluation import Evaluation, Evidence
from metax_bench.databases.figures import Benchmark
from metax_bench.evidence.flags import Flag
from metax_bench.suites.ycsb.output import read
from metax_bench.suites.ycsb.workloads import RATES

YCSB = Benchmark(read, RATES, grouped=True)
SHORT_S = 30  # Java's warming up costs about a second's operations, and YCSB cannot leave it out


def evaluate(evidence: Evidence) -> Evaluation:
    tables = [table for table in YCSB.repeats(evidence)[0].values() if len(table)]
    seconds = min((((table.made - table.failed) / table.ops_per_s).min() for table in tables), default=SHORT_S)
    short = [Flag.of("short_repeats", seconds=round(float(seconds), 1))] if round(seconds) < SHORT_S else []
    return YCSB.evaluate(evidence, *short)
