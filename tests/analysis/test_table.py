"""The text, CSV, HTML and pandas forms of a Table."""

import numpy as np
import pytest
from planted import BINARY

import thetalink as tl

pytestmark = pytest.mark.filterwarnings("ignore::thetalink.TiedCutWarning")


def test_output_formats_escape_text():
    names = ["=SUM(A1)", "<b>", "-5", "a,b\n"]
    history = tl.cluster([[0], [1], [3], [7]], "single", "euclidean", names=names).history()
    frame = history.to_pandas()
    assert frame["joined_2"].tolist() == ["<b>", "-5", "a,b\n"]
    assert history.to_csv().splitlines()[1].startswith("3,'=SUM(A1),<b>,2,1.0,")
    assert ",-5," in history.to_csv()
    assert "&lt;b&gt;" in history._repr_html_()
    assert str(history).splitlines()[3].split()[:5] == ["1", "CL2", "a,b\\n", "4", "4.0000"]


def test_columns_are_copies():
    tree = tl.cluster(BINARY)
    tree.history()["height"][:] = 0
    assert tree.to_newick() == tl.cluster(BINARY).to_newick()


def test_csv_escapes_formula_in_column_name():
    assert tl.Table({"=A1": [np.nan], "b": [True]}).to_csv() == "'=A1,b\n,1\n"
