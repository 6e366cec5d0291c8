"""What the tests of the scored suites share."""

import json
from pathlib import Path

import pytest
from common import ROOT
from mock_server import said

SHARED = ROOT.parent / "shared/data"
needs_data = pytest.mark.skipif(not SHARED.is_dir(), reason="the benchmarks' data is not here")


def write_lines(name, rows):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return Path(name)


def lines(name):
    return [json.loads(line) for line in Path(name).read_bytes().splitlines()]


def asked(seen):
    return seen.json["messages"][-1]["content"]


def replying(replies):
    """For a mock server: the reply whose key is in the prompt. Text is said; anything else is sent as it is."""

    def reply(seen):
        found = next(reply for key, reply in replies.items() if key in asked(seen))
        return said(found) if isinstance(found, str) else found

    return reply


def measurement(summary, name, group=None):
    (found,) = (m for m in summary["measurements"] if (m["name"], m["group"]) == (name, group))
    return found


def values(summary, suite, *names):
    return [measurement(summary, f"{suite}.{name}")["value"] for name in names]


def flags(summary):
    return {flag["code"] for flag in summary["flags"]}


def statuses(folder):
    return {item["item"]: item["status"] for item in lines(f"{folder}/items.jsonl")}
