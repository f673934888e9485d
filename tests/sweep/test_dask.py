"""Jobs on a cluster of Dask worker processes."""

import asyncio
import os
import signal
import socket
import time
from importlib import metadata
from unittest.mock import AsyncMock

import numpy as np
import pytest
import scipy.sparse as sp
from bounded_jobs import (
    DEFAULT_TUNING,
    REDUCIBLE_METHODS,
    SHORT_SEGMENTS,
    interrupt_job,
    run_bounded,
)
from samples import make_sample
from scipy.spatial.distance import pdist
lazy import dask
lazy from distributed.core import Status

import thetalink as tl
from thetalink._sweep.backends.dask_client import ExecutorError, connect_client
from thetalink._sweep.tuning import SweepTuning
lazy from thetalink._sweep.backends.dask import DaskBackend

distributed = pytest.importorskip("distributed")

BITS = tl.Bits(make_sample("clustered", 4000, 256, 20))
POINTS = np.random.default_rng(0).normal(size=(900, 4)).round(1)
SPARSE = sp.kron(sp.csr_array(make_sample("clustered", 900, 100, 6)), sp.eye_array(1, 500)).tocsr()


@pytest.fixture
def result_sizes(monkeypatch):
    """The size in bytes of each task's result."""
    sizes, gather_results = [], DaskBackend._gather_results

    async def record_size(self, future):
        results = await gather_results(self, future)
        sizes.append(sum(array.nbytes for result in results for array in result.arrays))
        return results

    monkeypatch.setattr(DaskBackend, "_gather_results", record_size)
    return sizes


def assert_matches_local_job(
    client, data, method, *, progress=None, checkpoint=None, tuning=DEFAULT_TUNING, **options
):
    expected = run_bounded(data, method, **options)
    options |= {"progress": progress, "checkpoint": checkpoint, "tuning": tuning}
    actual = run_bounded(data, method, executor=client, **options)
    assert actual.linkage.tobytes() == expected.linkage.tobytes()
    assert actual.run_info[:4] == expected.run_info[:4]


