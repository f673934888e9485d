"""Measure how often `suggest_k` recovers the number of clusters of seeded mixtures.

A mixture has k clusters of 5 to 25 rows each, or more where that would total under 300 rows.
"""

import argparse

import numpy as np
from common import print_header, print_row

import thetalink as tl

TRUE_K = (2, 3, 5, 10, 30, 100, 200, 500)
METHODS = ("average", "complete", "ward")


def make_bits(rng, labels, flip_rate):
    """Return 512 bits per row: a prototype with 15% of its bits set, and independent flips."""
    prototypes = rng.random((labels.max() + 1, 512)) < 0.15
    return prototypes[labels] ^ (rng.random((len(labels), 512)) < flip_rate)


def make_points(rng, labels, n_dimensions, center_deviation):
    """Return unit Gaussians around normally distributed centers, which can overlap."""
    centers = rng.normal(0, center_deviation, (labels.max() + 1, n_dimensions))
    return centers[labels] + rng.normal(size=(len(labels), n_dimensions))


MIXTURES = {
    "bits, 3% flipped": ("jaccard", lambda rng, labels: make_bits(rng, labels, 0.03)),
    "bits, 12% flipped": ("jaccard", lambda rng, labels: make_bits(rng, labels, 0.12)),
    "points, 16 dimensions": ("euclidean", lambda rng, labels: make_points(rng, labels, 16, 4)),
    "points, 4 dimensions": ("euclidean", lambda rng, labels: make_points(rng, labels, 4, 20)),
}


def iter_suggestions(metric, make_data, k, seeds):
    for seed in seeds:
        rng = np.random.default_rng([seed, k])
        sizes = rng.integers(5, 26, k) * max(20 // k, 1)
        data = make_data(rng, rng.permutation(np.repeat(np.arange(k), sizes)))
        yield from (tl.cluster(data, method, metric).suggest_k() for method in METHODS)


def main(seeds):
    print_header("mixture", *(f"k = {k}" for k in TRUE_K), "within 10%", "k = 1 doubted")
    for name, (metric, make_data) in MIXTURES.items():
        suggested = [[s.k for s in iter_suggestions(metric, make_data, k, seeds)] for k in TRUE_K]
        errors = np.abs(np.transpose(suggested) / TRUE_K - 1)
        is_doubted = [bool(s.doubts) for s in iter_suggestions(metric, make_data, 1, seeds)]
        rates = [*(errors == 0).mean(axis=0), (errors <= 0.1).mean(), np.mean(is_doubted)]
        print_row(name, *(f"{rate:.0%}" for rate in rates))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=(100, 105), metavar=("FIRST", "END"))
    main(range(*parser.parse_args().seeds))
