"""The backend that computes blocks on the threads of this process."""

from contextlib import closing

import numpy as np

from thetalink import _core
lazy from thetalink._sweep.backend import BlockStream
lazy from thetalink._sweep.clusters import ClusterSet
lazy from thetalink._sweep.distances import DistanceSweep
lazy from thetalink._sweep.neighbor_lists import NeighborLists, NeighborSweep
lazy from thetalink._sweep.partition import PairBlock, Partition
lazy from thetalink._sweep.sweep import Sweep
lazy from thetalink._sweep.tuning import SweepTuning

# Blocks are sized for at most this many threads, because a smaller machine may resume the sweep.
_MAX_PARTITION_THREADS = 16


class CpuBackend:
    """Writes to each sweep's output in place.

    A sweep is a single block, which is fastest, unless `split_sweeps` is set for a checkpoint.
    """

    def __init__(
        self, context: _core.CoreContext, tuning: SweepTuning, *, split_sweeps: bool = False
    ) -> None:
        self._context, self._tuning, self._split_sweeps = context, tuning, split_sweeps

    def partition(self, sweep: Sweep) -> Partition:
        boundaries = np.array([0, sweep.clusters.n_clusters], np.int64)
        if self._split_sweeps:
            n_threads = min(self._context.threads, _MAX_PARTITION_THREADS)
            pair_seconds = estimate_pair_seconds(
                self._context, sweep.source, sweep.clusters, sweep.for_lists
            )
            pairs_per_block = self._tuning.block_seconds * n_threads / pair_seconds
            boundaries = sweep.choose_boundaries(pairs_per_block, self._tuning)
        return sweep.create_partition(boundaries, self._tuning.min_block_members)

    def compute_neighbors(self, sweep: NeighborSweep, partition: Partition) -> BlockStream:
        with self._open_source(sweep) as source:
            for block in partition.pending:
                update_lists(source, block, sweep.get_block_lists(block))
                yield block, []

    def compute_distances(self, sweep: DistanceSweep, partition: Partition) -> BlockStream:
        with self._open_source(sweep) as source:
            for block in partition.pending:
                source.compute_distances(block, sweep.get_row_offsets(block), sweep.distances)
                yield block, []

    def _open_source(self, sweep: Sweep) -> closing[_core.SweepSource]:
        return closing(
            _core.SweepSource(self._context, sweep.source, sweep.clusters, sweep.for_lists)
        )


def estimate_pair_seconds(
    context: _core.CoreContext, source: _core.Source, clusters: ClusterSet, for_lists: bool
) -> float:
    """Return the core's estimate of one thread's time per pair of members. Nothing is timed."""
    with closing(_core.SweepSource(context, source, clusters, for_lists)) as sweep_source:
        return sweep_source.pair_seconds


def update_lists(source: _core.SweepSource, block: PairBlock, lists: list[NeighborLists]) -> None:
    """Compute `block` into `lists`, which has one item for each of `block.index_ranges`."""
    if block.is_sample:
        source.sample_bounds(block.row_begin, block.row_end, lists[0])
    else:
        source.compute_neighbors(block, lists[0], lists[-1])
