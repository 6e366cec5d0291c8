"""The probes and their findings, against stand-ins written from the documented formats. None has met a real card."""

import subprocess
import sys
import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import psutil
import pytest
from common import GITEE_TOKEN
from hypothesis import given, strategies as st
from mock_server import MockServer, Response, said
from time_authority import TimeAuthority

import metax_bench as mb
from metax_bench.attribution.observations import Card, Gpus, Probed, Reading, Segment, read_segments, readings_file
from metax_bench.attribution.probes import asking, mx_smi
from metax_bench.attribution.probes.options import ProbeOptions
from metax_bench.client.group import ClientGroup
from metax_bench.client.wire.tls import _authority
from metax_bench.evidence.encoding import timestamp
from metax_bench.evidence.folder import Outcome
from metax_bench.report.files import opening_markdown

CATALOGUE, BALANCE = "/api/pay/service/operations", "/v1/tokens/packages/balance"
MODEL, METAX_PACKAGE = "Qwen3-Coder-30B-A3B-Instruct", "沐曦资源包"
YES, OPEN, NO = "established", "not established", "contradicted"


@pytest.fixture(autouse=True)
def no_settling(monkeypatch):
    monkeypatch.setattr(asking, "SETTLE_S", 0)


def summary_of(folder, language=None):
    evidence = mb.Evidence.load(folder, language)
    return mb.summarise(evidence, mb.evaluate(evidence))


def measure(target, model=None, folder=None, runs=3, cancel=None, api_key_env=None, **probes):
    suite = mb.Latency(runs=runs)
    with mb.MetaXClient(target, api_key_env=api_key_env) as client:
        folder = folder or mb.start(mb.make_plan(suite, client, [model] if model else []))
        mb.measure(folder, suite, client, probes=ProbeOptions(**probes), cancel=cancel)
    return folder


def rows(folder):
    chinese, english = summary_of(folder, "zh").findings, summary_of(folder).findings
    assert [each.verdict for each in chinese] == [each.verdict for each in english]
    assert all((folder.path / each.evidence.split(", ")[0]).is_file() for each in english if each.evidence)
    return {each.code: each for each in english}


def verdicts(folder):
    return {code: finding.verdict for code, finding in rows(folder).items()}


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.path.rglob("*") if path.is_file())


def platform(gitee, vendors=("metax",), payer=METAX_PACKAGE, price=0.02):
    """Make the stand-in list the model, charge a package for each call, and give each reply a trace id."""

    def balance(_):
        packages = {"全模型资源包": 555.4321, payer: 987.654321 - price * len(gitee.calls)}
        details = [{"ident": f"private-{name}", "name": name, "balance": left} for name, left in packages.items()]
        return Response(body={"balance": sum(packages.values()), "details": details})

    def reply(_):
        gitee.stream_headers["X-Trace-Id"] = f"{len(gitee.calls):032x}"
        return said()

    operations = [{"type": "text2text", "vendor": vendor} for vendor in vendors]
    operations.append({"type": "text2image", "vendor": "metax"})
    gitee.offer(MODEL)
    gitee.reply = reply
    gitee.routes |= {
        CATALOGUE: Response(body=[{"service": {"ident": MODEL}, "operations": operations}]),
        BALANCE: balance,
    }


def test_the_strongest_case_on_gitee_is_established_and_publishes_no_balance(gitee, cli):
    platform(gitee)
    assert cli("run", "latency", "--target", "gitee", "--model", MODEL, "--runs", 3, "--out", "run").code == 0
    folder = mb.RunFolder("run")
    assert verdicts(folder) == dict.fromkeys(["host", "failover", "catalogue", "package", "charge", "trace_ids"], YES)
    assert "fell by 0.06 CNY, against 0.06 CNY at the list price" in folder.markdown_file.read_text("utf-8")
    assert not any(
        secret.encode() in everything_in(folder)
        for secret in ("987.654", "987.594", "555.4321", "private-", GITEE_TOKEN)
    )
    paths = [seen.path for seen in gitee.requests]
    first = paths.index("/v1/chat/completions")
    assert paths[first : first + 3] == ["/v1/chat/completions"] * 3, "nothing is asked between timed calls"
    assert cli("verify", "run").code == 0


