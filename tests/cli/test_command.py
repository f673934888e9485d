"""The `thetalink` command."""

import contextlib
import csv
import gzip
import io
import itertools
import os
import re
import shutil
import signal
import subprocess
import sys
from dataclasses import fields
from pathlib import Path
lazy import termios

import numpy as np
import pandas as pd
import pytest
from samples import make_sample
from scipy.cluster.hierarchy import linkage
from scipy.io import mmwrite
from scipy.sparse import coo_array
from scipy.spatial.distance import pdist, squareform

import thetalink as tl
from thetalink._cli import job, main
from thetalink._cli.parser import parse_arguments
from thetalink._io.options import ReadOptions
from thetalink._linkage.methods import MethodOptions

EXAMPLE = Path(__file__).parents[2] / "examples" / "nci.fps.gz"
COMMAND = [sys.executable, "-m", "thetalink"]
RNG = np.random.default_rng(1)
X = (RNG.random((4, 50)) < 0.4)[np.arange(40) % 4] ^ (RNG.random((40, 50)) < 0.08)
NAMES = ["=1+1", "é, b", *(f"site {i}" for i in range(2, 40))]
FRAME = pd.DataFrame(X * 1, NAMES, [f"species_{j}" for j in range(50)])
TREE = tl.cluster(FRAME)
CHOICE_WORDS = ("input", "auto", "root", "nearest", "vertical")


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("sites.csv")


@pytest.fixture
def run_command(capsys):
    """Return a function that asserts exit status 0 and returns stdout and stderr."""

    def run(line):
        status = main(line.split())
        captured = capsys.readouterr()
        assert status == 0, captured.err
        return captured

    return run


def list_outputs():
    return {path.name for path in Path().iterdir()} - {"sites.csv"}


def test_example_matches_scipy():
    result = subprocess.run(
        [*COMMAND, EXAMPLE, "--method", "Complete"], capture_output=True, text=True, check=True
    )
    bits = tl.read(EXAMPLE).toarray()
    assert f"{len(bits):,} items" in result.stderr
    assert ("%|" in result.stderr, result.stdout) == (False, "")
    intersections = (bits.astype("f4") @ bits.T.astype("f4"))[np.triu_indices(len(bits), 1)].astype(
        float
    )
    unions = (bits.sum(axis=1)[:, None] + bits.sum(axis=1))[
        np.triu_indices(len(bits), 1)
    ] - intersections
    expected = linkage((unions - intersections) / unions, "complete")
    assert np.array_equal(np.load("nci.linkage.npy"), expected)


@pytest.mark.parametrize(
    "cut", ["--k 4", "-k auto", "--height 0.5", "--similarity .5", "--until-k 4"]
)
def test_clusters_go_to_stdout_and_summary_to_stderr(run_command, cut):
    out, err = run_command(f"sites.csv {cut}")
    rows = list(csv.DictReader(io.StringIO(out)))
    assert [row["label"] for row in rows] == ["'=1+1", *NAMES[1:]]
    assert [int(row["cluster"]) for row in rows] == [0, 1, 2, 3] * 10
    representatives = [i for i, row in enumerate(rows) if row["representative"] == "1"]
    assert representatives == sorted(TREE.medoids(TREE.cut(4)))
    assert err.startswith("read   sites.csv: 40 items in rows, 50 features; present means")
    assert "4 clusters" in err
    assert not list_outputs()


def test_writes_files(run_command):
    out, err = run_command(
        "sites.csv -q --k 4 -o c.TSV --linkage z.csv --newick t.nwk --itol i --save t"
    )
    assert (out, err) == ("", "")
    assert pd.read_csv("c.TSV", sep="\t")["cluster"].tolist() == TREE.cut(4).tolist()
    assert np.array_equal(np.loadtxt("z.csv", delimiter=","), linkage(X, "average", "jaccard"))
    assert Path("t.nwk").read_text() == TREE.to_newick() + "\n"
    assert Path("i").read_text() == TREE.to_itol(TREE.cut(4))
    assert run_command("t --k 3").out == run_command("sites.csv --k 3").out
    assert run_command("t --newick - --plain-labels").out == TREE.to_newick(quote=False) + "\n"


