"""Time the effect of the thread count and the instruction set.

scaling  speedup with 2, 4, ... threads, up to --threads
kernels  seconds on one thread with each available kernel set
pools    pools of --threads workers, each using one thread or --threads threads
"""

from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
from common import (
    create_parser,
    format_ratio,
    print_header,
    print_machine_info,
    print_row,
    time_alternately,
)
from datasets import load_bits

import thetalink as tl


def create_jobs(bits):
    """Return functions that take `threads`, by name, on the first 20,000 rows."""
    bits = bits[:20_000]
    n, tree = len(bits), tl.cluster(bits)
    points = np.random.default_rng(0).normal(size=(n // 2, 300))

    def compute_silhouette_widths(threads):
        tree.threads = threads
        tree.silhouette_widths(tree.cut(height=0.7))

    return {
        f"pdist, {n:,}": partial(tl.pdist, bits, out=np.zeros(n * (n - 1) // 2)),
        **{
            f"{method}, {n:,}": partial(tl.linkage, bits, method)
            for method in ("single", "average", "ward", "diana")
        },
        f"silhouette widths, {n:,}": compute_silhouette_widths,
        f"average, points {n // 2:,} x 300": partial(tl.linkage, points, "average"),
    }


def bench_scaling(bits, max_threads):
    thread_counts = [2**exponent for exponent in range(max_threads.bit_length())]
    print_header("job", "1 thread, s", *thread_counts[1:])

    def time_job(name, job, calls):
        functions = [partial(job, threads=count) for count in thread_counts]
        serial_seconds, *times = time_alternately(functions, 1, calls)
        print_row(name, serial_seconds, *(format_ratio(serial_seconds / t) for t in times))

    for name, job in create_jobs(bits).items():
        time_job(name, job, calls=3)
    for method in ("single", "average"):
        job = partial(tl.linkage, bits, method, max_memory="12GB")
        time_job(f"{method}, {len(bits):,}", job, calls=1)


def bench_kernels(bits, _):
    print_header("seconds on 1 thread", *tl.available_kernels())
    for name, job in create_jobs(bits).items():
        times = []
        for kernel in tl.available_kernels():
            with tl.use_kernel(kernel):
                times += time_alternately([partial(job, threads=1)], 1, calls=3)
        print_row(name, *times)


def bench_pools(bits, n_workers):
    inputs = [bits[:10_000]] * 4 * n_workers

    def run_batch(pool, method, threads):
        return list(pool.map(partial(tl.linkage, method=method, threads=threads), inputs))

    print_header("pool", "method", "1 thread each, s", f"{n_workers} threads each, s")
    for pool in ThreadPoolExecutor(n_workers), ProcessPoolExecutor(n_workers, get_context("spawn")):
        with pool:
            for method in ("single", "average", "ward"):
                jobs = [partial(run_batch, pool, method, threads) for threads in (1, n_workers)]
                print_row(type(pool).__name__, method, *time_alternately(jobs, 5, calls=1))


SUITES = {"scaling": bench_scaling, "kernels": bench_kernels, "pools": bench_pools}

if __name__ == "__main__":
    parser = create_parser(__doc__, 200_000)
    parser.add_argument("suites", nargs="*", choices=SUITES, help="default: all")
    arguments = parser.parse_args()
    fingerprints = load_bits(arguments.file, arguments.rows)
    print_machine_info(arguments.threads)
    for suite_name in arguments.suites or SUITES:
        SUITES[suite_name](fingerprints, arguments.threads)
        print()
