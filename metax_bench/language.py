"""Reports come in English and Chinese. Each sentence stands beside its translation."""

from enum import StrEnum


class Language(StrEnum):
    EN = "en"
    ZH = "zh"

    def __call__(self, english: str, chinese: str) -> str:
        """Choose the wording: `say("Model", "模型")`."""
        return chinese if self is Language.ZH else english
