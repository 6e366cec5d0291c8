"""Reading a `launch` section, filling in its values, and keeping its secrets."""

import shlex
import subprocess
from pathlib import Path

import pytest
from common import ROOT
from hypothesis import given, settings, strategies as st
from launches import target_file

from metax_bench.client.targets import open_target, spec_of
from metax_bench.errors import SettingsError
from metax_bench.launch.commands import filled_command
from metax_bench.launch.errors import LaunchError, cause
from metax_bench.launch.far import Far
from metax_bench.launch.permission import launching
from metax_bench.launch.secrets import without_secrets
from metax_bench.launch.section import combinations

UP = {"up": "a", "down": "b", "price_per_hour": 1, "currency": "CNY", "max_hours": 1}
SERVE = {"command": "serve {port}"}


def recorded(spec):
    with launching(start=False), open_target(spec) as target:
        return target.published()


def test_a_sweep_gives_one_target_for_each_combination():
    Path("t.yaml").write_text("""
target:
  model: qwen-{tp}
  temperature: 0
  hardware: {cards: "{tp}*2", parallelism: "TP{tp}", price_per_card_hour: 4, currency: CNY}
  launch:
    command: vllm serve --port {port} -tp {tp} {more} --json '{"a":{"b":1}}' ${HOME} {{x}}
    env:
      CARDS: {tp}
    sweep: {tp: [2, 4], more: [~, [--name, a b]]}
""")
    found = combinations(spec_of("t.yaml"))
    assert [values for values, _ in found] == [{"tp": tp, "more": m} for tp in "24" for m in ("", "--name a b")]
    last = recorded(found[-1][1])
    assert last.launch.command == """vllm serve --port {port} -tp 4 --name 'a b' --json '{"a":{"b":1}}' ${HOME} {x}"""
    assert (last.launch.env, last.url, last.request) == ({"CARDS": "4"}, None, {"temperature": 0})
    assert (last.hardware.cards, last.hardware.price_per_hour, last.hardware.parallelism) == (8, 32, "TP4")
    assert found[-1][1].described.model == "qwen-4"
    with pytest.raises(SettingsError, match="has a `sweep`"):
        recorded("t.yaml")


@pytest.mark.parametrize("indent", ["", "  "])
@pytest.mark.parametrize("setting", ["ssh: node1", "sweep: {tp: [2]}"])
def test_a_setting_outside_launch_is_refused(indent, setting):
    Path("t.yaml").write_text(f"target:\n  launch:\n    command: serve {{port}}\n{indent}{setting}")
    with pytest.raises(SettingsError, match="Indent it under `launch`"):
        spec_of("t.yaml")


def test_a_command_may_be_a_list_of_words():
    Path("t.yaml").write_text("target:\n  launch:\n    command: [serve, a b, --port, {port}, '--at={port}']")
    assert shlex.split(spec_of("t.yaml").launch.section(80).command) == ["serve", "a b", "--port", "80", "--at=80"]


@pytest.mark.parametrize(
    ("launch", "cause"),
    [
        ({}, "Nothing tells the server its port"),
        ({"command": "serve {port} {tp}"}, "{tp} has no value"),
        ({**SERVE, "sweep": {"tp": [1]}}, "would change nothing"),
        ({**SERVE, "sweep": {"port": [1]}}, "cannot set 'port'"),
        ({"command": "s {port} {a}", "sweep": {"a": 1}}, "a list of values"),
        ({"command": "s {port} {a}", "sweep": {"a": [1, 1]}}, "each of them once"),
        ({"command": "s {port} $(echo {a})", "sweep": {"a": ["x", "a b"]}}, "cannot be added safely"),
        ({**SERVE, "imgae": "x"}, "unknown field `imgae`"),
        ({**SERVE, "image": "--privileged"}, "must be an image's name"),
        ({**SERVE, "ssh": "node1 -oProxyCommand=x"}, "must end with the host"),
        ({**SERVE, "container_options": "-v a:b"}, "need an `image`"),
        ({**SERVE, "env": {"A;B": "1"}}, "A name in `env`"),
        ({**SERVE, "down": "b"}, "go together"),
        ({**UP, **SERVE}, "either `command`"),
        ({**UP, "ssh": "node1"}, "leave them out"),
        ({**UP, "max_hours": None}, "needs `price_per_hour`"),
        ({**UP, "max_hours": "nan"}, "max_hours"),
        ({**UP, "currency": ""}, "needs a `currency`"),
    ],
)
def test_a_mistake_is_named_before_anything_starts(launch, cause):
    with pytest.raises(SettingsError) as raised:
        spec_of(target_file(**launch))
    assert cause in str(raised.value) and "target.yaml" in str(raised.value)