@pytest.mark.parametrize(
    ("stand_in", "expected"),
    [
        ({"vendors": ["metax", "bailian"]}, {"catalogue": OPEN}),
        ({"vendors": ["iluvatar"]}, {"catalogue": NO}),
        ({"vendors": [None]}, {"catalogue": OPEN}),
        ({"vendors": []}, {"catalogue": OPEN}),
        ({"payer": "天数智芯资源包"}, {"package": NO, "charge": YES}),
        ({"payer": "全模型资源包"}, {"package": OPEN, "charge": YES}),
        ({"price": 0}, {"package": OPEN, "charge": OPEN}),
        ({"price": 0.05}, {"package": YES, "charge": OPEN}),
    ],
)
def test_weaker_evidence_is_graded_and_evidence_against_comes_first(gitee, stand_in, expected):
    platform(gitee, **stand_in)
    folder = measure("gitee", MODEL)
    assert expected.items() <= verdicts(folder).items()
    opening = opening_markdown(folder, summary_of(folder)).splitlines()[0]
    assert (opening.startswith(">") and "MetaX" in opening) == (NO in expected.values())


def test_a_late_charge_is_waited_for_and_the_replies_own_cost_outranks_the_list(gitee):
    platform(gitee, price=0.05)
    gitee.stream_headers["X-Inference-Cost"] = "0.05000000"
    current = gitee.routes[BALANCE]
    stale = [current(None)] * 3
    gitee.routes[BALANCE] = lambda seen: stale.pop() if stale else current(seen)
    charge = rows(measure("gitee", MODEL))["charge"]
    assert charge.verdict == YES and "0.15 CNY that the replies reported" in charge.message


@pytest.mark.parametrize(
    "answer",
    [
        Response(500, b"987.65 is your balance"),
        Response(body=b"<html>"),
        Response(body={"details": [{"ident": 1, "name": "x", "balance": "NaN"}]}),
        Response(302, headers={"Location": "/elsewhere"}),
        [0.6],
    ],
)
def test_a_probe_that_fails_or_changes_shape_stops_nothing(gitee, monkeypatch, answer):
    monkeypatch.setattr(asking, "TIMEOUT_S", 0.3)
    gitee.routes |= {CATALOGUE: answer, BALANCE: answer}
    folder = measure("gitee")
    assert summary_of(folder).status == "completed" and b"your balance" not in everything_in(folder)
    found = verdicts(folder)
    assert [found[code] for code in ("host", "catalogue", "package", "charge", "trace_ids")] == [YES, *[OPEN] * 4]


def test_a_resumed_run_adds_up_its_segments_and_owns_up_to_a_gap(gitee):
    platform(gitee)
    answer = gitee.reply
    gitee.reply = lambda seen: Response(401, {"error": "no"}) if len(gitee.calls) == 3 else answer(seen)
    folder = measure("gitee", MODEL, runs=4)
    measure("gitee", MODEL, folder, runs=4)
    first, second = read_segments(folder)
    assert [segment.packages.value[0].fell for segment in (first, second)] == [0.06, 0.04]
    assert rows(folder)["package"].verdict == YES and "0.1 CNY" in rows(folder)["package"].message
    folder.observe("probes", [Segment(started=first.started, packages=Probed(problem="no closing reading")), second])
    assert rows(folder)["package"].verdict == OPEN and "only 2 of 5 calls" in rows(folder)["package"].message


def test_without_flags_no_other_target_is_probed(server, sim_url):
    folder = measure(server.url)
    assert {seen.path for seen in server.requests} == {"/v1/models", "/v1/chat/completions"}
    assert verdicts(folder) == {"gpu": OPEN, "counters": OPEN} and not read_segments(folder)
    assert verdicts(measure(sim_url, "sim-fast", runs=1)) == {"hardware": OPEN}


@pytest.mark.parametrize(
    ("per_call", "start", "verdict"), [(1, 7, YES), (2, 0, OPEN), (0.34, 0, NO), (-1, 50, OPEN)], ids=str
)
def test_the_servers_counters_are_held_against_ours(server, per_call, start, verdict):
    def metrics(_):
        n = int(start + per_call * len(server.calls))
        return Response(
            body=f"""# TYPE vllm:request_success_total counter
vllm:request_success_total{{finished_reason="stop",model_name="/home/alice/model"}} {n - n // 2}.0
vllm:request_success_total{{finished_reason="length",model_name="/home/alice/model"}} {n // 2}.0
vllm:request_success_created{{finished_reason="stop"}} 1.7e9
vllm:prompt_tokens_total{{engine="0"}} {10 * n:e}
vllm:generation_tokens_total{{engine="0"}} {n}
""".encode()
        )

    server.routes["/metrics"] = metrics
    folder = measure(server.url, vllm_metrics=True)
    assert verdicts(folder)["counters"] == verdict and b"alice" not in everything_in(folder)
    assert ("other_traffic" in {flag.code for flag in summary_of(folder).flags}) == (per_call == 2)


