"""The backend that computes blocks as Dask tasks, which Dask's scheduler assigns to workers."""

import asyncio
import logging
import math
import time
import uuid
from collections import deque
from concurrent.futures import CancelledError
from contextlib import suppress
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple
lazy from collections.abc import Callable, Iterable

from distributed import KilledWorker

from thetalink._sweep.backends.cpu import estimate_pair_seconds
from thetalink._sweep.backends.dask_client import ExecutorError
from thetalink._sweep.backends.dask_tasks import (
    DistanceTask,
    NeighborTask,
    SourceData,
    WorkerState,
    run_task,
)
lazy from thetalink import _core
lazy from thetalink._sweep.backend import BlockStream
lazy from thetalink._sweep.backends.dask_tasks import BlockTask
lazy from thetalink._sweep.distances import DistanceSweep
lazy from thetalink._sweep.neighbor_lists import NeighborSweep
lazy from thetalink._sweep.partition import PairBlock, Partition
lazy from thetalink._sweep.sweep import BlockResult, Sweep
lazy from thetalink._sweep.tuning import SweepTuning

# A sweep has enough tasks for the workers to finish together, and each task is long compared with
# the few milliseconds that Dask spends on it.
_TASKS_PER_THREAD, _MIN_TASK_SECONDS, _MAX_TASK_SECONDS = 12, 0.1, 2.0
# Tasks are submitted gradually, so that later ones start from lower bounds and return less data.
_SUBMITTED_TASKS_PER_THREAD = 4
_SLEEP_SECONDS = 0.01
_MAX_CONSECUTIVE_FAILURES = 10

_logger = logging.getLogger("thetalink")


class _Submission(NamedTuple):
    block: PairBlock
    time: float


