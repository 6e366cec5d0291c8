"""Finding the code in a chat model's reply. Nothing here runs it."""

import ast
import re
import textwrap
import warnings

MOST_PARAGRAPHS = 20  # of prose after code that has no fence
_FENCE = re.compile(r"^(.*?)(?:```+|~~~+)[ \t]*([\w+-]*)[ \t]*$")
_PYTHON = ("", "python", "python3", "py")
_OPENING = re.compile(r"^(?:def |class |import \w|from [\w.]+ import |@\w)", re.MULTILINE)
_FUTURE = re.compile(r"^from __future__ import .*\n", re.MULTILINE)
_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)


def _parsed(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _blocks(reply: str) -> list[str]:
    """The fenced blocks of Python, also one that was never closed; without any fence, the whole reply."""
    blocks: list[tuple[str, list[str]]] = []
    inside = False
    for line in reply.split("\n"):
        fence = ("```" in line or "~~~" in line) and len(line) < 500 and _FENCE.match(line)
        if inside:
            blocks[-1][1].append(fence[1] if fence else line)
        elif fence:
            blocks.append((fence[2].lower(), []))
        inside ^= bool(fence)
    texts = ["\n".join(lines).rstrip() for language, lines in blocks if language in _PYTHON]
    return [text for text in texts if text] or [reply.partition("```")[0]]


def _without_prose(block: str) -> str:
    """A block that does not parse, from its first line of code to the last at which it does."""
    if _parsed(block) or not (opening := _OPENING.search(block)):
        return block
    code = block[opening.start() :]
    ends = [len(code), *(found.start() for found in re.finditer(r"\n\n(?=[^\s#@])(?!def |class )", code))]
    parts = (code[:end] for end in sorted(ends, reverse=True)[:MOST_PARAGRAPHS])
    return next((part for part in parts if "def " in part and _parsed(part)), code)


def _body(prompt: str, block: str) -> str | None:
    """A function's body alone: with only its first line's indent lost, or else indented in any way."""
    if not re.search(r"\breturn\b", block):
        return None
    first, *rest = block.split("\n")
    lost_indent = first == first.lstrip() and all(line.startswith("    ") for line in rest if line.strip())
    forms = (["    " + block] if lost_indent else []) + [textwrap.indent(textwrap.dedent(block), "    ")]
    return next((form for form in forms if _parsed(prompt + form)), None)


def runnable(prompt: str) -> str:
    """A problem's prompt as a program, for the helpers in it that its tests use."""
    return prompt if _parsed(prompt) else f"{prompt.rstrip()}\n    pass\n"


def program(reply: str, prompt: str, entry_point: str) -> str | None:
    """The problem's prompt, completed with the reply's code; None if it holds none.

    The last block that defines the function is taken as written, with any other block that only defines or imports.
    """
    blocks = _blocks(reply.replace("\r\n", "\n"))
    defines = re.compile(rf"^[ \t]*def {re.escape(entry_point)}\b", re.MULTILINE)
    if not (solutions := [block for block in blocks if defines.search(block)]):
        body = next(filter(None, (_body(prompt, block) for block in blocks)), None)
        return body and f"{prompt}{body}\n"
    others = [textwrap.dedent(block) for block in blocks if block not in solutions]
    helpers = [b for b in others if (tree := _parsed(b)) and all(isinstance(n, _DEFINITIONS) for n in tree.body)]
    code = "\n\n".join([*helpers, _without_prose(textwrap.dedent(solutions[-1]))]) + "\n"
    return "".join(_FUTURE.findall(code)) + f"{prompt}\n\n{_FUTURE.sub('', code)}"
