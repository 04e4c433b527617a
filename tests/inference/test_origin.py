import numpy as np
import pytest

import perrin

TRAP = "trap", {"rate": 1, "D": 1, "error": 0.05}
OSCILLATOR = "oscillator", {"gamma": 1, "omega": 3, "sigma": 4, "error": 0.05}


@pytest.mark.parametrize("origin", [1e3, -1e5])
@pytest.mark.parametrize("n", [200, 5000])
@pytest.mark.parametrize(
    ("truth", "model"),
    [
        (TRAP, "dx = (a - k*x)*dt + s*dB"),
        (TRAP, "dx = (a - x/tau)*dt + s*dB"),
        pytest.param(OSCILLATOR, "dv = (a - w**2*x - g*v)*dt + s*dB", marks=pytest.mark.slow),
        pytest.param(OSCILLATOR, "dv = (a - k*x - v)/m*dt + s/m*dB", marks=pytest.mark.slow),
    ],
)
def test_a_constant_in_the_force_takes_up_any_origin(truth, model, n, origin):
    x = perrin.simulate(*truth, n=n, dt=0.1, rng=0).positions[0]
    near, far = (perrin.fit(x + shift, model, dt=0.1) for shift in (0, origin))
    assert far.converged
    assert far.log_likelihood == pytest.approx(near.log_likelihood, abs=0.01)
    for name in set(near.model.parameters) - {"a"}:
        wanted, found = (
            (e.low, e.value, e.high) for e in (near.estimate(name), far.estimate(name))
        )
        assert found == pytest.approx(wanted, abs=0.05 * np.ptp(wanted))
