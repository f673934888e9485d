"""Extraction and execution of the examples in a manual."""

import re
import shlex
import shutil
from pathlib import Path

import matplotlib
import pandas as pd
from samples import make_sample
from sklearn.datasets import load_iris

from thetalink._cli import main

ROOT = Path(__file__).parents[2]


def extract_code_blocks(markdown, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", markdown, re.DOTALL))


def extract_commands(script):
    """Return the lines that call thetalink, except usage lines with the placeholder FILE."""
    return re.findall(r"^ *(thetalink (?!FILE).*)", script.replace("\\\n", ""), re.MULTILINE)


def create_input_files():
    """Write the files that the documented commands read into the working directory."""
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copy("examples/nci.fps.gz", "library.fps.gz")
    load_iris(as_frame=True).data.to_csv("iris.csv", index=False)
    frame = pd.DataFrame(make_sample("uniform", 24, 30, 12) * 1)
    frame = frame.add_prefix("f").add_prefix("s", axis=0)
    frame.T.to_csv("gene_presence_absence.Rtab", sep="\t", index_label="Gene")
    (frame * list(range(1, 31))).to_excel("sites.xlsx")
    (frame + 1).to_csv("alleles.tsv", sep="\t", index_label="FILE")
    baskets = [",".join(row.index[row > 0]) for _, row in frame.iterrows()]
    Path("groceries.csv").write_text("\n".join(baskets * 200))


def run_commands(commands):
    """Assert that each command succeeds and that every file that it names is then nonempty."""
    create_input_files()
    for command in commands:
        _, *arguments = shlex.split(command, comments=True)
        assert main(arguments) == 0, command
        paths = [Path(argument) for argument in arguments if re.search(r"\.[a-z]+$", argument)]
        assert all(path.stat().st_size for path in paths), command


def run_python_example(code):
    matplotlib.use("agg")
    exec(code, {})
