"""Registration with threadpoolctl, so that it can report and limit the thread count."""

import os
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

lazy import threadpoolctl

import thetalink
from thetalink import _core


def register_controller(
    get_thread_count: Callable[[], int], set_thread_count: Callable[[int], None]
) -> None:
    """Import threadpoolctl, if it is installed, and register a controller for the extension.

    This cannot be deferred to the first call, because threadpoolctl applies a limit only to the
    controllers that were registered before the limit was set.
    """
    if find_spec("threadpoolctl") is None:
        return
    # Importing threadpoolctl sets this variable, which disables a safety check in Intel's OpenMP.
    variable = "KMP_DUPLICATE_LIB_OK"
    was_set = variable in os.environ

    class ThetalinkController(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = internal_api = "thetalink"
        filename_prefixes = (Path(_core.__file__).name.lower(),)
        check_symbols = ("thetalink_signature",)  # Exported by csrc/runtime/system.c.
        get_num_threads = staticmethod(get_thread_count)
        set_num_threads = staticmethod(set_thread_count)

        def get_version(self) -> str:
            return thetalink.__version__

    threadpoolctl.register(ThetalinkController)
    if not was_set:
        os.environ.pop(variable, None)
