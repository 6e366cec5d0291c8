"""Reading numbers, letters and code out of replies as chat models write them."""

import gzip
import json
import math
from decimal import Decimal
from itertools import combinations

import pytest
from common import ROOT
from hypothesis import given, strategies as st

from metax_bench.analysis.scores import without_reasoning
from metax_bench.suites.quality.answers import read_letter, read_number, whole_number
from metax_bench.suites.quality.code import program
from metax_bench.suites.quality.gsm8k import authors_number
from metax_bench.suites.quality.humaneval import pass_at_k

NUMBERS = {
    "$29.00": 29,
    "It comes to $70,000.": 70000,
    "290": 290,
    "-29": -29,
    "So she has -$29 left, or $-29.": -29,
    "The change is −10 degrees.": -10,
    "#### 18": 18,
    "####18": 18,
    "#### $1,250.50": "1250.5",
    "#### **18** eggs\nI checked it 2 times.": 18,
    "**#### 18**": 18,
    "####\n18\n\nThat took 3 steps.": 18,
    "#### <18>": 18,
    "#### 18.\nAsk me 1 more.": 18,
    "#### 17\nWait, I misread it.\n#### 18": 18,
    "#### 9 * 2 = 18": 18,
    "#### 1. Count the eggs\n16 - 7 = 9\n#### 2. **Sell them**\n9 * 2 = 18": 18,
    "#### Step 1: count\nShe has 9.\n#### Step 2: sell\nShe makes 18.": 18,
    "#### Final Answer\n18 dollars from 9 eggs": 18,
    "#### The final answer is 18 after 2 days": 18,
    'I must put 18 after "####".': 18,
    r"\boxed{18} after 3 days": 18,
    r"$\boxed{\$70{,}000}$ in 2 years": 70000,
    r"\[ \boxed{70,\!000} \]": 70000,
    r"\boxed{70\,000}": 70000,
    r"\boxed{\text{18 eggs}} in 2 baskets": 18,
    r"\boxed{\dfrac{3}{4}}": "0.75",
    r"#### \(\boxed{18}\) for 9 eggs": 18,
    r"\boxed{25\%}": 25,
    "The answer is 18, since 9 eggs sell at 2 each.": 18,
    "**Answer:** $18 (9 eggs at $2)": 18,
    "The answer is: 9 × 2 = 18.": 18,
    "Answer: she sells 9 eggs and makes 18": 18,
    "She makes **$18** a day from 9 eggs.": 18,
    "**Step 2:** 9 * 2 = 18": 18,
    "答案是１８元，共9个。": 18,
    "所以她赚了18元。": 18,
    "分别是100，200": 200,
    "Pages 10-20": 20,
    "16-3": 3,
    "The sizes are 1,2,3": 3,
    "It costs 70 000 francs": 70000,
    "The area is 18 m^2.": 18,
    r"18 \text{ cm}^{2}": 18,
    "18 kg of CO2": 18,
    "It is .5": "0.5",
    "So it is...18": 18,
    "1.5e3": 1500,
    "18 dollars/day": 18,
    "Let us find the answer:\n1. She has 9 eggs.\n2. They fetch 18.": 18,
    "To get the answer:\n\n16 - 7 = 9\n9 * 2 = 18": 18,
    "Answer: 18\n3 + 4 = 7 were eaten": 18,
    "5/0": 0,
    "The answer is 18 or 20.": None,
    "I cannot tell.": None,
    "": None,
}
LETTERS = {
    "ANSWER: **B**\nLet me explain.": "B",
    "ANSWER: **B** Let me explain. A is wrong, and D is too.": "B",
    "答案：B": "B",
    "选项 (B) 3.3 MeV": "B",
    "Answer: A or B": None,
    "B": "B",
    "b": "B",
    " (B).": "B",
    "**B. Paris**": "B",
    "B) 3.3 MeV, not D": "B",
    "D. A and B": "D",
    "Answer: D. A and B": "D",
    "Answer: $B$": "B",
    "Answer: $LETTER": None,
    "**Answer:** B": "B",
    "**Answer**: (b)": "B",
    "### Answer\n\nB": "B",
    "Final answer: option C": "C",
    "The correct answer is:\n\n**C) Mitochondria**": "C",
    "The best choice is D because A fails.": "D",
    "The answer is A because B is wrong.": "A",
    "Answer: A, since B is too large": "A",
    "Answer: A\nB is a distractor.": "A",
    "Answer: A\nWait, no.\nAnswer: C": "C",
    "Answer: C\nThe answer is not A.": "C",
    r"The final answer is $\boxed{\text{B}}$": "B",
    r"\boxed{B}": "B",
    "Water boils at 100 C.\n\nB": "B",
    "Option A is wrong. Option C is correct.": "C",
    "A) too small\nB) too large\nC) fits\nD) no\n\nC": "C",
    "A) too small\nB) too large": None,
    "A. Paris\n\nWhy:\nA. is the capital\nB. is not": "A",
    "答案是：Ｂ": "B",
    "正确答案为 **C**。": "C",
    "【答案】D\n【解析】A项错误。": "D",
    "答案是B。选项A错误，答案A不对。": "B",
    "A项错误，B项正确。": "B",
    "A不符合题意，故选C。": "C",
    "答案：D、以上都对": "D",
    "C. 维生素A": "C",
    "B选项": "B",
    "答案：A、B": None,
    "答案：AB": None,
    "答案是A和C": None,
    "A. 水\nC. 火": None,
    "答案不是A": None,
    "选项A错误": None,
    "Answer: A, B, or C": None,
    "Answer: B/C": None,
    "Answer: (A) and (C)": None,
    "A\nC": None,
    "Consider each answer:\nA) too small\nB) fits\nSo B is correct.": "B",
    "Answer: B is not a mammal": "B",
    "B 北京": "B",
    "B细胞产生抗体": None,
    "Answer: D) B and C": "D",
    "Answer: C) B. F. Skinner": "C",
    "答案：A C": None,
    "Answer: E": None,
    "Answer: Both are wrong": None,
    "Answer: C++": None,
    "Answer: D.C. is the capital": None,
    "The answer is a matter of taste.": None,
    "Answer: A lesion of the nerve": None,
    "A good question! Vitamin D helps.": None,
    "B cells make antibodies.": None,
    "A 3.3 MeV photon is emitted.": None,
    "Based on the data, I cannot tell.": None,
    "": None,
}


