"""`doctor` finds what is wrong, and never calls a model."""

import json
import socket
from pathlib import Path

import pytest
from common import GITEE_TOKEN
from mock_server import Response

from metax_bench.client.catalogue import CATALOGUE_PATH
from metax_bench.diagnostics import doctor

BALANCE = "/v1/tokens/packages/balance"


def found(result):
    return {check["name"]: (check["verdict"], check["detail"]) for check in result.json["checks"]}


def about_target(target=None, model=None, api_key_env=None):
    return {c.name: (c.verdict, c.detail) for c in doctor.target_checks(target, model, api_key_env, None)}


def catalogue(*vendors):
    operations = [{"type": "text2text", "vendor": vendor} for vendor in vendors]
    return Response(body=[{"service": {"ident": "DeepSeek-V3.2"}, "operations": operations}])


def test_a_sound_setup_passes_without_a_call_and_shows_no_secret(cli, gitee, logged):
    gitee.routes |= {BALANCE: Response(body={"balance": 98.7654, "details": []}), CATALOGUE_PATH: catalogue("metax")}
    result = cli("doctor", "--json")
    checks = found(result)
    assert list(checks)[:7] == ["token", "endpoint", "model", "log folder", "signing key", "fonts", "kernel"]
    assert {"sandbox", "ycsb", "tpcc"} <= checks.keys()
    assert result.code == 0 and {verdict for verdict, _ in list(checks.values())[:5]} == {"ok"}
    assert gitee.calls == logged() == []
    assert GITEE_TOKEN not in result.out and "98.76" not in result.out


def test_a_bad_token_is_found_although_the_models_are_listed(gitee):
    gitee.routes[BALANCE] = Response(401, {"error": {"message": f"bad token {GITEE_TOKEN}"}})
    checks = about_target()
    assert (checks["token"][0], checks["endpoint"][0]) == ("failed", "ok")
    assert "GITEE_AI_TOKEN" in checks["token"][1] and GITEE_TOKEN not in str(checks)


def test_what_cannot_be_confirmed_is_not_ok(gitee):
    gitee.routes |= {BALANCE: Response(503), CATALOGUE_PATH: catalogue("metax", "bailian")}
    checks = about_target()
    assert checks["token"][0] == checks["model"][0] == "warning" and "bailian" in checks["model"][1]


def test_a_retired_model_is_found(gitee):
    gitee.offer("GLM-5.3")
    verdict, detail = about_target()["model"]
    assert verdict == "failed" and "GLM-5.3" in detail


def test_each_fault_is_named_and_the_other_checks_still_run(cli, tmp_path, monkeypatch):
    (tmp_path / "logs").write_text("a file")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr("metax_bench.report.canvas.chinese_font", lambda: None)
    result = cli("doctor")
    assert result.code == 1 and "token, log folder" in result.err
    for line in (
        "failed   token       GITEE_AI_TOKEN is not set",
        "skipped  model",
        "warning  fonts",
        "warning  sandbox",
    ):
        assert line in result.out


def test_a_key_counts_as_tested_only_where_the_server_asks_for_it(server, monkeypatch):
    monkeypatch.setenv("MY_KEY", "right-key")
    assert about_target(server.url, api_key_env="MY_KEY")["token"][0] == "skipped"
    listing = server.routes["/v1/models"]
    server.routes["/v1/models"] = lambda seen: listing if "right-key" in str(seen.headers) else Response(401)
    assert about_target(server.url, api_key_env="MY_KEY")["token"][0] == "ok"
    assert about_target(server.url)["token"][0] == "failed"
    assert about_target(server.url, api_key_env="UNSET_KEY")["token"][0] == "failed"
    assert server.calls == []


def test_an_endpoint_that_is_down_or_misspelt(server):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert about_target(f"http://127.0.0.1:{unused.getsockname()[1]}/v1")["endpoint"][0] == "failed"
    checks = about_target(server.url.removesuffix("/v1"), "mock")
    assert (checks["endpoint"][0], checks["model"][0]) == ("warning", "skipped")


def test_a_wrong_setting_is_a_finding(monkeypatch):
    monkeypatch.setenv("METAX_TIMEOUT_S", "soon")
    assert about_target("sim")["settings"][0] == "failed"


@pytest.mark.parametrize(("program", "verdict"), [("python", "ok"), ("/another/bin/python", "warning")])
def test_the_kernel_must_start_this_python(monkeypatch, tmp_path, program, verdict):
    (folder := Path("kernels/metax-bench")).mkdir(parents=True)
    (folder / "kernel.json").write_text(json.dumps({"argv": [program], "display_name": "", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    assert next(check.verdict for check in doctor.machine_checks() if check.name == "kernel") == verdict
