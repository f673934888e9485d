"""Cluster colors, shared by the plots, the report and the iTOL strip."""

TEXT_COLOR, UNASSIGNED_COLOR = "#2b3038", "#b4b8be"

# The first six are Okabe and Ito's. Each later color maximizes its OKLab distance from the earlier
# ones, TEXT_COLOR, UNASSIGNED_COLOR and white, under the worst of the three dichromacies (Machado
# et al. 2009).
_PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#903868", "#585800"),
    *("#403890", "#8878e8", "#70e088", "#986048", "#88b078", "#b84890", "#d0c840", "#682870"),
    *("#6048b8", "#888848", "#9890c8", "#006048"),
)


def get_cluster_color(cluster: int) -> str:
    """Return a hex color, gray for -1. The palette repeats with another lightness in each cycle."""
    if cluster < 0:
        return UNASSIGNED_COLOR
    cycle, index = divmod(cluster, len(_PALETTE))
    return lighten_color(_PALETTE[index], 0.45 * (0.618034 * cycle % 1))


def lighten_color(color: str, white_fraction: float) -> str:
    """Return the hex `color` mixed with `white_fraction` of white."""
    channels = bytes.fromhex(color[1:])
    return "#" + bytes(round(value + (255 - value) * white_fraction) for value in channels).hex()
