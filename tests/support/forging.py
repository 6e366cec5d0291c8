"""A small run with every kind of evidence, and what a forger with our source code would do to it."""

import dataclasses
import hashlib
import json
import uuid

import metax_bench as mb
from metax_bench.evidence.encoding import timestamp
from metax_bench.evidence.record import Operation
from metax_bench.evidence.seal import seal
from metax_bench.load.closed import closed_loop


@dataclasses.dataclass(kw_only=True)
class Quiz(mb.Suite):
    """Five calls with saved replies, then two operations."""

    name, evaluator = "quiz", "latency"

    def resolve(self, models, client):
        blocks = [mb.Block(model=models[0], count=5), mb.Block(model="engine", count=2, kind="operation")]
        return mb.Work(blocks=blocks, measurements=[])

    def run(self, job):
        model, messages = job.plan.models[0], [{"role": "user", "content": "你好"}]
        requests = (mb.Request(model=model, messages=messages, item=str(n), case={"n": n}) for n in range(5))
        job.wait(closed_loop(job, requests, 1))
        for item in "01":
            job.write_operation(
                Operation(id=uuid.uuid4().hex, timestamp=timestamp(), model="engine", ok=True, total_ms=2.5, item=item)
            )


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def lines_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def write_lines(path, lines):
    path.write_bytes(b"".join(compact(line) + b"\n" for line in lines))


def edit(path, old, new):
    content = path.read_bytes()
    assert old.encode() in content
    path.write_bytes(content.replace(old.encode(), new.encode(), 1))


def edit_line(path, number, **fields):
    """Change one line, and no byte of any other."""
    lines = path.read_bytes().splitlines()
    lines[number - 1] = compact(json.loads(lines[number - 1]) | fields)
    path.write_bytes(b"\n".join(lines) + b"\n")


def edit_json(path, change):
    value = json.loads(path.read_bytes())
    change(value)
    path.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", "utf-8", newline="\n")


def rechain(folder):
    for path in (path for path in (folder.calls_file, folder.operations_file) if path.exists()):
        lines, before = lines_of(path), folder.plan_file.read_bytes()
        for seq, line in enumerate(lines):
            line.update(seq=seq, prev=hashlib.sha256(before).hexdigest())
            before = compact(line)
        write_lines(path, lines)


def sign_again(folder):
    folder.seal_file.unlink()
    return seal(mb.RunFolder(folder.path))


def rewrite(folder):
    """Make the chain, the report and the seal fit whatever the plan and evidence now say."""
    rechain(folder)
    folder.seal_file.unlink()
    fresh = mb.RunFolder(folder.path)
    evidence = mb.Evidence.load(fresh, write_parquet=True)
    evaluation = mb.evaluate(evidence)
    mb.write_report(fresh, mb.summarise(evidence, evaluation), evaluation)
    return seal(fresh)
