"""Seeded linkage jobs whose results must not change between releases.

Run as a script, this prints the digests of the installed release as JSON. The inputs are generated
here, not by samples.py, so that a change to the other tests cannot invalidate recorded digests.
"""

import hashlib
import json
from functools import cache

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist

import thetalink as tl

SCIPY_METHODS = ["single", "complete", "average", "weighted", "ward", "centroid", "median"]
METHOD_OPTIONS = {method: {"method": method} for method in SCIPY_METHODS} | {
    "flexible": {"method": "flexible"},
    "eml": {"method": "eml", "dim": 4},
    "diana": {"method": "diana"},
    "density": {"method": "density", "n_neighbors": 5},
    "twostage": {"method": "twostage", "n_neighbors": 5},
    "radius": {"method": "twostage", "radius": 0.5},
    "squared": {"method": "average", "squared": True},
    "trim": {"method": "average", "trim": 0.1, "n_neighbors": 5},
}


@cache
def make_input(kind, n):
    """Return the data and its metric. All kinds but "points" have many tied distances."""
    rng = np.random.default_rng(n)
    prototype_indices = rng.integers(0, n // 20 + 2, n)
    if kind == "points":
        return rng.random((n, 4)) + rng.integers(0, 4, (n + 2, 4))[prototype_indices], "euclidean"
    if kind == "condensed":
        return np.sqrt(pdist(rng.integers(0, 12, (n, 4)), "sqeuclidean")), "euclidean"
    if kind == "sparse":  # most pairs are at distance 1
        features = (20_000 * rng.random((n, 4)) * rng.random((n, 4))).astype(np.int32)
        coordinates = np.arange(n).repeat(4), features.ravel()
        return csr_array((np.ones(4 * n, bool), coordinates), (n, 20_000)), "jaccard"
    prototypes = rng.random((n + 2, 200)) < 0.1
    return prototypes[prototype_indices] ^ (rng.random((n, 200)) < 0.02), "jaccard"


def create_jobs():
    """Return the input kind, the row count and the keyword arguments of each job, by name."""
    jobs = {}

    def add_job(kind, n, label, options):
        jobs[f"{kind}-{n}-{label}"] = kind, n, options

    for kind in ("bits", "sparse", "points", "condensed"):
        for n in (10, 200, 2500):
            for label, options in METHOD_OPTIONS.items():
                add_job(kind, n, label, options)
    for method in SCIPY_METHODS[:5]:
        bounded = {"method": method, "max_memory": "6MB"}
        for kind in ("bits", "sparse", "points"):
            add_job(kind, 4000, f"{method}-bounded", bounded)
        add_job("bits", 4000, f"{method}-until_height", bounded | {"until_height": 0.4})
        add_job("bits", 4000, f"{method}-until_k", bounded | {"until_k": 100})
        add_job("bits", 600, f"{method}-dice", {"method": method, "metric": "dice"})
        add_job(
            "bits", 600, f"{method}-theta", {"method": method, "metric": "t_theta", "theta": 0.3}
        )
        add_job("bits", 600, f"{method}-canonical", {"method": method, "ties": "canonical"})
    add_job("points", 2500, "hybrid", {"method": "twostage", "hybrid": 30})
    return jobs


JOBS = create_jobs()


def compute_digest(name):
    kind, n, options = JOBS[name]
    data, metric = make_input(kind, n)
    Z = tl.linkage(data, **{"metric": metric} | options)
    return hashlib.sha256(Z.astype("<f8").tobytes()).hexdigest()[:16]


if __name__ == "__main__":
    print(json.dumps({name: compute_digest(name) for name in JOBS}, indent=0))
