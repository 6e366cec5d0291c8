"""Finding what must not be published of a command, or of what it prints."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from metax_bench.client.targets import key_in, spellings

# The last word of the name counts: --api-key and HF_TOKEN are secret, and --max-tokens and --tokenizer are not.
_NAME = r"(?:key|token|secret|password|passwd|pass|passphrase|credentials?|auth|authorization|cookie|signature|sig)"
_VALUE = r"""(?:'([^']+)'|"([^"]+)"|([^\s'";|&,)}]+))"""
_GIVEN = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"""{_NAME}\\?["']?(?:=|: +|:(?!/))\\?(?:(?:Bearer|Basic) +)?{_VALUE}""",
        rf"(?<!\S)--?[\w.-]*{_NAME}[\s\\]+(?!-){_VALUE}",
        r"""\b(?:Bearer|Basic) +([^\s'"]+)""",
        r"://[^/\s:@]*:([^/\s]+)@",
        r"://([^/\s:@]+)@",
        r"\b((?:sk-|hf_|ms-|ghp_)[\w-]{16,})",
    )
]
_SEVERAL_KEYS = re.compile(r"""--api[-_]key((?: +['"]?[\w][\w.+/=-]*['"]?)+)""")  # as vLLM takes them
_NAMES_ONE = re.compile(
    r"^\$[{A-Za-z_]\w*}?$|^\$\{|^env:|\$\(|`"
)  # it says where a secret is, and a reader must see what it runs
SURELY_SECRET = 8  # a shorter key, such as "test", would match ordinary words
HIDDEN = "[redacted]"


def is_secret_name(name: str) -> bool:
    return bool(re.search(f"{_NAME}$", name, re.IGNORECASE))


def resolved(variables: Mapping[str, str]) -> dict[str, str]:
    """With each env:NAME read from the environment or `.env`."""
    return {name: key_in(value[4:].strip()) if value.startswith("env:") else value for name, value in variables.items()}


def _spans(text: str) -> Iterator[tuple[int, int]]:
    for found in (found for pattern in _GIVEN for found in pattern.finditer(text)):
        if not _NAMES_ONE.search(found[found.lastindex or 0]):
            yield found.span(found.lastindex or 0)
    for found in _SEVERAL_KEYS.finditer(text):
        yield from (key.span() for key in re.compile(r"""[^\s'"]+""").finditer(text, *found.span(1)))


def secrets_in(lines: Iterable[str], variables: Mapping[str, str]) -> list[str]:
    """Those that a file spells out."""
    found = [text[start:end].rstrip("\\") for text in (*lines, *variables.values()) for start, end in _spans(text)]
    return found + [value for name, value in variables.items() if is_secret_name(name) and not value.startswith("env:")]


def secrets_of(lines: Iterable[str], variables: Mapping[str, str], known: Iterable[str]) -> list[str]:
    """All that a server is given, and so may print."""
    named = (value for name, value in resolved(variables).items() if value != variables[name])
    inherited = (
        value
        for name, value in os.environ.items()
        if is_secret_name(name) and len(value) >= SURELY_SECRET and not os.path.exists(value)  # noqa: PTH110 (never raises)
    )
    return spellings([*secrets_in(lines, variables), *named, *inherited, *known])


def without_home(text: str) -> str:
    """A home folder, here or on another machine, holds a person's name."""
    return re.sub(rf"(?<![\w./-])(?:{re.escape(str(Path.home()))}|/home/[^/\s]+|/Users/[^/\s]+)(?=[/\\])", "~", text)


def without_secrets(line: str) -> str:
    """A command in which even a key too short to search for is hidden, by its place."""
    kept, at = [], 0
    for start, end in sorted(_spans(line)):
        if start >= at:
            kept += [line[at:start], HIDDEN]
        at = max(at, end)
    return "".join([*kept, line[at:]])
