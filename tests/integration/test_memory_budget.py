"""The peak memory of every public function stays within `max_memory`, apart from its result.

Each input is small, but its distance matrix or its conversion to one dense array of 64-bit values
would exceed the budget.
"""

import ctypes
import platform
from functools import cache

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from samples import measure_peak_memory

import thetalink as tl

pytestmark = [
    pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs /proc and malloc_trim"),
    pytest.mark.filterwarnings("ignore::thetalink.TiedCutWarning"),
]

BUDGET = 30_000_000
# Peaks exceed the budget by up to 7.3 MB, depending on what the process ran before.
TOLERANCE_BYTES = 10_000_000
# Matplotlib resamples a heatmap at the size of its canvas, whatever the data and the budget.
EXTRA_BYTES = {"plot_heatmap": 120_000_000, "report": 120_000_000}


def make_sparse(n_rows, n_features, n_set):
    """Return rows in 10 groups, each of which draws from its own random features."""
    rng = np.random.default_rng(0)
    pools, rows = rng.integers(0, n_features, (10, 8 * n_set)), np.arange(n_rows).repeat(n_set)
    features = pools[rows % 10, rng.integers(0, 8 * n_set, len(rows))]
    return scipy.sparse.coo_array(
        (np.ones(len(rows), bool), (rows, features)), (n_rows, n_features)
    )


def make_mixed_frame():
    frame = pd.DataFrame(make_sparse(3500, 2048, 40).toarray()).add_prefix("f")
    return frame.astype({"f0": np.int64})


INPUTS = {
    "wide": (lambda: make_sparse(400, 100_000, 1000).toarray(), "jaccard"),
    "dense": (lambda: np.random.default_rng(0).random((3500, 12)), "euclidean"),
    "sparse": (lambda: make_sparse(3500, 1_000_000, 10).tocsc(), "jaccard"),
    "mixed": (make_mixed_frame, "jaccard"),
}
TREE_CALLS = {
    "cut": lambda tree, labels, path: tree.cut("auto"),
    "members": lambda tree, labels, path: tree.members(labels),
    "describe": lambda tree, labels, path: tree.describe(labels),
    "medoids": lambda tree, labels, path: tree.medoids(labels),
    "indicators": lambda tree, labels, path: tree.indicators(labels),
    "history": lambda tree, labels, path: tree.history(),
    "beale": lambda tree, labels, path: tree.beale(3, 2, geometry="coordinates"),
    "ccc": lambda tree, labels, path: tree.history(5, geometry="coordinates"),
    "cophenetic_correlation": lambda tree, labels, path: tree.cophenetic_correlation(),
    "silhouette": lambda tree, labels, path: tree.silhouette(range(2, 400)),
    "silhouette_widths": lambda tree, labels, path: tree.silhouette_widths(labels),
    "suggest_k": lambda tree, labels, path: tree.suggest_k(),
    "to_newick": lambda tree, labels, path: tree.to_newick(),
    "to_itol": lambda tree, labels, path: tree.to_itol(labels),
    "save": lambda tree, labels, path: tree.save(path / "a.tree"),
    "plot": lambda tree, labels, path: tree.plot(path / "a.png", labels=labels),
    "plot_heatmap": lambda tree, labels, path: tree.plot_heatmap(path / "a.png", labels=labels),
    "plot_criteria": lambda tree, labels, path: tree.plot_criteria(path / "a.png"),
    "report": lambda tree, labels, path: tree.report(labels=labels),
}


def measure_peak(function):
    """Release free memory first, so that the call cannot hide its peak by reusing that memory."""
    ctypes.CDLL(None).malloc_trim(0)
    return measure_peak_memory(function)[0]


@cache
def import_lazy_modules(path):
    tree = tl.cluster(pd.DataFrame(make_sparse(400, 64, 8).toarray()))
    for name in ("ccc", "beale", "save", "plot", "plot_criteria"):
        TREE_CALLS[name](tree, tree.cut(3), path)


@pytest.mark.parametrize("kind", INPUTS)
def test_peak_memory_is_within_budget(kind, tmp_path_factory):
    path = tmp_path_factory.getbasetemp()
    import_lazy_modules(path)
    make_data, metric = INPUTS[kind]
    data, options = make_data(), {"metric": metric, "max_memory": BUDGET, "threads": 2}
    n_rows, tree = data.shape[0], tl.cluster(data, "average", **options)
    labels = tree.cut(10)
    calls = {  # the function, and the bytes that it may use beyond the budget
        "linkage": (lambda: tl.linkage(data, "average", **options), 0),
        "cluster": (lambda: tl.cluster(data, "ward", **options), 0),
        "pdist": (lambda: tl.pdist(data, metric, threads=2), 4 * n_rows**2),
        "cdist": (lambda: tl.cdist(data[:50], data, metric, threads=2), 400 * n_rows),
        "assign": (lambda: tree.assign(data, labels), 0),
    }
    if kind != "dense":
        calls["Bits"] = lambda: tl.Bits(data), 0
    for name, call in TREE_CALLS.items():
        if (kind, name) != ("dense", "indicators"):
            calls[name] = lambda call=call: call(tree, labels, path), EXTRA_BYTES.get(name, 0)

    excess = {}
    for name, (function, extra_bytes) in calls.items():
        tree.max_memory = BUDGET  # also discards the cached statistics
        if (peak := measure_peak(function)) > BUDGET + TOLERANCE_BYTES + extra_bytes:
            excess[name] = peak
    assert not excess
