"""Density estimates, and single linkage on them (Wong 1982; Wong and Lane 1983).

Two rows are linked if either is within the other's radius, and the length of a link is the mean of
their inverse densities. Inverse densities and lengths are stored as logarithms, up to an additive
constant, because volumes overflow in many dimensions.

Tied distances can make the number of links quadratic. Density and two-stage linkage use only edges
of the minimum spanning forest, so Borůvka's algorithm contracts the graph until its links fit.
"""

import math
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from thetalink import _core
from thetalink._data.arrays import Array
from thetalink._distance.nearest import find_kth_nearest
from thetalink._linkage.bounded.forest import summarize_merges
from thetalink._linkage.methods import MethodConfig
from thetalink._runtime.context import progress_range
from thetalink._runtime.portable_math import exp, log
from thetalink._sweep.clusters import ClusterSet
from thetalink._sweep.neighbor_lists import NeighborLists

TIE_UNKNOWN = -1  # a tie flag, besides 0 and 1
_LINKS_PER_ROW = 16
_MIN_LINK_CAPACITY = 1 << 18
_BYTES_PER_LINK = 110  # the peak, in _sort_links


class Densities(NamedTuple):
    """The density estimate of each row."""

    radii: Array  # exclusive: enlarged by the tie tolerance
    log_inverse_densities: Array  # values that differ only by rounding are made equal
    n_dimensions: float
    links: Array | None  # every linked pair of rows, or None if they were not stored

    def take(self, rows: Array) -> Densities:
        return Densities(
            self.radii[rows], self.log_inverse_densities[rows], self.n_dimensions, None
        )

    @property
    def min_log_inverse_density(self) -> float:
        """The value at the maximum finite density, or 0 if every density is infinite."""
        finite = self.log_inverse_densities[np.isfinite(self.log_inverse_densities)]
        return float(finite.min()) if len(finite) else 0.0

    @property
    def percentages(self) -> Array:
        """Each density as a percentage of the maximum finite density."""
        return 100 * exp(self.min_log_inverse_density - self.log_inverse_densities)


