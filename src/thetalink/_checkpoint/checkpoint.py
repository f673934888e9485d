"""The records of a checkpoint. All JSON keys are literals of format 1 and never change.

The journal's first entry identifies the job ("settings", "data", "plan") and holds its state after
the last completed step ("step"). Saving a step replaces the whole journal. A save within a step
appends a record: an entry with the sweep's digest ("of") and the record's kind ("sweep" or
"merging"), followed by one entry per block result ("place").
"""

import hashlib
import time
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, NamedTuple
lazy from collections.abc import Iterable, Iterator, Sequence
lazy from pathlib import Path

import numpy as np

from thetalink._checkpoint.journal import Entry, Journal
from thetalink._data.arrays import iter_row_chunks
from thetalink._sweep.sweep import BlockResult
lazy from thetalink._core import Source
lazy from thetalink._data.arrays import Array
lazy from thetalink._sweep.sweep import Sweep


class Record(NamedTuple):
    """One save within a step."""

    metadata: dict[str, Any]
    arrays: Sequence[Array]
    results: Iterable[BlockResult]


class Checkpoint:
    """The open checkpoint file of one job."""

    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        """Open `path` without writing to it. Raise ValueError if it has other `settings`."""
        self._journal = Journal(path)
        self._settings = settings
        self._save_time = time.monotonic()
        self._has_saved_step = False  # in this process, which discards the records in the file
        try:
            with self.report_damage():
                self._first_entry = next(self._journal.iter_entries(), None)
                saved = self._first_entry.metadata["settings"] if self._first_entry else settings
                mismatches = [name for name, value in settings.items() if saved[name] != value]
            if mismatches:
                name = mismatches[0]
                raise self.make_error(
                    f"is from other data or settings: its {name} is {saved[name]}, "
                    f"not {settings[name]}"
                )
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._journal.close()

    @property
    def is_closed(self) -> bool:
        return self._journal.is_closed

    def make_error(self, problem: str) -> ValueError:
        return self._journal.make_error(problem)

    @contextmanager
    def report_damage(self) -> Iterator[None]:
        """Report any error from interpreting the file's contents as damage to the file."""
        try:
            yield
        except (ValueError, TypeError, LookupError, ArithmeticError) as error:
            raise self.make_error(f"is damaged: {error}") from None

    def get_plan(self) -> dict[str, Any] | None:
        """Return the plan in the file, or None for a new file."""
        return None if self._first_entry is None else dict(self._first_entry.metadata["plan"])

    def begin_job(self, source: Source, plan: dict[str, Any], save_interval_seconds: float) -> None:
        """Create the file, or raise ValueError if it is from other data. Saves will hold `plan`."""
        self._save_interval_seconds = save_interval_seconds
        digest = _hash_arrays(source.values, source.starts)
        self._job_metadata = {"settings": self._settings, "data": digest, "plan": plan}
        if self._first_entry is None:
            self.save_step(None, [])
        elif self._first_entry.metadata.get("data") != digest:
            raise self.make_error("is from other data, or from these rows in another order")

    def pop_step(self) -> Entry | None:
        """Return the arguments of the file's last `save_step`, and release their memory."""
        entry, self._first_entry = self._first_entry, None
        if entry is None or entry.metadata["step"] is None:
            return None
        return Entry(entry.metadata["step"], entry.arrays)

    def save_step(self, metadata: Any, arrays: Sequence[Array]) -> None:
        self._journal.replace_entries(Entry({**self._job_metadata, "step": metadata}, arrays))
        self._save_time, self._has_saved_step = time.monotonic(), True

    def get_seconds_until_save(self) -> float:
        """Return the time until the next save is due, which is negative if it is overdue."""
        return self._save_time + self._save_interval_seconds - time.monotonic()

    def save_record(self, sweep: Sweep, record: Record) -> None:
        """Append `record`, whose metadata has its kind as a key."""
        first_entry = Entry({"of": _hash_sweep(sweep), **record.metadata}, record.arrays)
        entries = (Entry({"place": result.location}, result.arrays) for result in record.results)
        self._journal.append_entries(chain([first_entry], entries))
        self._save_time = time.monotonic()

    def iter_records(self, sweep: Sweep, kind: str) -> Iterator[Record]:
        """Yield the records of this `kind` that earlier processes saved for `sweep`, in order.

        The results of a record are read on demand, and must be consumed before the next record.
        """
        if self._has_saved_step:
            return
        digest, entries = _hash_sweep(sweep), islice(self._journal.iter_entries(), 1, None)
        current = next(entries, None)

        def iter_results() -> Iterator[BlockResult]:
            nonlocal current
            while (current := next(entries, None)) and "place" in current.metadata:
                yield BlockResult(tuple(current.metadata["place"]), tuple(current.arrays))

        while current is not None:
            record = Record(current.metadata, current.arrays, iter_results())
            if record.metadata["of"] == digest and kind in record.metadata:
                yield record
            for _ in record.results:  # advance `current` to the next record
                pass


def _hash_sweep(sweep: Sweep) -> str:
    return _hash_arrays(sweep.clusters.offsets, sweep.clusters.members, sweep.output_offsets)


def _hash_arrays(*arrays: Array | None) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        if array is not None:
            for _, chunk in iter_row_chunks(array.ravel()):  # chunks let Ctrl-C through
                digest.update(chunk.view(np.uint8).data)
    return digest.hexdigest()
