"""Every test gets its own folder, home and key, and can reach nothing but loopback."""

import contextlib
import json
import os
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import time
import types

import httpx2
import hypothesis
import pytest
import trustme
from common import GITEE_TOKEN, ROOT, Finished
from mock_server import MockServer

from metax_bench.cli import dispatch
from metax_bench.evidence.platform import PLATFORM_HOSTS
from metax_bench.simulator.process import simulator
from metax_bench.simulator.settings import SimSettings

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, and so would its children
hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
hypothesis.settings.load_profile("seeded")
collect_ignore_glob = ["*test_real_*.py"] if sys.platform == "win32" else []  # their programs are installed for Linux


def pytest_xdist_auto_num_workers():
    return (os.cpu_count() or 1) + 1  # many tests wait on a socket or a child


def pytest_collection_modifyitems(items):
    for item in items:
        if "llama" in item.fixturenames or item.path.name.startswith("test_real_"):
            item.add_marker("real_programs")
        if item.get_closest_marker("slow") and not os.environ.get("METAX_TEST_SLOW"):
            item.add_marker(pytest.mark.skip("slow: METAX_TEST_SLOW=1 asks for it"))
        for system, here in (("posix", os.name == "posix"), ("linux", sys.platform == "linux")):
            if item.get_closest_marker(system) and not here:
                item.add_marker(pytest.mark.skip(f"needs {system}"))


@pytest.fixture(scope="session", autouse=True)
def no_real_service(tmp_path_factory):
    """Child processes inherit this environment. An empty variable also hides one that a developer's .env sets."""
    resolve = socket.getaddrinfo

    def loopback_only(host, *rest, **more):
        if host not in ("127.0.0.1", "localhost", "::1", None, b"127.0.0.1", b"localhost"):
            raise socket.gaierror(socket.EAI_NONAME, "Tests reach only loopback")
        return resolve(host, *rest, **more)

    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", loopback_only)
        for name in [name for name in os.environ if name.startswith(("METAX_", "GITEE_", "OPENAI_"))]:
            if not name.startswith("METAX_TEST_"):
                patch.delenv(name)
        for name in ("GITEE_AI_TOKEN", "GITEE_AI_BASE_URL", "METAX_TARGET", "METAX_DEFAULT_MODEL", "METAX_TIMEOUT_S"):
            patch.setenv(name, "")
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # or each child would compile the package again
        patch.setenv("METAX_SIGNING_KEY", str(home / "signing_key"))
        patch.setenv("METAX_LOG_DIR", str(home / "logs"))
        patch.setenv("METAX_LEDGER_DIR", str(home / "ledger"))
        patch.setenv("METAX_DATA_DIR", str(home / "data"))
        yield


@pytest.fixture(scope="session", autouse=True)
def blank_figures():
    """Rendering takes longer than all else in a run. Figures are built, but saved blank unless `real_figures` is used."""
    from matplotlib.figure import Figure
    from PIL import Image

    def save_blank(_, file, **__):
        Image.new("1", (160, 64), 1).save(file, "png")

    render = Figure.savefig
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Figure, "savefig", save_blank)
        yield render


@pytest.fixture
def real_figures(blank_figures, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", blank_figures)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("METAX_LOG_DIR", str(tmp_path / "logs"))


@pytest.fixture
def project(tmp_path):
    """This test's folder as a project, with a copy of the notebooks and their data."""
    for name in ("notebooks", "data"):
        shutil.copytree(ROOT / name, tmp_path / name)
    (tmp_path / "reports").mkdir()
    return tmp_path


@pytest.fixture
def logged(tmp_path):
    """A function that gives the lines of this test's log."""
    return lambda: [
        json.loads(line) for path in sorted(tmp_path.glob("logs/*.jsonl")) for line in path.read_bytes().splitlines()
    ]


@pytest.fixture
def server():
    with MockServer() as mock:
        yield mock


@pytest.fixture(scope="session")
def sim_url(no_real_service):
    """A shared simulator at a quarter of its usual delays."""
    with simulator(SimSettings(time_scale=0.25)) as url:
        yield url


@pytest.fixture(scope="session")
def llama(no_real_service):
    """A real llama.cpp server with the model `smollm2`. `.ci/run` installs both."""
    program, model = os.environ.get("METAX_TEST_LLAMA_SERVER"), os.environ.get("METAX_TEST_GGUF")
    if not (program and model):
        pytest.skip("no llama.cpp: METAX_TEST_LLAMA_SERVER and METAX_TEST_GGUF name the server and its model")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    server = types.SimpleNamespace(url=f"http://127.0.0.1:{port}/v1", key="llama-key-0123456789")
    flags = (
        f"--alias smollm2 --host 127.0.0.1 --port {port} -c 16384 -np 2 -t 1 --temp 0 --metrics --no-webui --offline"
    )
    files = ["-m", model, "--chat-template-file", ROOT / "tests/support/chatml.jinja"]
    with subprocess.Popen(
        [program, *flags.split(), *files, "--api-key", server.key], stderr=subprocess.DEVNULL
    ) as child:
        try:
            for _ in range(600):
                assert child.poll() is None, "llama-server ended at once"
                with contextlib.suppress(httpx2.TransportError):
                    if httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success:
                        break
                time.sleep(0.1)
            yield server
        finally:
            child.kill()


@pytest.fixture
def tls_for(tmp_path_factory, monkeypatch):
    """A function that gives a server's TLS context for a host name, from an authority that the client trusts."""
    authority, file = trustme.CA(), tmp_path_factory.mktemp("ca") / "ca.pem"
    authority.cert_pem.write_to_path(file)
    monkeypatch.setenv("SSL_CERT_FILE", str(file))

    def context_for(*hosts):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(*hosts).configure_cert(context)
        return context

    return context_for


@pytest.fixture
def gitee(tls_for, monkeypatch):
    """A stand-in for Gitee.AI over real TLS. In this process only, its host names lead to loopback."""
    monkeypatch.setattr("metax_bench.client.wire.tls._authority", lambda *_: "public")
    resolve = socket.getaddrinfo
    with MockServer(tls_for(*PLATFORM_HOSTS), host="ai.gitee.com") as mock:

        def to_stand_in(host, port, *rest, **more):
            return resolve(*(("127.0.0.1", mock.port) if host in PLATFORM_HOSTS else (host, port)), *rest, **more)

        mock.offer("DeepSeek-V3.2")
        monkeypatch.setattr(socket, "getaddrinfo", to_stand_in)
        monkeypatch.setenv("GITEE_AI_TOKEN", GITEE_TOKEN)
        yield mock


@pytest.fixture
def cli(capsys):
    """Runs `metax-bench` in this process."""

    def run(*arguments):
        capsys.readouterr()
        code = dispatch([str(argument) for argument in arguments])
        return Finished(code, *capsys.readouterr())

    return run
