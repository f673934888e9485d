"""Seeded tables with missing cells, and their distances by the definitions.

Run this file to record R's `dist(x, "binary")` for `R_CASES` again. That requires Rscript.
"""

import json
import subprocess
from pathlib import Path

import numpy as np

import thetalink as tl

R_FIXTURE_PATH = Path(__file__).parents[1] / "fixtures" / "r_binary_distances.json"
R_CASES = [(14, 9, 0.2), (16, 70, 0.05), (16, 200, 0.6)]  # (rows, features, missing fraction)
R_PROGRAM = """
x <- as.matrix(read.table(file("stdin"), na.strings = "nan"))
cat(sprintf("%.17g", dist(x, "binary")), "\n")
cat(R.version.string)
"""


def make_cells(n_rows, n_features, n_categories, missing_fraction, seed=0):
    """Return floats with NaN for missing. Rows descend from earlier rows, and some are equal.

    Every pair shares a known feature, because each row has two of the first three.
    """
    rng = np.random.default_rng(seed)
    cells = rng.integers(0, n_categories, (n_rows, n_features)).astype(float)
    for row in range(4, n_rows):
        is_inherited = rng.random(n_features) >= rng.choice([0, 0.003, 0.02, 0.3])
        cells[row, is_inherited] = cells[rng.integers(row), is_inherited]
    is_missing = rng.random(cells.shape) < missing_fraction
    is_missing[:, :3] &= np.arange(3) == rng.integers(0, 3, (n_rows, 1))
    cells[is_missing] = np.nan
    cells[-n_rows // 10 :] = cells[rng.integers(0, n_rows // 2, -(-n_rows // 10))]
    return cells


def make_rows(kind, n_rows, n_features, missing_fraction, seed=0):
    """Return the cells, and the Categorical or Bits of them."""
    if kind == "bits":
        cells = make_cells(n_rows, n_features, 2, missing_fraction, seed)
        return cells, tl.Bits(cells, missing="pairwise")
    cells = make_cells(n_rows, n_features, [3, 40, 2000][seed % 3], missing_fraction, seed)
    return cells, tl.Categorical(cells)


def compute_cdist(queries, columns, metric, theta=1.0):
    """Return the matrix of "mismatches", "simpson", "t_theta" or "s_theta" over shared features."""
    matrix = np.empty((len(queries), len(columns)))
    for i, query in enumerate(queries):
        # Every comparison with NaN is false.
        only_query, only_column = (query > columns).sum(axis=1), (query < columns).sum(axis=1)
        is_match = (query == columns) & ((query == 1) | (metric == "s_theta"))
        matches, mismatches = is_match.sum(axis=1), only_query + only_column
        if metric == "simpson":
            mismatches = np.minimum(only_query, only_column)
        fractions = theta * mismatches / np.maximum(matches + theta * mismatches, 1e-300)
        matrix[i] = mismatches if metric == "mismatches" else fractions
    return matrix


def compute_pdist(cells, metric, theta=1.0):
    rows = (compute_cdist([row], cells[i + 1 :], metric, theta)[0] for i, row in enumerate(cells))
    return np.concatenate(list(rows))


def make_r_case(n_rows, n_features, missing_fraction):
    """Return bits in which rows 0 and 1 have no present cell."""
    cells = make_cells(n_rows, n_features, 2, missing_fraction)
    cells[:2] *= 0
    return cells


if __name__ == "__main__":
    answers = {}
    for case in R_CASES:
        table = "\n".join(" ".join(map(str, row)) for row in make_r_case(*case)) + "\n"
        output = subprocess.check_output(["Rscript", "-e", R_PROGRAM], input=table, text=True)
        distances, answers["version"] = output.splitlines()
        answers[str(case)] = list(map(float, distances.split()))
    R_FIXTURE_PATH.write_text(json.dumps(answers, separators=(",", ":")) + "\n")
