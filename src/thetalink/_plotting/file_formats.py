"""The file formats of plots."""

import os
from pathlib import Path

from thetalink._runtime.optional_dependencies import require_module

_FORMATS = ("png", "svg", "pdf")


def get_plot_format(path: str | os.PathLike[str]) -> str:
    """Return the Matplotlib format that the suffix of `path` selects."""
    file_format = Path(path).suffix[1:].lower()
    if file_format not in _FORMATS:
        raise ValueError(f"cannot write a plot to {path}: the suffix must be .png, .svg or .pdf")
    return file_format


def validate_plot_path(path: str | os.PathLike[str] | None = None) -> None:
    """Raise if the suffix of `path` is unsupported or Matplotlib is not installed."""
    if path is not None:
        get_plot_format(path)
    require_module("matplotlib", "plotting")
