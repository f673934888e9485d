"""The main loop of the bounded engine, which repeats one of four steps until the tree is complete.

neighbor_lists  Sweep all pairs for each cluster's nearest neighbors, and merge the reciprocal
                nearest neighbors that the lists certify. This is one round.
boruvka         The round of single linkage: each cluster joins its nearest neighbor.
chain_segment   Run the NN-chain for a bounded amount of work. This follows a low-yield round: data
                that merges one row at a time exhausts the lists, but needs few distance rows.
final_matrix    When the remaining clusters fit as a matrix, run the heap algorithm on it.

Each choice depends only on the data, the working memory and `WorkLimits`, so a job that resumes
from a checkpoint makes the same merges as an uninterrupted one.
"""

import math
from typing import Literal

import numpy as np

from thetalink import _core
from thetalink._distance.duplicates import find_duplicate_representatives
from thetalink._distance.precomputed import create_condensed_source
from thetalink._linkage.bounded.chain_segments import SegmentedChain
from thetalink._linkage.bounded.forest import Forest, summarize_merges
from thetalink._linkage.bounded.merge_phase import MergePhase
from thetalink._runtime.context import progress_range
from thetalink._sweep.backend import run_sweep
from thetalink._sweep.clusters import ClusterSet
from thetalink._sweep.distances import DistanceSweep
from thetalink._sweep.neighbor_lists import NeighborLists, NeighborSweep
lazy from thetalink._checkpoint.checkpoint import Checkpoint
lazy from thetalink._data.arrays import Array
lazy from thetalink._linkage.bounded.limits import WorkLimits
lazy from thetalink._linkage.early_stop import StopCriteria
lazy from thetalink._sweep.backend import SweepBackend

type Step = Literal["neighbor_lists", "boruvka", "chain_segment", "final_matrix"]

_MIN_ROW_COUNT = 16
# Estimates for progress and for saving: the fraction of the clusters that a round leaves, the cost
# of the first sweep relative to later ones, and the heap's time per entry of the final matrix.
_TYPICAL_ROUND_FRACTION, _FIRST_SWEEP_COST, _HEAP_SECONDS_PER_DISTANCE = 0.25, 0.5, 2e-8


def get_min_working_bytes(n_items: int) -> int:
    """Return the smallest working memory in which every step makes progress."""
    return _MIN_ROW_COUNT * _core.get_row_bytes(n_items)


