"""`verify` passes an honest folder wherever it has been, and catches each change, signed again or not."""

import hashlib
import json
import os
import re
import shutil
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from common import ROOT
from forging import Quiz, edit, edit_json, edit_line, lines_of, rechain, rewrite, sign_again, write_lines
from mock_server import MockServer

import metax_bench as mb
from metax_bench import plugins
from metax_bench.analysis import tables
from metax_bench.evidence.record import Operation, SavedReply
from metax_bench.evidence.seal import Seal
from metax_bench.evidence.signing import sign, signing_key
from metax_bench.report.markdown import to_markdown
from metax_bench.verify import verification_document, verify
from metax_bench.verify.accounting import plan_faults
from metax_bench.verify.parquet import parquet_fault

MANUAL = (ROOT / "docs/evidence.md").read_text("utf-8")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with MockServer() as server:
        return mb.benchmark(Quiz(), mb.RunOptions(target=server.url, out=tmp_path_factory.mktemp("run"))).folder


@pytest.fixture
def folder(original, tmp_path):
    return mb.RunFolder(shutil.copytree(original.path, tmp_path / "run"))


def first_fault(folder):
    found = verify(folder)
    assert (found.ok, found.verdict) == (False, "faulty")
    return found.faults[0].file, found.faults[0].line


def test_an_honest_folder_passes_and_is_left_alone(folder, cli):
    before = {name: path.read_bytes() for name, path in folder.files().items()}
    result = cli("verify", "run")
    assert (result.code, result.err) == (0, "")
    assert result.out.startswith("Verified: the report's text and tables follow from the 7 sealed lines")
    assert "could have rewritten everything" in result.out
    assert "Sealed, but not recomputed: figures/latency.png, figures/timeline.png." in result.out
    assert "cannot show which GPU answered" in result.out
    assert "proof" not in result.out
    assert before == {name: path.read_bytes() for name, path in folder.files().items()}
    checks = cli("verify", "run", "--json").json["checks"]
    passed = {name for name, result in checks.items() if result == "passed"}
    assert passed == {"signature", "files", "chain", "plan", "replies", "report"}
    assert cli("verify", "run", "--lang", "zh").out.startswith("核验通过")


def test_a_change_to_any_file_is_caught_and_named(folder):
    files = folder.files()
    assert len(files) >= 13
    for name, path in files.items():
        content = path.read_bytes()
        flips = [
            content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]
            for at in (0, len(content) // 2, len(content) - 1)
        ]
        for changed in (*flips, content + b"\n", content[:-1], b""):
            path.write_bytes(changed)
            found = verify(folder, recompute=False)
            assert not found.ok
            assert name.removesuffix(".sig") in [fault.file for fault in found.faults]
            assert str(folder.path) not in str(found.faults)
        path.unlink()
        assert verify(folder, recompute=False).ok == (name == ".gitattributes")
        path.write_bytes(content)
    assert verify(folder).ok


def other(value):
    if isinstance(value, bool):
        return not value
    return value + 1 if isinstance(value, int | float) else value + "x" if isinstance(value, str) else 7


@pytest.mark.parametrize(
    ("name", "line", "shape"),
    [("calls", 1, mb.Record), ("calls", 3, mb.Record), ("calls", 5, mb.Record), ("operations", 2, Operation)],
)
def test_a_change_to_any_field_is_caught_at_its_line(folder, name, line, shape):
    path = folder.path / f"{name}.jsonl"
    content, fields = path.read_bytes(), lines_of(path)[line - 1]
    assert tuple(fields) == shape.__struct_fields__
    for field, value in fields.items():
        edit_line(path, line, **{field: other(value)})
        assert first_fault(folder) == (path.name, line), field
        path.write_bytes(content)


@pytest.mark.parametrize(
    ("order", "line"), [((0, 1, 2), 4), ((0, 2, 3, 4), 2), ((0, 2, 1, 3, 4), 2), ((0, 1, 2, 3, 4, 4), 6), ((), 1)]
)
def test_lines_dropped_moved_or_repeated(folder, order, line):
    lines = folder.calls_file.read_bytes().splitlines(keepends=True)
    folder.calls_file.write_bytes(b"".join(lines[index] for index in order))
    assert first_fault(folder) == ("calls.jsonl", line)


