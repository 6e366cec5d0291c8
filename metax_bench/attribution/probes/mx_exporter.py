"""The GPUs of any machine, as MetaX's mx-exporter serves them. It is never sent the target's key."""

import statistics
from datetime import UTC, datetime

import httpx2
from prometheus_client.samples import Sample

from metax_bench.attribution.observations import NO_ANSWER, UNKNOWN_FORMAT, Card, Reading
from metax_bench.attribution.probes.asking import TIMEOUT_S, ProbeError, metric_samples

LOAD, POWER_MW = "mx_gpu_usage", "mx_board_power"
N_SERIES_LOAD = "mx_dla_usage"
_VERSIONS = {"driver": "driver_version", "BIOS": "bios_version"}  # other labels name hosts and pods, and are not kept


def _by_card(samples: list[Sample], name: str, scale: float) -> dict[str, float]:
    """The mean, as a card has a series for each of its dies, and for each pod that shares it."""
    values: dict[str, list[float]] = {}
    for sample in samples:
        if sample.name == name:
            values.setdefault(sample.labels["deviceId"], []).append(sample.value)
    return {number: round(statistics.fmean(each) * scale, 3) for number, each in values.items()}


class MxExporter:
    def __init__(self, url: httpx2.URL) -> None:
        self._url = url.copy_with(path="/metrics") if url.path == "/" else url
        trust = httpx2.create_ssl_context() if url.scheme == "https" else True
        self._client = httpx2.Client(verify=trust, trust_env=False, timeout=TIMEOUT_S)

    def _samples(self) -> list[Sample]:
        try:
            response = self._client.get(self._url)
        except httpx2.HTTPError:
            raise ProbeError(NO_ANSWER) from None
        if response.status_code != 200:
            raise ProbeError(f"HTTP {response.status_code}")
        samples = metric_samples(response.content, (LOAD, N_SERIES_LOAD, POWER_MW))
        if len({sample.labels.get("Hostname") for sample in samples}) > 1:
            raise ProbeError(UNKNOWN_FORMAT)  # several machines' cards would share their numbers
        return samples

    def identify(self) -> tuple[list[Card], dict[str, str]]:
        labelled = {sample.labels["deviceId"]: sample.labels for sample in self._samples()}
        cards = [Card(number, labels.get("modelName", "?"), labels.get("uuid")) for number, labels in labelled.items()]
        first = next(iter(labelled.values()))
        return cards, {name: first[label] for name, label in _VERSIONS.items() if first.get(label)}

    def read(self) -> Reading:
        samples = self._samples()
        loads = _by_card(samples, N_SERIES_LOAD, 1) | _by_card(samples, LOAD, 1)
        return Reading(datetime.now(UTC), loads, _by_card(samples, POWER_MW, 1e-3))
