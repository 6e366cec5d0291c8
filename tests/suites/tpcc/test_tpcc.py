"""TPC-C's suite, on what BenchBase wrote after 1 s of warm-up and 2 s on PostgreSQL 15."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st
from replaying import replay

import metax_bench as mb
from metax_bench.harness.errors import AttemptError
from metax_bench.suites.tpcc.output import read

FOLDER = Path(__file__).parent / "recorded"
RECORDED = {path.name.replace(".csv", ".csv.gz"): path.read_text() for path in FOLDER.iterdir()}
SECONDS, PLANNED = 2.000262268, {"warehouses": 1, "terminals": 1}


def with_errors(count):
    histograms = json.loads(RECORDED["histograms.json"])
    histograms["unexpected"]["HISTOGRAM"] = {"com.oltpbenchmark.benchmarks.tpcc.procedures.NewOrder/01": count}
    return {"histograms.json": json.dumps(histograms)}


def test_throughput_has_neither_the_warm_up_nor_errors():
    own, figures = json.loads(RECORDED["summary.json"]), read(RECORDED.get, PLANNED).figures
    assert figures["transactions_per_s"] == pytest.approx(own["Throughput (requests/second)"])
    assert figures["transactions_per_s"] < 80 < 130 < own["Goodput (requests/second)"]
    assert (figures["new_orders_per_min"], figures["payment_ms.p50"]) == pytest.approx((61 * 60 / SECONDS, 5.47))
    spoilt = read((RECORDED | with_errors(1)).get, PLANNED).figures
    assert (spoilt["new_orders_per_min"], spoilt["transactions_per_s"]) == pytest.approx(
        (3600 / SECONDS, 158 / SECONDS)
    )


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        (with_errors(2), "errors"),
        ({"run.log": "[WARN ] Worker doWork - Connection error detected."}, "connection"),
        ({"summary.json": RECORDED["summary.json"].replace("EXIT", "ERROR")}, "harness"),
        ({"raw.csv.gz": RECORDED["raw.csv.gz"][:2000].rpartition("\n")[0]}, "harness"),
        ({"summary.json": RECORDED["summary.json"].replace('"terminals": "1"', '"terminals": "8"')}, "harness"),
        ({"histograms.json": None}, "harness"),
    ],
)
def test_results_that_cannot_be_believed_give_no_figure(change, kind):
    with pytest.raises(AttemptError) as refusal:
        read((RECORDED | change).get, PLANNED)
    assert refusal.value.kind == kind


@settings(max_examples=60)
@given(st.sampled_from(sorted(RECORDED)), st.integers(0, 900), st.text(',"{}0-9\n', max_size=5), st.integers(0, 60))
def test_damaged_results_are_read_or_refused(name, place, noise, cut):
    damaged = {name: RECORDED[name][:place] + noise + RECORDED[name][place + cut :]}
    try:
        assert read((RECORDED | damaged).get, PLANNED).made == 159
    except AttemptError as error:
        assert error.kind == "harness"


def test_a_run_is_reported_and_a_failed_repeat_cannot_be_passed_off_as_a_success(cli, monkeypatch):
    two = RECORDED | {"summary.json": RECORDED["summary.json"].replace('"terminals": "1"', '"terminals": "2"')}
    repeats = [two, two | with_errors(9)]
    replay(monkeypatch, mb.Tpcc, lambda _: repeats.pop(0))
    result = cli("run", "tpcc", "--runs", 2, "--terminals", 2, "--out", "run")
    assert result.code == 1 and "took 1,830 new orders a minute" in result.out and "tpmC" not in result.out
    assert {"failed_repeats", "contended", "not_audited"} <= {flag.code for flag in mb.RunFolder("run").summary.flags}
    operations = Path("run/operations.jsonl")
    *honest, last = operations.read_text().splitlines()
    forged = json.loads(last) | {"ok": True, "settled": True, "error": None, "error_kind": None}
    operations.write_text("".join(f"{line}\n" for line in (*honest, json.dumps(forged))))
    evaluation = mb.evaluate(mb.Evidence.load(mb.RunFolder("run")))
    assert [(fault.file, fault.line) for fault in evaluation.faults] == [("operations.jsonl", 2)]


def test_doctor_and_the_error_say_how_to_get_the_harness(cli):
    assert "./mvnw package" in cli("run", "tpcc", "--database", "sqlite:///new.db").err
    with pytest.raises(mb.SettingsError, match="METAX_BENCHBASE"):
        mb.Tpcc.requirements()["tpcc"]()
    assert "one writer" in cli("run", "tpcc", "--database", "sqlite:///new.db", "--terminals", 2).err
