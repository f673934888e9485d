"""Writes to stdout and stderr."""

import io
import sys

from thetalink._cli.options import Options


def print_result(text: str) -> None:
    """Write `text` to stdout in UTF-8, or in a terminal's own encoding with escapes."""
    if sys.stdout is None:
        raise ValueError("standard output is closed")
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    print(text, end="", flush=True)


def print_error(message: str) -> None:
    print("thetalink:", " ".join(message.splitlines()), file=sys.stderr)


def log_info(options: Options, topic: str, message: object) -> None:
    """Write one line of the summary to stderr, unless --quiet was given."""
    if not options.quiet:
        print(f"{topic:<6} {message}", file=sys.stderr)
