"""The parsed command line."""

import argparse
import re
from pathlib import Path
from typing import Any, NamedTuple

STDOUT = Path("-")
SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}  # by file suffix
CUT_OPTIONS = ("k", "height", "similarity")
K_AT_EARLY_STOP = "stop"  # the implied value of --k after --until-k and its relatives
# Options that require a cut. Those of _ANY_CUTS_OPTIONS also accept several.
_ANY_CUTS_OPTIONS = ("output", "assign", "min_size")
_ONE_CUT_OPTIONS = ("itol", "describe", "silhouette", "indicators")
OPTIONS_REQUIRING_CUT = (*_ANY_CUTS_OPTIONS, *_ONE_CUT_OPTIONS)
SINGLE_CUT_OPTIONS = (
    *_ONE_CUT_OPTIONS,
    "plot",
    "heatmap",
    "report",
    "compare_thetas",
    "theta_plot",
)


def format_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class CutSpec(NamedTuple):
    """One value of --k, --height or --similarity."""

    option: str  # an element of CUT_OPTIONS
    value: Any

    def format_value(self) -> str:
        return str(self.value).removesuffix(".0")


class Options(argparse.Namespace):
    """The value of each option, which is None if the option was not given."""

    groups: dict[str, list[str]]  # the option names under each heading of the help
    # Where the linkage matrix goes if the user named no output. It is never overwritten.
    default_output: Path | None = None

    def get_group(self, heading: str) -> dict[str, Any]:
        """Return the options under `heading` that were given."""
        values = {name: getattr(self, name) for name in self.groups[heading]}
        return {name: value for name, value in values.items() if value is not None}

    def select_given(self, *names: str) -> list[str]:
        return [name for name in names if getattr(self, name) is not None]

    @property
    def cuts(self) -> list[CutSpec]:
        """The distinct requested cuts, in the order given."""
        cuts = (CutSpec(name, value) for name in CUT_OPTIONS for value in getattr(self, name) or ())
        return list(dict.fromkeys(cuts))

    def replace_keywords(self, message: str) -> str:
        """Rewrite `keyword=value` in a library message as a flag, unless it already has both."""
        if "(--" in message:
            return message
        names = "|".join(name for group in self.groups.values() for name in group)
        return re.sub(
            rf"""(?<![\w/.-])({names})=(?:True|(["'])([\w-]+)\2|([\d.]*\d))?(?![\w/])""",
            lambda match: f"{format_flag(match[1])} {match[3] or match[4] or ''}".rstrip(),
            message,
        )
