"""Progress reporting for sweeps."""

from contextlib import closing
from typing import override

from thetalink._runtime.context import progress_range
from thetalink._sweep.backend import BackendWrapper
lazy from thetalink import _core
lazy from thetalink._sweep.backend import BlockStream, SweepBackend
lazy from thetalink._sweep.partition import Partition
lazy from thetalink._sweep.sweep import Sweep


class ProgressBackend(BackendWrapper):
    """Reports the completed fraction of each sweep's pairs to `context.progress`."""

    def __init__(self, backend: SweepBackend, context: _core.CoreContext) -> None:
        super().__init__(backend)
        self._context = context

    @override
    def _wrap_stream(self, sweep: Sweep, partition: Partition, stream: BlockStream) -> BlockStream:
        offsets = sweep.clusters.offsets
        pair_counts = {block: block.estimate_pair_count(offsets) for block in partition.blocks}
        n_pairs = sum(pair_counts.values())
        fraction = sum(pair_counts[block] for block in partition.restored) / n_pairs
        pending = dict.fromkeys(partition.pending)  # an ordered set
        with closing(stream):
            while True:
                # A backend that runs on the context computes the blocks in order, and the core
                # reports progress within the current one.
                increment = pair_counts[next(iter(pending))] / n_pairs if pending else 0
                try:
                    with progress_range(self._context, fraction, min(fraction + increment, 1)):
                        item = next(stream)
                except StopIteration:
                    return
                yield item
                if item is not None:
                    del pending[item[0]]
                    fraction = min(fraction + pair_counts[item[0]] / n_pairs, 1)
                if self._context.progress is not None:
                    self._context.progress(fraction)
