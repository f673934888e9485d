"""The `max_memory` of a tree limits what its methods allocate."""

import tracemalloc

import numpy as np
import pytest
from scipy.sparse import random_array

import thetalink as tl

pytestmark = pytest.mark.filterwarnings("ignore::thetalink.TiedCutWarning")
MAX_MEMORY = 4_000_000


@pytest.fixture(scope="module")
def bits():
    words = np.random.default_rng(0).integers(0, 256, (600, 2500), np.uint8)
    return tl.Bits.from_packed(words, 20_000, "little")


@pytest.mark.parametrize(
    "call",
    [
        lambda tree, _: tree.indicators(tree.cut(3)),
        lambda tree, _: tree.indicators(tree.cut(500)),
        lambda tree, bits: tree.assign(bits, tree.cut(height=0.67)),
        lambda tree, _: tree.silhouette(range(2, 499)),
        lambda tree, _: tree.history(geometry="coordinates"),
    ],
)
def test_python_allocations_stay_within_max_memory(call, bits):
    tree = tl.cluster(bits[:500], "complete", max_memory=MAX_MEMORY)
    tl.cluster(np.eye(3, 4)).indicators([0, 0, 1])  # imports SciPy before the measurement
    tracemalloc.start()
    try:
        call(tree, bits)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < MAX_MEMORY


def test_rejects_statistic_that_needs_larger_matrix():
    data = random_array((400, 50), density=0.2, rng=0)
    tree = tl.cluster(data, metric="chebyshev")
    tree.max_memory = "100kB"
    with pytest.raises(MemoryError, match="max_memory"):
        tree.silhouette(2)