BLOCK = """GPU#{0}  MetaX C500  0000:0{0}:00.0
    Chip Temperature
        hotspot                                   : 41.00 °C
    Board Power
        Way 0                                     : 12.500 W
        Total                                     : {2} W
    Memory
        vis_vram total                            : 67108864 KB
        vis_vram usage                            : 91.3 %
    Utilization
        GPU                                       : {1} %
        VPUE                                      : 3 %
"""
MX_SMI = f"""#!/bin/sh
echo 'mx-smi  version: 2.2.9'
case "$1" in
"") echo '=================== MetaX System Management Interface Log ==================='
    echo '| MX-SMI 2.2.9       Kernel Mode Driver Version: 3.0.11 |'
    echo '| MACA Version: 3.3.0.15   BIOS Version: 1.27.5.0 |'
    echo '|  0   4242   /home/alice/python   60000 |';;
-L) echo 'GPU#0    MetaX C500      0000:00:00.0   Available (UUID: GPU-aaaa-0)'
    echo 'GPU#1    MetaX C500      0000:01:00.0   Available (UUID: GPU-aaaa-1)';;
*)  if [ -e busy ]; then echo '{BLOCK.format(0, 90, 300)}'; else echo '{BLOCK.format(0, 0, 50)}'; fi
    echo '{BLOCK.format(1, 0, 50)}';;
esac
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """A function that puts a script on the path as mx-smi."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    def write(script=MX_SMI):
        (tmp_path / "bin/mx-smi").write_text(script, "utf-8")
        (tmp_path / "bin/mx-smi").chmod(0o755)

    return write


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def slow_until_read(tmp_path, busy=True):
    """A reply that waits for the GPUs to have been read four more times, however busy this machine is."""

    def readings():
        return sum(len(path.read_bytes().splitlines()) for path in tmp_path.rglob("gpu-*.jsonl"))

    def reply(_):
        if busy:
            (tmp_path / "busy").touch()
        wanted = readings() + 4
        until(lambda: readings() >= wanted)
        return said()

    return reply


@pytest.mark.posix
def test_mx_smi_gives_identity_load_and_energy_that_verify(server, install, cli, tmp_path):
    install()
    server.reply = slow_until_read(tmp_path)
    (tmp_path / "limits.yaml").write_text("gpu.power_w: {max: 400}")
    flags = "--mx-smi", "--gpu-interval", 0.05, "--assert", "limits.yaml", "--runs", 3, "--out", "run"
    assert cli("run", "latency", "--target", server.url, *flags).code == 0
    folder = mb.RunFolder("run")
    found, report = rows(folder), folder.markdown_file.read_text("utf-8")
    assert (found["gpu"].verdict, found["gpu_load"].verdict) == (YES, YES)
    assert "2 × MetaX C500, mx-smi 2.2.9, driver 3.0.11, MACA 3.3.0.15" in report
    assert "Output tokens per joule" in report and "use --gpu 0." in report
    assert 250 < folder.summary.find("gpu.power_w", "mock").value <= 350
    assert b"alice" not in everything_in(folder) and cli("verify", "run").code == 0


@pytest.mark.posix
def test_cards_that_stay_idle_are_evidence_against(server, install, tmp_path):
    install()
    server.reply = slow_until_read(tmp_path)
    folder = measure(server.url, mx_smi=True, gpus=(1,), gpu_interval=0.05)
    summary = summary_of(folder)
    assert "stayed idle" in opening_markdown(folder, summary).splitlines()[0]
    assert summary.find("gpu.power_w", "mock").value == 50


@pytest.mark.posix
@pytest.mark.parametrize(
    ("script", "problem"),
    [(None, "not installed"), ("#!/bin/sh\necho Moffett SMI", "not MetaX's tool"), (MX_SMI, "no such GPU")],
    ids=["missing", "namesake", "card"],
)
def test_an_mx_smi_that_is_of_no_use_stops_nothing(server, install, caplog, script, problem):
    if script:
        install(script)
    elif Path("/opt/mxdriver/bin/mx-smi").exists():
        pytest.skip("this machine has a real mx-smi")
    folder = measure(server.url, mx_smi=True, gpus=(7,))
    assert summary_of(folder).status == "completed" and problem in caplog.text
    assert rows(folder)["gpu"].verdict == OPEN and problem in rows(folder)["gpu"].message


