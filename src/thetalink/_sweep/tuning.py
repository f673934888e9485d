"""Parameters that change the speed of a sweep and never its result."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class SweepTuning:
    """Block sizes, save intervals and timeouts."""

    # The estimated time per thread of a block in a checkpointed sweep. The core's estimate can be
    # 20 times too low.
    block_seconds: float = 0.3
    # These two limit the memory of a Dask task: 128 MB of neighbor lists for each of its two index
    # ranges, or 8 MB of distances.
    max_block_entries: int = 8 << 20
    max_block_side: int = 1024
    # Two index ranges with fewer members than this are too fast to be worth splitting further.
    min_block_members: int = 8192
    # The rest of a minute is left for the current block and for the save itself.
    save_interval_seconds: float = 45.0
    # How often the Dask scheduler is asked for the status of its workers.
    worker_poll_seconds: float = 0.5
    # When no block is left to submit, a Dask task older than this is submitted a second time.
    straggler_timeout_seconds: float = 20.0
    # If a direct transfer from a worker takes longer, a firewall is assumed, and later results
    # are routed through the Dask scheduler.
    direct_transfer_timeout_seconds: float = 5.0
