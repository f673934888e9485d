import pytest
import soak


@pytest.mark.parametrize("seed", range(25))
def test_random_job(seed):
    soak.check_random_job(seed)
