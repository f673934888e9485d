"""Runs a job on a chosen engine path."""

import numpy as np

import thetalink as tl
from thetalink._distance.inputs import Dataset
from thetalink._distance.metrics import Default
from thetalink._linkage.methods import validate_method
from thetalink._linkage.options import ExecutionOptions
from thetalink._linkage.pipeline import build_linkage
from thetalink._linkage.planner import create_plan
from thetalink._runtime.context import execution_context


def run_linkage(
    y, method, metric=Default.METRIC, *, theta=None, sqrt=False, threads=None, **plan_fields
):
    """Return the LinkageResult of the default plan with `plan_fields` replaced."""
    data = Dataset(
        y if isinstance(y, tl.Bits | tl.Categorical) else np.asarray(y), metric, theta, sqrt
    )
    with execution_context(threads, None) as context:
        result = build_linkage(
            context,
            data,
            validate_method(method, {}),
            ExecutionOptions(),
            planner=lambda *arguments: create_plan(*arguments)._replace(**plan_fields),
        )
    assert plan_fields.items() <= result.plan._asdict().items()
    return result
