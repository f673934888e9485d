"""An interrupted job resumes to the bytes of an uninterrupted one."""

import errno
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from copy import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from bounded_jobs import (
    FREQUENT_SAVES,
    REDUCIBLE_METHODS,
    SHORT_SEGMENTS,
    Interrupted,
    interrupt_job,
    run_bounded,
)
from oracles import assert_closest_pairs
from samples import make_sample
from scipy.spatial.distance import pdist

import thetalink as tl
from thetalink._checkpoint.checkpoint import Checkpoint
from thetalink._runtime import memory
from thetalink._sweep.progress import ProgressBackend

BITS = tl.Bits(make_sample("clustered", 1500, 200, 20))
POINTS = np.random.default_rng(0).normal(size=(1200, 4)).round(1)
SPARSE = sp.kron(sp.csr_array(make_sample("clustered", 900, 100, 6)), sp.eye_array(1, 500)).tocsr()
requires_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and rlimits")


@pytest.fixture
def computed_blocks(monkeypatch):
    """The blocks that were computed, and not restored."""
    blocks, wrap_stream = [], ProgressBackend._wrap_stream

    def record_blocks(*args):
        for item in wrap_stream(*args):
            blocks.append(item[0])
            yield item

    monkeypatch.setattr(ProgressBackend, "_wrap_stream", record_blocks)
    return blocks


def record_file_states(path, run_job):
    """Return the job's result, and the file's contents after each write. Large writes are split."""
    states, write = [], os.write

    def write_and_record(descriptor, chunk):
        is_atomic = os.lseek(descriptor, 0, os.SEEK_CUR) == 0 or len(chunk) < 4000
        n_bytes = write(descriptor, chunk if is_atomic else chunk[: len(chunk) // 2])
        states.append(path.read_bytes())
        return n_bytes

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "write", write_and_record)
        return run_job(), states


@pytest.mark.parametrize("kind", ["clustered", "giant", "baskets"])
@pytest.mark.parametrize("method", REDUCIBLE_METHODS)
def test_resumes_from_any_file_state(path, method, kind):
    X = make_sample(kind, 900, 150)
    run_job = partial(run_bounded, X, method, "jaccard", max_memory=500_000, limits=SHORT_SEGMENTS)
    expected = run_job().linkage
    assert_closest_pairs(expected, pdist(X, "jaccard"), method)
    run_job = partial(run_job, checkpoint=path, tuning=FREQUENT_SAVES)
    result, states = record_file_states(path, run_job)
    assert result.linkage.tobytes() == expected.tobytes()
    assert result.run_info[:3] == ("heap", "neighbours", False)
    kernels = tl.available_kernels()
    for index in np.random.default_rng(0).integers(len(states), size=10):
        path.write_bytes(states[index])
        with tl.use_kernel(kernels[index % len(kernels)]):
            assert run_job(threads=1 + index % 3).linkage.tobytes() == expected.tobytes()


def test_every_write_is_atomic(path):
    tuning = replace(FREQUENT_SAVES, block_seconds=1e-4)
    run_job = partial(run_bounded, BITS[:300], checkpoint=path, max_memory=150_000, tuning=tuning)
    expected, states = record_file_states(path, run_job)
    assert len(states) > 50
    for state in [b"", *states]:
        path.write_bytes(state)
        assert np.array_equal(run_job().linkage, expected.linkage)


@pytest.mark.parametrize("max_memory", [None, "1MB"])
@pytest.mark.parametrize(
    ("data", "method", "options"),
    [
        (BITS, "average", {"squared": True}),
        (BITS, "complete", {"ties": "canonical", "theta": 0.3}),
        (BITS, "ward", {"until_k": 40, "sqrt": True}),
        (BITS, "single", {"until_height": 0.5}),
        (POINTS, "ward", {"standardize": True}),
        (np.tile(POINTS, 10), "single", {"metric": "cityblock"}),
        (pdist(POINTS), "weighted", {}),
        (pdist(POINTS).astype(np.float32), "single", {}),
        (SPARSE, "average", {"metric": "dice"}),
        ([[0.0], [1.0]], "single", {}),
    ],
)
def test_resumes_with_each_input_and_option(path, data, method, options, max_memory):
    options = {**options, "max_memory": max_memory}
    expected = run_bounded(data, method, limits=SHORT_SEGMENTS, **options)
    for fraction in (0.03, 0.3, 0.7, 0.99):
        interrupt_job(path, data, method, fraction, limits=SHORT_SEGMENTS, **options)
    Z = tl.linkage(data, method, checkpoint=path, **options)
    assert Z.tobytes() == expected.linkage.tobytes()
    assert tl.last_run()[:4] == expected.run_info[:4]


def test_resumed_job_uses_saved_work_limits(path):
    limits = replace(SHORT_SEGMENTS, max_neighbors_per_member=1)
    expected = run_bounded(BITS, max_memory="2MB", limits=limits).linkage
    assert not np.array_equal(run_bounded(BITS, max_memory="2MB").linkage, expected)
    interrupt_job(path, BITS, max_memory="2MB", limits=limits)
    assert np.array_equal(tl.linkage(BITS, "average", checkpoint=path), expected)


@pytest.mark.parametrize("save_interval", [0, 1000])  # an interruption also saves
def test_no_block_is_computed_twice(path, computed_blocks, save_interval):
    tuning = replace(FREQUENT_SAVES, save_interval_seconds=save_interval)
    options = {"max_memory": "1MB", "threads": 1, "tuning": tuning}
    run_bounded(BITS, checkpoint=path.with_name("uninterrupted"), **options)
    expected = computed_blocks.copy()
    assert len(expected) > 20
    computed_blocks.clear()
    for fraction in np.arange(0.05, 1, 0.1):
        interrupt_job(path, BITS, fraction=fraction, **options)
    run_bounded(BITS, checkpoint=path, **options)
    assert run_bounded(BITS, checkpoint=path, **options).bounded_steps == ()
    assert computed_blocks == expected
    assert path.stat().st_size < 40 * len(BITS)
    assert sorted(file.name for file in path.parent.iterdir()) == ["job.ckpt", "uninterrupted"]


@pytest.mark.parametrize("method", REDUCIBLE_METHODS[1:])
def test_merge_phase_resumes_from_each_saved_state(path, monkeypatch, method):
    expected = run_bounded(BITS, method, max_memory="2MB").linkage
    save_record, saved_states = Checkpoint.save_record, []

    def save_and_interrupt(self, sweep, record):
        save_record(self, sweep, record)
        if "merging" in record.metadata:
            state = -sweep.clusters.n_clusters, record.metadata["merging"], len(record.arrays[0])
            saved_states.append(state)
            raise Interrupted

    monkeypatch.setattr(Checkpoint, "save_record", save_and_interrupt)
    for _ in range(200):
        with suppress(Interrupted):
            result = run_bounded(
                BITS, method, max_memory="2MB", checkpoint=path, tuning=FREQUENT_SAVES
            )
            break
    assert result.linkage.tobytes() == expected.tobytes()
    assert len(saved_states) > 5
    assert saved_states == sorted(set(saved_states))


def test_resumed_job_keeps_budget_on_another_machine(path, monkeypatch):
    def set_memory_limit(n_bytes):
        monkeypatch.setattr(memory, "get_memory_limit", lambda: n_bytes)

    set_memory_limit(3_000_000)
    expected = tl.linkage(BITS, "average", algorithm="heap")
    saved = interrupt_job(path, BITS)
    for n_bytes in (10**10, 2_000_000):
        set_memory_limit(n_bytes)
        assert not np.array_equal(tl.linkage(BITS, "average", algorithm="heap"), expected)
        path.write_bytes(saved)
        assert np.array_equal(tl.linkage(BITS, "average", checkpoint=path), expected)
        assert tl.last_run().store == "neighbours"
    set_memory_limit(1_000_000)
    with pytest.raises(MemoryError, match="checkpoint"):
        tl.linkage(BITS, "average", checkpoint=path)


@requires_posix
def test_full_disk_keeps_last_save(path, computed_blocks):
    import resource

    run_job = partial(run_bounded, BITS, max_memory="1MB", threads=1, tuning=FREQUENT_SAVES)
    expected, block_counts = run_job().linkage, []
    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for max_bytes in (10, 100, 20_000, 100_000):
        path.unlink(missing_ok=True)
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, original_limits[1]))
        try:
            with pytest.raises(OSError, match=path.name) as error:
                run_job(checkpoint=path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)
        assert (error.value.errno, error.value.filename) == (errno.EFBIG, str(path))
        computed_blocks.clear()
        assert np.array_equal(run_job(checkpoint=path).linkage, expected)
        block_counts.append(len(computed_blocks))
    assert block_counts[0] == block_counts[1] > block_counts[2] > block_counts[3]


