"""`metax-bench run` with a target that has a sweep is a study of that one run."""

import dataclasses
from pathlib import Path

from metax_bench.client.group import by_target, split_name
from metax_bench.client.targets import spec_of
from metax_bench.config.settings import variable
from metax_bench.errors import SettingsError
from metax_bench.language import Language
from metax_bench.run.options import RunOptions
from metax_bench.study.assembling import as_name
from metax_bench.study.file import StudyFile, StudyRun
from metax_bench.study.options import StudyOptions
from metax_bench.suites.base import Suite


def study_of(suite: Suite, options: RunOptions) -> tuple[StudyFile, StudyOptions]:
    """A target without a name is called after its file."""
    given = [split_name(target) for target in options.target or [variable("METAX_TARGET", "")]]
    names = [name for name, _ in given]
    if len(given) > 1 and (None in names or len(set(names)) < len(names)):
        raise SettingsError("Give each of several targets a name of its own: --target a=FILE --target b=URL.")
    keys = by_target("--api-key-env", options.api_key_env, names, False)
    proxies = by_target("--proxy", options.proxy, names, True)
    study = StudyFile(None, language=Language(options.language), by_setting=not options.target)
    for name, place in given:
        study.add_target(entry := name or as_name(Path(place).stem), spec_of(place), filter(None, names))
        study.access[entry] = keys.get(name), proxies.get(name)
    study.runs = [StudyRun(as_name(suite.name), suite, options, list(study.targets))]
    shared = {field.name: getattr(options, field.name) for field in dataclasses.fields(StudyOptions)}
    return study, StudyOptions(**shared)
