"""Instances and predictions, as people save them."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import swe_toy as toy
from hypothesis import given, settings, strategies as st
from mock_server import Response

from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import sha256
from metax_bench.suites.swebench.instances import HUB, VERIFIED, data_sha256, json_values, read_instances
from metax_bench.suites.swebench.predictions import of_models, read_predictions

PATCHES = {"a": "--- a/é\r\n+++ b/中\u2028\n", "b": ""}
ROWS = [{"instance_id": name, "model_name_or_path": "m", "model_patch": patch} for name, patch in PATCHES.items()]


def lines(rows, end="\n", **how):
    return "".join(json.dumps(row, ensure_ascii=False, **how) + end for row in rows)


def read(text, encoding="utf-8"):
    Path("p.txt").write_bytes(text.encode(encoding))
    return read_predictions(Path("p.txt"), dict.fromkeys("ab"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        lines(ROWS, "\r\n\r\n"),
        lines(ROWS, indent=2),
        lines(ROWS * 2),
        json.dumps(ROWS),
        json.dumps({row["instance_id"]: row for row in ROWS}, indent=2),
        json.dumps(
            {
                name: {"model_patch": patch or None, "model_name_or_path": "/home/x/m/"}
                for name, patch in PATCHES.items()
            }
        ),
        json.dumps(PATCHES),
        lines({"instance_id": name, "test_result": {"git_patch": patch}} for name, patch in PATCHES.items()),
        lines(toy.instance(row["instance_id"]) | row for row in ROWS),
    ],
    ids=range(9),
)
def test_each_form_of_predictions_gives_the_same_patches(text, encoding):
    assert read(text, encoding) in ({"m": PATCHES}, {"predictions": PATCHES})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no predictions"),
        (lines(ROWS)[:-9], "is not JSON or JSONL: Unterminated string starting at: line 2"),
        (lines([*ROWS, ROWS[0] | {"model_patch": "other"}]), "two different patches by m for 'a'"),
        ('{"a": "one", "a": "other"}', "gives 'a' twice"),
        ('{"a": "", "c": "", "d": ""}', "the data lacks: 'c', and 1 more"),
        ('{"a": {"instance_id": "b", "model_patch": ""}}', "for 'b' under 'a'"),
        ('{"instance_id": "a", "answer": "x"}', "has no model_patch"),
        ('{"id": "a", "model_patch": "x"}', "entry 1 has no instance_id"),
        ('{"a": 7}', "not text"),
        ('{"a": "\\ud800"}', "not text"),
        ('["a"]', "not a JSON object"),
    ],
)
def test_predictions_that_cannot_be_used_are_refused(text, cause):
    with pytest.raises(SettingsError, match=re.escape(cause)):
        read(text)


def test_a_files_models_are_kept_apart_chosen_or_named():
    both = read(lines([*ROWS, ROWS[0] | {"model_name_or_path": "org/n", "model_patch": "x"}]))
    assert of_models(both, []) == {"m": PATCHES, "org/n": {"a": "x"}} and of_models(both, ["m"]) == {"m": PATCHES}
    assert of_models({"m": PATCHES}, ["mine"]) == {"mine": PATCHES}
    with pytest.raises(SettingsError, match="Choose from: m, org/n"):
        of_models(both, ["mine"])


@settings(max_examples=30)
@given(st.lists(st.dictionaries(st.text(), st.text())), st.sampled_from([None, 2]), st.text(" \r\n\t"))
def test_json_values_are_read_however_they_are_spaced(rows, indent, between):
    assert (
        list(json_values("f", lines(rows, between, indent=indent))) == list(json_values("f", json.dumps(rows))) == rows
    )


def test_each_form_of_the_data_has_the_same_digest():
    rows = [toy.instance("b"), toy.instance("a")]
    as_published = [row | {name: json.dumps(row[name]) for name in ("FAIL_TO_PASS", "PASS_TO_PASS")} for row in rows]
    Path("snapshot/data").mkdir(parents=True)
    pd.DataFrame(as_published).to_parquet("snapshot/data/test-00000-of-00001.parquet")
    Path("list.json").write_text(json.dumps([row | {"version": 1, "hints_text": "x"} for row in reversed(rows)]))
    found = [read_instances(Path(name)) for name in (toy.write_lines("d.jsonl", rows), "list.json", "snapshot")]
    assert len({data_sha256(instances) for instances, _ in found}) == 1 and not any(known for _, known in found)


def test_the_published_set_comes_once_from_the_hub_or_its_mirror(server, monkeypatch, tmp_path):
    content = pd.DataFrame([toy.instance("a")]).to_parquet()
    server.routes[VERIFIED.url.removeprefix(HUB)] = Response(body=content)
    monkeypatch.setenv("HF_ENDPOINT", server.url.removesuffix("v1"))
    monkeypatch.setenv("METAX_DATA_DIR", str(tmp_path))
    with pytest.raises(SettingsError, match="does not have the digest"):
        read_instances(None)
    monkeypatch.setattr("metax_bench.suites.swebench.instances.VERIFIED", replace(VERIFIED, sha256=sha256(content)))
    assert [read_instances(None)[1] for _ in range(2)] == [True, True] and len(server.requests) == 2


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([], "has no instances"),
        ([toy.instance("a", image=None, log_parser=None)], "row 1 has no image, log_parser. Older exports"),
        ([toy.instance("a"), toy.instance("a", repo="other")], "row 2 is another instance called a"),
        ([toy.instance("../a")], "$.instance_id"),
        ([toy.instance("a", image="--privileged")], "$.image"),
        ([toy.instance("a", FAIL_TO_PASS="[]")], "no test in FAIL_TO_PASS"),
    ],
)
def test_data_that_cannot_be_used_is_refused(rows, cause):
    with pytest.raises(SettingsError, match=re.escape(cause)):
        read_instances(Path(toy.write_lines("d.jsonl", rows)))
