"""Replies in the form that the scored suites ask for. Only stand-in items are known; the rest is guessed."""

import random
import re

from metax_bench.suites.quality import standins

SKILL = {"sim-fast": 0.6, "sim-large": 0.8, "sim-reasoning": 0.9}  # the share of known items answered rightly
RECALL_TOKENS = 4000

_FACT = re.compile(r"(?:The passcode of the blue gate is |蓝色大门的口令是)([0-9]{6})")
_KNOWN = {
    **dict(standins.WORD_PROBLEMS),
    **{row[0]: f"Answer: {row[-1]}" for rows in standins.ENGLISH_CHOICES.values() for row in rows},
    **{row[0]: f"答案是：{row[-1]}" for rows in standins.CHINESE_CHOICES.values() for row in rows},
    **{task["prompt"]: f"```python\n{task['prompt']}{task['canonical_solution']}```" for task in standins.PROGRAMS},
    **standins.OWN_REPLIES,
}


def _guess(prompt: str, chance: random.Random) -> str | None:
    if "Verdict: correct" in prompt:
        return f"This verdict is simulated.\nVerdict: {chance.choice(['correct', 'incorrect'])}"
    if prompt.endswith('"####".'):
        return f"This is a simulated guess.\n#### {chance.randrange(100)}"
    if "\nD) " in prompt or "\nD. " in prompt:
        return f"{'答案是：' if prompt.endswith('答案是：') else 'Answer: '}{chance.choice('ABCD')}"
    if prompt.startswith("Read the following function signature"):
        return "```python\n    return None\n```"
    return None


def _passcode(model: str, prompt: str, fact: re.Match[str], chance: random.Random) -> str:
    """Recall fades in a long prompt, and first in its middle."""
    tokens = len(prompt) / (5 if prompt.isascii() else 1)
    from_the_ends = 1 - abs(2 * fact.start() / len(prompt) - 1)
    strain = tokens * (0.4 + from_the_ends) * (1 - SKILL.get(model, 0.5)) / RECALL_TOKENS
    return fact[1] if strain < 1 + chance.random() else "I cannot tell."


def reply(model: str, prompt: str) -> str | None:
    """The same reply each time for the same model and prompt; None if this is no scored suite's prompt."""
    chance = random.Random(f"{model}\n{prompt}")
    if fact := _FACT.search(prompt):
        return _passcode(model, prompt, fact, chance)
    known = [question for question in _KNOWN if question in prompt and "Verdict: correct" not in prompt]
    if not known:
        return _guess(prompt, chance)
    if (draw := chance.random()) < SKILL.get(model, 0.5):
        return _KNOWN[max(known, key=prompt.rfind)]  # the question that follows the shots
    return (draw < 0.93 and _guess(prompt, chance)) or "I cannot tell."
