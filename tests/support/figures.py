"""Accessors for the contents of figures and HTML pages."""

from html.parser import HTMLParser

import numpy as np
from matplotlib.colors import to_hex


def find_axes(figure, label):
    return next((ax for ax in figure.axes if ax.get_label() == label), None)


def find_artist(ax, gid):
    return next((child for child in ax.get_children() if child.get_gid() == gid), None)


def get_segments(ax, gid="branches"):
    return np.reshape(find_artist(ax, gid).get_segments(), (-1, 2, 2))


def get_polygons(ax, gid):
    return [path.vertices for path in find_artist(ax, gid).get_paths()]


def to_hex_colors(rgba):
    return [to_hex(color) for color in rgba]


def get_axis_labels(axis):
    """A truncated dendrogram uses Text artists in place of tick labels."""
    texts = [text for text in axis.axes.texts if text.get_gid() == "name"]
    return [label.get_text() for label in texts or axis.get_ticklabels()]


def get_leaf_sizes(ax):
    return [int(n[1:-1].replace(",", "")) if n[0] == "(" else 1 for n in get_axis_labels(ax.xaxis)]


def get_caption(figure):
    return " ".join(" ".join(text.get_text() for text in figure.texts).split())


class ParsedPage(HTMLParser):
    """`tags` lists (tag, attributes) pairs. `texts` and `rows` are keyed by section id."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.rows = [], {"": []}, {}
        self._section, self._cell = "", None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "section":
            self._section = dict(attributes)["id"]
            self.texts[self._section], self.rows[self._section] = [], []
        elif tag == "tr":
            self.rows[self._section].append([])
        elif tag in ("td", "th"):
            self._cell = []

    def handle_endtag(self, tag):
        if tag in ("td", "th"):
            self.rows[self._section][-1].append("".join(self._cell))
            self._cell = None

    def handle_data(self, data):
        self.texts[self._section].append(data)
        if self._cell is not None:
            self._cell.append(data)

    def get_text(self, section=""):
        return " ".join(self.texts[section])

    def get_columns(self, section):
        return {name: cells for name, *cells in zip(*self.rows[section], strict=True)}
