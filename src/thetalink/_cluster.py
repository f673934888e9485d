"""`cluster`: from data or a file to a Tree."""

import math
import os
from collections.abc import Iterable
from copy import replace
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np

from thetalink._analysis.cut import similarity_to_height, validate_height
from thetalink._analysis.export.serialization import is_saved_tree
from thetalink._analysis.incomplete_rows import (
    KnownFilter,
    create_known_filter,
    expand_linkage,
    select_rows,
    validate_min_known,
)
from thetalink._analysis.tree_data import Preprocessing, TreeData
from thetalink._data import packing
from thetalink._data.arrays import Array, check_size
from thetalink._data.bits import Bits
from thetalink._data.converters import raise_non_binary_error
from thetalink._data.encoded_rows import EncodedRows
from thetalink._data.rows import LabeledRows, Rows
from thetalink._data.storage import BitStorage
from thetalink._distance.inputs import Dataset
from thetalink._distance.metrics import PRECOMPUTED, Default, Metric, resolve_tree_metric
from thetalink._distance.sources import resolve_metric_for_rows
from thetalink._input import get_output_kind, load_rows, pop_read_options
from thetalink._linkage.methods import MethodConfig, MethodOptions, validate_method
from thetalink._linkage.options import ExecutionOptions, validate_execution_options
from thetalink._linkage.pipeline import LinkageResult, build_linkage
from thetalink._linkage.preprocessing import get_dimension_count
from thetalink._runtime.context import Progress, execution_context
from thetalink._runtime.validation import validate_positive
from thetalink._tree import Tree


def cluster(
    data: Any,
    method: str = "average",
    metric: Metric = Default.METRIC,
    *,
    names: Iterable[object] | None = None,
    theta: float | None = None,
    sqrt: bool = False,
    min_known: float | None = None,
    algorithm: Literal["auto", "chain", "heap"] = "auto",
    max_memory: float | str | None = None,
    until_height: float | None = None,
    until_similarity: float | None = None,
    until_k: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    executor: Any = None,
    threads: int | None = None,
    progress: Progress = None,
    **options: Any,
) -> Tree:
    """Cluster data hierarchically and return a Tree.

    Parameters
    ----------
    data : path-like, or a `Categorical`, or any input of `Bits` or `linkage`
        The tree copies data rows. It keeps a reference to a condensed distance matrix, which must
        not be modified afterward.
    method : str
        Any method of `linkage`.
    metric : str or callable
        As in `linkage`. The default is Jaccard for binary data and "mismatches" for categories;
        other data must name a metric. The metric also determines whether a table is read as
        presences, categories ("mismatches"), numbers or distances.
        "precomputed-similarity" takes the largest similarity minus each as the distance.
    names : iterable, optional
        A name for each row. The default is the data's own names.
    min_known : float, optional
        Leave a row unassigned in every cut if a lower fraction of its features is known. The
        default is 90% of the fraction that is known in the median row.
    algorithm : {"auto", "chain", "heap"}
        As in `linkage`, except that "auto" runs in bounded memory above 30,000 rows, where it may
        break ties differently from SciPy. "chain" keeps SciPy's ties.
    theta, sqrt, until_height, until_k, checkpoint, executor, threads, progress
        As in `linkage`.
    max_memory : float or str, optional
        As in `linkage`. It also limits the statistics of the tree.
    until_similarity : float, optional
        Stop after the merges down to this similarity.
    **options
        The method options of `linkage` and, for a file or a DataFrame, the options of `read`.
        `threshold` and ``missing="pairwise"`` also apply to other data, as does
        `missing_values` under ``metric="mismatches"``.

    Returns
    -------
    Tree

    Examples
    --------
    >>> import thetalink as tl
    >>> baskets = {"a": {"tea", "milk"}, "b": {"tea", "milk", "jam"}, "c": {"soap"}}
    >>> tl.cluster(baskets, "complete", metric="jaccard").cut(similarity=0.5)
    array([0, 0, 1])
    """
    read_options = pop_read_options(options)
    method_config = validate_method(method, cast(MethodOptions, options))
    spec = resolve_tree_metric(metric, theta)
    min_known = None if min_known is None else validate_min_known(min_known)
    if until_similarity is not None and until_height is not None:
        raise ValueError(f"give {until_height=} or {until_similarity=}, not both")
    if isinstance(data, str | os.PathLike) and is_saved_tree(Path(data)):
        raise ValueError(f"{data} is a saved tree; open it with `load`")
    if not isinstance(data, LabeledRows):  # a LabeledRows was already read with `read_options`
        data = load_rows(data, get_output_kind(spec, metric), read_options)
    if spec is not None and isinstance(data.rows, EncodedRows):
        spec = resolve_metric_for_rows(metric, theta, data.rows)
    if until_similarity is not None:
        until_height = similarity_to_height(
            until_similarity, method_config, spec, sqrt, data.max_similarity
        )
    execution = validate_execution_options(
        method_config.name,
        algorithm,
        max_memory,
        until_height,
        until_k,
        checkpoint=checkpoint,
        executor=executor,
    )._replace(prefers_scipy_ties=False)

    rows = data.rows
    if len(rows.shape) == 1:
        spec = None
    elif spec is not None and len(rows.shape) == 2:
        rows = _pack_if_binary(rows, is_required=metric is Default.METRIC and theta is None)
    if until_height is not None and until_similarity is None:
        is_binary = isinstance(rows, Bits)
        validate_height("until_height", until_height, method_config, spec, sqrt, is_binary)
    dataset = Dataset(rows, PRECOMPUTED if spec is None else spec.name, theta, sqrt)
    row_names = data.names if names is None else tuple(map(str, names))
    if row_names is not None and rows.shape and len(row_names) != dataset.n_items:
        raise ValueError(f"names has {len(row_names):,} entries for {dataset.n_items:,} rows")

    data, known_filter = replace(data, names=row_names), create_known_filter(rows, min_known)
    if known_filter is not None:
        assert isinstance(rows, EncodedRows)
        kept_rows = np.delete(np.arange(len(rows)), known_filter.incomplete_rows)
        dataset = dataset._replace(rows=select_rows(rows, kept_rows, row_names))
        row_names = row_names and tuple(row_names[row] for row in kept_rows.tolist())
        if np.shape(method_config.hybrid) == (len(rows),):
            hybrid = np.asarray(method_config.hybrid)[kept_rows]
            method_config = method_config._replace(hybrid=hybrid)

    with execution_context(threads, progress) as context:
        result = build_linkage(context, dataset, method_config, execution, row_names)
    preprocessing = Preprocessing.from_read_options(read_options)
    tree = _create_tree_data(result, dataset, method_config, execution, data, preprocessing)
    if known_filter is not None:
        tree = _add_incomplete_rows(tree, kept_rows, known_filter)
    return Tree(tree, threads)


