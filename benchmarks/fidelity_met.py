"""How often model-equality-testing rejects "the same model", on the recordings of benchmarks/fidelity_record.py.

pip install model-equality-testing transformers    # in an environment of its own: it needs PyTorch
python benchmarks/fidelity_met.py FOLDER [SEEDS]

It is used as its README shows: MMD with the Hamming kernel on code points, and a permutation test, here at 5%.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from model_equality_testing.algorithm import run_two_sample_test
from model_equality_testing.distribution import CompletionSample
from model_equality_testing.utils import pad_to_length, tokenize_unicode

FOLDER, SEEDS = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 40
SHAPES = {100: (2, 5), 300: (3, 10), 1000: (10, 10)}  # by output tokens: prompts, and samples of 10 tokens of each
PERMUTATIONS = 100


def recorded(file):
    texts = defaultdict(list)
    for reply in json.loads(file.read_bytes()):
        texts[reply["item"]].append(reply["text"])
    return list(texts.values())


def sample(pools, prompts, each, rng):
    texts = [text for prompt in prompts for text in rng.choice(pools[prompt], each, replace=False)]
    letters = pad_to_length(tokenize_unicode([text[:80] or " " for text in texts]), L=80)
    return CompletionSample(prompts=np.repeat(np.arange(len(prompts)), each), completions=letters, m=len(prompts))


def rejects(reference, other, shape, seed):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    prompts = rng.choice(len(reference), shape[0], replace=False)
    samples = (sample(pools, prompts, shape[1], rng) for pools in (reference, other))
    p, _ = run_two_sample_test(*samples, pvalue_type="permutation_pvalue", stat_type="mmd_hamming", b=PERMUTATIONS)
    return p < 0.05


torch.set_num_threads(1)
reference = recorded(FOLDER / "reference.sampled.json")
print(f"Rejected, of {SEEDS} seeds\n| Change |", " | ".join(f"{tokens:,}" for tokens in SHAPES), "|")
for file in sorted(set(FOLDER.glob("*.sampled.json")) - {FOLDER / "reference.sampled.json"}):
    counts = (
        sum(rejects(reference, recorded(file), shape, seed) for seed in range(SEEDS)) for shape in SHAPES.values()
    )
    print("|", file.name.removesuffix(".sampled.json"), "|", " | ".join(map(str, counts)), "|", flush=True)