def test_a_changed_plan_is_not_blamed_on_the_calls(folder):
    edit(folder.plan_file, '"count": 5', '"count": 4')
    sign_again(folder)
    assert first_fault(folder) == ("plan.json", None)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("summary.json", '"value": 1.0', '"value": 0.9'),
        ("summary.json", '"attribution": "declared"', '"attribution": "pinned"'),
        ("summary.json", '"unmodified": false', '"unmodified": true'),
        ("report.md", "| 5 | 100% |", "| 500 | 100% |"),
        ("report.html", ">100%<", ">99%<"),
    ],
)
def test_a_forger_who_edits_a_number_and_signs_again_is_caught(folder, cli, name, old, new):
    text = (folder.path / name).read_text("utf-8")
    line = text[: text.index(old)].count("\n") + 1
    edit(folder.path / name, old, new)
    sign_again(folder)
    assert verify(folder, recompute=False).ok
    result = cli("verify", "run")
    assert result.code == 1
    assert f"{name}{'' if name == 'summary.json' else f', line {line}'}: It says" in result.err


def test_a_forger_who_edits_a_call_and_mends_the_chain_is_caught(folder):
    edit_line(folder.calls_file, 2, total_ms=9999.5)
    rechain(folder)
    sign_again(folder)
    assert first_fault(folder) == ("calls.parquet", 2)
    changed = {change.name: change.recomputed for change in verify(folder).changes}
    assert changed["mock latency.total_ms.max"] == "9999.5"


@pytest.mark.parametrize("block_bytes", [1, 2500, 1 << 20])
def test_the_parquet_must_be_the_log(folder, monkeypatch, block_bytes):
    monkeypatch.setattr(tables, "BLOCK_BYTES", block_bytes)
    table = pq.read_table(folder.parquet_file)
    cases = [(table, None), (table[:3], 4), (table.take([0, 1, 2, 4, 3]), 4), (pa.concat_tables([table, table]), 6)]
    for rows, wrong in cases:
        pq.write_table(rows, folder.parquet_file, row_group_size=2)
        fault = parquet_fault(folder.calls_file, folder.parquet_file)
        assert (fault and fault.line) == wrong
    pq.write_table(table.drop_columns("ok"), folder.parquet_file)
    assert "columns" in parquet_fault(folder.calls_file, folder.parquet_file).message
    folder.parquet_file.write_bytes(b"PAR1")
    assert "not a Parquet" in parquet_fault(folder.calls_file, folder.parquet_file).message


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"model": "faster"}, "no work for faster"),
        ({"phase": "warmup"}, "phase 'warmup'"),
        ({"group": "easy"}, "group 'easy'"),
        ({"item": "5"}, "no item '5'"),
        ({"item": "02"}, "no item '02'"),
        ({"item": None}, "no item None"),
        ({"item": "0"}, "already settled"),
        ({"attempt": 2}, "attempt 1 was due"),
        ({"settled": False}, "It succeeded, yet"),
        ({"error_kind": "cancelled"}, "It succeeded, yet"),
        ({"ok": False, "error_kind": "cancelled"}, "marked as settled"),
        ({"ok": False, "error_kind": "server", "settled": False}, "the plan does not allow"),
        ({"run_id": "another"}, "another run"),
        ({"benchmark": "0" * 16}, "fingerprint"),
        ({"attribution": "pinned"}, "attribution is 'pinned'"),
        ({"endpoint": "http://127.0.0.1:1/v1/chat/completions"}, "It went to"),
        ({"proxy": "http://127.0.0.1:1"}, "proxy"),
    ],
)
def test_a_call_outside_the_plan_is_caught_though_all_else_was_rewritten(folder, fields, words):
    edit_line(folder.calls_file, 3, **fields)
    rewrite(folder)
    (fault,) = verify(folder).faults
    assert (fault.file, fault.line) == ("calls.jsonl", 3)
    assert words in fault.message


