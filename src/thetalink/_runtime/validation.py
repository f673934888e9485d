"""Validation of numeric arguments. `name` is the parameter's name, for error messages."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np


def validate_integer(
    name: str, value: Any, minimum: int, maximum: int | None = None, maximum_description: str = ""
) -> int:
    """Return `value` as an int in [minimum, maximum]. A bool is rejected."""
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    number = int(value)
    if number < minimum or (maximum is not None and number > maximum):
        upper_bound = f"{maximum_description}, {maximum}" if maximum_description else maximum
        expected = f"{minimum} or more" if maximum is None else f"from {minimum} to {upper_bound}"
        raise ValueError(f"{name} must be {expected}, not {number}")
    return number


def validate_real(name: str, value: Any, expected: str, is_valid: Callable[[float], bool]) -> float:
    """Return `value` as a float that satisfies `is_valid`, which `expected` describes."""
    if not isinstance(value, numbers.Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, not {value!r}")
    # Converting through text maps float32(0.8) to 0.8 instead of 0.800000011920929.
    number = float(str(value) if isinstance(value, np.floating) else value)
    if not is_valid(number):
        raise ValueError(f"{name} must be {expected}, not {value}")
    return number


def validate_positive(name: str, value: Any) -> float:
    """Return `value` as a finite, positive float."""
    return validate_real(name, value, "finite and positive", lambda number: 0 < number < math.inf)
