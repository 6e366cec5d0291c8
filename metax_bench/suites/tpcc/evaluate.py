"""The evaluator of TPC-C, which needs neither Java nor a database."""

from metax_bench.analysis.evaluation import Evaluation, Evidence
from metax_bench.databases.figures import Benchmark
from metax_bench.evidence.flags import Flag
from metax_bench.suites.tpcc.output import RATES, read

TPCC = Benchmark(read, RATES, grouped=False)


def evaluate(evidence: Evidence) -> Evaluation:
    settings = evidence.plan.settings
    terminals, warehouses = settings["terminals"], settings["warehouses"]
    crowded = [Flag.of("contended", terminals=terminals, warehouses=warehouses)] if terminals > warehouses else []
    return TPCC.evaluate(evidence, *crowded, Flag("not_audited"))
