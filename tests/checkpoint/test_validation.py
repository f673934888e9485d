"""A checkpoint that is damaged, or from another job, is rejected and left unchanged."""

import math
import struct
import zlib
from contextlib import closing, contextmanager

import numpy as np
import pytest
from bounded_jobs import FREQUENT_SAVES, Interrupted, interrupt_job, run_bounded
from samples import make_sample

import thetalink as tl
from thetalink._checkpoint.journal import Entry, Journal
from thetalink._linkage.bounded.forest import Forest

BITS = tl.Bits(make_sample("clustered", 1500, 200, 20))


def assert_rejected(path, pattern, data=BITS, method="average", **options):
    before = path.read_bytes(), path.stat().st_mtime_ns
    with pytest.raises(ValueError, match=pattern) as error:
        tl.linkage(data, method, checkpoint=path, **options)
    assert str(path) in str(error.value)
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before


@contextmanager
def edit_entries(path):
    """Yield the file's entries, and write them back with a valid checksum."""
    with closing(Journal(path)) as journal:
        entries = list(journal.iter_entries())
        yield entries
        journal.replace_entries(entries[0])
        journal.append_entries(entries[1:])


def interrupt_second_sweep(path):
    interrupt_job(path, BITS, fraction=0.4, max_memory="1MB", threads=1)
    with edit_entries(path) as entries:
        assert entries[0].metadata["step"]
        assert "sweep" in entries[1].metadata
        assert len(entries[-1].arrays[2])  # some neighbors


def interrupt_merge_phase(path):
    def raise_interrupted(*args):
        raise Interrupted

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Forest, "commit_merges", raise_interrupted)
        interrupt_job(path, BITS, fraction=1, max_memory="2MB")


def find_entry(entries, key):
    return next(index for index, entry in enumerate(entries) if key in entry.metadata)


def test_rejects_other_settings_and_data(path):
    interrupt_job(path, BITS, max_memory="1MB")
    assert_rejected(path, "method.*average.*ward", method="ward")
    assert_rejected(path, "metric.*T_theta.*S_theta", metric="hamming")
    assert_rejected(path, r"theta.*1\.0.*0\.5", metric="dice")
    assert_rejected(path, "square roots", sqrt=True)
    assert_rejected(path, "squared", squared=True)
    assert_rejected(path, "ties", ties="canonical")
    assert_rejected(path, "until_k", until_k=5)
    assert_rejected(path, "until_height", until_height=0.5)
    assert_rejected(path, "max_memory.*1000000.*2000000", max_memory="2MB")
    assert_rejected(path, "rows.*1500.*1400", BITS[:1400])
    assert_rejected(path, "other data", BITS[::-1])
    X = BITS.toarray()
    X[700, 100] ^= True
    assert_rejected(path, "other data", tl.Bits(X))
    tl.linkage(BITS.toarray(), "average", "tanimoto", checkpoint=path)  # the same job


def test_rejects_every_bit_flip_and_truncation(path):
    run_bounded(BITS[:4], checkpoint=path)
    valid = path.read_bytes()
    with path.open("r+b", buffering=0) as file:  # edits in place are faster than rewriting the file
        for position in reversed(range(len(valid))):
            for bit in range(8):
                file.seek(position)
                file.write(bytes([valid[position] ^ 1 << bit]))
                assert_rejected(path, "is damaged", BITS[:4])
            file.seek(position)
            file.write(valid[position : position + 1])
        for size in reversed(range(1, len(valid))):
            file.truncate(size)
            assert_rejected(path, "is damaged", BITS[:4])


def test_rejects_corruption_within_a_sweep(path):
    valid = interrupt_job(path, BITS, max_memory="1MB")
    for position in [*np.random.default_rng(0).integers(1, len(valid), size=50), len(valid) - 1]:
        path.write_bytes(valid[:position] + bytes([valid[position] ^ 16]) + valid[position + 1 :])
        assert_rejected(path, "is damaged")
        path.write_bytes(valid[:position])
        assert_rejected(path, "is damaged")


def test_rejects_other_file_types_and_later_formats(path):
    valid = interrupt_job(path, BITS, max_memory="1MB")
    path.write_text("name,fingerprint\n")
    assert_rejected(path, "not a thetalink checkpoint")
    header = valid[:16] + struct.pack("<I", 2) + valid[20:40]
    path.write_bytes(header + struct.pack("<I", zlib.crc32(header)) + valid[44:])
    assert_rejected(path, "format 2")


