"""The flags that watch a self-hosted server."""

import dataclasses
import ipaddress
from typing import TYPE_CHECKING

from metax_bench.config.options import Options, option
from metax_bench.errors import SettingsError
from metax_bench.evidence.platform import PLATFORM_HOSTS
from metax_bench.evidence.summary import GPU_MEASUREMENTS

if TYPE_CHECKING:
    from metax_bench.client.group import ClientGroup
    from metax_bench.client.targets import Target


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified  # servers print 0.0.0.0 as their address


@dataclasses.dataclass(kw_only=True)
class ProbeOptions(Options):
    mx_smi: bool = option(False, "Read the GPUs' identity, load and power from mx-smi; for a server on this machine.")
    mx_exporter: tuple[str, ...] = option(
        (), "Read them from the mx-exporter at this URL; NAME=URL for one of several targets."
    )
    gpus: tuple[int, ...] = option((), "A card that serves the model; repeat it. Default: all.", least=0, flag="--gpu")
    gpu_interval: float = option(1.0, "Seconds between readings of the GPUs.", least=0.05)
    vllm_metrics: bool = option(False, "Hold the target's own /metrics counters against our calls.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gpus and not self.watches_gpus:
            raise SettingsError("--gpu chooses among the cards that --mx-smi or --mx-exporter reads. Add one of those.")

    @property
    def watches_gpus(self) -> bool:
        return self.mx_smi or bool(self.mx_exporter)

    @property
    def measurements(self) -> list[str]:
        """The names that these probes add, for checking thresholds."""
        return list(GPU_MEASUREMENTS) if self.watches_gpus else []

    def of_targets(self, clients: "ClientGroup | None") -> dict[str | None, "Watch"]:
        """What to watch of each target. A probe whose answer would be about something else is refused."""
        from metax_bench.client.group import by_target
        from metax_bench.client.targets import parse_url

        targets = {name: client.target for name, client in clients.clients.items()} if clients else {}
        own = {
            name: t for name, t in targets.items() if t.url.host not in PLATFORM_HOSTS and t.attribution != "simulated"
        }
        exporters = by_target("--mx-exporter", self.mx_exporter, [t.name for t in targets.values()], shared=False)
        watches = {
            name: Watch(exporters.get(t.name), False, self.vllm_metrics and name in own) for name, t in targets.items()
        }
        if (self.watches_gpus or self.vllm_metrics) and (
            not own or any(watches[n].exporter for n in targets.keys() - own)
        ):
            raise SettingsError(
                "--mx-smi, --mx-exporter and --vllm-metrics watch a server of your own, which this run does not call. "
                "Leave them out, or give that server's URL as the target."
            )
        for url in exporters.values():
            parse_url(url, "--mx-exporter")
        if self.mx_smi:
            unwatched = {name: target for name, target in own.items() if not watches[name].exporter}
            watches[_local(unwatched)].mx_smi = True
        if self.gpus and sum(watch.gpus for watch in watches.values()) > 1:
            raise SettingsError("--gpu cannot say which target's cards it means. Watch one target's, or leave it out.")
        return watches


@dataclasses.dataclass
class Watch:
    """The probes of one target."""

    exporter: str | None
    mx_smi: bool
    vllm_metrics: bool

    @property
    def gpus(self) -> bool:
        return self.mx_smi or bool(self.exporter)


def _local(targets: dict[str | None, "Target"]) -> str | None:
    """The one target that this machine's cards can serve."""
    local = [name for name, target in targets.items() if is_loopback(target.url.host) and not target.indirect]
    if not targets:
        raise SettingsError("--mx-smi and --mx-exporter read the same cards. Give one of them.")
    if not local:
        raise SettingsError(
            f"--mx-smi reads this machine's GPUs, which say nothing of {next(iter(targets.values())).base_url}. Use "
            "--mx-exporter with that server's exporter; or, if the server runs here, call it at 127.0.0.1 without a proxy."
        )
    if len(local) > 1:
        raise SettingsError(
            "--mx-smi cannot tell which of the targets on this machine uses a card. Measure each alone."
        )
    return local[0]
