"""What a report says of the servers that were started."""

from metax_bench.evidence.plan import Endpoint, Launch
from metax_bench.language import Language
from metax_bench.text import number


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
