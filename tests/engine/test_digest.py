"""A digest of a record against a pass over all of it."""

from dataclasses import replace

import numpy as np
import pytest

import perrin
from perrin.engine.digest import Digest
from perrin.inference.posing.coordinates import FIRST_SET
from perrin.inference.posing.pose import pose
from perrin.inference.posing.recording import prepare
from perrin.inference.search.optimiser import Optima, maximise
from perrin.model.named import as_model
from tests import euler

N = 240_000


def trapped(seed=0, error=0.1):
    design = {"order": 1, "n": N, "dt": 0.1, "error": error, "x": 50.0, "fine": 5}
    return euler.track(lambda x, v, t: 100 - 2 * x, 1.0, seed=seed, **design)


def ringing():
    design = {"order": 2, "n": N, "dt": 0.1, "error": 0.01, "fine": 10}
    return euler.track(lambda x, v, t: -v - 9 * x, 1.0, seed=0, **design)


def holed(x):
    x = x.copy()
    x[[0, 7, 9000, 9001, 9400, N // 2, N - 3]] = np.nan
    return x


def apart(x, cuts):
    return [piece + 3 * k for k, piece in enumerate(np.array_split(x, cuts))]


def of_many_lengths(x):
    return apart(x, np.cumsum(np.random.default_rng(0).integers(1, 14, N // 8)))


CASES = {
    "one track": lambda: (trapped(), "trap"),
    "a few holes": lambda: (holed(trapped()), "trap"),
    "holes in one axis of two": lambda: (np.c_[holed(trapped()), trapped(1)], "trap"),
    "a drift": lambda: ((trapped() - 49.9).cumsum(), "dx = a*dt + s*dB"),
    "a resonance": lambda: (ringing(), "oscillator"),
    "long tracks with one center": lambda: (np.array_split(trapped(), 7), "dx = (a-k*x)*dt + s*dB"),
    "long tracks, each with a center": lambda: (apart(trapped(), 7), "trap"),
    "the same on two axes": lambda: (apart(np.c_[trapped(), trapped(1)], 7), "trap"),
    "the same with inertia": lambda: (apart(ringing(), 3), "oscillator"),
    "so many that their heads are pooled": lambda: (apart(trapped(), 400), "trap"),
    "centers that cannot be found": lambda: (apart((trapped() - 50).cumsum(), 5), "trap"),
    "long, short and holed": lambda: (apart(holed(trapped()), [50, 9500, 9501, 99_000]), "trap"),
    "holes, inertia and two axes": lambda: (
        apart(np.c_[ringing(), holed(ringing()[::-1])], [8900, 60_000]),
        "oscillator",
    ),
    "short tracks": lambda: (apart(trapped(), 8000), "trap"),
    "short tracks of many lengths": lambda: (of_many_lengths(holed(trapped())), "diffusion"),
    "coupled axes": lambda: (
        np.c_[trapped(), trapped() + trapped(1)],
        "dx = (a - k*x)*dt + s*dB; dy = (c*x - k*y)*dt + s*dB",
    ),
}


def both(data, model):
    """The problem on a digest and on the whole record, and its optimum."""
    solution = perrin.fit(data, model, dt=0.1).solution
    whole = pose(prepare(data, {"dt": 0.1}), as_model(model), {"dt": 0.1})
    return solution.problem, whole, solution.optimum


@pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))
def test_a_digest_gives_the_value_and_slopes_of_the_whole_record(case):
    quick, whole, optimum = both(*case())
    assert isinstance(quick.likelihood, Digest)
    bounds = whole.coordinates.lower, whole.coordinates.upper
    moves = np.random.default_rng(0).normal(size=(11, len(whole.free))) * whole.free
    points = (optimum.point + 0.05 * moves).clip(*bounds)
    assert quick.log_likelihoods(points) == pytest.approx(whole.log_likelihoods(points), rel=1e-9)

    start = Optima.unscored(optimum.point, optimum.probes)
    found, true = (maximise(each, start, FIRST_SET, 0, iterations=1) for each in (quick, whole))
    assert found.value == pytest.approx(true.value, abs=1e-5)
    sizes = np.sqrt(true.information[0].diagonal())
    assert (abs(found.gradient - true.gradient) <= 0.01 * sizes + 1e-3).all()
    if not whole.system.per_track:
        assert (abs(found.information - true.information) <= 1e-4 * np.outer(sizes, sizes)).all()


def test_a_filter_with_a_long_memory_gets_longer_blocks_and_then_the_whole_record():
    quick, whole, optimum = both(trapped(), "trap")
    points = optimum.point.repeat(24, axis=0)
    # A track that hardly moves, seen through much noise.
    points[:, whole.naming.index("D")] -= np.linspace(0, 14, 24)
    points[:, whole.naming.index("rate")] -= np.linspace(0, 14, 24)
    # With no known peak, a point far below it is worked out as closely as any.
    strict = whole.on(Digest.over(whole.likelihood))
    true = whole.log_likelihoods(points)
    assert strict.log_likelihoods(points) == pytest.approx(true, rel=1e-9)
    assert quick.log_likelihoods(points) - true[0] == pytest.approx(
        true - true[0], abs=1e-5, rel=1e-3
    )


def test_a_record_that_is_mostly_noise_is_fitted_whole():
    rng = np.random.default_rng(0)
    x = 0.01 * rng.normal(size=N).cumsum() + rng.normal(size=N)
    fit = perrin.fit(x, "diffusion", dt=1)
    assert not isinstance(fit.solution.problem.likelihood, Digest)
    assert fit.params["D"] == pytest.approx(5e-5, rel=0.2)


@pytest.mark.parametrize("cuts", [1, 7, 8000], ids=["one track", "long tracks", "short tracks"])
@pytest.mark.parametrize(("scale", "origin"), [(1e-15, 0), (1e12, 0), (1, 1e4), (1, 1e8)])
def test_the_fit_does_not_depend_on_units_or_origin(cuts, scale, origin):
    tracks = apart(trapped(), cuts)
    plain = perrin.fit(tracks, "trap", dt=0.1, exposure=0)
    moved = perrin.fit([scale * x + origin for x in tracks], "trap", dt=0.1, exposure=0)
    for name, power in {"rate": 0, "D": 2, "error": 1}.items():
        expected = pytest.approx(plain.params[name], abs=0.02 * plain.stderr[name])
        assert moved.params[name] / scale**power == expected


@pytest.mark.parametrize("cuts", [1, 3])
def test_a_repeated_time_and_a_lost_frame_do_not_pass_for_even_steps(cuts):
    t = np.arange(N) * 0.1
    t[5000], t[200_000:] = t[4999], t[200_000:] + 1000
    x, t = apart(trapped(), cuts), np.array_split(t, cuts)
    fit = perrin.fit(x, "trap", t=t)
    assert isinstance(fit.solution.problem.likelihood, Digest)
    true = perrin.log_likelihood(x, "trap", fit.params, t=t)
    assert fit.log_likelihood == pytest.approx(true, abs=1e-5)


def test_readings_that_repeat_exactly_are_not_made_up():
    x = np.tile(np.random.default_rng(0).normal(size=16), N // 16)
    fit = perrin.fit(x, "diffusion", dt=1, fixed={"error": 0}, exposure=0)
    assert fit.params["D"] == pytest.approx(np.mean(np.diff(x) ** 2) / 2, rel=1e-4)


def test_the_fit_does_not_depend_on_the_thread_count(monkeypatch):
    rng, fits = np.random.default_rng(0), []
    tracks = apart(rng.normal(size=1_200_000).cumsum(), 3)
    for threads in "13":
        monkeypatch.setenv("PERRIN_THREADS", threads)
        fits.append(dict(perrin.fit(tracks, "trap", dt=1).params))
    assert fits[0] == fits[1]


def test_a_cut_of_a_digest_with_other_readings_scores_those():
    quick, _, optimum = both(trapped(), "trap")
    other = both(trapped(1), "trap")[1].likelihood
    swapped = replace(quick.likelihood, readings=other.readings)
    found, true = (
        quick.on(each.uncut()).log_likelihoods(optimum.point) for each in (swapped, other)
    )
    assert found == true
