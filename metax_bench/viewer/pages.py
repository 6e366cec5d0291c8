"""Every page of the viewer: a function from a request to its bytes."""

import io
import os
import zipfile
from collections.abc import Callable, Iterable
from operator import attrgetter
from pathlib import PurePosixPath, PureWindowsPath

import msgspec

from metax_bench import plugins
from metax_bench.errors import MetaXError, SettingsError
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.record import Operation
from metax_bench.harness.kept import kept
from metax_bench.text import quoted
from metax_bench.verify import verification_document
from metax_bench.viewer import comparable, history, lines
from metax_bench.viewer.details import details
from metax_bench.viewer.drafts import draft_of, result_so_far
from metax_bench.viewer.questions import Found
from metax_bench.viewer.reports import figure_of, headline, report_of
from metax_bench.viewer.request import PageRequest
from metax_bench.viewer.runs import ANALYSING, ListedRun

EXPORTED_PAGES = 20  # of each list of lines; the evidence, which can be downloaded, has them all


def _runs(request: PageRequest) -> bytes:
    """A study stands for its runs, and is found by what any of them has."""
    every = request.index.runs()

    def plans(run: ListedRun) -> list[Plan]:
        return [each.plan for each in (run, *run.members) if each.plan]

    def is_sought(run: ListedRun) -> bool:
        facts = (fact for plan in plans(run) for fact in (plan.label, plan.run_id, plan.provenance.suite, *plan.models))
        text = " ".join([run.name, headline(run, request.say)[0], *facts]).casefold()
        return all(word in text for word in sought)

    listed, sought = [run for run in every if not run.parent], request.query.get("q", "").casefold().split()
    runs, facets = request.narrow(
        list(filter(is_sought, listed)) if sought else listed,
        {
            "suite": lambda run: tuple({plan.provenance.suite for plan in plans(run)}),
            "model": lambda run: tuple(run.plan.models) if run.plan else None,
        },
    )
    return request.render(
        "runs.html",
        every=listed,
        paged=request.paged(runs),
        facets=facets,
        suites=_suite_names(request, every),
    )


def _suite_names(request: PageRequest, runs: Iterable[ListedRun]) -> dict[str, str]:
    return {
        name: request.words(run).of("suite", name) for name, run in {run.suite: run for run in runs}.items() if name
    }


def _report(request: PageRequest) -> bytes:
    run, progress = request.readable_run(), request.progress
    reported = run.is_reported(progress)
    return request.render(
        "run_report.html",
        words=request.words(run),
        document=report_of(run, request.say) if reported else None,
        so_far=result_so_far(run, draft_of(run, progress), request.say) if progress and not reported else [],
        folder=quoted(run.folder.path),
        resumable=run.suite in plugins.installed("suites"),
    )


def _members(request: PageRequest) -> bytes:
    return request.render("run_members.html", paged=request.paged(request.readable_run().members))


def _figure(request: PageRequest) -> bytes:
    run, name = request.readable_run(), request.query.get("name")
    if not run.summary or name not in run.folder.figure_names():
        raise SettingsError(f"The run has no figure {name!r}.")
    return figure_of(run, name, request.say)


def _verification(request: PageRequest) -> bytes:
    run, document = request.run, None
    if run.state() != "running":
        document = verification_document(run.verification(), request.say)
        request.words(run).put_into(document.sections, run.summary.measurements if run.summary else ())
    return request.render("run_verification.html", document=document)


def _lines(request: PageRequest) -> bytes:
    run, kind, records = request.readable_run(), request.page, request.records
    found, words = request.finder.find(run) if kind == "items" else Found(), request.words(run)
    rows, facets = request.narrow(
        records.select(kind, request.query, found.questions),
        {"status": attrgetter("statuses"), **{name: attrgetter(name) for name in lines.FACETS}},
    )
    paged = request.paged(rows, None if request.live else EXPORTED_PAGES)
    explainer = request.layout.explainer(run.folder, records, request.say)
    return request.render(
        "run_lines.html",
        words=words,
        paged=paged,
        details=[details(kind, row, records, explainer, found.questions, words) for row in paged.rows],
        facets=facets,
        found=found,
        columns=records.index(kind).columns,
        of_words=lines.WORDS,
    )


def _file(request: PageRequest) -> bytes:
    """What an operation kept of its harness's output. It is shown only with the digest that the chain has."""
    folder, name, index = (
        request.readable_run().folder,
        request.query.get("name", ""),
        request.records.index("operations"),
    )
    line = index.read(index.by_id.get(request.query.get("id")))
    operation = msgspec.convert(line, Operation) if line else None
    if not operation or PureWindowsPath(name).name != name or (text := kept(folder, operation, name)) is None:
        raise SettingsError("The run kept no such file.", "本次运行没有保存这个文件。")
    return request.render("run_file.html", name=name, operation=operation, text=text)


