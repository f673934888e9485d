"""Versions of NumPy's `log` and `exp` whose results are bitwise identical on every CPU."""

from typing import Any

import numpy as np
lazy from numpy.typing import NDArray

from thetalink import _core


def log(values: Any) -> NDArray[np.float64]:
    """Return the natural logarithms of finite, nonnegative `values`."""
    result = np.array(values, np.float64, order="C")
    _core.compute_log(result.reshape(-1))
    return result


def exp(values: Any) -> NDArray[np.float64]:
    """Return the exponentials of `values`."""
    result = np.array(values, np.float64, order="C")
    _core.compute_exp(result.reshape(-1))
    return result
