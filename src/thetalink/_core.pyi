from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

type _Array = NDArray[Any]
type _Side = tuple[_Array, _Array | None, int]

MAX_ITEMS: int
MAX_WIDTH: int
BLOCK_FEATURES: int
TILE_ROWS: int
CACHE_LINE_BYTES: int
MAX_CACHED_ROWS: int
PARALLEL_PHASE: int
NEIGHBOR_UNSEARCHED: int
ENFORCE_MONOTONIC: int
SORT: int
LABEL: int
SAMPLE_STEP: int
TIE_TOLERANCE: float
NEIGHBOR_BYTES: int
NEIGHBOR_DTYPE: np.dtype[np.void]
LAYOUTS: dict[str, int]
FORMULAS: dict[str, int]
METHODS: dict[str, int]
ALGORITHMS: dict[str, int]

class _ClusterSet(Protocol):
    @property
    def members(self) -> _Array: ...

class _NeighborLists(Protocol):
    @property
    def bounds(self) -> _Array: ...

class _PairBlock(Protocol):
    @property
    def row_begin(self) -> int: ...

class _MergeState(Protocol):
    next_cluster: int
    n_merges: int
    nearest: _Array

class NotFiniteError(ValueError): ...

def list_kernels() -> tuple[str, ...]: ...
def get_row_bytes(n_items: int) -> int: ...
def get_max_row_cache_bytes(n_items: int) -> int: ...
def compute_log(values: _Array) -> None: ...
def compute_exp(values: _Array) -> None: ...
def convert_theta(
    distances: _Array, old_theta: float, new_theta: float, n_roots: int, max_count: float
) -> None: ...
def get_reduction_identity(method: str) -> float: ...
def convert_to_reductions(method: str, distances: _Array) -> None: ...
def combine_reductions(
    method: str, parts: _Array, weights: _Array, indices: _Array, out: _Array
) -> None: ...
def accumulate_ward_costs(heights: _Array, indices: _Array, out: _Array) -> None: ...
def pack_lists(lists: _NeighborLists, selected: _Array | None, out: Sequence[_Array]) -> int: ...
def unpack_lists(lists: _NeighborLists, arrays: Sequence[_Array]) -> None: ...

class Source:
    layout: str
    formula: str
    theta: float
    n_roots: int
    sides: tuple[_Side, _Side]
    values: _Array
    starts: _Array | None
    n_items: int
    n_features: int
    def __init__(
        self,
        layout: str,
        queries: _Side,
        columns: _Side,
        n_features: int,
        formula: str,
        theta: float,
        n_roots: int,
    ) -> None: ...
    @property
    def is_precomputed(self) -> bool: ...
    def with_roots(self, n_roots: int) -> Source: ...

class CoreContext:
    progress: Callable[[float], object] | None
    def __init__(self, kernel_rank: int, threads: int) -> None: ...
    @property
    def kernel(self) -> str: ...
    @property
    def threads(self) -> int: ...
    def limit_threads(self, max_threads: int) -> None: ...
    def compute_distances(
        self, source: Source, clusters: _ClusterSet | None, condensed: bool, out: _Array
    ) -> None: ...
    def run_linkage(
        self,
        source: Source,
        algorithm: str,
        method: str,
        out: _Array,
        *,
        sizes: _Array | None = None,
        tie_break_ids: _Array | None = None,
        duplicate_representatives: _Array | None = None,
        row_buffer: _Array | None = None,
        beta: float = 0.0,
        penalty: float = 0.0,
        ties: _Array | None = None,
    ) -> int: ...
    def run_chain_segment(
        self,
        source: Source,
        clusters: _ClusterSet,
        cached_rows: _Array,
        pair_budget: float,
        row_buffer: _Array,
        out: _Array,
    ) -> tuple[int, int, bool]: ...
    def merge_neighbors(
        self,
        source: Source,
        clusters: _ClusterSet,
        lists: _NeighborLists,
        max_height: float,
        state: _MergeState,
        timeout_seconds: float,
        out: _Array,
        lower_bounds: _Array,
    ) -> tuple[int, int]: ...
    def flag_ties(
        self,
        source: Source,
        method: str,
        beta: float,
        sizes: _Array | None,
        merges: _Array,
        ties: _Array,
    ) -> None: ...
    def find_kth_nearest(self, source: Source, k: int, skip_self: bool, out: _Array) -> None: ...
    def find_links(
        self,
        source: Source,
        radii: _Array,
        components: _Array,
        ranks: _Array,
        counts: _Array,
        min_ranks: _Array,
        pairs: _Array,
    ) -> int: ...
    def run_kruskal(
        self, edges: _Array, n_items: int, min_modal_size: float, out: _Array, ties: _Array
    ) -> int: ...
    def compute_distance_stats(
        self, source: Source, items: _Array, ends: _Array, between: bool, out: _Array
    ) -> None: ...
    def compute_silhouettes(
        self,
        source: Source,
        items: _Array,
        ends: _Array,
        levels: _Array,
        positions: slice,
        out: _Array,
    ) -> None: ...
    def optimize_leaf_order(
        self, source: Source, items: _Array, splits: _Array, out: _Array
    ) -> None: ...
    def summarize_merges(self, merges: _Array, representatives: _Array, depths: _Array) -> None: ...
    def finalize_merges(self, steps: int, merges: _Array, n_items: int) -> None: ...

class SweepSource:
    def __init__(
        self, context: CoreContext, source: Source, clusters: _ClusterSet | None, for_lists: bool
    ) -> None: ...
    def close(self) -> None: ...
    @property
    def pair_seconds(self) -> float: ...
    def compute_distances(self, block: _PairBlock, offsets: _Array, out: _Array) -> None: ...
    def sample_bounds(self, begin: int, end: int, lists: _NeighborLists) -> None: ...
    def compute_neighbors(
        self, block: _PairBlock, row_lists: _NeighborLists, column_lists: _NeighborLists
    ) -> None: ...
