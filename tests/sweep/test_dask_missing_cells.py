"""Dask workers receive categorical rows and bits with missing cells intact."""

import numpy as np
import pytest
from missing_cells import make_rows

import thetalink as tl


@pytest.mark.parametrize("kind", ["bits", "categorical"])
@pytest.mark.parametrize("method", ["single", "average"])
def test_result_matches_local_job(client, kind, method):
    _, rows = make_rows(kind, 1200, 600, 0.02, seed=1)
    expected = tl.linkage(rows, method, algorithm="heap")
    np.testing.assert_array_equal(tl.linkage(rows, method, executor=client), expected)
    assert any(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
