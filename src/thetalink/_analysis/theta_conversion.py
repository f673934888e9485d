"""Conversion of a single or complete linkage tree to another theta (Kouici and Khelladi)."""

from dataclasses import replace

import numpy as np

from thetalink import _core
from thetalink._analysis.tree_data import TreeData
from thetalink._linkage.early_stop import get_padding_height
from thetalink._runtime.validation import validate_positive

# Within these limits, distances and ratios of bit counts correspond one to one.
_MAX_FEATURES, _MAX_THETA = 1 << 22, 2.0**20


def explain_not_convertible(tree: TreeData, theta: float) -> str | None:
    """Return the reason why `convert_theta` does not apply, or None if it does."""
    spec = tree.metric_spec
    if spec is None or not spec.has_theta or not tree.is_binary:
        return f"theta applies to the T and S metrics on binary data, not to {tree.metric_name}"
    if tree.method.spec.reduction not in ("min", "max"):
        cause = f"method={tree.method.name!r} depends on more than the order of the distances"
    elif tree.method.trim:
        cause = "trim= selects rows by densities, which depend on theta"
    elif not all(1 / _MAX_THETA <= value <= _MAX_THETA for value in (theta, spec.theta)):
        cause = "rounding can change the ties at a theta outside 2^-20 to 2^20"
    else:
        return None
    return f"{cause}; cluster again with theta={theta:g}"


def convert_theta(tree: TreeData, theta: float) -> TreeData:
    """Recover the ratio of bit counts behind each height, and evaluate it at `theta`."""
    theta = validate_positive("theta", theta)
    if reason := explain_not_convertible(tree, theta):
        raise ValueError(reason)
    assert tree.metric_spec is not None
    stop_heights = np.array([tree.max_height, tree.next_height])
    values = np.concatenate([tree.heights, np.minimum(stop_heights, 1)])
    max_count = min(tree.n_features, _MAX_FEATURES) or 1
    # The core negates a value if it recovers no ratio, which is acceptable for the stop heights.
    _core.convert_theta(values, tree.metric_spec.theta, theta, tree.sqrt, max_count)
    heights = values[:-2]
    if (heights < 0).any():
        raise ValueError(
            f"a pair of rows has over {max_count:,} set bits; cluster again with theta={theta:g}"
        )
    max_height, next_height = np.where(stop_heights < 1, abs(values[-2:]), stop_heights).tolist()
    linkage = tree.linkage.copy()
    linkage[:, 2] = get_padding_height(heights, max_height)
    linkage[: tree.n_merges, 2] = heights
    return replace(
        tree,
        linkage=linkage,
        max_height=max_height,
        next_height=next_height,
        metric=f"{tree.metric_spec.formula}_theta",
        theta=theta,
        is_swapped=None,  # the optimal leaf order depends on theta
    )
