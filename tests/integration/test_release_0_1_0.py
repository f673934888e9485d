"""Release 0.1.0's results keep their bytes, and the examples of its manual run unchanged.

The fixtures were recorded from that release and must not be edited.
"""

import json
import tomllib
from pathlib import Path

import pytest
from linkage_digests import compute_digest
from manual import run_commands, run_python_example

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures"
DIGESTS = json.loads((FIXTURE_DIRECTORY / "digests_0_1_0.json").read_text())
MANUAL = tomllib.loads((FIXTURE_DIRECTORY / "manual_0_1_0.toml").read_text(encoding="utf-8"))


@pytest.mark.parametrize("job_name", DIGESTS)
def test_linkage_has_recorded_digest(job_name):
    assert compute_digest(job_name) == DIGESTS[job_name]


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("page", MANUAL["python"])
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_python_example(MANUAL["python"][page])


@pytest.mark.parametrize("page", MANUAL["commands"])
def test_commands_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_commands(MANUAL["commands"][page].splitlines())
