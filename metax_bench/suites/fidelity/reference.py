"""An earlier sealed run, as the reference of a new one."""

from pathlib import Path
from typing import Any

import msgspec

from metax_bench.analysis.evaluation import Evidence
from metax_bench.attribution.findings import attributions
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import file_sha256, json_sha256
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.seal import file_faults, read_seal, signature_faults
from metax_bench.suites.fidelity.answers import Asked, answers_of, asked_in
from metax_bench.suites.fidelity.pairing import reference_of, references_among


def open_reference(path: Path) -> RunFolder:
    folder = RunFolder.open(path)
    if (suite := folder.plan.provenance.suite) != "fidelity":
        raise SettingsError(f"{folder} is a run of {suite}. --reference needs one of fidelity.")
    if not folder.sealed:
        raise SettingsError(f"{folder} is not sealed. Finish it with --resume before it serves as a reference.")
    folder.check_regular()
    seal = read_seal(folder)
    if faults := signature_faults(folder, seal) + file_faults(folder, seal):
        raise SettingsError(f"{folder} was changed after it was sealed, so it is no reference. {faults[0]}")
    if earlier := folder.plan.settings.get("reference"):
        raise SettingsError(f"{folder} has no reference of its own. Give --reference the run that it used, {earlier}.")
    return folder


def read_reference(folder: RunFolder, limit: int, models: list[str]) -> tuple[Asked, dict[str, Any]]:
    """The first `limit` prompts of a run, with the answers of the reference of `models`, and what the plan says of their origin."""
    evidence, plan = Evidence.load(folder), folder.plan
    references = references_among(plan.models, bool(plan.targets))
    wanted, *others = {reference_of(model, references) for model in models}
    if others:
        raise SettingsError(f"These models have different references in {folder}. Test each in a run of its own.")
    prompts, answers = asked_in(evidence).prompts[:limit], answers_of(evidence, wanted)
    for by_prompt in (answers.first, answers.again, answers.hot, answers.failed):
        for item in by_prompt.keys() - {prompt.id for prompt in prompts}:
            del by_prompt[item]
    if len(prompts) < limit or not answers.first.keys() & answers.again.keys():
        raise SettingsError(f"In {folder}, {answers.model} answered no prompt twice, so it is no reference.")
    origin = {
        "model": answers.model,
        "run_id": plan.run_id,
        "created": plan.created,
        "seal_sha256": file_sha256(folder.seal_file),
        "answers_sha256": json_sha256(msgspec.to_builtins(answers)),
        "simulated": attributions(evidence).get(answers.model) == "simulated",
    }
    return Asked(prompts, answers), origin
