"""Seeded binary data for tests and benchmarks, including degenerate cases for clustering."""

from pathlib import Path

import numpy as np

FINGERPRINTS = Path(__file__).parents[3] / "shared" / "data" / "fingerprints"


def _to_boolean_matrix(n, width, features):
    X = np.zeros((n, width), bool)
    X[np.arange(n)[:, None], features] = True
    return X


def _draw_skewed_features(rng, shape, width):
    return (width * rng.random(shape) ** 3).astype(np.int32)


def generate_clustered(rng, n, width, n_set):
    """Each row is an earlier one with about a quarter of its features redrawn."""
    features = _draw_skewed_features(rng, (n, n_set), width)
    n_generated = max(n // 200, 1)
    while n_generated < n:
        new = features[n_generated : 2 * n_generated]
        is_inherited = rng.random(new.shape) < 0.75
        new[is_inherited] = features[rng.integers(0, n_generated, len(new))][is_inherited]
        n_generated *= 2
    return _to_boolean_matrix(n, width, rng.permutation(features))


def generate_uniform(rng, n, width, n_set):
    return _to_boolean_matrix(n, width, rng.integers(0, width, (n, n_set)))


def generate_equal(rng, n, width, n_set):
    return np.repeat(generate_uniform(rng, 1, width, n_set), n, axis=0)


def generate_duplicates(rng, n, width, n_set):
    distinct = generate_clustered(rng, max(n // 10, 1), width, n_set)
    return distinct[rng.integers(0, len(distinct), n)]


def generate_baskets(rng, n, width, n_set):
    """One to four items each, so that most distances are exactly 1 and the rest tie."""
    features = _draw_skewed_features(rng, (n, 4), width)
    return _to_boolean_matrix(
        n, width, np.where(rng.random((n, 4)) < 0.6, features, features[:, :1])
    )


def generate_nested(rng, n, width, n_set):
    """Each row is a superset of the previous row."""
    return np.arange(width) < np.ceil(np.arange(1, n + 1) * width / n)[:, None]


def generate_giant(rng, n, width, n_set):
    """One large cluster of noisy duplicates, and 5% unrelated rows."""
    features = rng.integers(0, width, (n, n_set))
    is_kept = (rng.random((n, n_set)) < 0.85) & (rng.random((n, 1)) < 0.95)
    return _to_boolean_matrix(n, width, np.where(is_kept, features[0], features))


def generate_with_empty_rows(rng, n, width, n_set):
    return generate_clustered(rng, n, width, n_set) & (rng.random((n, 1)) < 0.8)


KINDS = {
    "clustered": generate_clustered,
    "uniform": generate_uniform,
    "equal": generate_equal,
    "duplicates": generate_duplicates,
    "baskets": generate_baskets,
    "nested": generate_nested,
    "giant": generate_giant,
    "with_empty_rows": generate_with_empty_rows,
}


def make_sample(kind, n, width, n_set=None, seed=0):
    """Return an (n, width) boolean array with about `n_set` set bits per row."""
    rng = np.random.default_rng([seed, n, width])
    return KINDS[kind](rng, n, width, n_set or max(width // 8, 1))


def measure_peak_memory(function):
    """Call `function`, and return the peak increase of resident memory in bytes and the result.

    Linux only.
    """

    def read_kilobytes(field):
        return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])

    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = read_kilobytes("VmRSS")
    result = function()
    return 1024 * (read_kilobytes("VmHWM") - before), result
