"""Formatting of options, user text and counts in error messages and summaries."""

import json
import shlex
from collections.abc import Sequence


def format_option(name: str, value: object = ...) -> str:
    """Spell an option for Python and for the command: `items_in="rows" (--items-in rows)`."""
    flag = "--" + name.replace("_", "-")
    if value is ...:
        return f"{name}= ({flag})"
    if isinstance(value, list):
        flags = " ".join(f"{flag} {shlex.quote(str(member))}" for member in value)
    elif isinstance(value, bool):
        word = "none" if name.endswith("_column") else "yes" if value else "no"
        return f"{name}={value} ({flag if value and name != 'header' else f'{flag} {word}'})"
    else:
        flags = f"{flag} {shlex.quote(str(value))}"
    return f"{name}={json.dumps(value, ensure_ascii=False, default=str)} ({flags})"


def quote_text(text: str) -> str:
    """Return user text as a short literal on one line."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def format_list(texts: Sequence[str], max_count: int = 6) -> str:
    """Quote the first `max_count` texts and count the others."""
    remainder = f" and {len(texts) - max_count:,} more" if len(texts) > max_count else ""
    return ", ".join(map(quote_text, texts[:max_count])) + remainder


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by the singular or plural of `noun`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


LONG_TABLE_HINT = (
    f" For a long table, pass {format_option('item_column')} and "
    f"{format_option('feature_column')}; for a list of features in each row, "
    f"{format_option('format', 'baskets')}."
)
