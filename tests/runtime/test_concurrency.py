"""Use from thread pools, worker processes, joblib and threadpoolctl."""

import copy
import multiprocessing
import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from samples import make_sample
from threadpoolctl import threadpool_info, threadpool_limits

import thetalink as tl
from thetalink._runtime import cgroups

BITS = tl.Bits(make_sample("clustered", 3000, 256))
METHODS = ["single", "complete", "average", "weighted", "ward", "centroid", "median"]


@pytest.fixture
def eight_cpus(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    monkeypatch.setattr(cgroups, "get_cpu_quota", lambda: None)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


def get_used_thread_count(**options):
    tl.linkage(BITS, "single", **options)
    return tl.last_run().threads


def test_concurrent_calls_are_isolated():
    def call(method, kernel=None, threads=1):
        with tl.use_kernel(kernel or tl.active_kernel()):
            Z = tl.linkage(BITS, method, threads=threads)
        assert tl.last_run().threads == threads
        assert kernel in (None, tl.last_run().kernel)
        return Z.tobytes()

    with ThreadPoolExecutor(7) as pool:
        trees = pool.map(call, METHODS * 2, tl.available_kernels() * 14, [1, 2, 3] * 5)
    assert list(trees) == [call(method) for method in METHODS] * 2


@pytest.mark.parametrize("start", ["fork", "forkserver", "spawn"])
def test_worker_processes_start_while_another_thread_clusters(python, start):
    if start not in multiprocessing.get_all_start_methods():
        pytest.skip(f"this system has no {start}")
    output = python(f"""
        import functools, multiprocessing, threading
        bits = tl.Bits(make_sample("clustered", 3000, 256))
        call, done = functools.partial(tl.linkage, bits, threads=3), threading.Event()
        methods = ["single", "average", "ward"]
        expected = [call(method) for method in methods]

        def cluster_until_done():
            while not done.is_set():
                call("average")

        threading.Thread(target=cluster_until_done).start()
        try:
            with multiprocessing.get_context("{start}").Pool(2) as pool:
                done.set()
                print(np.array_equal(pool.map_async(call, methods).get(120), expected))
        finally:
            done.set()
    """)
    assert output == "True"


def test_joblib_workers_partition_cpus_and_accept_memmaps(python):
    """joblib passes large arrays to its workers as read-only memory maps."""
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    code = """
        import joblib
        bits = tl.Bits(make_sample("clustered", 3000, 256))

        def run_job(bits):
            return tl.linkage(bits, "average").tobytes(), tl.last_run().threads

        jobs = [joblib.delayed(run_job)(bits)] * 2
        ((tree, threads),) = set(joblib.Parallel(2, max_nbytes=1000)(jobs))
        print(tree == run_job(bits)[0], threads)
    """
    assert python(code, env=environment) == f"True {max(joblib.cpu_count() // 2, 1)}"


@pytest.mark.parametrize("order", ["thetalink, threadpoolctl", "threadpoolctl, thetalink"])
def test_threadpoolctl_limit_applies_in_either_import_order(python, order):
    code = """
        os.process_cpu_count = lambda: 8
        thetalink._runtime.cgroups.get_cpu_quota = lambda: None
        os.environ["OMP_NUM_THREADS"] = "4"

        def call():
            thetalink.linkage(thetalink.Bits(make_sample("clustered", 3000, 256)))
            print(thetalink.last_run().threads, end=" ")

        with threadpoolctl.threadpool_limits(1):
            call()
        call()
    """
    assert python(code, prelude=f"import os, {order}; from samples import make_sample") == "1 4"


def test_threadpoolctl_is_optional(python):
    prelude = "import sys; sys.modules['threadpoolctl'] = None; import thetalink as tl"
    output = python("print(tl.linkage([[0], [3]])[0, 2])", prelude=prelude)
    assert output == "3.0"


@pytest.mark.parametrize(
    ("is_imported_first", "variables", "expected"),
    [(True, {}, "8 1"), (False, {}, "8 1"), (True, {"OMP_NUM_THREADS": "1"}, "1 1")],
)
def test_dask_environment_limits_only_its_workers(python, is_imported_first, variables, expected):
    pytest.importorskip("distributed")
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    code = """
        from distributed import Client

        def count_threads():
            import os
            from thetalink._runtime import cgroups, threads
            os.process_cpu_count, cgroups.get_cpu_quota = lambda: 8, lambda: None
            assert os.environ["OMP_NUM_THREADS"] == "1"
            return threads.get_default_thread_count()

        with Client(n_workers=1, threads_per_worker=1, dashboard_address=None) as client:
            worker_count = client.submit(count_threads).result()
        print(count_threads(), worker_count)
    """
    prelude = "import thetalink" if is_imported_first else ""
    assert python(code, prelude=prelude, env=environment | variables) == expected


@pytest.mark.usefixtures("eight_cpus")
def test_controller_is_registered_once():
    (controller,) = (pool for pool in threadpool_info() if pool["user_api"] == "thetalink")
    assert (controller["num_threads"], controller["version"]) == (8, tl.__version__)
    assert Path(controller["filepath"]).samefile(tl._core.__file__)


@pytest.mark.usefixtures("eight_cpus")
def test_nested_limits_are_restored(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    with threadpool_limits(2, "thetalink"):
        with threadpool_limits(100, "thetalink"):
            assert get_used_thread_count() == 8
        with threadpool_limits(1, "blas"):
            assert get_used_thread_count() == 2
        assert get_used_thread_count(threads=3) == 3
    assert get_used_thread_count() == 4
    monkeypatch.setenv("OMP_NUM_THREADS", "5")
    assert get_used_thread_count() == 5


@pytest.mark.usefixtures("eight_cpus")
def test_main_thread_limit_is_global_and_other_limits_are_thread_local():
    barrier = threading.Barrier(2, timeout=60)

    def run_job(limit):
        with threadpool_limits(limit, "thetalink"):
            barrier.wait()
            limited_count = get_used_thread_count()
            barrier.wait()
        return limited_count, get_used_thread_count()

    with ThreadPoolExecutor(2) as pool:
        with threadpool_limits(3, "thetalink"):
            assert list(pool.map(run_job, [1, 2])) == [(1, 3), (2, 3)]
        assert list(pool.map(run_job, [1, 2])) == [(1, 8), (2, 8)]


def pickle_out_of_band(bits):
    buffers = []
    data = pickle.dumps(bits, 5, buffer_callback=buffers.append)
    return pickle.loads(data, buffers=[bytes(buffer) for buffer in buffers])


@pytest.mark.parametrize(
    "clone",
    [
        lambda bits: pickle.loads(pickle.dumps(bits, 2)),
        lambda bits: pickle.loads(pickle.dumps(bits)),
        pickle_out_of_band,
        copy.deepcopy,
    ],
)
@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame(make_sample("clustered", 90, 70)).rename(index="é{}".format),
        scipy.sparse.csr_array(make_sample("baskets", 90, 50_000)),
    ],
    ids=["packed", "sparse"],
)
def test_bits_pickle_round_trip(data, clone):
    bits = tl.Bits(data)
    other = clone(bits)
    assert (other.names, other.feature_names) == (bits.names, bits.feature_names)
    assert np.array_equal(other.toarray(), bits.toarray())
    assert np.array_equal(tl.linkage(other, "average"), tl.linkage(bits, "average"))
