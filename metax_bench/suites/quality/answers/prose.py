"""What numbers and letters share: markup, the words that mark an answer, and those that take it back."""

import re
import unicodedata

REACH = 120  # characters of context on either side of an answer

_NARROW = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
_NARROW |= {0x2212: "-", 0x3000: " ", 0xA0: " ", 0x202F: " "}
_FRACTIONS = {ord(sign): " " + unicodedata.normalize("NFKC", sign).replace("⁄", "/") for sign in "¼½¾⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"}
_TEX_SIGNS = {"times": "×", "cdot": "×", "div": "÷", "approx": "≈", "pm": "±", "sim": "~", "quad": " "}


def verbose(pattern: str) -> re.Pattern[str]:
    """Letter case is ignored. `\\w` and `\\b` know only ASCII, as Chinese sets no space before a number or a letter."""
    return re.compile(pattern, re.VERBOSE | re.IGNORECASE | re.MULTILINE | re.ASCII)


_TEX_THOUSANDS = verbose(r"""
    (?<=\d) (?: \{,\} | ,\\! | \\, | \\[ ] ) \s? (?=\d{3})  # 70{,}000
""")
_TEX_TEXT = verbose(r"""
    \\ (?: text(?:bf|rm|it)? | math(?:bf|rm) | mbox ) \{ ([^{}]{0,200}) \}  # \text{18 eggs}
""")
_TEX_LAYOUT = verbose(r"""
      \\ (?: text(?:bf|rm)? | math(?:bf|rm) | displaystyle | left | right ) \b  # \left(
    | \\ [()\[\]!]                                                              # \( 18 \)
    | \\ (?= [$%\ ] )                                                           # \$18
    | \^ \{? \\circ \b \}?                                                      # 90^\circ
""")
_TEX_SPACE = verbose(r"""
    \\ [,;:]  # 18\,kg
""")
_TEX_SIGN = verbose(rf"""
    \\ ({"|".join(_TEX_SIGNS)}) (?![a-z])  # 9 \times 2
""")
_TEX_FRACTION = verbose(r"""
    (?: (?<=\d) (?P<mixed> [ ]? ) )? \\[dt]?frac  # 2\frac{1}{2}
    (?: \{ (-?\d{1,30}) \} | (\d) )               # \frac12
    (?: \{ (\d{1,30}) \} | (\d) )
""")
_ANSWER_TAG = verbose(r"""
    <answer> | <\|begin_of_box\|>  # <answer>B</answer>
""")
_CLOSING_TAG = verbose(r"""
    </answer> | <\|end_of_box\|>  # <|begin_of_box|>18<|end_of_box|>
""")

ANSWER_IS = r"""(?:
      \b ans(?:wer)? [ *"]{0,4} (?: : | [-–—][ ] | is\b | = | (?:should|must|would)[ ]be\b | (?=\n) )  # The answer is
    | 答案 [ *]{0,3} (?:应[该当]?)? (?: 就?[是为] | [:】] | (?=\n) )                                   # 答案应为
)"""
NEW_QUESTION = verbose(r"""
      (?: ^ [ #*>\[【]{0,8} | (?<=[\d.。])[ ] (?=(?-i:Question:|Q:)) )
      (?: (?:(?:next|new|another|practice)[ ])? (?:question|problem|exercise) | q  # **Question 2:**
        | user | human | instruction | 用户                                        # User:
        | 问题? | 题目 | 下一题 | 新问题 | 练习题? | 例题 )                        # 题目：
      [ ]? [\d一二三四五]{0,4} [ *]{0,3} (?: [:\]】] | (?<=\d)[.、] | $ )
    | ^ [ #*]{0,8} 第 [ ]? [\d二三四五]{1,4} [ ]? 题                               # 第2题
    | ^ (?: The[ ]following[ ]are[ ]multiple | Answer[ ]the[ ]following | 以下是关于.{1,20}选择题 )  # a prompt's opening
""")
CORRECTION = verbose(r"""
      \b (?: wait | actually | correction | sorry | on[ ]second[ ]thought | mistake[,.] )  # Wait, I misread it.
    | 等等[,.。!] | 等一下 | 更正 | 抱歉 | 重新 | (?<![^\s,。]) 不对                       # 不对，应选B
""")