def test_writes_plots(run_command):
    run_command(
        "sites.csv --k auto --plot a.svg --orientation horizontal --axis r2 --heatmap b.png "
        "--criteria c.pdf --theta-plot d.svg --report e.html"
    )
    signatures = {"a.svg": b"<?xml", "b.png": b"\x89PNG", "c.pdf": b"%PDF", "d.svg": b"<?xml"}
    assert all(
        Path(name).read_bytes().startswith(signature) for name, signature in signatures.items()
    )
    assert "40 items in rows" in Path("e.html").read_text()
    assert "The cut is at the suggested k = 4" in Path("e.html").read_text()


def test_saved_tree_without_data_converts_theta(run_command):
    run_command("sites.csv --method complete --save t --without-data")
    run_command("t --theta 0.5 -o z.npy")
    assert np.array_equal(np.load("z.npy"), linkage(X, "complete", "dice"))
    assert run_command("t --k 4").out.splitlines()[1] == "'=1+1,0,"


@pytest.mark.parametrize(
    ("options", "table"),
    [
        ("--history", TREE.history),
        ("--history 3 --geometry coordinates", lambda: TREE.history(3, geometry="coordinates")),
        ("--k 4 --describe", lambda: TREE.describe(TREE.cut(4))),
        ("--k 4 --indicators", lambda: TREE.indicators(TREE.cut(4))),
        ("--k 4 --compare-thetas 1,2", lambda: tl.compare_thetas(X, thetas=[1.0, 2.0], k=4)),
    ],
    ids=range(5),
)
def test_prints_tables(run_command, options, table):
    assert run_command(f"{options} sites.csv").out == table().to_string() + "\n"
    assert run_command(f"sites.csv {options} --csv").out == table().to_csv()


def test_prints_statistics(run_command):
    out = run_command(
        "sites.csv --k 4 --cophenetic --silhouette --suggest --beale 4 3 --geometry coordinates"
    ).out
    for value in TREE.cophenetic_correlation(), TREE.silhouette(4):
        assert f"{value:.4f}" in out
    assert f"{TREE.beale(4, 3, geometry='coordinates').f:.3f}" in out
    assert "Suggested: k = 4" in out


def test_assign_matches_features_by_name(run_command):
    FRAME.iloc[[6, 3], ::-1].to_csv("new.csv")
    assert (
        run_command("sites.csv --k 4 --assign new.csv --csv").out
        == "label,cluster\nsite 6,2\nsite 3,3\n"
    )


@pytest.mark.parametrize(
    ("line", "options"),
    [
        (
            "--method flexible --beta -0.5 --sqrt",
            {"method": "flexible", "beta": -0.5, "sqrt": True},
        ),
        ("--method twostage --n-neighbors 4", {"method": "twostage", "n_neighbors": 4}),
        ("--metric Euclidean --standardize", {"metric": "euclidean", "standardize": True}),
        (
            "--drop-rare 8 --drop-core .7 --drop species_3",
            {"drop_rare": 8, "drop_core": 0.7, "drop": ["species_3"]},
        ),
        ("--items-in columns --theta 3", {"items_in": "columns", "theta": 3}),
        ("--checkpoint c --max-memory 1GB", {"algorithm": "heap", "max_memory": "1GB"}),
    ],
    ids=range(6),
)
def test_options_are_forwarded(run_command, line, options):
    run_command(f"sites.csv {line} -o z.npy")
    assert np.array_equal(np.load("z.npy"), tl.cluster("sites.csv", **options).linkage)


def test_every_library_option_has_flag():
    groups = parse_arguments(["file"]).groups
    assert set(groups["reading"]) == {field.name for field in fields(ReadOptions)}
    assert set(groups["clustering"]) > MethodOptions.__annotations__.keys()


def test_dissimilar_item_is_unassigned(run_command):
    (1 - FRAME.iloc[:2]).to_csv("new.csv")
    assert run_command("sites.csv --similarity .5 --assign new.csv --csv").out.count(",-1") == 2
    assert (
        run_command(
            "sites.csv --similarity .5 --assign new.csv --csv --assign-distance 1"
        ).out.count(",-1")
        == 0
    )


def test_assign_drops_filtered_features(run_command):
    FRAME.assign(core=1).to_csv("genes.csv")
    expected = run_command("genes.csv --drop-core --similarity 1 --assign genes.csv --save t").out
    assert [int(line.split()[-1]) for line in expected.splitlines()[1:]] == list(range(40))
    assert run_command("t --similarity 1 --assign genes.csv").out == expected


