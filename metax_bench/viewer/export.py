"""The viewer as a static site: the first page, and every page that it leads to."""

import re
from collections import deque
from pathlib import Path

from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import json_sha256, write_file
from metax_bench.language import Language
from metax_bench.viewer.pages import PAGES, answer
from metax_bench.viewer.questions import QuestionFinder
from metax_bench.viewer.request import PageRequest, Query
from metax_bench.viewer.runs import ListedRun, RunIndex


def export(
    index: RunIndex, site: Path, language: Language = Language.EN, finder: QuestionFinder | None = None
) -> list[ListedRun]:
    """Write a site into a new folder, and return its runs. It opens in `language`, and has the other too.

    Without a `finder`, it has only those questions that the runs' own folders hold.
    """
    finder = finder or QuestionFinder(withheld=True)
    runs = index.runs()
    if not runs:
        raise SettingsError("There is no run to export. Name a run's folder, or a folder of runs.")
    if site.exists() and (not site.is_dir() or any(site.iterdir())):
        raise SettingsError(f"{site} is not an empty folder, and nothing is overwritten. Name a new folder.")
    if any(site.resolve().is_relative_to(run.folder.path) for run in runs):
        raise SettingsError(f"{site} lies inside a run's own folder. Name a folder outside it.")
    named: set[str] = set()
    waiting: deque[tuple[str, str, Query]] = deque()

    def address(page: str, query: Query) -> str:
        """A file's name. The words in it are for people; the digest keeps it apart from every other."""
        words = re.findall("[a-z0-9]+", f"{page} {query.get('run', '')} {query.get('name', '')}".lower())
        name = f"{'-'.join(words)[:80]}-{json_sha256([page, query])[:12]}.{PAGES[page][1]}"
        if (page, query) == ("runs", {"lang": language}):
            name = "index.html"
        if name not in named:
            named.add(name)
            waiting.append((name, page, query))
        return name

    address("runs", {"lang": language})
    for run in runs:
        run.state(wait=True)
    while waiting:
        name, page, query = waiting.pop()  # depth first, while a run's lines are still indexed
        say = Language(query.pop("lang", language))
        write_file(site / name, answer(PageRequest(index, page, query, say, address, live=False, finder=finder))[2])
    return runs
