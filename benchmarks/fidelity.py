"""The ladder, and how often each verdict comes, by resampling recordings. It prints the tables of fidelity.md.

python benchmarks/fidelity.py FOLDER [SEEDS]

benchmarks/fidelity_record.py fills FOLDER, and benchmarks/fidelity_met.py gives the same table for another test.
"another build.json" is optional: the reference recorded in the same way on another build of llama.cpp.
"""

import random
import sys
from collections import Counter
from pathlib import Path

import msgspec
from fidelity_record import FORMS, GREEDY

from metax_bench.suites.fidelity.answers import Answers
from metax_bench.suites.fidelity.distance import Answer, mean_kl, parting_rate, same_text, top_token_agreement
from metax_bench.suites.fidelity.verdict import judge

FOLDER, SEEDS = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 200
# Output tokens a target. The reference is asked twice, and both times count.
WITH_LOGPROBS, FROM_TEXT = (100, 300, 1000, 1920), (1000, 1920)


def recorded(name):
    return msgspec.json.decode((FOLDER / f"{name}.json").read_bytes(), type=list[Answer])


def drawn(answers, places, from_text):
    chosen = (
        msgspec.structs.replace(answers[place], logprobs=None) if from_text else answers[place] for place in places
    )
    return {str(item): answer for item, answer in enumerate(chosen)}


def verdicts(first, again, other, tokens, from_text):
    counts = Counter()
    for seed in range(SEEDS):
        places = random.Random(seed).choices(range(len(first)), k=tokens // (2 * GREEDY["max_tokens"]))
        reference = Answers(model="", first=drawn(first, places, from_text), again=drawn(again, places, from_text))
        counts[judge(reference, Answers(model="", first=drawn(other, places, from_text))).verdict] += 1
    return f"{counts['contradicted']} / {counts['established']}"


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def main():
    first, again = recorded("reference"), recorded("again")
    names = [name for name in ["again", *list(FORMS)[1:], "another build"] if (FOLDER / f"{name}.json").exists()]
    everything = range(len(first))
    reference = Answers(model="", first=drawn(first, everything, False))
    row("Change", "KL (95% interval)", "Same top token", "Parting rate", "Same reply")
    for name in names:
        gaps = list(reference.gaps_to(Answers(model="", first=drawn(recorded(name), everything, False))).values())
        kl, shares = mean_kl(gaps), (each(gaps).value for each in (top_token_agreement, parting_rate, same_text))
        row(name, f"{kl.value:.2g} ({kl.ci[0]:.2g} to {kl.ci[1]:.2g})", *(f"{share:.1%}" for share in shares))
    print(f"\nContradicted / established, of {SEEDS} seeds")
    budgets = [(tokens, False) for tokens in WITH_LOGPROBS] + [(tokens, True) for tokens in FROM_TEXT]
    row("Change", *(f"{tokens:,}{', text' if from_text else ''}" for tokens, from_text in budgets))
    for name in names:
        row(name, *(verdicts(first, again, recorded(name), *budget) for budget in budgets))


main()
