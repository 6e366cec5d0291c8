"""A kind of target, for `--target lab`: a context manager that yields an OpenAI-compatible endpoint.

It may start a server first and stop it afterwards, as `sim` does. A target file's `settings` reach it as keywords:
`target: {endpoint: lab, settings: {port: 81}}`.

Register it as `entry-points."metax_bench.targets".lab = "metax_lab:lab"`.
"""

import contextlib
import os

import httpx2

import metax_bench as mb


@contextlib.contextmanager
def lab():
    """The server at LAB_URL."""
    yield mb.Target(kind="lab", url=httpx2.URL(os.environ["LAB_URL"]), key=os.environ.get("LAB_KEY"))
