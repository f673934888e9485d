"""The public functions `pdist` and `cdist`."""

import math
from typing import Any

import numpy as np
lazy from numpy.typing import DTypeLike

from thetalink._data.alignment import align_features
from thetalink._data.arrays import Array, require_two_rows, to_matrix
from thetalink._data.bits import Bits
from thetalink._data.block_packing import pack_in_blocks
from thetalink._data.encoded_rows import EncodedRows
from thetalink._data.frames import is_data_frame
from thetalink._data.labels import split_labels
from thetalink._data.packing import binarize_strict
from thetalink._data.rows import LabeledRows, Rows, to_labeled_rows
from thetalink._distance.metrics import Default, Metric, MetricSpec
from thetalink._distance.scipy_fallback import fill_with_scipy
from thetalink._distance.sources import create_native_source, resolve_metric_for_rows
from thetalink._runtime import memory
from thetalink._runtime.context import Progress, execution_context


def pdist(
    X: Any,
    metric: Metric = Default.METRIC,
    *,
    theta: float | None = None,
    sqrt: bool = False,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    threads: int | None = None,
    progress: Progress = None,
) -> Array:
    """Compute the distances between all pairs of rows.

    Parameters
    ----------
    X : Bits, Categorical, array-like, DataFrame or scipy.sparse matrix
        Two or more rows.
    metric : str or callable, optional
        A metric of the T or S family, "simpson", "mismatches" or any metric of SciPy. The default
        is Jaccard for a `Bits`, mismatches for a `Categorical` and Euclidean otherwise.
    theta : float, optional
        The parameter of "t_theta" and "s_theta". Without `metric`, it selects "t_theta".
    sqrt : bool, default False
        Return the square roots of the distances.
    dtype : {float64, float32}, optional
        The default is the dtype of `out`, or float64. A float32 result is the rounded float64 one.
    out : ndarray, optional
        A C-contiguous array of the result's shape, to fill and return. It can be a memmap.
    threads : int, optional
        The maximum number of threads. The default is the number of usable CPUs.
    progress : bool or callable, optional
        True shows a bar on stderr. A callable receives the completed fraction.

    Returns
    -------
    ndarray of shape (n * (n - 1) / 2,)
        The distances in SciPy's condensed order: (0, 1), (0, 2), ..., (n - 2, n - 1).

    Examples
    --------
    >>> import thetalink as tl
    >>> tl.pdist([[1, 1, 0], [1, 0, 0], [0, 0, 1]], "jaccard").tolist()
    [0.5, 1.0, 1.0]
    """
    spec = resolve_metric_for_rows(metric, theta, X)
    rows = _convert_input(X, "X", spec).rows
    n_rows = rows.shape[0]
    require_two_rows(n_rows)
    shape = (n_rows * (n_rows - 1) // 2,)
    return _compute_distances((rows,), shape, spec, sqrt, dtype, out, threads, progress)


def cdist(
    XA: Any,
    XB: Any,
    metric: Metric = Default.METRIC,
    *,
    theta: float | None = None,
    sqrt: bool = False,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    threads: int | None = None,
    progress: Progress = None,
) -> Array:
    """Compute the distance from each row of `XA` to each row of `XB`.

    Features are matched by name if both inputs have feature names, and otherwise by position. A
    feature that `Bits.drop_core` or `Bits.drop_rare` removed from one input is ignored in both.

    Parameters
    ----------
    XA, XB : Bits, Categorical, array-like, DataFrame or scipy.sparse matrix
        Rows with the same features.
    metric : str or callable, optional
        As in `pdist`. The default is Jaccard if either input is a `Bits`.
    theta, sqrt, dtype, out, threads, progress
        As in `pdist`.

    Returns
    -------
    ndarray of shape (len(XA), len(XB))

    Raises
    ------
    ValueError
        If a feature is in only one input, or if the inputs have different fingerprint types.

    Examples
    --------
    >>> import thetalink as tl
    >>> tl.cdist([[1, 1, 0]], [[1, 0, 0], [1, 1, 0]], "jaccard").tolist()
    [[0.5, 0.0]]
    """
    spec = resolve_metric_for_rows(metric, theta, XA, XB)
    first, second = _convert_input(XA, "XA", spec), _convert_input(XB, "XB", spec)
    sides = align_features(first, second, "XA", "XB")
    if out is not None:  # Alignment can copy an input, which `out` must still not overwrite.
        _reject_overlap(out, (first.rows, second.rows))
    shape = sides[0].shape[0], sides[1].shape[0]
    return _compute_distances(sides, shape, spec, sqrt, dtype, out, threads, progress)


def _convert_input(data: Any, parameter: str, spec: MetricSpec) -> LabeledRows:
    if isinstance(data, EncodedRows):
        return to_labeled_rows(data)
    if not is_data_frame(data):
        return LabeledRows(to_matrix(data, parameter), None, None)
    # Pack in blocks, because one array would promote every column to the widest dtype.
    if spec.formula and (storage := pack_in_blocks(data, binarize_strict)):
        _, _, feature_names = split_labels(data.iloc[:1])
        return LabeledRows(Bits._from_storage(storage, data.shape[1]), None, feature_names)
    cells, names, feature_names = split_labels(data)
    return LabeledRows(to_matrix(cells, parameter), names, feature_names)


def _compute_distances(
    sides: tuple[Rows, ...],
    shape: tuple[int, ...],
    spec: MetricSpec,
    sqrt: bool,
    dtype: DTypeLike | None,
    out: Array | None,
    threads: int | None,
    progress: Progress,
) -> Array:
    if out is None:
        out = _allocate_output(shape, np.dtype(dtype))
    else:
        _validate_output(out, shape, dtype)
        _reject_overlap(out, sides)
    with execution_context(threads, progress) as context:
        source = create_native_source(spec, sqrt, *sides)
        if source is not None and out.size:
            context.compute_distances(source, None, len(sides) == 1, out)
        elif out.size:
            fill_with_scipy(context, spec, out, *sides, sqrt=sqrt, as_float=False)
    return out


def _validate_dtype(dtype: np.dtype[Any], parameter: str) -> None:
    if dtype not in (np.float64, np.float32):
        raise ValueError(f"{parameter} must be float64 or float32, not {dtype}")


def _allocate_output(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    _validate_dtype(dtype, "dtype")
    memory.require_memory(
        math.prod(shape) * dtype.itemsize,
        "the distance matrix",
        "Pass a memmap as out=, or pass the rows to linkage, which needs no matrix.",
    )
    return np.empty(shape, dtype)


def _validate_output(out: Array, shape: tuple[int, ...], dtype: DTypeLike | None) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    _validate_dtype(out.dtype, "out")
    if dtype is not None and np.dtype(dtype) != out.dtype:
        raise ValueError(f"dtype is {np.dtype(dtype)}, but out is {out.dtype}")
    if out.shape != shape:
        raise ValueError(f"out must have shape {shape}, not {out.shape}")
    if not (out.flags.c_contiguous and out.flags.aligned and out.flags.writeable):
        raise ValueError("out must be C-contiguous, aligned and writable")


def _reject_overlap(out: Array, sides: tuple[Rows, ...]) -> None:
    if any(isinstance(rows, np.ndarray) and np.may_share_memory(rows, out) for rows in sides):
        raise ValueError("out overlaps the input")
