from urllib.parse import quote

import pytest
from hypothesis import given, strategies as st

from metax_bench.databases.address import read_address
from metax_bench.errors import SettingsError

KINDS = "redis", "postgresql", "sqlite"
TEXT = st.lists(st.sampled_from([*"@:/?#%&=[] \n\\aé中😀", "%41", "://"]), min_size=1).map("".join)


@given(TEXT, st.booleans())
def test_any_password_is_read_whole_and_never_shown(password, escaped):
    spelt = quote(password, safe="") if escaped else password.replace("%", "%25")
    address = read_address(f"postgres://me:{spelt}@[::1]:5433/my%20db?sslmode=require", KINDS)
    assert (address.user, address.password, address.host, address.name) == ("me", password, "::1", "my db")
    assert (str(address), address.options) == ("postgresql://[::1]:5433/my%20db", {"sslmode": "require"})


@given(st.lists(st.sampled_from(["redis", "://", ":", "@", "/", "?", "#", "%", "%ff", "7", "h", "password=", " "])))
def test_any_text_is_an_address_or_is_refused_unquoted(parts):
    try:
        assert read_address("redis://" + "".join(parts), KINDS).port
    except SettingsError as error:
        assert "h7" not in str(error)


@pytest.mark.parametrize(
    "url",
    [
        "redis://:SECRET",
        "mysql://me:SECRET@localhost/db",
        "postgresql://me:SECRET/db",
        "postgresql://localhost:5432/db?password=x@SECRET",
        "redis://:SECRET@localhost:99999",
        "sqlite://SECRET",
        "sqlite:///:memory:",
    ],
)
def test_a_malformed_url_is_not_quoted(url):
    with pytest.raises(SettingsError) as refusal:
        read_address(url, KINDS)
    assert "SECRET" not in str(refusal.value)


def test_the_variables_stand_in_and_a_file_is_published_without_its_folder(monkeypatch):
    monkeypatch.setenv("METAX_DATABASE_URL", "valkey://localhost")
    monkeypatch.setenv("METAX_DATABASE_PASSWORD", " spaced ")
    address = read_address("", KINDS)
    assert (str(address), address.password) == ("redis://localhost:6379", " spaced ")
    published = str(read_address("sqlite:///data/my.db", KINDS))
    assert published == "sqlite:///…/my.db"
    with pytest.raises(SettingsError, match="Give --database again"):
        read_address(published, KINDS)


def test_a_url_in_the_wrong_place_is_not_echoed(cli):
    for flags in (["redis://:secret@localhost"], ["--databse=redis://:secret@localhost"]):
        refused = cli("run", "ycsb", *flags)
        assert refused.code == 2 and "secret" not in refused.err
