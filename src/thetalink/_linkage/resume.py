"""Connects a job to its checkpoint: the settings that must match, and the plan that is restored.

The keys and values here are literals of checkpoint format 1.
"""

from dataclasses import asdict

import numpy as np

from thetalink._checkpoint.checkpoint import Checkpoint
from thetalink._linkage.bounded.forest import Forest
from thetalink._linkage.bounded.limits import parse_limits
from thetalink._linkage.bounded.rounds import get_min_working_bytes
from thetalink._linkage.methods import Algorithm
from thetalink._linkage.plan import Plan, Store
from thetalink._runtime.memory import format_bytes
lazy from thetalink import _core
lazy from thetalink._data.arrays import Array
lazy from thetalink._linkage.bounded.limits import WorkLimits
lazy from thetalink._linkage.methods import MethodConfig
lazy from thetalink._linkage.options import ExecutionOptions

_FAMILY_NAMES = {"t": "T_theta", "s": "S_theta"}


def open_checkpoint(
    source: _core.Source, method: MethodConfig, options: ExecutionOptions
) -> Checkpoint:
    """Open `options.checkpoint`, or raise ValueError if it is from a job with other settings."""
    assert options.checkpoint is not None
    formula = _FAMILY_NAMES.get(source.formula, source.formula)
    settings = {
        "method": method.name,
        "metric": "precomputed" if source.is_precomputed else formula,
        "theta": source.theta,
        "number of square roots": source.n_roots,
        "squared": method.squared,
        "standardize": method.standardize,
        "ties": method.ties,
        "until_height": None if options.until_height is None else float(options.until_height),
        "until_k": None if options.until_k is None else int(options.until_k),
        "number of rows": source.n_items,
        "number of columns": source.n_features,
    }
    return Checkpoint(options.checkpoint, settings)


def restore_plan(
    checkpoint: Checkpoint, n_items: int, options: ExecutionOptions
) -> tuple[Plan | None, ExecutionOptions]:
    """Return the saved plan, if any, and `options` with the `max_memory` of the first run.

    Release 0.1.0 ran small jobs on the row cache (store "rows"). Such a job has no plan to restore,
    and is planned again with its saved budget.
    """
    with checkpoint.report_damage():
        if (saved := checkpoint.get_plan()) is None:
            return None, options
        max_memory, budget = (saved[key] and int(saved[key]) for key in ("max_memory", "budget"))
        if saved["store"] == "rows":
            plan, max_memory = None, max_memory or budget
        else:
            working_bytes = max(int(saved["working_bytes"]), get_min_working_bytes(n_items))
            limits = parse_limits(saved["limits"]) if "limits" in saved else None
            plan = Plan(
                Algorithm.BOUNDED, Store.NEIGHBOR_LISTS, working_bytes, 0, budget, limits=limits
            )
    if options.max_memory is not None and options.max_memory not in (max_memory, budget):
        raise checkpoint.make_error(
            f"is from other settings: its max_memory is {max_memory or budget or 'unset'}, not "
            f"{options.max_memory} ({format_bytes(options.max_memory)}); omit it to resume the job"
        )
    return plan, options._replace(max_memory=max_memory)


def begin_job(
    checkpoint: Checkpoint,
    source: _core.Source,
    plan: Plan,
    limits: WorkLimits,
    max_memory: int | None,
) -> None:
    """Check that the file is from `source`, and make its saves record the plan and the limits."""
    metadata = {
        "algorithm": "heap",
        "store": "neighbours",
        "max_memory": max_memory,
        "budget": plan.budget,
        "working_bytes": plan.working_bytes,
        "limits": asdict(limits),
    }
    checkpoint.begin_job(source, metadata, plan.tuning.save_interval_seconds)


def migrate_row_cache_job(context: _core.CoreContext, checkpoint: Checkpoint, out: Array) -> bool:
    """Handle a checkpoint with store "rows", whose only saved step is the finished tree.

    Return True after restoring that tree's merges to `out`. An unfinished file is restarted.
    """
    with checkpoint.report_damage():
        if (plan := checkpoint.get_plan()) is None or plan["store"] != "rows":
            return False
        if (step := checkpoint.pop_step()) is not None:
            n_rows = len(out) + 1
            forest = Forest("average", np.arange(n_rows, dtype=np.int32), out)  # only to validate
            forest.restore_merges(context, step.arrays[0].reshape(n_rows - 1, 3), np.zeros(n_rows))
            return True
    checkpoint.save_step(None, [])
    return False
