"""Open runs: telling a live one from a dead one, and reading each line of its log once."""

import json
import shutil
import threading
from datetime import UTC, datetime, timedelta

import pytest
from filelock import FileLock
from hypothesis import given, settings, strategies as st
from viewer_fixtures import viewing
from viewer_scenes import KEPT

from metax_bench.evidence.flags import Flag
from metax_bench.evidence.folder import Outcome, RunFolder
from metax_bench.evidence.plan import Endpoint, Launch
from metax_bench.language import Language
from metax_bench.launch.errors import LaunchError, cause
from metax_bench.study.plan import Launched, Member, StudySettings, study_plan
from metax_bench.study.starts import note, note_failure, note_ready
from metax_bench.text import quoted
from metax_bench.viewer import drafts, lines
from metax_bench.viewer.changes import Tail
from metax_bench.viewer.progress import is_held, progress_of
from metax_bench.viewer.tally import Tally


def open_run(path, work, settings=None, like="latency-en"):
    """A folder whose measuring has just begun."""
    plan = json.loads((KEPT / like / "plan.json").read_bytes())
    (path / "observations").mkdir(parents=True)
    (path / "plan.json").write_text(json.dumps({**plan, "work": work, "settings": plan["settings"] | (settings or {})}))
    (path / "observations/outcome.json").write_text('{"reasons": [{"code": "killed"}]}')
    return RunFolder(path)


def log(folder, count, ago_s=0.0, **fields):
    moment = (datetime.now(UTC) - timedelta(seconds=ago_s)).isoformat()
    line = {"id": "x", "timestamp": moment, "model": "m", "ok": True, "ttft_ms": 40, "total_ms": 50, **fields}
    with folder.calls_file.open("a") as file:
        file.write((json.dumps(line) + "\n") * count)


def at(monkeypatch, seconds_later):
    now = datetime.now(UTC).timestamp() + seconds_later
    monkeypatch.setattr("metax_bench.viewer.progress.time", type("Clock", (), {"time": lambda: now}))


def test_only_a_held_lock_means_running(tmp_path):
    folder = open_run(tmp_path / "run", [{"model": "m", "count": 120}, {"model": "m", "count": 3, "phase": "warmup"}])
    log(folder, 3, phase="warmup")
    log(folder, 35)
    log(folder, 2, ok=False, settled=False, error="HTTP 503", error_kind="server")
    with folder.exclusive():
        going = progress_of(folder)
        copy = RunFolder(shutil.copytree(folder.path, tmp_path / "copy", ignore=shutil.ignore_patterns(".lock")))
        copy.lock_file.touch()  # Windows lets no one read a locked file
        assert progress_of(copy).stage == "stopped"
    assert (going.stage, going.extent.done, going.extent.total, going.failed) == ("running", 35, 120, 2)
    folder.lock_file.touch()  # as a kill leaves it
    assert (progress_of(folder).stage, progress_of(folder).extent.seconds_left) == ("stopped", None)


def test_looking_never_keeps_a_run_from_its_lock(tmp_path):
    folder = open_run(tmp_path / "run", [{"model": "m", "count": 1}])
    (probe := FileLock(folder.lock_file, thread_local=False)).acquire()
    threading.Timer(0.05, probe.release).start()
    with folder.exclusive():
        assert is_held(folder)


def test_time_left_goes_by_the_pace_of_this_sitting(tmp_path, monkeypatch):
    folder = open_run(tmp_path / "run", [{"model": "m", "count": 120}])
    log(folder, 50, ago_s=86_400)
    with folder.exclusive():
        assert progress_of(folder).extent.seconds_left is None
        log(folder, 10, ago_s=-1)
        at(monkeypatch, 1001)
        assert progress_of(folder).extent.seconds_left == pytest.approx(60 * 100, rel=0.1)


def test_levels_that_a_clock_ends_are_counted_and_timed_by_it(tmp_path, monkeypatch):
    work = [{"model": "m", "count": 10**6, "group": f"c={n}", "fixed": False, "whole": True} for n in (1, 2, 4)]
    folder = open_run(tmp_path / "run", work, {"duration": 1000, "ramp": 0}, "capacity-en")
    log(folder, 9, ago_s=1000, group="c=1")
    log(folder, 5, ago_s=-1, group="c=2")
    at(monkeypatch, 251)
    with folder.exclusive():
        extent = progress_of(folder).extent
    assert (extent.unit, extent.done, extent.total) == ("levels", 2, 3)
    assert extent.seconds_left == pytest.approx(1750, rel=0.05)


