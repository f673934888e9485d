"""Validation of the input of `linkage`, and its conversion to a distance source."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from thetalink._core import CoreContext, Source
from thetalink._data import packing
from thetalink._data.arrays import (
    Array,
    check_size,
    iter_row_chunks,
    require_two_rows,
    to_numeric_array,
)
from thetalink._data.bits import Bits
from thetalink._data.block_packing import pack_in_blocks
from thetalink._data.encoded_rows import EncodedRows
from thetalink._data.rows import Rows, could_be_distances
from thetalink._data.storage import BitStorage, count_set_bits, find_empty_rows
from thetalink._distance import precomputed
from thetalink._distance.metrics import (
    EUCLIDEAN,
    MIN_EUCLIDEAN_THETA,
    MISMATCHES,
    Default,
    Metric,
    MetricSpec,
    is_precomputed,
    resolve_metric,
)
from thetalink._distance.points import reject_undefined_distances
from thetalink._distance.scipy_fallback import fill_with_scipy
from thetalink._distance.sources import create_native_source, resolve_metric_for_rows
from thetalink._runtime import memory
from thetalink._runtime.context import progress_range

_EUCLIDEAN_METHODS = ("ward", "centroid", "median", "eml")
_SCIPY_PROGRESS_FRACTION = 0.9
_MAX_TINY_ROWS, _MAX_TINY_CELLS = 100, 5000  # Such a job takes 50 to 150 us, and the queries 12.


class Dataset(NamedTuple):
    """Rows with their metric, or precomputed distances in condensed or square form."""

    rows: Rows
    metric: Metric
    theta: float | None
    sqrt: bool
    copied_bytes: int = 0  # The size of `rows` if the call created them; counts toward the budget.

    @property
    def is_precomputed(self) -> bool:
        return len(self.rows.shape) == 1 or is_precomputed(self.metric)

    @property
    def is_tiny(self) -> bool:
        """Whether querying the CPU count and the memory limit would noticeably slow the job."""
        shape = self.rows.shape
        return math.prod(shape) <= _MAX_TINY_CELLS and (
            len(shape) < 2 or shape[0] <= _MAX_TINY_ROWS
        )

    @property
    def n_items(self) -> int:
        length, *other_axes = self.rows.shape
        return length if other_axes else precomputed.infer_item_count(length)


class Input(NamedTuple):
    """A source, with the cost of creating it."""

    source: Source
    held_bytes: int = 0  # The size of the copies that the source needs.
    # Set if `source.values` is an uninitialized matrix. Call it once the job is known to fit.
    fill: Callable[[Array], None] | None = None
    fill_fraction: float = 0.0  # The fraction of the job's progress that `fill` accounts for.


def create_dataset(
    data: Any, metric: Metric, theta: float | None, sqrt: bool, *, keep_values: bool = False
) -> Dataset:
    """Convert the input of `linkage`. Large DataFrames and sparse matrices are packed in blocks.

    With `keep_values`, counts stay counts even if the metric treats all nonzero values alike.
    """
    if isinstance(data, list | tuple) and data and type(data[0]).__name__ == "SparseBitVect":
        # NumPy would expand each of RDKit's vectors to as many as 2**32 elements.
        is_default = metric is Default.METRIC and theta is None
        data, metric = Bits(data), EUCLIDEAN.name if is_default else metric
    if isinstance(data, EncodedRows):
        return Dataset(data, metric, theta, sqrt)
    if len(getattr(data, "shape", ())) == 2 and not isinstance(data, np.ndarray):
        is_named = isinstance(metric, str | Default) and not is_precomputed(metric)
        spec = resolve_metric(metric, theta, EUCLIDEAN) if is_named else None
        if spec and spec.formula and not could_be_distances(data):
            is_strict = keep_values or spec.non_binary_policy != "non-zero"
            binarize = packing.binarize_strict if is_strict else packing.binarize_nonzero
            storage, (n_rows, width) = pack_in_blocks(data, binarize), data.shape
            # If every bit is set, `create_native_source` needs the values to validate them.
            if storage and count_set_bits(storage) < n_rows * width:
                metric = spec.name if metric is Default.METRIC else metric
                bits = Bits._from_storage(storage, width)
                return Dataset(bits, metric, theta, sqrt, storage.values.nbytes)
    return Dataset(to_numeric_array(data), metric, theta, sqrt)


def create_filled_source(context: CoreContext, data: Dataset) -> Source:
    """Return a source that is ready to read, without reporting progress."""
    source, _, fill, _ = create_input(context, data, "single")
    if fill is not None:
        with progress_range(context, 0, 0):
            fill(source.values)
    return source


def create_input(context: CoreContext, data: Dataset, method: str) -> Input:
    """Validate `data` for the linkage `method`, and create its source."""
    rows, sqrt = data.rows, data.sqrt
    if len(rows.shape) not in (1, 2):
        raise ValueError(f"`y` must be 1 or 2 dimensional, not of shape {rows.shape}")
    if not data.is_precomputed:
        return _create_rows_input(context, data, method)
    if data.theta is not None:
        raise ValueError(f"theta={data.theta} requires binary data, not precomputed distances")
    if not isinstance(rows, np.ndarray):
        raise ValueError('metric="precomputed" needs a dense matrix of distances')

    dtype = np.float32 if rows.dtype.kind == "f" and rows.itemsize == 4 else np.float64
    if rows.ndim == 2:
        precomputed.validate_distance_matrix(rows)
        fill = partial(precomputed.copy_upper_triangle, rows)
        return _allocate_matrix(len(rows), dtype, sqrt, fill)
    n_items = precomputed.infer_item_count(len(rows))
    if rows.dtype == dtype and rows.flags.c_contiguous and rows.flags.aligned:
        return Input(precomputed.create_condensed_source(rows, n_items, sqrt))
    return _allocate_matrix(n_items, dtype, sqrt, partial(_copy_in_chunks, rows))


def reject_negative_distances(source: Source, purpose: str) -> None:
    """Raise ValueError for the first negative distance. Only a precomputed source can have one."""
    if source.is_precomputed and (
        description := precomputed.describe_first_match(source.values, lambda chunk: chunk < 0)
    ):
        raise ValueError(f"{purpose} needs distances of 0 or more, but {description}.") from None


def raise_not_finite_error(source: Source, method: str) -> NoReturn:
    """Raise a ValueError that explains why the core raised NotFiniteError."""
    if source.is_precomputed and (
        description := precomputed.describe_first_match(
            source.values, lambda chunk: ~np.isfinite(chunk)
        )
    ):
        raise ValueError(
            f"The condensed distance matrix must contain only finite values, but {description}."
        ) from None
    if method in _EUCLIDEAN_METHODS:
        reject_negative_distances(source, f"{method} linkage")
    raise ValueError(
        f"{method} linkage overflows on distances this large. Divide the data by a constant."
    ) from None


def _create_rows_input(context: CoreContext, data: Dataset, method: str) -> Input:
    rows, spec = data.rows, _resolve_metric_for_method(data, method)
    n_rows, width = rows.shape
    if n_rows == width and isinstance(rows, np.ndarray):
        precomputed.warn_if_pairwise_matrix(rows)
    require_two_rows(n_rows)
    check_size(n_rows, width)
    # A mismatch count is proportional to a squared Euclidean distance, and eml requires the root.
    source = create_native_source(spec, data.sqrt or (method, spec) == ("eml", MISMATCHES), rows)
    is_binary = source is not None and source.layout != "categorical"
    if (
        method in _EUCLIDEAN_METHODS
        and spec.name == "hamming"
        and not (is_binary or isinstance(rows, EncodedRows))
    ):
        _raise_non_euclidean_error(method, "hamming on data that is not 0/1")  # As in SciPy.
    if source is not None:
        if source.layout == "points":
            reject_undefined_distances(source, spec)
        elif spec.formula in ("cosine", "braycurtis", "simpson"):
            _reject_empty_rows(source, spec)
        is_view = source.values is (rows._storage.values if isinstance(rows, Bits) else rows)
        return Input(source, data.copied_bytes + (0 if is_view else source.values.nbytes))

    def fill(out: Array) -> None:
        fill_with_scipy(context, spec, out, rows, sqrt=False, as_float=True)

    source, matrix_bytes, _, _ = _allocate_matrix(n_rows, np.float64, data.sqrt, fill)
    return Input(source, data.copied_bytes + matrix_bytes, fill, _SCIPY_PROGRESS_FRACTION)


def _allocate_matrix(
    n_items: int, dtype: type[np.generic], sqrt: bool, fill: Callable[[Array], None]
) -> Input:
    length = n_items * (n_items - 1) // 2
    hint = "Binary data needs no matrix, nor do dense numbers under euclidean or cosine."
    memory.require_memory(length * np.dtype(dtype).itemsize, "the distance matrix", hint)
    matrix = np.empty(length, dtype)  # Its pages are not resident until `fill` writes to them.
    return Input(precomputed.create_condensed_source(matrix, n_items, sqrt), matrix.nbytes, fill)


def _copy_in_chunks(values: Array, out: Array) -> None:
    for start, chunk in iter_row_chunks(values):
        out[start : start + len(chunk)] = chunk


def _resolve_metric_for_method(data: Dataset, method: str) -> MetricSpec:
    metric = data.metric
    if method not in _EUCLIDEAN_METHODS:
        return resolve_metric_for_rows(metric, data.theta, data.rows)
    if not isinstance(metric, str | Default):
        _raise_non_euclidean_error(method, repr(metric))
    spec = resolve_metric_for_rows(metric, data.theta, data.rows)
    if not spec.has_theta and spec != MISMATCHES and metric not in ("euclidean", Default.METRIC):
        _raise_non_euclidean_error(method, repr(metric))
    if method == "eml" and spec.theta < MIN_EUCLIDEAN_THETA.get(spec.formula or "", 0):
        raise ValueError(
            f"eml linkage needs sums of squares, but at theta={spec.theta:g} the square root of "
            f"{spec.name} is not Euclidean. Use dice, jaccard or hamming."
        )
    return spec


def _raise_non_euclidean_error(method: str, metric: str) -> NoReturn:
    raise ValueError(
        f"`method={method}` requires the distance metric to be Euclidean, spelled "
        f'"euclidean", or of the T or S family, not {metric}'
    )


def _reject_empty_rows(source: Source, spec: MetricSpec) -> None:
    """Cosine and Simpson are 0 / 0 for any pair with an empty row, and Bray-Curtis for two."""
    present = np.hsplit(source.values, 2)[0] if source.layout == "masked" else source.values
    empty_rows = find_empty_rows(BitStorage(present, source.starts, source.n_items))
    if len(empty_rows) >= (2 if spec.formula == "braycurtis" else 1):
        raise ValueError(
            f"row {empty_rows[-1]} is all zeros, so its {spec.name} distances are not all finite "
            "values. Drop the empty rows, or use dice or jaccard, which put them at distance 0."
        )
