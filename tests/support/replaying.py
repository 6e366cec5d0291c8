"""A database suite whose harness is replaced by outputs that the real one wrote, and whose database is a list."""

import contextlib
import dataclasses
from pathlib import Path

from metax_bench.databases.stores import Store
from metax_bench.harness.java import JavaProgram


@dataclasses.dataclass
class Listed(Store):
    names: list

    def describe(self):
        return "replayed-1", "none"

    def held(self):
        return list(self.names)

    def clear(self):
        self.names.clear()

    def is_marked(self, mark):
        return self.names == [mark]

    def lock(self):
        return contextlib.nullcontext("in use" not in self.names)


def replay(monkeypatch, suite, files_of):
    """`files_of(operation)` gives a repeat's files by name. Returns what the database holds."""
    names = []

    def measure(_, repeat):
        names.append("loaded")
        for name, text in files_of(repeat.operation).items():
            repeat.space.keep(repeat.operation, name, text, verbatim=True)

    def find_program(folder, kind):
        return JavaProgram(folder, [], "Main", Path("jdk/bin/java").absolute(), "17"), "A recording"

    monkeypatch.setenv(suite.harness_variable, "harness")
    monkeypatch.setenv("METAX_DATABASE_URL", "postgresql://someone:secret-MARKER7@127.0.0.1:1/bench")
    monkeypatch.setattr(suite, "measure", measure)
    monkeypatch.setattr(suite, "find_program", staticmethod(find_program))
    monkeypatch.setattr(suite, "open_store", lambda _, address: Listed(address, names))
    return names


def write_workloads(folder):
    from metax_bench.suites.ycsb.workloads import WORKLOADS

    Path(folder, "workloads").mkdir(parents=True)
    for name, workload in WORKLOADS.items():
        lines = (f"{key}={value}\n" for key, value in workload.properties().items())
        Path(folder, f"workloads/workload{name}").write_text("".join(lines))
