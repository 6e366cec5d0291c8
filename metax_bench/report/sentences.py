"""Turning flags and findings into sentences, at the moment when they are shown."""

import contextlib
import string
from typing import Any

from msgspec.structs import replace

from metax_bench import plugins
from metax_bench.analysis.wording import WORDING as OF_CHECKS
from metax_bench.attribution.wording import WORDING as OF_ATTRIBUTION
from metax_bench.evidence.failures import servers_words
from metax_bench.evidence.flags import Finding, Flag
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Summary
from metax_bench.language import Language, Wording
from metax_bench.launch.wording import WORDING as OF_LAUNCH
from metax_bench.load.wording import WORDING as OF_LOAD
from metax_bench.report.layout import Layout, metric_name
from metax_bench.report.wording import WORDING
from metax_bench.text import number

SHARED_WORDINGS = WORDING, OF_LOAD, OF_CHECKS, OF_ATTRIBUTION, OF_LAUNCH
LONGEST_LIST = 6
_UNWORDABLE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)


class Sentences(string.Formatter):
    """Beside Python's own formats there are `number`, `share` and `money`, and for lists `sentences` and `clauses`."""

    def __init__(self, say: Language, own: Wording | None = None) -> None:
        self.say, self._wordings = say, (own or {}, *SHARED_WORDINGS)

    @classmethod
    def of(cls, plan: Plan, say: Language) -> "Sentences":
        return cls.of_evaluator(plan.provenance.evaluator, say)

    @classmethod
    def of_evaluator(cls, evaluator: str, say: Language) -> "Sentences":
        return cls(say, (plugins.optional("layouts", evaluator) or Layout).wording)

    def _word(self, code: str, params: dict[str, Any]) -> str:
        keys = f"{code}.{params.get('case')}", code
        templates = [wording[key] for wording in self._wordings for key in keys if key in wording]
        return self.vformat(self.say(*templates[0]), (), params)

    def format_field(self, value: Any, format_spec: str) -> str:
        say, (kind, _, detail) = self.say, format_spec.partition(" ")
        if isinstance(value, list):
            between = {"sentences": say(" ", ""), "clauses": say("; ", "；")}.get(kind, say(", ", "、"))
            entries = [self.format_field(entry, "") for entry in value]
            if (
                not kind and len(entries) > LONGEST_LIST and isinstance(value[0], dict)
            ):  # the flag's params have them all
                return between.join(entries[:2]) + say(f" and {len(entries) - 2} more", f"等 {len(entries)} 项")
            return between.join(entries)
        if isinstance(value, dict) and "evaluator" in value:
            quoted = Flag(value["code"], value.get("message", ""), value["params"])
            return Sentences.of_evaluator(value["evaluator"], say).flag(quoted).message
        if isinstance(value, dict):
            return self._word(value["code"], value["params"])
        if value is None or kind in ("number", "share"):
            return number(value, kind)
        if kind == "money":
            return f"{value:.8f}".rstrip("0").rstrip(".")
        if kind == "words":
            return f"（{words}）" if (words := servers_words(detail, value)) else ""
        return format(value, format_spec)

    def flag(self, flag: Flag) -> Flag:
        """One that a plug-in worded itself, or whose parameters do not fit, keeps its message."""
        with contextlib.suppress(*_UNWORDABLE):
            message = self._word(flag.code, flag.params).replace(".  ", ". ")  # where a list of sentences was empty
            return replace(flag, message=self.about(flag.params.get("target"), message))
        return replace(flag, message=flag.message or flag.code)

    def finding(self, finding: Finding) -> Finding:
        with contextlib.suppress(*_UNWORDABLE):
            return replace(finding, message=self.format_field(finding.params["basis"], "sentences"))
        return finding

    def claim(self, finding: Finding) -> str:
        with contextlib.suppress(*_UNWORDABLE):
            return self.about(finding.target, self._word(f"claim.{finding.code}", finding.params))
        return finding.code

    def term(self, kind: str, key: str, **params: Any) -> str | None:
        """What the wording calls a `name`, a `field` or the like. `turn_N` words every `turn_2`."""
        stem = key.rstrip(string.digits)
        for code in (key, f"{stem}N") if stem != key else (key,):
            with contextlib.suppress(LookupError):
                return self._word(f"{kind}.{code}", {"n": key[len(stem) :], **params})
        return None

    def measurement(self, name: str, unit: str) -> str:
        """A measurement's name for people. One that has no wording keeps its own."""
        say, parts = self.say, name.split(".")
        statistic = self.term("statistic", parts[-1]) if len(parts) > 1 else None
        parts = parts[:-1] if statistic else parts
        quoted = (plugins.optional("layouts", part) for part in parts[1:-1])  # as a study quotes its runs
        speakers = [self, *(Sentences(say, layout.wording) for layout in quoted if layout)]
        endings = (".".join(parts[start:]) for start in range(len(parts)))
        unit = next(filter(None, (speaker.term("unit", unit) for speaker in speakers)), unit)
        found = (speaker.term("name", ending, unit=unit) for ending in endings for speaker in speakers)
        if not (words := next(filter(None, found), None)):
            if not statistic:
                return name
            words = metric_name(parts[-1], say)
        words = f"{words}{say(', ', '，')}{statistic}" if statistic else words
        for part in reversed(parts[1:-1]):
            words = self.term("qualifier", part, words=words) or words
        return words

    def about(self, target: str | None, text: str) -> str:
        return f"{target}{self.say(': ', '：')}{text}" if target else text


def quotation(plan: Plan, flag: Flag) -> dict[str, Any]:
    """One run's flag as a parameter of another's. It names its evaluator, whose wording it needs."""
    unworded = Sentences.of(plan, Language.EN).flag(replace(flag, message="")).message == flag.code
    own_words = {"message": flag.message} if unworded else {}
    return {"evaluator": plan.provenance.evaluator, "code": flag.code, "params": flag.params, **own_words}


def worded(plan: Plan, summary: Summary, say: Language) -> Summary:
    """A summary in a language. Nothing is analysed again."""
    sentences = Sentences.of(plan, say)
    flags, findings = list(map(sentences.flag, summary.flags)), list(map(sentences.finding, summary.findings))
    return replace(summary, language=say, flags=flags, findings=findings)
