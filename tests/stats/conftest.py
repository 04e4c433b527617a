import numpy as np
import pytest
from scipy.signal import lfilter


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def relaxing(rng):
    """Exact readings of a stationary trap of unit variance, given their correlation at one step."""

    def relaxing(correlation, n):
        kicks = rng.normal(size=n)
        kicks[1:] *= np.sqrt(1 - correlation**2)
        return lfilter([1], [1, -correlation], kicks)

    return relaxing


@pytest.fixture
def holed(rng):
    return lambda x, share: np.where(rng.random(x.shape) < share, np.nan, x)
