"""Every page of the viewer: a function from a request to its bytes."""

import io
import os
import zipfile
from collections.abc import Callable
from operator import attrgetter
from pathlib import PurePosixPath

from metax_bench.errors import MetaXError, SettingsError
from metax_bench.verify import verification_document
from metax_bench.viewer import history, lines
from metax_bench.viewer.reports import figure_of, report_of
from metax_bench.viewer.request import PageRequest
from metax_bench.viewer.runs import ANALYSING, ListedRun

EXPORTED_PAGES = 20  # of each list of lines; the evidence, which can be downloaded, has them all


def _runs(request: PageRequest) -> bytes:
    def words(run: ListedRun) -> str:
        plan = run.plan
        return " ".join([run.name, *([plan.label, plan.run_id, plan.provenance.suite, *plan.models] if plan else [])])

    every = request.index.runs()
    sought = request.query.get("q", "").casefold().split()
    runs, facets = request.narrow(
        [run for run in every if all(word in words(run).casefold() for word in sought)],
        {
            "suite": lambda run: run.plan.provenance.suite if run.plan else None,
            "model": lambda run: tuple(run.plan.models) if run.plan else None,
        },
    )
    return request.render("runs.html", every=every, paged=request.paged(runs), facets=facets)


def _report(request: PageRequest) -> bytes:
    run = request.readable_run()
    return request.render("run_report.html", document=run.summary and report_of(run, request.say))


def _figure(request: PageRequest) -> bytes:
    run, name = request.readable_run(), request.query.get("name")
    if not run.summary or name not in run.folder.figure_names():
        raise SettingsError(f"The run has no figure {name!r}.")
    return figure_of(run, name, request.say)


def _verification(request: PageRequest) -> bytes:
    found = request.run.verification()
    return request.render("run_verification.html", document=verification_document(found, request.say))


def _lines(request: PageRequest) -> bytes:
    folder = request.readable_run().folder
    index = lines.index(lines.file_of(folder, request.page))
    rows, facets = request.narrow(
        lines.select(folder, index, request.query),
        {name: attrgetter(name) for name in lines.FACETS},
    )
    paged = request.paged(rows, None if request.live else EXPORTED_PAGES)
    details = list(lines.details(folder, request.page, paged.rows))
    return request.render(
        "run_lines.html", paged=paged, details=details, facets=facets, columns=index.columns, words=lines.WORDS
    )


def _history(request: PageRequest) -> bytes:
    found = history.measured(request.index.runs())
    if not request.live:  # each choice is a file, so what only one run measured is left out
        found = {key: values for key, values in found.items() if len(dict(values)) > 1}
    names = list(dict.fromkeys(name for name, _ in found))
    varying = (name for (name, _), values in found.items() if history.varies(values))
    name = request.query.get("name") or next(varying, None) or next(iter(names), "")
    groups = [group for other, group in found if other == name]
    group = request.query.get("group") or ("" if "" in groups else next(iter(groups), ""))
    charts = history.charts(found.get((name, group), []))
    families: dict[str, list[str]] = {}
    for other in names:
        families.setdefault(other.partition(".")[0], []).append(other)
    return request.render("history.html", families=families, name=name, groups=groups, group=group, charts=charts)


def _compare(request: PageRequest) -> bytes:
    from metax_bench.compare import compare, comparison_document

    runs = sorted(map(request.index.run, dict.fromkeys(request.query.get("runs", ()))), key=lambda run: run.started)
    if len(runs) < 2:
        raise SettingsError(request.say("Tick two runs or more in the list.", "请在列表中勾选至少两次运行。"))
    if damaged := [run.name for run in runs if run.damage or run.folder.irregular_files()]:
        raise SettingsError(request.say(f"{damaged[0]} is damaged. Leave it out.", f"{damaged[0]} 已损坏，请勿选择。"))
    with ANALYSING:
        document = comparison_document(compare([run.folder.path for run in runs], request.say))
    return request.render("compare.html", runs=runs, document=document)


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
    "verification": (_verification, "html"),
    **dict.fromkeys(lines.KINDS, (_lines, "html")),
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
        message = run.explain(error) if run else str(error)
        for folder in request.index.folders:  # the page may be published
            message = message.replace(f"{folder.parent}{os.sep}", "")
        message = message if isinstance(error, MetaXError) else f"{type(error).__name__}: {message}"
        status = 404 if isinstance(error, SettingsError) else 422
        return status, "html", request.render("problem.html", message=message, of_run=run is not None)
