"""Runs every kind of job under injected faults, as a subprocess of test_fault_injection.py.

python fault_injection.py allocations LIBRARY | interrupts SEED ROUNDS
"""

import ctypes
import os
import signal
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

import thetalink as tl

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))
from samples import make_sample


def iter_jobs(n):
    """Yield functions of a thread count that cover every source, store, algorithm and reducer."""
    X, rng = make_sample("clustered", n, 200), np.random.default_rng(0)
    bits, points = tl.Bits(X), rng.normal(size=(n, 3))
    sparse_bits = tl.Bits(csr_array(make_sample("clustered", n // 2, 20_000, 9)))
    low_memory = {"max_memory": 1500 * n}

    def create_linkage_job(y, method, **options):
        return lambda threads: tl.linkage(y, method, threads=threads, **options)

    def run_with_checkpoint(threads):
        with tempfile.TemporaryDirectory() as directory:
            return tl.linkage(
                bits, "single", checkpoint=f"{directory}/c", threads=threads, **low_memory
            )

    def create_statistic_job(tree, function):
        return lambda threads: function(tl.Tree(tree._data, threads))

    tree, bounded = tl.cluster(bits), tl.cluster(bits, "ward", **low_memory)
    labels = tree.cut(height=0.6)
    yield from [
        lambda threads: tl.pdist(sparse_bits, threads=threads),
        lambda threads: tl.cdist(bits[:3], ~X, "hamming", threads=threads),
        create_linkage_job(bits, "single"),
        create_linkage_job(np.sort(rng.normal(size=(2 * n, 1)), axis=0), "single"),
        create_linkage_job(~X, "ward"),
        create_linkage_job(X[:90], "median"),
        create_linkage_job(points, "centroid"),
        create_linkage_job(rng.normal(size=(n // 4, 40)), "flexible"),
        create_linkage_job(tl.pdist(points[: n // 2]), "eml", dim=3),
        create_linkage_job(sparse_bits, "diana"),
        create_linkage_job(bits, "twostage", n_neighbors=5, trim=0.1),
        create_linkage_job(points, "density", hybrid=5),
        create_linkage_job(bits, "average", until_k=9, **low_memory),
        create_linkage_job(tl.Bits(make_sample("giant", n, 200)), "complete", **low_memory),
        run_with_checkpoint,
        create_statistic_job(tree, lambda tree: tree.history(50)["tie"]),
        create_statistic_job(bounded, lambda tree: tree.suggest_k().table["silhouette"][1:]),
        create_statistic_job(tree, lambda tree: tree.assign(X[:50], labels, by="medoid")),
    ]


def count_threads():
    return len(list(Path("/proc/self/task").iterdir()))


def inject_allocation_failures(library):
    """Fail each allocation of each job in turn, and print the number of MemoryErrors."""
    injector = ctypes.CDLL(library)
    countdown, live_allocation_count, fail_thread_creation, begin, end = (
        ctypes.c_long.in_dll(injector, name)
        for name in (
            "countdown",
            "live_allocation_count",
            "fail_thread_creation",
            "core_begin",
            "core_end",
        )
    )
    maps = Path("/proc/self/maps").read_text().splitlines()
    (code,) = (line for line in maps if "thetalink/_core" in line and "r-xp" in line)
    begin.value, end.value = (int(address, 16) for address in code.split()[0].split("-"))
    n_failed = 0
    for job in iter_jobs(2100):
        fail_thread_creation.value, countdown.value = 1, 0
        expected, threads_before = job(3), count_threads()
        fail_thread_creation.value, n_allocations = 0, -countdown.value
        # Allocations after the 200th repeat earlier call sites, so they are sampled.
        sampled_indices = np.linspace(200, n_allocations, 30, dtype=int).tolist() * (
            n_allocations > 200
        )
        for countdown.value in [*range(1, min(n_allocations, 200) + 1), *sampled_indices]:
            try:
                result = job(3)
            except MemoryError:
                n_failed += 1
            else:
                assert countdown.value > 0, "a failed allocation did not raise MemoryError"
                assert np.array_equal(result, expected)
            assert live_allocation_count.value == 0
        countdown.value = 0
        assert np.array_equal(job(3), expected)
        assert count_threads() <= threads_before
    print(n_failed)


def inject_interrupts(seed, n_rounds):
    """Interrupt oversubscribed jobs at random times. Print the count and the maximum latency."""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    rng, threads = np.random.default_rng(int(seed)), 3 * os.cpu_count()
    n_interrupted, max_latency = 0, 0
    for job in iter_jobs(9000):
        started = time.perf_counter()
        expected, threads_before = job(1), count_threads()
        for delay in rng.uniform(0, time.perf_counter() - started, int(n_rounds)):
            deadline = time.perf_counter() + delay
            try:
                signal.setitimer(signal.ITIMER_REAL, delay)
                result = job(threads)
                signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                n_interrupted, max_latency = (
                    n_interrupted + 1,
                    max(max_latency, time.perf_counter() - deadline),
                )
            else:
                assert np.array_equal(result, expected)
        assert np.array_equal(job(threads), expected)
        time.sleep(0.01)  # A joined thread stays in /proc briefly.
        assert count_threads() <= threads_before
    print(n_interrupted, max_latency)


if __name__ == "__main__":
    warnings.simplefilter("ignore", tl.TiedCutWarning)
    {"allocations": inject_allocation_failures, "interrupts": inject_interrupts}[sys.argv[1]](
        *sys.argv[2:]
    )
