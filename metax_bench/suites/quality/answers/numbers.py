"""Which of a reply's numbers is its answer. A part of an expression, a range or a list never is."""

import re
from collections.abc import Iterator
from decimal import Decimal

from metax_bench.suites.quality.answers.numerals import NUMBER, SPELT, value
from metax_bench.suites.quality.answers.prose import (
    ANSWER_IS,
    NEW_QUESTION,
    REACH,
    aside,
    before,
    denied,
    plain,
    verbose,
)

Found = re.Match[str]

_HASHES = verbose(r"""
    [#]{4} (?![#])  # #### 18
""")
_BOX = verbose(r"""
    \\ (?:boxed|fbox) \b [ ]?
    (?: \{ (?P<inside> (?: [^{}] | \{ (?: [^{}] | \{[^{}]{0,40}\} ){0,80}+ \} ){0,200}+ ) \} )?  # \boxed{\frac{a}{b}}
""")
_SAID = verbose(rf"""
    {ANSWER_IS}  # The answer is 18
""")
_LEAD_IN = verbose(r"""
    [\s*_`"'“”:\#<{(\[【「]{0,20}                                               # **18**
    (?: about[ ] | approximately[ ] | exactly[ ] | 大?约为? | 一?共有? | ≈[ ]?  # about 18
      | \$? [a-z][ ]?=[ ]? )?                                                   # x = 18
    [ *]{0,3} (?: \$ (?![\d.]) [ ]? )? (?: \\boxed\{ )?                         # $\boxed{18}$
    (?: \\sqrt\{ | √ )?                                                         # the first number of √16 = 4
""")
_HEADING = verbose(r"""
    [.):] [ *]{1,3} [^\s\d]  # "#### 2. Add them up" is Markdown
""")
_BOLD = verbose(r"""
    \*\* [-$\d] [^*:\n]{0,80} \*\*  # She makes **$18** from 9 eggs.
""")
_CLAUSE_END = verbose(r"""
      [\n;。] | [.,][ ](?!即) | \b (?: since | because | as | which | where | after | from ) \b | 因为  # 18, since 9 × 2 = 18
    | (?<=[\w%\u4e00-\u9fff]) (?<![ ]x) (?:\*\*)? [ ]? \( (?! [^\d()]{1,30} \) )  # 18 (9 × 2 = 18)
""")
_EQUALS = verbose(r"""
    (?: [=≈] | \bequals\b | 等于 | (?P<loosely> \b(?:is|gives|makes)\b | [即得是为] ) )  # 3 times 6 is 18
    [ *]{0,4} (?: \$ (?![\d.]) [ ]? )? (?:\\boxed\{)?                                    # = $18
""")
_FURTHER_WORKING = verbose(r"""
    (?: \b (?: so | then | next ) \b | 所以 | 那么 | 再 | \n (?! .{0,12} (?: check | verif | 验 ) ) )
    [^\n=]{0,120} =  # Answer: 16 - 7 = 9 eggs, so she makes 9 × 2 = 18.
""")
_SEEKING = verbose(r"""
    \b (?: find | get | calculate | compute ) [ ]the[ ] \Z  # Let us find the answer:
""")
_REJECTED = verbose(r"""
    (?: \b (?: not | rather[ ]than | instead[ ]of ) [ ] | 不是 | 而非 ) \Z  # She makes 18, not 20.
""")
_OTHER_BOX = verbose(r"""
    \} [ $,]{0,4} (?: or | 或者? ) [ $]{0,4} \Z  # \boxed{18} or \boxed{20}
""")
_CHANGE = verbose(r"""
    \b (?: went | goes | rose | grew | fell | (?:increas|decreas|chang|reduc)e[ds]? | drop(?:s|ped) ) [ ]from[ ] \Z
    # It rose from 10 to 18.
""")
_REMARK = verbose(r"""
    \( [^()\n]{1,80} \) [ .。*]{0,4} \Z  # She makes $18 (9 × 2).
""")

