import numpy as np
import pytest
from scipy.signal import lfilter

from perrin import InputError, stats


def covered(band, truth):
    return np.mean((band.low < truth) & (truth < band.high))


def test_bands_cover_a_trap_once_the_finite_step_is_allowed_for(relaxing, holed):
    series = [holed(relaxing(np.exp(-0.1), 30_000), 0.1) for _ in range(40)]
    shares = [
        [
            *map(
                covered,
                (r.drift, r.diffusion, r.fourth, r.sixth, r.pawula),
                (-r.x, 1, 0, 0, 0),
                strict=True,
            )
        ]
        for r in (stats.kramers_moyal(x, dt=0.1) for x in series)
    ]
    np.testing.assert_allclose(np.mean(shares, axis=0), 0.95, atol=0.04)
    assert covered(stats.kramers_moyal(series[0], dt=0.1, extrapolate=False).diffusion, 1) < 0.6


def test_jumps_give_their_closed_form_coefficients(rng):
    n, dt, rate, size = 3_000_000, 0.01, 10, 0.4
    kicks = rng.normal(size=n) * np.sqrt(0.25 * dt + size**2 * rng.poisson(rate * dt, n))
    result = stats.kramers_moyal(lfilter([1], [1, dt - 1], kicks), 3, dt=dt)
    diffusion, fourth = (0.25 + rate * size**2) / 2, rate * 3 * size**4 / 24
    np.testing.assert_allclose(result.diffusion.values, diffusion, rtol=0.03)
    np.testing.assert_allclose(result.fourth.values, fourth, rtol=0.08)
    np.testing.assert_allclose(result.sixth.values, rate * 15 * size**6 / 720, rtol=0.25)
    np.testing.assert_allclose(result.pawula.values, fourth / dt / diffusion**2, rtol=0.08)


def test_noise_that_depends_on_position_at_uneven_times(rng):
    gaps = rng.uniform(0.005, 0.015, (4000, 50))
    prices = np.exp(np.cumsum(0.3 * rng.normal(size=gaps.shape) * gaps**0.5 - 0.045 * gaps, axis=1))
    result = stats.kramers_moyal(list(prices), 8, t=list(gaps.cumsum(axis=1)))
    np.testing.assert_allclose(result.diffusion.values, 0.045 * result.x**2, rtol=0.15)


def test_units_and_origin_convert(relaxing):
    x = relaxing(0.9, 5000)
    first, second = stats.kramers_moyal(x, dt=1), stats.kramers_moyal(x * 1e-9 + 1e-6, dt=3600)
    np.testing.assert_allclose(second.sixth.high, first.sixth.high * 1e-54 / 3600, rtol=1e-6)
    with pytest.raises(InputError, match="more data"):
        stats.kramers_moyal(x[:20])


def test_double_steps_alone_are_refused(relaxing):
    x = relaxing(0.9, 5000)
    x[3::2] = np.nan
    with pytest.raises(InputError, match="consecutive readings"):
        stats.kramers_moyal(x, dt=1)
