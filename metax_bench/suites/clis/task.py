"""A classification task: its cases, and the one prompt that every provider gets for each."""

import dataclasses
import json
from pathlib import Path
from typing import Any, NamedTuple

from metax_bench.config.rows import Row, read_rows
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import json_sha256, sha256
from metax_bench.suites.clis.trial import label_key

INSTRUCTION = "Classify the text below by choosing the one label that fits it best."
TEMPLATE = "{instruction}\nReply with one JSON object that fits this schema, and nothing else:\n{schema}\n\n<text>\n{text}\n</text>"
SHIPPED_TASK = "data/triage.csv"
COLUMNS = {
    "text": ("input", "question", "文本"),
    "label": ("expected", "answer", "标签"),
    "id": ("编号",),
}


class LabelledText(NamedTuple):
    name: str
    text: str
    label: str


@dataclasses.dataclass
class Task:
    cases: list[LabelledText]
    labels: list[str]
    instruction: str

    @property
    def schema(self) -> dict[str, Any]:
        return {"type": "object", "properties": {"label": {"enum": self.labels}}, "required": ["label"]}

    def prompt(self, text: str) -> str:
        return TEMPLATE.format(
            instruction=self.instruction, schema=json.dumps(self.schema, ensure_ascii=False), text=text
        )

    def hashes(self) -> dict[str, str]:
        return {
            "texts_sha256": json_sha256([case.text for case in self.cases]),
            "labels_sha256": json_sha256([case.label for case in self.cases]),
            "prompt_sha256": sha256(self.prompt("{text}")),
            "schema_sha256": json_sha256(self.schema),
        }


def _cell(row: Row, column: str, default: object = None) -> str:
    value = row.values.get(column, default)
    if isinstance(value, list | dict):
        raise SettingsError(f"{row.where}: the {column} is a list or an object. Give one text or number.")
    return (value if isinstance(value, str) else json.dumps(value)).strip()


def read_task(path: Path, instruction: str, limit: int | None = None) -> Task:
    """The labels are those of the whole file. Each is spelt as where it first occurs."""
    cases: dict[str, LabelledText] = {}
    labels: dict[str, str] = {}
    for number, row in enumerate(read_rows(path, COLUMNS, required=("text", "label")), start=1):
        name, label = _cell(row, "id", number), " ".join(_cell(row, "label").split())
        if name in cases:
            raise SettingsError(f"{row.where}: the id {name!r} is used twice. Give each case its own.")
        cases[name] = LabelledText(name, _cell(row, "text"), labels.setdefault(label_key(label), label))
    if len(labels) < 2:
        raise SettingsError(f"{path} has only one label, so there is nothing to choose. Add cases with another.")
    return Task(list(cases.values())[:limit], [labels[key] for key in sorted(labels)], instruction)