_UNIT = r"(?: % | (?: [ /]? (?:[a-z]{1,15}+|[\u4e00-\u9fff]) ){0,4}? )"
_OPERATION = verbose(rf"""
    (?: {_UNIT} (?: [ ]? \( [^\d()]{{1,30}} \) )? [ )]{{0,3}}
        (?: [+×÷±] | \* | (?<=[ ]) (?:[x/]|plus|minus|times|divided[ ]by) (?=[ ]) | 乘以? | 除以 | 加上? | 减去? )  # 9 eggs × $2
      | %? [ )]{{0,3}} (?: [-–/·] )                                                     # 16 - 7
    ) [ ($]{{0,4}}
    | [点时米元块斤] | 小时 | [ ]? (?: hours? | h | feet | foot | ft ) [ ] (?:and[ ])?  # 2点30分, 5 feet 6 inches
    | \*\* | : | \}}\{{ | \)? \(                                                        # 2**3, 2:00, 3(4)
""")
_CHOICE = verbose(rf"""
    (?P<unit> {_UNIT} ) [ *$,]{{0,6}} \(?
    (?: or (?:[ ](?:maybe|perhaps|possibly))? | 或者?是? | 还是  # 18 eggs or 20 eggs
      | to | [~到至] ) [ *$]{{0,6}}                              # 18 to 20
""")
_LIST = verbose(r"""
    [ ]? (?: [,、] [ ]{0,2} (?:and[ ])? | and[ ] | [和与] ) \$?  # 18, 19 and 20
""")
_LIST_GOES_ON = verbose(r"""
    [ *$]{0,3} (?: [,、.。)\]}] | $ | or\b | and\b | [或和] )  # unlike "18, 9 eggs at $2 each"
""")
_BOUND_BEFORE = verbose(r"""
    (?: (?: \\sqrt (?:\[\d\])? | √ | \bsqrt | \b(?:log|ln|sin|cos|tan|exp) | \\[dt]?frac ) [ ]? [{(]?  # \sqrt{2}
      | \}\{ | \^\( | ±[ ]? | \\(?:leq?|geq?|neq?)[ ]? | [≤≥≠][ ]?  # \frac{x}{2}, ≥ 2
      | (?: \b[a-z] | π | \\pi | \} ) [ ]? [+/×÷] [ ]? | \b[xyn] [ ]? [-<>] [ ]? | (?:π|\\pi) [ ]?-[ ]?  # x + 1, π/2
      | \b (?: square | cube ) [ ]root[ ]of[ ] | 根号               # 根号2
    ) \Z
""")
_BOUND_AFTER = verbose(r"""
      [ ]? [×*/+-]? [ ]? (?: \\ (?:sqrt|pi|[dt]?frac|log|ln|sin|cos|tan) | [√π] | sqrt | pi\b | 倍?根号 )  # 3\sqrt{2}
    | \)? (?: \^ | [⁰¹²³⁴-⁹] ) | [ ] (?:squared|cubed) \b | 的(?:平方|立方|\d{1,3}次方)  # 2^{10}
    | (?-i: [abinyz] \b | x (?: \d | \b (?![ ][a-z]) ) ) | [ ]? [+×] [ ]? [a-z] \b       # 2y, 1 + x
    | \.(?:\d|\\overline|\\dot) | [!e]\}                                                 # 1.2.3, {5!}
    | [ ]and[ ]a[ ](?:half|third|quarter) | 个?半                                        # 2 and a half
    | [多余几] [十百千万亿]                                                              # 20多万
""")

_WORD_PROBLEM = verbose(r"""
    ^ (?! .{0,20} (?: wait | but | hmm | check | would[ ]you | 等等 | 但 | 验 ) ) (?= .{0,400} \d )
    .{0,600}? (?: \b (?: how[ ](?:many|much|long|old|far) | what[ ](?:is|was|are) ) \b | 多少 | 几 ) [^\n?]{0,200} \?
    # Tom has 3 pens and buys 4. How many has he?
""")
_GIVENS = verbose(r"""
    \b (?: given | known | we[ ]know | facts ) \b | 已知 | 条件 | ^ [ ]{0,8} [-*•] [ ]  # Given: 16 eggs a day
""")


def _neighbours(text: str, found: Found) -> Iterator[tuple[Found, Found]]:
    """The number with the one before it on its line, and with the one after."""
    start = found.start() - len(before(text, found.start()))
    if earlier := list(NUMBER.finditer(text, start, found.start())):
        yield earlier[-1], found
    if later := NUMBER.search(text, found.end(), found.end() + REACH):
        yield found, later


def _rivals(text: str, left: Found, right: Found) -> bool:
    """Whether two numbers are offered side by side. "2 hours or 120 minutes" and "0.5 or 50%" say one thing twice."""
    if _LIST.fullmatch(text, left.end(), right.start()):
        return bool(_LIST_GOES_ON.match(text, right.end()))
    if not (choice := _CHOICE.fullmatch(text, left.end(), right.start())):
        return False
    if _CHANGE.search(before(text, left.start())):
        return False
    first, second, unit = value(left) or 0, value(right), choice["unit"].strip()
    if second == (100 * first if text.startswith("%", right.end()) and not unit else first):
        return False
    return text[right.end() : right.end() + REACH].lstrip(" *").startswith(unit)


def _stands_alone(text: str, found: Found) -> bool:
    if _BOUND_BEFORE.search(before(text, found.start())) or _BOUND_AFTER.match(text, found.end()):
        return False
    return not any(
        _OPERATION.fullmatch(text, left.end(), right.start())
        or (right["minus"] == "-" and not text[left.end() : right.start()].strip(" "))  # 16 -7
        or _rivals(text, left, right)
        for left, right in _neighbours(text, found)
    )


