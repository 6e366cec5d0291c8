"""Which model is the reference of which."""

from collections.abc import Sequence

from metax_bench.errors import SettingsError
from metax_bench.evidence.record import AT


def references_among(models: Sequence[str], several_targets: bool) -> list[str]:
    """The first target's models or, with one target, its first model."""
    first_target = models[0].rpartition(AT)[2]
    return [model for model in models if model.endswith(AT + first_target)] if several_targets else [models[0]]


def reference_of(model: str, references: Sequence[str]) -> str:
    """The only one, or the one of the same name."""
    name = model.rpartition(AT)[0] or model
    fitting = references if len(references) == 1 else [each for each in references if each.rpartition(AT)[0] == name]
    if not fitting:
        raise SettingsError(
            f"{model} has the name of none of the references: {', '.join(references)}. "
            "Test it in a run whose first target has one model."
        )
    return fitting[0]
