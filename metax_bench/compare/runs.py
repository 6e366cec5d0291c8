"""Comparing runs: whether they did the same work, and how each differs from the first."""

import string
from collections.abc import Sequence
from pathlib import Path

import msgspec

from metax_bench.analysis.evaluation import Evidence, evaluate
from metax_bench.client.group import split_name
from metax_bench.compare.pairing import ItemScores, Side
from metax_bench.compare.verdicts import Comparison, comparison_of, differences, differing_settings
from metax_bench.errors import SettingsError
from metax_bench.evidence.edits import edited_files
from metax_bench.evidence.folder import RunFolder, read_lines
from metax_bench.evidence.record import qualified
from metax_bench.language import Language, language_of
from metax_bench.report.summary import stored_summary, summarise

NAMES = string.ascii_uppercase


def _chosen(folder: RunFolder, models: list[str], wanted: str) -> list[str]:
    """The models that a name means: a model on every target, TARGET=MODEL, or a qualified name."""
    plan, (target, model) = folder.plan, split_name(wanted)
    if chosen := [name for name in models if wanted in (name, plan.split(name)[0]) or name == qualified(model, target)]:
        return chosen
    raise SettingsError(f"{folder} has no model {wanted!r}. Choose from: {', '.join(models)}.")


def _side(name: str, folder: RunFolder, model: str | None, say: Language) -> Side:
    evidence = Evidence.load(folder, say)
    every = folder.plan.models or sorted(evidence.calls.model.unique())  # a recording cannot name them beforehand
    models = _chosen(folder, every, model) if model else every
    if folder.sealed:
        summary, items = stored_summary(folder, say), list(read_lines(folder.items_file, ItemScores))
    else:  # an open run's summary may be missing or stale
        evaluation = evaluate(evidence)
        summary, items = summarise(evidence, evaluation), msgspec.convert(evaluation.items, list[ItemScores])
    return Side(name, evidence, summary, items, models, edited_files(folder))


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
