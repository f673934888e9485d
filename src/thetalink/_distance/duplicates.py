"""Detection of duplicate rows, which would otherwise fill each other's neighbor lists."""

import numpy as np

from thetalink._core import Source
from thetalink._data.arrays import CELLS_PER_CHUNK, Array, iter_row_chunks
from thetalink._runtime.context import execution_context

# Under these formulas, two rows are at distance 0 if and only if they are equal.
_DEFINITE_FORMULAS = ("t", "s", "mismatches", "squares", "any")
_MIN_DEFINITE_THETA = 1e-200  # With a smaller theta, a distance can underflow to 0.
_DIAGONAL_BLOCK_ROWS = 32
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio.


def find_duplicates_for_prim(source: Source) -> Array | None:
    """Return the lowest index of a row equal to each row, so that Prim can skip duplicates.

    Return None if skipping them could change the order in which SciPy joins the rows: for data
    that is not binary, if unequal rows can be at distance 0 (as with missing cells), or after a
    hash collision.
    """
    if (
        source.layout not in ("packed", "sparse")
        or source.formula not in _DEFINITE_FORMULAS
        or source.theta < _MIN_DEFINITE_THETA
    ):
        return None
    representatives, has_collision = _find_representatives(source)
    return None if has_collision else representatives


def find_duplicate_representatives(source: Source) -> Array:
    """Return the lowest index of a row equal to each row, or its own index after a collision."""
    # Under the Russell-Rao metric, equal rows are not at distance 0.
    if source.is_precomputed or source.formula == "russellrao":
        return np.arange(source.n_items, dtype=np.int32)
    representatives = _find_representatives(source)[0]
    if source.layout == "points" and source.formula == "cosine":
        # A rounded norm can leave equal rows apart, and then other rows can be nearer to them.
        rows = np.flatnonzero(representatives != np.arange(source.n_items))
        separate_rows = rows[_compute_self_distances(source, rows) != 0]
        representatives[separate_rows] = separate_rows
    return representatives


def _compute_self_distances(source: Source, rows: Array) -> Array:
    """Return the distance from each of the `rows` of a source of points to itself."""
    distances = np.empty(len(rows))
    with execution_context(1, None) as context:
        for start in range(0, len(rows), _DIAGONAL_BLOCK_ROWS):
            points = source.values[rows[start : start + _DIAGONAL_BLOCK_ROWS]]
            side, block = (points, None, len(points)), np.empty((len(points), len(points)))
            block_source = Source("points", side, side, source.n_features, source.formula, 1, 0)
            context.compute_distances(block_source, None, False, block)
            distances[start : start + len(points)] = block.diagonal()
    return distances


def _find_representatives(source: Source) -> tuple[Array, bool]:
    """Group the rows by hash and verify each match. Also return whether any hashes collided."""
    if source.layout != "sparse":
        hashes, compare_rows = _hash_words(source.values.view(np.uint64)), _compare_dense_rows
    else:
        assert source.starts is not None
        hashes, compare_rows = _hash_index_lists(source.values, source.starts), _compare_index_lists
    _, first_indices, hash_indices = np.unique(hashes, return_index=True, return_inverse=True)
    representatives: Array = first_indices[hash_indices].astype(np.int32)
    candidates = np.flatnonzero(representatives != np.arange(source.n_items))
    has_collision = False
    step = max(CELLS_PER_CHUNK * source.n_items // max(source.values.size, 1), 1)
    for start in range(0, len(candidates), step):
        rows = candidates[start : start + step]
        collisions = rows[~compare_rows(source, rows, representatives[rows])]
        representatives[collisions] = collisions
        has_collision |= len(collisions) > 0
    return representatives, has_collision


def _mix_bits(values: Array) -> Array:
    """Apply a multiply-xorshift hash to uint64 `values` in place, and return them."""
    for _ in range(2):
        values *= _HASH_MULTIPLIER
        values ^= values >> np.uint64(32)
    return values


def _hash_words(words: Array) -> Array:
    """Hash each row as a dot product with odd multipliers, modulo 2**64.

    Multiplication propagates bits only upward, so each high half is first XORed into its low half.
    """
    multipliers = _mix_bits(np.arange(1, words.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    return np.concatenate(
        [
            np.einsum("ij,j->i", chunk ^ (chunk >> np.uint64(32)), multipliers)
            for _, chunk in iter_row_chunks(words)
        ]
    )


def _hash_index_lists(features: Array, starts: Array) -> Array:
    """Hash each row as the sum of the hashes of its features, modulo 2**64."""
    prefix_sums = np.zeros(len(features) + 1, np.uint64)
    for start, chunk in iter_row_chunks(features):
        chunk_sums = _mix_bits(chunk.astype(np.uint64) + np.uint64(1)).cumsum()
        prefix_sums[start + 1 : start + 1 + len(chunk)] = chunk_sums + prefix_sums[start]
    return np.diff(prefix_sums[starts])


def _compare_dense_rows(source: Source, rows: Array, other_rows: Array) -> Array:
    is_equal: Array = (source.values[rows] == source.values[other_rows]).all(axis=1)
    return is_equal


def _compare_index_lists(source: Source, rows: Array, other_rows: Array) -> Array:
    starts, features = source.starts, source.values
    assert starts is not None
    lengths = starts[rows + 1] - starts[rows]
    is_equal: Array = lengths == starts[other_rows + 1] - starts[other_rows]
    lengths *= is_equal
    # For each entry to compare: the index of its pair of rows, and its offset within those rows.
    pairs = np.repeat(np.arange(len(rows)), lengths)
    offsets = np.arange(len(pairs)) - (lengths.cumsum() - lengths)[pairs]
    differs = (
        features[starts[rows][pairs] + offsets] != features[starts[other_rows][pairs] + offsets]
    )
    is_equal[pairs[differs]] = False
    return is_equal
