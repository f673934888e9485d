"""Assignment of new rows to the clusters of a cut.

A cut at a height guarantees that no cluster contains a merge above that height. By default a new
row can join only a cluster to which its linkage distance, as a cluster of one row, is within it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from thetalink._analysis.clusters.membership import Membership
from thetalink._analysis.clusters.new_rows import NewRowDistances, split_into_blocks
from thetalink._analysis.clusters.summary import find_medoids
from thetalink._analysis.cut import get_height_reduction
from thetalink._analysis.cut_labels import CutLabels, infer_cut_height
from thetalink._analysis.statistics.cache import StatisticsCache
from thetalink._analysis.thresholds import similarity_to_distance, validate_distance
from thetalink._analysis.tree_data import TreeData
from thetalink._core import CoreContext
from thetalink._data.arrays import Array
from thetalink._data.rows import LabeledRows
from thetalink._linkage.early_stop import get_max_height


class _AdmissionRule(NamedTuple):
    """A cluster admits a row if ``reduce(weights * distances**power) <= limits[cluster]``."""

    reduce: np.ufunc
    power: int
    weights: Array  # by member
    limits: Array  # by cluster


def assign_rows(
    cache: StatisticsCache,
    new: LabeledRows,
    labels: Any,
    by: str,
    max_distance: float | None,
    known_only: bool | None,
) -> Array:
    """Return the result of `Tree.assign`. `max_distance` is from `get_max_distance`."""
    if by not in ("cut", "nearest", "medoid"):
        raise ValueError(f'by must be "cut", "nearest" or "medoid", not {by!r}')
    tree, members = cache.tree, Membership.from_labels(cache.tree, labels)
    known_only = tree.preprocessing.is_filtered if known_only is None else known_only
    distances = NewRowDistances(tree, new, known_only)
    cluster_labels: Array = np.append(members.labels, [None if members.has_text_labels else -1])
    result: Array = cluster_labels[np.full(new.rows.shape[0], -1)]
    if not len(members.rows) or not distances.n_queries:
        return result

    row_clusters = np.full(tree.n_rows, -1)
    row_clusters[members.rows] = members.clusters
    height, reduction = math.inf, _get_reduction(tree)
    if by == "cut" and reduction:
        height = max(_get_cut_height(tree, labels, row_clusters), max_distance or 0)
    max_distance = math.inf if max_distance is None else max_distance
    if reduction != "mean-square":  # the linkage distance is at least the nearest distance
        max_distance = min(max_distance, height)
    has_rule = height < math.inf and reduction != "min"
    rule = _create_admission_rule(cache, members, height) if has_rule else None
    candidates = np.sort(find_medoids(cache, members) if by == "medoid" else members.rows)
    with cache.create_context() as context:
        nearest_distances, nearest_rows = distances.find_nearest(context, candidates)
        clusters = np.where(nearest_distances <= max_distance, row_clusters[nearest_rows], -1)
        if rule is not None:
            # A duplicate of a member belongs to that member's cluster under every method.
            is_duplicate = distances.mark_duplicates(nearest_distances, nearest_rows)
            pending = np.flatnonzero((clusters >= 0) & ~is_duplicate)
            search = _AdmissionSearch(context, distances, members, rule, max_distance)
            clusters[pending] = search.find_clusters(pending, clusters[pending])
    result[distances.query_rows] = cluster_labels[clusters]
    return result


def get_max_distance(
    tree: TreeData, distance: float | None, similarity: float | None
) -> float | None:
    """Validate the two limits of `Tree.assign`, and return the given one as a distance."""
    if similarity is not None:
        if distance is not None:
            raise ValueError(f"give {distance=} or {similarity=}, not both")
        spec = tree.metric_spec
        distance = similarity_to_distance(similarity, spec, tree.sqrt, tree.max_similarity)
    elif distance is not None:
        validate_distance("distance", distance, tree.metric_spec, tree.sqrt, tree.is_binary)
    return None if distance is None else get_max_height("distance", distance)


def _get_reduction(tree: TreeData) -> str | None:
    """Return None if member distances do not determine a row's linkage distance to a cluster."""
    return "mean-square" if tree.method.name == "centroid" else get_height_reduction(tree.method)


def _get_cut_height(tree: TreeData, labels: Any, row_clusters: Array) -> float:
    height = labels.cut_height if isinstance(labels, CutLabels) else None
    height = infer_cut_height(tree, row_clusters) if height is None else height
    return get_max_height("height", max(height, 0))


