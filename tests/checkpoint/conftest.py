import pytest

from thetalink._checkpoint import journal


@pytest.fixture
def path(tmp_path, monkeypatch):
    """A checkpoint path whose saves skip fsync, which would dominate the time of these tests."""
    monkeypatch.setattr(journal, "sync_file", lambda descriptor: None)
    return tmp_path / "job.ckpt"