def test_retries_and_caps_are_held_to_the_plan(folder):
    first, *_ = lines_of(folder.calls_file)
    refused = {"ok": False, "error_kind": "rate_limit", "settled": False}

    def fault(block, *lines):
        edit_json(folder.plan_file, lambda plan: plan.update(work=[{"model": "mock", "count": 2, **block}]))
        folder.operations_file.unlink(missing_ok=True)
        write_lines(folder.calls_file, [first | {"id": str(n)} | line for n, line in enumerate(lines)])
        return next((fault.line for fault in plan_faults(mb.RunFolder(folder.path))), None)

    assert fault({"attempts": 2}, refused, {"attempt": 2}) is None
    assert fault({"attempts": 2}, refused, refused | {"attempt": 2}) == 2
    assert fault({}, refused | {"error_kind": "cancelled"}, {"attempt": 2}) is None
    assert fault({"fixed": False}, {"item": "a"}, {"item": "b"}) is None
    assert fault({"fixed": False}, {"item": "a"}, {"item": "b"}, {"item": "c"}) == 3
    assert fault({"items": ["a", "b"]}, {"item": "b"}, {"item": "0"}) == 2
    whole, again = {"whole": True, "attempts": 2}, {"attempt": 2}
    assert fault(whole, {}, again, again | {"item": "1"}) is None
    assert fault(whole, {}, again, again) == 3
    assert fault(whole, {}, again, {"item": "1"}) == 3
    assert fault(whole, {}, again, {"attempt": 3}) == 3
    assert fault({}, {"id": "same"}, {"id": "same", "item": "1"}) == 2


def test_leaving_out_a_field_does_not_hide_a_call_from_the_statistics(folder):
    before, lines = folder.summary.measurements, lines_of(folder.calls_file)
    del lines[2]["phase"], lines[2]["settled"]
    write_lines(folder.calls_file, lines)
    rewrite(folder)
    assert (folder.summary.status, folder.summary.measurements) == ("completed", before)


def test_a_plan_cannot_call_another_host_pinned(folder):
    edit(folder.plan_file, '"declared"', '"pinned"')
    write_lines(folder.calls_file, [line | {"attribution": "pinned"} for line in lines_of(folder.calls_file)])
    rewrite(folder)
    assert first_fault(folder) == ("plan.json", None)


def test_dropping_the_slowest_calls_leaves_a_partial_run_at_best(folder, cli):
    write_lines(folder.calls_file, lines_of(folder.calls_file)[:3])
    rechain(folder)
    sign_again(folder)
    assert "has 3 of the 5 items" in verify(folder, recompute=False).faults[0].message
    rewrite(folder)
    assert "Partial: the run was cut short." in cli("verify", "run").out


@pytest.mark.parametrize(
    ("change", "line"),
    [
        (lambda lines: lines[1].update(content="42"), 2),
        (lambda lines: lines[1].update(tool_calls=[{"name": "f"}]), 2),
        (lambda lines: lines.append(lines[0] | {"case": {"n": 9}}), 6),
        (lambda lines: lines.pop(2), None),
    ],
)
def test_a_saved_reply_must_be_the_one_that_came(folder, change, line):
    lines = lines_of(folder.replies_file)
    change(lines)
    write_lines(folder.replies_file, lines)
    sign_again(folder)
    assert first_fault(folder) == ("replies.jsonl", line)


def test_an_honest_folder_of_another_analysis_version_has_no_fault(folder, monkeypatch, cli):
    monkeypatch.setattr("metax_bench.verify.recompute.ANALYSIS_VERSION", folder.summary.analysis_version + 1)
    assert verify(folder).ok
    monkeypatch.setattr("metax_bench.analysis.statistics.ALPHA", 0.1)  # the new release has other intervals
    found = verify(folder)
    assert (found.verdict, found.faults, found.checks["report"]) == ("intact", [], "differs")
    assert "mock latency.success_rate (interval)" in [change.name for change in found.changes]
    text = cli("verify", "run").out
    assert text.startswith("Intact, but not confirmed")
    assert "Changed numbers" in text
    assert "Faulty" not in text


