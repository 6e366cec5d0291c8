"""The exporter's metrics for each series of cards."""

import httpx2
import pytest
from mock_server import Response

from metax_bench.attribution.probes.mx_exporter import MxExporter


@pytest.mark.parametrize("metric", ["mx_gpu_usage", "mx_dla_usage"])
def test_the_load_is_read_under_either_name(server, metric):
    server.routes["/metrics"] = Response(body=f'{metric}{{deviceId="0"}} 73\n'.encode())
    assert MxExporter(httpx2.URL(server.url.removesuffix("v1"))).read().load == {"0": 73}