def _add_incomplete_rows(tree: TreeData, kept_rows: Array, known_filter: KnownFilter) -> TreeData:
    """Convert a tree of `kept_rows` to one of all rows."""
    if not len(incomplete_rows := known_filter.incomplete_rows):
        return replace(tree, known_filter=known_filter)
    linkage = expand_linkage(
        tree.linkage, tree.n_merges, tree.max_height, kept_rows, incomplete_rows
    )
    order = kept_rows if tree.order is None else kept_rows[tree.order]
    return replace(tree, linkage=linkage, order=order, known_filter=known_filter)


def _pack_if_binary(rows: Rows, is_required: bool) -> Rows:
    """Return `rows` as Bits if all values are 0 or 1. Otherwise raise if `is_required`."""
    if isinstance(rows, EncodedRows):
        return rows
    check_size(*rows.shape)
    storage = packing.pack_matrix(rows, packing.binarize_strict)
    if storage is None and is_required:
        raise_non_binary_error(
            rows,
            'only binary data has a default metric. Name one, such as metric="euclidean", '
            '"mismatches" or "precomputed", or pass threshold=0 to count positive values as '
            "present.",
        )
    return rows if storage is None else Bits._from_storage(storage, rows.shape[1])


def _create_tree_data(
    result: LinkageResult,
    dataset: Dataset,
    method: MethodConfig,
    execution: ExecutionOptions,
    metadata: LabeledRows,
    preprocessing: Preprocessing,
) -> TreeData:
    preprocessed, source, run_info = result.preprocessed, result.source, result.run_info
    items, n_features = (
        preprocessed.data.rows,
        0 if dataset.is_precomputed else dataset.rows.shape[1],
    )
    if dataset.is_precomputed:
        items = source.values
    elif source.layout in ("packed", "sparse") and preprocessed.scaling is None:
        storage = BitStorage(source.values, source.starts, source.n_items)
        items = Bits._from_storage(storage, n_features)
    elif items is dataset.rows and not isinstance(items, EncodedRows):
        items = items.copy()
    if method.spec.is_density_based:
        method = method._replace(dim=get_dimension_count(dataset, method))
    if not isinstance(method.hybrid, int | None):  # keep the number of preliminary clusters
        method = method._replace(hybrid=max(len(np.unique(method.hybrid)), 2))
    until_height = execution.until_height
    is_stopped_by_k = execution.until_k == source.n_items - result.n_merges
    tree = TreeData(
        linkage=result.linkage,
        n_merges=result.n_merges,
        is_complete=result.is_complete,
        max_height=math.inf if until_height is None or is_stopped_by_k else float(until_height),
        next_height=result.next_height,
        method=method,
        metric=dataset.metric,
        theta=None if dataset.theta is None else validate_positive("theta", dataset.theta),
        sqrt=bool(dataset.sqrt),
        is_binary=isinstance(items, Bits),
        n_features=n_features,
        run={key: getattr(run_info, key) for key in ("algorithm", "store", "scipy_ties")},
        names=metadata.names,
        feature_names=None if dataset.is_precomputed else metadata.feature_names,
        items=items,
        order=preprocessed.order,
        scaling=preprocessed.scaling,
        ties=result.ties,
        densities=result.densities,
        preprocessing=preprocessing,
        provenance=metadata.provenance,
        read_summary=metadata.read_summary,
        max_similarity=metadata.max_similarity,
        max_memory=execution.max_memory,
    )
    # With trim=, a density method's source has the distances on which densities were estimated.
    if source.is_precomputed and not (method.trim and method.spec.is_density_based):
        tree.cache_source(source)
    return tree
