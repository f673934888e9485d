"""Runs the bounded engine with chosen work limits and tuning, which are passed through the plan."""

import pytest

import thetalink as tl
from thetalink._data.arrays import to_numeric_array
from thetalink._distance.inputs import Dataset
from thetalink._distance.metrics import Default
from thetalink._linkage.bounded.limits import WorkLimits
from thetalink._linkage.methods import validate_method
from thetalink._linkage.options import validate_execution_options
from thetalink._linkage.pipeline import build_linkage
from thetalink._linkage.planner import create_plan
from thetalink._runtime.context import execution_context
from thetalink._sweep.tuning import SweepTuning

REDUCIBLE_METHODS = ["single", "complete", "average", "weighted", "ward"]
DEFAULT_TUNING = SweepTuning()
# With these, a small job has many blocks, saves and chain segments.
FREQUENT_SAVES = SweepTuning(block_seconds=2e-5, min_block_members=1, save_interval_seconds=0)
SHORT_SEGMENTS = WorkLimits(segment_pair_count=2e6)


class Interrupted(Exception):
    pass


def run_bounded(
    data,
    method="average",
    metric=Default.METRIC,
    *,
    limits=None,
    tuning=DEFAULT_TUNING,
    plan_fields=None,
    theta=None,
    sqrt=False,
    max_memory=None,
    until_height=None,
    until_k=None,
    checkpoint=None,
    executor=None,
    threads=None,
    progress=None,
    **method_options,
):
    """Return the LinkageResult of `linkage(data, method, algorithm="heap", ...)`."""
    options = validate_execution_options(
        method, "heap", max_memory, until_height, until_k, checkpoint=checkpoint, executor=executor
    )
    rows = data if isinstance(data, tl.Bits | tl.Categorical) else to_numeric_array(data)

    def plan_bounded_job(*args):
        return create_plan(*args)._replace(limits=limits, tuning=tuning, **plan_fields or {})

    with execution_context(threads, progress) as context:
        return build_linkage(
            context,
            Dataset(rows, metric, theta, sqrt),
            validate_method(method, method_options),
            options,
            planner=plan_bounded_job,
        )


def interrupt_job(path, data, method="average", fraction=0.05, **options):
    """Run a job until its progress exceeds `fraction`, and return the bytes of its checkpoint."""

    def raise_after_fraction(completed):
        if completed > fraction:
            raise Interrupted

    options = {"tuning": FREQUENT_SAVES, **options}
    with pytest.raises(Interrupted):
        run_bounded(data, method, checkpoint=path, progress=raise_after_fraction, **options)
    return path.read_bytes()
