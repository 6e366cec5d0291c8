"""A finished run, as a tool's result."""

import re
from typing import TYPE_CHECKING

import msgspec

from metax_bench.config.settings import log_dir
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.folder import read_lines
from metax_bench.evidence.record import Attribution, Record
from metax_bench.evidence.summary import Measurement, Status
from metax_bench.report.document import Paragraph
from metax_bench.tools.base import Context, Result

if TYPE_CHECKING:
    from metax_bench.run.reporting import Run

MOST_MEASUREMENTS = 100  # the rest are in the folder's summary.json


class Measured(msgspec.Struct, kw_only=True):
    model: str
    status: Status
    attribution: Attribution
    flags: list[Flag]
    measurements: list[Measurement]
    folder: str
    seal_sha256: str | None


def result_of_run(run: "Run", context: Context, headline: str = "") -> Result:
    from metax_bench.report.files import opening

    context.calls += read_lines(run.folder.calls_file, Record)
    say, summary, folder = context.say, run.summary, context.shown(run.folder.path)
    main = [each for each in summary.measurements if not re.search(r"\.(min|max)$", each.name)]
    data = Measured(
        model=", ".join(run.folder.plan.models),
        status=summary.status,
        attribution=summary.attribution,
        flags=summary.flags,
        measurements=sorted(main, key=lambda each: each.group is not None)[:MOST_MEASUREMENTS],
        folder=folder,
        seal_sha256=run.seal_sha256,
    )
    seal = run.seal_sha256 or say("none, as the run is unfinished", "无，运行尚未完成")
    places = [
        say("Folder: ", "文件夹：") + folder,
        say("Seal to publish: ", "封印摘要（请公开）：") + seal,
        say("Log: ", "日志：") + context.shown(log_dir()),
    ]
    gist = " · ".join(filter(None, [data.model, summary.status, summary.attribution, headline, folder]))
    parts = [*opening(run.folder, summary), *map(Paragraph, places)]
    return Result(data, parts, gist, failed=summary.status != "completed")
