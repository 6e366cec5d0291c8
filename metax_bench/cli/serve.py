"""`metax-bench serve`."""

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from metax_bench.cli.parsing import invoke
from metax_bench.config.settings import project_root, shown
from metax_bench.errors import SettingsError
from metax_bench.language import Language
from metax_bench.text import one_line


def _give_way() -> None:
    """A benchmark on this machine comes first."""
    import psutil

    with contextlib.suppress(psutil.Error):  # it may be lower already
        psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10))


def serve(
    *folders: Path,
    port: int = 8787,
    lang: Literal["en", "zh"] | None = None,
    data: tuple[Path, ...] = (),
    export: Path | None = None,
    publish_questions: bool = False,
) -> int:
    """View runs in a browser until Ctrl-C, or export them as a static site. No run is changed.

    Args:
        folders: Runs, or folders that hold runs. Default: reports/.
        port: The port on 127.0.0.1. With 0, any free one.
        lang: The language that pages open in. Default: the browser's, and English in an export.
        data: A file of questions that a run asked; repeat it for several. Default: look for them by their digest.
        export: Write a site for publishing into this new folder, and serve nothing.
        publish_questions: Put the questions into the export. Default: only those that a run's folder holds.
    """
    from metax_bench.viewer.questions import QuestionFinder
    from metax_bench.viewer.runs import RunIndex

    for folder in folders:
        if not folder.is_dir():
            raise SettingsError(f"{folder} is not a folder. Name a run's folder, or a folder of runs.")
    index = RunIndex(folders or [project_root() / "reports"])
    if publish_questions and not export:
        raise SettingsError(
            "--publish-questions is for --export. A served page always shows the questions that are found."
        )
    if export and data and not publish_questions:
        raise SettingsError("An export leaves the questions out. To publish those of --data, add --publish-questions.")
    finder = QuestionFinder([path.absolute() for path in data], withheld=bool(export) and not publish_questions)
    if data:
        finder.check(index.runs())
    if export:
        from metax_bench.viewer.export import export as write_site

        for run in write_site(index, export, Language(lang or "en"), finder):
            lacking = publish_questions and not run.damage and finder.find(run).lack
            print(
                f"{run.state():9} {run.name}{' (its questions were not found: give --data)' if lacking else ''}",
                file=sys.stderr,
            )
        print(shown(export / "index.html"))
    else:
        from aiohttp import web

        from metax_bench.load.process import listen
        from metax_bench.viewer.server import application

        listener = listen(port)
        print(f"http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
        print(one_line(f"Showing {', '.join(map(shown, index.folders))}. Ctrl-C stops."), file=sys.stderr)
        app = application(index, Language(lang) if lang else None, finder.data)
        _give_way()
        web.run_app(app, sock=listener, print=None, access_log=None, shutdown_timeout=0.1)
    return 0


def main(arguments: Sequence[str]) -> int:
    return invoke(serve, "serve", arguments)
