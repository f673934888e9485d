"""Time SciPy's input types against the faster of SciPy and fastcluster, with default options.

Each cell is the speedup and thetalink's time. Every tree is compared with SciPy's.
"""

import argparse
import subprocess
import sys
from functools import partial

import fastcluster
import numkong
import numpy as np
from common import (
    compute_numkong_pdist,
    format_ratio,
    print_header,
    print_machine_info,
    print_row,
    profile_call,
    time_alternately,
    time_call,
)
from oracles import METHODS
from scipy.cluster.hierarchy import leaves_list, linkage, optimal_leaf_ordering
from scipy.spatial.distance import pdist

import thetalink as tl

RNG = np.random.default_rng(0)
VECTOR_METHODS = ("single", "ward", "centroid", "median")


def list_peers(y, method, metric):
    """Return the peer functions that accept this job, SciPy's first."""
    peers = [linkage, fastcluster.linkage]
    if y.ndim == 2 and (method == "single" or (method in VECTOR_METHODS and metric == "euclidean")):
        peers.append(fastcluster.linkage_vector)
    return peers


def time_large_input(name, y, metric="euclidean", methods=METHODS):
    cells = dict.fromkeys(METHODS, "")
    for method in methods:
        results = [time_call(partial(f, y, method, metric)) for f in list_peers(y, method, metric)]
        peer_times, trees = zip(*results, strict=True)
        assert np.array_equal(tl.linkage(y, method, metric), trees[0]), (name, method)
        (seconds,) = time_alternately([partial(tl.linkage, y, method, metric)], 2)
        cells[method] = f"{format_ratio(min(peer_times) / seconds)} ({seconds:.2g} s)"
    print_row(name, *cells.values())


def time_small_inputs(name, inputs, metric, scipy_only):
    """Time one call per input, as in a bootstrap, so that branch prediction cannot learn one."""

    def cluster_all(function, method):
        return [function(y, method, metric) for y in inputs]

    cells = dict.fromkeys(METHODS, "")
    for method in METHODS if metric == "euclidean" else METHODS[:4]:
        peers = [linkage] if scipy_only else list_peers(inputs[0], method, metric)
        jobs = [partial(cluster_all, function, method) for function in (tl.linkage, *peers)]
        assert np.array_equal(jobs[0](), jobs[1]()), (name, method)
        seconds, *peer_times = time_alternately(jobs, 3, calls=1)
        speedup = format_ratio(min(peer_times) / seconds)
        cells[method] = f"{speedup} ({1e6 * seconds / len(inputs):.0f} µs)"
    print_row(name + ", against SciPy" * scipy_only, *cells.values())


def bench_condensed(n):
    time_large_input(f"condensed, {n:,} rows", tl.pdist(RNG.normal(size=(n, 10))))


def bench_points(n):
    for shape in [(n, 10), (n // 2, 300)]:
        time_large_input(f"points, {shape[0]:,} x {shape[1]}", RNG.normal(size=shape))


def bench_metrics(n):
    X = RNG.random((n // 5, 300))
    for metric in ("cosine", "correlation", "braycurtis"):
        name = f"points, {len(X):,} x 300, {metric}"
        time_large_input(name, X, metric, ["single", "average"])


def bench_binary(n):
    X = RNG.random((n // 4, 1024)) < 0.1
    for metric in ("euclidean", "jaccard"):
        for dtype in ("bool", "int64", "float64"):
            name = f"{dtype}, {len(X):,} x 1,024, {metric}"
            time_large_input(name, X.astype(dtype), metric, ["average"])


def bench_small(_):
    for n, input_count in [(10, 300), (100, 100), (1000, 4)]:
        points = [RNG.normal(size=(n, 12)) for _ in range(input_count)]
        bits = [RNG.random((n, 256)) < 0.1 for _ in range(input_count // 4)]
        time_small_inputs(f"condensed, {n:,} rows", list(map(pdist, points)), "euclidean", n == 10)
        time_small_inputs(f"points, {n:,} x 12", points, "euclidean", n == 10)
        time_small_inputs(f"bool, {n:,} x 256, jaccard", bits, "jaccard", n == 10)


def bench_wide(_):
    packed = RNG.integers(0, 256, (500, 25_000), np.uint8)
    bits = tl.Bits.from_packed(packed, 200_000)
    assert np.allclose(tl.pdist(bits), compute_numkong_pdist(packed, 2), atol=1e-6)
    jobs = [
        partial(tl.pdist, bits, threads=2),
        partial(compute_numkong_pdist, packed, 2),
        partial(compute_numkong_pdist, packed, 2, 64),
        partial(numkong.jaccards_symmetric, packed, dtype="uint1"),
    ]
    seconds, *peer_times = time_alternately(jobs, 5)
    speedup = format_ratio(min(peer_times) / seconds)
    print(f"\npdist of 500 x 200,000 bits: {1000 * seconds:.1f} ms, {speedup} NumKong's speed")


def bench_ordering(n):
    """Compare `Tree.optimize_leaf_order` with SciPy's, which is given the distances."""
    X = RNG.normal(size=(n * 3 // 20, 10))
    for method in ("single", "average", "ward"):
        tree = tl.cluster(X, method, "euclidean")
        scipy_seconds, Z = time_call(partial(optimal_leaf_ordering, tree.linkage, pdist(X)))
        seconds, ordered = time_call(tree.optimize_leaf_order)
        length, scipy_length = (
            np.linalg.norm(np.diff(X[leaves], axis=0), axis=1).sum()
            for leaves in (ordered.leaves, leaves_list(Z))
        )
        assert length <= scipy_length * (1 + 1e-12)
        print(
            f"\nleaf order of {len(X):,} rows, {method}: {seconds:.2g} s, "
            f"{format_ratio(scipy_seconds / seconds)} SciPy's speed, "
            f"with a path that is {1 - length / scipy_length:.1%} shorter"
        )


def bench_embeddings(n):
    """Cluster float32 embeddings around topics, in 20 kB per row. This takes minutes."""
    n_rows, width = 5 * n, 384
    topics = RNG.standard_normal((n_rows // 100, width), np.float32)
    X = RNG.standard_normal((n_rows, width), np.float32)
    X += topics[RNG.integers(0, len(topics), n_rows)]
    job = partial(tl.linkage, X, "average", "cosine", max_memory=20_000 * n_rows - X.nbytes)
    seconds, gigabytes, _ = profile_call(job)
    total_gigabytes = gigabytes + X.nbytes / 1e9
    print(
        f"\ncosine, {n_rows:,} x {width}: {seconds:.0f} s, {total_gigabytes:.2f} GB with the data"
    )


def bench_import(_):
    """Include the first call, because a lazy import defers its cost until then."""
    code = (
        "import numpy, time; start = time.time(); import thetalink; thetalink.linkage([1, 2, 3]);"
        "print(time.time() - start)"
    )
    seconds = min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5))
    print(f"\nimport thetalink and first call, after NumPy: {1000 * seconds:.0f} ms")


SUITES = {
    suite.__name__.removeprefix("bench_"): suite
    for suite in (
        bench_condensed,
        bench_points,
        bench_metrics,
        bench_binary,
        bench_small,
        bench_wide,
        bench_ordering,
        bench_embeddings,
        bench_import,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", choices=SUITES, help="default: all")
    parser.add_argument("--rows", type=int, default=20_000, help="rows of the largest input")
    arguments = parser.parse_args()
    print_machine_info("default")
    print_header("input", *METHODS)
    for suite_name in arguments.suites or SUITES:
        SUITES[suite_name](arguments.rows)
