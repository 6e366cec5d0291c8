"""What a reader gets elsewhere: the author's key, the seal's digest, time stamps and the author's log."""

import json
import os
import shutil
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from asn1crypto import tsp
from forging import edit_line, lines_of, rewrite
from hypothesis import given, strategies as st
from mock_server import Response
from time_authority import TimeAuthority

import metax_bench as mb
from metax_bench.evidence.signing import is_signed, key_fingerprint, public_line, sign, signing_key
from metax_bench.evidence.timestamps import read_roots, read_token, request_token
from metax_bench.verify import verify

needs_ssh = pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="OpenSSH is not installed")


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr("metax_bench.suites.latency.report.LatencyLayout.draw", lambda *_: None)


@pytest.fixture
def measure(server, cli):
    return lambda out, *flags, runs=5: cli(
        "run", "latency", "--target", server.url, "--runs", runs, "--out", out, "--json", *flags
    )


@pytest.fixture
def authority(server, tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("OpenSSL is not installed")
    return TimeAuthority(tmp_path / "authority", server)


@needs_ssh
def test_openssh_and_we_accept_each_others_signatures(measure, tmp_path):
    measure("run")
    content = (tmp_path / "run/seal.json").read_bytes()
    signer = json.loads(content)["signer"]
    (tmp_path / "signers").write_text(f"author {signer}\n")

    def ssh(words, message=b""):
        return subprocess.run(["ssh-keygen", *words.split()], input=message, capture_output=True)

    check = "-Y verify -f signers -I author -n metax-bench -s run/seal.json.sig"
    assert key_fingerprint(signer).encode() in ssh(check, content).stdout
    assert ssh(check, content + b" ").returncode != 0
    shutil.copy(os.environ["METAX_SIGNING_KEY"], "key")
    assert is_signed(content, ssh("-Y sign -f key -n metax-bench", content).stdout, signer)
    assert not is_signed(content, ssh("-Y sign -f key -n git", content).stdout, signer)


@given(st.binary(max_size=40), st.integers(0, 10**6), st.integers(1, 255))
def test_no_changed_byte_of_a_signature_passes(message, place, flip):
    key = signing_key()
    signature = bytearray(sign(key, message))
    assert is_signed(message, bytes(signature), public_line(key))
    signature[place % len(signature)] ^= flip
    assert not is_signed(message, bytes(signature), public_line(key))


@pytest.mark.linux  # the place and mode of the key are Linux's
def test_the_key_is_made_once_private_and_outside_the_project(tmp_path, monkeypatch):
    monkeypatch.setenv("METAX_SIGNING_KEY", "")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    with ThreadPoolExecutor(6) as pool:
        (line,) = set(pool.map(lambda _: public_line(signing_key()), range(6)))
    key = tmp_path / "config/metax-bench/signing_key"
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert key.with_suffix(".pub").read_text() == line + "\n"


def test_an_unusable_key_is_found_before_any_call(measure, server, tmp_path, monkeypatch):
    (tmp_path / "key").write_text("not a key")
    monkeypatch.setenv("METAX_SIGNING_KEY", str(tmp_path / "key"))
    result = measure("run")
    assert (result.code, server.calls, (tmp_path / "key").read_text()) == (2, [], "not a key")


def test_a_whole_rewrite_passes_alone_and_fails_against_either_pin(measure, cli, tmp_path, monkeypatch):
    digest, folder = measure("run").json["seal_sha256"], mb.RunFolder("run")
    key = public_line(signing_key())
    (tmp_path / "author.pub").write_bytes(f"\ufeff{key} someone\r\n".encode())
    for signer in (key, key_fingerprint(key), "author.pub"):
        result = cli("verify", "run", "--signer", signer)
        assert (result.code, "Only the holder of that key" in result.out) == (0, True)
    result = cli("verify", "run", "--expect", digest.upper())
    assert (result.code, "could have rewritten" in result.out) == (0, False)

    monkeypatch.setenv("METAX_SIGNING_KEY", str(tmp_path / "forger"))
    edit_line(folder.calls_file, 2, total_ms=9999.0)
    rewrite(folder)
    result = cli("verify", "run")
    assert (result.code, "completeness is unproven" in result.out) == (0, True)
    assert "Its digest is" in cli("verify", "run", "--expect", digest).err
    assert "Its key is" in cli("verify", "run", "--signer", key).err
    folder.seal_file.unlink()
    assert verify(folder, expect=digest).verdict == "faulty"


def test_a_pin_that_is_not_one_is_an_error_and_never_a_pass(measure, cli):
    digest = measure("run").json["seal_sha256"]
    for flags in (
        ["--expect", digest[:8]],
        ["--expect", ""],
        ["--signer", ""],
        ["--signer", "missing.pub"],
        ["--signer", "run/plan.json"],
        ["--timestamp-root", "run/plan.json"],
        ["--log", "nowhere"],
    ):
        assert cli("verify", "run", *flags).code == 2, flags


def test_time_stamps_count_only_under_the_readers_root(measure, authority, server, cli, tmp_path):
    assert measure("run", "--timestamp", authority.url).code == 0
    order = [seen.path for seen in server.requests if seen.body]
    assert order == ["/tsa", *["/v1/chat/completions"] * 5, "/tsa"]
    for name in ("plan.json", "seal.json"):
        authority.openssl(f"ts -verify -config openssl.cnf -CAfile root.pem -data ../run/{name} -in ../run/{name}.tsr")

    found = verify("run", timestamp_root=authority.root)
    assert (found.ok, found.anchored) == (True, True)
    assert [(stamp.file, stamp.trusted) for stamp in found.timestamps] == [("plan.json", True), ("seal.json", True)]
    assert found.timestamps[0].time <= lines_of(tmp_path / "run/calls.jsonl")[0]["timestamp"]
    alone = cli("verify", "run")
    assert alone.code == 0
    assert "could have rewritten everything" in alone.out
    assert "only under a root that you trust" in alone.out
    stranger = TimeAuthority(tmp_path / "stranger", server)
    assert "not signed under the root" in cli("verify", "run", "--timestamp-root", stranger.root).err


def test_a_token_is_read_whatever_the_order_of_its_certificates(authority):
    token = request_token(authority.url, b"content")
    listed = tsp.TimeStampResp.load(token)["time_stamp_token"]["content"]["certificates"]
    first, second = (certificate.dump() for certificate in listed)
    for order in (first + second, second + first):
        assert read_token("", token.replace(first + second, order), b"content", read_roots(authority.root)).trusted


def test_a_token_that_is_changed_swapped_or_removed_is_a_fault(measure, authority):
    measure("run", "--timestamp", authority.url)
    folder = mb.RunFolder("run")
    token, time = folder.seal_token_file.read_bytes(), verify(folder).timestamps[1].time
    backdated = token.replace(time[:10].replace("-", "").encode(), b"20200101")
    assert backdated != token
    unreadable = b"", token[:-1], folder.plan_token_file.read_bytes()
    for changed in (*unreadable, backdated, token[:-1] + bytes([token[-1] ^ 1])):
        folder.seal_token_file.write_bytes(changed)
        assert [fault.file for fault in verify(folder, timestamp_root=authority.root).faults] == ["seal.json.tsr"]
        without_root = verify(folder)
        assert (without_root.ok, without_root.anchored) == (changed not in unreadable, False)
    folder.seal_token_file.unlink()
    assert not verify(folder).ok
    rewrite(folder)
    assert "no time stamp" in verify(folder, timestamp_root=authority.root).faults[0].message


@pytest.mark.parametrize("answer", [Response(503), Response(body=b"<html>"), Response(body=b"0\x050\x03\x02\x01\x02")])
def test_an_authority_that_fails_at_the_start_costs_no_call(measure, authority, server, tmp_path, answer):
    server.routes["/tsa"] = answer
    result = measure("run", "--timestamp", authority.url)
    assert (result.code, server.calls, (tmp_path / "run").exists()) == (2, [], False)
    assert "gave no token" in result.err
    assert measure("run", "--timestamp", "not a url").code == 2


def test_an_authority_that_fails_at_the_end_loses_nothing(measure, authority, server, cli):
    server.routes["/tsa"] = lambda seen: Response(503) if server.calls else authority.answer(seen)
    result = measure("run", "--timestamp", authority.url)
    assert (result.code, "metax-bench report run --timestamp" in result.err) == (1, True)
    server.routes["/tsa"] = authority.answer
    assert cli("report", "run", "--timestamp", authority.url).code == 0
    assert verify("run", timestamp_root=authority.root).ok
    assert len(server.calls) == 5


def test_the_log_shows_a_best_of_many_choice(measure, cli):
    runs = [measure("first").json, measure("best").json, measure("longer", runs=7).json]
    measure("other", "--max-tokens", 8)
    found = verify("best", log="logs")
    assert found.ok
    assert [(run.run_id, run.calls) for run in found.logged_runs] == [(r["run_id"], r["counts"]["made"]) for r in runs]
    median = mb.RunFolder("first").summary.find("latency.ttft_ms.p50", "mock").value
    assert found.logged_runs[0].median_ttft_ms == pytest.approx(median)
    assert "Other runs of this benchmark in the author's log: 2." in cli("verify", "best", "--log", "logs").out
    assert "not the log that the run wrote" in cli("verify", "best", "--log", "first/calls.jsonl").err


def test_the_log_shows_calls_that_were_dropped_and_made_again(measure):
    measure("run")
    folder = mb.RunFolder("run")
    folder.seal_file.unlink()
    folder.calls_file.write_bytes(b"".join(folder.calls_file.read_bytes().splitlines(keepends=True)[:3]))
    assert measure("run", "--resume", "run").code == 0
    assert verify(folder).ok
    assert "not here as it has them: 2," in verify(folder, log="logs").faults[0].message