@pytest.mark.parametrize(
    ("flags", "columns"),
    [
        ("--height 0.3 --height 1", {"height_0.3": {"height": 0.3}, "height_1": {"height": 1}}),
        ("--height 0.3,1 --height .3", {"height_0.3": {"height": 0.3}, "height_1": {"height": 1}}),
        ("-k 2 --k 7,auto", {"k_2": {"k": 2}, "k_7": {"k": 7}, "k_auto": {"k": "auto"}}),
        (
            "--similarity .7,.5 --min-size 2",
            {f"similarity_{x}": {"similarity": x, "min_size": 2} for x in (0.7, 0.5)},
        ),
    ],
)
def test_several_cuts_give_one_column_each(run_command, flags, columns):
    out, err = run_command(f"sites.csv {flags}")
    table = pd.read_csv(io.StringIO(out))
    assert list(table) == ["label", *columns]
    for name, cut in columns.items():
        assert table[name].tolist() == TREE.cut(**cut).tolist()
    assert err.count("\ncut ") == len(columns)


def test_every_single_valued_flag_rejects_repetition(capsys):
    """A flag is either a switch, or keeps all its values, or is an error when repeated."""
    accepted = set()
    for name in ["threads", *itertools.chain(*parse_arguments(["file"]).groups.values())]:
        flag = "--" + name.replace("_", "-")
        for values in ["2"], ["2", "1"], *([word] for word in CHOICE_WORDS):
            with contextlib.suppress(SystemExit):
                once = getattr(parse_arguments(["file", flag, *values]), name)
                break
        else:
            assert getattr(parse_arguments(["file", flag]), name) is True
            continue
        capsys.readouterr()
        try:
            assert getattr(parse_arguments(["file", *[flag, *values] * 2]), name) == once * 2
            accepted.add(name)
        except SystemExit:
            assert flag in capsys.readouterr().err
    assert {"k", "height", "similarity", "drop"} <= accepted


def test_output_includes_assigned_items(run_command):
    FRAME.iloc[[6, 3]].set_axis(["x", "y"]).to_csv("new.csv")
    out = run_command("sites.csv --k 4 --assign new.csv -o out.csv --csv").out
    assert out == "label,cluster\nx,2\ny,3\n"
    lines = Path("out.csv").read_text().splitlines()
    old_lines = run_command("sites.csv --k 4").out.splitlines()
    assert lines[0] == "label,cluster,representative,new"
    assert lines[1:] == [*(f"{line},0" for line in old_lines[1:]), "x,2,0,1", "y,3,0,1"]
    lines = run_command("sites.csv --k 1,4 --assign new.csv -o -").out.splitlines()
    assert [lines[0], *lines[41:]] == ["label,k_1,k_4,new", "x,0,2,1", "y,0,3,1"]


def test_assign_keeps_complete_linkage_guarantee(run_command):
    np.save("old.npy", [[0.0], [4.0], [20.0]])
    np.save("new.npy", [[5.0], [7.0]])
    line = "old.npy --metric euclidean --method complete --height 5 --assign new.npy --csv"
    assert run_command(line).out == "label,cluster\n0,0\n1,-1\n"
    assert run_command(f"{line} --assign-by nearest").out == "label,cluster\n0,0\n1,0\n"


def test_outlier_cut_hint_gives_larger_clusters(run_command):
    shutil.copy(EXAMPLE, "nci.fps.gz")
    err = run_command("nci.fps.gz --k 3 --save t").err
    assert "16 outliers" in err
    hint = " ".join(re.search(r"(--k 3) with (--min-size \d+)", err).groups())
    out, err = run_command(f"t {hint}")
    labels = pd.read_csv(io.StringIO(out))["cluster"]
    assert labels[labels >= 0].value_counts().gt(16).tolist() == [True] * 3
    assert "outlier" not in run_command("sites.csv --k 4").err


def test_summary_names_rows_without_features(run_command):
    Path("small.fps").write_text("0300\tethanol\n0000\tmethane\n0100\tethane\n0000\twater\n")
    err = run_command("small.fps --similarity 0.9").err
    assert re.search("2 with no feature.*methane.*water", err)


