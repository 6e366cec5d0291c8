"""One hidden fact for its reader."""

from metax_bench.report.explanation import Line, Question, Questions, QuestionSource
from metax_bench.suites.quality.cases import Case
from metax_bench.suites.quality.explanation import ScoredExplainer
from metax_bench.suites.quality.needle.haystack import ROUGH_FRAME_TOKENS, TEMPLATES


def _outline(case: Case) -> Question:
    """The prompt, with a count in place of each stretch of random words."""
    room = max(0, case["length"] - ROUGH_FRAME_TOKENS)
    ahead = round(room * case["depth"] / 100)
    gap = "［……约 {:,} 个 token 的随机文字……］" if case["text"] == "zh" else " [… about {:,} tokens of random words …]"
    before, after = (gap.format(tokens) if tokens else "" for tokens in (ahead, room - ahead))
    return Question.of(TEMPLATES[case["text"]].format(before=before, code=case["expected"], after=after))


class NeedleQuestions(QuestionSource):
    def included(self) -> Questions:
        cases = self.folder.observation("cases", dict[str, Case]) or {}
        return {item: _outline(case) for item, case in cases.items()}


class NeedleExplainer(ScoredExplainer):
    columns = ("depth",)

    def cause(self, item: Line) -> str:
        if not item.get("refused"):
            return super().cause(item)
        return self.say(
            f"The server refused a prompt of {item['length']:,} tokens as too long, which counts as a miss. ",
            f"服务器认为 {item['length']:,} 个 token 的提示词过长而拒绝，计为未找到。",
        ) + self.error_of(self.records.call(item["call_id"]))

    def mistake(self, item: Line) -> str:
        say, code, depth, length = self.say, item["expected"], item["depth"], item["length"]
        named = item.get("answer")
        return say(
            f"The code {code} stood {depth}% of the way into {length:,} tokens. ",
            f"口令 {code} 位于 {length:,} 个 token 的 {depth}% 处。",
        ) + (
            say(f"The reply names {named}.", f"回复给出的是 {named}。")
            if named
            else say("The reply names no code.", "回复没有给出口令。")
        )
