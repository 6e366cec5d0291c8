"""Reading numbers, letters and code out of replies as chat models write them."""

import gzip
import json
import math
import time
from decimal import Decimal
from itertools import combinations

import pytest
from common import ROOT
from hypothesis import given, settings, strategies as st

from metax_bench.analysis.scores import without_reasoning
from metax_bench.evidence.encoding import sha256
from metax_bench.suites.quality.answers import option_digests, read_letter, read_number, whole_number
from metax_bench.suites.quality.code import program
from metax_bench.suites.quality.gsm8k import authors_number
from metax_bench.suites.quality.humaneval import pass_at_k
from metax_bench.suites.quality.metrics import exact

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
    "分别是100，200": None,
    "Pages 10-20": None,
    "16-3": None,
    "The sizes are 1,2,3": None,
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
    "5/0": None,
    "The answer is 18 or 20.": None,
    "I cannot tell.": None,
    "": None,
    # A model that runs on, and one that only restates its question
    "#### 18\n\nQuestion: What is 3 + 4?\n#### 7": 18,
    "#### 18 Question: What is 3 + 4? #### 7": 18,
    "The answer is 18.\n\n**Problem 2:** Add 3 and 4.\n\\boxed{7}": 18,
    "答案：18\n\n问题：3加4等于几？\n答案：7": 18,
    "She makes $18.\n\nQ: What is 3 + 4?\nA: 7": 18,
    "#### 18\n\nTom has 3 pens and buys 4. How many has he?\n#### 7": 18,
    "Question: 9 eggs at $2?\n#### 18\nQuestion: 3 + 4?\n#### 7": 18,
    "Given: 9 eggs at $2\nQuestion: what do 9 eggs fetch?\n#### 18": 18,
    "#### 17\nWait, what is 9 * 2?\n#### 18": 18,
    # Answers that are not the model's own
    "The answer is 18. Some think the answer is 20.": 18,
    "The answer is 18. If she ate none, the answer would be 32.": 18,
    "正确答案是18，常见的错误答案是20。": 18,
    "If we round, the answer is 18 for 9 eggs.": 18,
    # Working
    "Answer: 9 eggs × $2 = $18": 18,
    "Answer: 9 eggs/day * $2 per egg = $18 a day, or so": 18,
    "Answer: (16 - 7) × 2 = 9 × 2 = 18": 18,
    "Answer: 2 × (16 - 7) = 18": 18,
    "Answer: 20 eggs - 2 eggs = 18 eggs": 18,
    "Answer: 9 eggs at $2 each = $18": 18,
    "答案：9个×2元=18元": 18,
    "#### 18 = 9 * 2": 18,
    "Answer: 18 (20 - 2 = 18, less 0 = 18)": 18,
    "Answer: 120 minutes = 2 hours": 120,
    "The answer is x = 18, in 3 steps": 18,
    r"\boxed{9 \times 2 = 18}": 18,
    r"\boxed{x = 18}": 18,
    "She makes $18 (9 × 2).": 18,
    "Answer: 16 - 3 - 4 = 9 eggs, so she makes 9 * 2 = $18.": 18,
    "Answer: 16 - 7 = 9 eggs.\nShe makes 9 * 2 = $18.": 18,
    "Answer: 9 * 2 = 18\nCheck: 18 / 2 = 9": 18,
    "Answer: 3 times 6 is 18": 18,
    "答案是 9 + 9，即 18": 18,
    "Answer: √16 = 4, in 2 steps": 4,
    "She makes 18 dollars, not 20.": 18,
    "是18元，而不是20元。": 18,
    "It rose from 10 to 18.": 18,
    "First, 16 - 7 = 9.\nQuestion: what do 9 eggs fetch?\n#### 18": 18,
    # Spellings
    "答案：四分之一": "0.25",
    r"\boxed{2\frac{1}{2}}": "2.5",
    r"\boxed{-2\tfrac12}": "-2.5",
    "#### 2 1/2 cups": "2.5",
    "It takes 2½ hours": "2.5",
    "答案：2又1/2": "2.5",
    "答案：4分之3": "0.75",
    "答案：7万": 70000,
    "答案：3万5千元": 35000,
    "答案：3万5": 35000,
    "共1亿2000万人": 120000000,
    "答案：1.2万亿": 1200000000000,
    "答案：5千克": 5,
    "答案是负5": -5,
    "答案是一百零八个。": 108,
    "答案是十八。": 18,
    "答案是一样的，都是18": 18,
    "1.5 million": 1500000,
    r"\boxed{1.5\text{ billion}}": 1500000000,
    "#### $70k": 70000,
    "#### 18m": 18,
    "#### 7 dozen": 7,
    r"\boxed{1.5 \times 10^{3}}": 1500,
    r"\boxed{90^\circ}": 90,
    "9 * 2 is hard. The answer is one hundred and twenty-five.": 125,
    "It is 18. The answer is one of those.": 18,
    "<answer>18</answer> from 9 eggs": 18,
    "The answer is 0.5 or 50%": "0.5",
    "It takes 120 minutes or 2 hours": 2,
    # Never a part
    **dict.fromkeys(
        [
            *(rf"9 eggs give \boxed{{{box}}}" for box in (r"3\sqrt{2}", r"\sqrt{2}", r"\frac{\pi}{2}", r"\pi", "5!")),
            *(rf"\boxed{{{box}}}" for box in ("2^{10}", "(3, 4)", "x + 1", "2x", r"3 \pm 1", r"\frac{1}{x}", "3:4")),
            *("18, 19 or 20", "Answer: 18, 19 or 20", "#### 18 eggs or 20 eggs", "答案：18或20", "答案是18、19、20"),
            *("2:00 pm", "#### 2:00 pm", "答案：2点30分", "It takes 2 hours 30 minutes", "#### 2024-01-05"),
            *("#### 9 * 2", "Answer: 9 eggs × $2", "It is 3√2", "答案：2π", "#### 5²", "答案：3倍根号2"),
            *("#### 18 to 20", "between 18 and 20.", "答案：18到20个", "#### 18~20"),
            *(r"\boxed{18} or \boxed{20}", r"\boxed{0.\overline{3}}", "Answer: 5 feet 6 inches", "答案：20多万"),
        ]
    ),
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
    "答案：B。不应选C，因为它错了。": "B",
    "B。不能选C。": "B",
    "答案是B。有人认为答案是C。": "B",
    "答案：B。如果温度升高，则应选C。": "B",
    "Answer: B … some think the answer is C, but it is wrong.": "B",
    "Answer: B. A tempting wrong answer is C.": "B",
    "Answer: B. I don't think the answer is C.": "B",
    "Some think the answer is C, but the answer is B.": "B",
    "Some think the answer is C, but B is correct.": "B",
    "If so, the answer is C.": "C",
    "The answer is C, but that is wrong.": None,
    "Answer: A. Wait, it should be C.": "C",
    "答案是A。不对，选B。": "B",
    "错误答案是A，正确的是B": "B",
    "这道题选B。": "B",
    "选B": "B",
    "答：B": "B",
    "答案不是A，而是B。": "B",
    "The answer is not A but B.": "B",
    "Answer: A is wrong, so B is correct": "B",
    "The answer is B. One might be tempted to say the answer is C.": "B",
    "综上所述，B选项最符合题意。": "B",
    '{"answer": "B"}': "B",
    "Neither A nor B is correct.": None,
    "答案：B\n\n2. 哪个是鸟（ ）\nA. 牛 B. 羊 C. 鹅 D. 马\n答案：C": "B",
    "Option A is correct for mammals only.\nQuestion: which lays eggs?\nAnswer: C": "C",
    "不选B": None,
    "说法错误的是B。": "B",
    "不正确的选项是B": "B",
    "答案：A。其余说法中正确的是B。": "A",
    "I'd go with B.": "B",
    "The bird is (C).": "C",
    "The bird is not C.": None,
    "Answer: B and I am sure": "B",
    "<answer>B</answer>": "B",
    "Answer: B\n\nQuestion: Which?\nA. x\nB. y\nAnswer: A": "B",
    "B\n\nWhich gas is lightest?\nA. Neon\nB. Argon\nC. Hydrogen\nD. Air\nAnswer: C": "B",
    "B\n\n题目：哪个最轻？\nA. 氖\nB. 氩\nC. 氢\nD. 氧\n答案是：C": "B",
    "Question: Which?\nA. x\nB. y\nAnswer: B": "B",
    "Answer: A or B\nQuestion: Which?\nAnswer: C": None,
}
ANIMALS = ["Cow", "C. elegans", "Goose", "A and B"]
WITH_OPTIONS = [
    (ANIMALS, "The animal that lays eggs is C. Goose.", "C"),
    (ANIMALS, "The animal that is not a mammal is **C) Goose**. It has feathers.", "C"),
    (ANIMALS, "I think (C) goose fits.", "C"),
    (ANIMALS, "A. Cow: no\nC. Goose: yes\nSo the animal is C. Goose", "C"),
    (ANIMALS, "Goose", "C"),
    (ANIMALS, "Answer: (C) Goose, not (A) Cow or (B) C. elegans", "C"),
    (ANIMALS, "One mammal is a cow. But the question wants a bird.", None),
    (ANIMALS, "Answer: Goose", "C"),
    (ANIMALS, "The animal that lays eggs is a goose.", "C"),
    (ANIMALS, "Eggs come from the goose (C).", "C"),
    (ANIMALS, "C. elegans", "B"),
    (ANIMALS, "The worm is C. elegans.", "B"),
    (ANIMALS, "Answer: A and B", "D"),
    (ANIMALS, "Answer: C", "C"),
    (ANIMALS, "It is not C. Goose.", None),
    (ANIMALS, "I would say C. Goose is wrong.", None),
    (ANIMALS, "It is A. Cow or C. Goose.", None),
    (ANIMALS, "Answer: Cow or Goose", None),
    (ANIMALS, "Answer: Cow, Goose", None),
    (ANIMALS, "A. Cow\nB. C. elegans\nC. Goose\nD. A and B", None),
    (ANIMALS, "Answer: Gooseberry", None),
    (["牛", "羊", "鹅", "马"], "会下蛋的动物是C. 鹅。", "C"),
    (["牛", "羊", "鹅", "马"], "会下蛋的是鹅。", "C"),
    (["牛", "羊", "鹅", "马"], "可以排除C. 鹅。", None),
    (["1", "-1", "1.5", "15"], "The answer is 1.5.", "C"),
    (["1", "-1", "1.5", "15"], "The answer is -1", "B"),
    (["B", "A", "O", "AB"], "Answer: B", "B"),
    (["AA", "Aa", "aa", "none"], "Answer: Aa", None),
    (["x", "y"], "Answer: C", None),
    (list("qrstuvwxyz"), "Answer: J", "J"),
    (list("qrstuvwxyz"), "Answer: I think so", None),
]


