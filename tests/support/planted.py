"""Seeded data with five planted clusters."""

import numpy as np

_rng = np.random.default_rng(3)
LABELS = _rng.integers(0, 5, 300)
POINTS = _rng.normal(size=(300, 6)) + 9 * np.eye(6)[LABELS]
BINARY = (_rng.random((5, 120)) < 0.3)[LABELS] ^ (_rng.random((300, 120)) < 0.08)
