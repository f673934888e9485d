"""Dictionary encoding of text cells, with one dictionary for the whole table."""

from collections.abc import Callable, Iterable

import numpy as np

from thetalink._data.arrays import Array
from thetalink._io.tables.rows import CellSpans

MISSING_INDEX, INVALID_INDEX = -1, -2
_KEY_BYTES, _HASH_BITS = 8, 18
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 divided by the golden ratio
_KEY_MASKS = np.array([(1 << 8 * length) - 1 for length in range(_KEY_BYTES + 1)], np.uint64)
_UNUSED_KEY = _KEY_MASKS[-1]  # not valid UTF-8


class CategoryEncoder(dict[str, int]):
    """Maps the text of a cell to an index into `labels`, or to a negative constant.

    `parse_label` returns the label of a text, "" if the cell is missing, or None if it is invalid.
    """

    def __init__(self, parse_label: Callable[[str], str | None]) -> None:
        self._parse_label = parse_label
        self.labels: dict[str, int] = {}
        # A direct-mapped cache of the indices of short cells, whose bytes are their keys.
        self._cached_keys = np.full(1 << _HASH_BITS, _UNUSED_KEY)
        self._cached_indices = np.zeros(1 << _HASH_BITS, np.int32)

    def __missing__(self, text: str) -> int:
        if label := self._parse_label(text):
            self[text] = self.labels.setdefault(label, len(self.labels))
        else:
            self[text] = INVALID_INDEX if label is None else MISSING_INDEX
        return self[text]

    def encode_texts(self, cells: Iterable[str]) -> Array:
        return np.fromiter(map(self.__getitem__, cells), np.int32)

    def encode_spans(self, spans: CellSpans) -> Array:
        """Return a flat array of indices, without creating a string for each short cell."""
        text, starts, lengths = spans
        padded = text + bytes(_KEY_BYTES)
        words = np.ndarray(len(text) + 1, "<u8", padded, strides=1)  # one at each byte offset
        keys = words[starts] & _KEY_MASKS.take(lengths, mode="clip")
        slots = (keys * _HASH_MULTIPLIER >> 64 - _HASH_BITS).view(np.int64)
        indices: Array = self._cached_indices.take(slots)
        is_long = lengths > _KEY_BYTES
        uncached = np.flatnonzero((self._cached_keys.take(slots) != keys) | is_long)
        short, long = uncached[~is_long[uncached]], uncached[is_long[uncached]]

        def encode_cells(cells: Array) -> Array:
            bounds = zip(starts[cells].tolist(), lengths[cells].tolist(), strict=True)
            return self.encode_texts(text[start : start + size].decode() for start, size in bounds)

        _, first, inverse = np.unique(keys[short], return_index=True, return_inverse=True)
        indices[short], indices[long] = encode_cells(short[first])[inverse], encode_cells(long)
        cached = short[np.unique(slots[short], return_index=True)[1]]  # one cell for each slot
        self._cached_keys[slots[cached]] = keys[cached]
        self._cached_indices[slots[cached]] = indices[cached]
        return indices