@pytest.mark.parametrize(
    ("name", "old", "new"), [("summary.json", '"value": 1.0', '"value": 0.9'), ("report.md", "| 5 |", "| 500 |")]
)
def test_claiming_another_analysis_version_earns_no_pass(folder, cli, name, old, new):
    edit(folder.summary_file, f'"analysis_version": {folder.summary.analysis_version}', '"analysis_version": 0')
    edit(folder.path / name, old, new)
    sign_again(folder)
    result = cli("verify", "run", "--json")
    assert (result.code, result.json["ok"]) == (1, False)
    assert name in result.json["differing_files"] + [fault["file"] for fault in result.json["faults"]]


def test_naming_an_evaluator_that_is_not_installed_earns_no_pass(folder):
    edit(folder.plan_file, '"evaluator": "latency"', '"evaluator": "mine"')
    benchmark = mb.RunFolder(folder.path).plan.fingerprints()["benchmark"][:16]
    write_lines(folder.calls_file, [line | {"benchmark": benchmark} for line in lines_of(folder.calls_file)])
    rechain(folder)
    sign_again(folder)
    found = verify(folder)
    assert (found.ok, found.verdict) == (False, "intact")
    assert "'mine' is not among the installed" in found.unconfirmed


def test_a_file_of_the_authors_own_is_sealed_and_marked(folder):
    folder.extra_dir.mkdir()
    (folder.extra_dir / "café 表.csv").write_text("1")
    assert first_fault(folder) == ("extra/café 表.csv", None)
    rewrite(folder)
    assert "extra/café 表.csv" in folder.markdown_file.read_text("utf-8").partition("The author's additions")[2]
    (folder.extra_dir / "café 表.csv").rename(folder.extra_dir / "cafe\u0301 表.csv")  # as macOS spells it
    found = verify(folder)
    assert found.ok
    assert "extra/café 表.csv" in found.not_recomputed


def test_verdicts_that_the_evaluator_did_not_give_are_a_fault(folder):
    folder.items_file.write_text('{"correct": true}\n')
    sign_again(folder)
    assert first_fault(folder) == ("items.jsonl", None)


def test_what_operating_systems_add_does_no_harm(folder):
    for name in (".DS_Store", "figures/._latency.png", "figures/Thumbs.db", "__MACOSX/._x", ".git/HEAD", "desktop.ini"):
        (folder.path / name).parent.mkdir(exist_ok=True)
        (folder.path / name).write_bytes(b"\0\5\x16\7")
    assert verify(folder).ok


def test_a_trip_through_a_zip_file(folder, tmp_path):
    shutil.unpack_archive(shutil.make_archive("run", "zip", folder.path), "别处 (1)")
    assert verify(tmp_path / "别处 (1)").ok


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
@pytest.mark.parametrize("attributes", [True, False])
def test_a_trip_through_git_as_windows_sets_it_up(folder, attributes):
    def git(*words):
        settings = ["core.autocrlf=true", "user.name=Test", "user.email=test@example.invalid", "commit.gpgsign=false"]
        subprocess.run(["git", *(f for s in settings for f in ("-c", s)), *words], check=True, capture_output=True)

    if not attributes:
        (folder.path / ".gitattributes").unlink()
    git("-C", "run", "init")
    git("-C", "run", "add", ".")
    git("-C", "run", "commit", "-m", "Publish")
    git("clone", "run", "clone")
    found = verify("clone")
    assert found.ok if attributes else "git on Windows" in found.faults[0].message


@pytest.mark.parametrize("name", ["../outside.txt", "figures/../../outside.txt", "{absolute}"])
def test_a_name_in_the_seal_never_leads_outside_the_folder(folder, tmp_path, name):
    outside = shutil.copy(folder.plan_file, tmp_path / "outside.txt")
    name = name.format(absolute=outside)
    edit_json(folder.seal_file, lambda seal: seal["files"].update({name: seal["files"]["plan.json"]}))
    folder.signature_file.write_bytes(sign(signing_key(), folder.seal_file.read_bytes()))
    assert [str(fault) for fault in verify(folder).faults] == [f"{name}: It is missing."]


