"""MMLU: 14,042 four-option questions in 57 subjects (Hendrycks et al. 2021, MIT licence)."""

import dataclasses

from metax_bench.config.datasets import Download
from metax_bench.suites.quality import standins
from metax_bench.suites.quality.cases import Published
from metax_bench.suites.quality.choice import Choice, content_digest

# The prompts are quoted as published, since other words would give other scores.
SIMPLE_EVALS = (
    "Answer the following multiple choice question. The last line of your response should be of the following format: "
    "'Answer: $LETTER' (without quotes) where LETTER is one of ABCD. Think step by step before answering.\n\n",
    "{question}\n\nA) {A}\nB) {B}\nC) {C}\nD) {D}",
)
AUTHORS = (
    "The following are multiple choice questions (with answers) about {subject}.\n\n",
    "{question}\nA. {A}\nB. {B}\nC. {C}\nD. {D}\nAnswer:",
)


@dataclasses.dataclass(kw_only=True)
class Mmlu(Choice):
    """MMLU: accuracy on 14,042 questions in 57 subjects, beside time and cost."""

    name = evaluator = "mmlu"
    stand_ins = standins.ENGLISH_CHOICES
    # The authors' own archive has no pinned address. This mirror has the same files.
    download = Download(
        "mmlu.zip",
        "https://raw.githubusercontent.com/hiyouga/LLaMA-Factory/65ea7a0d7c37e82f0b46f3808ec336604f18a5e9/evaluation/mmlu/mmlu.zip",
        "eee1e4fd79d8a5de2ffc46e1c0e53ae9add3f362e9f5a9bda31c46b08021184b",
        content_digest,
    )
    published = Published(
        download.sha256,
        14042,
        "f3600eec5cfce2ef91ea1e195b1c28fd42eced698a4a2d4479cc75e1b2a53361",
        "928beff14488e66587ce9fa9a485c1dad751e9fd1d9c5699b01e69a8a74392ad",
    )
    title = "MMLU", "MMLU"
    rule = (
        "The answer is the letter that the reply names; none is guessed. The authors "
        "compare the letters' probabilities, so these scores are not official. "
        "accuracy is the mean over questions, and macro_accuracy the mean over subjects; the authors report the first.",
        "答案取回复中明确给出的选项，从不猜测。作者比较的是各选项的概率，因此这些得分不是官方口径。"
        "accuracy 按题目平均，macro_accuracy 按科目平均；作者报告的是前者。",
    )

    def protocol(self) -> tuple[str, str, str]:
        if self.shots:
            return f"{self.shots}-shot, with the authors' prompt and a generated answer", *AUTHORS
        return "zero-shot chat, with the prompt of OpenAI's simple-evals", *SIMPLE_EVALS
