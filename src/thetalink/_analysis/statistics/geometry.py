"""Sums of squares, and the Euclidean geometry in which they are measured."""

import operator
from typing import Literal, NamedTuple
lazy from concurrent.futures import ThreadPoolExecutor

import numpy as np
lazy from scipy.spatial.distance import squareform

from thetalink._analysis.tree_data import TreeData
from thetalink._core import CoreContext
from thetalink._data.arrays import Array
from thetalink._data.categorical import Categorical
from thetalink._data.rows import to_dense_float64
from thetalink._distance.inputs import Dataset
from thetalink._distance.metrics import MIN_EUCLIDEAN_THETA
from thetalink._distance.pairwise import pdist
from thetalink._distance.precomputed import take_condensed_subset
from thetalink._runtime.futures import wait_for_result

type GeometryName = Literal["coordinates", "root", "distances"]

MAX_EIGENVALUE_COUNT = 4096
# The product matrix, one update of it, and LAPACK's copy, as bytes per matrix element.
_EIGENVALUE_BYTES = 24
# These limits keep the time between checks for Ctrl-C at about 0.1 s.
_MAX_BLOCK_BYTES, _MAX_BLOCK_PRODUCTS = 1 << 27, 1 << 32

_PRECOMPUTED_DESCRIPTION = "the distances, taken to be Euclidean"
_MISSING_CELLS_CAVEAT = (
    "; with missing cells no root is sure to be Euclidean, so the sums are approximate"
)
_COORDINATE_METRICS = ("euclidean", "minkowski")
_EMBEDDABLE_METRICS = ("seuclidean", "mahalanobis", "jensenshannon")
_ROOT_EMBEDDABLE_METRICS = ("cosine", "correlation")
# Precomputed distances are tested on a sample of items. The ratio is that of the negative to the
# positive eigenvalues; air mileages across a continent have 0.004.
_MAX_SAMPLE_SIZE, _MAX_NEGATIVE_RATIO = 300, 0.01


class Geometry(NamedTuple):
    """A definition of the squared Euclidean distance between two items."""

    name: GeometryName
    description: str
    n_variables: int | None = None
    # A data set whose distances are the squared distances. If None, they are the tree's own
    # distances, squared if `needs_squaring`.
    dataset: Dataset | None = None
    needs_squaring: bool = False


class SumsOfSquares(NamedTuple):
    """Sums of squared deviations from cluster means."""

    geometry: Geometry
    within: Array  # by node
    increases: Array  # by merge
    total: float

    @property
    def pooled(self) -> Array:
        """The sum over all clusters, after each merge."""
        return np.cumsum(self.increases)


def resolve_geometry(tree: TreeData, name: GeometryName | None) -> Geometry | None:
    """Return the geometry `name`, or by default the one that suits the tree's metric.

    For precomputed distances and for data with missing cells, the default is None unless a sample
    of the distances or their roots is nearly Euclidean.
    """
    spec, rows = tree.metric_spec, tree.get_dataset("a sum of squares").rows
    name = _get_default_name(tree) if name is None else name
    match name:
        case None:
            return None
        case "coordinates":
            if spec is None:
                raise ValueError('geometry="coordinates" needs data rows, not metric="precomputed"')
            if tree.has_missing or isinstance(rows, Categorical):
                raise ValueError(
                    'geometry="coordinates" does not support categories or missing cells; '
                    'use geometry="root"'
                )
            kind = "standardized " if tree.scaling else "0/1 " if tree.is_binary else ""
            description = f"the {tree.n_features:,} {kind}columns"
            if spec.name in _COORDINATE_METRICS and not tree.sqrt:
                return Geometry(name, description, tree.n_features, needs_squaring=True)
            dataset = Dataset(rows, "sqeuclidean", None, False)
            return Geometry(name, description, tree.n_features, dataset)
        case "root":
            caveat = _MISSING_CELLS_CAVEAT if tree.has_missing else ""
            if root_dataset := _get_root_dataset(tree):
                description = (
                    f"the square root of {root_dataset.metric} at theta {root_dataset.theta:g}, "
                    f"the nearest metric of the family whose root is Euclidean{caveat}"
                )
                return Geometry(name, description, dataset=root_dataset)
            subject = _PRECOMPUTED_DESCRIPTION if spec is None else tree.metric_name
            return Geometry(name, f"the square root of {subject}{caveat}", needs_squaring=tree.sqrt)
        case "distances":
            if spec and spec.name not in _COORDINATE_METRICS + _EMBEDDABLE_METRICS:
                raise ValueError(
                    f'geometry="distances" needs a Euclidean metric, not {tree.metric_name}; '
                    'use geometry="root" or "coordinates"'
                )
            description = _PRECOMPUTED_DESCRIPTION if spec is None else f"{spec.name} distances"
            return Geometry(name, description, needs_squaring=True)
    raise ValueError(f'geometry must be "coordinates", "root" or "distances", not {name!r}')


