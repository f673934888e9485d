"""The planner's result: all that the pipeline and the core need to know to run a job."""

from enum import StrEnum
from typing import NamedTuple

from thetalink._linkage.methods import Algorithm
from thetalink._sweep.tuning import SweepTuning
lazy from thetalink._linkage.bounded.limits import WorkLimits


class Store(StrEnum):
    """The data structure that holds the distances between the current clusters."""

    DENSE_PRIM = "dense"
    FRONTIER = "frontier"
    ROW_CACHE = "row-cache"
    NEIGHBOR_LISTS = "neighbor-lists"
    LINKS = "links"
    SUMS = "sums"


class Plan(NamedTuple):
    algorithm: Algorithm
    store: Store
    working_bytes: int  # for the store
    max_threads: int
    budget: int  # the memory budget that applied, in bytes
    precompute_matrix: bool = False  # fill the condensed matrix first, and cluster that
    defer_pairs: bool = False  # the NN-chain stores no rows for clusters of two items
    index_bytes: int = 0  # for pruning the bounded engine's later sweeps, which 0 disables
    # For the bounded engine. None selects the default limits for the data and the method.
    limits: WorkLimits | None = None
    tuning: SweepTuning = SweepTuning()
