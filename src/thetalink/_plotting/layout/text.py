"""Formatting and measurement of text for plots."""

import re
import unicodedata
from collections.abc import Iterable

_MAX_NAME_LENGTH = 44
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_sentence(text: str) -> str:
    return capitalize_first(text.rstrip(".")) + "."


def capitalize_first(text: str) -> str:
    """Unlike `str.capitalize`, keep the case of all other characters."""
    return text[:1].upper() + text[1:]


def escape_unprintable(text: str) -> str:
    """Replace the characters that fonts lack or XML forbids with backslash escapes."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def truncate_name(name: str) -> str:
    """Elide the middle of a long name, because names usually differ at one end."""
    name, half = escape_unprintable(name), _MAX_NAME_LENGTH // 2
    return name if len(name) <= _MAX_NAME_LENGTH else f"{name[:half]}…{name[1 - half :]}"


def estimate_width_em(texts: Iterable[str]) -> float:
    """Estimate the width of the widest of `texts`, in units of the font size."""

    def get_width(character: str) -> float:
        if unicodedata.east_asian_width(character) in "WF":
            return 1
        return 0.72 if character.isupper() else 0.36 if character in " .,()ijl" else 0.62

    return max((sum(map(get_width, text)) for text in texts), default=0)


def are_default_names(names: tuple[str, ...] | None) -> bool:
    """Return whether `names` is None or "0", "1", ..., as in a DataFrame's default index."""
    return names is None or all(name == str(index) for index, name in enumerate(names))


def get_display_name(names: tuple[str, ...] | None, index: int) -> str:
    return str(index) if names is None else truncate_name(names[index])
