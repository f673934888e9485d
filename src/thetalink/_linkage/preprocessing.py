"""Transforms the rows before clustering: canonical order, standardization and trimming."""

from typing import NamedTuple

import numpy as np

from thetalink._core import CoreContext, NotFiniteError
from thetalink._data.arrays import Array, require_two_rows
from thetalink._data.rows import Scaling, compute_canonical_order, standardize_rows
from thetalink._distance.inputs import (
    Dataset,
    create_filled_source,
    raise_not_finite_error,
    reject_negative_distances,
)
from thetalink._distance.metrics import PRECOMPUTED
from thetalink._distance.precomputed import take_condensed_subset
from thetalink._distance.sources import resolve_metric_for_rows
from thetalink._linkage.methods import MethodConfig
from thetalink._runtime.context import progress_range
lazy from thetalink._linkage import density

TRIM_PROGRESS_FRACTION = 0.3
# Under these metrics, the volume of a ball is proportional to radius ** n_features.
_COORDINATE_METRICS = (
    "euclidean",
    "minkowski",
    "cityblock",
    "chebyshev",
    "seuclidean",
    "mahalanobis",
)


class PreprocessedData(NamedTuple):
    data: Dataset
    order: Array | None = None  # each item's input row; None if the items are all rows, in order
    scaling: Scaling | None = None
    # After trimming: the densities of the remaining rows and, for density linkage, those rows in
    # the scale in which the densities were estimated.
    densities: density.Densities | None = None
    density_data: Dataset | None = None


def preprocess(
    context: CoreContext,
    data: Dataset,
    method: MethodConfig,
    names: tuple[str, ...] | None,
    max_memory: int | None,
) -> PreprocessedData:
    order = None
    if method.ties == "canonical":
        _require_feature_rows(data, 'ties="canonical"')
        order = compute_canonical_order(data.rows, names)
    untrimmed = _select_and_standardize(data, order, method, max_memory)
    if method.trim is None:
        return untrimmed

    with progress_range(context, 0, TRIM_PROGRESS_FRACTION):
        source = create_filled_source(context, untrimmed.data)
        reject_negative_distances(source, "trim=")
        n_dimensions = get_dimension_count(data, method)
        try:
            densities = density.estimate_densities(context, source, method, n_dimensions)
        except NotFiniteError:
            raise_not_finite_error(source, "density")
    kept = density.select_densest_rows(densities, method.trim)
    kept_rows = kept if order is None else order[kept]
    trimmed = _select_and_standardize(data, kept_rows, method, max_memory)
    density_data = None
    if method.spec.is_density_based:
        density_data = untrimmed.data
        if source.is_precomputed:  # some metrics, such as seuclidean, take a scale from the rows
            density_data = Dataset(source.values, PRECOMPUTED, None, data.sqrt)
        density_data = _take_items(density_data, kept)
    return trimmed._replace(densities=densities.take(kept), density_data=density_data)


def get_dimension_count(data: Dataset, method: MethodConfig) -> float:
    """Return `dim` for density estimates; by default the number of coordinates, or else 1."""
    if method.dim is not None:
        return method.dim
    if data.is_precomputed:
        return 1
    metric = resolve_metric_for_rows(data.metric, data.theta, data.rows)
    return max(data.rows.shape[1], 1) if metric.name in _COORDINATE_METRICS else 1


def _require_feature_rows(data: Dataset, option: str) -> None:
    if data.is_precomputed or len(data.rows.shape) != 2:
        raise ValueError(f"{option} requires a row of features per item, not precomputed distances")
    require_two_rows(data.rows.shape[0])


def _select_and_standardize(
    data: Dataset, order: Array | None, method: MethodConfig, max_memory: int | None
) -> PreprocessedData:
    if not method.standardize:
        return PreprocessedData(data if order is None else _take_items(data, order), order)
    _require_feature_rows(data, "standardize=")
    metric = resolve_metric_for_rows(data.metric, data.theta, data.rows)
    if metric.non_binary_policy in ("refused", "non-zero"):
        raise ValueError(
            f'standardize= requires a numeric metric, such as "euclidean", not {metric.name!r}'
        )
    points, scaling = standardize_rows(data.rows, order, max_memory)
    return PreprocessedData(data._replace(rows=points, copied_bytes=points.nbytes), order, scaling)


def _take_items(data: Dataset, indices: Array) -> Dataset:
    if not data.is_precomputed:
        return data._replace(rows=data.rows[indices])
    assert isinstance(data.rows, np.ndarray)
    return data._replace(rows=take_condensed_subset(data.rows, indices))