_DENIED_BEFORE = verbose(r"""
    (?: \b (?: wrong | incorrect | mistaken | tempting | trap ) [ ]                      # a common wrong answer is
      | (?: \bnot | n't ) [ ] (?:think|believe|say|mean) [ ] (?:that[ ])? the [ ] (?:\w{1,9}[ ])?  # I don't think the answer is
      | (?: \bnot | n't | \bnever ) [ ]                                                  # do not choose
      | (?: 错误的? | 干扰 | 没有?理由 | [不别勿误错] (?:应该?|能|可以?|要|该|会|宜)? )  # 错误答案是, 不应选
    ) [*]{0,2} \Z
""")
_DENIED_AFTER = verbose(r"""
    (?: (?! answer | 答案 | 选 | [ ](?:some|not)\b ) [^\n.。,] ){0,30}? [ ,.。(]{1,3}
    (?: (?:but|which|however,?) [ ] (?:(?:it|that|this|they)[ ]?)? (?:is|'s|are|was|would[ ]be) [ ]
        (?: wrong | incorrect | false | mistaken | a[ ]mistake | not[ ](?:right|correct|so) )  # C, but it is wrong
      | (?:但是?|然而|可是|不过|其实) ,? [这那它]? 是? (?: 错 | 并?不对 | 并?不正确 ) )        # C，但这是错的
""")
_ASIDE = verbose(r"""
    (?: \b (?: some | many | others | people | students | one | you ) [ ] (?:\w{1,12}[ ]){0,4}
           (?: think | say | believe | argue | assume | guess | claim | expect | pick )  # some think the answer is
      | \b (?: if | unless | otherwise | had[ ](?:it|we|the) ) \b                      # if it were red, the answer is
      | \b (?: tempt(?:ing|ed) | thought | at[ ]first ) \b                             # I first thought the answer is
      | 有些?人 | 有的?同学 | 很多人 | 以为 | 误认为 | 容易 | 如果 | 假如 | 若 | 否则  # 有人认为答案是
    ) [^\n.。;:]{0,80} \Z
""")
_CONCLUDING = verbose(r"""
    \b (?: but | so | thus | therefore | hence | however | final ) \b  # Some say A, but the answer is
    | 但 | 所以 | 因此 | 故 | 其实 | 实际上
""")


def narrow(text: str) -> str:
    """Full-width letters, digits and signs as their ASCII forms."""
    return text if text.isascii() else text.translate(_NARROW)


def _fraction(found: re.Match[str]) -> str:
    return f"{'' if found['mixed'] is None else ' '}{found[2] or found[3]}/{found[4] or found[5]}"


def plain(text: str) -> str:
    """The text without the TeX and the tags that only dress it."""
    text = text.replace("\r\n", "\n")
    if not text.isascii():
        text = narrow(text.replace("，", ", ")).translate(_FRACTIONS)
    if "<" in text:
        text = _CLOSING_TAG.sub("\n", _ANSWER_TAG.sub("Answer: ", text))
    if "\\" in text:
        text = _TEX_TEXT.sub(r"\1", _TEX_THOUSANDS.sub(",", text))
        text = _TEX_SIGN.sub(lambda sign: _TEX_SIGNS[sign[1].lower()], _TEX_SPACE.sub(" ", text))
        text = _TEX_FRACTION.sub(_fraction, _TEX_LAYOUT.sub("", text))
    return text


def before(text: str, place: int) -> str:
    """What leads up to a place on its line."""
    return text[max(0, place - REACH) : place].rpartition("\n")[2]


def denied(text: str, start: int, end: int) -> bool:
    """Whether the marked answer in this span is named only to be called wrong."""
    return bool(_DENIED_BEFORE.search(before(text, start)) or _DENIED_AFTER.match(text, end))


def aside(text: str, start: int) -> bool:
    """Whether the answer marked here is someone else's, or that of another case."""
    found = _ASIDE.search(lead := before(text, start))
    return bool(found and not _CONCLUDING.search(found[0] + text[start : start + 2]) and not CORRECTION.search(lead))
