"""Which option a reply chooses. A stray capital is never taken for one."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from string import ascii_uppercase

from metax_bench.suites.quality.answers.options import quotes
from metax_bench.suites.quality.answers.prose import (
    ANSWER_IS,
    CORRECTION,
    NEW_QUESTION,
    REACH,
    aside,
    before,
    denied,
    plain,
    verbose,
)

Found = re.Match[str]

USUAL_OPTIONS = 4
MOST_TRIED = 8  # places in a reply at which a slow reading is tried

_OPEN = r"""(?:
    [\s*_`"'“”:$<{(\[【「] | \\boxed | option | choice | letter | 选项 | 选择?  # **option (
){0,16}+"""
_CLOSE = r"""[ *_`"'“”$>})\]】」]{0,8}"""
_CAPITAL = r"""(?-i:
    [A-Z] (?! [A-Za-z\d+] | ['-][A-Za-z] | \.[A-Za-z]\. )  # not Both, C++, B-cell or D.C.
)"""
_LETTER = rf"""(?-i:
    (?! [AI][ ] (?! (?:is|was|because|since|as|and|or|which) \b ) [a-z] )  # not "A lesion" or "I think"
    (?P<letter> {_CAPITAL} | [a-z] (?= {_CLOSE} (?:[.。\n]|\Z) | \) ) )    # B, or (b)
)"""
_MARK = rf"""(?:
      {ANSWER_IS}
    | (?:correct|right|best|final) [ ] (?:option|choice) [ *]{{0,4}} (?: : | is\b )  # The best choice is
    | \b my[ ]choice (?: : | [ ]is\b ) | ^ 答:                                       # My choice: B
    | (?<!不) 正确的?选项[是为:] | 答案选项[是为:]?                                  # 正确选项是
)"""
_MARKED = verbose(rf"""
    (?: {_MARK}
      | (?: 故 | 应[该当]? | 所以 | 因此 | 答案 | 题 | 我 ) ,? [ ]? 选择?               # 故选B, 这道题选B
      | \b I (?:[ ]would|[ ]will|'d|'ll)? [ ] (?: choose | pick | select | go[ ]with )  # I'd go with B
      | \\boxed | 答案                                                                  # \boxed{{B}}
    ) {_OPEN} {_LETTER}
""")
_MARKED_TEXT = verbose(rf"""
    {_MARK} [ *:]{{0,6}}  # Answer: Goose
""")
_FAVOURED = verbose(rf"""
    (?: (?<![不]) (?:正确|符合题意|合适|恰当|对) 的 (?:一项|说法)? 应?该?[是为] | 选择?  # 正确的是B, 选B
      | \b (?: correct | right ) [ ] (?:one|statement) [ ] is                            # the right one is B
      | \b (?: choose | it[ ](?:is|must[ ]be|should[ ]be) | it's ) \b | 应该?[是为]      # Wait, it is B
      | (?: 而 | ,[ ] ) 是 | \b not [ ][A-Z] ,?[ ] but \b | \b (?: so | therefore | thus ) ,? (?=[ ])  # 不是A，是B; So, B.
    ) (?<!选(?=项)) {_OPEN} {_LETTER} (?= {_CLOSE} (?: [.。,!、] | $ | 项 | 选项 ) )
""")
_LEADING = verbose(rf"""
    {_OPEN} {_LETTER}
    (?= [*$]{{0,3}} (?: [.。,:、)}}\]】」\n] | \Z | 选项 | [ ][-–—(\u4e00-\u9fff] ) )  # "B. Paris", not "B cells make…"
""")
_LONE = verbose(rf"""
    {_OPEN} {_LETTER} {_CLOSE} [.。]? {_CLOSE}  # **(B)**.
""")
_PRAISED = verbose(rf"""
    (?<![a-z和与或、]) (?<!\bor[ ]) (?<!\bnor[ ]) (?P<letter> (?-i:[A-Z]) ) {_CLOSE}
    (?: is[ ] (?:the[ ])? (?: correct | right | best | answer | most[ ](?:appropriate|accurate|suitable) ) \b  # B is correct
      | fits[ ]best                                                         # (B) fits best
      | (?:选?项)? 才?是? 最? (?: 正确 | 符合题意 | 对的 | 合适 | 恰当 ) )  # B项正确
""")
_COPULA = r"(?: \b (?: is | are | was | were | be ) \b | (?<!不) [是为] ) [ :]{0,3}"
_STATED = verbose(rf"""
    {_COPULA} {_OPEN} (?P<letter> {_CAPITAL} ) {_CLOSE} (?:选?项)? [.。]? {_CLOSE} \Z  # The bird is (C).
""")
_STATED_TEXT = verbose(rf"""
    {_COPULA}  # The bird is a goose.
""")
_ODD_ONE = verbose(rf"""
    (?: 错误 | 不[^\s,。]{{1,12}} ) 的 (?:一项|选项|说法)? 是 {_OPEN} (?P<letter> {_CAPITAL} ) {_CLOSE} 。? \Z  # 说法错误的是B。
""")
_CONCLUSION = verbose(r"""
    (?: so | thus | therefore | hence ) \b | 所以 | 因此 | 综上  # So the bird is C. Goose.
""")
_OR = verbose(r"""
    (?: (?! \bnot\b | 不 ) . )*? (?: \b or \b | 或 | 还是 )  # A. Cow or C. Goose
""")
_ARTICLE = verbose(r"""
    (?: an? | the ) [ ]  # a goose
""")
_LABEL = verbose(rf"""
    (?<![a-z\d]) (?P<letter> {_CAPITAL} ) (?:选?项)? [ *.):、,(\]】–—-]{{0,6}}  # C. Goose; (C) Goose; C项：鹅
""")
_TRAILING_LABEL = verbose(r"""
    \( (?:option[ ]|选项)? (?P<letter> (?-i:[A-Z]) ) \) [ *.。]{0,4} \Z  # Goose (C).
""")
_SECOND = verbose(rf"""
    {_CLOSE}
    (?: (?: ,?[ ]? (?:or|and) (?:[ ](?:maybe|perhaps|possibly))? | [/&和与] | ,?[ ]? (?:或者?是?|还是) )
        {_OPEN} (?P<joined> {_CAPITAL} )                                                # A or B
      | (?: [,、] | (?<=[A-Z])[ ] )
        {_OPEN} (?P<listed> {_CAPITAL} ) {_CLOSE} (?: [,、.。\n] | or\b | and\b | \Z )  # A, B, or C
    )
""")
_DISMISSED = verbose(rf"""
    {_CLOSE}
    (?: (?:is|was) [ ] (?: not | wrong | incorrect | false ) | isn't  # A is wrong
      | (?:选?项)? [:,]? [ ]? 是? (?: 错 | 不[对正符是] ) )           # A项错误
""")
_CALLED_WRONG = verbose(r"""
    [ ]is[ ] (?: wrong | incorrect ) , [ ] (?: so | and | but ) [^\n]{0,40} \b (?: correct | right ) \b
    # Answer: A is wrong, so B is correct
""")
_CONTRAST = verbose(r"""
    \b (?: but | however | though ) \b | 但 | 然而 | 不过  # One mammal is a cow. But we want a bird.
""")
_NEGATION = verbose(r"""
      \b (?: not | never | neither | nor | cannot | wrong | incorrect | unlike | except | maybe | whether
           | eliminate | rule[ds]?[ ]out | consider | or ) \b | n't  # It is not C. Goose.
    | 不是 | 不对 | 不[应能选确] | 并非 | 排除 | 错 | 或 | \?        # 排除C. 鹅
""")
_SENTENCE_END = verbose(r"""
    \n | 。 | (?<!\b[a-z]) [.!] [ ]  # but not after a label, as in "C. Goose"
""")
_OPTION_LINE = verbose(r"""
    ^ [ *(-]{0,4} (?: option[ ] | 选项[ ]? )? ((?-i:[A-Z])) \*{0,2} (?: [.):、] | $ )  # - **A.** too small
""")
_NEW_CHOICE = verbose(r"""
    ^ (?! .{0,200} (?: option | choice | 选项 | 分析 | 解析 ) ) (?! [A-Z][.)] )
    (?: .{0,600} [^:*\s] [ ]? \n | .{0,600} \? [ ]? \n\n )  # Which gas is lightest?
    (?-i: A[.)、] (?P<first> .{1,400}? ) \s                 # A. Helium
          B[.)、] .{1,400} \n )                             # B. Hydrogen
""")


def _surveys_options(text: str) -> bool:
    """Whether a text that opens with a letter goes through the options, or lists several, instead of choosing."""
    labels = _OPTION_LINE.findall(text)
    return labels[:2] == ["A", "B"] or (len(set(labels[:2])) == 2 and len(labels) == len(text.splitlines()))


@dataclasses.dataclass
class _Reply:
    """Each way of reading yields what it finds, the weightiest first: a letter, or None where several are named."""

    text: str
    options: Sequence[str]

    def letter(self) -> str | None:
        ways = (self.marked, self.leading, self.lone, self.praised, self.favoured, self.quoted, self.asides)
        return next((letter for way in ways for letter in way()), None)

    def marked(self) -> Iterator[str | None]:
        answers = {found.start(): self._single(found) for found in self._marks() if not aside(self.text, found.start())}
        for mark in _MARKED_TEXT.finditer(self.text):
            if letter := self._named(mark):
                answers[mark.start()] = letter
        if answers:
            if correction := CORRECTION.search(self.text, max(answers)):
                yield from self.favoured(correction.start())
            yield answers[max(answers)]

    def asides(self) -> Iterator[str | None]:
        yield from map(self._single, reversed(self._marks()))

    def leading(self) -> Iterator[str | None]:
        if "\n" not in self.text and (letter := self._option_at(0)):
            yield letter
        found = _LEADING.match(self.text)
        if not found or not self._offered(found["letter"]):
            return
        if not _DISMISSED.match(self.text, found.end()) and not _surveys_options(self.text):
            if _CONCLUSION.match(self.text.rpartition("\n")[2]):  # it opened by going through some of the options
                yield from self.quoted()
            yield self._single(found)

    def lone(self) -> Iterator[str]:
        *_, previous, last = ["", *self.text.split("\n")]
        if (found := _LONE.fullmatch(last)) and self._offered(found["letter"]) and not _LONE.fullmatch(previous):
            yield found["letter"].upper()

    def praised(self) -> Iterator[str]:
        letters = {found["letter"] for found in _PRAISED.finditer(self.text) if self._offered(found["letter"])}
        if len(letters) == 1:
            yield letters.pop()

    def favoured(self, start: int = 0) -> Iterator[str]:
        for found in reversed(list(_FAVOURED.finditer(self.text, start))):
            if self._chooses(found) and not aside(self.text, found.start()) and (letter := self._single(found)):
                yield letter

    def quoted(self) -> Iterator[str]:
        """The one option that the reply's last sentence states, or else its first."""
        sentences = [part.strip() for part in _SENTENCE_END.split(self.text) if part.strip(" *")]
        several = len({letter for part in sentences for letter in self._labelled(part)}) > 1
        for sentence in sentences[-1:] + ([] if CORRECTION.search(self.text) else sentences[:1]):
            letters = set(self._labelled(sentence))
            if several and _OPTION_LINE.match(sentence):
                continue
            if len(letters) == 1 and not _NEGATION.search(self._without_option(sentence)):
                yield letters.pop()
            elif not letters and not _NEGATION.search(sentence) and not _CONTRAST.search(self.text):
                yield from self._stated(sentence)
        if len(sentences) == 1 and (found := _ODD_ONE.search(self.text)) and self._offered(found["letter"]):
            yield found["letter"]

    def _stated(self, sentence: str) -> Iterator[str]:
        copulas = list(_STATED_TEXT.finditer(sentence))[-MOST_TRIED:]
        letters = {letter for copula in copulas if (letter := self._option_at(copula.end(), sentence))}
        if len(letters) == 1:
            yield letters.pop()
        elif found := _STATED.search(sentence) or _TRAILING_LABEL.search(sentence):
            others = {label["letter"] for label in _LABEL.finditer(sentence, 1) if self._offered(label["letter"])}
            if others == {found["letter"]} and (found.re is _STATED or self._follows_its_text(sentence, found)):
                yield found["letter"]

    def _follows_its_text(self, sentence: str, label: Found) -> bool:
        lead = before(sentence, label.start())
        found = (quote for place in range(len(lead)) for quote in quotes(lead, place, self.options))
        return any(quote.letter == label["letter"] and quote.whole for quote in found)

    def _labelled(self, sentence: str) -> Iterator[str]:
        """The letters that are followed by their own option's text."""
        for label in _LABEL.finditer(sentence) if self.options else ():
            if any(quote.letter == label["letter"] for quote in quotes(sentence, label.end(), self.options)):
                yield label["letter"]

    def _without_option(self, sentence: str) -> str:
        """What a sentence says of the option that it ends with. "The one that is not a bird is" denies nothing."""
        for label in _LABEL.finditer(sentence):
            if any(q.letter == label["letter"] and q.whole for q in quotes(sentence, label.end(), self.options)):
                lead = sentence[: label.start()].rstrip(" *(:")
                return "" if lead.endswith(("is", "are", "的是", "为")) else lead
        return sentence

    def _offered(self, letter: str) -> bool:
        return letter.upper() in ascii_uppercase[: len(self.options) or USUAL_OPTIONS]

    def _single(self, found: Found) -> str | None:
        second = _SECOND.match(self.text, found.end())
        if second and self._offered(second["joined"] or second["listed"]):
            return None
        rest = _SENTENCE_END.split(self.text[found.start("letter") : found.end() + REACH], maxsplit=1)[0]
        choice = _OR.match(rest)
        rivals = set(self._labelled(rest[choice.end() :])) if choice else set()
        return None if rivals - {found["letter"]} else found["letter"].upper()

    def _marks(self) -> list[Found]:
        return [found for found in _MARKED.finditer(self.text) if self._chooses(found)]

    def _chooses(self, found: Found) -> bool:
        if not self._offered(found["letter"]) or denied(self.text, *found.span()):
            return False
        mentioned = found[0] == f"答案{found['letter']}"  # 答案A不对
        if (_DISMISSED if mentioned else _CALLED_WRONG).match(self.text, found.end()):
            return False
        line = found.start() + found[0].rfind("\n") + 1  # "Consider each answer:", and then the options
        return not ("\n" in found[0] and _surveys_options(self.text[line : line + 16 * REACH]))

    def _named(self, mark: Found) -> str | None:
        meant = self.options and not denied(self.text, *mark.span()) and not aside(self.text, mark.start())
        return self._option_at(mark.end()) if meant else None

    def _option_at(self, place: int, text: str | None = None) -> str | None:
        """The option whose text, without its letter, fills the clause here. What reads as a letter is a letter."""
        text = (text or self.text)[place : place + 4 * REACH].lstrip()
        label = _LEADING.match(text)
        if label and (_LONE.fullmatch(text.partition("\n")[0]) or label["letter"] in self._labelled(text[:REACH])):
            return None
        starts = [0, article.end()] if (article := _ARTICLE.match(text)) else [0]
        found = [quote for start in starts for quote in quotes(text, start, self.options) if quote.whole]
        longest = [quote for quote in found if quote.words == max(other.words for other in found)]
        return longest[0].letter if len(longest) == 1 and not (label and longest[0].words == 1) else None

    def new_questions(self) -> list[int]:
        """Where a question begins that is not the item's own."""
        unlabelled = (
            found
            for found in _NEW_CHOICE.finditer(self.text)
            if not any(quote.letter == "A" for quote in quotes(found["first"], 0, self.options))
        )
        return sorted(found.start() for found in (*NEW_QUESTION.finditer(self.text), *unlabelled))


def read_letter(reply: str, options: Sequence[str] = ()) -> str | None:
    """The letter last marked as the answer; else one that opens the reply, ends it, or alone is called correct; else
    that of the one option which the reply states. `options` are the item's `option_digests`; without them, A to D.
    """
    whole = _Reply(plain(reply).strip(), options)
    for start in whole.new_questions()[:MOST_TRIED]:
        head = _Reply(whole.text[:start].strip(), options)
        committed = [letter for way in (head.marked, head.leading, head.lone, head.favoured) for letter in way()]
        if committed or (head.letter() and _OPTION_LINE.search(whole.text, start)):
            return head.letter()
    return whole.letter()
