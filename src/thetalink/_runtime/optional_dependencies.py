"""Checks for optional dependencies."""

from importlib.util import find_spec

_EXTRA_BY_MODULE = {
    "distributed": "dask",
    "matplotlib": "plot",
    "pandas": "pandas",
    "pyarrow": "parquet",
    "python_calamine": "excel",
    "sklearn": "sklearn",
}


def require_module(module: str, purpose: str) -> None:
    """Raise ModuleNotFoundError with an install command if `module` is not installed."""
    if find_spec(module) is None:
        command = f'pip install "thetalink[{_EXTRA_BY_MODULE[module]}]"'
        raise ModuleNotFoundError(f"{purpose} needs {module}: {command}", name=module)
