"""Reading a number or a letter out of what a chat model writes. None means that no one answer can be told."""

import re
from decimal import Decimal

_NARROW = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
_NARROW |= {0x2212: "-", 0x3000: " ", 0xA0: " ", 0x202F: " "}

# Every repeat below is bounded or cannot overlap another, so that a model stuck in a loop is read in linear time.
_TEX_WORD = re.compile(r"\\(?:text|textbf|mathrm|mathbf|textrm|displaystyle|left|right)\b|\\[()\[\]]|\\(?=[$%])")
_TEX_THOUSANDS = re.compile(r"(?<=\d)(?:\{,\}|,\\!|\\,|\\ )\s?(?=\d{3})")
_TEX_FRACTION = re.compile(r"\\[dt]?frac\{(-?\d{1,30})\}\{(\d{1,30})\}")

_NUMBER = (
    r"(?P<minus>(?<![A-Za-z\d)%-])-)?[$¥€£￥]?(?<![A-Za-z\d^])(?<!\^\{)(?<!\d\.)"
    r"(?P<digits>(?:[1-9]\d{0,2}(?:,\d{3}){1,9}(?!\d)|[1-9]\d{0,2}(?: \d{3}){1,9}(?![\w-])|\d{1,60}(?!\d))(?:\.\d+)?|(?<![\w.])\.\d+)"
    r"(?P<power>[eE][-+]?\d{1,3}\b)?(?:/(?P<under>[1-9]\d{0,30})(?![\d/]))?"
)
_ANY_NUMBER = re.compile(_NUMBER, re.ASCII)
_WHOLE_NUMBER = re.compile(rf"[+$]?{_NUMBER} ?%?", re.ASCII)
_DECORATION = r"[\s*_`\"'“”:#<{(\[【「]{0,20}"
_LEADING_NUMBER = re.compile(rf"{_DECORATION}(?:\$ ?)??(?:\\boxed\{{)?{_NUMBER}", re.ASCII)
_WORKING = re.compile(r" ?(?:[*/+×÷x-][\d $.,*/+()×÷x-]{1,80})?=")
_HEADING = re.compile(r"[.):][ *]{1,3}\w")  # "#### 2. Add them up" is Markdown
_ALTERNATIVE = re.compile(r"[\s*$]{0,6}(?:or|或者?)[\s*$]{0,6}-?\d")
_BOLD = re.compile(r"\*\*([-$\d][^*:\n]{0,80})\*\*")
_ANSWER_IS = r"\banswer[ *]{0,4}(?::|is\b|=|(?=\n))|答案[ *]{0,3}(?:应该?)?(?:[是为:]|】|(?=\n))"
_NUMBER_MARKS = [re.compile(mark, re.IGNORECASE) for mark in (r"####(?!#)", r"\\(?:boxed|fbox)\b", _ANSWER_IS)]

_BEFORE_LETTER = r"(?:[\s*_`\"'“”:$<{(\[【「]|\\boxed|option|choice|letter|选项|选){0,16}"
_AFTER_LETTER = r"[ *_`\"'“”$>})\]】」]{0,8}"
_NO_WORD = r"(?![A-Za-z\d+]|['-][A-Za-z]|\.[A-Za-z]\.)"
_ARTICLE = r"A (?!(?:is|was|because|since|as|and|or|which)\b)[a-z]"
_LETTER = rf"(?-i:(?!{_ARTICLE})(?P<letter>[A-D]{_NO_WORD}|[a-d](?={_AFTER_LETTER}(?:[.。\n]|$)|\))))"
_CHOSEN = r"(?:correct|right|best|final) (?:option|choice)[ *]{0,4}(?::|is\b)|正确的?选项[是为:]|答案选项[是为:]?"
_PICKED = r"(?:故|应该?|所以|因此|答案|本题|我),?选择?|\bI (?:choose|pick|select)|\\(?=boxed)boxed|答案"
_MARKED_LETTER = re.compile(rf"(?:{_ANSWER_IS}|{_CHOSEN}|{_PICKED}){_BEFORE_LETTER}{_LETTER}", re.IGNORECASE)
_AS_LABEL = r"(?=[*$]{0,3}(?:[.。,:、)}\]】」\n]|$|选项| [-–—(\u4e00-\u9fff]))"  # not so in "B cells make…"
_LEADING_LETTER = re.compile(rf"{_BEFORE_LETTER}{_LETTER}{_AS_LABEL}", re.IGNORECASE)
_LONE_LETTER = re.compile(rf"{_BEFORE_LETTER}{_LETTER}{_AFTER_LETTER}[.。]?{_AFTER_LETTER}", re.IGNORECASE)
_PRAISED_LETTER = re.compile(
    rf"(?<![A-Za-z])([A-D]){_AFTER_LETTER}(?:is (?:the )?(?:correct|right|best)\b|(?:选?项)?是?(?:正确|符合题意))"
)
_SECOND_LETTER = re.compile(
    rf"{_AFTER_LETTER}(?:(?:,? ?(?:or|and)|[/&或和与]|或者){_BEFORE_LETTER}[A-D]{_NO_WORD}"
    rf"|(?:[,、]|(?<=[A-D]) ){_BEFORE_LETTER}[A-D]{_AFTER_LETTER}(?:[,、.。\n]|or\b|and\b|$))"
)
_DISMISSED = re.compile(
    rf"{_AFTER_LETTER}(?:(?:is|was) (?:not|wrong|incorrect|false)|isn't|(?:选?项)?[:,]? ?是?(?:错|不[对正符是]))"
)
_OPTION_LABEL = re.compile(r"^[ *(-]{0,4}(?:[Oo]ption |选项 ?)?([A-D])\*{0,2}(?:[.):、]|$)", re.MULTILINE)


