import numpy as np

from thetalink._runtime.portable_math import exp, log


def test_matches_numpy_within_rounding_error():
    x = np.random.default_rng(0).uniform(-1, 1, 20_000) * np.repeat([1e-9, 1, 30, 700], 5000)
    np.testing.assert_allclose(exp(x), np.exp(x), rtol=5e-16)
    np.testing.assert_allclose(log(np.exp(x)), np.log(np.exp(x)), rtol=7e-16)
    assert exp([-np.inf, -900, 0, 900, np.inf]).tolist() == [0, 0, 1, np.inf, np.inf]
    assert log([0, 1, 5e-324]).tolist() == [-np.inf, 0, np.log(5e-324)]
