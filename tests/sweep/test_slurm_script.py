"""The manual's Slurm script, run against stand-ins for its commands."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.mark.skipif(shutil.which("bash") is None, reason="needs bash")
def test_srun_receives_cpus_per_task():
    manual = (Path(__file__).parents[2] / "docs" / "batch.md").read_text(encoding="utf-8")
    script = re.search(r"```sh\n(#!/bin/bash\n.*?)```", manual, re.DOTALL)[1]
    stand_ins = (
        'SLURM_CPUS_PER_TASK=64; dask() { :; }; exec() { wait; }; srun() { echo "$@"; }; '
        "hostname() { echo node; }"
    )
    output = subprocess.check_output(["bash", "-c", f"{stand_ins}\n{script}"], text=True)
    srun_options, _, _ = output.partition("dask worker")
    assert "--cpus-per-task=64" in srun_options.split()
