"""The flag definitions, grouped by the headings of the help.

Each function receives `add`, which takes the arguments of `ArgumentParser.add_argument`, except:

- a flag with no `type`, `metavar` or `choices` is a Boolean switch;
- `bare_value` makes the value optional, and is the text that a bare flag stands for;
- without `action`, repeating a flag that takes a value is an error.
"""

import argparse
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from thetalink._cli.read_flags import add_read_flags
from thetalink._compare import DEFAULT_THETAS
from thetalink._linkage.methods import METHOD_NAMES
from thetalink._linkage.options import ALGORITHMS

type _AddFlag = Callable[..., None]


def _make_parser(number_type: type, keyword: str | None = None) -> Callable[[str], Any]:
    """Return an argparse type that accepts a number or `keyword`."""

    def parse_value(text: str) -> Any:
        try:
            return keyword if text.lower() == keyword else number_type(text)
        except ValueError:
            expected = "an integer" if number_type is int else "a number"
            expected += f" or {keyword}" if keyword else ""
            raise argparse.ArgumentTypeError(f"expected {expected}, not {text!r}") from None

    return parse_value


def _make_list_parser(number_type: type, keyword: str | None = None) -> Callable[[str], list[Any]]:
    """Return an argparse type that accepts comma-separated values of `_make_parser`."""
    return lambda text: list(map(_make_parser(number_type, keyword), text.split(",")))