def _get_root_dataset(tree: TreeData) -> Dataset | None:
    """Return the items at the lowest theta whose root is Euclidean, if the tree's is lower."""
    spec = tree.metric_spec
    if spec and spec.theta < (min_theta := MIN_EUCLIDEAN_THETA.get(spec.formula or "", 0)):
        rows = tree.get_dataset("a sum of squares").rows
        return Dataset(rows, f"{spec.formula}_theta", min_theta, False)
    return None


def _get_default_name(tree: TreeData) -> GeometryName | None:
    sample = np.arange(0, tree.n_items, tree.n_items // _MAX_SAMPLE_SIZE + 1)
    if spec := tree.metric_spec:
        if tree.has_missing:
            dataset = _get_root_dataset(tree) or tree.get_dataset("a sum of squares")
            squares = pdist(dataset.rows[sample], dataset.metric, theta=dataset.theta, threads=1)
            return "root" if _is_nearly_euclidean(squares, len(sample)) else None
        is_categorical = isinstance(tree.items, Categorical)
        if spec.has_theta or spec.name in _ROOT_EMBEDDABLE_METRICS or is_categorical:
            return "root"
        return "distances" if spec.name in _EMBEDDABLE_METRICS else "coordinates"
    assert isinstance(tree.items, np.ndarray)
    distances = take_condensed_subset(tree.items, sample).astype(np.float64)
    if _is_nearly_euclidean(distances if tree.sqrt else distances**2, len(sample)):
        return "distances"
    return "root" if not tree.sqrt and _is_nearly_euclidean(abs(distances), len(sample)) else None


def _is_nearly_euclidean(condensed_squares: Array, n_items: int) -> bool:
    upper = np.zeros((n_items, n_items))
    upper[np.triu_indices(n_items, 1)] = condensed_squares
    values = np.linalg.eigvalsh(_compute_gram_matrix(upper + upper.T))
    return bool(-values[values < 0].sum() <= _MAX_NEGATIVE_RATIO * values[values > 0].sum())


def _compute_gram_matrix(squared_distances: Array) -> Array:
    """Return the inner products of the centered points that have these squared distances."""
    products: Array = squared_distances / -2
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    return products


def compute_sums_of_squares(
    tree: TreeData, geometry: Geometry, merge_sums: Array
) -> SumsOfSquares | None:
    """Return sums of squares from `merge_sums`, the `DistanceStats.sums` of squared distances.

    Return None if a merge decreases the sum, which shows that the geometry is not Euclidean.
    """
    leaf_order, n_rows = tree.leaf_order, tree.n_rows
    if tree.metric_spec and geometry.name == "root":
        tolerances = tree.metric_spec.rounding_tolerance * leaf_order.count_merged_pairs()
        merge_sums = np.where(merge_sums <= np.append(tolerances, 0), 0, merge_sums)
    pair_sums = leaf_order.reduce_subtrees(np.zeros(n_rows), operator.add, merge_sums[:-1])
    within = pair_sums / leaf_order.sizes
    increases = within[n_rows:] - within[leaf_order.children].sum(axis=1)
    if (increases < -1e-6 * within[n_rows:]).any():
        return None
    total = float(merge_sums.sum()) / tree.n_items
    return SumsOfSquares(geometry, within, np.maximum(increases, 0), total)


def compute_principal_deviations(context: CoreContext, tree: TreeData) -> Array | None:
    """Return the square roots of the covariance matrix's eigenvalues, up to a common factor.

    Return None if there are over `MAX_EIGENVALUE_COUNT`, or if they need more than `max_memory`.
    """
    rows = tree.get_dataset("the CCC").rows
    n_rows, n_columns = rows.shape
    rank = min(n_rows, n_columns)
    if rank > MAX_EIGENVALUE_COUNT or _EIGENVALUE_BYTES * rank**2 > tree.memory_budget:
        return None
    if n_rows < n_columns:
        distances = np.empty(n_rows * (n_rows - 1) // 2)
        source = tree.create_source(context, Dataset(rows, "sqeuclidean", None, False))
        context.compute_distances(source, None, True, distances)
        product = _compute_gram_matrix(squareform(distances))
    else:
        # A block is converted and centered while the previous one is still referenced.
        free_bytes = tree.memory_budget - _EIGENVALUE_BYTES * rank**2
        step = min(_MAX_BLOCK_BYTES, free_bytes // 2) // (24 * n_columns)
        step = max(min(step, _MAX_BLOCK_PRODUCTS // n_columns**2), 1)
        blocks = [slice(start, start + step) for start in range(0, n_rows, step)]
        sums = sum(to_dense_float64(rows[block], "the CCC").sum(axis=0) for block in blocks)
        product = np.zeros((n_columns, n_columns))
        for block in blocks:
            centered = to_dense_float64(rows[block], "the CCC") - sums / n_rows
            product += centered.T @ centered
    # LAPACK can take seconds and ignores Ctrl-C, whereas waiting for another thread does not.
    pool = ThreadPoolExecutor(1)
    future = pool.submit(np.linalg.eigvalsh, product)
    pool.shutdown(wait=False)
    eigenvalues = wait_for_result(future)
    deviations: Array = np.sqrt(eigenvalues[eigenvalues > 1e-13 * eigenvalues[-1]])
    return deviations
