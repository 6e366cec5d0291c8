"""Where a benchmark's data comes from: a download, or the user's file, archive or folder."""

import dataclasses
import shutil
from pathlib import Path

import pytest
from mock_server import Response

from metax_bench.evidence.encoding import sha256
from metax_bench.suites.quality import gsm8k
from metax_bench.suites.quality.choice import content_digest
from metax_bench.suites.quality.mmlu import Mmlu

PROBLEM = b'{"question": "Q?", "answer": "#### 1"}\n'


@pytest.fixture
def plan(cli, server, monkeypatch):
    monkeypatch.setenv("METAX_DATA_DIR", str(Path("cache").absolute()))
    monkeypatch.setenv("no_proxy", "*")
    here = dataclasses.replace(gsm8k.TEST, url=f"{server.url}/moved", sha256=sha256(PROBLEM))
    monkeypatch.setattr(gsm8k, "TEST", here)
    server.routes["/v1/moved"] = Response(302, headers={"Location": "/file"})
    return lambda *flags: cli("run", *flags, "--target", server.url, "--dry-run", "--json")


def downloads(server):
    return sum(seen.path == "/file" for seen in server.requests)


def test_data_is_downloaded_once_and_again_if_the_copy_is_damaged(plan, server):
    server.routes["/file"] = Response(body=PROBLEM)
    assert plan("gsm8k").json["plan"]["provenance"]["unmodified"]
    assert (plan("gsm8k").json["calls"], downloads(server)) == (1, 1)
    Path("cache/gsm8k-test.jsonl").write_bytes(PROBLEM * 2)
    assert (plan("gsm8k").json["calls"], downloads(server)) == (1, 2)


@pytest.mark.parametrize(("sent", "cause"), [(Response(body=PROBLEM * 2), "digest"), (Response(404), "HTTP 404")])
def test_a_bad_download_is_refused_and_not_kept(plan, server, sent, cause):
    server.routes["/file"] = sent
    done = plan("gsm8k")
    assert (done.code, list(Path("cache").iterdir())) == (2, [])
    assert cause in done.err and "--data" in done.err


def test_a_mirror_is_asked_instead_and_checked_alike(plan, server, monkeypatch):
    monkeypatch.setenv("METAX_DATA_MIRROR", server.url.replace("//", "//me:secret@") + "/mirror/")
    done = plan("gsm8k")
    (seen,) = (seen for seen in server.requests if "mirror" in seen.path)
    assert seen.path.startswith("/v1/mirror/http://") and seen.path.endswith("/v1/moved")
    assert done.code == 2 and "secret" not in done.err
    server.routes["/v1/moved"] = Response(body=PROBLEM)
    assert plan("gsm8k").json["plan"]["provenance"]["unmodified"]


@pytest.fixture
def tree():
    for name in ("test/art_test.csv", "dev/art_dev.csv", "val/art_val.csv", "test/._art_test.csv"):
        (path := Path("upstream/repo-1234/data", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"\0\xff" if "._" in name else b"Q,a,b,c,d,A\n")
    return Path("upstream")


def test_every_packing_has_the_digest_that_sha256sum_gives(plan, tree):
    each = sha256(b"Q,a,b,c,d,A\n")
    digest = sha256(f"{each}  data/dev/art_dev.csv\n{each}  data/test/art_test.csv\n")
    for data in (tree, tree / "repo-1234/data", *(shutil.make_archive("a", k, tree) for k in ("zip", "tar", "gztar"))):
        assert plan("mmlu", "--data", data).json["plan"]["provenance"]["data_sha256"] == digest


def test_an_archive_is_checked_by_its_content(plan, server, tree, monkeypatch):
    here = dataclasses.replace(Mmlu.download, url=f"{server.url}/moved", sha256=content_digest(tree))
    monkeypatch.setattr(Mmlu, "download", here)
    server.routes["/file"] = Response(body=b"<html>Sign in to this network</html>")
    assert "digest" in plan("mmlu").err
    server.routes["/file"] = Response(body=Path(shutil.make_archive("a", "zip", tree)).read_bytes())
    assert plan("mmlu").json["plan"]["provenance"]["unmodified"]


@pytest.mark.parametrize(
    ("suite", "name", "content", "cause"),
    [
        ("gsm8k", "absent.jsonl", None, "No such file"),
        ("gsm8k", "a.jsonl", b"", "no rows"),
        ("gsm8k", "a.jsonl", PROBLEM + b'{"question": "Q?", "answer": "1"}', "line 2"),
        ("gsm8k", "a.parquet", b"PAR1\xff", "not UTF-8"),
        ("gsm8k", "a.jsonl.gz", PROBLEM, "damaged"),
        ("gsm8k", ".", None, "holds no test.jsonl"),
        ("mmlu", ".", None, "holds no test/SUBJECT.csv"),
        ("mmlu", "a.tar.gz", b"\x1f\x8b\x08", "damaged"),
        ("mmlu", "a.csv", b"Q,a,b,c,d,A\nQ,a,b,c,d,2\n", "line 2"),
    ],
)
def test_bad_data_is_refused_with_its_cause(plan, suite, name, content, cause):
    if content is not None:
        Path(name).write_bytes(content)
    done = plan(suite, "--data", name)
    assert done.code == 2
    assert cause in done.err
