"""The SVG preview of a tree in a notebook, which needs neither Matplotlib nor the data."""

from html import escape

from thetalink._analysis.colors import get_cluster_color
from thetalink._analysis.statistics.cache import StatisticsCache
from thetalink._plotting.layout import captions
from thetalink._plotting.layout.geometry import Shape, build_geometry
from thetalink._plotting.layout.scales import build_scale
from thetalink._plotting.layout.text import estimate_width_em

_MAX_LEAVES = 48
_WEDGE_COLOR = get_cluster_color(4)
_LEFT, _TOP, _HEIGHT, _LEAF_WIDTH, _FONT_SIZE = 48, 8, 130, 13, 10  # pixels


def render_preview(cache: StatisticsCache) -> str:
    """Return HTML that inherits the text color, so that it suits light and dark themes."""
    tree = cache.tree
    geometry = build_geometry(
        tree.display_order, build_scale(cache, "height", None), None, _MAX_LEAVES
    )
    scale, names, bottom = geometry.scale, geometry.format_leaf_names(tree.names), _TOP + _HEIGHT
    y_scale = _HEIGHT / (scale.top - scale.base)

    def render_path(shapes: list[Shape], attributes: str) -> str:
        commands = "".join(
            f"{'L' if i else 'M'}{_LEFT + _LEAF_WIDTH * x:.1f} "
            f"{_TOP + (scale.top - level) * y_scale:.1f}"
            for shape in shapes
            for i, (x, level) in enumerate(shape.points)
        )
        return f'<path d="{commands}" {attributes}/>' if commands else ""

    wedge_style = f'fill="{_WEDGE_COLOR}" stroke="{_WEDGE_COLOR}" stroke-linejoin="round"'
    elements = [
        render_path(geometry.bands, 'opacity=".2"'),
        render_path(geometry.wedges, wedge_style),
        render_path(geometry.lines, 'stroke="currentColor" stroke-linecap="round"'),
        render_path(geometry.root_stems, 'stroke="currentColor" stroke-dasharray="1 3"'),
        f'<text x="{_LEFT - 4}" y="{_TOP + 4}">{scale.top:.3g}</text>',
        f'<text x="{_LEFT - 4}" y="{bottom + 3}">{scale.base:.3g}</text>',
        *(
            f'<text transform="translate({_LEFT + _LEAF_WIDTH * x + 3:.1f} {bottom + 5}) '
            f'rotate(-90)">{escape(name)}</text>'
            for x, name in zip(geometry.leaf_centers, names, strict=True)
        ),
    ]
    width = _LEFT + _LEAF_WIDTH * len(names) + 4
    height = bottom + 10 + round(_FONT_SIZE * estimate_width_em(names))
    notes = [
        f"Height: {scale.label}.",
        *captions.describe_omissions(tree),
        *geometry.format_notes(),
    ]
    return (
        f"<div><strong>{escape(captions.format_title(tree))}</strong><br>"
        f'<svg role="img" aria-label="Dendrogram" width="{width}" viewBox="0 0 {width} {height}" '
        'style="max-width:100%" fill="currentColor" font-family="sans-serif" '
        f'font-size="{_FONT_SIZE}" text-anchor="end">{"".join(elements)}</svg>'
        f"<br><small>{escape(' '.join(notes))}</small></div>"
    )
