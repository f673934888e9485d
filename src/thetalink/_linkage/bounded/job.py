"""Runs the bounded engine for one job, with its checkpoint and its executor."""

from contextlib import ExitStack, closing

from thetalink import _core
from thetalink._linkage.bounded.limits import create_default_limits
from thetalink._linkage.bounded.rounds import BoundedEngine, get_matrix_bytes
from thetalink._linkage.early_stop import StopCriteria
from thetalink._linkage.in_memory import MergeResult, get_update_source
from thetalink._linkage.plan import Store
from thetalink._sweep.backends.cpu import CpuBackend
from thetalink._sweep.progress import ProgressBackend
lazy from thetalink._checkpoint.backend import CheckpointBackend
lazy from thetalink._checkpoint.checkpoint import Checkpoint
lazy from thetalink._data.arrays import Array
lazy from thetalink._linkage.methods import MethodConfig
lazy from thetalink._linkage.options import ExecutionOptions
lazy from thetalink._linkage.plan import Plan
lazy from thetalink._linkage.resume import begin_job, migrate_row_cache_job
lazy from thetalink._sweep.backend import SweepBackend
lazy from thetalink._sweep.backends.dask import DaskBackend


def merge_in_bounded_memory(
    context: _core.CoreContext,
    source: _core.Source,
    method: MethodConfig,
    options: ExecutionOptions,
    plan: Plan,
    stop: StopCriteria,
    checkpoint: Checkpoint | None,
    out: Array,
) -> MergeResult:
    """Write the merges to `out` in ascending order of height."""
    n_items, source = source.n_items, get_update_source(source, method)
    limits = plan.limits or create_default_limits(context, source, method.name)
    if checkpoint is not None:
        begin_job(checkpoint, source, plan, limits, options.max_memory)
        if migrate_row_cache_job(context, checkpoint, out):
            return MergeResult(n_items - 1, Store.ROW_CACHE)
    # One extra merge shows whether the last requested one was tied.
    stop = StopCriteria(
        stop.max_height * (stop.max_height if method.squared else 1),
        min(stop.max_merges + 1, n_items - 1),
    )

    with ExitStack() as stack:
        backend: SweepBackend
        # Precomputed distances are not sent to workers, which may not have the memory for them.
        if options.executor is None or source.is_precomputed:
            backend = CpuBackend(context, plan.tuning, split_sweeps=checkpoint is not None)
        else:
            backend = stack.enter_context(
                closing(DaskBackend(options.executor, context, source, plan.tuning))
            )
        backend = ProgressBackend(backend, context)
        if checkpoint is not None:  # outermost, so that it saves when the progress callback raises
            backend = CheckpointBackend(backend, checkpoint)
        engine = BoundedEngine(
            context,
            source,
            method.name,
            out,
            stop=stop,
            working_bytes=plan.working_bytes,
            index_bytes=plan.index_bytes,
            limits=limits,
            backend=backend,
            checkpoint=checkpoint,
        )
        n_merges = engine.compute_merges()

    if n_merges < n_items - 1 and not stop.is_early(n_items):
        raise _core.NotFiniteError  # no remaining pair of clusters is at a finite distance
    # Unlike `engine.steps`, this does not depend on which steps a checkpoint restored.
    fits_as_matrix = get_matrix_bytes(n_items, limits) <= plan.working_bytes
    store = Store.ROW_CACHE if fits_as_matrix else Store.NEIGHBOR_LISTS
    return MergeResult(n_merges, store, bounded_steps=tuple(engine.steps))