def narrow(text: str) -> str:
    """Full-width letters, digits and signs as their ASCII forms."""
    return text if text.isascii() else text.translate(_NARROW)


def _plain(text: str) -> str:
    text = _TEX_THOUSANDS.sub(",", narrow(text.replace("，", ", ")))
    return _TEX_FRACTION.sub(r"\1/\2", _TEX_WORD.sub("", text))


def _value(found: re.Match[str]) -> Decimal:
    value = Decimal((found["minus"] or "") + re.sub("[, ]", "", found["digits"]) + (found["power"] or ""))
    return value / Decimal(found["under"]) if found["under"] else value


def whole_number(text: str) -> Decimal | None:
    """The value of a text that is one number and nothing else."""
    found = _WHOLE_NUMBER.fullmatch(_plain(text).strip())
    return _value(found) if found else None


def _marked_number(text: str) -> re.Match[str] | None:
    for mark in _NUMBER_MARKS:
        for place in reversed([found.end() for found in mark.finditer(text)]):
            if not (found := _LEADING_NUMBER.match(text, place)):
                continue
            below = "\n" in found[0]  # then it may be a first step, as after "Let us find the answer:"
            if (below or mark is _NUMBER_MARKS[0]) and _HEADING.match(text, found.end()):
                continue
            while found and (working := _WORKING.match(text, found.end())):  # "9 × 2 = 18"
                found = None if below else _LEADING_NUMBER.match(text, working.end())
            if found:
                return found
    return None


def _last_number(text: str) -> re.Match[str] | None:
    """The last number; but if its line sets just one number in bold, that one."""
    for line in reversed(text.splitlines()):
        if numbers := list(_ANY_NUMBER.finditer(line)):
            bold = [found for span in _BOLD.findall(line) for found in _ANY_NUMBER.finditer(span)]
            return bold[0] if len(bold) == 1 else numbers[-1]
    return None


def read_number(reply: str) -> Decimal | None:
    """The number after `####`, in `\\boxed{}` or after "the answer is", in that order; else the last number."""
    text = _plain(reply)
    if marked := _marked_number(text):
        return None if _ALTERNATIVE.match(text, marked.end()) else _value(marked)
    last = _last_number(text)
    return _value(last) if last else None


def _surveys_options(text: str) -> bool:
    """Whether a text that opens with a letter goes through the options, or lists several, instead of choosing."""
    labels = _OPTION_LABEL.findall(text)
    return labels[:2] == ["A", "B"] or (len(set(labels[:2])) == 2 and len(labels) == len(text.splitlines()))


def _marked_letter(text: str) -> re.Match[str] | None:
    for found in reversed(list(_MARKED_LETTER.finditer(text))):
        mentioned = found[0] == f"答案{found['letter']}" and _DISMISSED.match(text, found.end())  # "答案A不对"
        letter_line = found.start() + found[0].rfind("\n") + 1  # "Consider each answer:", and then the options
        if not mentioned and not ("\n" in found[0] and _surveys_options(text[letter_line : letter_line + 2000])):
            return found
    return None


def _leading_letter(text: str) -> re.Match[str] | None:
    found = _LEADING_LETTER.match(text)
    return None if not found or _DISMISSED.match(text, found.end()) or _surveys_options(text) else found


def read_letter(reply: str) -> str | None:
    """The letter last marked as the answer; else one that opens the reply, ends it, or alone is called correct."""
    text = _plain(reply).strip()
    if found := _marked_letter(text) or _leading_letter(text):
        return None if _SECOND_LETTER.match(text, found.end()) else found["letter"].upper()
    *_, before, last = ["", *text.split("\n")]
    if (lone := _LONE_LETTER.fullmatch(last)) and not _LONE_LETTER.fullmatch(before):
        return lone["letter"].upper()
    praised = set(_PRAISED_LETTER.findall(text))
    return praised.pop() if len(praised) == 1 else None
