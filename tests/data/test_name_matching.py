import numpy as np
import pytest

from thetalink._data.name_matching import match_names


def match(names, target_names, **options):
    return match_names(list(names), list(target_names), "labels", "rows", **options).tolist()


def test_indices_reorder_values_to_the_target():
    target_names = np.array([f"item{index}" for index in range(50)])
    names = np.random.default_rng(0).permutation(target_names)
    assert np.array_equal(names[match(names, target_names)], target_names)


def test_equal_sequences_match_by_position_despite_duplicates():
    assert match("aab", "aab") == [0, 1, 2]


def test_options_allow_unmatched_names():
    assert match("ca", "abc", allow_missing=True) == [1, -1, 0]
    assert match("cxxab", "abc", allow_extra=True) == [3, 4, 0]


@pytest.mark.parametrize(
    ("names", "target_names", "options", "expected"),
    [
        ("abx", "abc", {}, "'x'.*'c'"),
        ("abx", "abc", {"allow_missing": True}, "'x'"),
        ("abx", "abc", {"allow_extra": True}, "'c'"),
        ("xy", "ab", {"allow_missing": True, "allow_extra": True}, "'x', 'y'.*'a', 'b'"),
        ("abb", "ba", {}, "labels: 'b'"),
        ("ba", "abb", {}, "rows: 'b'"),
        ("abcdefghijklm", "a", {}, "'k' and 2 more"),
    ],
)
def test_error_lists_unmatched_and_duplicated_names(names, target_names, options, expected):
    with pytest.raises(ValueError, match=expected):
        match(names, target_names, **options)
