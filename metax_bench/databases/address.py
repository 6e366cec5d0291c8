"""A database's URL. No message quotes it, since a password may stand in any part of one that is malformed."""

import dataclasses
import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote

from metax_bench.config.settings import variable
from metax_bench.errors import SettingsError

URL_VARIABLE, PASSWORD_VARIABLE = "METAX_DATABASE_URL", "METAX_DATABASE_PASSWORD"
FORMS = {"redis": "redis://HOST:PORT", "postgresql": "postgresql://USER@HOST:PORT/DATABASE", "sqlite": "sqlite:///FILE"}
FOLDER_LEFT_OUT = "…/"
_ALIASES = {"valkey": "redis", "postgres": "postgresql"}
_PORTS = {"redis": 6379, "postgresql": 5432}
# The host follows the last @, so a password needs no escapes but for its % signs.
_SERVER = re.compile(
    r"(?:(?P<user>[^:]*)(?::(?P<password>.*))?@)?(?P<host>[\w.-]+|\[[0-9a-fA-F:.]+\])(?::(?P<port>[0-9]{1,5}))?"
    r"(?:/(?P<name>[^/?#@]*))?(?:\?(?P<query>[^#@]*))?",
    re.DOTALL,
)


@dataclasses.dataclass(frozen=True)
class Address:
    """`name` is the database's, or for SQLite the file's."""

    kind: str
    name: str
    host: str = ""
    port: int = 0
    user: str = ""
    password: str = dataclasses.field(default="", repr=False)
    options: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @property
    def server(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        """As it is published: without the user, the password, the options or a file's folder."""
        if self.kind == "sqlite":
            return f"sqlite:///{FOLDER_LEFT_OUT}{Path(self.name).name}"
        return f"{self.kind}://{self.server}/{quote(self.name, safe='')}".removesuffix("/")


def read_address(url: str, kinds: tuple[str, ...]) -> Address:
    """The database that a URL names. Without one, or without a password in it, the variables are asked."""
    forms, url = " or ".join(FORMS[kind] for kind in kinds), url or variable(URL_VARIABLE)
    if not url:
        raise SettingsError(f"No database is named. Give --database, or set {URL_VARIABLE}, to {forms}.")
    scheme, _, rest = url.partition("://")
    malformed = SettingsError(f"--database is not of the form {forms}.")
    if (kind := _ALIASES.get(scheme.lower(), scheme.lower())) not in kinds or "\0" in unquote(url):
        raise malformed
    if kind == "sqlite":
        if rest.startswith(f"/{FOLDER_LEFT_OUT}"):
            raise SettingsError("A run's plan does not say where its SQLite file is. Give --database again.")
        if not re.fullmatch(r"/[^?]+", rest) or rest == "/:memory:":
            raise malformed
        return Address(kind, str(Path(rest[1:]).expanduser().absolute()))
    if re.search("[?&]password=", rest, re.IGNORECASE):
        raise SettingsError(f"--database has a password among its options. Put it in {PASSWORD_VARIABLE}.")
    if not (found := _SERVER.fullmatch(rest)) or not 0 < (port := int(found["port"] or _PORTS[kind])) < 1 << 16:
        raise malformed
    try:
        user, password, name = (unquote(found[part] or "", errors="strict") for part in ("user", "password", "name"))
        password = password or os.environ.get(PASSWORD_VARIABLE) or variable(PASSWORD_VARIABLE)
        f"{user}{password}{name}".encode()
    except UnicodeError:
        raise SettingsError("--database or its password is not UTF-8 text. In a URL, write each % as %25.") from None
    options = dict(parse_qsl(found["query"] or "", keep_blank_values=True))
    return Address(kind, name, found["host"].strip("[]"), port, user, password, options)
