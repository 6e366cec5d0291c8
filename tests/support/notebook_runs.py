"""Running a notebook as a user does."""

import json
import subprocess
import sys


def papermill(*arguments, **options):
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([sys.executable, "-m", "papermill", *arguments], encoding="utf-8", **options)


def printed(notebook):
    outputs = (output for cell in json.loads(notebook)["cells"] for output in cell.get("outputs", []))
    return "".join("".join(output["text"]) for output in outputs if output.get("name") == "stdout")
