"""The settings that every suite's run shares."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from metax_bench.attribution.probes.options import ProbeOptions
from metax_bench.client.options import RequestOptions
from metax_bench.config.options import option
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import check_unsealed


@dataclasses.dataclass(kw_only=True)
class RunOptions(RequestOptions, ProbeOptions):
    target: tuple[str, ...] = option(
        (), "gitee, sim, a base URL or a YAML file; for several, repeat NAME=SPEC. Default: METAX_TARGET, else gitee."
    )
    models: tuple[str, ...] = option((), "A model to measure, or NAME=MODEL on one target; repeat it.", flag="--model")
    api_key_env: tuple[str, ...] = option((), "The variable that holds the target's key; with several, NAME=VARIABLE.")
    proxy: tuple[str, ...] = option((), "An HTTP proxy, or NAME=URL for one target. Proxy variables are ignored.")
    out: Path | None = option(None, "The run's folder. Default: a new one under reports/.")
    output: Path | None = option(None, "Also write the Markdown report to this file.")
    language: Literal["en", "zh"] = option("en", "The report's language.", flag="--lang")
    label: str = option("", "A sentence for the top of the report, such as the hardware.")
    thresholds: Path | Mapping[str, Any] | None = option(
        None, "A YAML file of limits; exit 1 if one is missed.", flag="--assert"
    )
    prices: Path | None = option(None, "The price table. Default: data/prices.yaml.")
    budget: float | None = option(None, "Stop before the cost can pass this amount.", least=0.0)
    yes: bool = option(False, "Agree to over 200 paid calls, to a target's `up`, or to launch what METAX_TARGET names.")
    timestamp: str | None = option(None, "The URL of an RFC 3161 authority, to stamp the times of plan and seal.")
    resume: Path | None = option(None, "Make the calls that this unfinished run lacks.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.output and self.output.is_dir():
            raise SettingsError(f"--output names a Markdown file, but {self.output} is a folder. Did you mean --out?")
        if self.output:
            check_unsealed(self.output)
            nearest = next(parent for parent in self.output.absolute().parents if parent.exists())
            if not nearest.is_dir() or not os.access(nearest, os.W_OK):
                raise SettingsError(f"Cannot write {self.output}. Name another file with --output.")
        if self.resume and self.out and self.resume.resolve() != self.out.resolve():
            raise SettingsError("--resume carries on in the run's own folder. Leave out --out.")