def test_saved_tree_accepts_max_memory(run_command):
    TREE.save("t")
    run_command("t --max-memory 50MB --save u")
    assert tl.load("u").max_memory == 50_000_000


@pytest.mark.parametrize(
    "line",
    [
        "matrix.mtx --k 2 -o barcodes.tsv",
        "matrix.mtx --newick features.tsv",
        "sites.csv --k 2 --assign matrix.mtx --linkage barcodes.tsv",
    ],
)
def test_file_read_beside_input_is_never_replaced(capsys, line):
    mmwrite("matrix.mtx", coo_array(X.T * 1))
    Path("barcodes.tsv").write_text("".join(f"cell{i}\n" for i in range(len(X))))
    Path("features.tsv").write_text("".join(f"{name}\n" for name in FRAME.columns))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(line.split()) == 1
    assert re.search(f"{line.split()[-1]}.*input", capsys.readouterr().err)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_default_output_is_never_replaced(capsys):
    Path("sites.linkage.npy").write_text("earlier")
    assert main(["sites.csv"]) == 1
    assert "--linkage sites.linkage.npy" in capsys.readouterr().err
    assert Path("sites.linkage.npy").read_text() == "earlier"
    assert main(["sites.csv", "--linkage", "sites.linkage.npy"]) == 0
    assert np.array_equal(np.load("sites.linkage.npy"), TREE.linkage)


def test_default_output_created_during_clustering_is_kept(run_command, monkeypatch):
    def create_file_and_cluster(*args, **kwargs):
        Path("sites.linkage.npy").write_text("concurrent job")
        return tl.cluster(*args, **kwargs)

    monkeypatch.setattr(job, "cluster", create_file_and_cluster)
    assert "sites.linkage.1.npy" in run_command("sites.csv -q").err
    assert Path("sites.linkage.npy").read_text() == "concurrent job"
    assert np.array_equal(np.load("sites.linkage.1.npy"), TREE.linkage)


def test_no_arguments_prints_examples(capsys):
    with pytest.raises(SystemExit, match="2"):
        main([])
    assert "examples:" in capsys.readouterr().err


def test_min_size_does_not_change_suggested_cut(run_command):
    np.save("p.npy", RNG.normal(size=(103, 4)) + np.repeat(20 * np.eye(4)[:3], [50, 50, 3], axis=0))
    out = run_command("p.npy --metric euclidean --k auto --min-size 5").out
    assert pd.read_csv(io.StringIO(out))["cluster"].tolist() == [0] * 50 + [1] * 50 + [-1] * 3


def test_precomputed_distances(run_command):
    pd.DataFrame(squareform(pdist(X)), NAMES, NAMES).to_csv("d.csv")
    run_command("d.csv --metric precomputed --method ward -o z.npy")
    assert np.array_equal(np.load("z.npy"), linkage(X, "ward"))