@pytest.mark.posix
def test_links_and_pipes_are_never_read_copied_or_sealed(folder, tmp_path, cli):
    folder.calls_file.rename(tmp_path / "outside.jsonl")
    folder.calls_file.symlink_to(tmp_path / "outside.jsonl")
    os.mkfifo(folder.observations_dir / "pipe.json")
    assert [fault.file for fault in verify(folder).faults] == ["calls.jsonl", "observations/pipe.json"]
    assert "is a link" in cli("report", "run").err
    with pytest.raises(mb.EvidenceError, match="is a link"):
        sign_again(folder)


def test_a_forgers_text_stays_text(folder, cli):
    edit_line(folder.calls_file, 1, model="<script>\x1b[2J|[x](y)")
    rewrite(folder)
    result = cli("verify", "run")
    assert "\x1b" not in result.out + result.err
    assert "\\<script\\>" in to_markdown(verification_document(verify(folder)))


def test_an_unsealed_folder_is_not_ok_and_not_faulty(folder, cli):
    folder.seal_file.unlink()
    found = verify(folder)
    assert (found.ok, found.sealed, found.verdict, found.checks["chain"]) == (False, False, "unsealed", "passed")
    assert cli("verify", "run").code == 1
    assert cli("verify", "nowhere").code == 2


def test_scoring_again_names_the_parent_and_refuses_changed_evidence(folder, cli):
    parent = verify(folder).seal_sha256
    assert cli("report", "run", "--out", "again", "--lang", "zh").code == 0
    found = verify("again")
    assert (found.ok, found.parent_seal_sha256, found.language) == (True, parent, "zh")
    assert verify(folder, expect=parent).ok
    edit_line(folder.calls_file, 5, ttft_ms=0.001)
    result = cli("report", "run", "--out", "laundered")
    assert (result.code, "not as it was sealed" in result.err) == (1, True)
    assert not (folder.path.parent / "laundered").exists()


def test_a_figure_cell_that_is_run_again_cannot_change_a_sealed_folder(folder):
    with pytest.raises(mb.SettingsError, match="never changes"):
        folder.figure_file("latency")
    assert mb.reopen(folder.path).figure_file("latency").name == "latency.png"


def test_code_is_run_only_when_asked(folder, monkeypatch, cli):
    asked = []
    monkeypatch.setattr(
        Quiz,
        "run_again",
        lambda run: asked.append(run) or [mb.Fault("operations.jsonl", None, "Item 1 now fails.")],
        raising=False,
    )
    load = plugins.load
    monkeypatch.setattr(plugins, "load", lambda kind, name: Quiz if name == "quiz" else load(kind, name))
    assert (verify(folder).checks["code"], asked) == ("skipped", [])
    assert "operations.jsonl: Item 1 now fails." in cli("verify", "run", "--run-code").err


def test_a_later_format_asks_for_an_upgrade(folder):
    folder.seal_file.write_text(json.dumps(json.loads(folder.seal_file.read_bytes()) | {"schema": 99}))
    with pytest.raises(mb.MetaXError, match="Upgrade metax-bench"):
        verify(folder)


@pytest.mark.skipif(
    not all(map(shutil.which, ("bash", "jq", "sha256sum", "ssh-keygen"))), reason="needs jq, coreutils and OpenSSH"
)
def test_the_manuals_check_with_standard_tools(folder):
    script = MANUAL.partition("### Checking it without")[2].split("```")[1].removeprefix("sh")

    def check():
        return subprocess.run(["bash", "-ec", script], cwd=folder.path, capture_output=True, text=True)

    assert (check().returncode, check().stdout[:64]) == (0, verify(folder).seal_sha256)
    edit_line(folder.calls_file, 2, ttft_ms=0.001)
    sign_again(folder)
    assert check().returncode == 1


@pytest.mark.parametrize("shape", [mb.Record, Operation, SavedReply, mb.Plan, mb.Block, Seal])
def test_the_manual_names_every_field(shape):
    assert [field for field in shape.__struct_fields__ if not re.search(f"`{field}[`:]", MANUAL)] == []


def test_the_manuals_recipe_gives_the_benchmark_fingerprint(folder):
    plan = json.loads(folder.plan_file.read_bytes())
    work = plan["settings"] | plan["provenance"] | {"timeout_s": plan["timeout_s"]}
    text = json.dumps(work, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    assert hashlib.sha256(text.encode()).hexdigest() == folder.summary.fingerprints["benchmark"]
