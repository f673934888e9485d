"""The code that runs on Dask workers: one task computes one block."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import metadata
from itertools import pairwise
from typing import Any, Protocol
lazy from collections.abc import Iterator

import numpy as np

from thetalink import _core
from thetalink._data.arrays import to_core_array
from thetalink._runtime.kernels import get_active_rank
from thetalink._sweep.backends.cpu import update_lists
from thetalink._sweep.backends.dask_client import ExecutorError
from thetalink._sweep.clusters import ClusterSet
from thetalink._sweep.distances import get_row_lengths
from thetalink._sweep.neighbor_lists import NeighborLists
from thetalink._sweep.sweep import BlockResult
lazy from thetalink._data.arrays import Array
lazy from thetalink._sweep.partition import PairBlock


class SourceData:
    """The contents of a `_core.Source` in a form that can be pickled. One is sent per job."""

    def __init__(self, source: _core.Source) -> None:
        self._version = metadata.version("thetalink")
        self._layout, self._n_features = source.layout, source.n_features
        self._items = source.values, source.starts, source.n_items
        self._metric = source.formula, source.theta, source.n_roots

    def create_source(self) -> _core.Source:
        if (version := metadata.version("thetalink")) != self._version:
            raise ExecutorError(
                f"a Dask worker has thetalink {version}, but this process has {self._version}"
            )
        values, offsets, n_items = self._items
        items = _align_array(values), None if offsets is None else _align_array(offsets), n_items
        return _core.Source(self._layout, items, items, self._n_features, *self._metric)


@dataclass
class Workspace:
    """What one thread reuses between tasks. Allocating it can cost more than a task."""

    source: _core.SweepSource
    buffer: Array = field(default_factory=lambda: np.empty(0))

    def reserve_buffer(self, n_bytes: int) -> Array:
        if self.buffer.nbytes < n_bytes:
            self.buffer = np.empty(n_bytes // 6)  # a third extra, so that it is seldom replaced
        return self.buffer


class WorkerState:
    """The clusters of one sweep. Each worker's copy also holds its threads' workspaces."""

    def __init__(self, clusters: ClusterSet, for_lists: bool) -> None:
        self._clusters = ClusterSet._make(
            _align_array(field) if isinstance(field, np.ndarray) else field for field in clusters
        )
        self._for_lists = for_lists
        self._lock = threading.Lock()
        self._source: _core.Source | None = None
        self._free_workspaces: list[Workspace] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return WorkerState, (self._clusters, self._for_lists)

    @contextmanager
    def acquire_workspace(self, data: SourceData) -> Iterator[Workspace]:
        with self._lock:
            source = self._source = self._source or data.create_source()
            workspace = self._free_workspaces.pop() if self._free_workspaces else None
        if workspace is None:
            context = _core.CoreContext(get_active_rank(), 1)
            workspace = Workspace(
                _core.SweepSource(context, source, self._clusters, self._for_lists)
            )
        yield workspace
        self._free_workspaces.append(workspace)


class BlockTask(Protocol):
    def compute_results(self, workspace: Workspace) -> list[BlockResult]: ...


class NeighborTask:
    """Fills empty lists that have the current capacities and bounds of `lists`."""

    def __init__(self, block: PairBlock, lists: list[NeighborLists]) -> None:
        self._block = block
        self._capacities = np.concatenate([np.diff(part.offsets) for part in lists]).astype("u2")
        self._bounds = np.concatenate([part.bounds for part in lists])

    def compute_results(self, workspace: Workspace) -> list[BlockResult]:
        buffer = workspace.reserve_buffer(int(self._capacities.sum()) * _core.NEIGHBOR_BYTES)
        lists = NeighborLists.create_empty(self._capacities, buffer, self._bounds.copy())
        index_ranges = self._block.index_ranges
        boundaries = np.cumsum([0, *(end - begin for begin, end in index_ranges)])
        views = [lists.get_view(begin, end) for begin, end in pairwise(boundaries)]
        update_lists(workspace.source, self._block, views)
        return [
            BlockResult(index_range, view.pack_entries())
            for index_range, view in zip(index_ranges, views, strict=True)
        ]


class DistanceTask:
    """Computes the distances of `block`, row by row."""

    def __init__(self, block: PairBlock) -> None:
        self._block = block

    def compute_results(self, workspace: Workspace) -> list[BlockResult]:
        block = self._block
        row_ends = get_row_lengths(block).cumsum()
        distances = np.empty(row_ends[-1])
        row_offsets = row_ends - (block.column_end - block.column_begin)
        workspace.source.compute_distances(block, row_offsets, distances)
        return [BlockResult(block, (distances,))]


def run_task(data: SourceData, state: WorkerState, task: BlockTask) -> list[BlockResult]:
    """The function that is submitted to Dask."""
    with state.acquire_workspace(data) as workspace:
        return task.compute_results(workspace)


def _align_array(array: Array) -> Array:
    """Return `array`, or an aligned copy if it is a view of an unaligned network buffer."""
    return to_core_array(array, array.dtype.type)