@pytest.mark.parametrize(("reply", "value"), NUMBERS.items())
def test_numbers(reply, value):
    assert read_number(reply) == (None if value is None else Decimal(value))


@pytest.mark.parametrize(("reply", "letter"), LETTERS.items())
def test_letters(reply, letter):
    assert read_letter(reply) == letter


@pytest.mark.parametrize(("options", "reply", "letter"), WITH_OPTIONS)
def test_letters_by_their_options(options, reply, letter):
    assert read_letter(reply, option_digests(options)) == letter


def test_stored_digests_of_options_keep_their_meaning():
    assert option_digests(["**Goose.**", "１.5 千克"]) == [f"1:{sha256('goose')[:8]}", f"3:{sha256('1.5 千 克')[:8]}"]


@pytest.mark.parametrize(
    "reply",
    [
        "[THINK]Rome?[/THINK]Paris",
        "Rome?[/THINK]Paris",
        "<seed:think>Rome?</seed:think>Paris",
        "◁think▷Rome?◁/think▷Paris",
        "<thinking>Rome?</thinking>\nParis",
        "<|begin_of_thought|>Rome?<|end_of_thought|><|begin_of_solution|>Paris<|end_of_solution|>",
        "<|channel|>analysis<|message|>Rome?<|end|><|start|>assistant<|channel|>final<|message|>Paris<|return|>",
        "analysisRome?assistantfinalParis",
        "Paris<think>Or Rome?</think>",
        "Paris<|im_end|>\n<|im_start|>user\nAnd Italy?<think>Hm.</think>Rome",
        "<think>Hm.</think>Paris\nQuestion: And Italy?\n<think>Hm.</think>Rome",
        "<think>Rome?</think><answer>Paris</answer>",
    ],
)
def test_every_kind_of_reasoning_and_running_on_is_left_out(reply):
    assert exact(without_reasoning(reply), "Paris").value
    assert not exact(without_reasoning(reply), "Rome").value


