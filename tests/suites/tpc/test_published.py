"""Where TPC-DS's answers come from. These are made up, and so is their digest."""

from pathlib import Path

import pytest
from mock_server import Response

from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import json_sha256
from metax_bench.suites.tpc import published
from metax_bench.suites.tpc.published import published_answers

ANSWERS = {number: f"n\n{number}\n" for number in range(1, 100)}


@pytest.fixture(autouse=True)
def mirror(server, monkeypatch):
    monkeypatch.setitem(published.DIGESTS, 0.01, json_sha256({f"{n:02}.csv": text for n, text in ANSWERS.items()}))
    for name, value in {"METAX_DATA_DIR": "cache", "METAX_DATA_MIRROR": server.url, "no_proxy": "*"}.items():
        monkeypatch.setenv(name, value)
    folder = "/duckdb/duckdb/v1.5.5/extension/tpcds/dsdgen/answers/sf0.01"
    server.routes |= {f"{folder}/{n:02}.csv": Response(body=text.encode()) for n, text in ANSWERS.items()}
    return folder


def test_they_are_downloaded_once_and_only_for_a_scale_and_release_that_they_fit(server):
    assert published_answers(0.01, "1.5.5", None) == published_answers(0.01, "1.5.6", None) == ANSWERS
    assert published_answers(0.1, "1.5.5", None) == published_answers(0.01, "1.6.0", None) == {}
    assert len(server.requests) == 99


def test_a_changed_download_is_neither_used_nor_kept(server, mirror, capsys):
    server.routes[f"{mirror}/99.csv"] = Response(body=b"n\n0\n")
    assert (published_answers(0.01, "1.5.5", None), list(Path("cache").iterdir())) == ({}, [])
    assert "does not have the digest" in capsys.readouterr().err


def test_the_users_copy_is_used_or_refused(server):
    (folder := Path("source/answers/sf0.01")).mkdir(parents=True)
    for number, text in ANSWERS.items():
        (folder / f"{number:02}.csv").write_text(text, newline="\r\n")
    assert published_answers(0.01, "1.5.5", Path("source")) == published_answers(0.01, "1.5.5", folder) == ANSWERS
    for scale, cause in ((1.0, "does not hold the 99 files"), (2.0, "Leave out --data")):
        with pytest.raises(SettingsError, match=cause):
            published_answers(scale, "1.5.5", Path("source"))
    assert not server.requests
