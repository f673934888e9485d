"""The origin of a data set's features, which decides what the data can be compared with."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Provenance:
    """How the features of a data set were generated and filtered.

    Attributes
    ----------
    fingerprint_type : str or None
        The generator and its parameters, as in the ``#type`` line of an FPS file. For categories
        that `read` or `cluster` encoded, their `format`. None if unknown.
    dropped_features : frozenset of str
        The features that `Bits.drop_core` and `Bits.drop_rare` removed. Features without names
        are named by their original column indices.

    Examples
    --------
    >>> import thetalink as tl
    >>> tl.Bits([{"a", "b"}, {"a", "c"}]).drop_core().provenance
    Provenance(fingerprint_type=None, dropped_features=frozenset({'a'}))
    """

    fingerprint_type: str | None = None
    dropped_features: frozenset[str] = frozenset()


UNKNOWN_PROVENANCE = Provenance()
# The type of rows from `Bits.from_packed` without `bitorder`. Saved trees hold this string.
UNSPECIFIED_BIT_ORDER = "packed bytes of unspecified bit order"


def validate_provenance(
    first: Provenance, second: Provenance, first_name: str, second_name: str
) -> None:
    """Raise ValueError if known fingerprint types differ, or if only one bit order is known.

    `first_name` and `second_name` identify the two data sets in the message. Different
    `dropped_features` are compatible, because the caller removes them from the other data set.
    """
    first_type, second_type = first.fingerprint_type, second.fingerprint_type
    if (first_type == UNSPECIFIED_BIT_ORDER) != (second_type == UNSPECIFIED_BIT_ORDER):
        name = first_name if first_type == UNSPECIFIED_BIT_ORDER else second_name
        raise ValueError(
            f"cannot match the features of {first_name} and {second_name}, because {name} was "
            'unpacked without bitorder=. Pass "big" for numpy.packbits, "little" for FPS and RDKit.'
        )
    if first_type and second_type and first_type.split() != second_type.split():
        raise ValueError(
            f"{first_name} has fingerprint type {first_type!r}, but {second_name} has "
            f"{second_type!r}. Generate both with the same fingerprint type and parameters."
        )
