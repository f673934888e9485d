"""Colors, fonts and axis styling that all plots share."""

import textwrap
from collections.abc import Iterable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import fontManager
from matplotlib.transforms import ScaledTranslation

from thetalink._analysis.colors import TEXT_COLOR
from thetalink._data.arrays import Array
from thetalink._plotting.layout.text import estimate_width_em

MUTED_COLOR, GRID_COLOR, ACCENT_COLOR = "#666c75", "#e4e6ea", "#d55e00"
TITLE_FONT_SIZE, LABEL_FONT_SIZE, SMALL_FONT_SIZE = 12.0, 9.5, 8.5
POINTS_PER_INCH = 72
_MIN_FONT_SIZE = 5.0
_LINE_SPACING = 1.2
_LABEL_PAD_POINTS = 3
_ROTATED: dict[str, Any] = {
    "rotation": 90,
    "rotation_mode": "anchor",
    "ha": "right",
    "va": "center",
}
# Fonts on Linux, macOS and Windows for the scripts that Matplotlib's default font lacks.
_FALLBACK_FONTS = (
    *("Noto Sans CJK JP", "WenQuanYi Micro Hei", "Noto Sans Devanagari", "Noto Sans Thai"),
    *("Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
)


def get_text_style(
    font_size: float, color: str = TEXT_COLOR, texts: Iterable[str] = ()
) -> dict[str, Any]:
    """Return `Text` properties that disable TeX and add the fallback fonts that `texts` needs."""
    style = {"fontsize": font_size, "color": color, "parse_math": False, "usetex": False}
    if not all(map(str.isascii, texts)):
        installed_fonts = {font.name for font in fontManager.ttflist}
        fallback_fonts = [name for name in _FALLBACK_FONTS if name in installed_fonts]
        style["fontfamily"] = [*matplotlib.rcParams["font.family"], *fallback_fonts]
    return style


def estimate_width_inches(texts: Iterable[str], font_size: float) -> float:
    return estimate_width_em(texts) * font_size / POINTS_PER_INCH


def wrap_text(text: str, width_inches: float, font_size: float) -> str:
    return textwrap.fill(text, int(POINTS_PER_INCH * width_inches / (0.53 * font_size)))


def fit_font_size(n_labels: int, inches: float) -> float | None:
    """Return the font size at which `n_labels` lines fit in `inches`, or None if illegible."""
    font_size = min(POINTS_PER_INCH * inches / (_LINE_SPACING * n_labels), SMALL_FONT_SIZE)
    return font_size if font_size >= _MIN_FONT_SIZE else None


def set_tick_labels(
    axis: Axis, ticks: Array, labels: list[str], font_size: float, rotate: bool = False
) -> None:
    style = get_text_style(font_size, TEXT_COLOR, labels) | (_ROTATED if rotate else {})
    axis.set_ticks(ticks, labels, **style)
    axis.set_tick_params(length=0, pad=_LABEL_PAD_POINTS)


def draw_text_labels(
    axis: Axis, ticks: Array, labels: list[str], font_size: float, rotate: bool = False
) -> None:
    """Like `set_tick_labels`, but with `Text` artists, which render a third faster than ticks."""
    ax, is_x_axis = axis.axes, axis is axis.axes.xaxis
    pad = _LABEL_PAD_POINTS / POINTS_PER_INCH
    dx, dy = (0, -pad) if is_x_axis else (pad, 0)
    offset = ScaledTranslation(dx, dy, ax.figure.dpi_scale_trans)
    transform = (ax.get_xaxis_transform() if is_x_axis else ax.get_yaxis_transform()) + offset
    alignment = {"ha": "center", "va": "top"} if is_x_axis else {"va": "center"}
    style = get_text_style(font_size, TEXT_COLOR, labels) | (_ROTATED if rotate else alignment)
    # The layout engine has to measure only the widest labels.
    widest = sorted(labels, key=lambda label: estimate_width_em([label]))[-3:]
    for tick, label in zip(ticks.tolist(), labels, strict=True):
        x, y = (tick, 0) if is_x_axis else (1, tick)
        ax.text(x, y, label, transform=transform, gid="name", in_layout=label in widest, **style)


def style_axes(ax: Axes, *visible_spines: str) -> None:
    """Hide the other spines, and any grid or background that the user's style sets."""
    for side, spine in ax.spines.items():
        spine.set(visible=side in visible_spines, color=MUTED_COLOR, linewidth=0.6)
    ax.tick_params(
        which="both", color=MUTED_COLOR, labelcolor=TEXT_COLOR, labelsize=SMALL_FONT_SIZE, width=0.6
    )
    ax.set(facecolor="none", axisbelow=True)
    ax.grid(False)
