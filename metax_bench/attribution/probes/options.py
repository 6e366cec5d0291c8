"""The flags that watch a self-hosted server."""

import dataclasses
import ipaddress
from typing import TYPE_CHECKING

from metax_bench.config.options import Options, option
from metax_bench.errors import SettingsError
from metax_bench.evidence.record import GITEE_HOST
from metax_bench.evidence.summary import GPU_MEASUREMENTS

if TYPE_CHECKING:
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
    mx_exporter: str | None = option(None, "Read them from the mx-exporter at this URL instead.")
    gpus: tuple[int, ...] = option((), "A card that serves the model; repeat it. Default: all.", least=0, flag="--gpu")
    gpu_interval: float = option(1.0, "Seconds between readings of the GPUs.", least=0.05)
    vllm_metrics: bool = option(False, "Hold the target's own /metrics counters against our calls.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mx_smi and self.mx_exporter:
            raise SettingsError("--mx-smi and --mx-exporter read the same cards. Give one of them.")
        if self.gpus and not self.watches_gpus:
            raise SettingsError("--gpu chooses among the cards that --mx-smi or --mx-exporter reads. Add one of those.")

    @property
    def watches_gpus(self) -> bool:
        return self.mx_smi or bool(self.mx_exporter)

    @property
    def measurements(self) -> list[str]:
        """The names that these probes add, for checking thresholds."""
        return list(GPU_MEASUREMENTS) if self.watches_gpus else []

    def check_target(self, target: "Target | None") -> None:
        """Refuse a probe whose answer would be about something other than the target."""
        from metax_bench.client.targets import parse_url

        if not self.watches_gpus and not self.vllm_metrics:
            return
        if target is None or target.url.host == GITEE_HOST or target.attribution == "simulated":
            raise SettingsError(
                "--mx-smi, --mx-exporter and --vllm-metrics watch a server of your own, which this run does not call. "
                "Leave them out, or give that server's URL as the target."
            )
        if self.mx_smi and (target.proxy or not is_loopback(target.url.host)):
            raise SettingsError(
                f"--mx-smi reads this machine's GPUs, which say nothing of {target.base_url}. Use --mx-exporter with "
                "that server's exporter; or, if the server runs here, call it at 127.0.0.1 without a proxy."
            )
        if self.mx_exporter:
            parse_url(self.mx_exporter, "--mx-exporter")
