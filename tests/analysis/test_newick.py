"""Newick text and the iTOL color strip."""

import io

import numpy as np
import pytest
from Bio import Phylo
from samples import make_sample
from scipy.cluster.hierarchy import cophenet
from scipy.spatial.distance import squareform

import thetalink as tl

pytestmark = pytest.mark.filterwarnings("ignore::thetalink.TiedCutWarning")
X = make_sample("clustered", 40, 70)
NAMES = ["CHEBI:776", "O'B", "a b", "x_y", "(p;q)", "é,[1]", "007"]


def parse_newick(text):
    return Phylo.read(io.StringIO(text), "newick")


@pytest.mark.parametrize("method", ["single", "ward", "diana"])
def test_path_lengths_are_cophenetic_distances(method):
    tree = tl.cluster(X, method)
    parsed, expected = parse_newick(tree.to_newick()), squareform(cophenet(tree.linkage))
    for a, b in np.random.default_rng(0).integers(0, 40, (60, 2)):
        assert parsed.distance(str(a), str(b)) == pytest.approx(expected[a, b], abs=1e-14)


def test_writes_expected_text(tmp_path):
    tree = tl.cluster([[0], [0.2], [0.8]], "single", "euclidean", names="ABC")
    assert (
        tree.to_newick(tmp_path / "t.nwk")
        == "(C:0.30000000000000004,(A:0.1,B:0.1):0.20000000000000004);"
    )
    assert (tmp_path / "t.nwk").read_text() == tree.to_newick() + "\n"


def test_names_round_trip():
    tree = tl.cluster(X[:7], names=NAMES)
    assert sorted(leaf.name for leaf in parse_newick(tree.to_newick()).get_terminals()) == sorted(
        NAMES
    )
    assert "'x_y'" not in tree.to_newick()


@pytest.mark.parametrize("quote", [True, False])
def test_newick_and_itol_share_distinct_single_line_names(quote):
    tree = tl.cluster(X[:7], names=["a b", "a_b", "a b", "a b_2", "a\tb", "c\nd", "e"])
    text = tree.to_newick(quote=quote)
    names = [leaf.name for leaf in parse_newick(text).get_terminals()]
    assert len(set(names)) == 7
    assert "\n" not in text
    assert ("'" in text) == quote
    lines = tree.to_itol([0, 0, 1, 1, 2, 2, -1], quote=quote).splitlines()
    rows = [line.split("\t") for line in lines[lines.index("DATA") + 1 :]]
    assert {row[0] for row in rows} == set(names) - {"e"}
    assert len({row[1] for row in rows}) == len({row[2] for row in rows}) == 3


def test_inversions_forests_and_trimmed_rows():
    inverted = tl.cluster([[0, 0], [2, 0], [1, 1.8]], "centroid", "euclidean")
    assert inverted.to_newick() == "(2:1.0,(0:1.0,1:1.0):0.0);"
    line = np.array([[0, 1, 10, 12, 50]]).T
    forest = tl.cluster(line, "single", "euclidean", until_height=2)
    assert forest.to_newick() == "(4,(0:0.5,1:0.5),(2:1.0,3:1.0));"
    trimmed = tl.cluster(line, "single", "euclidean", trim=0.2, n_neighbors=2)
    assert trimmed.to_newick() == "((0:0.5,1:0.5):4.0,(2:1.0,3:1.0):3.5);"


@pytest.mark.parametrize("quote", [True, False])
def test_names_avoid_itol_syntax_in_both_files(quote):
    tree = tl.cluster(X[:4], names=["#12", "sp|P1|A", "sp_P1_A", "a#b"])
    expected = ["_12", "sp_P1_A_2", "sp_P1_A", "a#b"]
    leaves = parse_newick(tree.to_newick(quote=quote)).get_terminals()
    assert [leaf.name for leaf in leaves] == [expected[row] for row in tree.leaves]
    lines = tree.to_itol([0] * 4, quote=quote).splitlines()[-4:]
    assert [line.split("\t")[0] for line in lines] == expected