def _result(text: str, first: Found) -> Found:
    """Where an answer opens with its working, the number that the working comes to."""
    end = _CLAUSE_END.search(text, first.end(), first.end() + 2 * REACH)
    result = first
    for equals in _EQUALS.finditer(text, first.end(), end.start() if end else first.end() + 2 * REACH):
        goes_on = not text[result.end() : equals.start()].strip() or not _stands_alone(text, result)
        worked = not equals["loosely"] and NUMBER.search(text, result.end(), equals.start())
        if (goes_on or worked) and (found := NUMBER.match(text, equals.end())) and _stands_alone(text, found):
            result = found
    return result


def _after_mark(text: str, mark: Found) -> Found | None:
    lead_in = _LEAD_IN.match(text, mark.end())
    assert lead_in
    if not (found := NUMBER.match(text, lead_in.end())):
        spelt = SPELT.match(text, lead_in.end())
        rest = text[lead_in.end() : lead_in.end() + REACH].partition("\n")[0]
        titled = mark.re is _HASHES and text[lead_in.end() + len(rest) :][:REACH].strip()  # "#### Two steps"
        return None if titled or "\n" in lead_in[0] or NUMBER.search(rest) else spelt
    below = "\n" in lead_in[0]  # then it may be a first step, as after "Let us find the answer:"
    if (below or mark.re is _HASHES) and _HEADING.match(text, found.end()):
        return None
    result = _result(text, found)
    if result is found or mark.re is _HASHES:
        return result
    further = NUMBER if below else _FURTHER_WORKING
    return None if further.search(text, result.end(), result.end() + 2 * REACH) else result


def _value_if_alone(text: str, found: Found | None) -> Decimal | None:
    return value(found) if found and _stands_alone(text, found) else None


def _boxed(text: str) -> Decimal | None:
    """A box is the answer whatever it holds, so one without a number sends the reader nowhere else."""
    text = text.lstrip(" *$")
    if first := NUMBER.match(text):
        return _value_if_alone(text, _result(text, first))
    return _last_number(text) if NUMBER.search(text) else _value_if_alone(text, SPELT.match(text))


def _marked(text: str) -> Iterator[tuple[Found, Decimal | None]]:
    """Each mark that gives an answer, the weightiest first, with its value if that is one number."""
    for pattern in (_HASHES, _BOX, _SAID):
        for mark in reversed(list(pattern.finditer(text))):
            if pattern is _BOX and mark["inside"] is not None:
                if mark["inside"].strip():
                    yield mark, None if _OTHER_BOX.search(before(text, mark.start())) else _boxed(mark["inside"] + "}")
            elif (found := _after_mark(text, mark)) and not denied(text, mark.start(), found.end()):
                yield mark, _value_if_alone(text, found)


def _last_number(text: str) -> Decimal | None:
    """The last number; but if its line sets just one number in bold, that one."""
    for line in reversed(text.splitlines()):
        if numbers := [found for found in NUMBER.finditer(line) if not _REJECTED.search(before(line, found.start()))]:
            bold = [found for span in _BOLD.finditer(line) for found in NUMBER.finditer(line, *span.span())]
            last = bold[0] if len(bold) == 1 else numbers[-1]
            if not _stands_alone(line, last) and (remark := _REMARK.search(line)):
                outside = [found for found in numbers if found.end() <= remark.start()]
                last = outside[-1] if outside else last
            return _value_if_alone(line, last)
    return None


def _own_part(text: str) -> str:
    """The reply up to where, having answered, it runs on into a new question."""
    if not (NEW_QUESTION.search(text) or "?" in text):
        return text
    marks = (mark for mark, _ in _marked(text) if not _SEEKING.search(before(text, mark.start())))
    answered = min((mark.end() for mark in marks), default=len(text))
    if (question := NEW_QUESTION.search(text)) and question.start() < answered:
        head, asked = text[: question.start()], text[question.end() :].lstrip().partition("\n")[0]
        reached = set(map(value, NUMBER.finditer(head.rstrip().rpartition("\n")[2])))
        # Without a mark, only a question with numbers of its own is a new one, and not the next step.
        if reached and set(map(value, NUMBER.finditer(asked))) - set(map(value, NUMBER.finditer(head))):
            return text if _GIVENS.search(head) else head
    starts = (pattern.search(text, answered) for pattern in (NEW_QUESTION, _WORD_PROBLEM))
    return text[: min((found.start() for found in starts if found), default=len(text))]


def read_number(reply: str) -> Decimal | None:
    """The number after `####`, in `\\boxed{}` or after "the answer is", in that order; else the last number."""
    text = _own_part(plain(reply))
    asides = []
    for mark, number in _marked(text):
        if mark.re is not _SAID or not aside(text, mark.start()):
            return number
        asides.append(number)
    return asides[0] if asides else _last_number(text)
