"""Reports come in English and Chinese. Each sentence stands beside its translation."""

from collections.abc import Mapping
from enum import StrEnum

from metax_bench.errors import SettingsError

# By a flag's code, or by CODE.CASE: its English and its Chinese, with places for its parameters as in `str.format`.
Wording = Mapping[str, tuple[str, str]]


class Language(StrEnum):
    EN = "en"
    ZH = "zh"

    def __call__(self, english: str, chinese: str) -> str:
        """Choose the wording: `say("Model", "模型")`."""
        return chinese if self is Language.ZH else english


def simulated_mark(say: Language, simulated: bool) -> str:
    """What follows the name of anything that holds simulated numbers."""
    return say(" (simulated)", "（模拟）") if simulated else ""


def language_of(code: str) -> Language:
    if code not in tuple(Language):
        raise SettingsError(f"The language is {code!r}. Give {' or '.join(Language)}.")
    return Language(code)
