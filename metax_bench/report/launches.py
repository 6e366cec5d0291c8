"""What launched servers add to a run's summary and report: their time's cost, and what was started."""

import math
from collections.abc import Iterator

import msgspec

from metax_bench.analysis.evaluation import Evidence
from metax_bench.analysis.statistics import tidy
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.launches import read_starts, rent_of
from metax_bench.evidence.plan import Endpoint, Launch
from metax_bench.evidence.summary import COST_MEASUREMENTS, Measurement
from metax_bench.language import Language
from metax_bench.text import number


def with_rent(costs: list[Measurement], evidence: Evidence) -> list[Measurement]:
    """A server's time is shared among its models by their calls, or evenly if none was made."""
    plan, made = evidence.plan, evidence.calls.model.value_counts()
    shares: dict[str | None, float] = {}
    for target, rent in rent_of(plan, read_starts(evidence.folder)).items():
        calls = {model: int(made.get(model, 0)) for model in plan.prices if plan.split(model)[1] == target}
        total = sum(calls.values())
        shares |= {model: rent * count / total if total else rent / len(calls) for model, count in calls.items()}

    def raised(cost: Measurement) -> Measurement:
        if not (share := shares.get(cost.model)) or (cost.n and cost.value is None):
            return cost
        added = share if cost.name == COST_MEASUREMENTS[0] else share / cost.n if cost.n else math.nan
        return msgspec.structs.replace(cost, value=tidy((cost.value or 0) + added))

    return list(map(raised, costs))


def launch_flags(evidence: Evidence) -> Iterator[Flag]:
    if any(start.left_up for start in read_starts(evidence.folder)):
        yield Flag("left_up")


def rent_caption(endpoints: list[Endpoint], say: Language) -> str:
    if not any(each.launch and each.launch.price_per_hour for each in endpoints):
        return ""
    return say("; with the launched server's time, from its start", "；含所启动服务器自启动起的计时费用")


def launch_facts(launch: Launch, say: Language) -> dict[str, object]:
    def pairs(values: dict[str, str]) -> str | None:
        return ", ".join(f"{name}={value}" for name, value in values.items()) or None

    hourly = launch.price_per_hour and f"{number(launch.price_per_hour)} {launch.currency}"
    return {
        say("launched with", "启动命令"): launch.command,
        say("removed with", "清理命令"): launch.down,
        say("swept values", "扫描取值"): pairs(launch.flags),
        say("its environment", "环境变量"): pairs(launch.env),
        say("SSH host", "SSH 主机"): launch.ssh,
        say("tunnel, which is in every time", "隧道（其耗时计入所有时间）"): launch.tunnel,
        say("image", "镜像"): launch.image and f"{launch.image} {launch.image_digest or ''}".strip(),
        say("container", "容器"): " ".join(filter(None, [launch.container, launch.container_options])) or None,
        say("time to ready", "就绪用时"): None if launch.ready_s is None else f"{number(launch.ready_s)} s",
        say("price an hour", "每小时价格"): hourly or None,
    }