def _parse_path(text: str) -> Path:
    """Expand `~`, which the shell leaves in `--flag=~/name`."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser can raise)


def _add_choice(add: _AddFlag, flag: str, choices: Sequence[str], help_text: str) -> None:
    add(flag, type=str.lower, choices=choices, metavar="|".join(choices), help=help_text)


def _add_clustering_flags(add: _AddFlag) -> None:
    methods = ", ".join(METHOD_NAMES).replace("average", "average (default)")
    add("--method", type=str.lower, metavar="NAME", help=methods)
    add(
        "--metric",
        metavar="NAME",
        help="jaccard (default for binary data), dice, sokalsneath, hamming, t_theta, s_theta, "
        "simpson, mismatches (default for alleles and alignments), euclidean, "
        "any other SciPy metric, precomputed or precomputed-similarity",
    )
    add(
        "--theta",
        type=float,
        metavar="X",
        help="for t_theta, which it implies, or s_theta; "
        "also converts a saved single or complete linkage tree",
    )
    add("--sqrt", help="take the square root of every distance")
    add("--standardize", help="scale every column to mean 0 and standard deviation 1")
    _add_choice(add, "--ties", ("input", "canonical"), "canonical is independent of row order")
    add("--squared", help="average: use squared distances, as SAS does")
    add("--beta", type=float, metavar="X", help="flexible; default: -0.25")
    add("--penalty", type=float, metavar="X", help="eml; default: 2")
    add("--n-neighbors", type=int, metavar="K", help="estimate densities by the K-th neighbor")
    add("--radius", type=float, metavar="R", help="estimate densities by a uniform kernel")
    add("--hybrid", type=int, metavar="N", help="use Wong's hybrid on N k-means clusters")
    add("--mode", type=int, metavar="N", help="the minimum size of a modal cluster")
    add("--dim", type=float, metavar="N", help="the dimensionality, for densities and eml")
    add("--trim", type=float, metavar="FRACTION", help="exclude the rows of lowest density")
    add(
        "--min-known",
        type=float,
        metavar="FRACTION",
        help="rows with fewer known features get cluster -1; default: 90%% of the median row's",
    )
    add("--until-k", type=int, metavar="N", help="stop early at N clusters")
    add("--until-height", type=float, metavar="X", help="stop early at this height")
    add("--until-similarity", type=float, metavar="X", help="stop early at this similarity")
    _add_choice(add, "--algorithm", ALGORITHMS, "default: auto")
    add("--max-memory", metavar="SIZE", help="such as 8GB; default: half of the available memory")
    add("--checkpoint", type=_parse_path, metavar="FILE", help="save progress, and resume from it")
    add("--scheduler", metavar="ADDRESS", help="run the sweeps on a Dask cluster")


def _add_cut_flags(add: _AddFlag) -> None:
    counts, numbers = _make_list_parser(int, "auto"), _make_list_parser(float)
    add(
        "-k",
        "--k",
        type=counts,
        action="extend",
        metavar="N|auto,...",
        help="into N clusters; several values or repeated flags give a column for each cut",
    )
    add("--height", type=numbers, action="extend", metavar="X,...", help="at this height")
    add("--similarity", type=numbers, action="extend", metavar="X,...", help="at this similarity")
    add("--min-size", type=int, metavar="N", help="rows of smaller clusters get cluster -1")


def _add_table_flags(add: _AddFlag) -> None:
    add(
        "--history",
        type=_make_parser(int, "all"),
        bare_value="200",
        metavar="[N|all]",
        help="the last N merges; default: 200",
    )
    add("--suggest", help="each criterion's candidates for the number of clusters")
    add("--cophenetic", help="the cophenetic correlation")
    add("--beale", type=int, nargs=2, metavar=("MORE", "FEWER"), help="Beale's F for two k")
    add(
        "--compare-thetas",
        type=_make_list_parser(float),
        bare_value=",".join(map(str, DEFAULT_THETAS)),
        metavar="[X,Y,...]",
        help="the agreement between the trees of these thetas",
    )
    add("--describe", help="each cluster's size, medoid and minimum similarity")
    add("--silhouette", help="each cluster's mean silhouette width")
    add(
        "--indicators",
        type=int,
        bare_value="5",
        metavar="[N]",
        help="each cluster's top N indicator features; default: 5",
    )
    add("--assign", metavar="FILE", help="the cluster of each item of FILE; also added to --output")


def _add_file_flags(add: _AddFlag) -> None:
    def add_file(*flags: str, help_text: str) -> None:
        add(*flags, type=_parse_path, metavar="FILE", help=help_text)

    add_file(
        "-o",
        "--output",
        help_text="each item's label, cluster and whether it is the medoid: "
        ".csv, .tsv, .txt or -; with .npy, the linkage matrix",
    )
    add_file("--linkage", help_text="SciPy's linkage matrix: .npy, .csv, .tsv or .txt")
    add_file("--save", help_text="the tree with its data, for use as FILE")
    add_file("--newick", help_text="the tree in Newick format")
    add_file("--itol", help_text="the cut as an iTOL color strip")
    add_file("--plot", "--dendrogram", help_text="a dendrogram: .png, .svg or .pdf")
    add_file("--heatmap", help_text="a clustered heatmap")
    add_file("--criteria", help_text="a plot of the criteria against the number of clusters")
    add_file("--theta-plot", help_text="a plot of the comparison of thetas")
    add_file("--report", help_text="a self-contained HTML report")


def _add_output_flags(add: _AddFlag) -> None:
    add("--csv", help="print tables as CSV")
    _add_choice(add, "--geometry", ("coordinates", "root", "distances"), "for sums of squares")
    add("--max-k", type=int, metavar="N", help="the largest number of clusters to suggest")
    _add_choice(
        add, "--assign-by", ("cut", "nearest", "medoid"), "cut (default) keeps its guarantee"
    )
    add(
        "--assign-similarity",
        type=float,
        metavar="X",
        help="less similar items get cluster -1; default: that of the cut",
    )
    add("--assign-distance", type=float, metavar="X", help="more distant items get cluster -1")
    add("--optimize-leaf-order", help="minimize the distances between adjacent leaves")
    add("--plain-labels", help="in Newick, replace special characters instead of quoting")
    add("--without-data", help="save the tree without its data")
    _add_choice(add, "--orientation", ("vertical", "horizontal"), "of the dendrogram")
    add("--axis", metavar="COLUMN", help="the history column to use as the dendrogram's axis")
    add("--max-leaves", type=int, metavar="N", help="truncate the dendrogram to N leaves")


FLAG_GROUPS = {
    "reading": add_read_flags,
    "clustering": _add_clustering_flags,
    "cutting": _add_cut_flags,
    "tables on stdout": _add_table_flags,
    "files": _add_file_flags,
    "output options": _add_output_flags,
}
