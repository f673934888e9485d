"""Distances between clusters, at the bit counts where the reductions change their arithmetic."""

import numpy as np
import pytest
from numpy_backend import compute_cluster_distances

import thetalink as tl
from thetalink._distance.inputs import Dataset, create_filled_source
from thetalink._runtime.context import execution_context
from thetalink._sweep.clusters import ClusterSet

# A cluster larger than a tile, interleaved clusters that cross tiles, too few clusters to
# interleave, and singletons.
SIZES = np.array([530, 33, *[17] * 9, *[16] * 3, *[3] * 70, *[2] * 7, *[1] * 90])
OFFSETS = np.concatenate([[0], SIZES.cumsum()])


def make_extreme_rows(rng, max_bits):
    """Rows with `max_bits` bits or one fewer, which share nearly all of them or nearly none."""
    n, width = OFFSETS[-1], 2 * max_bits + 8
    begins = rng.choice([0, 1, 3, max_bits, max_bits + 1, max_bits + 8], n)[:, None]
    ends = begins + max_bits - (rng.random((n, 1)) < 0.3)
    return (np.arange(width) >= begins) & (np.arange(width) < ends)


def make_weights(rng):
    """Equal in every second cluster, and otherwise in short runs."""
    weights = 2.0 ** rng.integers(0, 3, OFFSETS[-1])
    weights[np.repeat(np.arange(len(SIZES)) % 2 == 0, SIZES)] = 1
    return weights / np.repeat(np.add.reduceat(weights, OFFSETS[:-1]), SIZES)


def assert_matches_reference(X, theta, rng):
    popcounts, n = X.sum(axis=1), len(SIZES)
    intersections = (X.astype(np.float32) @ X.T.astype(np.float32)).astype(float)
    mismatches = theta * (popcounts[:, None] + popcounts - 2 * intersections)
    D = np.divide(
        mismatches, intersections + mismatches, out=np.zeros_like(mismatches), where=mismatches > 0
    )
    weights, members, bits = make_weights(rng), np.arange(len(X), dtype=np.int32), tl.Bits(X)
    for method in ("single", "complete", "average", "ward"):
        clusters = ClusterSet.from_members(method, OFFSETS, members, weights)
        actual = np.empty((len(tl.available_kernels()), n * (n - 1) // 2))
        for i, kernel in enumerate(tl.available_kernels()):
            with tl.use_kernel(kernel), execution_context(1 + 2 * i, None) as context:
                source = create_filled_source(context, Dataset(bits, "t_theta", theta, False))
                context.compute_distances(source, clusters, True, actual[i])
        assert (actual == actual[0]).all()
        expected = compute_cluster_distances(D, clusters)[np.triu_indices(n, 1)]
        np.testing.assert_allclose(actual[0], expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("theta", "max_bits"),
    [
        *((theta, max_bits) for theta in (1, 0.5) for max_bits in (90, 91)),
        *((theta, max_bits) for theta in (2, 0.25) for max_bits in (45, 46)),
        *((theta, max_bits) for theta in (16, 1 / 32) for max_bits in (5, 6)),
        *((1, max_bits) for max_bits in (127, 128, 129, 200)),
        (0.3, 20),
    ],
)
def test_bit_counts_around_narrow_lane_limits(theta, max_bits):
    rng = np.random.default_rng(max_bits)
    assert_matches_reference(make_extreme_rows(rng, max_bits), theta, rng)


@pytest.mark.parametrize("theta", [2**-10, 2**10])
@pytest.mark.parametrize("width", [2**14 - 1, 2**14])
def test_max_bit_counts_at_extreme_thetas(theta, width):
    rng = np.random.default_rng(width)
    X = np.ones((OFFSETS[-1], width), bool)
    X[:, :40] = rng.random((len(X), 40)) < 0.95
    X[::50] = np.arange(width) < 3
    assert_matches_reference(X, theta, rng)


def test_empty_rows():
    rng = np.random.default_rng(0)
    assert_matches_reference(
        make_extreme_rows(rng, 12) & (rng.random((OFFSETS[-1], 1)) < 0.95), 1, rng
    )
