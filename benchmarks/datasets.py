"""Input data for the benchmarks: fingerprint files, and seeded synthetic matrices."""

from functools import partial
from pathlib import Path

import common  # noqa: F401 (puts samples on sys.path)
import numpy as np
from samples import make_sample

import thetalink as tl


def load_packed(path, n_rows):
    """Return up to `n_rows` rows packed in little bit order, and the number of bits per row.

    `path` is an .npz file with the arrays `packed` and `n_bits`, any file that `tl.read` accepts,
    or None for synthetic rows with the width and density of Morgan fingerprints.
    """
    if path is None:
        X = make_sample("clustered", n_rows, 2048, 43)
    elif path.suffix == ".npz":
        with np.load(path) as file:
            return file["packed"][:n_rows], int(file["n_bits"])
    else:
        X = tl.read(path).toarray()[:n_rows]
    return np.packbits(X, axis=1, bitorder="little"), X.shape[1]


def to_bits(packed, n_bits):
    return tl.Bits.from_packed(packed, n_bits, "little")


def load_bits(path, n_rows):
    return to_bits(*load_packed(path, n_rows))


def _make_clustered(rng, n, frequencies, mutation_rate=0.3):
    """Return rows from about n / 50 prototypes, each feature redrawn at `mutation_rate`."""
    X = np.empty((n, len(frequencies)), bool)
    prototypes = rng.random((n // 50 + 2, len(frequencies)), np.float32) < frequencies
    for start in range(0, n, 1000):
        chunk = X[start : start + 1000]
        mutation_draws, value_draws = rng.random((2, *chunk.shape), np.float32)
        inherited = prototypes[rng.integers(0, len(prototypes), len(chunk))]
        chunk[:] = np.where(mutation_draws < mutation_rate, value_draws < frequencies, inherited)
    return X


def _make_keys(rng, n):
    """Return 881 substructure keys per row: a few nearly always set, most rare."""
    return _make_clustered(rng, n, rng.beta(0.15, 0.7, 881), 0.25)


def _make_pan_genome(rng, n):
    """Return 3,000 core genes and 9,000 mostly rare accessory genes per row."""
    frequencies = np.append(np.full(3000, 0.998), rng.beta(0.2, 1.5, 9000))
    return _make_clustered(rng, n, rng.permutation(frequencies), 0.1)


def _make_duplicates(rng, n):
    n_distinct = max(n // 100, 5)
    return _make_keys(rng, n_distinct)[rng.integers(0, n_distinct, n)]


def _make_sorted(rng, n):
    """Return keys in dendrogram order, so that consecutive rows are similar."""
    X = _make_keys(rng, n)
    return X[tl.cluster(X, "single").leaves]


GENERATORS = {
    "keys": _make_keys,
    "1%": partial(_make_clustered, frequencies=np.full(4096, 0.01)),
    "50%": partial(_make_clustered, frequencies=np.full(512, 0.5)),
    "95%": partial(_make_clustered, frequencies=np.full(1024, 0.95)),
    "baskets": lambda rng, n: make_sample("baskets", n, 3000, seed=7),
    "pan-genome": _make_pan_genome,
    "duplicates": _make_duplicates,
    "sorted": _make_sorted,
}


def make_matrix(kind, n):
    """Return a Boolean matrix. `kind` is a key of GENERATORS or the path of a fingerprint file."""
    if kind in GENERATORS:
        return GENERATORS[kind](np.random.default_rng(n), n)
    return load_bits(Path(kind), n).toarray()
