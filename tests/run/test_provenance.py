"""What a summary says of its origin, and what a folder must not say of its author."""

import getpass
import hashlib
import json
import socket
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from common import ROOT
from mock_server import MockServer, Response, said

import metax_bench as mb
from metax_bench.evidence import release


def plan_of(url, client=None, **settings):
    with mb.MetaXClient(url, **client or {}) as connected:
        return mb.make_plan(mb.Latency(**settings), connected)


def differing(one, other):
    return {name for name, digest in one.fingerprints().items() if other.fingerprints()[name] != digest}


def test_a_summary_names_its_suite_data_evaluator_and_fingerprints(server, cli):
    summary = cli("--target", server.url, "--runs", 1, "--prompt", "Hi", "--json").json
    data = hashlib.sha256(b'[{"content":"Hi","role":"user"}]').hexdigest()
    expected = {"suite": "latency", "suite_version": "1", "evaluator": "latency", "data_sha256": data}
    assert summary["provenance"] == expected | {"unmodified": False, "scaffold": None}
    assert summary["fingerprints"] == plan_of(server.url, prompt="Hi").fingerprints()
    assert list(summary["fingerprints"]) == ["benchmark", "environment", "implementation"]


def test_unmodified_is_computed(server):
    marks = [
        plan_of(server.url, **s).provenance.unmodified for s in ({}, {"runs": 3}, {"prompt": "Hi"}, {"cache": "warm"})
    ]
    assert marks == [True, True, False, False]


def test_the_work_moves_only_the_benchmark_fingerprint(server):
    base = plan_of(server.url)
    assert differing(base, plan_of(server.url, runs=99, warmup=2)) == set()
    for settings in ({"prompt": "Hi"}, {"max_tokens": 9}, {"concurrency": 2}, {"cache": "warm"}):
        assert differing(base, plan_of(server.url, **settings)) == {"benchmark"}
    assert differing(base, plan_of(server.url, {"timeout_s": 7})) == {"benchmark"}


def test_target_path_and_machine_move_only_the_environment_fingerprint(server, monkeypatch):
    base = plan_of(server.url)
    with MockServer() as other:
        assert differing(base, plan_of(other.url)) == {"environment"}
        assert differing(base, plan_of(server.url, {"proxy": other.url.removesuffix("/v1")})) == {"environment"}
    monkeypatch.setattr("os.cpu_count", lambda: 999)
    assert differing(base, plan_of(server.url)) == {"environment"}


def test_our_code_and_libraries_move_only_the_implementation_fingerprint(server, monkeypatch, tmp_path):
    source = tmp_path / "package/__init__.py"
    source.parent.mkdir(parents=True)
    monkeypatch.setattr(mb, "__file__", str(source))
    monkeypatch.setattr(release, "_source_sha256", release._source_sha256.__wrapped__)

    def plan_with(code):
        source.write_bytes(code)
        return plan_of(server.url)

    base = plan_with(b"x = 1\n")
    assert differing(base, plan_with(b"x = 1\r\n")) == set()
    assert differing(base, plan_with(b"x = 2\n")) == {"implementation"}
    monkeypatch.setattr(release, "version", lambda _: "0")
    assert differing(base, plan_with(b"x = 1\n")) == {"implementation"}


def text_of(folder):
    """All that a folder says, with its Parquet unpacked."""
    table = json.dumps(pq.read_table(folder.parquet_file).to_pylist(), default=str).encode()
    return table + b"".join(name.encode() + path.read_bytes() for name, path in folder.files().items())


@pytest.mark.parametrize("ending", [Response(500), Response(401)])
def test_a_folder_holds_no_private_detail(server, cli, monkeypatch, tmp_path, ending):
    home = tmp_path / "MARKER-home"
    home.mkdir()
    monkeypatch.chdir(home)
    for name in ("USER", "USERNAME", "LOGNAME", "HOSTNAME", "COMPUTERNAME"):
        monkeypatch.setenv(name, "MARKER-person")
    monkeypatch.setattr(socket, "gethostname", lambda: "MARKER-host")
    monkeypatch.setattr("platform.node", lambda: "MARKER-host")
    monkeypatch.setenv("MY_KEY", "MARKER-key-0123456789")
    assert getpass.getuser() == "MARKER-person"
    (home / "limits.yaml").write_text("latency.success_rate: {min: 0.1}")

    def echo(seen):
        told = {"error": {"message": f"Refused {seen.path} with {seen.headers}"}}
        return said() if len(server.calls) == 1 else Response(ending.status, told)

    server.reply = echo
    proxy = f"http://MARKER-name:MARKER-password@127.0.0.1:{server.port}"
    files = ["--out", home / "run", "--assert", home / "limits.yaml", "--prices", ROOT / "data/prices.yaml"]
    cli(
        "--target", f"{server.url}?token=MARKER-query", "--api-key-env", "MY_KEY", "--proxy", proxy, "--runs", 3, *files
    )
    cli("report", home / "run", "--seal-partial", "--out", home / "again")
    cli("report", tmp_path / "logs", "--out", home / "bare")

    assert "MARKER-query" in server.calls[0].path
    assert "MARKER-key" in server.calls[0].headers["authorization"]
    for name in ("run", "again", "bare"):
        text = text_of(mb.RunFolder(name))
        assert b"Refused" in text
        for private in ("MARKER", tmp_path.name, str(ROOT), str(Path.home() / "x")[:-1]):
            assert private.encode() not in text