@pytest.mark.posix
@settings(max_examples=40)
@given(st.text("ab '\"\\$`;(){}*\n#~é", min_size=1, max_size=8))
def test_a_value_reaches_the_program_as_it_is_inside_any_quotes(value):
    line = filled_command("""printf '%s\\0' {v} 'a"{v}' "a'\\"{v}" \\'{v}""", {"v": value})
    printed = subprocess.run(["sh", "-c", line], capture_output=True, encoding="utf-8").stdout
    assert printed.split("\0")[:-1] == [before + value for before in ("", 'a"', "a'\"", "'")]


@pytest.mark.parametrize(
    "line",
    [
        "serve --api-key XX --port 1",
        "serve --api-key=XX",
        "serve --password '$XX!'",
        "serve --api-key XX 'XX' --port 1",
        "serve --hf-token \\\n  XX",
        "HF_TOKEN='XX XX' serve",
        "helm install --set auth.apiKey=XX,replicas=1",
        'serve --config \'{"api_key": "XX"}\'',
        'serve --config "{\\"api_key\\": \\"XX\\"}"',
        "curl -H 'Authorization: Bearer XX' https://me:XX@host/a?token=XX&b=1",
        "login hf_XXaaaaaaaaaaaaaaaaaaaa",
    ],
)
def test_a_secret_in_a_command_is_hidden(line):
    assert "XX" not in without_secrets(line) and without_secrets(line).split()[0][:4] == line[:4]


def test_what_only_looks_like_a_secret_stays():
    line = 'serve --max-num-batched-tokens 8192 --tokenizer a/b --api-key "$KEY" --cache-type-k q8_0 --no-auth -v $PWD:/m -v /auth:/a'
    assert without_secrets(line) == line
    assert "$(fetch" in without_secrets('TOKEN="a$(fetch it)" serve')


def test_a_container_gets_metax_devices_where_there_are_some(monkeypatch):
    ran = []

    def child(_, arguments, **__):
        ran.append(" ".join(arguments))
        raise LaunchError(cause("unusable", text="Far enough."))

    monkeypatch.setattr(Far, "_on_host", lambda *_: (True, f"{'a' * 64} [vllm@sha256:{'b' * 64}]"))
    monkeypatch.setattr(Far, "child", child)
    for options in ("", "--ipc=host --network=cards"):
        with (
            pytest.raises(LaunchError),
            open_target(target_file(**SERVE, ssh="n", image="vllm", container_options=options)),
        ):
            pass
    assert all("--device=/dev/mxcd --device=/dev/dri" in line and line.endswith(f"{'a' * 64} -s") for line in ran)
    assert [("--shm-size" in line, "--network=host" in line) for line in ran] == [(True, True), (False, False)]


def test_the_kubernetes_example_is_read():
    assert "name: abc," in spec_of(str(ROOT / "data/target-kubernetes.yaml")).launch.section(80, "abc").up


def test_a_record_has_no_secret_and_no_home_folder(monkeypatch):
    monkeypatch.setenv("MY_KEY", "plain-looking-words")
    file = target_file(
        {"credentials_ref": "env:MY_KEY"},
        command="serve {port} plain-looking-words /home/li/m.gguf --api-key {k}",
        env={"HF_TOKEN": "abc", "OTHER": "env:MY_KEY"},
        ssh="-i /keys/mine li@node1",
        sweep={"k": ["k1"]},
    )
    ((values, spec),) = combinations(spec_of(file))
    launch = recorded(spec).launch
    assert launch.command == "serve {port} [redacted] ~/m.gguf --api-key [redacted]"
    assert values == launch.flags == {"k": "[redacted]"}
    assert (launch.env, launch.ssh) == (
        {"HF_TOKEN": "[redacted]", "OTHER": "env:MY_KEY", "MY_KEY": "env:MY_KEY"},
        "node1",
    )