@pytest.mark.posix
def test_a_killed_run_keeps_its_readings_and_leaves_no_sampler(server, install, tmp_path):
    install()
    waiting, hold = slow_until_read(tmp_path), threading.Event()
    server.reply = lambda seen: hold.wait(60) and said() if len(server.calls) == 3 else waiting(seen)
    flags = "--target", server.url, "--mx-smi", "--gpu-interval", "0.05", "--runs", "3", "--out", "run"
    with subprocess.Popen([sys.executable, "-m", "metax_bench", "run", "latency", *flags]) as child:
        until(lambda: len(server.calls) == 3 and len((tmp_path / "run/calls.jsonl").read_bytes().splitlines()) == 2)
        samplers = psutil.Process(child.pid).children()
        child.kill()
    hold.set()

    def ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert samplers
    until(lambda: all(map(ended, samplers)))
    folder = mb.RunFolder("run")
    assert verdicts(folder)["gpu_load"] == YES
    server.reply = said()
    measure(server.url, folder=folder)
    assert "only 3 of 4 calls" in rows(folder)["gpu"].message and verdicts(folder)["gpu"] == OPEN


def test_the_exporter_gets_no_key_and_none_of_its_names_is_saved(server, tmp_path, monkeypatch):
    def metrics(_):
        labels = 'deviceId="0",uuid="GPU-1",Hostname="secret-node",exported_pod="secret-pod",modelName="MXC500"'
        load = 80 * (tmp_path / "busy").exists()
        return Response(
            body=f"""# HELP mx_gpu_usage percent
mx_gpu_usage{{{labels},die_id="0"}} {load}
mx_gpu_usage{{{labels},die_id="1"}} {load / 2}
mx_board_power{{{labels}}} {200_000 + len(exporter.requests)}.0
mx_memory_used{{{labels},type="vram"}} 5
""".encode()
        )

    monkeypatch.setenv("SERVER_KEY", "key-MARKER-0123456789")
    server.reply = slow_until_read(tmp_path)
    with MockServer() as exporter:
        exporter.routes["/metrics"] = metrics
        url = f"http://127.0.0.1:{exporter.port}?token=secret-query"
        folder = measure(server.url, api_key_env="SERVER_KEY", mx_exporter=url, gpu_interval=0.05)
    assert "MARKER" in str(server.requests) and "MARKER" not in str(exporter.requests)
    assert b"secret" not in everything_in(folder)
    summary = summary_of(folder)
    assert summary.find("gpu.power_w", "mock").value == pytest.approx(200, abs=1)
    assert 0.4 < summary.find("gpu.load", "mock").value <= 0.6
    assert verdicts(folder) == {"gpu": YES, "gpu_load": YES, "counters": OPEN}


def recorded(server, calls, watts, source="mx-smi", same_host=True):
    """A run of calls (model, start, seconds, tokens), with a reading of one card each second from -0.5 s."""
    server.routes.clear()
    with mb.MetaXClient(server.url) as client:
        folder = mb.start(mb.make_plan(mb.Latency(), client, sorted({call[0] for call in calls})))
    zero = datetime(2027, 1, 1, tzinfo=UTC)
    records = [
        mb.Record(
            id="",
            timestamp=timestamp(zero.timestamp() + start),
            model=model,
            endpoint=f"{server.url}/chat/completions",
            attribution="declared",
            ok=True,
            total_ms=1e3 * seconds,
            completion_tokens=tokens,
        )
        for model, start, seconds, tokens in calls
    ]
    folder.calls_file.write_text("".join(record.to_json() + "\n" for record in records))
    gpus = Gpus(source=source, same_host=same_host, cards=[Card("0", "MXC500")])
    folder.observe("probes", [Segment(started=zero - timedelta(seconds=1), gpus=Probed(gpus))])
    folder.observe("outcome", Outcome())
    readings = (
        Reading(zero + timedelta(seconds=second - 0.5), {"0": 90.0 * (second > 0)}, {"0": power} if power else {})
        for second, power in enumerate(watts)
    )
    readings_file(folder, 1).write_bytes(msgspec.json.Encoder().encode_lines(readings))
    return folder


def per_joule(folder):
    return {each.model: each.value for each in summary_of(folder).measurements if each.name == "gpu.tokens_per_joule"}


