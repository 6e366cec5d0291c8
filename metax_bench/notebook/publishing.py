"""A notebook's last cell. Each time that it runs it gives a new edition, and leaves the earlier ones alone."""

import csv
import io
import itertools
import math
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from metax_bench.analysis.chosen import statistics_of
from metax_bench.config.settings import report_dir, shown
from metax_bench.errors import SettingsError
from metax_bench.evidence.choices import Choice, choice_of, read_choices, statistics_file
from metax_bench.evidence.encoding import check_unsealed, pretty_json, timestamp, write_file
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.paths import check_portable
from metax_bench.evidence.summary import Measurement
from metax_bench.language import language_of
from metax_bench.notebook.figures import pictures
from metax_bench.notebook.held import Held
from metax_bench.report.additions import LABEL, MEASUREMENTS, NOTES, quoted
from metax_bench.report.document import Picture, Section
from metax_bench.report.html import to_html
from metax_bench.report.markdown import to_markdown
from metax_bench.report.spreadsheets import as_csv_text
from metax_bench.run.reopen import check_untouched, copy_additions
from metax_bench.run.reporting import Run, analyse

if TYPE_CHECKING:
    from metax_bench.compare.verdicts import Comparison

Figures = Mapping[str, Figure | None]

_written: set[Path] = set()  # the folders that `new_edition` has given out


def _next_beside(first: Path) -> Path:
    return next(path for n in itertools.count(2) if not (path := first.with_name(f"{first.name}-{n}")).exists())


def _same(given: Measurement, ours: Measurement) -> bool:
    values = [math.nan if each.value is None else each.value for each in (given, ours)]
    return given.n == ours.n and (all(map(math.isnan, values)) or math.isclose(*values, rel_tol=1e-7, abs_tol=1e-12))


def _sorted_out(run: Held, measurements: Iterable[Measurement]) -> tuple[list[Choice], list[Measurement]]:
    """The further statistics to show, which `verify` recomputes, and the author's own measurements."""
    given = list(measurements)
    if not all(isinstance(measurement, Measurement) for measurement in given):
        raise SettingsError("`measurements` is a flat list of mb.Measurement. Add another list to it with +=.")
    standard = {choice_of(measurement): measurement for measurement in run.summary.measurements}
    further = statistics_of(run.evidence, [choice for choice in map(choice_of, given) if choice not in standard])
    known = standard | {choice_of(measurement): measurement for measurement in further}
    for measurement in given:
        if (ours := known.get(choice_of(measurement))) and not _same(measurement, ours):
            subject = " ".join(filter(None, (ours.qualified_model, ours.group)))
            raise SettingsError(
                f"{ours.name} of {subject} is given as {measurement.value} (n = {measurement.n}), but this run's "
                f"evidence gives {ours.value} (n = {ours.n}). If it comes from an earlier run, run its cell again. "
                "If you computed it otherwise, give it a name of your own, and it is published as the author's."
            )
    # The standard analysis computes more than its tables show, so only the median and the P95 go without saying.
    said = {choice for choice in standard if choice.name.endswith((".p50", ".p95"))}
    return [choice for choice in map(choice_of, given) if choice in known and choice not in said], [
        each for each in given if choice_of(each) not in known
    ]


def _as_csv(measurements: list[Measurement]) -> str:
    def cell(value: object) -> str:
        if isinstance(value, str):
            return str(as_csv_text(value))
        return "" if value is None else f"{value:.10g}"

    rows = [(m.qualified_model, m.group, m.name, m.value, m.unit, *(m.ci or (None, None)), m.n) for m in measurements]
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(["model", "group", "name", "value", "unit", "low", "high", "n"])
    writer.writerows([list(map(cell, row)) for row in rows])
    return text.getvalue()


def _folder_for(run: Held, out: Path | str | None) -> RunFolder:
    """The first edition of a run that was measured here is its own folder. Any other is a copy of its evidence."""
    check_untouched(run.folder)
    wanted = Path(out).absolute() if out else run.path if run.own else next(iter(run.editions), None)
    if wanted == run.path and run.own and not run.folder.sealed:
        return run.folder
    return run.folder.copy_evidence(_next_beside(wanted) if wanted and wanted in (run.path, *run.editions) else wanted)


