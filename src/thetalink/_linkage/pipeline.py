"""From a dataset and a method to a linkage matrix: preprocess, plan, merge and finalize."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from thetalink import _core
from thetalink._data.arrays import Array
from thetalink._distance.inputs import (
    Dataset,
    create_input,
    raise_not_finite_error,
    reject_negative_distances,
)
from thetalink._linkage.early_stop import StopCriteria, pad_merges, validate_stop_criteria
from thetalink._linkage.in_memory import MergeResult, merge_by_density, merge_in_memory
from thetalink._linkage.methods import Algorithm, MethodConfig
from thetalink._linkage.options import ExecutionOptions
from thetalink._linkage.plan import Plan
from thetalink._linkage.planner import SourceInfo, create_plan
from thetalink._linkage.preprocessing import TRIM_PROGRESS_FRACTION, PreprocessedData, preprocess
from thetalink._linkage.run_info import RunInfo, create_run_info
from thetalink._runtime import memory
from thetalink._runtime.context import progress_range
lazy from thetalink._linkage.bounded.job import merge_in_bounded_memory
lazy from thetalink._linkage.resume import open_checkpoint, restore_plan

# SciPy's optimal_leaf_ordering holds the condensed matrix, two square ones and its own tables.
_LEAF_ORDERING_BYTES_PER_CELL = 28
# Assumed for a tiny dataset with the default options. Any such job fits, with the same plan.
_TINY_JOB_MEMORY_LIMIT, _DEFAULT_OPTIONS = 1 << 24, ExecutionOptions()


class LinkageResult(NamedTuple):
    linkage: Array
    n_merges: int  # the real merges; the other rows are padding
    is_complete: bool  # whether the method has no more merges to perform
    next_height: float  # of the lowest omitted merge, or infinity if that is above until_height
    preprocessed: PreprocessedData
    source: _core.Source  # over `preprocessed.density_data` if there is one, else over its `data`
    ties: Array | None  # by merge, if the algorithm detects them
    densities: Array | None  # by item, as percentages of the maximum
    plan: Plan
    run_info: RunInfo
    bounded_steps: tuple[str, ...]  # see bounded.rounds


def build_linkage(
    context: _core.CoreContext,
    data: Dataset,
    method: MethodConfig,
    options: ExecutionOptions,
    names: tuple[str, ...] | None = None,
    planner: Callable[..., Plan] = create_plan,
) -> LinkageResult:
    """Cluster `data`. Another `planner`, with the signature of `create_plan`, forces a path."""
    if method.trim is not None and options.batch_option:
        raise ValueError(f"{options.batch_option} does not support trim=; drop the rows beforehand")
    preprocessed = preprocess(context, data, method, names, options.max_memory)
    source, copy_bytes, fill_matrix, fill_fraction = create_input(
        context, preprocessed.density_data or preprocessed.data, method.name
    )
    n_rows = source.n_items if preprocessed.order is None else data.n_items
    stop = validate_stop_criteria(source.n_items, options.until_height, options.until_k)
    _check_supported(options, source.n_items, n_rows, is_scipy_metric=fill_fraction > 0)

    checkpoint = None if options.checkpoint is None else open_checkpoint(source, method, options)
    try:
        recorded = None
        if checkpoint is not None:
            recorded, options = restore_plan(checkpoint, source.n_items, options)
        source_info = SourceInfo.from_source(source, copy_bytes)
        is_tiny = data.is_tiny and options == _DEFAULT_OPTIONS
        memory_limit = _TINY_JOB_MEMORY_LIMIT if is_tiny else memory.get_memory_limit()
        plan = planner(source_info, method.spec, options, memory_limit, recorded)
        if recorded is not None and recorded.limits is not None:
            plan = plan._replace(limits=recorded.limits)
        context.limit_threads(plan.max_threads)

        fill_start = 0 if method.trim is None else TRIM_PROGRESS_FRACTION
        merge_start = fill_start + (1 - fill_start) * fill_fraction
        if fill_matrix is not None:
            with progress_range(context, fill_start, merge_start):
                fill_matrix(source.values)
        _check_signs(source, data.sqrt, method, plan)

        Z = np.empty((n_rows - 1, 4))
        with progress_range(context, merge_start, 1):
            if plan.algorithm is Algorithm.KRUSKAL:
                merges = merge_by_density(context, source, preprocessed, method, Z)
            elif plan.algorithm is Algorithm.BOUNDED:
                merges = merge_in_bounded_memory(
                    context, source, method, options, plan, stop, checkpoint, Z
                )
            else:
                merges = merge_in_memory(context, source, preprocessed.data, method, plan, Z)
    except _core.NotFiniteError:
        raise_not_finite_error(source, method.name)
    finally:
        if checkpoint is not None:
            checkpoint.close()

    n_merges, next_height = _finalize_linkage(
        context, Z, merges, source.n_items, method, stop, preprocessed.order
    )
    max_merges = merges.n_merges if method.spec.is_density_based else source.n_items - 1
    return LinkageResult(
        Z,
        n_merges,
        n_merges == max_merges,
        next_height,
        preprocessed,
        source,
        None if merges.ties is None else merges.ties[:n_merges],
        merges.densities,
        plan,
        create_run_info(context, plan.algorithm, merges.store, n_merges),
        merges.bounded_steps,
    )


def _check_supported(
    options: ExecutionOptions, n_items: int, n_rows: int, is_scipy_metric: bool
) -> None:
    if options.optimal_ordering:
        if n_items < n_rows:
            raise ValueError("optimal_ordering=True does not support trim=; drop the rows first")
        memory.require_memory(
            _LEAF_ORDERING_BYTES_PER_CELL * n_rows * n_rows,
            f"optimal_ordering of {n_rows:,} rows",
            "Omit it, or order a sample of the rows.",
            options.max_memory,
        )
    if is_scipy_metric and options.batch_option:
        raise ValueError(
            f"{options.batch_option} does not support a metric that SciPy computes. It supports "
            "binary metrics, euclidean, sqeuclidean, cityblock, cosine, correlation, braycurtis "
            "and precomputed distances."
        )


def _check_signs(source: _core.Source, sqrt: bool, method: MethodConfig, plan: Plan) -> None:
    """Reject negative precomputed distances, except where SciPy's result on them is reproduced."""
    if sqrt or method.squared:
        reject_negative_distances(source, "sqrt=True" if sqrt else "squared=True")
    elif not method.spec.is_scipy_method or (
        plan.algorithm is Algorithm.BOUNDED and method.spec.reduction == "mean-square"
    ):
        reject_negative_distances(source, f"{method.name} linkage")


def _finalize_linkage(
    context: _core.CoreContext,
    Z: Array,
    merges: MergeResult,
    n_items: int,
    method: MethodConfig,
    stop: StopCriteria,
    order: Array | None,
) -> tuple[int, float]:
    """Turn the recorded merges in `Z` into a linkage matrix over all input rows.

    Return the number of real merges, and the height of the lowest one that `stop` omits.
    """
    n_merges, next_height = merges.n_merges, math.inf
    if merges.pending_steps:
        context.finalize_merges(merges.pending_steps, Z[:n_merges], n_items)
    if method.squared:
        np.sqrt(Z[:n_merges, 2], out=Z[:n_merges, 2])
    if stop.is_early(n_items):
        n_merges = stop.count_merges(Z[:n_merges, 2])
        omitted = Z[n_merges : merges.n_merges, 2]
        next_height = float(omitted[omitted <= stop.max_height].min(initial=math.inf))
    if order is not None:
        Z[:n_merges, :2] = order[Z[:n_merges, :2].astype(np.intp)]
    if n_merges < len(Z):
        pad_merges(context, Z, n_merges, stop.max_height)
    context.finalize_merges(_core.LABEL, Z, len(Z) + 1)
    return n_merges, next_height
