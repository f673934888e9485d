"""Runs the algorithms whose store fits in memory, each in one call to the core."""

from typing import NamedTuple

import numpy as np

from thetalink import _core
from thetalink._data.arrays import Array
from thetalink._data.rows import to_finite_points
from thetalink._distance.inputs import Dataset
from thetalink._distance.precomputed import create_condensed_source
from thetalink._distance.sources import resolve_metric_for_rows
from thetalink._linkage.methods import Algorithm, MethodConfig
from thetalink._linkage.plan import Plan, Store
from thetalink._linkage.preprocessing import PreprocessedData, get_dimension_count
from thetalink._runtime.context import progress_range
lazy from thetalink._distance.duplicates import find_duplicates_for_prim
lazy from thetalink._linkage import density, hybrid

# For progress: the fraction of a job that filling the matrix, or estimating densities, takes.
_MATRIX_FRACTION, _ESTIMATE_FRACTION = 0.6, 0.7
_CORE_PRIM_ALGORITHMS = {Store.DENSE_PRIM: "dense-prim", Store.FRONTIER: "frontier-prim"}


class MergeResult(NamedTuple):
    """Describes the merges that an algorithm wrote to its output array."""

    n_merges: int
    store: Store
    pending_steps: int = 0  # of CoreContext.finalize_merges, to put the merges in order
    ties: Array | None = None  # by merge, if the algorithm detects them
    densities: Array | None = None  # by item, as percentages of the maximum
    bounded_steps: tuple[str, ...] = ()  # the steps that the bounded engine ran, in order


def get_update_source(source: _core.Source, method: MethodConfig) -> _core.Source:
    """Return the distances to which the method applies its update formula."""
    if method.squared:
        return source.with_roots(source.n_roots - 1)
    if method.spec.algorithm is Algorithm.EML and source.formula in ("t", "s"):
        return source.with_roots(1)  # only the square roots of these are Euclidean
    return source


def merge_in_memory(
    context: _core.CoreContext,
    source: _core.Source,
    data: Dataset,
    method: MethodConfig,
    plan: Plan,
    out: Array,
) -> MergeResult:
    n_items, algorithm = source.n_items, plan.algorithm
    source = get_update_source(source, method)
    duplicates = find_duplicates_for_prim(source) if plan.store is Store.FRONTIER else None
    ties, penalty = None, 0.0
    if algorithm is Algorithm.EML:
        ties = np.empty(n_items - 1, np.int8)
        penalty = (method.penalty or 0) / _get_eml_dimension_count(data, method)
    if plan.precompute_matrix:
        matrix = np.empty(n_items * (n_items - 1) // 2)
        with progress_range(context, 0, _MATRIX_FRACTION):
            context.compute_distances(source, None, True, matrix)
        source = create_condensed_source(matrix, n_items)

    with progress_range(context, _MATRIX_FRACTION * plan.precompute_matrix, 1):
        n_merges = context.run_linkage(
            source,
            _get_core_algorithm(plan),
            "complete" if algorithm is Algorithm.DIANA else method.name,  # heights are diameters
            out,
            duplicate_representatives=duplicates,
            row_buffer=np.empty(plan.working_bytes // 8) if plan.store is Store.SUMS else None,
            beta=method.beta or 0,
            penalty=penalty,
            ties=ties,
        )
    assert n_merges == n_items - 1, "the plan reserves the row cache's worst case"
    pending_steps = 0
    if algorithm in (Algorithm.PRIM, Algorithm.NN_CHAIN):
        pending_steps = _core.SORT
    elif algorithm is Algorithm.DIANA:
        pending_steps = _core.ENFORCE_MONOTONIC | _core.SORT
    return MergeResult(n_merges, plan.store, pending_steps, ties)


def _get_core_algorithm(plan: Plan) -> str:
    if plan.defer_pairs:
        return "deferred-nn-chain"
    return _CORE_PRIM_ALGORITHMS.get(plan.store, plan.algorithm)


def merge_by_density(
    context: _core.CoreContext,
    source: _core.Source,
    preprocessed: PreprocessedData,
    method: MethodConfig,
    out: Array,
) -> MergeResult:
    data, densities = preprocessed.data, preprocessed.densities
    min_modal_size = (method.mode or 0) if method.name == "twostage" else 0
    n_dimensions = get_dimension_count(data, method)
    if method.hybrid is not None:
        clusters = _validate_hybrid_clusters(method, preprocessed, source.n_items)
        points = to_finite_points(data.rows, "hybrid=")
        ties = hybrid.link_hybrid(context, points, clusters, n_dimensions, min_modal_size, out)
        return MergeResult(len(ties), Store.LINKS, ties=ties)
    if densities is None:
        with progress_range(context, 0, _ESTIMATE_FRACTION):
            densities = density.estimate_densities(context, source, method, n_dimensions)
    with progress_range(context, _ESTIMATE_FRACTION, 1):
        ties = density.link_by_density(context, source, densities, min_modal_size, out)
    return MergeResult(len(ties), Store.LINKS, ties=ties, densities=densities.percentages)


def _get_eml_dimension_count(data: Dataset, method: MethodConfig) -> float:
    if method.dim is None and data.is_precomputed:
        raise ValueError(
            "method='eml' on precomputed distances requires dim=, the number of variables"
        )
    return method.dim or max(data.rows.shape[1], 1)


def _validate_hybrid_clusters(
    method: MethodConfig, preprocessed: PreprocessedData, n_items: int
) -> int | Array:
    """Return `hybrid` as a number of clusters, or as a label per preprocessed item."""
    data = preprocessed.data
    if (
        data.is_precomputed
        or resolve_metric_for_rows(data.metric, data.theta, data.rows).name != "euclidean"
    ):
        raise ValueError('hybrid= requires coordinates, with metric="euclidean"')
    if isinstance(method.hybrid, int):
        return method.hybrid
    labels = np.asarray(method.hybrid)
    if labels.shape != (n_items,):
        raise ValueError(
            f"hybrid= must be a number of clusters or a label for each of the {n_items} rows, "
            f"not of shape {labels.shape}"
        )
    return labels if preprocessed.order is None else labels[preprocessed.order]
