"""The backend wrapper that saves the completed blocks of a sweep, and restores them."""

from contextlib import closing
from copy import replace
from itertools import compress
from typing import override

import numpy as np

from thetalink._checkpoint.checkpoint import Record
from thetalink._sweep.backend import BackendWrapper
lazy from thetalink._checkpoint.checkpoint import Checkpoint
lazy from thetalink._sweep.backend import BlockStream, SweepBackend
lazy from thetalink._sweep.partition import PairBlock, Partition
lazy from thetalink._sweep.sweep import Sweep

_FORMAT_1_MIN_BLOCK_MEMBERS = 8192  # implied by records that do not state the value


class CheckpointBackend(BackendWrapper):
    """Saves "sweep" records.

    A record holds the partition's boundaries, a flag for each completed block, and the results of
    the blocks that completed since the previous record.
    """

    def __init__(self, backend: SweepBackend, checkpoint: Checkpoint) -> None:
        super().__init__(backend)
        self._checkpoint = checkpoint

    @override
    def partition(self, sweep: Sweep) -> Partition:
        """Merge any saved results into `sweep`, and return the partition that they belong to."""
        partition = None
        with self._checkpoint.report_damage():
            for record in self._checkpoint.iter_records(sweep, "sweep"):
                partition = _restore_record(sweep, partition, record)
        return partition or super().partition(sweep)

    @override
    def _wrap_stream(self, sweep: Sweep, partition: Partition, stream: BlockStream) -> BlockStream:
        checkpoint, saved_blocks = self._checkpoint, set(partition.restored)
        unsaved_blocks: list[PairBlock] = []

        def save_blocks() -> None:
            # A failed save is not retried, because it may have been committed.
            nonlocal unsaved_blocks
            blocks, unsaved_blocks = unsaved_blocks, []
            if blocks and not checkpoint.is_closed:
                saved_blocks.update(blocks)
                metadata = {
                    "sweep": len(saved_blocks),
                    "min_block_members": partition.min_block_members,
                }
                is_completed = np.array([block in saved_blocks for block in partition.blocks])
                arrays = [partition.boundaries, is_completed]
                checkpoint.save_record(
                    sweep, Record(metadata, arrays, sweep.export_results(blocks))
                )

        try:
            with closing(stream):
                for item in stream:
                    yield item
                    if item is not None:
                        unsaved_blocks.append(item[0])
                    if checkpoint.get_seconds_until_save() <= 0:
                        save_blocks()
        except BaseException:  # such as Ctrl-C, or the loss of the Dask cluster
            save_blocks()
            raise
        if checkpoint.get_seconds_until_save() <= sweep.seconds_to_next_save:
            save_blocks()


def _restore_record(sweep: Sweep, partition: Partition | None, record: Record) -> Partition:
    """Merge the results of `record`, and return `partition` with their blocks marked restored."""
    boundaries, is_completed = record.arrays
    if partition is None:
        boundaries = boundaries.astype(np.int64, casting="no")
        n_clusters = sweep.clusters.n_clusters
        if boundaries[0] != 0 or boundaries[-1] != n_clusters or (np.diff(boundaries) <= 0).any():
            raise ValueError(f"block boundaries do not ascend from 0 to {n_clusters}")
        min_members = int(record.metadata.get("min_block_members", _FORMAT_1_MIN_BLOCK_MEMBERS))
        partition = sweep.create_partition(boundaries, min_members)
    if len(is_completed) != len(partition.blocks):
        raise ValueError(f"{len(is_completed)} flags are saved for {len(partition.blocks)} blocks")

    locations = []
    for result in record.results:
        sweep.merge_result(result)
        locations.append(result.location)
    completed = frozenset(compress(partition.blocks, is_completed))
    expected = sweep.list_result_locations(list(completed - partition.restored))
    if sorted(locations) != sorted(expected) or not completed >= partition.restored:
        raise ValueError("the saved results do not match the blocks that are flagged as completed")
    return replace(partition, restored=completed)