def get_link_capacity(n_rows: int) -> int:
    """Return the default number of links that one sweep stores."""
    return min(n_rows * (n_rows - 1) // 2, _LINKS_PER_ROW * n_rows + _MIN_LINK_CAPACITY)


def get_working_bytes(n_rows: int) -> int:
    return _BYTES_PER_LINK * get_link_capacity(n_rows)


def estimate_densities(
    context: _core.CoreContext, source: _core.Source, method: MethodConfig, n_dimensions: float
) -> Densities:
    """Estimate each row's density as the number of rows within its radius, per unit volume."""
    n = source.n_items
    if method.n_neighbors is None:
        radii = np.full(n, method.radius)
    elif method.n_neighbors >= n:
        raise ValueError(f"n_neighbors={method.n_neighbors} must be less than the row count, {n}")
    else:
        with progress_range(context, 0, 0.5):  # n_neighbors counts the row itself
            radii = find_kth_nearest(context, source, method.n_neighbors - 1, excludes_self=True)[0]
    exclusive_radii = np.nextafter(radii * (1 + _core.TIE_TOLERANCE), np.inf)
    rows = np.arange(n, dtype=np.int32)
    with progress_range(context, 0.5, 1):
        counts, _, links = _find_links(
            context, source, exclusive_radii, rows, rows, get_link_capacity(n)
        )
    log_volumes = n_dimensions * log(radii / (radii.max() or 1))
    log_inverse_densities = merge_close_values(log_volumes - log(counts + 1), n_dimensions)
    return Densities(exclusive_radii, log_inverse_densities, n_dimensions, links)


def select_densest_rows(densities: Densities, trim: float) -> Array:
    """Return the sorted indices of the rows that `trim` keeps. Ties keep the lower index."""
    n = len(densities.radii)
    n_kept = n - math.floor(n * trim + 1e-9)
    if n_kept < 2:
        raise ValueError(f"trim= keeps {n_kept} of {n} rows, but at least 2 are required")
    return np.sort(np.argsort(densities.log_inverse_densities, kind="stable")[:n_kept])


def link_by_density(
    context: _core.CoreContext,
    source: _core.Source,
    densities: Densities,
    min_modal_size: int,
    out: Array,
    link_capacity: int | None = None,
) -> Array:
    """Write the merges to `out`, and return their tie flags.

    `min_modal_size` is 0 for density linkage and `mode` for two-stage linkage. If `densities` has
    no links, they are recomputed, at most `link_capacity` at a time.
    """
    links, is_complete = densities.links, True
    if links is None:
        capacity = link_capacity or get_link_capacity(source.n_items)
        links, is_complete = _find_spanning_links(context, source, densities, capacity)
    links, log_lengths = _sort_links(links, densities)
    ties = run_kruskal(context, links, log_lengths, source.n_items, min_modal_size, out)
    heights = out[: len(ties), 2]
    heights[:] = exp((heights - densities.min_log_inverse_density) / densities.n_dimensions)
    if min_modal_size and not is_complete:  # a discarded link may have been tied with a merge
        ties[ties == 0] = TIE_UNKNOWN
    return ties


def run_kruskal(
    context: _core.CoreContext,
    links: Array,
    lengths: Array,
    n_rows: int,
    min_modal_size: int,
    out: Array,
) -> Array:
    """Merge along `links` in the order given. Write the merges to `out`; return their tie flags."""
    edges = np.zeros((len(links), 4))
    edges[:, :2], edges[:, 2] = links, lengths
    ties = np.empty(n_rows - 1, np.int8)
    return ties[: context.run_kruskal(edges, n_rows, min_modal_size or math.inf, out, ties)]


def merge_close_values(logarithms: Array, n_dimensions: float) -> Array:
    """Replace each run of values that differ only by rounding with the minimum of the run."""
    order = np.argsort(logarithms)
    ascending = logarithms[order]
    starts_run = np.ones(len(ascending), bool)
    starts_run[1:] = ascending[1:] > ascending[:-1] + n_dimensions * _core.TIE_TOLERANCE
    result = np.empty_like(ascending)
    result[order] = ascending[starts_run][starts_run.cumsum() - 1]
    return result


def _find_links(
    context: _core.CoreContext,
    source: _core.Source,
    radii: Array,
    components: Array,
    ranks: Array,
    capacity: int,
) -> tuple[Array, Array, Array | None]:
    """Return the outputs of one sweep (see `tl_links`). The links are None if over `capacity`."""
    counts, min_ranks = np.empty((2, source.n_items), np.int32)
    links = np.empty((capacity, 2), np.int32)
    n_links = context.find_links(source, radii, components, ranks, counts, min_ranks, links)
    return counts, min_ranks, links[:n_links] if n_links <= capacity else None


def _sort_links(links: Array, densities: Densities) -> tuple[Array, Array]:
    """Return the links and their log lengths, in ascending order of length.

    Ties are ordered by descending minimum density, then by descending higher and lower row index.
    """
    values = densities.log_inverse_densities
    value_ranks = np.unique(values, return_inverse=True)[1]
    minima, maxima = np.minimum(*values[links.T]), np.maximum(*values[links.T])
    ratios = exp(minima - np.where(maxima > -np.inf, maxima, 0))
    log_lengths = merge_close_values(maxima + log((1 + ratios) / 2), densities.n_dimensions)
    order = np.lexsort((-_encode_pairs(links), _encode_pairs(value_ranks[links]), log_lengths))
    return links[order], log_lengths[order]


def _encode_pairs(pairs: Array) -> Array:
    """Return integer keys that order pairs by their maximum, then by their minimum."""
    keys: Array = np.maximum(*pairs.T).astype(np.int64) << 32 | np.minimum(*pairs.T)
    return keys


def _find_spanning_links(
    context: _core.CoreContext, source: _core.Source, densities: Densities, capacity: int
) -> tuple[Array, bool]:
    """Return a superset of the minimum spanning forest, and whether it contains every link."""
    n = source.n_items
    # In the order of _sort_links, a row's first link goes to its neighbor of lowest rank.
    rows_by_rank = np.lexsort((-np.arange(n), densities.log_inverse_densities))
    ranks = np.argsort(rows_by_rank).astype(np.int32)
    components, progress = np.arange(n, dtype=np.int32), 0.0
    forest_links: list[Array] = []
    while True:
        with progress_range(context, progress, progress := (1 + progress) / 2):
            _, min_ranks, links = _find_links(
                context, source, densities.radii, components, ranks, capacity
            )
        if links is not None:
            return np.concatenate([*forest_links, links]), not forest_links
        rows = np.flatnonzero(min_ranks < n)
        links, _ = _sort_links(np.column_stack([rows, rows_by_rank[min_ranks[rows]]]), densities)
        links, components = _run_boruvka(context, source, links, components)
        forest_links.append(links.astype(np.int32))


def _run_boruvka(
    context: _core.CoreContext, source: _core.Source, links: Array, components: Array
) -> tuple[Array, Array]:
    """Return the `links` that the core's Borůvka algorithm selects, and the new components.

    `links` are sorted, and each is the first from row `links[i, 0]` to another component.
    `components` holds the lowest row of each row's component.
    """
    n = len(components)
    rows = np.arange(n, dtype=np.int32)
    # Each row's list has two entries, and twice that capacity. Entry 0, at distance -1, is another
    # row of its component, if there is one. Entry 1 is its link, whose index is its distance.
    entries = np.empty((n, 4), _core.NEIGHBOR_DTYPE)
    distances, neighbors = entries["distance"], entries["index"]
    distances[:, :2], neighbors[:, :2] = (-1, np.inf), components[:, None]
    neighbors[components, 0] = rows
    distances[links[:, 0], 1], neighbors[links[:, 0], 1] = np.arange(len(links)), links[:, 1]
    buffer, bounds = entries.ravel().view(np.float64), distances[:, 1] + 0.5
    lists = NeighborLists.create_empty(np.full(n, 4), buffer, bounds)
    lists.counts[:] = 2

    singletons = ClusterSet.from_members("single", np.arange(n + 1), rows, np.ones(n))
    singletons = singletons._replace(tie_break_ids=rows)
    state = SimpleNamespace(next_cluster=0, n_merges=0, nearest=np.empty(2 * n, entries.dtype))
    merges = np.empty((n - 1, 4))
    _, n_merges = context.merge_neighbors(
        source, singletons, lists, math.inf, state, math.inf, merges, np.empty(n)
    )
    indices = merges[:n_merges, 2].astype(np.intp)
    return links[indices[indices >= 0]], summarize_merges(context, merges[:n_merges], n)[0]
