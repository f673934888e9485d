import time

import pytest


@pytest.fixture(scope="session")
def wait_until():
    def wait(condition, timeout=30):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    return wait


@pytest.fixture(scope="module")
def cluster():
    """Two Dask worker processes on the loopback interface."""
    dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")
    settings = {
        "distributed.scheduler.active-memory-manager.interval": "50ms",  # drop replicas quickly
        "distributed.deploy.lost-worker-timeout": "300s",  # a killed worker may restart slowly
    }
    with (
        dask.config.set(settings),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=0,  # no memory monitor, which would resume a worker that a test pauses
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster, wait_until):
    """A client of `cluster`. The test must leave no task behind."""
    with pytest.importorskip("distributed").Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=30)
        yield client
        wait_until(lambda: not cluster.scheduler.tasks)