class DaskBackend:
    """Computes the sweeps of one job, which are all over `source`, on the workers of `client`."""

    def __init__(
        self, client: Any, context: _core.CoreContext, source: _core.Source, tuning: SweepTuning
    ) -> None:
        self._client, self._context, self._tuning = client, context, tuning
        self._data = SourceData(source)
        self._use_direct_transfers = client.direct_to_workers is not False
        self._n_threads = 0  # of the running workers, at the last poll
        self._paused_workers: list[str] = []  # or retiring; their tasks have not been cancelled yet
        self._poll_time = -math.inf
        self._scattered: dict[SourceData | WorkerState, Any] = {}  # the future of each value
        self._submissions: dict[Any, _Submission] = {}  # by future

    def close(self) -> None:
        """Cancel all tasks, and free the workers' memory."""
        self._cancel_futures([*self._submissions, *self._scattered.values()])

    def partition(self, sweep: Sweep) -> Partition:
        for _ in self._wait_for_workers():
            if self._context.progress is not None:
                self._context.progress(0)
        pair_seconds = estimate_pair_seconds(
            self._context, sweep.source, sweep.clusters, sweep.for_lists
        )
        max_seconds = sweep.count_pairs() * pair_seconds / _TASKS_PER_THREAD
        seconds = max(max_seconds / self._n_threads, _MIN_TASK_SECONDS)
        seconds = min(seconds, max_seconds, _MAX_TASK_SECONDS)
        boundaries = sweep.choose_boundaries(seconds / pair_seconds, self._tuning)
        return sweep.create_partition(boundaries, self._tuning.min_block_members)

    def compute_neighbors(self, sweep: NeighborSweep, partition: Partition) -> BlockStream:
        return self._compute_blocks(
            sweep, partition, lambda block: NeighborTask(block, sweep.get_block_lists(block))
        )

    def compute_distances(self, sweep: DistanceSweep, partition: Partition) -> BlockStream:
        return self._compute_blocks(sweep, partition, DistanceTask)

    def _compute_blocks(
        self, sweep: Sweep, partition: Partition, create_task: Callable[[PairBlock], BlockTask]
    ) -> BlockStream:
        state = WorkerState(sweep.clusters, sweep.for_lists)
        # Dask spreads a large group of tasks over all workers, instead of running each task where
        # its input is. The first item of a key names the group.
        group = _create_key("block")

        def submit_block(block: PairBlock) -> Any:
            inputs = self._scatter_value(self._data), self._scatter_value(state)
            key = group, uuid.uuid4().hex
            return self._client.submit(run_task, *inputs, create_task(block), key=key)

        for _, blocks in groupby(partition.pending, attrgetter("is_sample")):
            yield from self._run_tasks(deque(blocks), submit_block)
        self._scattered.pop(state, None)

    def _run_tasks(
        self, queue: deque[PairBlock], submit_block: Callable[[PairBlock], Any]
    ) -> BlockStream:
        """Yield each block of `queue` once, and resubmit those whose task is lost or stalled."""
        remaining, n_failures = set(queue), 0
        while remaining:
            yield from self._wait_for_workers()
            if not queue:
                queue.extend(self._find_stragglers(remaining))
            failure = self._submit_tasks(queue, submit_block)
            finished = [future for future in self._submissions if future.status != "pending"]
            for future in finished:
                block = self._submissions.pop(future).block
                if block not in remaining:
                    continue
                try:
                    results = self._client.sync(self._gather_results, future)
                except (CancelledError, KilledWorker, OSError) as error:
                    failure = error
                    queue.appendleft(block)
                    self._cancel_futures([future])
                else:
                    remaining.remove(block)
                    n_failures = 0
                    yield block, results
            if failure is not None and (n_failures := n_failures + 1) > _MAX_CONSECUTIVE_FAILURES:
                raise ExecutorError(
                    f"Dask tasks were lost {n_failures} times in a row, last with {failure!r}; "
                    "check whether the workers run out of memory"
                ) from failure
            if failure is not None or not finished:
                yield None
                time.sleep(_SLEEP_SECONDS if failure is None else self._tuning.worker_poll_seconds)
            queue.extendleft(self._cancel_paused_tasks())
        self._cancel_futures(self._submissions)
        self._submissions.clear()

    def _submit_tasks(
        self, queue: deque[PairBlock], submit_block: Callable[[PairBlock], Any]
    ) -> Exception | None:
        """Submit blocks from `queue`. Return the error if their input could not be sent."""
        try:
            while queue and len(self._submissions) < _SUBMITTED_TASKS_PER_THREAD * self._n_threads:
                future = submit_block(queue[0])
                self._submissions[future] = _Submission(queue.popleft(), time.monotonic())
        except (CancelledError, OSError) as error:
            return error
        return None

    def _scatter_value(self, value: SourceData | WorkerState) -> Any:
        """Return a future of `value`, which is sent once, and again if all copies are lost."""
        if value not in self._scattered or self._scattered[value].status in ("cancelled", "lost"):
            key = _create_key("data" if value is self._data else "clusters")
            self._scattered[value] = self._client.scatter({key: value})[key]
        return self._scattered[value]

    def _wait_for_workers(self) -> Iterable[None]:
        """Yield until at least one worker is running."""
        if self._poll_workers():
            return
        _logger.warning(
            "thetalink is waiting for a running worker at the Dask scheduler %s",
            self._client.scheduler.address,
        )
        demand = self._client.submit(int, key=_create_key("wait"))  # an adaptive cluster scales up
        try:
            while not self._poll_workers():
                yield None
                time.sleep(_SLEEP_SECONDS)
        finally:
            demand.release()

    def _poll_workers(self) -> int:
        """Return the thread count of the running workers, and record the other workers."""
        if time.monotonic() >= self._poll_time + self._tuning.worker_poll_seconds:
            if self._client.status != "running":
                raise ConnectionError("the connection to the Dask scheduler was lost")
            workers = self._client.scheduler_info(n_workers=-1)["workers"]
            self._paused_workers = [a for a, info in workers.items() if info["status"] != "running"]
            self._n_threads = sum(
                info["nthreads"] for info in workers.values() if info["status"] == "running"
            )
            self._poll_time = time.monotonic()
        return self._n_threads

    def _cancel_paused_tasks(self) -> list[PairBlock]:
        """Cancel the tasks that Dask leaves on a paused worker, and return their blocks."""
        if not self._paused_workers:
            return []
        processing = self._client.processing()
        keys = {key for worker in self._paused_workers for key in processing.get(worker, ())}
        self._paused_workers = []
        futures = [future for future in self._submissions if future.key in keys]
        self._cancel_futures(futures)
        return [self._submissions.pop(future).block for future in futures]

    def _find_stragglers(self, remaining: set[PairBlock]) -> list[PairBlock]:
        """Return the blocks whose latest task has timed out, for example on a busy worker."""
        deadline = time.monotonic() - self._tuning.straggler_timeout_seconds
        latest_times = dict(self._submissions.values())
        return [block for block in remaining if latest_times[block] < deadline]

    async def _gather_results(self, future: Any) -> list[BlockResult]:
        """Raise OSError if the result is lost in transit, where `Client.gather` would hang."""
        if (status := future.status) == "lost":
            raise ConnectionError("a worker was lost with its result")
        deadline = time.monotonic() + self._tuning.direct_transfer_timeout_seconds
        transfer = asyncio.ensure_future(
            self._client.gather(future, direct=self._use_direct_transfers, asynchronous=True)
        )
        try:
            while not (await asyncio.wait([transfer], timeout=_SLEEP_SECONDS))[0]:
                if future.status != status:
                    raise ConnectionError("a worker was lost while it sent a result")
                if self._use_direct_transfers and time.monotonic() > deadline:
                    self._use_direct_transfers = False
                    raise TimeoutError("a direct transfer from a worker timed out")
            results: list[BlockResult] = transfer.result()
            return results
        finally:
            transfer.cancel()

    def _cancel_futures(self, futures: Iterable[Any]) -> None:
        if (futures := list(futures)) and self._client.status == "running":
            with suppress(OSError):
                self._client.cancel(futures)


def _create_key(kind: str) -> str:
    return f"thetalink-{kind}-{uuid.uuid4().hex}"
