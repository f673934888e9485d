"""The entry point, which converts exceptions and signals to messages and exit statuses."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from thetalink._cli.console import print_error
from thetalink._cli.parser import parse_arguments
lazy from thetalink._cli.job import run_job
lazy from thetalink._sweep.backends.dask_client import ExecutorError


class _Terminated(BaseException):
    """Raised in the main thread on SIGTERM."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command with `arguments`, by default `sys.argv[1:]`, and return the exit status."""
    options = parse_arguments(sys.argv[1:] if arguments is None else arguments)
    resume_hint = "; run the same command to resume" if options.checkpoint else ""
    try:
        with warnings.catch_warnings(), _raise_on_sigterm():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: print_error(f"warning: {message}")
            run_job(options)
    except BrokenPipeError:
        # Redirect stdout so that the interpreter's final flush does not fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        print_error(f"interrupted{resume_hint}")
        return 130
    except _Terminated:
        print_error(f"terminated{resume_hint}")
        return 143
    except (ValueError, MemoryError, OSError, ModuleNotFoundError, ExecutorError) as error:
        if isinstance(error, OSError) and error.filename:
            print_error(f"{error.filename}: {error.strerror}")
        else:  # Only a MemoryError from the interpreter has no message.
            print_error(options.replace_keywords(str(error)) or "out of memory")
        return 1
    return 0


@contextmanager
def _raise_on_sigterm() -> Iterator[None]:
    """Unwind the stack on SIGTERM, so that temporary files are removed."""

    def handle_signal(*_: object) -> NoReturn:
        raise _Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous_handler = signal.signal(signal.SIGTERM, handle_signal)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
