"""Conversion between similarities and distances, and the range of each metric."""

import math

from thetalink._analysis.tree_data import TreeData
from thetalink._data.arrays import Array
from thetalink._distance.metrics import MetricSpec
from thetalink._runtime.validation import validate_real

# Besides the T and S families: the metrics that are 1 minus a similarity, and the bounded metrics.
_SIMILARITY_METRICS = ("cosine", "braycurtis", "correlation", "russellrao", "simpson")
_MAX_DISTANCES = {
    "braycurtis": 1,
    "correlation": 2,
    "cosine": 2,
    "jensenshannon": 1,
    "russellrao": 1,
    "simpson": 1,
    "yule": 2,
}


def get_max_similarity(spec: MetricSpec | None, max_similarity: float | None) -> float | None:
    """Return the similarity at distance 0, or None if the distances are not similarities.

    `max_similarity` is that of precomputed similarities.
    """
    if spec is None:
        return max_similarity
    return 1.0 if spec.has_theta or spec.name in _SIMILARITY_METRICS else None


def similarity_to_distance(
    similarity: float, spec: MetricSpec | None, sqrt: bool, max_similarity: float | None
) -> float:
    """Return the largest distance of a pair that has at least this `similarity`."""
    maximum = get_max_similarity(spec, max_similarity)
    if maximum is None:
        raise ValueError(
            f"similarity={similarity} is undefined for {spec.name if spec else 'precomputed'} "
            "distances; give a height or a distance instead"
        )
    minimum = 0 if spec else -math.inf
    allowed = f"from 0 to {maximum:g}" if spec else f"at most {maximum:g}, the largest in the data"
    similarity = validate_real("similarity", similarity, allowed, lambda x: minimum <= x <= maximum)
    # Near the maximum, the rounding error of `similarity` is large relative to the distance.
    distance = 0.0 if similarity == maximum else maximum - math.nextafter(similarity, minimum)
    distance += spec.rounding_tolerance if spec else 0
    return math.sqrt(distance) if sqrt else distance


def distances_to_similarities(tree: TreeData, distances: Array) -> Array | None:
    """Return None if the distances of `tree` are not similarities."""
    maximum = get_max_similarity(tree.metric_spec, tree.max_similarity)
    return None if maximum is None else maximum - (distances**2 if tree.sqrt else distances)


def validate_distance(
    name: str, distance: float, spec: MetricSpec | None, sqrt: bool, is_binary: bool
) -> None:
    """Raise ValueError if the threshold `distance` is finite and above the metric's maximum."""
    if spec is None or not isinstance(spec.name, str):
        return
    is_unit_range = spec.has_theta or (is_binary and spec.name == "cosine")
    maximum = 1 if is_unit_range else _MAX_DISTANCES.get(spec.name, math.inf)
    maximum = math.sqrt(maximum) if sqrt else maximum
    allowed = f"from 0 to {maximum:g}, the range of {spec.name} distances"
    if spec.name == "hamming":
        allowed += " (the fraction of features that differ)"
    validate_real(name, distance, allowed, lambda x: 0 <= x <= maximum or x == math.inf)
