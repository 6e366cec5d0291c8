"""Harnesses that are written in Java."""

import dataclasses
import os
import re
import shutil
import subprocess
import zipfile
from collections.abc import Sequence
from pathlib import Path

from metax_bench.config.settings import variable
from metax_bench.errors import SettingsError

CLASS_VERSION_OF_JAVA_0 = 44
_EXCEPTION = re.compile(r"^.*(?:Exception|Error): .*", re.MULTILINE)
_COMPLAINT = re.compile(r"^.*(?:Exception|Error|ERROR)\b.*", re.MULTILINE)
_LOG_PREFIX = re.compile(r"^\[ERROR\].*? - ")


@dataclasses.dataclass
class JavaProgram:
    """It must be run in its `folder`, from which `jars` are named."""

    folder: Path
    jars: Sequence[Path]
    main: str
    java: Path
    java_version: str

    @classmethod
    def find(cls, title: str, folder: Path, jars: Sequence[Path], main: str) -> "JavaProgram":
        """With a Java that can run it. The first of the jars holds the main class."""
        needed = int.from_bytes(from_jar(jars[0], f"{main.replace('.', '/')}.class")[6:8]) - CLASS_VERSION_OF_JAVA_0
        cure = f"Install Java {needed} or later (conda install -c conda-forge openjdk), and set JAVA_HOME to it."
        home = variable("JAVA_HOME")
        if not (java := shutil.which("java", path=Path(home, "bin") if home else None)):
            raise SettingsError(f"{title} needs Java, and there is none in {'JAVA_HOME' if home else 'PATH'}. {cure}")
        try:
            said = subprocess.run([java, "-version"], capture_output=True, text=True, errors="replace").stderr
        except OSError:
            said = ""
        if not (version := re.search(r'version "((?:1\.)?(\d+)[^"]*)"', said)):
            raise SettingsError(f"{title} needs Java, and {java} does not work. {cure}")
        if int(version[2]) < needed:
            raise SettingsError(f"{title} was built for Java {needed}, and {java} is {version[1]}. {cure}")
        return cls(folder, [jar.relative_to(folder) for jar in jars], main, Path(java).absolute(), version[1])

    def command(self, scratch: Path, *arguments: str | Path) -> list[str | Path]:
        """Whatever the user's language, numbers are written with a point."""
        properties = {"user.language": "en", "user.country": "US", "java.io.tmpdir": scratch}
        options = [f"-D{name}={value}" for name, value in properties.items()]
        return [self.java, *options, "-cp", os.pathsep.join(map(str, self.jars)), self.main, *arguments]


def from_jar(jar: Path, name: str, missing_ok: bool = False) -> bytes:
    try:
        with zipfile.ZipFile(jar) as archive:
            return b"" if missing_ok and name not in archive.namelist() else archive.read(name)
    except (OSError, KeyError, zipfile.BadZipFile):
        raise SettingsError(f"{jar} is damaged, or not the harness's own file. Unpack the harness again.") from None


def properties(text: str) -> dict[str, str]:
    """The plain `name=value` lines of a properties file."""
    return dict(re.findall(r"^[ \t]*([\w.]+)[ \t]*[=:][ \t]*(.*?)\s*$", text, re.MULTILINE))


def as_properties(values: dict[str, object]) -> bytes:
    """With every character of a value escaped, since many have a meaning there."""
    units = {name: str(value).encode("utf-16-be").hex(" ", 2).split() for name, value in values.items()}
    return "".join(f"{name}=" + "".join(f"\\u{unit}" for unit in each) + "\n" for name, each in units.items()).encode()


def complaint(output: str) -> str:
    """The first line that tells of an exception, or else of an error. The last is usually the foot of a stack trace."""
    found = _EXCEPTION.search(output) or _COMPLAINT.search(output)
    return _LOG_PREFIX.sub("", found[0] if found else output.strip().rpartition("\n")[2]).strip()
