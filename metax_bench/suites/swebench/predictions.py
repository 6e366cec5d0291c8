"""Anyone's patches, as agents save them: JSONL, a JSON list, or a JSON object by instance id."""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from metax_bench.config.files import read_saved_text
from metax_bench.errors import SettingsError
from metax_bench.suites.swebench.instances import Instance, json_values

Predictions = dict[str, dict[str, str]]  # by model, then by instance

GOLD, UNNAMED = "gold", "predictions"
_PATCH_FIELDS = ("model_patch", "git_patch", "prediction", "patch")  # the last is also the reference, in a data set


def refuse_unknown(source: object, names: Collection[str], known: Collection[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        nearest = "".join(f" (the nearest: {name})" for name in difflib.get_close_matches(unknown[0], known, 1))
        more = f", and {len(unknown) - 1:,} more" if len(unknown) > 1 else ""
        raise SettingsError(
            f"{source} names an instance that the data lacks: {unknown[0]!r}{nearest}{more}. "
            "Correct that, or give the right data as --data."
        )


def _entries(path: Path) -> Iterator[dict[str, Any]]:
    for number, value in enumerate(json_values(path, read_saved_text(path)), 1):
        if not isinstance(value, dict):
            raise SettingsError(f"{path}, entry {number} is not a JSON object.")
        if "instance_id" in value:
            yield value
        elif value.keys() & {*_PATCH_FIELDS, "model_name_or_path"}:
            raise SettingsError(f"{path}, entry {number} has no instance_id.")
        else:
            for name, entry in value.items():
                own = entry if isinstance(entry, dict) else {"model_patch": entry}
                if own.get("instance_id", name) != name:
                    raise SettingsError(f"{path} has the prediction for {own['instance_id']!r} under {name!r}.")
                yield {**own, "instance_id": name}


def _patch(where: str, entry: dict[str, Any]) -> str:
    nested = entry.get("test_result")  # where OpenHands puts it
    fields = (nested if isinstance(nested, dict) else {}) | entry
    if not (name := next((name for name in _PATCH_FIELDS if name in fields), None)):
        raise SettingsError(f"{where} has no model_patch. For no patch, give null or an empty text.")
    patch = "" if fields[name] is None else fields[name]
    if not isinstance(patch, str) or re.search("[\ud800-\udfff]", patch):
        raise SettingsError(f"{where} has a {name} that is not text.")
    return patch


def _model(entry: dict[str, Any]) -> str:
    """Of a checkpoint's path, only the last name is published."""
    name = str(entry.get("model_name_or_path") or "").encode(errors="replace").decode().strip()
    is_path = re.match(r"[/\\~.]|[A-Za-z]:[/\\]", name)
    return (re.split(r"[/\\]", name.rstrip("/\\"))[-1] if is_path else name) or UNNAMED


def read_predictions(path: Path, instances: Mapping[str, Instance]) -> Predictions:
    if path.name == GOLD and not path.is_file():
        if lacking := [name for name, instance in instances.items() if not instance.patch]:
            raise SettingsError(f"--predictions gold grades the data's own patches, and {lacking[0]} has none.")
        return {GOLD: {name: instance.patch for name, instance in instances.items()}}
    found: Predictions = {}
    for entry in _entries(path):
        name = str(entry["instance_id"]).strip()
        patch = _patch(f"{path}: the prediction for {name!r}", entry)
        if found.setdefault(_model(entry), {}).setdefault(name, patch) != patch:
            raise SettingsError(f"{path} has two different patches by {_model(entry)} for {name!r}. Keep one.")
    if not found:
        raise SettingsError(f"{path} has no predictions.")
    refuse_unknown(path, dict.fromkeys(name for patches in found.values() for name in patches), instances)
    return found


def of_models(predictions: Predictions, models: list[str]) -> Predictions:
    """`--model` chooses among a file's models, or names its only one."""
    if set(models) <= predictions.keys():
        return {model: predictions[model] for model in models or predictions}
    if len(models) == len(predictions) == 1:
        return dict(zip(models, predictions.values(), strict=True))
    raise SettingsError(f"--model names one that the predictions lack. Choose from: {', '.join(predictions)}.")
