"""A calibration repeats no trial, and never writes over what it has published."""

import pandas as pd
import pytest

import metax_bench as mb
from metax_bench.notebook import calibrating


def test_an_interrupted_calibration_is_finished_and_published_twice(monkeypatch, tmp_path):
    asked = []

    def trial(tool, streams):
        asked.append(streams)
        if len(asked) == 2:
            raise KeyboardInterrupt
        return calibrating.Trial(
            tool=tool.name, streams=streams, streams_held=1, chunks=1, cpu_s=1, peak_mb=1, reported=[], true=[]
        )

    monkeypatch.setattr(calibrating, "trial", trial)
    with pytest.raises(mb.MetaXError, match="resume = "):
        calibrating.calibrate("2,4", 1, {}, "out")
    for _ in range(2):
        calibrating.calibrate("2,4", 1, {}, "out").publish(pd.DataFrame(), {}, "out")
    assert asked == [2, 4, 4] and len([*tmp_path.glob("out/*/errors.csv")]) == 2


def test_a_peer_that_the_user_names_must_be_there():
    with pytest.raises(mb.SettingsError, match="no program 'bin/vllm-rs'"):
        calibrating.calibrate("2", 1, {"vllm-rs": "bin/vllm-rs"}, "out")
