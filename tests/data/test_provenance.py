import pickle

import pytest

from thetalink import Bits
from thetalink._data.provenance import Provenance, validate_provenance
from thetalink._data.rows import to_labeled_rows


@pytest.mark.parametrize(
    "transform",
    [
        Bits,
        Bits.drop_core,
        Bits.drop_rare,
        to_labeled_rows,
        lambda bits: bits[1:],
        lambda bits: pickle.loads(pickle.dumps(bits)),
        lambda bits: pickle.loads(pickle.dumps(to_labeled_rows(bits))),
    ],
)
def test_metadata_is_preserved(transform):
    storage = Bits([[1, 1, 0], [1, 1, 0], [1, 0, 1]])._storage
    result = transform(Bits._from_storage(storage, 3, None, None, Provenance("Morgan"), "summary"))
    assert (result.provenance.fingerprint_type, result.read_summary) == ("Morgan", "summary")


def test_dropped_features_accumulate_under_their_original_indices():
    bits = Bits([[1, 1, 0], [1, 1, 0], [1, 0, 1]]).drop_core().drop_rare()
    assert (bits.feature_names, bits.provenance.dropped_features) == (("1",), {"0", "2"})


def test_rejects_only_different_known_fingerprint_types():
    morgan = Provenance("Morgan radius=2")
    validate_provenance(morgan, Provenance(), "XA", "XB")
    validate_provenance(morgan, Provenance("Morgan  radius=2 "), "XA", "XB")
    with pytest.raises(ValueError, match=r"XA.*radius=2.*XB.*radius=3"):
        validate_provenance(morgan, Provenance("Morgan radius=3"), "XA", "XB")
