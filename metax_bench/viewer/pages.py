"""Every page of the viewer: a function from a visit to its bytes."""

import io
import os
import zipfile
from collections.abc import Callable
from operator import attrgetter
from pathlib import PurePosixPath

from metax_bench.errors import MetaXError, SettingsError
from metax_bench.verify.audit import verification_document
from metax_bench.viewer import history, lines
from metax_bench.viewer.reports import figure_of, report_of
from metax_bench.viewer.runs import ANALYSING, Run
from metax_bench.viewer.visit import Visit

EXPORTED_PAGES = 20  # of each list of lines; the evidence, which can be downloaded, has them all


def _runs(visit: Visit) -> bytes:
    def words(run: Run) -> str:
        plan = run.plan
        return " ".join([run.name, *([plan.label, plan.run_id, plan.provenance.suite, *plan.models] if plan else [])])

    every = visit.shelf.runs()
    sought = visit.query.get("q", "").casefold().split()
    runs, facets = visit.narrow(
        [run for run in every if all(word in words(run).casefold() for word in sought)],
        {
            "suite": lambda run: run.plan.provenance.suite if run.plan else None,
            "model": lambda run: tuple(run.plan.models) if run.plan else None,
        },
    )
    return visit.render("runs.html", every=every, paged=visit.paged(runs), facets=facets)


def _report(visit: Visit) -> bytes:
    run = visit.readable_run()
    return visit.render("run_report.html", document=run.summary and report_of(run, visit.say))


def _figure(visit: Visit) -> bytes:
    run, name = visit.readable_run(), visit.query.get("name")
    if not run.summary or name not in run.folder.figure_names():
        raise SettingsError(f"The run has no figure {name!r}.")
    return figure_of(run, name, visit.say)


def _verification(visit: Visit) -> bytes:
    found = visit.run.verification()
    return visit.render("run_verification.html", document=verification_document(found, visit.say))


def _lines(visit: Visit) -> bytes:
    folder = visit.readable_run().folder
    index = lines.index(lines.file_of(folder, visit.page))
    rows, facets = visit.narrow(
        lines.select(folder, index, visit.query),
        {name: attrgetter(name) for name in lines.FACETS},
    )
    paged = visit.paged(rows, None if visit.live else EXPORTED_PAGES)
    details = list(lines.details(folder, visit.page, paged.rows))
    return visit.render(
        "run_lines.html", paged=paged, details=details, facets=facets, columns=index.columns, words=lines.WORDS
    )


def _history(visit: Visit) -> bytes:
    found = history.measured(visit.shelf.runs())
    if not visit.live:  # each choice is a file, so what only one run measured is left out
        found = {key: values for key, values in found.items() if len(dict(values)) > 1}
    names = list(dict.fromkeys(name for name, _ in found))
    varying = (name for (name, _), values in found.items() if history.varies(values))
    name = visit.query.get("name") or next(varying, None) or next(iter(names), "")
    groups = [group for other, group in found if other == name]
    group = visit.query.get("group") or ("" if "" in groups else next(iter(groups), ""))
    charts = history.charts(found.get((name, group), []))
    families: dict[str, list[str]] = {}
    for other in names:
        families.setdefault(other.partition(".")[0], []).append(other)
    return visit.render("history.html", families=families, name=name, groups=groups, group=group, charts=charts)


def _compare(visit: Visit) -> bytes:
    from metax_bench.compare import compare, comparison_document

    runs = sorted(map(visit.shelf.run, dict.fromkeys(visit.query.get("runs", ()))), key=lambda run: run.started)
    if len(runs) < 2:
        raise SettingsError(visit.say("Tick two runs or more in the list.", "请在列表中勾选至少两次运行。"))
    if damaged := [run.name for run in runs if run.damage or run.folder.irregular_files()]:
        raise SettingsError(visit.say(f"{damaged[0]} is damaged. Leave it out.", f"{damaged[0]} 已损坏，请勿选择。"))
    with ANALYSING:
        document = comparison_document(compare([run.folder.path for run in runs], visit.say))
    return visit.render("compare.html", runs=runs, document=document)


def _evidence(visit: Visit) -> bytes:
    """A verified folder as an archive, in which its own HTML is no page. Of any other, we cannot say what it holds."""
    run, archive = visit.readable_run(), io.BytesIO()
    if run.state(wait=True) != "verified":
        raise SettingsError("Only a verified run can be downloaded.")
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as zipped:
        for name, path in run.folder.files().items():
            zipped.write(path, f"{PurePosixPath(run.name).name}/{name}")
    return archive.getvalue()


# Each page's function, and the ending of its kind of file.
PAGES: dict[str, tuple[Callable[[Visit], bytes], str]] = {
    "runs": (_runs, "html"),
    "report": (_report, "html"),
    "verification": (_verification, "html"),
    **dict.fromkeys(lines.KINDS, (_lines, "html")),
    "history": (_history, "html"),
    "compare": (_compare, "html"),
    "state": (lambda visit: visit.render("state.html"), "html"),
    "figure": (_figure, "png"),
    "evidence": (_evidence, "zip"),
    "style": (lambda visit: visit.render("viewer.css"), "css"),
    "script": (lambda visit: visit.render("viewer.js"), "js"),
    "icon": (lambda visit: visit.render("icon.svg"), "svg"),
}


def answer(visit: Visit) -> tuple[int, str, bytes]:
    """A page's HTTP status, ending and bytes. What goes wrong is told on a page too."""
    run = None
    try:
        if visit.page not in PAGES:
            raise SettingsError(visit.say("There is no such page.", "没有这个页面。"))
        run = visit.run if "run" in visit.query else None
        page, ending = PAGES[visit.page]
        return 200, ending, page(visit)
    except Exception as error:  # a stranger's files can upset a plug-in in any way
        message = run.explain(error) if run else str(error)
        for folder in visit.shelf.folders:  # the page may be published
            message = message.replace(f"{folder.parent}{os.sep}", "")
        message = message if isinstance(error, MetaXError) else f"{type(error).__name__}: {message}"
        status = 404 if isinstance(error, SettingsError) else 422
        return status, "html", visit.render("problem.html", message=message, of_run=run is not None)
