import json
import subprocess
import sys

import numpy as np
import pytest


@pytest.mark.slow
def test_the_notebook_measures_our_error(project):
    command = ["-m", "papermill", "notebooks/calibration.ipynb", "reports/out.ipynb", "-p", "streams", "4"]
    subprocess.run([sys.executable, *command, "-p", "evalscope", "", "-p", "vllm_rs", ""], check=True)
    (saved,) = project.glob("reports/calibration/*/trials.json")
    (trial,) = json.loads(saved.read_bytes())
    assert (trial["tool"], len(trial["reported"]), len(trial["true"]), trial["chunks"]) == ("metax-bench", 12, 12, 1536)
    assert np.all(np.median(trial["reported"], axis=0) > np.median(trial["true"], axis=0) - 0.1)
    assert trial["cpu_s"] > 0 and trial["peak_mb"] >= trial["measuring_mb"] > 0 and trial["gap_error_ms"] >= 0
