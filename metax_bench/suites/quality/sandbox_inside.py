"""What runs inside a sandbox. It is sent there as text, and imports nothing of ours.

One sandbox holds the model's program and answers calls. Another holds the tests, makes those calls and reaches the
verdict. They exchange lines of JSON, from which only plain values are built: no object of the program's meets the tests.
"""

import builtins
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Set
from typing import Any

Send = Callable[[Any], None]
Receive = Callable[[], Any]

COLLECTIONS = {"list": list, "tuple": tuple, "frozenset": frozenset, "set": set}


class Foreign:
    """Stands for a value that is not plain data. It is true or false, may yield items, and equals nothing."""

    def __init__(self, truth: bool, items: list[Any] | None) -> None:
        self.truth, self.items = truth, items

    def __bool__(self) -> bool:
        return self.truth

    def __iter__(self) -> Iterator[Any]:
        if self.items is None:
            raise TypeError
        return iter(self.items)


def packed(value: Any) -> Any:
    """A subclass travels as its built-in base, and so without its own idea of equality."""
    if type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0:
        value = value.item()
    if value is None or isinstance(value, (bool, float, str)):
        return value
    if isinstance(value, int):
        return ["int", hex(value)]  # decimal digits are limited
    if isinstance(value, (bytes, bytearray)):
        return ["bytes", value.hex()]
    if isinstance(value, dict):
        return ["dict", [packed(pair) for pair in value.items()]]
    if type(value).__name__ in ("complex", "Decimal", "Fraction"):
        return [type(value).__name__, str(value)]
    for name, kind in (*COLLECTIONS.items(), ("set", Set)):
        if isinstance(value, kind):
            return [name, [packed(item) for item in value]]
    return ["foreign", [bool(value), packed(list(value)) if isinstance(value, Iterable) else None]]


def unpacked(data: Any) -> Any:
    if not isinstance(data, list):
        return data
    kind, content = data
    if kind in COLLECTIONS or kind == "dict":
        return COLLECTIONS.get(kind, dict)(map(unpacked, content))
    if kind == "foreign":
        return Foreign(bool(content[0]), unpacked(content[1]))
    if kind in ("Decimal", "Fraction"):
        from decimal import Decimal
        from fractions import Fraction

        return Decimal(content) if kind == "Decimal" else Fraction(content)
    if kind == "int":
        return int(content, 16)
    return bytes.fromhex(content) if kind == "bytes" else complex(content)


def execute(source: str, names: dict[str, Any]) -> None:
    exec(compile(source, "program", "exec", dont_inherit=True), names)


def serve(order: dict[str, Any], send: Send, receive: Receive) -> None:
    """The program's side. The first request, which is empty, loads it."""
    names: dict[str, Any] = {}
    while True:
        request = receive()
        try:
            if request:
                arguments, keywords = unpacked(request)
                send({"value": packed((names[order["function"]](*arguments, **keywords), arguments))})
            else:
                execute(order["program"], names)
                send({"value": None})
        except BaseException as error:
            send({"raised": type(error).__name__})


def judge(order: dict[str, Any], send: Send, receive: Receive) -> None:
    """The tests' side. Its last line is the verdict, the only one that is a JSON string."""

    def ask(request: Any) -> Any:
        send(request)
        if "raised" in (reply := receive()):
            known = getattr(builtins, reply["raised"], None)
            base = known if isinstance(known, type) and issubclass(known, BaseException) else Exception
            raise base.__new__(type(reply["raised"], (base,), {}))
        return unpacked(reply["value"])

    def candidate(*arguments: Any, **keywords: Any) -> Any:
        result, afterwards = ask(packed((arguments, keywords)))
        for argument, changed in zip(arguments, afterwards, strict=True):  # a function may work in place
            if type(argument) in (list, dict, set) and argument != changed:
                argument.clear()
                (argument.extend if isinstance(argument, list) else argument.update)(changed)
        return result

    try:
        ask(None)
        names: dict[str, Any] = {}
        execute(order["helpers"], names)
        names[order["function"]] = candidate
        execute(order["tests"], names)
        send("passed")
    except BaseException as error:
        send("exited early" if isinstance(error, SystemExit) else f"raised {type(error).__name__}")


def main() -> None:
    assert sys.platform != "win32"
    import resource
    import signal

    writing, reading = os.fdopen(os.dup(1), "wb"), os.fdopen(os.dup(0), "rb")

    def send(message: Any) -> None:
        writing.write(json.dumps(message).encode() + b"\n")
        writing.flush()

    def receive() -> Any:
        return json.loads(reading.readline() or os._exit(0))

    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    os.environ.clear()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy would fail to start its threads
    setup = json.loads(sys.argv.pop())
    sys.path += setup["packages"]
    for kind, most in (
        (resource.RLIMIT_AS, setup["memory_bytes"]),
        (resource.RLIMIT_CPU, int(setup["cpu_s"]) + 2),
        (resource.RLIMIT_NPROC, 0),
        (resource.RLIMIT_FSIZE, 0),
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_NOFILE, 64),
    ):
        resource.setrlimit(kind, (most, most))
    send("started")
    order = receive()
    signal.setitimer(signal.ITIMER_PROF, setup["cpu_s"])
    signal.setitimer(signal.ITIMER_REAL, setup["wall_s"])
    (serve if "program" in order else judge)(order, send, receive)
    os._exit(0)


if __name__ == "__main__":
    main()
