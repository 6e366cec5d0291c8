"""What MMLU and CMMLU share: a CSV file of four-option questions for each subject, in folders `dev` and `test`."""

import csv
import dataclasses
import io
import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from metax_bench.analysis.scores import Score
from metax_bench.config.datasets import Download, Files, is_collection, read_files, text_of
from metax_bench.config.options import as_list, option
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import json_sha256, sha256
from metax_bench.report.explanation import Question
from metax_bench.suites.quality import standins
from metax_bench.suites.quality.answers import option_digests, read_letter
from metax_bench.suites.quality.cases import Origin, read_options, save_options
from metax_bench.suites.quality.grading import Line, answers
from metax_bench.suites.quality.suite import Item, Items, Scored, user

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence
    from metax_bench.load.job import Job

Subjects = dict[str, list[list[str]]]  # each row is a question, four options and a letter

_SUBJECT_FILES = r"(?:dev|test)/[^/.][^/]*\.csv"
_FIELDS = ("question", "A", "B", "C", "D", "answer")


def _digest(files: Files) -> str:
    """What `sha256sum data/dev/*.csv data/test/*.csv | sha256sum` gives, however the files were packed."""
    return sha256("".join(f"{sha256(content)}  data/{name}\n" for name, content in files.items()))


def content_digest(path: Path) -> str:
    return _digest(read_files(path, _SUBJECT_FILES))


def _rows(content: bytes, name: str) -> list[list[str]]:
    """CMMLU's files have a header and number their rows; MMLU's do neither."""
    reader, rows = csv.reader(io.StringIO(text_of(content, name)), strict=True), []
    try:
        for cells in reader:
            while cells and not cells[-1].strip():
                cells.pop()
            if cells and tuple(cell.strip().lower() for cell in cells[-6:]) != tuple(map(str.lower, _FIELDS)):
                if len(cells) not in (6, 7) or cells[-1] not in tuple("ABCD") or not cells[-6].strip():
                    raise csv.Error("it is not a question, four options and a letter from A to D")
                rows.append(cells[-6:])
    except csv.Error as error:
        cure = "Give the authors' files unchanged. For other data, use run custom."
        raise SettingsError(f"{name}, line {reader.line_num}: {error}. {cure}") from None
    return rows


def _split(files: Files, split: str) -> Subjects:
    names = (name for name in files if name.startswith(f"{split}/"))
    return {Path(name).stem.removesuffix(f"_{split}"): _rows(files[name], name) for name in names}


def letter_score(reply: str, expected: str, options: Sequence[str] = ()) -> Score:
    """The reply chooses the expected letter. `options` are the item's `option_digests`."""
    letter = read_letter(reply, options)
    return Score(letter == expected, letter) if letter else Score(None)


@dataclasses.dataclass(kw_only=True)
class Choice(Scored):
    download: ClassVar[Download]
    stand_ins: ClassVar[Subjects]

    shots: int = option(0, "Solved examples before each question: up to 5 of its subject.", least=0)
    subject: tuple[str, ...] = option((), "Ask only these subjects, as anatomy,virology. Default: all.")

    def __post_init__(self) -> None:
        super().__post_init__()
        given = (name for names in self.subject for name in as_list(re.sub("[，、]", ",", names)))
        self.subject = tuple(sorted(set(map(self.subject_key, given))))

    def subject_key(self, name: str) -> str:
        """A subject as its file is named, but in lower case."""
        return re.sub("[ -]", "_", name.lower())

    def eligible(self, items: list[Item]) -> list[Item]:
        keys = {group: self.subject_key(group) for group in {item.case["group"] for item in items}}
        if unknown := next((name for name in self.subject if name not in keys.values()), None):
            raise SettingsError(f"{self.name} has no subject {unknown!r} here. Choose from: {', '.join(sorted(keys))}.")
        return [item for item in items if not self.subject or keys[item.case["group"]] in self.subject]

    @abstractmethod
    def protocol(self) -> tuple[str, str, str]:
        """Its name, the opening of each prompt, and the form of a question. A shot adds its letter to that."""

    @classmethod
    def score(cls, reply: str, expected: str) -> Score:
        return letter_score(reply, expected)

    @classmethod
    def grade(cls, evidence: "Evidence") -> Iterator[Line]:
        options = read_options(evidence.folder)
        for answer in answers(evidence):
            score = letter_score(answer.text, answer.case["expected"], options.get(answer.item, ()))
            yield answer.line(f"{cls.name}.{cls.headline}", score)

    def prepare(self, job: "Job") -> None:
        super().prepare(job)
        save_options(job.folder, {item.name: option_digests(self._rows[item.name][1:-1]) for item in self._items})

    def question(self, item: Item) -> Question:
        text, *options, _ = self._rows[item.name]
        return Question.of(text, options)

    def subject_name(self, subject: str) -> str:
        return subject.replace("_", " ")

    def load(self, stand_in: bool) -> Items:
        origin: Origin
        if stand_in:
            dev = {subject: rows[: standins.EXAMPLES] for subject, rows in self.stand_ins.items()}
            test = {subject: rows[standins.EXAMPLES :] for subject, rows in self.stand_ins.items()}
            digest, origin = json_sha256(self.stand_ins), "stand-in"
        else:
            files = self._files(self.data or self.download.path())
            dev, test, digest = _split(files, "dev"), _split(files, "test"), _digest(files)
            origin = "published" if digest == self.download.sha256 else "altered"
        protocol, opening, form = self.protocol()
        self._rows = {f"{name}/{place}": row for name, rows in test.items() for place, row in enumerate(rows)}
        items = []
        for subject, rows in test.items():
            if len(examples := dev.get(subject, [])[: self.shots]) < self.shots:
                raise SettingsError(f"--shots is {self.shots}, but {subject} has only {len(examples)} examples in dev.")
            start = opening.format(subject=self.subject_name(subject)) + "".join(self._shot(form, r) for r in examples)
            items += [
                Item(f"{subject}/{place}", [user(start + _fill(form, row))], {"expected": row[-1], "group": subject})
                for place, row in enumerate(rows)
            ]
        if not items:
            raise SettingsError(f"{self.data} holds no test/SUBJECT.csv. Give --data the authors' archive or folder.")
        return Items(
            items=items,
            sha256=digest,
            origin=origin,
            published=self.shots in (0, 5),
            scaffold={"protocol": protocol, "template": opening + form, "shots": self.shots},
            scores=["accuracy", "macro_accuracy"],
        )

    def _files(self, path: Path) -> Files:
        files = read_files(path, _SUBJECT_FILES)
        return files if is_collection(path) else {f"test/{name}": content for name, content in files.items()}

    def _shot(self, form: str, row: list[str]) -> str:
        return f"{_fill(form, row)}{' ' if form.endswith(':') else ''}{row[-1]}\n\n"


def _fill(form: str, row: list[str]) -> str:
    return form.format(**dict(zip(_FIELDS, row, strict=True)))