def test_a_level_that_starts_again_counts_from_nought(tmp_path):
    folder = open_run(tmp_path / "run", [{"model": "m", "count": 60, "group": "c=1", "whole": True}])
    log(folder, 40, group="c=1")
    log(folder, 5, group="c=1", attempt=2)
    assert progress_of(folder).extent.done == 5


def test_a_refresh_reads_only_the_new_lines(tmp_path, monkeypatch):
    folder, read, gained = open_run(tmp_path / "run", [{"model": "m", "count": 5000}]), [], Tail.gained
    monkeypatch.setattr(Tail, "gained", lambda tail: (read.append(line) or line for line in gained(tail)))
    monkeypatch.delattr(drafts, "_evaluated")
    log(folder, 1000)
    with folder.exclusive(), viewing(folder.path) as viewer:
        for added in (0, 7, 0):
            log(folder, added)
            assert "Running" in viewer.page("calls", run="run").text and "Running" in viewer.page().text
        assert "Running, 1,007 of 5,000" in viewer.page("report", run="run").text
    assert len(read) == 2 * 1007  # for the tally, and for the table


def open_sweep(path):
    """Of three combinations. The first did not start, and nothing is known of the others."""
    launch = Launch(command="serve")
    targets = {name: Endpoint(kind="launched", url=None, attribution="declared", launch=launch) for name in "abc"}
    runs = [
        Member(name=name, benchmark="latency", evaluator="latency", run_id=name, models={"m": f"m @ {name}"})
        for name in targets
    ]
    settings = StudySettings(runs=runs, launched=dict.fromkeys(targets, Launched("sweep")))
    study = RunFolder.create(study_plan(settings, targets, Language.EN), path)
    study.observe("outcome", Outcome(reasons=[Flag("killed")]))
    note_failure(study, "a", "not_started", LaunchError(cause("unusable", text="It ran out of memory.")))
    return study


def test_a_sweep_counts_its_runs_and_tells_of_its_servers(tmp_path):
    study = open_sweep(tmp_path / "study")
    with study.exclusive(), viewing(study.path) as viewer:
        page = viewer.page("report", run="study")
        assert [tab.text for tab in page.select(".tabs a")] == ["Progress", "Its runs", "Verification"]
        assert all(text in page.text for text in ("0 of 3 runs", "between runs", "a: It ran out of memory."))
        assert not page.select("table, .runs li") and "imulated" not in page.text
        note_ready(study, "b", 1)
        open_run(study.runs_dir / "a.failed", [{"model": "m", "count": 9}])  # is listed after the one that is going
        log(member := open_run(study.runs_dir / "b", [{"model": "m", "count": 9}]), 4)
        with member.exclusive():
            page = viewer.page("report", run="study")
        assert "Running, 4 of 9" in page.select_one(".runs li").text and "between runs" not in page.text
        assert page.h1.text.endswith("(simulated)")
        note(study, item="b", ok=True)
        assert viewer.page().select_one(".standing-chip").text.strip() == "Running, 1 of 3 runs"


def test_a_stopped_run_names_its_folder_in_the_commands_that_go_on(tmp_path):
    folders = open_sweep(tmp_path / "my study"), open_run(tmp_path / "run", [{"model": "m", "count": 9}])
    with viewing(tmp_path) as viewer:
        for folder, start in zip(folders, ("", "metax-bench run latency "), strict=True):
            place = quoted(folder.path.resolve())
            assert [command.text for command in viewer.page("report", run=folder.path.name).select(".command")] == [
                f"{start}--resume {place}",
                f"metax-bench report {place} --seal-partial",
            ]


def test_a_log_that_was_replaced_is_read_again(tmp_path):
    tally = Tally(folder := open_run(tmp_path / "run", [{"model": "m", "count": 9}]))
    for count, model in ((5, "m"), (7, "other")):
        folder.calls_file.unlink(missing_ok=True)
        log(folder, count, model=model)
        tally.catch_up()
        assert (tally.made, [row.model for row in lines.growing_index(folder.calls_file).rows]) == (
            count,
            [model] * count,
        )


@settings(max_examples=40)
@given(st.lists(st.text(max_size=5), max_size=6), st.lists(st.integers(0, 120), max_size=8))
def test_a_tail_gives_each_line_once_wherever_the_writer_pauses(tmp_path_factory, texts, pauses):
    whole = [json.dumps({"text": text}, ensure_ascii=False).encode() for text in texts]
    content, path = b"".join(line + b"\n" for line in whole), tmp_path_factory.getbasetemp() / "tail.jsonl"
    tail, found = Tail(path), []
    for end in (*sorted(pauses), 10**6):
        path.write_bytes(content[:end])
        assert tail.continues()
        found += tail.gained()
    assert [line.removesuffix(b"\n") for _, line in found] == whole
    assert all(content.startswith(line, offset) for offset, line in found)
