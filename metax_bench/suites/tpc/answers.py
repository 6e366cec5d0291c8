"""Holding a query's rows against a reference answer: a header line, then a line of `|`-separated cells a row."""

import math
from collections.abc import Sequence
from decimal import Decimal

FLOAT_TOLERANCE = 1e-9  # threads add floats in any order, which moves the last digits


def _same(value: object, reference: str) -> bool:
    if value is None:
        return reference in ("", "NULL")
    try:
        if isinstance(value, float):
            return math.isclose(value, float(reference), rel_tol=FLOAT_TOLERANCE)
        if isinstance(value, int | Decimal):
            return value == Decimal(reference)
    except (ValueError, ArithmeticError):
        return False
    return (str(value) or "(empty)") == (reference or "(empty)")


def difference(rows: Sequence[Sequence[object]], answer: str) -> str | None:
    """Where the rows first depart from the answer; None if they match it, in order."""
    expected = [line.split("|") for line in answer.removesuffix("\n").split("\n")[1:]]
    if len(rows) != len(expected):
        return f"rows: {len(rows)}, not {len(expected)}"
    for number, (row, cells) in enumerate(zip(rows, expected, strict=True), start=1):
        if len(row) != len(cells):
            return f"columns: {len(row)}, not {len(cells)}"
        for column, (value, cell) in enumerate(zip(row, cells, strict=True), start=1):
            if not _same(value, cell):
                # The cell itself is left out: it may come from the user's own database, and this is published.
                return f"row {number}, column {column}"
    return None