def publish(
    run: Held,
    measurements: Iterable[Measurement] = (),
    figures: Figures | None = None,
    text: str = "",
    *,
    language: str | None = None,
    label: str | None = None,
    out: Path | str | None = None,
    seal_partial: bool = False,
) -> Run:
    """Report and seal a run, with what the notebook made of it. What belongs to other evidence is refused.

    A quantile, mean or share of a logged metric is recomputed, now and by `verify`. Other measurements, the text,
    figures under new names and the files in `run.extra_dir` are published as the author's.
    """
    say = language_of(language or run.language)
    label, out = run.options.label if label is None else str(label), run.options.out if out is None else out
    if run.own and not (run.folder.sealed or run.summary.finished or seal_partial):
        reported = analyse(run.folder, say)
        print(f"Report: {run}/report.md\nNot sealed, and without the notebook's additions: the run is unfinished.")
        print(run.way_to_finish(), "To close it as it is, publish with seal_partial=True.")
        return reported

    choices, own = _sorted_out(run, measurements)
    drawn = pictures(figures, run)
    run.scratch.check_regular()
    drawn |= {f"extra-{file.stem}": file.read_bytes() for file in sorted(run.extra_dir.glob("*.png"))}
    check_portable([*run.scratch.extra_names(), *(f"{name}.png" for name in drawn)])
    texts = {LABEL: "" if label == run.plan.label else label, NOTES: text, MEASUREMENTS: _as_csv(own) if own else ""}

    folder = _folder_for(run, out)
    run.editions.append(folder.path)
    copy_additions(run.scratch, folder)
    for name, content in texts.items():
        if content.strip():
            write_file(folder.path / name, content.encode())
    if choices := list(dict.fromkeys([*read_choices(run.scratch), *choices])):
        write_file(statistics_file(folder), pretty_json(choices))
    published = analyse(folder, say, run.options.output, seal_partial, run.options.timestamp, drawn)
    print(f"Report: {folder}/report.md")
    unsealed = f"the run is unfinished. {run.way_to_finish()}" if run.plan.work else "a bare log has no plan."
    print(f"Seal to publish: {published.seal_sha256}" if published.seal_sha256 else f"Not sealed: {unsealed}")
    return published


def new_edition(out: Path | str | None, kind: str, files: Collection[str]) -> Path:
    """A folder for files that are not a run's. One that holds any of them is never written to again."""
    moment = timestamp()[:19].replace("-", "").replace(":", "").replace("T", "-")
    place = Path(out).absolute() if out else report_dir() / f"{kind}-{moment}"
    if any((place / name).exists() for name in ("plan.json", *files)):
        if out and place not in _written:
            raise SettingsError(f"{shown(place)} holds earlier results, which are never overwritten. Name a new `out`.")
        place = _next_beside(place)
    check_unsealed(place)
    _written.add(place)
    return place


def publish_comparison(
    comparison: "Comparison", figures: Figures | None = None, text: str = "", *, out: Path | str | None = None
) -> None:
    """Write a comparison as Markdown and HTML. It has no seal: anyone who has the runs' folders can make it again."""
    from metax_bench.compare.report import comparison_document

    document, say, drawn = comparison_document(comparison), comparison.language, pictures(figures, comparison)
    captions = {name: say(f"The author's figure “{name}”", f"作者的图“{name}”") for name in drawn}
    if parts := [*itertools.starmap(Picture, captions.items()), *quoted(text)]:
        document.sections.insert(-1, Section(say("The author's additions", "作者添加的内容"), parts))
    place = new_edition(out, "compare", ["comparison.md", "comparison.html", *(f"{name}.png" for name in drawn)])
    for name, content in drawn.items():
        write_file(place / f"{name}.png", content)
    write_file(place / "comparison.html", to_html(document, place).encode())
    write_file(place / "comparison.md", to_markdown(document, ".").encode())
    print(f"Comparison: {shown(place)}/comparison.md")