@pytest.mark.parametrize(
    ("entry", "array", "index", "value"),
    [
        *((0, 0, 0, row) for row in (1500, -1, 0.5, np.nan)),
        (0, 0, slice(-6, None), [1, 2, 0.1, 2, 1, 0.1]),  # a cycle
        (0, 1, 0, np.nan),  # a cluster's lower bound
        (1, 0, 1, 10**6),  # a block boundary
        (1, 1, -1, True),  # a block that is flagged as completed but has no result
        (2, 0, 0, np.nan),  # a list's bound
        (2, 1, 0, 10**6),  # a list's length
        *((-1, 2, 0, neighbor) for neighbor in (1500, -1)),
        (-1, 3, 0, np.nan),  # a neighbor's distance
    ],
)
def test_rejects_invalid_sweep_state_with_valid_checksum(path, entry, array, index, value):
    interrupt_second_sweep(path)
    with edit_entries(path) as entries:
        entries[entry].arrays[array][index] = value
    assert_rejected(path, "is damaged")


@pytest.mark.parametrize(
    ("offset", "array", "index", "value"),
    [
        (0, 0, 0, 1500),  # a tie-break id
        (0, 0, 2, np.nan),  # a height
        (0, 0, slice(0, 6), [1, 2, 0.1, 3, 2, 0.1]),  # a cluster that is merged twice
        (0, 1, 0, np.nan),  # the distance to a nearest neighbor
        *((0, 2, 0, nearest) for nearest in (0, 3000, -3)),
        (1, 1, 0, 10**4),  # a list's length
        *((1, 2, 0, cluster) for cluster in (3000, -3000)),
    ],
)
def test_rejects_invalid_merge_state_with_valid_checksum(path, offset, array, index, value):
    interrupt_merge_phase(path)
    with edit_entries(path) as entries:
        entries[find_entry(entries, "merging") + offset].arrays[array][index] = value
    assert_rejected(path, "is damaged")


@pytest.mark.parametrize("step", ["neighbor sweep", "merge phase", "distance sweep"])
def test_rejects_missing_block_result(path, step):
    if step == "merge phase":
        interrupt_merge_phase(path)
    else:
        interrupt_job(path, BITS, fraction=0.15, max_memory="1MB" if "neighbor" in step else None)
    with edit_entries(path) as entries:
        assert "place" in entries.pop().metadata
    assert_rejected(path, "is damaged")


def test_rejects_distance_block_of_wrong_length(path):
    interrupt_job(path, BITS, fraction=0.2)
    with edit_entries(path) as entries:
        metadata, (distances,) = entries[-1]
        entries[-1] = Entry(metadata, [np.append(0.0, distances)])
    assert_rejected(path, "is damaged")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("working_bytes", math.inf),
        ("base_list_length", 0),
        ("base_list_length", 2.5),
        ("max_extra_neighbors", 2**15),
        ("max_cached_rows", 100),
        ("segment_pair_count", 0),
        ("list_length_factor", math.nan),
    ],
)
def test_rejects_invalid_plan(path, key, value):
    run_bounded(BITS[:50], checkpoint=path, tuning=FREQUENT_SAVES)
    with edit_entries(path) as entries:
        plan = entries[0].metadata["plan"]
        (plan if key in plan else plan["limits"])[key] = value
    assert_rejected(path, "is damaged", BITS[:50])


@pytest.mark.parametrize(
    ("options", "error", "pattern"),
    [
        ({"method": "centroid"}, ValueError, "checkpoint.*centroid"),
        ({"method": "diana"}, ValueError, "checkpoint.*diana"),
        ({"algorithm": "chain"}, ValueError, "checkpoint.*chain"),
        ({"trim": 0.1, "n_neighbors": 3}, ValueError, "checkpoint.*trim"),
        ({"optimal_ordering": True}, ValueError, "checkpoint.*optimal_ordering"),
        ({"metric": lambda u, v: 1 / 0}, ValueError, "checkpoint.*metric"),
        ({"max_memory": 1000}, MemoryError, "max_memory"),
        ({"checkpoint": 3}, TypeError, "checkpoint"),
        ({"checkpoint": "."}, ValueError, r"checkpoint \."),
        ({"checkpoint": "no/such/directory"}, ValueError, "no.such.directory"),
        ({"executor": "not a client"}, TypeError, "executor"),
    ],
)
def test_rejects_unsupported_option_before_creating_file(path, options, error, pattern):
    with pytest.raises(error, match=pattern):
        tl.linkage(BITS, **{"checkpoint": path, **options})
    assert not path.exists()
