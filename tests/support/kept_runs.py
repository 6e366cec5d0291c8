"""What is demanded of the runs that earlier releases wrote, whatever their format."""

import shutil

import pytest
from viewer_fixtures import Viewer, serving

import metax_bench as mb
from metax_bench.verify import verify


def numbers(summary):
    return {(m.name, m.target, m.model, m.group): m.value for m in summary.measurements if m.value is not None}


def check_verified(folder, logs, schema):
    found = verify(folder, log=logs)
    assert (found.verdict, found.faults, found.changes) == ("verified", [], []), found
    assert mb.RunFolder(folder).plan.schema == schema
    assert found.checks["log"] == "passed", found.checks


def check_reported_again(cli, folder, *flags):
    kept = mb.RunFolder(folder)
    done = cli("report", kept.path, "--out", "again", *flags)
    again, published = mb.RunFolder.open("again"), numbers(kept.summary)
    recomputed = numbers(again.summary)
    changed = {
        key: (value, recomputed.get(key))
        for key, value in published.items()
        if recomputed.get(key) != pytest.approx(value, rel=1e-4)
    }
    assert published and not changed, (changed, done.err)
    assert again.summary.fingerprints == kept.summary.fingerprints
    assert again.calls_file.exists() == kept.calls_file.exists()
    assert verify(again).verdict == "verified"


def check_viewed_in_both_languages(runs, names):
    with serving(runs) as url, Viewer(base_url=url, trust_env=False, timeout=120) as viewer:
        assert {*names} <= viewer.listed().keys()
        for name in names:
            for language, heading in (("en", "How far to trust it"), ("zh", "可信程度")):
                assert heading in viewer.page("report", run=name, lang=language).text, (name, language)


def check_resumed(cli, unfinished, calls):
    folder = mb.RunFolder(shutil.copytree(unfinished, "unfinished"))
    before = folder.calls_file.read_bytes(), folder.plan_file.read_bytes()
    resumed = cli("run", "latency", "--resume", folder.path, "--json")
    assert resumed.json["status"] == "completed", resumed.err
    assert folder.calls_file.read_bytes().startswith(before[0]) and folder.plan_file.read_bytes() == before[1]
    assert mb.read_log(folder.calls_file).to_pandas().ok.sum() == calls
    assert verify(folder).verdict == "verified"


def check_log_is_read_whole(cli, logs):
    (log,) = logs.iterdir()
    assert mb.read_log(log).num_rows == len(log.read_bytes().splitlines())
    assert cli("report", log, "--json").json["counts"]["made"] == mb.read_log(log).num_rows
