"""Trials of the stopwatch, as their notebook holds and publishes them."""

import dataclasses
import shutil
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import msgspec
import pandas as pd

from metax_bench.config.options import as_list
from metax_bench.config.settings import shown
from metax_bench.diagnostics.calibration import Trial, trial
from metax_bench.diagnostics.stopwatches import PEERS, Tool, our_tool
from metax_bench.errors import MetaXError, SettingsError
from metax_bench.evidence.encoding import read_json, timestamp, write_file
from metax_bench.language import Language
from metax_bench.notebook.figures import follow, pictures
from metax_bench.notebook.parameters import locate
from metax_bench.notebook.publishing import Figures, new_edition

TRIALS = "trials.json"

_folders: dict[str, Path] = {}


@dataclasses.dataclass
class Calibration:
    folder: Path
    own: bool = False
    language = Language.EN
    attribution = "simulated"

    @property
    def trials(self) -> list[Trial]:
        return read_json(self.folder / TRIALS, list[Trial])

    @property
    def identity(self) -> object:
        return self.trials

    def __repr__(self) -> str:
        return f"{len(self.trials)} trials against the simulator, in {shown(self.folder)}"

    @classmethod
    def open(cls, folder: Path | str, own: bool = False) -> "Calibration":
        if not (locate(folder) / TRIALS).is_file():
            raise SettingsError(f"{folder} is not a calibration's folder: it has no {TRIALS}.")
        follow(calibration := cls(locate(folder).absolute(), own))
        return calibration

    def publish(self, table: pd.DataFrame, figures: Figures, out: Path | str) -> None:
        """Write the table and the figures beside the trials: the first time in their own folder, then in a new one."""
        files = {f"{name}.png": content for name, content in pictures(figures, self).items()}
        files["errors.csv"] = table.to_csv(lineterminator="\n").encode()
        free = self.own and not any((self.folder / name).exists() for name in files)
        place = self.folder if free else _new_folder(out)
        for name, content in (files | {TRIALS: msgspec.json.encode(self.trials)}).items():
            write_file(place / name, content)
        print(f"Written to {shown(place)}")


def _new_folder(out: Path | str) -> Path:
    moment = timestamp()[:19].replace("-", "").replace(":", "").replace("T", "-")
    return new_edition(Path(out, moment), "", [TRIALS])


def _tools(commands: Mapping[str, str]) -> list[Tool]:
    """A peer is left out if it is not installed under its usual name. One that the user named must be there."""
    tools = [our_tool()]
    for name, command in commands.items():
        if found := shutil.which(command):
            tools.append(PEERS[name](str(Path(found).absolute())))
        elif command not in ("", name):
            raise SettingsError(
                f"There is no program {command!r}. Give the path of {name}, or nothing to leave it out."
            )
    return tools


def calibrate(
    streams: object, repeats: int, peers: Mapping[str, str], out: Path | str, take: object = 1, resume: str = ""
) -> Calibration:
    """Make the trials that are still missing. Each is saved as it ends, so an interrupt loses only the one under way."""
    levels = as_list(streams)
    if not (levels and all(count.isdecimal() and int(count) for count in (*levels, str(repeats)))):
        raise SettingsError("`streams` and `repeats` need whole numbers of at least 1.")
    tools = _tools(peers)
    key = repr([levels, str(repeats), peers, [tool.name for tool in tools], str(take)])
    if not resume and not (key in _folders and (_folders[key] / TRIALS).exists()):
        _folders[key] = _new_folder(out)
        write_file(_folders[key] / TRIALS, b"[]")
    calibration = Calibration.open(resume or _folders[key], own=True)
    made, owed = calibration.trials, []
    done = Counter((each.tool, each.streams) for each in made)
    for level, tool in ((int(level), tool) for level in levels * int(repeats) for tool in tools):
        done[tool.name, level] -= 1
        owed += [(tool, level)] if done[tool.name, level] < 0 else []
    if not owed:
        print(f"These trials have been made. To measure afresh, {'clear `resume`' if resume else 'raise `take`'}.")
    try:
        for tool, level in owed:
            made.append(trial(tool, level))
            write_file(calibration.folder / TRIALS, msgspec.json.encode(made))
    except KeyboardInterrupt:
        way = f'Run this cell again to finish; after a restart, first set resume = "{Path(shown(calibration.folder)).as_posix()}".'
        raise MetaXError(f"Stopped. The finished trials are kept. {way}") from None
    return calibration
