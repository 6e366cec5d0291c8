"""Comparing runs: whether they did the same work, and how each differs from the first."""

import string
from collections.abc import Sequence
from pathlib import Path

import msgspec

from metax_bench.analysis.evaluation import Evidence
from metax_bench.compare.pairing import ItemScores, Side
from metax_bench.compare.report import comparison_document
from metax_bench.compare.verdicts import Comparison, comparison_of, differences, differing_settings
from metax_bench.errors import SettingsError
from metax_bench.evidence.folder import RunFolder, read_lines
from metax_bench.language import Language, language_of
from metax_bench.report.summary import summarise
from metax_bench.run import steps as run

__all__ = ["Comparison", "compare", "comparison_document", "load_sides"]

NAMES = string.ascii_uppercase


def _side(name: str, folder: RunFolder, model: str | None, say: Language) -> Side:
    if model and model not in folder.plan.models:
        raise SettingsError(f"{folder} has no model {model!r}. Choose from: {', '.join(folder.plan.models)}.")
    evidence = Evidence.load(folder, say)
    if folder.sealed and (summary := folder.summary).language == say:
        items = list(read_lines(folder.items_file, ItemScores))
    else:  # an open run's summary may be missing or stale, and another language's flags would be out of place
        evaluation = run.evaluate(evidence)
        summary, items = summarise(evidence, evaluation), msgspec.convert(evaluation.items, list[ItemScores])
    return Side(name, evidence, summary, items, [model] if model else folder.plan.models)


def load_sides(
    folders: Sequence[Path | str | RunFolder], language: str = "en", models: Sequence[str] = ()
) -> list[Side]:
    """The runs, named A, B, … `models` narrows them to one model for all, or to one for each."""
    if not 2 <= len(folders) <= len(NAMES):
        raise SettingsError(f"Name the folders of 2 to {len(NAMES)} runs to compare, the baseline first.")
    if len(models) not in (0, 1, len(folders)):
        raise SettingsError(f"Give --model once for all runs, or once for each of the {len(folders)}, in their order.")
    say = language_of(language)
    opened = [folder if isinstance(folder, RunFolder) else RunFolder.open(folder) for folder in folders]
    chosen = [models[index % len(models)] if models else None for index in range(len(opened))]
    return [_side(name, folder, model, say) for name, folder, model in zip(NAMES, opened, chosen, strict=False)]


def compare(folders: Sequence[Path | str | RunFolder], language: str = "en", models: Sequence[str] = ()) -> Comparison:
    """Each run against the first, offline. Nothing is written."""
    sides = load_sides(folders, language, models)
    return comparison_of(sides, differing_settings(sides), differences(sides), Language(language))