JOB_SCRIPT = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[1] / "support")!r})
import numpy as np, thetalink as tl
from bounded_jobs import SweepTuning, run_bounded
tuning = SweepTuning(save_interval_seconds=0.003, block_seconds=0.001)
bits = tl.Bits.from_packed(np.load("rows.npy"), 512)
print(flush=True)
result = run_bounded(bits, sys.argv[1], max_memory="20MB", checkpoint="job.ckpt", tuning=tuning)
np.save("tree.npy", result.linkage)
"""


@requires_posix
@pytest.mark.parametrize(
    ("method", "signal_name"), [("average", "SIGKILL"), ("single", "SIGKILL"), ("ward", "SIGTERM")]
)
def test_resumes_after_kills_at_random_times(tmp_path, method, signal_name):
    X, signal_number = make_sample("clustered", 16_000, 512, 30), getattr(signal, signal_name)
    np.save(tmp_path / "rows.npy", np.packbits(X, axis=1))
    start_time = time.monotonic()
    expected = tl.linkage(tl.Bits(X), method, algorithm="heap", max_memory="20MB")
    job_seconds, rng = time.monotonic() - start_time, np.random.default_rng(0)
    for n_kills in range(100):
        command = [sys.executable, "-c", JOB_SCRIPT, method]
        with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as job:
            job.stdout.readline()
            with suppress(subprocess.TimeoutExpired):
                job.wait(rng.random() * job_seconds * (0.1 + 0.1 * n_kills))
            job.send_signal(signal_number)
        assert job.returncode in (0, -signal_number)
        if job.returncode == 0:
            break
    assert n_kills >= 2
    assert np.load(tmp_path / "tree.npy").tobytes() == expected.tobytes()
    assert sorted(file.name for file in tmp_path.iterdir()) == ["job.ckpt", "rows.npy", "tree.npy"]
