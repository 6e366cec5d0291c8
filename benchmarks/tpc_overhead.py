"""What metax-bench adds to the time of TPC-H's queries: python benchmarks/tpc_overhead.py [--scale 1] [--extension FILE]

The same rounds are run by a bare loop before and after, on the same database file, which is generated beforehand.
"""

import argparse
import os
import tempfile
from pathlib import Path
from time import perf_counter

import metax_bench as mb
from metax_bench.suites.tpc.suite import Tpch
from metax_bench.suites.tpc.warehouse import warehouse


def bare_seconds(suite: Tpch) -> float:
    with warehouse() as duck:
        queries = list(duck.load(suite.name, suite.extension).values())
        if not suite.database.exists():
            duck.generate(suite.generator, suite.scale, suite.database)
        duck.open(suite.database)
        began = perf_counter()
        for sql in queries * (suite.warmup + suite.runs):
            duck.connection.execute(sql).fetchall()
        return perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--extension", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ.update(METAX_LOG_DIR=str(scratch / "logs"), METAX_SIGNING_KEY=str(scratch / "key"))
        suite = Tpch(scale=arguments.scale, extension=arguments.extension, database=scratch / "tpch.duckdb")
        before = bare_seconds(suite)
        began = perf_counter()
        folder = mb.start(mb.make_plan(suite, None), scratch / "run")
        planned = perf_counter()
        mb.measure(folder, suite, None)
        measured = perf_counter()
        summary = mb.analyse(folder).summary
        sealed = perf_counter()
        operations = mb.Evidence.load(folder).operations
        after = bare_seconds(suite)

    queries = operations.total_ms.sum() / 1e3
    correct = summary.find("tpch.correct", folder.plan.models[0])
    print(f"{len(operations)} queries at scale {suite.scale:g}; share correct: {correct.value}")
    print(f"Queries in a bare loop, before and after  {before:7.2f} s, {after:.2f} s")
    print(f"Queries as logged                         {queries:7.2f} s")
    for label, seconds in (
        ("Opening, checking answers and logging", measured - planned - queries),
        ("Once a run: imports, plan, report, seal", planned - began + sealed - measured),
    ):
        print(f"{label:41} {seconds:7.2f} s, {seconds / queries:.1%} of the queries' time")


if __name__ == "__main__":
    main()
