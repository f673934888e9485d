"""Creates figures with a title, caption and legend, and saves them."""

import io
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.patches import Patch
lazy from matplotlib import pyplot

from thetalink._analysis.colors import TEXT_COLOR, get_cluster_color
from thetalink._plotting.file_formats import get_plot_format
from thetalink._plotting.layout.cuts import Cut
from thetalink._plotting.layout.text import escape_unprintable
from thetalink._plotting.render.style import (
    MUTED_COLOR,
    POINTS_PER_INCH,
    SMALL_FONT_SIZE,
    TITLE_FONT_SIZE,
    estimate_width_inches,
    get_text_style,
    wrap_text,
)
from thetalink._runtime.atomic_write import write_atomically

_DPI = 200
_MARGIN_INCHES = 0.12
_SAVE_RC_PARAMS: dict[Any, Any] = {
    "svg.fonttype": "none",  # Text stays searchable and editable,
    "pdf.fonttype": 42,  # in both vector formats.
    "svg.image_inline": True,
    "savefig.bbox": "standard",
    "savefig.facecolor": "auto",
}
# Against the default compression level, files are up to 20% larger and a heatmap is 25% faster.
_SAVE_OPTIONS: dict[str, dict[str, Any]] = {"png": {"pil_kwargs": {"compress_level": 3}}}


class NotebookFigure(Figure):
    """A Figure that a notebook displays once, whether or not it is the value of the cell."""

    def _repr_mimebundle_(self, **_: Any) -> None:
        if self.canvas.manager is not None and "inline" in matplotlib.get_backend():
            pyplot.close(self)  # The inline backend displays all open figures after the cell.

    def _repr_png_(self) -> bytes:
        """Serve notebooks in which pyplot has not registered its display hook."""
        return render_figure(self, "png", dpi=self.dpi)


def create_figure(
    width: float,
    height: float,
    title: str,
    notes: Sequence[str],
    is_shown: bool,
    cut: Cut | None = None,
) -> Figure:
    """Create a figure with a plot area of `width` by `height` inches below its header.

    The header has `title`, `notes` and the legend of `cut`. The figure is registered with pyplot
    only if `is_shown` is true.
    """
    text_width = width - 2 * _MARGIN_INCHES
    title = wrap_text(escape_unprintable(title), 0.85 * width, TITLE_FONT_SIZE)
    caption = wrap_text(" ".join(notes), text_width, SMALL_FONT_SIZE)
    entries = cut.get_legend_entries() if cut else {}
    entry_width = estimate_width_inches(entries.values(), SMALL_FONT_SIZE) + 0.4
    n_columns = max(int(text_width / entry_width), 1)
    title_height = len(title.splitlines()) * 1.5 * TITLE_FONT_SIZE / POINTS_PER_INCH
    caption_height = len(caption.splitlines()) * 1.4 * SMALL_FONT_SIZE / POINTS_PER_INCH
    legend_height = -(-len(entries) // n_columns) * 1.6 * SMALL_FONT_SIZE / POINTS_PER_INCH
    legend_height += 0.08 if entries else 0
    total_height = height + (_MARGIN_INCHES + title_height + caption_height + legend_height)

    options: dict[str, Any] = {"figsize": (width, total_height), "facecolor": "white"}
    if is_shown:
        figure = pyplot.figure(FigureClass=NotebookFigure, **options)
    else:
        figure = NotebookFigure(**options)
    left, top = _MARGIN_INCHES / width, 1 - _MARGIN_INCHES / total_height
    rect = (left, 0.5 * (1 - top), 1 - 2 * left, (height - 1.5 * _MARGIN_INCHES) / total_height)
    figure.set_layout_engine("constrained", rect=rect)
    title_style = get_text_style(TITLE_FONT_SIZE, TEXT_COLOR, [title])
    figure.text(left, top, title, va="top", weight="bold", **title_style)
    top -= title_height / total_height
    caption_style = get_text_style(SMALL_FONT_SIZE, MUTED_COLOR)
    figure.text(left, top, caption, va="top", linespacing=1.4, **caption_style)
    if entries:
        _draw_legend(figure, entries, n_columns, (left, top - caption_height / total_height))
    return figure


def _draw_legend(
    figure: Figure, entries: dict[int, str], n_columns: int, anchor: tuple[float, float]
) -> None:
    legend = figure.legend(
        [Patch(facecolor=get_cluster_color(label), linewidth=0) for label in entries],
        [""] * len(entries),  # The texts are set below, with TeX parsing disabled.
        loc="upper left",
        bbox_to_anchor=anchor,
        ncols=n_columns,
        fontsize=SMALL_FONT_SIZE,
        frameon=False,
        borderpad=0,
        borderaxespad=0.2,
        handlelength=1,
        handletextpad=0.5,
        columnspacing=1.5,
    )
    for text, entry in zip(legend.get_texts(), entries.values(), strict=True):
        text.set(text=entry, **get_text_style(SMALL_FONT_SIZE, TEXT_COLOR, [entry]))


def render_figure(figure: Figure, file_format: str, dpi: float = _DPI) -> bytes:
    buffer = io.BytesIO()
    with matplotlib.rc_context(_SAVE_RC_PARAMS), warnings.catch_warnings():
        if file_format == "svg":  # The viewer supplies the fonts.
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(buffer, format=file_format, dpi=dpi, **_SAVE_OPTIONS.get(file_format, {}))
    return buffer.getvalue()


def save_figure(figure: Figure, path: str | os.PathLike[str] | None) -> Figure:
    """Write `figure` atomically unless `path` is None, and return `figure`."""
    if path is not None:
        content = render_figure(figure, get_plot_format(path))
        with write_atomically(Path(path)) as file:
            file.write(content)
    return figure
