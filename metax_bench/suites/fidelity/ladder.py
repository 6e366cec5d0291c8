"""How far known changes move one small model. benchmarks/fidelity.py prints these figures."""

import math
from decimal import Decimal
from typing import NamedTuple

DEFAULT_TOLERANCE = 0.001  # nats: between the 8-bit cache and 8-bit weights
PARTING_A_ROOT_NAT = 0.6  # on the ladder, replies part at about this times the square root of the KL


class Rung(NamedTuple):
    name: tuple[str, str]
    kl: float
    parting_rate: float

    def distance(self, from_text: bool) -> float:
        return self.parting_rate if from_text else self.kl


LADDER = (
    Rung(("another kernel", "另一种算子实现"), 0.0000043, 0.0),
    Rung(("BF16", "BF16"), 0.000054, 0.004),
    Rung(("an 8-bit KV cache", "8 位 KV 缓存"), 0.00018, 0.013),
    Rung(("8-bit weights", "8 位权重"), 0.003, 0.03),
    Rung(("5-bit weights", "5 位权重"), 0.039, 0.082),
    Rung(("4-bit weights", "4 位权重"), 0.25, 0.238),
)


def parting_tolerance(nats: float) -> float:
    """The rate of parting that goes with a KL divergence."""
    return min(1.0, PARTING_A_ROOT_NAT * math.sqrt(nats))


def figure(value: float) -> str:
    """Two significant digits, which is all that a place on the ladder has."""
    return format(Decimal(f"{value:.2g}"), ",f")