def test_tokens_per_joule_are_exact_and_shared_power_is_not_divided(server):
    watts = [50] + [100] * 10 + [400] * 10 + [50]
    in_turn = recorded(server, [("a", 0, 10, 500), ("b", 10, 10, 1000)], watts)
    assert per_joule(in_turn) == {None: 1500 / 5000, "a": 500 / 1000, "b": 1000 / 4000}
    assert per_joule(recorded(server, [("a", 0, 15, 500), ("b", 5, 15, 1000)], watts)) == {None: 0.3}


def test_tokens_count_only_for_as_long_as_the_readings_last(server):
    assert per_joule(recorded(server, [("a", 0, 100, 5000)], [100] * 12)) == {"a": 0.5}


def test_what_was_not_observed_gives_no_tokens_per_joule(server):
    assert per_joule(recorded(server, [("a", 0, 10, None)], [100] * 12)) == {"a": None}
    assert per_joule(recorded(server, [("a", 0, 10, 500)], [None] * 12)) == {"a": None}
    assert per_joule(recorded(server, [("a", 0, 10, 500)], [])) == {"a": None}


def test_an_exporters_stale_values_are_not_taken_for_readings(server):
    stale = recorded(server, [("a", 0, 8, 500)], [50] * 10, "mx-exporter")
    assert per_joule(stale) == {"a": None} and "gpu_few_readings" in {flag.code for flag in summary_of(stale).flags}
    steady = recorded(server, [("a", 0, 60, 6000)], [50] + [200] * 61, "mx-exporter", same_host=False)
    assert per_joule(steady) == {"a": 0.5} and verdicts(steady)["gpu"] == verdicts(steady)["gpu_load"] == OPEN


@given(st.dictionaries(st.integers(0, 63), st.tuples(st.integers(0, 100), st.none() | st.integers(1, 900))), st.text())
def test_mx_smi_blocks_are_read_back_and_other_text_breaks_nothing(cards, noise):
    text = "".join(BLOCK.format(n, load, power or "N/A") for n, (load, power) in cards.items())
    reading = mx_smi.parse_reading(text, datetime.now(UTC))
    assert reading.load == {str(n): load for n, (load, _) in cards.items()}
    assert reading.power_w == {str(n): power for n, (_, power) in cards.items() if power}
    assert not mx_smi.parse_reading(noise, reading.time).load and not mx_smi.parse_cards(noise)


def test_a_certificate_from_a_private_authority_does_not_establish_the_host(gitee, monkeypatch, logged):
    monkeypatch.setattr("metax_bench.client.wire.tls._authority", _authority)
    host = rows(measure("gitee"))["host"]
    assert (host.verdict, {line["tls_authority"] for line in logged()}) == (OPEN, {"private"})
    assert "private authority" in host.message


def test_an_authority_is_public_only_if_mozillas_list_has_it(server, tmp_path, monkeypatch):
    authority = TimeAuthority(tmp_path / "ca", server)
    uses = "subjectAltName=DNS:ai.gitee.com", "extendedKeyUsage=serverAuth", "authorityKeyIdentifier=keyid"
    leaf = authority.openssl(
        "req -x509 -config openssl.cnf -key tsa.key -subj /CN=leaf -CA root.pem -CAkey root.key",
        *(word for use in uses for word in ("-addext", use)),
    ).decode()
    assert _authority.__wrapped__("ai.gitee.com", (leaf,)) == "private"
    monkeypatch.setattr("certifi.where", lambda: authority.root)
    assert _authority.__wrapped__("ai.gitee.com", (leaf,)) == "public"
    assert _authority.__wrapped__("other.test", (leaf,)) == "private"


def test_a_probe_of_the_wrong_machine_is_refused_before_any_call(server, gitee, cli, tmp_path):
    for flags, cure in [
        (["--target", "gitee", "--mx-smi"], "a server of your own"),
        (["--target", server.url, "--proxy", server.url, "--mx-smi"], "say nothing of"),
        (["--target", server.url, "--mx-exporter", "node:8000"], "not a valid address"),
        (["--target", server.url, "--gpu", 0], "Add one of those"),
        (["--target", server.url, "--mx-smi", "--mx-exporter", server.url], "one of them"),
    ]:
        result = cli("run", "latency", *flags, "--out", "run")
        assert result.code == 2 and cure in result.err
    assert not server.calls and not gitee.calls and not (tmp_path / "run").exists()
    with mb.MetaXClient("http://gpu-box.invalid/v1") as remote, pytest.raises(mb.SettingsError, match="--mx-exporter"):
        ProbeOptions(mx_smi=True).of_targets(ClientGroup.of(remote))
