"""Search for each query's k-th nearest neighbor."""

import numpy as np

from thetalink import _core
from thetalink._data.arrays import Array


def find_kth_nearest(
    context: _core.CoreContext, source: _core.Source, k: int, *, excludes_self: bool = False
) -> tuple[Array, Array]:
    """Return the distance and the column index of each query's k-th nearest column.

    Ties go to the lower column. With `excludes_self`, query i ignores column i.
    """
    (_, _, n_queries), _ = source.sides
    neighbors = np.empty(n_queries, _core.NEIGHBOR_DTYPE)
    context.find_kth_nearest(source, k, excludes_self, neighbors)
    if not np.isfinite(neighbors["distance"]).all():
        raise _core.NotFiniteError
    return neighbors["distance"].copy(), neighbors["index"].copy()
