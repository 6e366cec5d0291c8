"""Shell commands with {name} in them, and values that stay values however they are spelt."""

import re
import shlex
import shutil
import sys
from collections.abc import Mapping

from metax_bench.errors import SettingsError

Value = str | list[str]  # a list gives several arguments, and empty text none
Values = Mapping[str, Value | None]  # None is not known yet, and keeps its {name}

MARKER = "METAX_LAUNCH_ID"  # in the environment of all that a launch starts
NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_PLACE = rf"\{{\{{(?P<literal>{NAME})\}}\}}|(?<!\$)\{{(?P<name>{NAME})\}}"
_PLACES = re.compile(_PLACE)
_PLAIN = re.compile(r"[\w@%+=:,./-]*", re.ASCII)
_INNER = re.compile(r"\$[('{]|`|<<|(?:^|\s)#|[\\$]$")  # after these, quotes no longer mean what they seem to


def names_in(text: str) -> set[str]:
    return {found["name"] for found in _PLACES.finditer(text) if found["name"]}


def as_text(value: Value) -> str:
    return value if isinstance(value, str) else " ".join(value)


def filled(text: str, values: Values) -> str:
    """Text that no shell reads."""

    def place(found: re.Match[str]) -> str:
        if found["literal"]:
            return f"{{{found['literal']}}}"
        return found[0] if (value := values[found["name"]]) is None else as_text(value)

    return _PLACES.sub(place, text)


def _open_quote(before: str) -> str:
    """The quotation mark that is open at the end of some shell text, if any."""
    rest = re.sub(r"""(?s)\A(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^'"\\])*+""", "", before)
    return rest[:1]


def filled_command(line: str, values: Values) -> str:
    def place(found: re.Match[str]) -> str:
        if found["literal"] or (value := values[found["name"]]) is None:
            return filled(found[0], values)
        words, before = [value] if isinstance(value, str) else value, line[: found.start()]
        if all(map(_PLAIN.fullmatch, words)):
            return as_text(value)
        if _INNER.search(re.sub(rf"\$\{{{NAME}\}}", "", before)):
            raise SettingsError(
                f"A value of {found[0]} needs quotes, which cannot be added safely after $(, ${{, `, << or #. "
                f'Pass it in `env`, as VALUE: "{found[0]}", and write "$VALUE" in the command.'
            )
        quote = _open_quote(before)
        return f"{quote}{shlex.quote(as_text(value))}{quote}" if quote else shlex.join(words)

    return _PLACES.sub(place, line)


def words_of(line: str) -> list[str]:
    """A line's arguments, with nothing expanded. On Windows a backslash is part of a path."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    lexer.escape = "" if sys.platform == "win32" else lexer.escape
    try:
        return list(lexer)
    except ValueError as error:
        raise SettingsError(f"A command of `launch` cannot be read: {error}.") from None


def arguments_for(line: str) -> list[str]:
    """How this machine runs a line. Windows has no POSIX shell, so there it must be one plain command."""
    if sys.platform != "win32":
        return ["/bin/sh", "-c", line]
    if re.search(r"[|&;<>$`\n]", re.sub(r"'[^']*'", "", line.strip())):
        raise SettingsError(
            "On Windows a command of `launch` is one program with its arguments. Put the rest in a script."
        )
    program, *rest = words_of(line)
    return [shutil.which(program) or program, *rest]
