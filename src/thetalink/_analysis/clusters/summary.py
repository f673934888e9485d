"""Medoids, diameters and silhouette widths of the clusters of one cut."""

import numpy as np

from thetalink import _core
from thetalink._analysis.clusters.membership import Membership
from thetalink._analysis.statistics.cache import StatisticsCache
from thetalink._analysis.statistics.sweeps import iter_silhouette_blocks
from thetalink._analysis.table import Table, make_name_column
from thetalink._analysis.thresholds import distances_to_similarities
from thetalink._data.arrays import Array


def describe_clusters(cache: StatisticsCache, members: Membership) -> Table:
    tree, medoids = cache.tree, find_medoids(cache, members)
    columns = {"cluster": members.labels, "size": members.sizes, "medoid": medoids}
    if tree.names is not None:
        columns["medoid_name"] = np.array([tree.names[row] for row in medoids], object)
    maxima = cache.get_within_stats(members.rows, members.clusters).maxima
    columns["diameter"] = members.reduce_by_cluster(np.maximum, maxima)
    if (similarities := distances_to_similarities(tree, columns["diameter"])) is not None:
        columns["least_similarity"] = similarities
    return Table(columns)


def find_medoids(cache: StatisticsCache, members: Membership) -> Array:
    """Return the row with the minimum sum of distances in each cluster, the lowest on ties."""
    sums = cache.get_within_stats(members.rows, members.clusters).sums
    min_sums = members.reduce_by_cluster(np.minimum, sums)[members.clusters]
    is_minimal = sums <= min_sums + _core.TIE_TOLERANCE * np.abs(min_sums)
    candidates = np.where(is_minimal, members.rows, cache.tree.n_rows)
    return members.reduce_by_cluster(np.minimum, candidates)


def build_membership_table(cache: StatisticsCache, members: Membership) -> Table:
    tree = cache.tree
    is_medoid: Array = np.full(tree.n_rows, None)  # unknown for a tree saved without its data
    if tree.items is not None:
        is_medoid = np.isin(np.arange(tree.n_rows), find_medoids(cache, members))
    names, labels = make_name_column(tree.names, tree.n_rows), members.get_row_labels(tree.n_rows)
    return Table({"label": names, "cluster": labels, "representative": is_medoid})


def compute_silhouette_widths(cache: StatisticsCache, members: Membership) -> Array:
    tree, n_clusters = cache.tree, len(members.labels)
    if n_clusters < 2:
        raise ValueError(f"a silhouette needs 2 or more clusters, but labels has {n_clusters}")
    widths, levels = np.full(tree.n_rows, np.nan), np.zeros(n_clusters, int)
    with cache.create_context() as context:
        items = tree.item_indices[members.rows]
        blocks = iter_silhouette_blocks(context, tree, items, members.clusters, levels)
        (widths[members.rows],) = np.hstack(list(blocks))
    return widths
