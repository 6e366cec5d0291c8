"""`metax-bench validate`."""

import json
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from metax_bench.suites.clis.validate import faults


def good():
    usage = {"input_tokens": 1000, "cached_input_tokens": 0, "cache_write_tokens": 70, "output_tokens": 5.0}
    cache = {"nonce_added_at_prompt_start": True, "nonce_sha256": "B" * 64}
    return {
        "test_design": {"prompt_sha256": "a" * 64, "cache_observation": cache},
        "providers": [{"provider": "中", "elapsed_ms": 1.5, "passed": 2, "cases": 2, "usage": usage, "more": None}],
    }


def changed(path, value):
    holder = result = good()
    *way, last = (int(step) if step.isdigit() else step for step in path.split("."))
    for step in way:
        holder = holder[step]
    holder[last] = value
    return result


def saved(result, encoding="utf-8"):
    Path("result.json").write_text(json.dumps(result, ensure_ascii=False), encoding)
    return "result.json"


def test_a_good_file_passes_with_or_without_a_byte_order_mark(cli):
    for encoding in ("utf-8", "utf-8-sig"):
        flags = ["--require-cache-metadata", "--require-zero-cache-read", "--report", "validation.json"]
        done = cli("validate", saved(good(), encoding), *flags)
        assert done.code == 0 and done.json == json.loads(Path("validation.json").read_bytes())
        assert done.json == {
            "status": "PASS",
            "input": "result.json",
            "cache_controlled_by_cli": False,
            "faults": [],
            "observations": [],
            "providers": [
                {"provider": "中", "passed": 2, "cases": 2, "elapsed_ms": 1.5, "cache_read": 0, "cache_write": 70}
            ],
        }


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("test_design", []),
        ("test_design.prompt_sha256", "g" * 64),
        ("test_design.prompt_sha256", "a" * 64 + "\n"),
        ("test_design.cache_observation", "none"),
        ("test_design.cache_observation.nonce_sha256", None),
        ("providers", []),
        ("providers.0", "api"),
        ("providers.0.provider", 1),
        ("providers.0.elapsed_ms", float("nan")),
        ("providers.0.elapsed_ms", float("inf")),
        ("providers.0.elapsed_ms", "1"),
        ("providers.0.passed", True),
        ("providers.0.passed", 3),
        ("providers.0.cases", 2.5),
        ("providers.0.usage", None),
        ("providers.0.usage.input_tokens", None),
        ("providers.0.usage.cached_input_tokens", False),
        ("providers.0.usage.reasoning_tokens", -1),
    ],
)
def test_each_fault_is_named_by_its_place(cli, path, value):
    done = cli("validate", saved(changed(path, value)))
    (fault,) = done.json["faults"]
    assert done.code == 1 and fault.startswith(f"{path.replace('.0', '[0]')} is ") and fault in done.err


def test_all_faults_are_listed_and_reported(cli):
    result = {"test_design": {}, "providers": [good()["providers"][0] | {"passed": 9}, {"usage": {}}]}
    assert cli("validate", saved(result), "--require-cache-metadata", "--report", "v.json").code == 1
    assert len(json.loads(Path("v.json").read_bytes())["faults"]) == 2 + 1 + 8


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [("cached_input_tokens", 1200, "observed cache read 1,200"), ("unreported", ["cached_input_tokens"], "unreported")],
)
def test_a_failed_cache_diagnostic_is_an_observation_and_no_fault(cli, name, value, said):
    file = saved(changed(f"providers.0.usage.{name}", value))
    done = cli("validate", file, "--require-zero-cache-read")
    assert (done.code, done.json["faults"]) == (1, []) and said in done.json["observations"][0]
    assert cli("validate", file).code == 0


@pytest.mark.parametrize(
    ("text", "said"),
    [("", "not valid JSON"), ("[" * 100_000, "not valid JSON"), ("[]", "an object"), ('{"a": 1, "a": 2}', "twice")],
    ids=["empty", "deep", "list", "repeated key"],
)
def test_a_file_that_is_no_result(cli, text, said):
    Path("result.json").write_text(text)
    done = cli("validate", "result.json")
    assert done.code == 1 and said in done.json["faults"][0]


def test_wrong_usage_harms_no_file(cli):
    file = saved(good())
    Path("run").mkdir()
    Path("run/seal.json").touch()
    Path("run/seal.json.sig").touch()
    for arguments in (["absent.json"], [file, "--report", file], [file, "--report", "run/validation.json"]):
        assert cli("validate", *arguments).code == 2
    assert json.loads(Path(file).read_bytes()) == good() and not Path("run/validation.json").exists()


KEYS = st.sampled_from(
    ["test_design", "providers", "usage", "passed", "cases", "cache_observation", "nonce_sha256", "provider"]
)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text()


@given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=15))
def test_any_json_without_a_hash_has_faults_and_raises_nothing(value):
    assert list(faults(value, True))
