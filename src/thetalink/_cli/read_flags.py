"""The flags for the options of `read`. Each is forwarded as the keyword of the same name."""

from collections.abc import Callable

from thetalink._cli.options import format_flag
from thetalink._io.options import CHOICES


def add_read_flags(add: Callable[..., None]) -> None:
    """See `flags.py` for the arguments of `add`."""

    def add_choice(name: str, help_text: str) -> None:
        add(format_flag(name), type=str.lower, metavar="|".join(CHOICES[name]), help=help_text)

    add_choice("format", "required for baskets, and for allele tables with an unknown header")
    add_choice("items_in", "default: rows, but columns in the tables of Roary, BIOM and others")
    add("--item-column", metavar="COLUMN", help="of a long table; a name, or an index from 0")
    add("--feature-column", metavar="COLUMN", help="of a long table")
    add("--value-column", metavar="COLUMN", help="of a long table, or none")
    add("--label-column", metavar="COLUMN", help="the column of row names, or none")
    add("--drop", action="append", metavar="NAME", help="exclude a column or row; repeatable")
    add(
        "--drop-core",
        type=float,
        bare_value="1",
        metavar="[FRACTION]",
        help="drop features present in this fraction of the items; default: 1",
    )
    add(
        "--drop-rare",
        type=float,
        bare_value="2",
        metavar="[N]",
        help="drop features present in fewer than N items; default: 2",
    )
    add("--columns", action="append", metavar="PATTERN", help="select features; repeatable")
    add("--present", action="append", metavar="VALUE", help="a cell value that means present")
    add_choice(
        "missing",
        "treat missing values as absent, drop their items, or compare each pair of items on "
        "the features known in both; farthest is for distances",
    )
    add("--missing-values", action="append", metavar="VALUE", help="a code for a missing value")
    add_choice("symmetrize", "how to combine two distances of one pair")
    add_choice("totals", "how to treat a row or column of totals")
    add("--threshold", type=float, metavar="X", help="values above X are present")
    add("--header", metavar="yes|no", help="whether the first row has the column names")
    add("--skip-rows", type=int, metavar="N", help="the number of lines before the table")
    add("--sheet", metavar="SHEET", help="of a workbook")
    add("--separator", metavar="CHARACTER", help="one character, tab or space")
    add_choice("decimal", "the decimal separator")
    add("--encoding", metavar="NAME", help="default: UTF-8")
    add("--array", metavar="NAME", help="the array to read from an .npz file")
    add("--packed", bare_value="yes", metavar="[yes|no]", help="each byte holds eight features")
    add("--n-bits", type=int, metavar="N", help="of packed rows")
    add_choice("bitorder", "of packed rows")
