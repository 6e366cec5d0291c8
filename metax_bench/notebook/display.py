"""How results show in Jupyter. The classes that hold them know nothing of it."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from IPython.core.getipython import get_ipython

if TYPE_CHECKING:
    from metax_bench.compare.verdicts import Comparison
    from metax_bench.evidence.summary import Summary
    from metax_bench.report.document import Document, Part
    from metax_bench.run.reporting import Run
    from metax_bench.verify.results import Verification

MOST_ROWS = 40


def bundle(parts: "Iterable[Part]") -> dict[str, str]:
    from metax_bench.notebook.parameters import as_parameters
    from metax_bench.report.markdown import part_markdown

    shell: Any = get_ipython()
    text = as_parameters("\n\n".join(map(part_markdown, parts)), shell.user_ns if shell else ())
    return {"text/markdown": text, "text/plain": text}


def _flat(document: "Document") -> "list[Part]":
    return [*document.lead, *(part for section in document.sections for part in section.parts)]


def _summary(summary: "Summary") -> "list[Part]":
    from metax_bench.report.compose import doubts, finish, notices
    from metax_bench.report.document import Document, Section
    from metax_bench.report.layout import measurement_table

    say, every = summary.language, summary.measurements
    shown = (
        every if len(every) <= MOST_ROWS else [m for m in every if not m.name.endswith((".min", ".max"))][:MOST_ROWS]
    )
    table = measurement_table(say("Measurements", "测量值"), shown, say)
    if len(shown) < len(every):
        table.note = say(
            f"{len(shown)} of {len(every):,}; mb.summary_table gives all.",
            f"共 {len(every):,} 项，此处显示 {len(shown)} 项；mb.summary_table 给出全部。",
        )
    finish(Document("", say, [], [Section("", [table])]), summary.attribution == "simulated")
    return [*notices(summary), table, *doubts(summary)]


def _run(run: "Run") -> "list[Part]":
    from metax_bench.report.files import opening

    return opening(run.folder, run.summary)


def _verification(verification: "Verification") -> "list[Part]":
    from metax_bench.verify.report import verification_document

    return _flat(verification_document(verification))


def _comparison(comparison: "Comparison") -> "list[Part]":
    from metax_bench.compare.report import comparison_document

    document = comparison_document(comparison)
    del document.sections[-1]  # the method
    return _flat(document)


def _shown(parts: "Callable[[Any], list[Part]]", result: object) -> dict[str, str]:
    return bundle(parts(result))


def register() -> None:
    """By name, so that no class is imported before it is shown."""
    displays: dict[tuple[str, str], Callable[[Any], list[Part]]] = {
        ("evidence.summary", "Summary"): _summary,
        ("run.reporting", "Run"): _run,
        ("verify.results", "Verification"): _verification,
        ("compare.verdicts", "Comparison"): _comparison,
    }
    shell: Any = get_ipython()
    for (module, name), parts in displays.items() if shell else ():
        formatter = shell.display_formatter.mimebundle_formatter
        formatter.for_type_by_name(f"metax_bench.{module}", name, partial(_shown, parts))