def _history(request: PageRequest) -> bytes:
    """It opens on the headline figure of the newest suite that has a history."""
    runs, query = request.index.runs(), request.query
    suites = history.measured(runs)
    repeated = {suite: kept for suite, values in suites.items() if (kept := history.repeated(values))}
    suites = suites if request.live else repeated  # in an export, each choice is a file
    fitting = (suite for suite in (*repeated, *suites) if query.get("name") in (None, *suites[suite]))
    suite = query.get("suite") or next(fitting, "")
    if not (values := suites.get(suite, {})):
        return request.render("history.html", suites={}, charts=[])
    words, name = request.words(history.first_value(values)[0]), query.get("name") or history.headline_of(values)
    groups = values.get(name, {})
    group = query.get("group") or ("" if "" in groups else next(iter(groups), ""))
    return request.render(
        "history.html",
        words=words,
        suites=_suite_names(request, (run for run in runs if run.suite in suites)),
        suite=suite,
        names={other: words.measurement(other, history.first_value(values, other)[1].unit) for other in values},
        name=name,
        groups=groups,
        group=group,
        charts=history.charts(groups.get(group, [])),
    )


def _compare(request: PageRequest) -> bytes:
    from metax_bench.compare import compare, comparison_document

    if not (names := request.query.get("runs")):
        return request.render("comparisons.html", groups=comparable.groups(request.index.runs()))
    runs = list(map(request.index.run, dict.fromkeys(names)))
    if len(runs) < 2:
        raise SettingsError(request.say("Tick two runs or more in the list.", "请在列表中勾选至少两次运行。"))
    if damaged := [run.name for run in runs if run.damage or run.folder.irregular_files()]:
        raise SettingsError(request.say(f"{damaged[0]} is damaged. Leave it out.", f"{damaged[0]} 已损坏，请勿选择。"))
    runs = comparable.baseline_first(runs)
    with ANALYSING:
        comparison = compare([run.folder.path for run in runs], request.say)
    document = comparison_document(comparison)
    request.words(runs[0]).put_into(document.sections, ())
    groups = [] if comparison.comparable else comparable.groups(sorted(runs, key=attrgetter("started"), reverse=True))
    return request.render(
        "compare.html",
        runs=runs,
        document=document,
        groups=[group for group in groups if len(group.runs) < len(runs)],
    )


def _evidence(request: PageRequest) -> bytes:
    """A verified folder as an archive, in which its own HTML is no page. Of any other, we cannot say what it holds."""
    run, archive = request.readable_run(), io.BytesIO()
    if run.state(wait=True) != "verified":
        raise SettingsError("Only a verified run can be downloaded.")
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as zipped:
        for name, path in run.folder.files().items():
            zipped.write(path, f"{PurePosixPath(run.name).name}/{name}")
    return archive.getvalue()


# Each page's function, and the ending of its kind of file.
PAGES: dict[str, tuple[Callable[[PageRequest], bytes], str]] = {
    "runs": (_runs, "html"),
    "report": (_report, "html"),
    "members": (_members, "html"),
    "verification": (_verification, "html"),
    **dict.fromkeys(lines.KINDS, (_lines, "html")),
    "file": (_file, "html"),
    "history": (_history, "html"),
    "compare": (_compare, "html"),
    "state": (lambda request: request.render("state.html"), "html"),
    "figure": (_figure, "png"),
    "evidence": (_evidence, "zip"),
    "style": (lambda request: request.render("viewer.css"), "css"),
    "script": (lambda request: request.render("viewer.js"), "js"),
    "icon": (lambda request: request.render("icon.svg"), "svg"),
}


def answer(request: PageRequest) -> tuple[int, str, bytes]:
    """A page's HTTP status, ending and bytes. What goes wrong is told on a page too."""
    run = None
    try:
        if request.page not in PAGES:
            raise SettingsError(request.say("There is no such page.", "没有这个页面。"))
        run = request.run if "run" in request.query else None
        page, ending = PAGES[request.page]
        return 200, ending, page(request)
    except Exception as error:  # a stranger's files can upset a plug-in in any way
        message = request.say(str(error), getattr(error, "chinese", None) or str(error))
        message = run.folder.without_path(message) if run else message
        for folder in request.index.folders:  # the page may be published
            message = message.replace(f"{folder.parent}{os.sep}", "")
        message = message if isinstance(error, MetaXError) else f"{type(error).__name__}: {message}"
        status = 404 if isinstance(error, SettingsError) else 422
        return status, "html", request.render("problem.html", message=message, of_run=run is not None)
