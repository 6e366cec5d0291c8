"""Step two: make the calls that a folder still lacks. It is the only paid step."""

import contextlib
import re
import threading
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from metax_bench import plugins
from metax_bench.analysis.defaults import with_defaults
from metax_bench.attribution.probes.options import ProbeOptions
from metax_bench.attribution.probes.watch import watching
from metax_bench.client.group import ClientGroup
from metax_bench.client.targets import redact
from metax_bench.config import places, settings
from metax_bench.errors import EvidenceError, SettingsError
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.folder import Outcome, RunFolder
from metax_bench.evidence.log import DailyLog, RunWriter
from metax_bench.evidence.plan import Endpoint, Plan
from metax_bench.language import Language
from metax_bench.launch.metering import check_same_images, metered, servers_of
from metax_bench.load.budget import check_budget
from metax_bench.load.job import Job, Progress
from metax_bench.load.process import short_collections
from metax_bench.report.sentences import Sentences
from metax_bench.run.progress import progress_bar
from metax_bench.suites.base import Suite

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient


def _way_to(endpoint: Endpoint) -> dict[str, object]:
    """Its address, or where that is chance, how it is started."""
    return endpoint.launch.terms if endpoint.launch else {"url": endpoint.place}


def resume(folder: RunFolder, plan: Plan) -> RunFolder:
    """An unfinished run's folder, once `plan` has been found to ask for the same work."""
    folder.check_open()

    def terms(of: Plan) -> dict[str, object]:
        routes = {
            f"{fact} of {name}" if name else fact: value
            for name, endpoint in of.endpoints.items()
            for fact, value in {"kind": endpoint.kind, **_way_to(endpoint), "proxy": endpoint.proxy}.items()
        }
        of = with_defaults(of)
        # Calls that fit a text depend on the server, and `fixed` on the release. The frozen ones hold.
        work = [msgspec.structs.replace(block, fixed=False) for block in of.work if block.phase != "fit"]
        return {**of.settings, **of.facets()["benchmark"], **routes, "models": of.models, "work": work}

    before, after = terms(folder.plan), terms(plan)
    if (plan.timeout_s or 0) > (folder.plan.timeout_s or 0):  # the lines then say which time-out they had
        after["timeout_s"] = before["timeout_s"]
    if plan.thresholds:  # left out, the frozen ones hold
        before["--assert"], after["--assert"] = folder.plan.thresholds, plan.thresholds
    refuse_change(f"Cannot resume {folder}", before, after)
    return folder


def refuse_change(refusal: str, before: dict[str, object], after: dict[str, object]) -> None:
    if changed := next((name for name in before | after if before.get(name) != after.get(name)), None):
        change = "" if changed == "work" else f" from {before.get(changed)!r} to {after.get(changed)!r}"
        raise SettingsError(f"{refusal}: {changed} has changed{change}. Restore it, or start a new run.")


def _check_planned(folder: RunFolder, suite: Suite, clients: ClientGroup | None) -> None:
    """Or the calls of one suite, or to one target, would be published under the plan of another."""
    plan, refusal = with_defaults(folder.plan), f"Cannot measure under the plan in {folder}"
    refuse_change(refusal, {"the suite": plan.provenance.suite}, {"the suite": suite.name})
    given = msgspec.json.decode(msgspec.json.encode(suite.settings()))
    refuse_change(refusal, {name: plan.settings.get(name) for name in given}, given)
    if clients:
        reached = {name: client.target.published() for name, client in clients.clients.items()}
        planned, given = (
            {
                name: (
                    (each.attribution == "simulated" and not each.launch) or _way_to(each),
                    each.proxy,
                    each.api,
                    each.request,
                    each.headers,
                )
                for name, each in endpoints.items()
            }
            for endpoints in (plan.endpoints, reached)
        )
        if planned != given:
            raise SettingsError(
                f"{refusal}: it names another target, or other request options. Use those, or start a new run."
            )


def check_ahead(plan: Plan, budget: float | None) -> None:
    """Find out before paying that the calls could not be evaluated, or the budget not kept."""
    plugins.check("evaluators", plan.provenance.evaluator)
    if budget is not None:
        check_budget(plan)


def measure(
    folder: RunFolder,
    suite: Suite,
    client: "MetaXClient | ClientGroup | None",
    *,
    budget: float | None = None,
    probes: ProbeOptions | None = None,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
) -> Outcome:
    """Make the calls that the folder still lacks. This is the only paid step; an interrupt ends it early."""
    clients = ClientGroup.of(client) if client else None
    log = clients.first.log if clients else DailyLog(settings.log_dir())
    with folder.exclusive(log):
        _check_planned(folder, suite, clients)
        check_same_images(folder, servers := servers_of(clients))
        budget = folder.plan.budget if budget is None else budget
        check_ahead(folder.plan, budget)
        log.check()
        if isinstance(data := getattr(suite, "data", None), Path) and (digest := folder.plan.provenance.data_sha256):
            places.remember(digest, data)
        with (
            contextlib.nullcontext(progress)
            if progress
            else progress_bar(folder.plan.language, folder.calls_file) as show,
            short_collections(),
            contextlib.closing(RunWriter(folder, log)) as writer,
        ):
            job = Job(folder, writer, client, show, cancel, budget)
            folder.observe("outcome", _outcome(folder.plan, [Flag("killed")]))
            try:
                with metered(job, servers), watching(folder, clients, probes):
                    suite.prepare(job)
                    suite.run(job)
                    job.tick()
            except KeyboardInterrupt:
                job.stop(Flag("interrupted"))
            except Exception as error:
                job.stop(crash := Flag.of("crashed", cause=_publishable(error, clients)))
                with contextlib.suppress(EvidenceError):
                    folder.observe("outcome", _outcome(folder.plan, [crash]))
                raise
        outcome = _outcome(folder.plan, [job.stopped] if job.stopped else [*job.refused.values(), *job.owed])
        folder.observe("outcome", outcome)
        return outcome


def _publishable(error: Exception, clients: ClientGroup | None) -> str:
    """An error's kind and words, without a key or a folder of this machine."""
    text = " ".join(f"{type(error).__name__}: {error}".split())
    for client in clients.clients.values() if clients else ():
        text = redact(text, client.target.secrets)
    text = re.sub(r"""(?<![\w:/])([A-Z]:)?[/\\]([^/\\'":]+[/\\]+)+""", "", text)
    return text.encode(errors="replace").decode()[:300].rstrip(".") + "."


def _outcome(plan: Plan, reasons: list[Flag]) -> Outcome:
    english = [Sentences.of(plan, Language.EN).flag(reason) for reason in reasons]
    return Outcome(" ".join(reason.message for reason in english) or None, english)