def _create_admission_rule(
    cache: StatisticsCache, members: Membership, height: float
) -> _AdmissionRule:
    """Express "the linkage distance to the cluster is at most `height`" in member distances."""
    method, reduction, sizes = cache.tree.method, _get_reduction(cache.tree), members.sizes
    weights, limits = np.ones(len(members.rows)), np.full(len(sizes), height)
    if reduction == "max":
        return _AdmissionRule(np.maximum, 1, weights, limits)
    if method.name == "weighted":  # each merge halves the weights of its members
        depths = cache.tree.leaf_order.compute_depths()[members.rows]
        min_depths = members.reduce_by_cluster(np.minimum, depths)
        weights = np.ldexp(1.0, min_depths[members.clusters] - depths)
    weights /= members.reduce_by_cluster(np.add, weights)[members.clusters]
    if reduction == "mean":
        power = 2 if method.squared else 1
        return _AdmissionRule(np.add, power, weights, limits**power)
    # The mean squared distance to the members is that to their centroid plus their variance.
    square_sums = cache.get_within_stats(members.rows, members.clusters).square_sums
    variances = members.reduce_by_cluster(np.add, square_sums) / (2 * sizes**2)
    scales = (sizes + 1) / (2 * sizes) if method.name == "ward" else 1
    return _AdmissionRule(np.add, 2, weights, scales * limits**2 + variances)


class _AdmissionSearch(NamedTuple):
    """Finds the nearest cluster that admits a new row and has a member within `max_distance`."""

    context: CoreContext
    distances: NewRowDistances
    members: Membership
    rule: _AdmissionRule
    max_distance: float

    def find_clusters(self, queries: Array, nearest_clusters: Array) -> Array:
        """Return a cluster or -1 for each query. Most queries need only their nearest cluster."""
        clusters = np.full(len(queries), -1)
        block_size, n_clusters = self.distances.query_block_size, len(self.members.labels)
        for block in split_into_blocks(np.argsort(nearest_clusters), block_size):
            is_candidate = np.bincount(nearest_clusters[block], minlength=n_clusters) > 0
            clusters[block] = self._search(queries[block], nearest_clusters[block], is_candidate)
        for block in split_into_blocks(np.flatnonzero(clusters != nearest_clusters), block_size):
            is_candidate = self._mark_clusters_in_range(queries[block])
            clusters[block] = self._search(queries[block], nearest_clusters[block], is_candidate)
        return clusters

    def _mark_clusters_in_range(self, queries: Array) -> Array:
        """Return a mask of the clusters with a member within `max_distance` of any query."""
        members = self.members
        is_in_range = np.full(len(members.labels), self.max_distance == math.inf)
        if self.max_distance < math.inf:
            for block in split_into_blocks(
                np.arange(len(members.rows)), self.distances.row_block_size
            ):
                minima = self.distances.compute(self.context, queries, members.rows[block]).min(0)
                is_in_range[members.clusters[block[minima <= self.max_distance]]] = True
        return is_in_range

    def _search(self, queries: Array, nearest_clusters: Array, is_candidate: Array) -> Array:
        """Return the nearest admitting cluster in the mask `is_candidate` for each query, or -1."""
        rule, candidates = self.rule, np.flatnonzero(is_candidate)
        members = self.members.select_clusters(is_candidate)
        weights = rule.weights[is_candidate[self.members.clusters]]
        best_clusters, best_distances = np.full(len(queries), -1), np.full(len(queries), np.inf)
        for indices, blocks in members.iter_cluster_ranges(self.distances.row_block_size):
            clusters, scores = candidates[indices], np.zeros((len(queries), len(indices)))
            minima = np.full_like(scores, np.inf)
            for block, offsets in blocks:
                matrix = self.distances.compute(self.context, queries, members.rows[block])
                np.minimum(minima, np.minimum.reduceat(matrix, offsets[:-1], axis=1), out=minima)
                matrix **= rule.power
                matrix *= weights[block]
                rule.reduce(scores, rule.reduce.reduceat(matrix, offsets[:-1], axis=1), out=scores)
            is_rejected = (scores > rule.limits[clusters]) | (minima > self.max_distance)
            minima[clusters == nearest_clusters[:, None]] = -np.inf  # wins ties in distance
            minima[is_rejected] = np.inf
            is_better = minima.min(axis=1) < best_distances
            best_distances[is_better] = minima.min(axis=1)[is_better]
            best_clusters[is_better] = clusters[minima.argmin(axis=1)[is_better]]
        return best_clusters
