"""A run is compared and resumed as if it had had the default of each setting that came after it."""

import dataclasses

import msgspec

from metax_bench import plugins
from metax_bench.errors import SettingsError
from metax_bench.evidence.plan import Plan


def with_defaults(plan: Plan) -> Plan:
    """A copy for comparing. Its fingerprints are not the run's."""
    try:
        suite = plugins.load("suites", plan.provenance.suite)
    except SettingsError:
        return plan
    newer = {
        field.name: msgspec.json.decode(msgspec.json.encode(field.default, enc_hook=str))
        for field in dataclasses.fields(suite)
        if field.name not in plan.settings and field.default is not dataclasses.MISSING
    }
    sample = [*plan.sample_settings, *(name for name in newer if name in suite.sample_settings)]
    return msgspec.structs.replace(plan, settings=plan.settings | newer, sample_settings=sample)