@pytest.mark.parametrize(("reply", "value"), NUMBERS.items())
def test_numbers(reply, value):
    assert read_number(reply) == (None if value is None else Decimal(value))


@pytest.mark.parametrize(("reply", "letter"), LETTERS.items())
def test_letters(reply, letter):
    assert read_letter(reply) == letter


def test_reasoning_is_never_read():
    assert read_letter(without_reasoning("<think>A?</think>B")) == "B"
    assert without_reasoning("Answer: A</think>one<think>Answer: C</think>\nB") == "B"
    assert without_reasoning("<think>Answer: A") == ""


def test_the_authors_rule_takes_the_first_mark_as_text():
    replies = ["#### 1,000", "#### 18.", "#### 18.00", "#### $18", "####18", "#### -3\n#### 4"]
    assert [authors_number(reply) for reply in replies] == ["1000", "18.", "18.00", None, None, "-3"]


@given(
    st.decimals(-(10**12), 10**12, places=2),
    st.sampled_from(["{}", "{:,}", "${:,}"]),
    st.sampled_from(
        ["#### {}", "3 + 4 gives {}.", r"\boxed{{{}}} in 2 steps", "答案：{}元，共3步", "**{}** in 2 days"]
    ),
)
def test_any_value_is_read_back(value, spelling, sentence):
    assert read_number(sentence.format(spelling.format(value))) == whole_number(spelling.format(value)) == value


