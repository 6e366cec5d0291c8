"""The plan of a run that cannot know its calls: it freezes the target, the prices and a cap on their number."""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar

import msgspec

from metax_bench.client.chat import MetaXClient
from metax_bench.client.group import ClientGroup
from metax_bench.errors import SettingsError
from metax_bench.evidence.failures import RUN_ENDING
from metax_bench.evidence.plan import Block, Plan
from metax_bench.evidence.prices import common_currency
from metax_bench.evidence.record import ANY_MODEL, Record
from metax_bench.load.job import Job
from metax_bench.recording.names import MEASUREMENTS, MOST_CALLS, RECORD
from metax_bench.run.options import RunOptions
from metax_bench.run.planning import make_plan, price_table
from metax_bench.suites.base import Suite, Work


@dataclasses.dataclass(kw_only=True)
class Recording(Suite):
    evaluator, needs_text = RECORD, False
    phases: ClassVar[tuple[str, ...]] = ("measure",)
    sample_settings = ("max_calls",)

    max_calls: int = MOST_CALLS

    def resolve(self, models: list[str], client: MetaXClient | ClientGroup | None) -> Work:
        blocks = [Block(model=ANY_MODEL, phase=phase, count=self.max_calls, fixed=False) for phase in self.phases]
        return Work(blocks=blocks, measurements=MEASUREMENTS)


class _WithoutDefaultModel(ClientGroup):
    def choose_models(self, wanted: Sequence[str] = (), assisting: Sequence[str] = ()) -> list[str]:
        return super().choose_models(wanted, assisting) if wanted else []


def open_plan(recording: Recording, client: MetaXClient, options: RunOptions) -> Plan:
    """Its `models` are those that the user allows; none stands for any."""
    plan = make_plan(
        recording,
        _WithoutDefaultModel([client]),
        options.models,
        language=options.language,
        label=options.label,
        thresholds=options.thresholds,
        prices=options.prices,
        probes=options,
    )
    models = [model for model in plan.models if model != ANY_MODEL]
    served = (client.models() or [client.target.default_model or ANY_MODEL]) if client.target.launch else []
    table = price_table(client, options.prices, models or served)
    prices = {model: price for model, price in table.items() if model in models or not models}
    if options.thresholds and not models:
        raise SettingsError("--assert holds its limits against named models. Name each with --model.")
    if options.budget is not None:
        common_currency(prices, models or list(prices) or [f"any model of {client.target.base_url}"])
    return msgspec.structs.replace(plan, models=models, prices=prices, budget=options.budget)


def call_again_after_refusal(job: Job, record: Record) -> None:
    """A suite stops at a refused key or model. Here the caller has the error, and decides whether to ask again."""
    job.refused.clear()
    if record.error_kind in RUN_ENDING and job.stopped and job.stopped.code == "error":
        job.stopped = None
