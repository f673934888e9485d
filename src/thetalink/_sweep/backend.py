"""The interface between a sweep and whatever computes its blocks."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from contextlib import closing
from typing import Protocol

from thetalink._sweep.neighbor_lists import NeighborSweep
from thetalink._sweep.partition import PairBlock, Partition
from thetalink._sweep.sweep import BlockResult, Sweep
lazy from thetalink._sweep.distances import DistanceSweep

# Each pending block once, with its results. A backend that writes to the sweep's output in place
# yields no results. A backend that is waiting yields None regularly, so that its wrappers can
# report progress and save.
type BlockStream = Generator[tuple[PairBlock, list[BlockResult]] | None]


class SweepBackend(Protocol):
    """Computes the blocks of sweeps. All distances are linkage distances between the clusters."""

    def partition(self, sweep: Sweep) -> Partition:
        """Split `sweep` into blocks of a size that suits this backend."""

    def compute_neighbors(self, sweep: NeighborSweep, partition: Partition) -> BlockStream:
        """Compute `partition.pending` under the contract in `neighbor_lists`.

        All sample blocks must complete before any other block starts. They may have no results.
        """

    def compute_distances(self, sweep: DistanceSweep, partition: Partition) -> BlockStream:
        """Compute the distances of `partition.pending`."""


class BackendWrapper(ABC):
    """A backend that observes the blocks which another backend computes."""

    def __init__(self, backend: SweepBackend) -> None:
        self._backend = backend

    def partition(self, sweep: Sweep) -> Partition:
        return self._backend.partition(sweep)

    def compute_neighbors(self, sweep: NeighborSweep, partition: Partition) -> BlockStream:
        return self._wrap_stream(
            sweep, partition, self._backend.compute_neighbors(sweep, partition)
        )

    def compute_distances(self, sweep: DistanceSweep, partition: Partition) -> BlockStream:
        return self._wrap_stream(
            sweep, partition, self._backend.compute_distances(sweep, partition)
        )

    @abstractmethod
    def _wrap_stream(self, sweep: Sweep, partition: Partition, stream: BlockStream) -> BlockStream:
        """Yield the items of `stream`, and close it. Each item is merged before `yield` returns."""


def run_sweep(backend: SweepBackend, sweep: NeighborSweep | DistanceSweep) -> None:
    """Fill the output of `sweep`."""
    partition = backend.partition(sweep)
    if isinstance(sweep, NeighborSweep):
        stream = backend.compute_neighbors(sweep, partition)
    else:
        stream = backend.compute_distances(sweep, partition)
    with closing(stream):
        for _, results in filter(None, stream):
            for result in results:
                sweep.merge_result(result)