class BoundedEngine:
    """One run of the bounded engine, which writes its merges to `out`."""

    def __init__(
        self,
        context: _core.CoreContext,
        source: _core.Source,
        method: str,
        out: Array,
        *,
        stop: StopCriteria,
        working_bytes: int,
        limits: WorkLimits,
        backend: SweepBackend,
        index_bytes: int = 0,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        self.steps: list[Step] = []  # those that this process ran
        self._context, self._source, self._stop = context, source, stop
        self._working_bytes, self._index_bytes, self._limits = working_bytes, index_bytes, limits
        self._backend, self._checkpoint = backend, checkpoint
        # A matrix of all rows, duplicates included, follows the heap's tie rule exactly.
        fits_as_matrix = get_matrix_bytes(source.n_items, limits) <= working_bytes
        duplicate_representatives = (
            np.arange(source.n_items, dtype=np.int32)
            if fits_as_matrix
            else find_duplicate_representatives(source)
        )
        self._forest = Forest(method, duplicate_representatives, out)
        self._chain = SegmentedChain(context, backend, source, self._forest, limits)
        # If no distance exceeds 1, clusters at distance 1 from all others need no further sweeps.
        self._is_bounded_by_one = (
            source.formula == "t" and method != "ward" and stop.max_height >= 1
        )
        self._max_height = 1 - 1e-12 if self._is_bounded_by_one else stop.max_height
        self._completed_fraction = 0.0
        self._chain_target = math.inf  # the chain runs while there are more clusters than this
        self._previous_count = math.inf  # of clusters before the last step, if that was a round
        self._is_chain_unfinished = False  # the pair budget ended the last segment

    def compute_merges(self) -> int:
        """Write enough merges for `stop`, in ascending order of height, and return their count."""
        context, forest = self._context, self._forest
        self._restore_step()
        if not self._run_steps() and self._is_bounded_by_one:
            roots = np.unique(summarize_merges(context, forest.merges, forest.n_rows)[0])
            forest.add_merges(roots[0], roots[1:], 1.0)
        flags = _core.SORT if forest.method == "single" else _core.ENFORCE_MONOTONIC | _core.SORT
        context.finalize_merges(flags, forest.merges, forest.n_rows)
        return forest.n_merges

    def _run_steps(self) -> bool:
        """Return True if `stop` ended the run while clusters could still merge."""
        context, forest, limits = self._context, self._forest, self._limits
        buffer = self._allocate_buffer()
        while (clusters := forest.get_clusters(context, self._max_height)).n_clusters > 1:
            lower_bound = forest.lower_bounds[clusters.representatives].min()
            if self._stop.is_reached(forest.merges[:, 2], lower_bound):
                return True
            if clusters.n_clusters > limits.low_yield_fraction * self._previous_count:
                self._chain_target = limits.chain_target_fraction * clusters.n_clusters
            self._previous_count = math.inf

            step = self._choose_step(clusters)
            begin = self._completed_fraction
            width = (1 - begin) * self._estimate_step_fraction(step, clusters)
            with progress_range(context, begin, begin + width):
                match step:
                    case "neighbor_lists" | "boruvka":
                        self._run_round(clusters, buffer)
                    case "chain_segment":
                        width *= self._run_chain_segment(clusters, buffer)
                    case "final_matrix":
                        self._run_final_matrix(clusters, buffer)
            self._completed_fraction = begin + width
            self.steps.append(step)
            self._save_step()
        return False

    def _allocate_buffer(self) -> Array:
        """Allocate the working memory that all steps reuse, or the part that a small job needs."""
        n_rows, n_bytes = self._forest.n_rows, self._working_bytes
        if get_matrix_bytes(n_rows, self._limits) <= n_bytes:
            n_bytes = min(n_bytes, 4 * n_rows * n_rows + 2 * _core.get_max_row_cache_bytes(n_rows))
        # The length determines the list lengths, so it must not depend on the address.
        return _align_buffer(np.empty((n_bytes + _core.CACHE_LINE_BYTES) // 8))[: n_bytes // 8]

    def _choose_step(self, clusters: ClusterSet) -> Step:
        if get_matrix_bytes(clusters.n_clusters, self._limits) <= self._working_bytes:
            return "final_matrix"
        if self._should_run_chain(clusters):
            return "chain_segment"
        return "boruvka" if clusters.method == "single" else "neighbor_lists"

    def _should_run_chain(self, clusters: ClusterSet) -> bool:
        return self._is_chain_unfinished or clusters.n_clusters > self._chain_target

    def _estimate_step_fraction(self, step: Step, clusters: ClusterSet) -> float:
        """Estimate the fraction of the remaining work that `step` can complete."""
        if step == "final_matrix":
            return 0.99
        if step == "chain_segment":
            return 1
        if self._stop.max_height < math.inf:
            return 0.8
        matrix_bytes = get_matrix_bytes(clusters.n_clusters, self._limits)
        n_rounds = math.log(math.sqrt(self._working_bytes / matrix_bytes), _TYPICAL_ROUND_FRACTION)
        cost = _FIRST_SWEEP_COST if clusters.is_all_singletons else 1
        return cost / (cost + max(math.ceil(n_rounds), 1))

    def _run_round(self, clusters: ClusterSet, buffer: Array) -> None:
        context, forest, rows = self._context, self._forest, clusters.representatives
        capacities = 2 * _choose_list_lengths(clusters, buffer.nbytes, self._limits)
        bounds = np.full(clusters.n_clusters, np.nextafter(self._max_height, np.inf))
        lists = NeighborLists.create_empty(capacities, buffer, bounds)
        # Between singletons the sweep ignores duplicate counts, which lets it use the prefilter.
        # The merge phase then applies Ward's weights for them.
        if clusters.is_all_singletons:
            swept = ClusterSet.from_members(*clusters[:4])
        else:
            swept = clusters._replace(max_index_bytes=self._index_bytes)
        sweep = NeighborSweep(self._source, swept, lists)
        phase = MergePhase(sweep, self._checkpoint, forest.unused_merges)
        if not phase.restore_state():
            with progress_range(context, 0, 0.85):
                run_sweep(self._backend, sweep)
        with progress_range(context, 0.85, 1):
            lower_bounds = phase.merge_clusters(context, clusters, self._max_height)
        forest.commit_merges(phase.n_merges, rows)
        forest.lower_bounds[rows] = np.maximum(forest.lower_bounds[rows], lower_bounds)
        self._chain_target, self._previous_count = math.inf, clusters.n_clusters

    def _run_chain_segment(self, clusters: ClusterSet, buffer: Array) -> float:
        """Return the fraction of the remaining work that the segment completed."""
        self._is_chain_unfinished = self._chain.run_segment(clusters, buffer)
        remaining = self._forest.get_clusters(self._context, self._max_height)
        fraction = 1 - (remaining.n_clusters / clusters.n_clusters) ** 2
        if self._should_run_chain(remaining):
            with progress_range(self._context, fraction, fraction):
                self._chain.update_cache(clusters, remaining)
        else:
            self._chain.clear_cache()
        return fraction

    def _run_final_matrix(self, clusters: ClusterSet, buffer: Array) -> None:
        self._chain.clear_cache()
        matrix = buffer[: math.comb(clusters.n_clusters, 2)]
        heap_seconds = _HEAP_SECONDS_PER_DISTANCE * len(matrix)
        # Before the first merge, a maximum yields the rows' distances without a second rounding.
        swept = clusters if self._forest.n_merges else clusters._replace(method="complete")
        with progress_range(self._context, 0, 0.8):
            run_sweep(self._backend, DistanceSweep(self._source, swept, matrix, heap_seconds))
        with progress_range(self._context, 0.8, 1):
            n_merges = self._context.run_linkage(
                create_condensed_source(matrix, clusters.n_clusters),
                "heap",
                clusters.method,
                self._forest.unused_merges,
                sizes=clusters.sizes,
                tie_break_ids=clusters.tie_break_ids,
                row_buffer=_align_buffer(buffer[len(matrix) :]),
            )
        self._forest.commit_merges(n_merges, clusters.representatives)

    def _save_step(self) -> None:
        """Save the state. The order of the values is part of the checkpoint format."""
        if self._checkpoint is None:
            return
        forest, chain = self._forest, self._chain
        counts = [None if n == math.inf else n for n in (self._chain_target, self._previous_count)]
        values = [self._completed_fraction, *counts, self._is_chain_unfinished, chain.budget_factor]
        arrays = [forest.merges[:, :3], forest.lower_bounds, chain.cached_rows]
        self._checkpoint.save_step(values, arrays)

    def _restore_step(self) -> None:
        if self._checkpoint is None:
            return
        with self._checkpoint.report_damage():
            if (saved := self._checkpoint.pop_step()) is None:
                return
            fraction, chain_target, previous_count, is_unfinished, budget_factor = saved.metadata
            merges, lower_bounds, cached_rows = (
                array.astype(np.float64, casting="no") for array in saved.arrays
            )
            self._forest.restore_merges(self._context, merges.reshape(-1, 3), lower_bounds)
            if len(cached_rows):
                n_clusters = self._forest.get_clusters(self._context, self._max_height).n_clusters
                n_rows = len(cached_rows.reshape(-1, n_clusters))
                if n_rows > min(n_clusters, self._limits.max_cached_rows):
                    raise ValueError(f"{n_rows} rows are cached for {n_clusters} clusters")
                self._chain.cached_rows = cached_rows
            self._completed_fraction = min(max(float(fraction), 0), 1)
            self._chain_target = float(chain_target or math.inf)
            self._previous_count = float(previous_count or math.inf)
            self._is_chain_unfinished = bool(is_unfinished)
            self._chain.budget_factor = max(float(budget_factor), 1)


def get_matrix_bytes(n_clusters: int, limits: WorkLimits) -> float:
    """Return the working memory that the final matrix and the heap's row cache need."""
    bytes_per_square = 4 + limits.row_cache_bytes_per_square
    return bytes_per_square * n_clusters * n_clusters + get_min_working_bytes(n_clusters)


def _choose_list_lengths(clusters: ClusterSet, n_bytes: int, limits: WorkLimits) -> Array:
    """Return each list's length, such that lists of twice that capacity fit in `n_bytes`."""
    n_members, n_clusters = len(clusters.members), clusters.n_clusters
    n_extra = n_bytes // (2 * _core.NEIGHBOR_BYTES) - limits.base_list_length * n_clusters
    per_member = math.sqrt(n_members / limits.members_per_squared_length)
    per_member = max(per_member, limits.min_neighbors_per_member)
    per_member = min(per_member, limits.max_neighbors_per_member) * limits.list_length_factor
    extra = min(per_member, n_extra / n_members) * np.diff(clusters.offsets)
    extra = np.minimum(extra, min(limits.max_extra_neighbors, n_clusters))
    lengths: Array = limits.base_list_length + extra.astype(np.int64)
    return lengths


def _align_buffer(buffer: Array) -> Array:
    """Return the part of `buffer` that starts on a cache line."""
    return buffer[-buffer.ctypes.data % _core.CACHE_LINE_BYTES // buffer.itemsize :]
