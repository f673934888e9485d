"""Indicator features, against the definition."""

import numpy as np
import pytest
from planted import BINARY, LABELS, POINTS
from samples import make_sample
from scipy.sparse import csr_array

import thetalink as tl

pytestmark = pytest.mark.filterwarnings("ignore::thetalink.TiedCutWarning")


def test_matches_worked_example():
    X = np.array([[1, 1, 0], [1, 0, 0], [0, 1, 1], [0, 1, 1], [1, 1, 1]])
    tree = tl.cluster(X)
    actual = tree.indicators([0, 0, 4, 4, -1], top=2)
    assert (actual["cluster"].tolist(), actual["feature"].tolist()) == ([0, 0, 4, 4], [0, 1, 2, 1])
    assert actual["value"] == pytest.approx([1, 0.5 * 0.5 / 1.5, 1, 1 / 1.5])


@pytest.mark.parametrize("convert", [np.asarray, csr_array])
def test_abundances_match_definition(convert):
    counts = BINARY * np.random.default_rng(0).integers(1, 9, BINARY.shape)
    actual = tl.cluster(convert(counts), metric="braycurtis").indicators(LABELS, top=3)
    means, frequencies = (
        np.array([X[c == LABELS].mean(0) for c in range(5)]) for X in (counts, BINARY)
    )
    values = means / means.sum(axis=0) * frequencies
    assert actual["feature"].tolist() == np.argsort(-values)[:, :3].ravel().tolist()
    assert actual["value"] == pytest.approx(values[actual["cluster"], actual["feature"]])
    with pytest.raises(ValueError, match="negative"):
        tl.cluster(POINTS, metric="euclidean").indicators(LABELS)


@pytest.mark.parametrize("max_memory", [None, "50kB"])
@pytest.mark.parametrize(
    ("width", "set_count", "is_binary"), [(200, 30, True), (20_000, 4, True), (20_000, 4, False)]
)
def test_blocks_match_definition(width, set_count, is_binary, max_memory):
    X = make_sample("clustered", 120, width, set_count)
    amounts = X if is_binary else X * np.random.default_rng(0).integers(1, 9, X.shape)
    labels = np.minimum(np.arange(120) % 60 // 3, 11) - 1  # small, large and unassigned
    tree = tl.cluster(csr_array(amounts), metric="jaccard" if is_binary else "braycurtis")
    tree.max_memory = max_memory
    means, frequencies = (
        np.array([cells[labels == c].mean(axis=0) for c in range(11)]) for cells in (amounts, X)
    )
    values = frequencies * means / np.maximum(means.sum(axis=0), 1e-9)
    actual = tree.indicators(labels, top=3)
    expected = np.argsort(-values.round(12), stable=True)[:, :3]
    assert actual["feature"].tolist() == expected.ravel().tolist()
    assert actual["value"] == pytest.approx(values[actual["cluster"], actual["feature"]])
    assert actual["frequency"] == pytest.approx(frequencies[actual["cluster"], actual["feature"]])


def test_no_assigned_row_gives_empty_table():
    assert len(tl.cluster(BINARY).indicators([-1] * 300)) == 0