@given(st.lists(st.sampled_from([*"ABab01.,/-$e*({^\n ", "#### ", "Answer:", "答案", r"\boxed", " or ", "٣", "²"])))
def test_any_text_gives_an_answer_or_none(pieces):
    text = "".join(pieces)
    assert read_letter(text) in (None, "A", "B")
    assert (value := read_number(text)) is None or value.is_finite()


@given(st.integers(1, 8).flatmap(lambda n: st.tuples(st.just(n), st.integers(0, n), st.integers(1, n))))
def test_pass_at_k_is_the_share_of_draws_with_a_pass(sizes):
    n, passed, k = sizes
    draws = [min(draw) < passed for draw in combinations(range(n), k)]
    assert math.isclose(pass_at_k(n, passed, k), sum(draws) / len(draws), abs_tol=1e-12)


PROMPT = 'import math\n\n\ndef twice(x):\n    """Double it."""\n'
WHOLE = "def twice(x):\n    return 2 * x"
CODE = [
    WHOLE,
    f"```python\n{WHOLE}\n```",
    f"```Python\r\n{WHOLE}\r\n```".replace("):\n", "):\r\n"),
    f"Here you are: ```py\n{WHOLE}```\nEnjoy!",
    f"~~~\n{WHOLE}\n~~~",
    f"```python\n{WHOLE}",
    f"{WHOLE}\n```",
    f"Here is the function:\n\n{WHOLE}\n\nIt doubles x, as you asked.\n\nAnything else?",
    "1. Like so:\n   ```python\n   def twice(x):\n       return 2 * x\n   ```",
    f"```bash\npip install nothing\n```\n```python\n{WHOLE}\n```\nUse:\n```python\nprint(twice(input()))\n```",
    f"```python\ndef twice(x):\n    return x\n```\nSorry:\n```python\n{WHOLE}\n```",
    "```python\ndef add(a, b):\n    return a + b\n```\n```python\ndef twice(x):\n    return add(x, x)\n```",
    f"```python\nfrom __future__ import annotations\n{WHOLE}\n```",
    f"```python\n{WHOLE}\n\nif __name__ == '__main__':\n    input()\n```",
    "```python\ndef twice(x):\n\treturn math.floor(2 * x)\n```",
    "    y = 2 * x\n    return y",
    "y = 2 * x\n    return y",
    "if x:\n        x *= 2\n    return x",
    "if x:\n    return 2 * x",
    "```python\ny = 2 * x\nreturn y\n```",
]


@pytest.mark.parametrize("reply", CODE)
def test_code_is_found(reply):
    names = {}
    exec(program(reply, PROMPT, "twice"), names)
    assert names["twice"](21) == 42


@pytest.mark.parametrize("reply", ["", "Sorry", "I cannot return any code."])
def test_a_reply_without_the_function_has_no_code(reply):
    assert program(reply, PROMPT, "twice") is None


@given(st.lists(st.sampled_from(["```", "python", "\n", "    ", "def twice(x):", "return x", "(", "\0", "'\\d'"])))
def test_any_text_gives_a_program_that_holds_the_prompt_or_none(pieces):
    assert PROMPT in (program("".join(pieces), PROMPT, "twice") or PROMPT)


SHARED = ROOT.parent / "shared/data"


@pytest.mark.skipif(not SHARED.is_dir(), reason="the benchmarks' data is not here")
def test_the_authors_own_answers_are_read():
    for line in (SHARED / "gsm8k/test.jsonl").read_bytes().splitlines():
        answer = json.loads(line)["answer"]
        assert read_number(answer) == int(answer.rpartition("#### ")[2].replace(",", ""))
    for line in gzip.decompress((SHARED / "humaneval/HumanEval.jsonl.gz").read_bytes()).splitlines():
        task = json.loads(line)
        for body in (task["canonical_solution"], task["canonical_solution"].strip()):
            compile(program(body, task["prompt"], task["entry_point"]), "program", "exec")
