"""What would stop or spoil a run on this machine, found without a call to a model."""

import contextlib
import dataclasses
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from metax_bench import plugins
from metax_bench.attribution.probes.gitee import BALANCE_PATH
from metax_bench.client.chat import MetaXClient
from metax_bench.client.failures import explained, http_failure
from metax_bench.client.targets import redact, spec_of
from metax_bench.config import settings
from metax_bench.diagnostics.checklist import Check, Verdict
from metax_bench.diagnostics.launches import launch_checks, leftovers
from metax_bench.errors import MetaXError, SettingsError
from metax_bench.evidence.failures import RUN_ENDING
from metax_bench.evidence.log import DailyLog
from metax_bench.evidence.signing import key_fingerprint, public_line, signing_key

KERNEL = "metax-bench"
PATIENCE_S = 15.0

Finding = tuple[Verdict, str]


def _check(name: str, look: Callable[[], Finding], refused: Verdict = "failed") -> Check:
    try:
        return Check(name, *look())
    except MetaXError as error:
        return Check(name, refused, str(error))


def _only(culprit: str, problem: str) -> list[Check]:
    """One failure, and the checks that it makes impossible."""
    others = [Check(name, "skipped", f"Mend the {culprit} first.") for name in ("token", "endpoint", "model")]
    return [Check(culprit, "failed", problem), *(check for check in others if check.name != culprit)]


def _ask(client: MetaXClient, path: str) -> tuple[str, str]:
    """The kind of failure that a free request meets, and its cause and cure; both are empty if it succeeds."""
    exchange = client.engine.run(client.get(path))
    kind, cause = http_failure(exchange) or ("", "")
    kind = "auth" if exchange.status == 403 else kind
    return kind, kind and explained(kind, redact(cause, client.target.secrets))


def target_checks(target: str | None, model: str | None, api_key_env: str | None, proxy: str | None) -> list[Check]:
    """The token, the endpoint and the model."""
    try:
        if (spec := spec_of(target)).launch:
            return launch_checks(spec, api_key_env, proxy)
        patience_s = min(settings.timeout_s(), PATIENCE_S)
        client = MetaXClient(target, api_key_env=api_key_env, proxy=proxy, timeout_s=patience_s)
    except SettingsError as error:
        return _only("token" if re.search(r"TOKEN|\b[Tt]he key\b", str(error)) else "settings", str(error))
    with client:
        kind, problem = _ask(client, "/models")
        url = "The simulator" if client.target.kind == "sim" else client.target.base_url
        if kind in RUN_ENDING:
            return _only("token", f"{url} answers {problem}")
        if kind and kind != "request":  # some servers work without listing their models
            return _only("endpoint", f"{url}: {problem}")
        unlisted = f"{url} answers, but lists no models. Check the URL: most end in /v1."
        return [
            _check("token", lambda: _token(client)),
            _check("endpoint", lambda: ("ok", f"{url} answers.") if client.models() else ("warning", unlisted)),
            _check("model", lambda: _model(client, model)),
        ]


def _token(client: MetaXClient) -> Finding:
    """A list of models tests a key only if it is refused without one, and Gitee.AI's is not."""
    target = client.target
    if not target.key:
        return "ok", "No key is set, and listing the models asked for none."
    key = target.key_env or "The key"
    if target.kind == "gitee":
        kind, problem = _ask(client, BALANCE_PATH)
        if kind and kind not in RUN_ENDING:
            return "warning", f"{key} could not be tested by asking for its packages: {problem}"
        return ("failed", problem) if kind else ("ok", f"Gitee.AI accepts {key}.")
    with MetaXClient(dataclasses.replace(target, key=None), timeout_s=client.timeout_s) as stranger:
        if _ask(stranger, "/models")[0] == "auth":
            return "ok", f"{key} is accepted."
    return "skipped", f"{key} is set, but the server shows its models to anyone, so only a call can test it."


def _model(client: MetaXClient, wanted: str | None) -> Finding:
    (model,) = client.choose_models([wanted] if wanted else [])
    if not client.models():
        return "skipped", f"Only a call can tell whether {model} is on offer."
    if client.target.kind != "gitee":
        return "ok", f"{model} is on offer."
    vendors = client.vendors().get(model)
    if vendors == ["metax"]:
        return "ok", f"{model} is on offer, and the catalogue puts it on MetaX alone."
    where = f"puts it on {', '.join(vendors)}" if vendors else "does not say where it runs"
    if not vendors and (status := client.engine.run(client.catalogue()).status) not in (None, 200):
        where = f"refused to answer (HTTP {status})"
    return "warning", f"{model} is on offer, but the catalogue {where}. Another vendor's GPU may answer."


def machine_checks() -> Iterator[Check]:
    """What every run needs is a failure if it is missing; what only some need is a warning."""
    yield _check("log folder", _log_folder)
    yield _check("signing key", lambda: ("ok", f"Runs are signed by {key_fingerprint(public_line(signing_key()))}."))
    yield _check("fonts", _fonts)
    yield _check("kernel", _kernel)
    yield from leftovers()
    for name, look in _suites_requirements().items():
        yield _check(name, partial(_found, look), "warning")


def _found(look: Callable[[], str]) -> Finding:
    return "ok", look()


def _suites_requirements() -> dict[str, Callable[[], str]]:
    found: dict[str, Callable[[], str]] = {}
    for name in sorted(plugins.installed("suites")):
        with contextlib.suppress(SettingsError, AttributeError):  # `list` and `conformance` report a broken plug-in
            found |= plugins.load("suites", name).requirements()
    return found


def _log_folder() -> Finding:
    log = DailyLog(settings.log_dir())
    log.check()
    return "ok", f"Calls are logged in {settings.shown(log.folder)}."


def _fonts() -> Finding:
    from metax_bench.report.canvas import chinese_font

    if font := chinese_font():
        return "ok", f"Chinese figures use {font}."
    return "warning", (
        "No Chinese font was found, so figures are labelled in English. Install one (on Debian, fonts-wqy-microhei)."
    )


def _kernel() -> Finding:
    from jupyter_client.kernelspec import NoSuchKernel
    from jupyter_client.manager import KernelManager

    cure = f"Run: python -m ipykernel install --user --name {KERNEL}"
    try:
        python = KernelManager(kernel_name=KERNEL).format_kernel_cmd()[0]
    except (NoSuchKernel, ValueError):
        return "warning", f"The notebooks' kernel, {KERNEL}, is missing or damaged. {cure}"
    if Path(python).parent != Path(sys.executable).parent:
        return "warning", f"The notebooks' kernel starts {python}, which is not this environment's. {cure}"
    return "ok", f"The notebooks' kernel, {KERNEL}, starts this environment's Python."
