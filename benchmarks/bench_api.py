"""Time the public functions and the command on synthetic data, against the fastest peer.

Each cell is thetalink's time and the speedup. The last column is the exponent of the growth in time
between the two largest sizes: 1 is linear and 2 quadratic. Linkage runs on every kind of data, and
the other jobs on the first kind.
"""

import argparse
import io
import math
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import fastcluster
import numkong
import numpy as np
import pandas as pd
from common import (
    compute_numkong_pdist,
    format_ratio,
    print_header,
    print_machine_info,
    print_row,
    time_call,
)
from datasets import GENERATORS, make_matrix
from matplotlib.figure import Figure
from oracles import METHODS
from scipy.cluster import hierarchy
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform
from sklearn import cluster, metrics

import thetalink as tl
from thetalink.sklearn import AgglomerativeClustering

MAX_SLOW_PEER_ROWS = 3000  # above this, some peers take minutes or need a square matrix
OTHER_METHODS = {"flexible": {}, "eml": {}, "diana": {}, "twostage": {"n_neighbors": 10}}
PEER_SCRIPT = """
import sys, fastcluster, numkong, numpy as np, pandas as pd
from scipy.cluster.hierarchy import fcluster
from scipy.spatial.distance import squareform
frame = pd.read_csv(sys.argv[1], index_col=0)
packed = np.packbits(frame.to_numpy(bool), axis=1).copy()
square = np.asarray(numkong.jaccards_symmetric(packed, dtype="uint1"))
Z = fastcluster.linkage(squareform(square, checks=False), "average")
pd.Series(fcluster(Z, 10, "maxclust"), frame.index).to_csv(sys.argv[2])
"""


class Job(NamedTuple):
    name: str
    function: Callable
    peer_steps: Sequence[Callable] = ()  # a pipeline, whose times are added
    setup: Callable = tuple  # returns the arguments of `function`, and is not timed


def time_repeatedly(function, setup=tuple):
    """Return the minimum seconds over 0.5 s of calls; at least two, unless one takes 10 s."""
    times = []
    while (sum(times) < 0.5 and len(times) < 200) or (len(times) == 1 and times[0] < 10):
        times.append(time_call(partial(function, *setup()))[0])
    return min(times)


def create_linkage_jobs(X, _):
    distances = tl.pdist(X, "jaccard")

    def run_peer_pdist():
        return compute_numkong_pdist(np.packbits(X, axis=1), 1 if len(X) < 500 else 2)

    yield Job("pdist", partial(tl.pdist, X, "jaccard"), [run_peer_pdist])
    for method in METHODS:
        function = partial(tl.linkage, X, method, "jaccard")
        yield Job(
            method, function, [run_peer_pdist, partial(fastcluster.linkage, distances, method)]
        )
        if len(X) <= 100:
            scipy_steps = [
                partial(pdist, X, "jaccard"),
                partial(hierarchy.linkage, distances, method),
            ]
            yield Job(method, function, scipy_steps)
    for method, options in OTHER_METHODS.items():
        yield Job(method, partial(tl.linkage, X, method, "jaccard", **options))


def create_input_type_jobs(X, _):
    rng, n = np.random.default_rng(1), len(X)
    points = rng.normal(size=(n, 40)) + 3 * rng.normal(size=(20, 40))[rng.integers(0, 20, n)]
    distances, packed, bits = tl.pdist(points), np.packbits(X, axis=1), tl.Bits(X)
    for name, y in ("condensed", distances), ("points", points):
        for method in METHODS:
            has_vector_form = y is points and method in ("single", "ward", "centroid", "median")
            peer = fastcluster.linkage_vector if has_vector_form else fastcluster.linkage
            yield Job(
                f"{name}, {method}", partial(tl.linkage, y, method), [partial(peer, y, method)]
            )

    def run_peer_cdist():
        return numkong.jaccards_packed(packed[:100], numkong.dots_pack(packed, dtype="uint1"))

    def subtract_from_max():
        return distances.max() - distances

    yield Job("sparse, average", partial(tl.linkage, csr_array(X), "average", "jaccard"))
    yield Job("Bits", partial(tl.Bits, X), [partial(np.packbits, X, axis=1)])
    yield Job("Bits.from_packed", partial(tl.Bits.from_packed, packed, X.shape[1], "big"))
    yield Job("cdist of 100 rows", partial(tl.cdist, bits[:100], bits), [run_peer_cdist])
    yield Job("to_dissimilarity", partial(tl.to_dissimilarity, distances), [subtract_from_max])


