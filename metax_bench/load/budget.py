"""What a plan may cost, and the limit that stops a run before it spends more."""

import msgspec

from metax_bench.client.request import Request
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.record import Record
from metax_bench.text import number

TEMPLATE_TOKENS = 64  # allowed for what a chat template adds
UNCAPPED_OUTPUT_TOKENS = 32_768


def most_tokens(request: Request) -> tuple[int, int]:
    """The most input and output tokens that a call can use. No token is shorter than a byte."""
    size = len(msgspec.json.encode([request.messages, request.parameters.get("tools")]))
    return size + TEMPLATE_TOKENS, request.parameters.get("max_tokens") or UNCAPPED_OUTPUT_TOKENS


def most_cost(plan: Plan) -> dict[str, float] | None:
    """The most that the plan's calls can cost, by currency; None if that is unknown."""
    totals: dict[str, float] = {}
    for block in plan.work:
        if block.kind == "call":
            price = plan.prices.get(block.model)
            if not price or (price.per_call is None and not plan.tokens_per_call):
                return None
            each = price.cost(*plan.tokens_per_call or (0, 0))
            totals[price.currency] = totals.get(price.currency, 0) + block.count * each
    return totals


def quote(plan: Plan) -> str:
    """A plan's size and cost, in a sentence."""
    if billed := plan.billed_operations:
        calls = f" and at most {plan.max_calls:,} calls" if plan.max_calls else ""
        return f"The plan is {billed:,} runs on your account with a vendor{calls}. Its cost is unknown."
    if not plan.max_calls:
        operations = sum(block.count for block in plan.work)
        return f"The plan is {operations:,} operations by {', '.join(plan.models)}, and no paid call."
    size = f"{'' if all(block.fixed for block in plan.work) else 'at most '}{plan.max_calls:,} calls"
    costs = most_cost(plan)
    cost = (
        "unknown" if costs is None else "at most " + (" + ".join(f"{number(v)} {c}" for c, v in costs.items()) or "0")
    )
    places = {
        name: "the simulator" if endpoint.attribution == "simulated" else endpoint.url
        for name, endpoint in plan.endpoints.items()
    }
    where = f", where {' and '.join(f'{name} is {place}' for name, place in places.items())}"
    return f"The plan is {size} to {', '.join(plan.models)}{where if plan.targets else f' at {places[None]}'}. Its cost is {cost}."


class Budget:
    """Sets aside the most that each call in flight can cost, so the limit is never passed."""

    def __init__(self, plan: Plan, limit: float) -> None:
        self._prices, self.limit = plan.prices, limit
        self._typical = plan.tokens_per_call or (0, UNCAPPED_OUTPUT_TOKENS)
        self._spent = self._reserved = 0.0

    @property
    def left(self) -> float:
        return max(0.0, self.limit - self._spent)

    def most(self, request: Request) -> float:
        return float(self._prices[request.model].cost(*most_tokens(request)))

    def affords(self, amount: float, beside_others: bool = True) -> bool:
        return self._spent + amount + (self._reserved if beside_others else 0) <= self.limit * (1 + 1e-9)

    def reserve(self, amount: float) -> None:
        self._reserved += amount

    def charge(self, record: Record) -> None:
        """A refused call is free. One whose usage is unknown is taken to have cost the most that it could."""
        price = self._prices[record.qualified_model]
        if record.prompt_tokens is not None and record.total_tokens is not None:
            output = record.total_tokens - record.prompt_tokens
            cached = record.cache_read_tokens or 0, record.cache_write_tokens or 0
            self._spent += price.cost(record.prompt_tokens, output, *cached)
        elif record.total_ms is not None and (record.http_status or 200) < 300:
            self._spent += price.cost(*self._typical)
