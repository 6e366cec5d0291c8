import re
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from metax_bench.errors import SettingsError
from metax_bench.harness.java import JavaProgram, as_properties, complaint, properties


@given(st.lists(st.sampled_from("a =:#!\\\n\té中😀")).map("".join))
def test_any_value_is_written_as_escapes_alone(value):
    written = properties(as_properties({"a.b": value, "c": 1}).decode("ascii"))
    assert re.fullmatch(r"(\\u[0-9a-f]{4})*", written["a.b"]) and written["c"] == r"\u0031"
    assert bytes.fromhex(written["a.b"].replace(r"\u", "")).decode("utf-16-be") == value


def test_the_complaint_is_the_exception_and_not_its_stack():
    log = "[ERROR] 17:38 [main] a.B main - Unexpected error.\na.SQLException: refused\n\tat a.B.main(B.java:1)\n"
    assert complaint(log) == "a.SQLException: refused"
    assert complaint(log.partition("\n")[0]) == "Unexpected error."


@pytest.mark.posix
def test_java_must_be_as_new_as_the_harness_was_built_for(monkeypatch):
    with zipfile.ZipFile("main.jar", "w") as jar:
        jar.writestr("a/Main.class", bytes.fromhex("cafebabe00000043"))
    monkeypatch.setenv("JAVA_HOME", "jdk")

    def find(version=None):
        if version:
            Path("jdk/bin").mkdir(parents=True, exist_ok=True)
            Path("jdk/bin/java").write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2")
            Path("jdk/bin/java").chmod(0o755)
        return JavaProgram.find("It", Path(), [Path("main.jar")], "a.Main")

    with pytest.raises(SettingsError, match=r"none in JAVA_HOME\. Install Java 23 or later"):
        find()
    with pytest.raises(SettingsError, match=r"built for Java 23, and .* is 1\.8\.0_9"):
        find("1.8.0_9")
    assert find("25").java_version == "25"