def test_reads_stdin_and_handles_closed_pipe():
    text = gzip.compress(Path("sites.csv").read_bytes())
    result = subprocess.run(
        [*COMMAND, "-", "--k", "4"],
        input=text,
        capture_output=True,
        check=True,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert result.stdout.count(b"\n") == 41
    assert "é, b" in result.stdout.decode()
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run(
        [*COMMAND, "sites.csv", "-qk4"], stdout=writer, stderr=subprocess.PIPE, check=False
    )
    os.close(writer)
    assert result.returncode
    assert b"Traceback" not in result.stderr


def test_tied_cut_prints_warning(run_command):
    np.save("eye.npy", np.eye(4, 5))
    assert run_command("eye.npy -q --k 2").err.startswith("thetalink: warning: ")


@pytest.mark.parametrize(
    ("line", "pattern"),
    [
        ("absent.csv", "absent.csv"),
        ("sites.csv -o sites.csv --k 2", "sites.csv.*input"),
        ("sites.csv --newick link.csv", "link.csv.*input"),
        ("sites.csv --k 2 --assign kept.csv -o kept.csv", "kept.csv.*input"),
        ("sites.csv --save no/t", "no/t"),
        ("sites.csv --save kept.csv --linkage ./kept.csv", "--linkage.*--save.*kept.csv"),
        ("sites.csv -o kept.csv", "--output.*--k"),
        ("sites.csv -o c.xlsx --k 2", "--output c.xlsx"),
        ("sites.csv --plot a.bmp", "a.bmp.*png"),
        ("sites.csv --k 2 --height 1", "--k and --height"),
        ("sites.csv --k 2,41 --save t", "--k.*40.*41"),
        ("sites.csv --until-k 5 --k 6,3 --save t", "--k 3.*--until-k 5"),
        ("sites.csv --compare-thetas 1 --save t", "thetas"),
        ("sites.csv --checkpoint sites.csv", "sites.csv.*input"),
        ("sites.csv --checkpoint -", "--checkpoint"),
        ("short.fps --checkpoint c --method centroid", "(?=.*centroid).*checkpoint"),
        ("sites.csv --checkpoint c --compare-thetas", "--checkpoint.*--compare-thetas"),
        ("sites.csv --k 0", "--k.*0"),
        ("sites.csv --height 0.5,-1", "--height.*-1"),
        ("sites.csv --metric hamming --height 7 --save t", "--height.*hamming.*7"),
        ("sites.csv --method ward --similarity 0.8 --save t", "ward"),
        ("sites.csv --method density", "--n-neighbors.*--radius.*--hybrid"),
        ("sites.csv --method nearest", "method.*nearest"),
        ("sites.csv --metric sorensen", "sorensen.*dice"),
        ("sites.csv --axis r2", "--axis.*--plot"),
        ("sites.csv --beale 3 2", "--geometry coordinates"),
        ("sites.csv --beale 2 3", "--beale.*2 and 3"),
        ("sites.csv --max-memory 1kB --method median", "memory"),
        ("sites.csv --k many", "--k.*'many'"),
        ("sites.csv --colour", "--colour"),
        ("sites.csv --k 2,3 --describe", "--describe.*--k"),
        ("sites.csv --height .4 --height .5 --plot a.png", "--plot.*--height"),
        ("sites.csv --plot a.png --dendrogram b.png", "--plot.*a.png.*b.png"),
        (
            "sites.csv --k 2 --assign sites.csv --assign-distance 1 --assign-similarity 1",
            "--assign-d",
        ),
        ("- --k 2 --assign -", "--assign"),
        ("saved --method ward", "--method.*saved"),
        ("saved --theta 2", "theta|linkage"),
        ("short.fps --k 1 -o kept.csv", "line 2"),
        ("bytes.npy", "--packed"),
    ],
)
def test_error_is_one_line_and_writes_nothing(capsys, line, pattern):
    Path("link.csv").symlink_to("sites.csv")
    Path("kept.csv").write_text("earlier")
    Path("short.fps").write_text("0100\tone\n01\ttwo\n")
    np.save("bytes.npy", np.packbits(make_sample("uniform", 9, 64, 30), axis=1))
    TREE.save("saved")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    try:
        status = main(["-q", *line.split()])
    except SystemExit as error:
        status = error.code
    out, err = capsys.readouterr()
    assert (status > 0, out, err.count("\n")) == (True, "", 1)
    assert re.search(pattern, err)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_missing_extra_is_reported_before_reading(python):
    code = """
        sys.modules["matplotlib"] = None
        sys.stderr = sys.stdout
        main(["../../examples/nci.fps.gz", "--plot", "a.png"])
    """
    out = python(code, prelude="import sys; from thetalink._cli import main")
    assert out.count("\n") == 0
    assert "thetalink[plot]" in out


def test_small_job_imports_no_heavy_library(python):
    code = f"""
        main([{str(Path("sites.csv").resolve())!r}, "--k", "auto", "--history"])
        print(sorted({{"scipy", "pandas", "matplotlib", "pyarrow", "tqdm"}} & sys.modules.keys()))
    """
    assert python(code, prelude="import sys; from thetalink._cli import main").endswith("[]")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_progress_bar_and_sigterm():
    np.save("slow.npy", RNG.normal(size=(200_000, 20)))
    reader, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    line = "slow.npy --metric euclidean --method single --save t"
    with subprocess.Popen([*COMMAND, *line.split()], stderr=terminal) as process:
        os.close(terminal)
        output = b""
        while b"%|" not in output:
            output += os.read(reader, 999)
        process.send_signal(signal.SIGTERM)
        assert process.wait(20) == 143
    os.close(reader)
    assert list_outputs() == {"slow.npy"}
