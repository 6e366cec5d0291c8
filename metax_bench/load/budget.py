"""What a plan may cost, and the limit that stops a run before it spends more."""

import math

import msgspec

from metax_bench.client.request import Request
from metax_bench.client.shaping import cap_of
from metax_bench.errors import SettingsError
from metax_bench.evidence.counts import Counted, may_be_billed
from metax_bench.evidence.folder import RunFolder, read_lines
from metax_bench.evidence.launches import read_starts, rent_of
from metax_bench.evidence.plan import Plan, called_models
from metax_bench.evidence.prices import Price, common_currency
from metax_bench.evidence.record import ANY_MODEL, Record
from metax_bench.text import number

TEMPLATE_TOKENS = 64  # allowed for what a chat template adds
UNCAPPED_OUTPUT_TOKENS = 32_768
UNBOUNDED = 10**12  # input tokens: only its server knows what it makes of an image, a sound or a file
_TEXT_PARTS = (None, "text", "input_text", "output_text", "refusal", "thinking", "tool_use", "tool_result")


def _has_media(content: object) -> bool:
    return isinstance(content, list | tuple) and any(
        isinstance(part, dict) and (part.get("type") not in _TEXT_PARTS or _has_media(part.get("content")))
        for part in content
    )


def most_tokens(request: Request) -> tuple[int, int]:
    """The most input and output tokens that a call can use. No token is shorter than a byte."""
    parameters = request.parameters
    size = len(msgspec.json.encode([request.messages, parameters.get("tools")])) + TEMPLATE_TOKENS
    if shape := parameters.get("response_format"):  # some servers put the schema into the prompt
        size += len(msgspec.json.encode(shape))
    media = any(_has_media(message.get("content")) for message in request.messages)
    return UNBOUNDED if media else size, cap_of(parameters) or UNCAPPED_OUTPUT_TOKENS


def most_cost_of(request: Request, price: Price) -> float | None:
    """The most that one call can cost; None if that is unknown."""
    if price.per_call is not None:
        return price.per_call
    prompt, output = most_tokens(request)
    return None if prompt >= UNBOUNDED else price.most(prompt, output)


def _unbounded(plan: Plan) -> bool:
    return bool(plan.tokens_per_call and plan.tokens_per_call[0] >= UNBOUNDED)


def check_budget(plan: Plan) -> None:
    """Refuse a budget that could not be kept."""
    if ANY_MODEL in (models := called_models(plan.work)):  # each is checked when it is asked for
        return
    common_currency(plan.prices, models)
    if all(plan.prices[model].per_call is not None for model in models):
        return
    if _unbounded(plan):
        raise SettingsError(
            "--budget cannot be kept: a prompt has an image or another file, and only the server knows how many "
            "tokens that is. Leave out --budget, and limit the number of calls."
        )
    if not plan.tokens_per_call and any("extra_body" in each.request for each in plan.endpoints.values()):
        raise SettingsError("--budget cannot be kept without a cap on each reply. Leave max_tokens in --extra-body.")


def most_cost(plan: Plan) -> dict[str, float] | None:
    """The most that the plan's calls can cost, by currency; None if that is unknown."""
    totals: dict[str, float] = {}
    for block in plan.work:
        if block.kind == "call":
            price = plan.prices.get(block.model)
            if not price or (price.per_call is None and (not plan.tokens_per_call or _unbounded(plan))):
                return None
            each = price.most(*plan.tokens_per_call or (0, 0))
            totals[price.currency] = totals.get(price.currency, 0) + block.count * each
    for launch in (each.launch for each in plan.endpoints.values()):
        if launch and launch.price_per_hour and launch.currency:
            if not launch.max_hours:
                return None
            totals[launch.currency] = totals.get(launch.currency, 0) + launch.price_per_hour * launch.max_hours
    return totals


def cost_in_words(costs: dict[str, float] | None) -> str:
    if costs is None:
        return "unknown"
    return "at most " + (" + ".join(f"{number(amount)} {currency}" for currency, amount in costs.items()) or "0")


def quote(plan: Plan, subject: str = "The plan") -> str:
    """A plan's size and cost, in a sentence."""
    if billed := plan.billed_operations:
        calls = f" and at most {plan.max_calls:,} calls" if plan.max_calls else ""
        return f"{subject} is {billed:,} runs on your account with a vendor{calls}. Its cost is unknown."
    if not plan.max_calls:
        if not (operations := sum(block.count for block in plan.work)):
            return f"{subject} needs no call."
        return f"{subject} is {operations:,} operation{'' if operations == 1 else 's'} by {', '.join(plan.models)}, and no paid call."
    size = f"{'' if all(block.fixed for block in plan.work) else 'at most '}{plan.max_calls:,} calls"
    cost = cost_in_words(costs := most_cost(plan))
    if costs and any(block.turns for block in plan.work):
        cost += ", if every session takes all its turns at the largest size"
    if costs and plan.budget is not None and plan.budget < sum(costs.values()):
        cost += f". --budget stops it at {number(plan.budget)} {next(iter(costs))}"
    places = {
        name: "the simulator" if endpoint.attribution == "simulated" else endpoint.place
        for name, endpoint in plan.endpoints.items()
    }
    where = f", where {' and '.join(f'{name} is {place}' for name, place in places.items())}"
    return f"{subject} is {size} to {', '.join(plan.models)}{where if plan.targets else f' at {places[None]}'}. Its cost is {cost}."


class Budget:
    """Sets aside the most that each call in flight can cost, so the limit is never passed."""

    def __init__(self, plan: Plan, limit: float) -> None:
        self._prices, self.limit = plan.prices, limit
        self._largest = plan.tokens_per_call or (0, UNCAPPED_OUTPUT_TOKENS)
        self._overruns: dict[str, float] = {}  # by model, the dearest call that passed its bound
        self.spent = self._reserved = 0.0

    @property
    def left(self) -> float:
        return max(0.0, self.limit - self.spent)

    def to_set_aside(self, model: str, most_cost: float | None) -> float:
        """A server that has once ignored a cap is expected to do so again."""
        return max(math.inf if most_cost is None else most_cost, self._overruns.get(model, 0.0))

    def affords(self, amount: float, beside_others: bool = True) -> bool:
        return self.spent + amount + (self._reserved if beside_others else 0) <= self.limit * (1 + 1e-9)

    def reserve(self, amount: float) -> None:
        self._reserved += amount

    def charge(self, record: Record) -> None:
        """A refused call is free. Any other costs the most that it could, unless it succeeded with believable counts."""

        def number_of(name: str) -> float:
            return math.nan if (value := getattr(record, name)) is None else value

        model, counted = record.qualified_model, Counted(*map(number_of, Counted._fields))
        if not (record.ok or may_be_billed(number_of("total_ms"), number_of("http_status"), record.error_kind)):
            return
        price = self._prices[model]
        bound = price.most(*self._largest) if record.most_cost is None else record.most_cost
        cost = price.cost(*counted.billed) if record.ok else math.nan
        if math.isnan(cost):
            cost = max(self.to_set_aside(model, bound), price.most(*counted.dearest()))
        if cost > bound:
            self._overruns[model] = max(cost, self._overruns.get(model, 0.0))
        self.spent += cost


def spent(folder: RunFolder) -> float:
    """What a run's calls and launched servers so far count against a budget."""
    budget = Budget(folder.plan, 0)
    for call in read_lines(folder.calls_file, Record):
        budget.charge(call)
    return budget.spent + sum(rent_of(folder.plan, read_starts(folder)).values())
