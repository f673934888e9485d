"""The command on allele profiles, alignments and tables with missing cells."""

import csv
import io

import numpy as np
import pytest
from samples import FINGERPRINTS

import thetalink as tl
from thetalink._cli import main

ALLELES = FINGERPRINTS.with_name("alleles")
requires_public_files = pytest.mark.skipif(not ALLELES.is_dir(), reason="public files are absent")


@pytest.fixture
def run_command(capsys):
    """Return the "cluster" column of the command's output, and its log."""

    def run_command(*arguments):
        assert main(list(map(str, arguments))) == 0
        output, log = capsys.readouterr()
        return [int(row["cluster"]) for row in csv.DictReader(io.StringIO(output))], log

    return run_command


@pytest.fixture
def profiles_path(tmp_path):
    """Three outbreaks of four isolates, then one that is missing wherever the outbreaks differ."""
    cells = np.full((13, 200), "1", "U8")
    for row in range(12):
        cells[row, :20], cells[row, 20 + row], cells[row, 100 + row] = 2 + row // 4, "INF-9", "LNF"
    cells[12, :20] = "0"
    lines = ["\t".join([f"s{row}", *cells[row]]) for row in range(13)]
    header = "\t".join(["FILE", *(f"locus{j}" for j in range(200))])
    (tmp_path / "profiles.tsv").write_text("\n".join([header, *lines]))
    return tmp_path / "profiles.tsv"


def test_min_known_prevents_bridging(run_command, profiles_path):
    arguments = profiles_path, "--method", "single", "--height", 7
    labels, log = run_command(*arguments, "--min-known", 0.95)
    assert labels == [0] * 4 + [1] * 4 + [2] * 4 + [-1]
    assert "'s12'" in log
    assert run_command(*arguments, "--min-known", 0)[0] == [0] * 13


def test_assigns_to_saved_tree(run_command, profiles_path, tmp_path):
    arguments = "--height", 7, "--assign", profiles_path, "-o", "-"
    expected = 2 * ([0] * 4 + [1] * 4 + [2] * 4 + [-1])
    saved = tmp_path / "t.tree"
    assert (
        run_command(profiles_path, "--min-known", 0.95, "--save", saved, *arguments)[0] == expected
    )
    assert run_command(saved, *arguments)[0] == expected


def test_missing_pairwise(run_command, tmp_path):
    (tmp_path / "t.csv").write_text("site,a,b,c\nx,1,1,0\ny,1,NA,0\nz,0,0,1\n")
    arguments = tmp_path / "t.csv", "--similarity", 1, "--missing"
    assert run_command(*arguments, "pairwise", "--min-known", 0.5)[0] == [0, 0, 1]
    assert run_command(*arguments, "absent")[0] == [0, 1, 2]


@requires_public_files
@pytest.mark.parametrize(("height", "expected_count"), [(4, 556), (7, 484), (14, 373)])
def test_reproduces_reportree_clusters(run_command, height, expected_count):
    path = ALLELES / "Listeria_alleles.tsv.gz"
    labels, _ = run_command(path, "--method", "single", "--height", height, "--min-known", 0.95)
    assert (len(labels), labels.count(-1), max(labels) + 1) == (865, 4, expected_count)


@requires_public_files
def test_reads_public_files_without_options():
    listeria = tl.read(ALLELES / "Listeria_alleles.tsv.gz")
    assert (listeria.shape, listeria.get_missing_mask().sum()) == ((865, 1748), 8910)
    assert tl.read(ALLELES / "chewbbaca_100.tab.gz").shape == (100, 3016)
    assert tl.read(ALLELES / "rhierbaps_seqs.fa.gz").shape == (515, 2829)