def create_tree_jobs(X, output_directory):
    tree_path, png_path = output_directory / "saved.tree", output_directory / "plot.png"
    tree, is_small = tl.cluster(X, "complete"), len(X) <= MAX_SLOW_PEER_ROWS
    Z, labels = tree.linkage, tree.cut(10)
    distances = tl.pdist(X, "jaccard") if is_small else None
    run_peer_pdist = partial(compute_numkong_pdist, np.packbits(X, axis=1), 1)
    tree.save(tree_path)

    def create_job(name, *arguments, peer_steps=(), **keywords):
        """Return a job that calls a method on a newly loaded tree, whose cache is empty."""

        def call_method(tree):
            return getattr(tree, name)(*arguments, **keywords)

        return Job(name, call_method, peer_steps, lambda: [tl.load(tree_path)])

    def prepend_pdist(step):
        return [run_peer_pdist, step] if is_small else []

    def run_peer_silhouette():
        return metrics.silhouette_score(squareform(distances), labels, metric="precomputed")

    def run_peer_dendrogram():
        figure = Figure()
        hierarchy.dendrogram(Z, 100, "lastp", ax=figure.subplots())
        figure.savefig(io.BytesIO())

    peer_steps = prepend_pdist(partial(fastcluster.complete, distances))
    yield Job("cluster", partial(tl.cluster, X, "complete"), peer_steps)
    yield create_job("cut", 10, peer_steps=[partial(hierarchy.fcluster, Z, 10, "maxclust")])
    yield create_job("at_theta", 0.5, peer_steps=[partial(tl.linkage, X, "complete", "dice")])
    peer_steps = prepend_pdist(partial(hierarchy.cophenet, Z, distances))
    yield create_job("cophenetic_correlation", peer_steps=peer_steps)
    yield create_job("silhouette", 10, peer_steps=prepend_pdist(run_peer_silhouette))
    yield create_job("to_newick", peer_steps=[partial(hierarchy.to_tree, Z)])
    yield from map(create_job, ("history", "suggest_k", "_repr_html_"))
    for name in ("describe", "members", "indicators", "silhouette_widths", "to_itol"):
        yield create_job(name, labels)
    yield create_job("assign", X[:100], labels)
    yield create_job("beale", 3, 2, geometry="coordinates")
    yield create_job("save", tree_path)
    yield create_job("plot", png_path, k=10, peer_steps=[run_peer_dendrogram])
    yield create_job("plot_heatmap", png_path, k=10)
    yield create_job("plot_criteria", png_path)
    yield create_job("report", k=10)
    yield Job("load", partial(tl.load, tree_path))
    yield Job("compare_thetas", partial(tl.compare_thetas, X, "average", [0.5, 1], k=10))
    fit, peer_fit = (
        partial(estimator(10, metric="jaccard", linkage="average").fit, X)
        for estimator in (AgglomerativeClustering, cluster.AgglomerativeClustering)
    )
    yield Job("estimator", fit, [peer_fit] if is_small else [])


def create_file_jobs(X, output_directory):
    path, output_path = output_directory / "table.csv", output_directory / "clusters.csv"
    pd.DataFrame(X.view(np.uint8)).add_prefix("f").add_prefix("item ", axis=0).to_csv(path)

    def run_python(*arguments):
        subprocess.run([sys.executable, *arguments], check=True, stderr=subprocess.DEVNULL)

    yield Job("read", partial(tl.read, path), [partial(pd.read_csv, path, index_col=0)])
    command = partial(run_python, "-m", "thetalink", path, "--k", "10", "-o", output_path)
    yield Job("command", command, [partial(run_python, "-c", PEER_SCRIPT, path, output_path)])


def time_jobs(jobs, filters, with_peers):
    """Return thetalink's seconds and the fastest peer's (infinite without one), by job name."""
    time_once, results = cache(time_repeatedly), {}
    for job in jobs:
        if not filters or any(text in job.name for text in filters):
            _, peer_seconds = results.get(job.name, (None, math.inf))
            if with_peers and job.peer_steps:
                peer_seconds = min(peer_seconds, sum(map(time_once, job.peer_steps)))
            results[job.name] = time_once(job.function, job.setup), peer_seconds
    return results


def main(options, output_directory):
    suites = [(kind, create_linkage_jobs) for kind in options.kinds]
    for create_jobs in create_input_type_jobs, create_tree_jobs, create_file_jobs:
        suites.append((options.kinds[0], create_jobs))
    print_machine_info("default")
    print_header("data", "job", *(f"{n:,} rows" for n in options.rows), "growth")
    speedups = []
    for kind, create_jobs in suites:
        results = {}
        for n in options.rows:
            jobs = create_jobs(make_matrix(kind, n), output_directory)
            results[n] = time_jobs(jobs, options.filter, n <= options.max_peer_rows)
        for name in results[options.rows[0]]:
            cells, growth = [], ""
            for n in options.rows:
                seconds, peer_seconds = results[n][name]
                cells.append(f"{1000 * seconds:.3g} ms" if seconds < 1 else f"{seconds:.2f} s")
                if math.isfinite(peer_seconds):
                    cells[-1] += f", {format_ratio(peer_seconds / seconds)}"
                    speedups.append((peer_seconds / seconds, f"{name} on {kind}, {n:,} rows"))
            if len(options.rows) > 1:
                m, n = options.rows[-2:]
                growth = f"{math.log(results[n][name][0] / results[m][name][0], n / m):.1f}"
            print_row(Path(kind).stem, name, *cells, growth)
    print("\nLowest speedups:")
    for speedup, description in sorted(speedups)[:12]:
        print(f"{speedup:.2f}x  {description}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[100, 3000, 30_000])
    parser.add_argument(
        "--kinds", nargs="+", default=list(GENERATORS), help="files, or any of %(default)s"
    )
    parser.add_argument(
        "--filter", nargs="+", help="run only jobs whose name contains one of these"
    )
    parser.add_argument("--max-peer-rows", type=int, default=30_000)
    warnings.simplefilter("ignore", tl.TiedCutWarning)
    with tempfile.TemporaryDirectory() as directory:
        main(parser.parse_args(), Path(directory))
