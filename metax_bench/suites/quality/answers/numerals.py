"""How one number is written, and its value."""

import re
from decimal import Decimal

from metax_bench.suites.quality.answers.prose import plain, verbose

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_UNITS = {word: value for value, word in enumerate(_SMALL.split())}
_UNITS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_UNITS |= {sign: value for value, sign in enumerate("零一二三四五六七八九")} | {"两": 2}
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SCALES |= {"k": 10**3, "m": 10**6, "b": 10**9, "bn": 10**9}
_SCALES |= {"十": 10, "百": 100, "千": 10**3, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}

_WORD_SCALE = r"(?: hundred | thousand | [mb]illion | trillion ) \b"
_HAN_SCALE = r"(?: [十万萬亿億] | 百(?![分帕]) | 千(?![克米瓦卡焦帕赫伏字]) )"  # 5千克 is five kilograms
_WORD = rf"(?: (?:{'|'.join(_SMALL.split() + _TENS.split())}) \b | {_WORD_SCALE} )"

_NUMBER = rf"""
    (?P<minus> (?<![a-z\d)%-]) - | 负 | 零下 | \bnegative[ ] )?
    (?P<currency> [$¥€£￥] )?
    (?<![a-z\d^_]) (?<![\^_]\{{) (?<!\^-) (?<!\^\{{-) (?<!\d\.)                      # not the 2 of CO2, m^2 or x_2
    (?P<digits>
        (?: [1-9]\d{{0,2}} (?:,\d{{3}}){{1,9}} (?!\d)                                # 70,000
          | [1-9]\d{{0,2}} (?:[ ]\d{{3}}){{1,9}} (?![\w/-])                          # 70 000
          | \d{{1,60}} (?!\d)
        ) (?:\.\d{{1,60}})?                                                          # 18.50
      | (?<![\w.]) \.\d{{1,60}}                                                      # .5
    )
    (?: e (?P<power> [-+]?\d{{1,3}} ) \b                                             # 1.5e3
      | [ ]?[×x*][ ]? 10\^ (?P<brace>\{{)? (?P<tens> -?\d{{1,3}} ) (?(brace)\}}|\b)  # 1.5 × 10^3
      | (?: (?:[ ]{{1,2}}|[ ]and[ ]|又) (?P<over> \d{{1,3}} ) )?                     # 2 1/2
        / (?P<under> [1-9]\d{{0,30}} ) (?![\d/]|[.,]\d)                              # 3/4
      | 分之 (?P<parts> \d{{1,30}} )                                                 # 4分之3
    )?
    (?P<scale>
        (?: [ -] {_WORD_SCALE} ){{1,3}}                                              # 1.5 million
      | [ ]? {_HAN_SCALE}{{1,3}} (?: 零? \d{{1,4}} {_HAN_SCALE}{{0,2}} ){{0,4}}      # 7万, 1亿2000万
      | (?(currency) (?:k|m|bn?) | (?-i:k) ) \b                                      # $1.5M, 18k
    )?
"""
NUMBER = verbose(_NUMBER)
SPELT = verbose(rf"""
    (?P<minus> 负 | negative[ ] | minus[ ] )?
    (?: 百分之 | (?P<under> [二三四五六七八九十]{{1,3}} ) 分之 )?                # 三分之一
    (?P<words>
        {_WORD} (?: (?:[ -]|[ ]and[ ]) {_WORD} ){{0,12}}                         # one hundred and twenty-five
        (?! [ -] (?: of | and | or | to | point | half | third | quarter | fourth | fifth | {_WORD} ) )  # not: one of them
      | [零一二两三四五六七八九十] (?: [零一二两三四五六七八九] | {_HAN_SCALE} ){{0,20}}  # 一百二十五
        (?= [ *]{{0,3}} (?: [。.,}}] | $ ) | [个元人天只本岁次米块名条张件千] )  # not: 一样的
    )
""")
_WHOLE = verbose(rf"""
    [+$]? {_NUMBER} [ ]? %?  # $-1,234.5
""")
_PIECE = verbose(r"""
    \d+ | [a-z]+ | [^\s-]  # 3, 万, 5, 千
""")


def _compound(start: Decimal, words: str) -> Decimal:
    """A number that goes on in words: a scale multiplies all that is smaller before it."""
    parts, last = [start], 0
    pieces = [piece for piece in _PIECE.findall(words.lower()) if piece != "and"]
    for piece in pieces:
        if scale := _SCALES.get(piece):
            smaller = [part for part in parts if part < scale] or parts
            parts, last = [*parts[: -len(smaller)], (sum(smaller, Decimal()) or Decimal(1)) * scale], scale
        else:
            parts.append(Decimal(_UNITS.get(piece, piece)))
    if last and len(pieces) > 1 and pieces[-2] in tuple("百千万亿") and len(pieces[-1]) == 1 and parts[-1] < 10:
        parts[-1] *= last // 10  # 3万5 is 35,000
    return sum(parts, Decimal())


def value(found: re.Match[str]) -> Decimal | None:
    """Of a match of NUMBER or SPELT."""
    if found.re is SPELT:
        amount = _compound(Decimal(), found["words"]) / _compound(Decimal(), found["under"] or "1")
    else:
        digits = found["digits"].replace(",", "").replace(" ", "")
        amount = Decimal(f"{digits}e{found['power'] or found['tens'] or 0}")
        if found["over"]:
            amount += Decimal(found["over"]) / Decimal(found["under"])
        elif found["under"]:
            amount /= Decimal(found["under"])
        elif found["parts"]:
            if not amount:
                return None
            amount = Decimal(found["parts"]) / amount
        if found["scale"] and amount:
            amount = _compound(amount, found["scale"]).normalize()
    return amount.copy_negate() if found["minus"] else amount


def whole_number(text: str) -> Decimal | None:
    """The value of a text that is one number and nothing else."""
    found = _WHOLE.fullmatch(plain(text).strip())
    return value(found) if found else None
