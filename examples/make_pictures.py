"""Draw the plots in docs/images/, from nci.fps.gz and scikit-learn's copy of Fisher's irises."""

from pathlib import Path

from PIL import Image
from sklearn.datasets import load_iris

import thetalink as tl

MOLECULES = Path(__file__).with_name("nci.fps.gz")
IMAGES = Path(__file__).parents[1] / "docs" / "images"


def save_image(name, plot, **options):
    """Quantize to 256 colors, to keep the repository small."""
    path = IMAGES / f"{name}.png"
    plot(path, **options).savefig(path, dpi=160)
    with Image.open(path) as image:
        quantized = image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=100)
    quantized.save(path, optimize=True)


IMAGES.mkdir(exist_ok=True)
bits = tl.read(MOLECULES)
molecules = tl.cluster(bits, "ward", metric="jaccard")
save_image("dendrogram", molecules.plot, k=8, title="4,991 molecules by Ward linkage")

common = tl.cluster(bits.drop_rare(0.055), "ward", metric="jaccard")
save_image(
    "heatmap", common.plot_heatmap, k=8, title="4,991 molecules and their common substructures"
)

irises = tl.cluster(load_iris(as_frame=True).data, "ward", metric="euclidean")
save_image("criteria", irises.plot_criteria)
save_image("thetas", tl.compare_thetas(bits, "ward", k=8).plot)
