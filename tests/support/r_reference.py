"""Seeded cases for R's cluster package, whose trees are recorded in a fixture.

Run this file to record them again. That requires Rscript and Debian's r-cran-cluster.
"""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from oracles import compute_scipy_pdist
from samples import make_sample

FIXTURE_PATH = Path(__file__).parents[1] / "fixtures" / "r_cluster_trees.json"
CASES = [  # (kind of data, row count, "diana" or the beta of flexible linkage)
    *((kind, 90, "diana") for kind in ("clustered", "uniform", "duplicates", "baskets", "nested")),
    *(("giant", 60, "diana"), ("with_empty_rows", 60, "diana"), ("clustered", 500, "diana")),
    *(("points", 300, "diana"), ("grid", 100, "diana")),
    *(("points", 300, -0.25), ("points", 80, 0.5), ("points", 80, -1)),
    *((kind, 90, -0.25) for kind in ("clustered", "uniform", "duplicates", "baskets")),
]
R_PROGRAM = """
library(cluster)
args <- commandArgs(TRUE)
n <- as.integer(args[2])
distances <- structure(readBin(args[1], "double", n * (n - 1) / 2), Size = n, class = "dist")
tree <- if (args[3] == "diana") diana(distances) else
  agnes(distances, method = "flexible", par.method = (1 - as.numeric(args[3])) / 2)
cat(tree$order - 1, "\n")
cat(sprintf("%.17g", tree$height), "\n")
cat("R", paste(R.version$major, R.version$minor, sep = "."), "cluster",
    format(packageVersion("cluster")))
"""


def make_case_input(kind, n):
    """Return the data, its condensed distances and the metric."""
    rng = np.random.default_rng(n)
    if kind in ("points", "grid"):
        X = rng.normal(size=(n, 3)) if kind == "points" else rng.integers(0, 6, (n, 3))
        return X, compute_scipy_pdist(X, "euclidean"), "euclidean"
    X = make_sample(kind, n, 60)
    return X, compute_scipy_pdist(X, "jaccard"), "jaccard"


def run_r(distances, n, method):
    """Return the leaf order, the heights between consecutive leaves, and the software versions."""
    with tempfile.NamedTemporaryFile() as file:
        distances.tofile(file.name)
        command = ["Rscript", "-e", R_PROGRAM, file.name, str(n), str(method)]
        order, heights, versions = subprocess.check_output(command, text=True).splitlines()
    return list(map(int, order.split())), list(map(float, heights.split())), versions


if __name__ == "__main__":
    trees = {}
    for kind, n, method in CASES:
        order, heights, trees["versions"] = run_r(make_case_input(kind, n)[1], n, method)
        trees[f"{kind} {n} {method}"] = {"order": order, "heights": heights}
    FIXTURE_PATH.write_text(json.dumps(trees, separators=(",", ":")) + "\n")
