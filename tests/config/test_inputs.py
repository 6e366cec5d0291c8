"""Target files and `.env`, as people save and type them."""

from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings as examples, strategies as st

from metax_bench.client.targets import open_target
from metax_bench.config import settings
from metax_bench.config.files import read_yaml
from metax_bench.errors import SettingsError


def saved(name, text):
    Path(name).write_bytes(text.encode())
    return name


@pytest.mark.parametrize(
    ("lines", "model"),
    [
        ("  model: 3.10", "3.10"),
        ("  model: no", "no"),
        ("\tmodel:\t通义\t# pasted", "通义"),
        ("\xa0\xa0model:\xa0qwen", "qwen"),
        ("  model: null\r\n  credentials_ref: ~", None),
        ("  model: 'null'", "null"),
    ],
)
def test_a_target_files_model_keeps_its_name(lines, model):
    with open_target(saved("t.yaml", f"\ufefftarget:\r\n  endpoint: http://127.0.0.1:9/v1\r\n{lines}")) as target:
        assert (target.default_model, target.key) == (model, None)


@examples(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("ab1.:-[]{},&*!|>?'\"#~ \t\n\0：", max_size=30))
def test_any_text_is_read_or_refused_by_name(text):
    try:
        assert isinstance(read_yaml(Path(saved("any.yaml", text)), dict[str, object]), dict)
    except SettingsError as error:
        assert str(error).startswith("any.yaml")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMY_KEY=a$b\r\n",
        "export MY_KEY = 'a$b'  # 密钥",
        '# MY_KEY=old\nMY_KEY_2: other\nMY_KEY="a$b"',
    ],
)
def test_dotenv_is_read_and_the_environment_wins(text, monkeypatch):
    saved(".env", text)
    assert settings.variable("MY_KEY") == "a$b"
    monkeypatch.setenv("MY_KEY", "other")
    assert settings.variable("MY_KEY") == "other"


@pytest.mark.parametrize(
    "line",
    [
        "MY_KEY: secret",
        "MY_KEY＝secret",
        "set MY_KEY=secret",
        '$env:MY_KEY="secret"',
        'MY_KEY="secret',
        "my_key=secret",
    ],
)
def test_a_mistyped_line_is_named_but_not_quoted(line):
    saved(".env", f"OTHER=1\n{line}\n")
    with pytest.raises(SettingsError, match="line 2") as refused:
        settings.variable("MY_KEY", "the default")
    assert "secret" not in str(refused.value) and settings.variable("OTHER") == "1"
