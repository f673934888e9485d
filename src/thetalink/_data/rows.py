"""Operations on rows in any representation: Bits, Categorical, dense arrays and CSR arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from thetalink._data.arrays import (
    CELLS_PER_CHUNK,
    Array,
    Matrix,
    find_cell,
    format_cell_location,
    iter_row_chunks,
    to_core_array,
    to_numeric_array,
)
from thetalink._data.bits import Bits
from thetalink._data.categorical import Categorical
from thetalink._data.converters import convert_in_blocks
from thetalink._data.encoded_rows import EncodedRows
from thetalink._data.labels import Names, as_names, split_labels
from thetalink._data.objects import convert_object_rows
from thetalink._data.provenance import UNKNOWN_PROVENANCE, Provenance
from thetalink._data.storage import to_csr
from thetalink._runtime import memory

type Rows = EncodedRows | Matrix

# Below this magnitude, a sum of squared differences cannot overflow.
MAX_COORDINATE = 1e149

# Maps a byte to its reversed complement, so that rows with a set low feature sort first.
_BYTE_SORT_KEYS = np.packbits(
    1 - np.unpackbits(np.arange(256, dtype=np.uint8), bitorder="little"), bitorder="big"
)


@dataclass(frozen=True, slots=True)
class LabeledRows:
    """Rows with their metadata. Iteration yields `rows`, `names` and `feature_names`."""

    rows: Rows
    names: Names
    feature_names: Names
    provenance: Provenance = UNKNOWN_PROVENANCE
    read_summary: str | None = None
    # Set if the input held similarities. `rows` then holds `max_similarity` minus each of them.
    max_similarity: float | None = None
    paths: tuple[Path, ...] = ()  # Every file that was read.

    def __iter__(self) -> Iterator[Any]:
        return iter((self.rows, self.names, self.feature_names))


def to_labeled_rows(data: Any, threshold: float | None = None) -> LabeledRows:
    """Convert any input of `Bits`. Non-binary numbers are kept unless there is a `threshold`."""
    if isinstance(data, LabeledRows):
        return data
    if isinstance(data, EncodedRows):
        if threshold is not None:
            raise ValueError(
                f"threshold={threshold} requires numbers, but data is already {type(data).__name__}"
            )
        return LabeledRows(data, data.names, data.feature_names, data.provenance, data.read_summary)
    if not could_be_distances(data) and (packed := convert_in_blocks(data, threshold)):
        return to_labeled_rows(Bits._from_storage(*packed))
    cells, names, feature_names = split_labels(data)
    if converted := convert_object_rows(cells, threshold):
        storage, n_bits, members = converted
        return to_labeled_rows(Bits._from_storage(storage, n_bits, names, as_names(members)))
    rows = to_numeric_array(cells) if threshold is None else Bits(cells, threshold)
    return LabeledRows(rows, names, feature_names)


def could_be_distances(data: Any) -> bool:
    """Return whether `data` is a square DataFrame, which must stay numeric even if it is 0/1."""
    return hasattr(data, "iloc") and data.shape[:1] == data.shape[1:]


def unpack_rows(rows: Rows, purpose: str) -> Array:
    """Return `rows` as a dense array. `purpose` names the operation in error messages."""
    if isinstance(rows, np.ndarray):
        return rows
    if isinstance(rows, Categorical) or (isinstance(rows, Bits) and rows.has_missing):
        raise ValueError(
            f"{purpose} needs numbers, and does not support categories or missing cells"
        )
    hint = f"{purpose} does not support packed or sparse rows."
    memory.require_memory(16 * rows.shape[0] * rows.shape[1], "a dense copy of the data", hint)
    return rows.toarray()


def to_dense_float64(rows: Rows, purpose: str) -> Array:
    """Return `rows` as a C-contiguous float64 array. Copy only if necessary."""
    return to_core_array(unpack_rows(rows, purpose), np.float64)


def to_finite_points(rows: Rows, purpose: str) -> Array:
    """Return `to_dense_float64(rows)`, whose magnitudes must be below `MAX_COORDINATE`."""
    points = to_dense_float64(rows, purpose)
    if match := find_invalid_coordinate(points):
        index, value = match
        raise ValueError(
            f"{format_cell_location(index)} is {value}, but {purpose} needs finite values of "
            f"magnitude below {MAX_COORDINATE:g}"
        )
    return points


def find_invalid_coordinate(points: Array) -> tuple[tuple[int, ...], Any] | None:
    """Return the index and value of the first cell that is NaN or too large."""
    # A sufficient test, with no temporary array. BLAS would leave its threads spinning.
    values = points.ravel("K")
    if np.einsum("i,i", values, values) < MAX_COORDINATE:
        return None
    return find_cell(points, lambda chunk: ~(np.abs(chunk) < MAX_COORDINATE))


def compute_canonical_order(rows: Rows, names: Names) -> Array:
    """Return the row indices in descending lexicographic order, with equal rows ordered by name.

    The order depends on the values only, not on their representation.
    """
    if isinstance(rows, Bits) and rows._storage.starts is None:
        words = np.hstack([cells.values for cells in (rows._storage, rows._missing) if cells])
        keys = _view_rows_as_bytes(_BYTE_SORT_KEYS[words.view(np.uint8)])
    elif isinstance(rows, Categorical):
        keys = _view_rows_as_bytes((~rows._codes).astype(rows._codes.dtype.newbyteorder(">")))
    elif isinstance(rows, np.ndarray):
        keys = _view_rows_as_bytes(_encode_descending(rows))
    else:
        keys = _make_sparse_sort_keys(rows)
    name_order = np.arange(len(keys)) if names is None else np.argsort(np.array(names, object))
    order: Array = name_order[np.argsort(keys[name_order], kind="stable")]
    return order


def _encode_descending(values: Array) -> Array:
    """Encode `values` so that ascending byte order is descending numeric order."""
    if values.dtype.kind == "b":
        return np.ascontiguousarray(~values)
    codes = np.empty(values.shape, ">i8")
    for start, chunk in iter_row_chunks(values):
        bits = (chunk.astype(np.float64, order="C") + 0.0).view(np.int64)  # -0.0 + 0.0 is 0.0.
        codes[start : start + len(chunk)] = np.where(bits < 0, bits, bits ^ np.iinfo(np.int64).max)
    return codes


def _view_rows_as_bytes(matrix: Array) -> Array:
    """Return one void scalar per row. NumPy sorts these bytewise."""
    if not matrix.size:
        return np.zeros(len(matrix))
    return np.ascontiguousarray(matrix).view(f"V{matrix.shape[1] * matrix.itemsize}")[:, 0]


def _make_sparse_sort_keys(rows: Rows) -> Array:
    """Return one bytes key per row: its (column, value) entries and a terminator.

    A positive entry must sort before the rows that have a zero in its column, and a negative entry
    after them. The first byte of the column code is therefore below the terminator 0x80 for a
    positive value, and above it for a negative value.
    """
    csr: Any = to_csr(rows._storage, rows.shape[1]) if isinstance(rows, Bits) else rows
    csr = csr.copy()
    csr.eliminate_zeros()
    entries = np.empty(csr.nnz, [("column", ">u4"), ("value", ">i8")])
    entries["column"] = np.where(csr.data > 0, csr.indices, 2**32 - 1 - csr.indices.astype(int))
    entries["value"] = _encode_descending(csr.data.astype(np.float64))
    buffer, offsets = entries.tobytes(), (entries.itemsize * csr.indptr.astype(int)).tolist()
    return np.array([buffer[begin:end] + b"\x80" for begin, end in pairwise(offsets)], object)


class Scaling(NamedTuple):
    """The standardization of each column: (value - mean) / deviation."""

    means: Array
    deviations: Array  # Sample standard deviations (ddof=1), or 1 for a constant column.

    @classmethod
    def fit(cls, points: Array) -> Scaling:
        """Compute the statistics of C-contiguous `points`, without a temporary copy of them."""
        means = points.mean(axis=0)
        # NumPy sums several columns row by row, and a single column pairwise. Following the same
        # order makes the result bitwise equal to `points.std(axis=0, ddof=1)`.
        sums = np.zeros_like(means)
        for _, chunk in iter_row_chunks(points, CELLS_PER_CHUNK if len(means) > 1 else len(points)):
            squares = np.square(chunk - means)
            squares[0] += sums
            sums = squares.sum(axis=0)
        deviations = np.sqrt(sums / (len(points) - 1))
        is_constant = points.min(axis=0) == points.max(axis=0)
        return cls(
            np.where(is_constant, points[0], means),
            np.where(is_constant | (deviations == 0), 1.0, deviations),
        )

    def transform(self, points: Array, out: Array | None = None) -> Array:
        scaled: Array = np.subtract(points, self.means, out=out)
        scaled /= self.deviations
        return scaled


def standardize_rows(
    rows: Rows, order: Array | None, max_memory: int | None
) -> tuple[Array, Scaling]:
    """Return `rows[order]` standardized, in a new float64 array that is the only large allocation.

    Raises MemoryError, before allocating, if that array exceeds `max_memory`.
    """
    indices = np.arange(rows.shape[0]) if order is None else order
    shape = len(indices), rows.shape[1]
    purpose, hint = "the float64 copy for standardize=True", "Pass fewer rows or columns."
    if max_memory is not None:
        memory.require_memory(8 * shape[0] * shape[1], purpose, "Raise max_memory.", max_memory)
    memory.require_memory(8 * shape[0] * shape[1], purpose, hint)
    points = np.empty(shape)
    for start, chunk in iter_row_chunks(points, 4 * CELLS_PER_CHUNK):
        chunk[...] = unpack_rows(rows[indices[start : start + len(chunk)]], "standardize=True")
    if find_invalid_coordinate(points):
        to_finite_points(rows, "standardize=True")  # Raises, with the row index of the input.
    scaling = Scaling.fit(points)
    return scaling.transform(points, out=points), scaling
