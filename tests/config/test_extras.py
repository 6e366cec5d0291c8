"""A missing extra is met with the command that installs it."""

import sys

import pytest


@pytest.mark.parametrize(
    ("flags", "module", "extra"),
    [
        ("tpch", "duckdb", "tpc"),
        ("tpcds --dry-run", "duckdb", "tpc"),
        ("capacity --target sim --workers 2", "distributed", "cluster"),
    ],
)
def test_a_run_names_the_extra_that_it_lacks(cli, monkeypatch, flags, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "metax_bench.suites.tpc.warehouse", raising=False)
    done = cli("run", *flags.split())
    assert done.code == 2 and f'pip install "metax-bench[{extra}]"' in done.err
