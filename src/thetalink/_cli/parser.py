"""Builds the argument parser from the flag definitions."""

import argparse
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NoReturn

from thetalink import __version__
from thetalink._cli.flags import FLAG_GROUPS
from thetalink._cli.options import Options

_EXAMPLES = """examples:
  thetalink library.fps.gz --method complete --similarity 0.8 -o clusters.csv
  thetalink gene_presence_absence.Rtab --drop-core --newick tree.nwk --heatmap genes.png
  thetalink sites.xlsx --metric dice --k auto --report report.html
  thetalink groceries.csv --format baskets --k 10 -o labels.csv
  thetalink iris.csv --metric euclidean --standardize --method ward --history
  thetalink library.fps.gz --save library.tree     # cluster once...
  thetalink library.tree --k 50 --plot tree.svg    # ...then cut and plot the saved tree

If no output is named, a cut goes to stdout. With no cut either, the linkage matrix goes to a new
file NAME.linkage.npy in the current directory."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"thetalink: {message} (see --help)\n")


class _StoreOnce(argparse.Action):
    """Like the "store" action, but a repeated flag is an error and does not replace the value."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: Any, value: Any, flag: str | None = None
    ) -> None:
        if (previous := getattr(namespace, self.dest)) is not None:
            raise argparse.ArgumentError(self, f"given more than once ({previous}, then {value})")
        setattr(namespace, self.dest, value)


def parse_arguments(arguments: Sequence[str]) -> Options:
    parser = _Parser(
        prog="thetalink",
        usage="thetalink FILE [options]",
        description="Exact hierarchical clustering, from a file to clusters, a tree and plots.",
        epilog=_EXAMPLES,
        formatter_class=partial(argparse.RawDescriptionHelpFormatter, max_help_position=30),
        allow_abbrev=False,
    )
    parser.register("action", None, _StoreOnce)
    parser.add_argument(
        "file",
        metavar="FILE",
        help="FPS, FASTA, a text table, a workbook, Parquet, Matrix Market, .npy or .npz, "
        "optionally compressed; a saved tree; or - for standard input",
    )
    parser.add_argument("--version", action="version", version=f"thetalink {__version__}")
    parser.add_argument("-q", "--quiet", action="store_true", help="print only warnings and errors")
    parser.add_argument("--threads", type=int, metavar="N", help="default: all available cores")
    options, bare_values = Options(groups={}), {}

    def add_flag(group: Any, *flags: str, bare_value: str | None = None, **keywords: Any) -> None:
        if not keywords.keys() & {"type", "metavar", "choices"}:
            keywords |= {"action": "store_const", "const": True}
        if bare_value is not None:
            bare_values.update(dict.fromkeys(flags, bare_value))
        name = group.add_argument(*flags, **keywords).dest
        options.groups.setdefault(group.title, []).append(name)

    for heading, add_flags in FLAG_GROUPS.items():
        add_flags(partial(add_flag, parser.add_argument_group(heading)))
    if not arguments:
        parser.exit(2, f"{parser.format_usage()}\n{_EXAMPLES}\n\n--help lists the options.\n")
    # With argparse's nargs="?", `--history sites.csv` would take FILE as the flag's value.
    arguments = [
        f"{word}={bare_values[word]}" if word in bare_values and not _is_value(next_word) else word
        for word, next_word in pairwise([*arguments, ""])
    ]
    return parser.parse_args(arguments, options)


def _is_value(word: str) -> bool:
    """Return whether `word` can be the value of a flag whose value is optional."""
    try:
        for part in word.split(","):
            float(part)
    except ValueError:
        return word.lower() in ("yes", "no", "all")
    return True
