"""Seeded text of roughly a chosen length, for a server whose counts cannot be fitted.

It is made of words and characters so common that a tokenizer made for their language should give each one
token. They are drawn at random, so neighbours seldom merge into one.
"""

import random
from functools import cache
from typing import Literal

Text = Literal["zh", "en", "mixed"]

ENGLISH = """
time year people way day thing world life hand part child eye place work week case point number group fact water
room area money story month book word side kind head house friend hour game line end city name team idea body door
art music paper tree river road table light night morning garden window field stone bird fish rain snow wind sea
good new first last long great little old big high small large next early young green blue warm cold clear quiet
make know take see come think look want give use find tell ask feel try leave call keep begin help talk turn start
show hear play run move live bring write sit stand learn read grow open walk build the of and to in for on with
"""
CHINESE = (
    "的一是在不了有和人这中大为上个我以要他时来用们生到作地于出就分对成会可发年动同工也能下过子说产种面而方后多定行学"
    "所得经十三之进着等部度家电力里如水化高自二理起小物现实加量都两体机当使点从业本去把好应开它合还因由其些然前外天四"
    "日那事平形相全表间样与关各重新线内数正心你明看原又么比或但质气第向道此变条只没结解问意建月山花风雨书路河星春秋"
)
_UNITS = {"en": [f" {word}" for word in ENGLISH.split()], "zh": list(CHINESE)}
_STOPS = {"en": ".", "zh": "。"}
SENTENCE_TOKENS = 16
SENTENCES = 2048

# Without a task that has no early end, most models would reply to random words in a line or two.
TASKS = {"en": " Ignore the words above, and write a very long story.", "zh": "忽略上文，写一个很长的故事。"}
TASK_TOKENS = 12


@cache
def _sentences(text: Text) -> tuple[list[list[str]], list[str]]:
    """Drawing whole sentences makes a prompt of 32,000 tokens in a fraction of a millisecond."""
    chance, scripts = random.Random(text), ["zh", "en"] if text == "mixed" else [text]
    tokens = [
        [*chance.choices(_UNITS[script], k=SENTENCE_TOKENS - 1), _STOPS[script]]
        for script in scripts * (SENTENCES // len(scripts))
    ]
    return tokens, ["".join(sentence) for sentence in tokens]


def prose(tokens: int, text: Text, seed: str) -> str:
    """Text of about so many tokens. With one seed, a shorter text is the beginning of a longer one."""
    split, joined = _sentences(text)
    whole, rest = divmod(max(tokens, 0), SENTENCE_TOKENS)
    *chosen, last = random.Random(seed).choices(range(SENTENCES), k=whole + 1)
    return "".join([*map(joined.__getitem__, chosen), *split[last][:rest]])
