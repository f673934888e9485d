"""Public files, against readings that two other readers agree on."""

import json

import numpy as np
import pandas as pd
import pytest
from samples import FINGERPRINTS

from thetalink._io.read import read, read_data

REAL, PUBLISHED = FINGERPRINTS.with_name("real"), FINGERPRINTS.with_name("published")
if not REAL.is_dir():
    pytest.skip("the public files are absent", allow_module_level=True)
EXPECTED = json.loads((REAL / "expected.json").read_text())


def compute_facts(bits):
    X = bits.toarray()
    return {
        "n_items": len(X),
        "n_features": X.shape[1],
        "n_ones": X.sum(),
        "first_label": bits.names and bits.names[0],
        "last_label": bits.names and bits.names[-1],
        "ones_in_first_item": X[0].sum(),
        "n_empty_items": (~X.any(axis=1)).sum(),
        "n_distinct_items": len(set(map(bytes, X))),
    }


@pytest.mark.parametrize("name", EXPECTED)
def test_expected_reading(name):
    expected = EXPECTED[name]
    options = expected.get("user_must_give", {})
    if "AMPHIBIANS" in name:  # Windows-1252, with NA among its names and 0 in another column
        options |= {"encoding": "cp1252", "missing": "drop", "value_column": False}
    actual = compute_facts(read(REAL / name, **options))
    assert actual == {key: expected[key] for key in actual}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("ATLANTIC_AMPHIBIANS_species.csv", {}, "--item-column"),
        ("online_retail.parquet", {}, "--item-column"),
        ("../molecules/bace.csv", {}, "SMILES"),
        ("groceries.csv", {}, "--format baskets"),
        ("house-votes-84.data", {}, r"line 1, column 11 is '\?'.*--missing absent"),
        ("roary_gene_presence_absence.csv", {"drop_core": True}, "core"),
    ],
)
def test_error_names_option(name, options, message):
    with pytest.raises(ValueError, match=message):
        read(REAL / name, **options)


def test_omits_verified_total():
    result = read_data(REAL / "catimbau_herbs.xlsx")
    assert result.data.shape == (19, 57)
    assert "left out column 'Total Geral' (totals)" in result.summary


def test_aligns_short_header():
    names = read(REAL / "mite.txt").feature_names
    assert (names[0], names[-1]) == ("Brachysp", "Trimalsp")


def test_core_genes():
    result = read_data(REAL / "salmonella_gene_presence_absence.Rtab", drop_core=True)
    assert result.data.shape == (98, 6988 - 4186)
    assert "4,186 core features" in result.summary


def test_packed_fingerprints():
    with np.load(FINGERPRINTS / "hiv_maccs.npz") as file:
        X = np.unpackbits(file["packed"], axis=1, count=167, bitorder="little")
    assert np.array_equal(read(FINGERPRINTS / "hiv_maccs.npz").toarray(), X)


@pytest.mark.parametrize(
    ("name", "kind", "first"),
    [
        ("iris", "numbers", None),
        ("poverty", "numbers", "Albania"),
        ("mileages", "distances", "Atlanta"),
    ],
)
def test_reads_coordinates(name, kind, first):
    result = read_data(PUBLISHED / f"{name}.csv", kind)
    assert np.array_equal(
        result.data, pd.read_csv(PUBLISHED / f"{name}.csv").select_dtypes("number")
    )
    assert (result.names and result.names[0]) == first
