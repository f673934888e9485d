"""Imitations of the output of real programs, with the results in fixtures/cases/expected.json."""

import json
from functools import partial
from pathlib import Path

import pytest

import thetalink as tl

CASES = Path(__file__).parents[1] / "fixtures" / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text())
UNSUPPORTED = {
    "binary.nex": "NEXUS",
    "ntsys.txt": "NTSYS",
    "otu_table.biom": "BIOM.*biom convert --to-tsv",
}
ALLELE_CASES = ("cgmlst_call_codes.tsv", "wgmlst_missing_loci.tsv")
SUPPORTED = {name: EXPECTED[name] for name in EXPECTED if name not in (*UNSUPPORTED, *ALLELE_CASES)}


@pytest.mark.parametrize("name", [name for name in SUPPORTED if "n_ones" in SUPPORTED[name]])
@pytest.mark.parametrize("uses_hints", [False, True])
def test_reads_features(follow_hints, name, uses_hints):
    case, read_file = EXPECTED[name], partial(tl.read, CASES / name)
    uses_hints = uses_hints or name == "survey_checked.csv"
    bits = follow_hints(read_file) if uses_hints else read_file(**case["options"])
    assert (*bits.shape, bits.toarray().sum()) == (
        case["n_items"],
        case["n_features"],
        case["n_ones"],
    )
    assert list(bits.names) == case["item_names"]


@pytest.mark.parametrize("name", [name for name in SUPPORTED if "n_ones" not in SUPPORTED[name]])
def test_hint_leads_to_expected_clusters(follow_hints, name):
    with pytest.raises(ValueError, match="--metric precomputed"):
        tl.cluster(CASES / name)
    tree, expected = (
        follow_hints(partial(tl.cluster, CASES / name)),
        EXPECTED[name]["clusters_if_read"],
    )
    labels = dict(zip(tree.names, tree.cut(k=len(expected)).tolist(), strict=True))
    assert [
        [n for n in labels if labels[n] == labels[cluster[0]]] for cluster in expected
    ] == expected


@pytest.mark.parametrize("name", UNSUPPORTED)
@pytest.mark.parametrize("metric", ["jaccard", "euclidean", "hamming"])
def test_names_unsupported_format(name, metric):
    with pytest.raises(ValueError, match=UNSUPPORTED[name]) as caught:
        tl.cluster(CASES / name, metric=metric)
    assert "euclidean" not in str(caught.value)
    assert "--drop" not in str(caught.value)


def test_reads_allele_call_codes():
    table, case = tl.read(CASES / "cgmlst_call_codes.tsv"), EXPECTED["cgmlst_call_codes.tsv"]
    assert (table.shape, list(table.names)) == ((6, 10), case["item_names"])
    assert table.count_known().tolist() == [10, 10, 9, 10, 10, 10]
    assert table.toarray()[4, 6] == table.toarray()[5, 6]  # INF-7 and 7


def test_shared_missing_loci_do_not_join_isolates():
    tree = tl.cluster(CASES / "wgmlst_missing_loci.tsv", min_known=0.5)
    assert list(tree.names) == EXPECTED["wgmlst_missing_loci.tsv"]["item_names"]
    assert tree.cut(2).tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("name", ALLELE_CASES)
@pytest.mark.parametrize("metric", ["jaccard", "euclidean"])
def test_allele_ids_are_never_counts(name, metric):
    with pytest.raises(ValueError, match='metric="mismatches"'):
        tl.cluster(CASES / name, metric=metric)


def test_rejects_ani_as_distances():
    with pytest.raises(ValueError, match="--metric precomputed-similarity"):
        tl.cluster(CASES / "ani_lower_triangle.matrix", metric="precomputed")
