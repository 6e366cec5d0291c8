"""What Windows demands of files. A folder made anywhere must open there, so names are held to it everywhere."""

import contextlib
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from metax_bench.errors import SettingsError

T = TypeVar("T")

_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f]|[. ]\Z')
_DEVICE = re.compile(r"\A(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³])(?= *(\.|\Z))", re.IGNORECASE)
LONGEST_PATH = 259
ROOM_INSIDE = 60  # for the names of a run's own files
PATIENCE_S = 5.0


def portable_name(name: str) -> str:
    """The nearest name that a file can have on every system."""
    return _DEVICE.sub(r"\1_", _FORBIDDEN.sub("_", name))


def check_portable(names: list[str]) -> None:
    """Refuse relative paths that a reader on Windows or macOS could not unpack."""
    seen: dict[str, str] = {}
    for name in names:
        if (fitting := "/".join(map(portable_name, name.split("/")))) != name:
            raise SettingsError(f"Windows cannot hold a file named {name!r}. Rename it, for example to {fitting!r}.")
        if (other := seen.setdefault(name.casefold(), name)) != name:
            raise SettingsError(f"Windows and macOS take {other!r} and {name!r} for one file. Rename one.")


def _limits_paths() -> bool:
    if sys.platform == "win32":
        import winreg

        with (
            contextlib.suppress(OSError),
            winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, r"SYSTEM\CurrentControlSet\Control\FileSystem") as key,
        ):
            return not winreg.QueryValueEx(key, "LongPathsEnabled")[0]
    return sys.platform == "win32"


def check_room(folder: Path) -> None:
    """Find out before the calls, not after them, that the report's paths would be too long."""
    if len(path := str(folder)) + ROOM_INSIDE > LONGEST_PATH and not path.startswith("\\\\?\\") and _limits_paths():
        raise SettingsError(
            f"{folder} is too long for Windows, which allows a run's folder {LONGEST_PATH - ROOM_INSIDE} characters. "
            "Name a shorter one with --out, or turn on Windows' setting LongPathsEnabled."
        )


def patiently(change: Callable[..., T], *paths: Path) -> T:
    """Rename or remove. Windows refuses that while a viewer or a virus scanner is reading the file."""
    deadline = time.monotonic() + PATIENCE_S
    while sys.platform == "win32" and time.monotonic() < deadline:
        with contextlib.suppress(PermissionError):
            return change(*paths)
        time.sleep(0.02)
    return change(*paths)