def test_reasoning_is_never_read():
    assert read_letter(without_reasoning("<think>A?</think>B")) == "B"
    assert without_reasoning("Answer: A</think>one<think>Answer: C</think>\nB") == "B"
    assert without_reasoning("<think>Answer: A") == without_reasoning("[THINK]Answer: A") == ""
    assert without_reasoning("Use a <reasoning> tag.") == "Use a <reasoning> tag."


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


PIECES = [
    *"ABab019.,/-$e*({})^=×:?\n 万千零十半½٣²",
    *("#### ", "Answer:", "答案", "选", "是", " is ", " or ", r"\boxed", r"\frac", "分之", " million", "one", " and "),
    *("\nQuestion:", "Goose", "Cow", "<think>", "</think>", "Wait", "if ", "\nA. "),
]


def read_all(text):
    text = without_reasoning(text)
    return read_letter(text), read_letter(text, option_digests(ANIMALS)), read_number(text)


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join) | st.text())
def test_any_text_gives_an_answer_or_none(text):
    *letters, value = read_all(text)
    assert set(letters) <= {None, *"ABCD"}
    assert value is None or value.is_finite()


@given(st.sampled_from([reply for reply, value in NUMBERS.items() if value]), st.integers(0, 999))
def test_running_on_changes_no_marked_number(reply, other):
    reply += f"\n#### {NUMBERS[reply]}"
    assert read_number(f"{reply}\n\nQuestion: What is {other} + 0?\n#### {other}") == read_number(reply)


@settings(max_examples=12, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join))
def test_a_model_stuck_in_a_loop_is_read_in_linear_time(loop):
    """Processor time, of a reply against one 16 times as long: quadratic time would be 256 times as much."""

    def cost(size):
        began = time.thread_time()
        read_all(loop * (size // len(loop)))
        return time.thread_time() - began

    assert cost(16_000) < 80 * cost(1_000) + 0.1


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
