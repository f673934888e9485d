"""Exact agglomerative hierarchical clustering of binary data, with SciPy's results.

The names below and the modules `hierarchy` and `sklearn` are the public interface. All other
modules are private; docs/architecture.md describes their layers.
"""

from thetalink._data.bits import Bits
from thetalink._data.categorical import Categorical
from thetalink._distance.pairwise import cdist, pdist
from thetalink._distance.precomputed import to_dissimilarity
from thetalink._linkage.api import (
    average,
    centroid,
    complete,
    linkage,
    median,
    single,
    ward,
    weighted,
)
from thetalink._linkage.run_info import RunInfo, last_run
from thetalink._runtime.kernels import active_kernel, available_kernels, use_kernel
lazy import thetalink.hierarchy as hierarchy  # noqa: F401 (an attribute, but not in __all__)
lazy import thetalink.sklearn as sklearn  # noqa: F401
lazy from thetalink._analysis.cut import TiedCutWarning
lazy from thetalink._analysis.evaluation.criteria import (
    Beale,
    Criterion,
    cubic_clustering_criterion,
)
lazy from thetalink._analysis.evaluation.history import History
lazy from thetalink._analysis.evaluation.suggestion import Suggestion
lazy from thetalink._analysis.table import Table
lazy from thetalink._cluster import cluster
lazy from thetalink._compare import Comparison, compare_thetas
lazy from thetalink._io.read import read
lazy from thetalink._tree import Tree, load

__version__ = "0.2.0.dev0"
__all__ = [
    "Beale",
    "Bits",
    "Categorical",
    "Comparison",
    "Criterion",
    "History",
    "RunInfo",
    "Suggestion",
    "Table",
    "TiedCutWarning",
    "Tree",
    "active_kernel",
    "available_kernels",
    "average",
    "cdist",
    "centroid",
    "cluster",
    "compare_thetas",
    "complete",
    "cubic_clustering_criterion",
    "last_run",
    "linkage",
    "load",
    "median",
    "pdist",
    "read",
    "single",
    "to_dissimilarity",
    "use_kernel",
    "ward",
    "weighted",
]
