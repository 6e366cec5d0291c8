"""DuckDB's TPC extensions, from the files that the dev extra installs."""

import importlib.resources
from pathlib import Path

import pytest


def extension(name):
    duckdb = pytest.importorskip("duckdb", reason="needs the tpc extra")
    package = pytest.importorskip(f"duckdb_extension_{name}", reason="needs the dev extra")
    file = Path(importlib.resources.files(package) / f"extensions/v{duckdb.__version__}/{name}.duckdb_extension")
    if not file.is_file():
        pytest.skip(f"no {name} extension for DuckDB {duckdb.__version__}")
    return file
