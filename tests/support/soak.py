"""Random jobs against SciPy and the replay checker, for a given duration.

python tests/support/soak.py SECONDS [FIRST_SEED]
"""

import itertools
import sys
import tempfile
import time

import numpy as np
from oracles import BOUNDED_METHODS, METHODS, assert_closest_pairs, compute_scipy_pdist
from plans import run_linkage
from samples import KINDS, make_sample
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.sparse import csr_array

import thetalink as tl
from thetalink._linkage.plan import Store


def make_random_data(rng):
    """Return rows, their metric and their distances."""
    n_rows = int(np.exp(rng.uniform(np.log(2), np.log(4500))))
    if rng.random() < 0.25:
        X = rng.normal(size=(n_rows, rng.choice([1, 2, 7, 40]))).round(rng.choice([0, 1, 9]))
        metric = rng.choice(["euclidean", "cityblock"])
    else:
        n_features = int(np.exp(rng.uniform(0, np.log(min(30_000, 4e8 / n_rows**2 + 30)))))
        n_set = int(n_features ** rng.random()) + 1
        X = make_sample(
            rng.choice(list(KINDS)), n_rows, n_features, n_set, seed=rng.integers(2**32)
        )
        X = X ^ (rng.random(n_features) < rng.choice([0, 0, 0.3, 1]))  # majority features
        metric = rng.choice(["jaccard", "jaccard", "dice", "sokalsneath", "hamming", "euclidean"])
    if rng.random() < 0.3:
        X = X[np.lexsort(X.T[:50])]
    return X, str(metric), compute_scipy_pdist(X, metric)


def check_random_job(seed):
    rng = np.random.default_rng(seed)
    X, metric, distances = make_random_data(rng)
    prim_store = Store.FRONTIER if seed % 2 else Store.DENSE_PRIM
    assert np.array_equal(
        run_linkage(X, "single", metric, store=prim_store).linkage, linkage(distances)
    )
    inputs = [X, X, distances, *([csr_array(X), tl.Bits(X)] if X.dtype == bool else [])]
    for method in rng.choice(METHODS, 3, replace=False).tolist():
        y = inputs[rng.integers(len(inputs))]
        y = distances if metric == "cityblock" and method in METHODS[4:] else y
        options = {"metric": metric, "threads": int(rng.choice([1, 2, 7]))}
        with tl.use_kernel(str(rng.choice(tl.available_kernels()))):
            tree = tl.cluster(y, method, **options)
            assert np.array_equal(tree.linkage, linkage(distances, method)), method
            if np.ptp(distances) > 1e-6 and np.ptp(tree.linkage[:, 2]) > 1e-6:
                expected = cophenet(tree.linkage, distances)[0]
                assert abs(tree.cophenetic_correlation() - expected) < 1e-7
            if method in ("single", *BOUNDED_METHODS) and len(X) < 2200:
                budget = 20_000 + int(
                    len(X) * rng.uniform(900, 3000)
                    + 90 * np.count_nonzero(X) * (y is not distances)
                )
                options["max_memory"] = (
                    budget + X.size * 10 * (X.dtype != bool) + 400 * X.shape[1] + X.size // 3
                )
                Z = tl.linkage(y, method, algorithm="heap", **options)
                assert_closest_pairs(Z, distances, method)
                with tempfile.TemporaryDirectory() as directory:
                    assert np.array_equal(
                        tl.linkage(y, method, checkpoint=f"{directory}/c", **options), Z
                    )


if __name__ == "__main__":
    deadline = time.monotonic() + float(sys.argv[1])
    first_seed = int(sys.argv[2]) if len(sys.argv) > 2 else time.time_ns() // 10**6
    for seed in itertools.count(first_seed):
        if time.monotonic() > deadline:
            print(f"seeds {first_seed} to {seed - 1} passed")
            break
        try:
            check_random_job(seed)
        except BaseException:
            print(f"seed {seed} failed", file=sys.stderr)
            raise