def count_executed_tasks(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def set_worker_status(client, workers, status):
    client.run(lambda dask_worker: setattr(dask_worker, "status", status), workers=workers)


@pytest.mark.parametrize("max_memory", [None, "6MB"])
@pytest.mark.parametrize("method", REDUCIBLE_METHODS)
def test_result_matches_heap_algorithm(client, result_sizes, method, max_memory):
    expected = tl.linkage(BITS, method, algorithm="heap", max_memory=max_memory)
    counts_before = count_executed_tasks(client)
    Z = tl.linkage(BITS, method, executor=client, max_memory=max_memory)
    assert Z.tobytes() == expected.tobytes()
    assert tl.last_run().store == ("neighbours" if max_memory else "rows")
    assert all(n > counts_before[worker] for worker, n in count_executed_tasks(client).items())
    assert max(result_sizes) < (1e6 if max_memory else 9e6)


@pytest.mark.parametrize(
    ("data", "method", "options"),
    [
        (BITS[:900], "average", {"squared": True, "ties": "canonical"}),
        (BITS[:900], "complete", {"until_height": 0.6, "theta": 0.3}),
        (make_sample("giant", 900, 200), "average", {"metric": "jaccard"}),
        (POINTS, "ward", {"until_k": 30}),
        (SPARSE, "single", {"metric": "dice"}),
        ([[0.0], [1.0]], "single", {}),
    ],
)
def test_each_input_and_option(client, result_sizes, data, method, options):
    options = {"max_memory": "1MB", "limits": SHORT_SEGMENTS, **options}
    assert_matches_local_job(client, data, method, **options)
    assert result_sizes


@pytest.mark.parametrize("max_memory", [None, "1MB"])
def test_precomputed_distances_are_not_sent(client, result_sizes, max_memory):
    assert_matches_local_job(client, pdist(POINTS), "average", max_memory=max_memory)
    assert not result_sizes


def test_data_is_scattered_once_and_progress_ascends(client, monkeypatch):
    scatter, keys, fractions = client.scatter, [], []
    monkeypatch.setattr(client, "scatter", lambda values: keys.extend(values) or scatter(values))
    assert_matches_local_job(client, BITS, "ward", max_memory="6MB", progress=fractions.append)
    assert sum(key.startswith("thetalink-data") for key in keys) == 1
    assert fractions == sorted(fractions)
    assert len(set(fractions)) > 20
    assert fractions[-1] == 1


@pytest.mark.parametrize("n_killed", [1, 2])
def test_survives_killed_workers(client, result_sizes, wait_until, n_killed):
    pids, killed = client.run(os.getpid), []

    def kill_workers(fraction):
        if len(result_sizes) >= 7 and not killed:
            killed.extend(list(pids)[:n_killed])
            for worker in killed:
                os.kill(pids[worker], getattr(signal, "SIGKILL", signal.SIGTERM))

    assert_matches_local_job(client, BITS, "average", max_memory="6MB", progress=kill_workers)
    assert killed
    wait_until(lambda: len(client.nthreads().keys() - killed) == 2)


def test_busy_worker_does_not_stall_job(client):
    release = distributed.Event("release", client)
    blocking_task = client.submit(release.wait, workers=[min(client.nthreads())])
    tuning = SweepTuning(straggler_timeout_seconds=0.05)
    try:
        assert_matches_local_job(client, BITS, "single", max_memory="6MB", tuning=tuning)
        assert not blocking_task.done()
    finally:
        release.set()
        blocking_task.result()
        blocking_task.release()


@pytest.mark.parametrize("n_results_before_pause", [0, 7])
def test_paused_worker_does_not_stall_job(client, result_sizes, n_results_before_pause):
    paused, deadline = [], time.monotonic() + 60

    def pause_worker(fraction):
        assert time.monotonic() < deadline
        if len(result_sizes) >= n_results_before_pause and not paused:
            paused.append(min(client.nthreads()))
            set_worker_status(client, paused, Status.paused)

    options = {"max_memory": "6MB", "tuning": SweepTuning(straggler_timeout_seconds=np.inf)}
    try:
        assert_matches_local_job(client, BITS, "average", progress=pause_worker, **options)
    finally:
        set_worker_status(client, paused, Status.running)
    assert paused


def test_logs_wait_when_all_workers_are_paused(cluster, client, caplog, wait_until):
    def resume_workers_after_message(fraction):
        if any(record.name == "thetalink" for record in caplog.records):
            set_worker_status(client, None, Status.running)

    set_worker_status(client, None, Status.paused)
    wait_until(lambda: not cluster.scheduler.running)
    assert_matches_local_job(client, BITS[:100], "single", progress=resume_workers_after_message)


def test_logs_wait_when_cluster_has_no_workers(caplog):
    deadline = time.monotonic() + 10

    def interrupt_after_message(fraction):
        assert time.monotonic() < deadline
        if any(record.name == "thetalink" for record in caplog.records):
            raise KeyboardInterrupt

    with (
        distributed.LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        with pytest.raises(KeyboardInterrupt):
            tl.linkage(BITS, executor=client, progress=interrupt_after_message)
        (record,) = (record for record in caplog.records if record.name == "thetalink")
        assert record.levelname == "WARNING"
        assert cluster.scheduler_address in record.getMessage()


@pytest.mark.parametrize("direct_to_workers", [None, False])
def test_falls_back_to_transfers_through_scheduler(client, monkeypatch, direct_to_workers):
    gather, direct_flags = client.gather, []

    def gather_behind_firewall(future, direct, **options):
        direct_flags.append(direct)
        return asyncio.sleep(100) if direct else gather(future, direct=direct, **options)

    monkeypatch.setattr(client, "gather", gather_behind_firewall)
    client.direct_to_workers = direct_to_workers
    tuning = SweepTuning(direct_transfer_timeout_seconds=0.05)
    assert_matches_local_job(client, BITS[:500], "single", tuning=tuning)
    assert direct_flags.count(True) == (direct_to_workers is None)


def test_interrupt_cancels_tasks_and_saves_results(
    cluster, client, result_sizes, wait_until, tmp_path
):
    def interrupt(fraction):
        if len(result_sizes) >= 8:
            signal.raise_signal(signal.SIGINT)

    path = tmp_path / "job.ckpt"
    options = {"max_memory": "6MB", "checkpoint": path}
    assert_matches_local_job(client, BITS, "average", max_memory="6MB")
    n_tasks = len(result_sizes)
    result_sizes.clear()
    with pytest.raises(KeyboardInterrupt) as error:  # its traceback keeps the futures alive
        tl.linkage(BITS, "average", executor=client, progress=interrupt, **options)
    wait_until(lambda: error and not cluster.scheduler.tasks)
    saved = path.read_bytes()
    assert_matches_local_job(client, BITS, "average", **options)
    assert len(result_sizes) == n_tasks
    path.write_bytes(saved)
    assert_matches_local_job(None, BITS, "average", **options)


def test_checkpoint_moves_between_backends(client, tmp_path):
    path, tuning = tmp_path / "job.ckpt", SweepTuning(save_interval_seconds=0)
    for executor, fraction in [(None, 0.1), (client, 0.4), (None, 0.6)]:
        options = {"max_memory": "6MB", "executor": executor, "tuning": tuning}
        interrupt_job(path, BITS, "ward", fraction, **options)
    assert_matches_local_job(client, BITS, "ward", max_memory="6MB", checkpoint=path)


def test_repeated_task_loss_raises(client, monkeypatch):
    monkeypatch.setattr(DaskBackend, "_gather_results", AsyncMock(side_effect=ConnectionError))
    with pytest.raises(ExecutorError, match="11") as error:
        run_bounded(BITS, executor=client, tuning=SweepTuning(worker_poll_seconds=0.01))
    assert isinstance(error.value.__cause__, ConnectionError)


def test_rejects_worker_with_other_version(client, monkeypatch):
    monkeypatch.setattr(metadata, "version", lambda name: "0.0.1")
    with pytest.raises(ExecutorError, match=r"0\.0\.1"):
        tl.linkage(BITS, executor=client)


def test_rejects_unsupported_method_and_closed_client(cluster, client):
    with pytest.raises(ValueError, match=r"executor.*median"):
        tl.linkage(BITS, "median", executor=client)
    with connect_client(cluster.scheduler_address) as other_client:
        assert_matches_local_job(other_client, BITS[:100], "single")
    with pytest.raises(ValueError, match=r"executor.*closed"):
        tl.linkage(BITS, executor=other_client)


def test_rejects_address_without_scheduler():
    with socket.socket() as idle, dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        idle.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{idle.getsockname()[1]}", "nonsense://", " "):
            with (
                pytest.raises(ValueError, match=r"\A[^\n]*Dask scheduler[^\n]*\Z"),
                connect_client(address),
            ):
                pass
