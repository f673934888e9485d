"""The core's sources for categorical rows and for bits with missing cells.

csrc/source/data.h and csrc/kernel/masked_kernels.h define the two layouts.
"""

from typing import Any

import numpy as np

from thetalink import _core
from thetalink._data.arrays import Array, iter_row_chunks
from thetalink._data.bits import Bits
from thetalink._data.categorical import Categorical
from thetalink._data.storage import BitStorage, allocate_words, to_words
from thetalink._distance.metrics import HAMMING, MISMATCHES, MetricSpec
from thetalink._distance.shared_features import require_shared_features

_BLOCK_BYTES = _core.BLOCK_FEATURES // 8  # Of one plane.
_CELLS_PER_CHUNK = 1 << 19  # Each plane is one pass over a chunk, which stays in the CPU cache.


def create_masked_source(spec: MetricSpec, sqrt: bool, *sides: Bits) -> _core.Source:
    """Return the source for bits of which at least one side has missing cells."""
    if not (spec.has_theta or spec.name in ("simpson", "mismatches")):
        raise ValueError(
            f"metric={spec.name!r} does not support missing cells. Use a metric of the T or S "
            'family, such as "jaccard" or "hamming", or "simpson" or "mismatches".'
        )
    require_shared_features(*sides)
    n_bits = sides[0].shape[1]
    packed = []
    for bits in sides:
        present = to_words(bits._storage, n_bits).values
        words = allocate_words(len(bits), 2 * 64 * present.shape[1])
        words[:, : present.shape[1]] = present
        if bits._missing is not None:
            words[:, present.shape[1] :] = bits._missing.values
        packed.append(BitStorage(words, None, len(bits)))
    return _core.Source(
        "masked", packed[0], packed[-1], n_bits, str(spec.formula), spec.theta, bool(sqrt)
    )


def create_categorical_source(spec: MetricSpec, sqrt: bool, *sides: Any) -> _core.Source:
    """Return the source for categorical rows. The queries are recoded to match the columns."""
    if spec not in (MISMATCHES, HAMMING):
        raise ValueError(f'a Categorical needs metric="mismatches" or "hamming", not {spec.name!r}')
    if not all(isinstance(rows, Categorical) for rows in sides):
        raise TypeError(
            "a Categorical can only be compared with another. Convert the other rows with "
            "Categorical(data, missing_values=...)."
        )
    require_shared_features(*sides)
    if len(sides) == 2:
        sides = sides[0]._recode_like(sides[1]), sides[1]
    # The codes 1 to k differ in their low bit_length(k - 1) bits. Sorting the features by that
    # number gives each block as few planes as possible.
    code_bits = np.frexp(np.maximum(np.diff(sides[0]._table.label_offsets) - 1, 0))[1]
    order = np.argsort(-code_bits, kind="stable")
    plane_counts = 1 + code_bits[order[:: _core.BLOCK_FEATURES]].astype(np.int64)
    offsets = np.append(0, plane_counts.cumsum())
    packed = [(_pack_planes(rows._codes, order, offsets), offsets, len(rows)) for rows in sides]
    return _core.Source(
        "categorical", packed[0], packed[-1], len(order), str(spec.formula), 1, bool(sqrt)
    )


def _pack_planes(codes: Array, order: Array, block_offsets: Array) -> Array:
    """Return the bit planes of the columns `order`, whose blocks have descending plane counts."""
    words = allocate_words(len(codes), int(block_offsets[-1]) * _core.BLOCK_FEATURES)
    planes = words.view(np.uint8).reshape(len(codes), block_offsets[-1], _BLOCK_BYTES)
    plane_counts = np.diff(block_offsets)
    # A recoded side has more planes than the other side's dtype may have bits.
    max_planes = min(plane_counts.max(initial=0), 1 + 8 * codes.itemsize)
    for start, chunk in iter_row_chunks(codes, _CELLS_PER_CHUNK // codes.itemsize):
        ordered = chunk.take(order, axis=1)
        for plane in range(max_planes):
            n_blocks = np.count_nonzero(plane_counts > plane)
            cells = ordered[:, : n_blocks * _core.BLOCK_FEATURES]
            is_set = (cells & (1 << plane - 1) if plane else cells) != 0
            plane_bytes = np.zeros((len(chunk), n_blocks * _BLOCK_BYTES), np.uint8)
            plane_bytes[:, : (cells.shape[1] + 7) // 8] = np.packbits(is_set, 1, "little")
            planes[start : start + len(chunk), block_offsets[:n_blocks] + plane] = (
                plane_bytes.reshape(len(chunk), n_blocks, _BLOCK_BYTES)
            )
    return words
