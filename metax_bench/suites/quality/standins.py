"""Items of our own in the form of each benchmark, so that its suite runs offline on the simulator."""

import operator
from itertools import product

EXAMPLES = 5  # the first of each list serve as shots

_STORIES = (
    ("A shelf holds {} jars and a crate holds {}. How many jars are there?", "+", operator.add),
    ("A tank held {} litres, and {} leaked out. How many litres are left?", "-", operator.sub),
    ("A hall has {} rows of {} seats. How many seats has it?", "*", operator.mul),
)
_PAIRS = [(17 + 9 * step, 3 + 5 * step % 13) for step in range(EXAMPLES + 4)]

# Question, and worked answer.
WORD_PROBLEMS = [
    (story.format(a, b), f"{a} {sign} {b} = {solve(a, b)}\n#### {solve(a, b)}")
    for (a, b), (story, sign, solve) in product(_PAIRS, _STORIES)
]


def choice_questions(wording: str) -> dict[str, list[list[str]]]:
    """By subject: question, four options and the right letter."""
    subjects: dict[str, list[list[str]]] = {}
    for subject, (_, sign, solve) in zip(("sums", "differences", "products"), _STORIES, strict=True):
        for a, b in _PAIRS:
            options = [str(solve(a, b) + place - a % 4) for place in range(4)]
            row = [wording.format(f"{a} {sign} {b}"), *options, "ABCD"[a % 4]]
            subjects.setdefault(f"stand_in_{subject}", []).append(row)
    return subjects


ENGLISH_CHOICES = choice_questions("What is {}?")
CHINESE_CHOICES = choice_questions("{} 等于多少？")

_FUNCTIONS = (
    ("double_all", "Each number, doubled.", "[2 * x for x in xs]", [6, 2, 8]),
    ("spread", "The largest number less the smallest.", "max(xs) - min(xs)", 3),
    ("odd_ones", "The odd numbers, in order.", "[x for x in xs if x % 2]", [3, 1]),
    ("sum_of_squares", "The sum of the numbers' squares.", "sum(x * x for x in xs)", 26),
    ("descending", "The numbers from largest to smallest.", "sorted(xs, reverse=True)", [4, 3, 1]),
    ("steps", "The change from each number to the next.", "[b - a for a, b in zip(xs, xs[1:])]", [-2, 3]),
)
PROGRAMS = [
    {
        "task_id": f"StandIn/{place}",
        "prompt": f'def {name}(xs):\n    """{purpose}"""\n',
        "entry_point": name,
        "canonical_solution": f"    return {expression}\n",
        "test": f"def check(candidate):\n    assert candidate([3, 1, 4]) == {result}\n",
    }
    for place, (name, purpose, expression, result) in enumerate(_FUNCTIONS)
]

# Right replies to data/questions.csv, which stands in for a user's own questions.
OWN_REPLIES = {
    "Name the capital of France": "Paris.",
    "水的化学式是什么": "H2O",
    "How many minutes has a day?": "24 * 60 = 1,440",
    "一打鸡蛋有多少个": "一打是 12 个。",
    "Which port does HTTPS use": "It uses port 443.",
    "Give the point (3, 4) as a JSON object": '{"x": 3, "y": 4}',
}
