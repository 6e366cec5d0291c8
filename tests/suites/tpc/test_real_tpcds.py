"""All of TPC-DS against DuckDB's answers. METAX_TEST_TPCDS_ANSWERS names DuckDB 1.5.5's source."""

from database_servers import named
from duckdb_extensions import extension

import metax_bench as mb
from metax_bench.suites.tpc.suite import Tpcds


def test_every_query_gives_the_published_answer():
    data = named("METAX_TEST_TPCDS_ANSWERS")
    run = mb.benchmark(Tpcds(extension=extension("tpcds"), data=data, runs=1, warmup=0))
    correct = run.summary.find("tpcds.correct", run.folder.plan.models[0])
    assert (correct.value, correct.n, mb.verify(run.folder).verdict) == (1, 99, "verified")
