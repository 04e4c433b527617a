"""Where to look for the frequency inside a sine or cosine."""

from typing import Any

import numpy as np
import symengine as se

from perrin.arrays import Floats
from perrin.inference.posing.problem import Problem
from perrin.inference.search.innovations import innovations
from perrin.model.roles import roles_of
from perrin.model.symbols import TIME, derivative, evaluate

_LINES_PER_SIGNAL = 2
_PADDING, _LONGEST_FFT = 4, 1 << 23
_CLEAR_POWER = 100
_MOST_ALIASES = 1000


def frequency_candidates(
    problem: Problem, name: str, point: Floats, fresh: Floats
) -> tuple[list[Floats], int]:
    """Groups of starts at each likely frequency, and how many readings tell them apart.

    `point` is a fit that lacks the wave, and may have mimicked it; the `fresh` starts have not.
    """
    roles = roles_of(problem.system.model)
    if not roles.frequencies[name].has(TIME):
        width = np.nanstd(problem.tracks.positions, axis=1).max()
        lines = np.append(np.geomspace(0.3, 10, 12) / width, _spatial_lines(problem, point))
        return [_tuned(problem, name, base[None], lines) for base in (point, fresh[0])], 0
    lines, power = _lines(problem, point)
    # A squared sine shows at twice its frequency.
    lines = np.append(lines, lines[:1] / 2)
    # Far from t = 0 the least error in a frequency is a quarter turn of phase.
    turns = np.array([0] if roles.phases else [0, np.pi / 2 / abs(problem.tracks.times).max()])
    tuned = [
        _tuned(problem, name, bases, np.add.outer(tried, turns).ravel())
        for bases, tried in ((point[None], lines), (fresh, lines[[0, _LINES_PER_SIGNAL]]))
    ]
    return tuned, int(problem.tracks.n_points * _CLEAR_POWER / power)


def neighbouring_aliases(problem: Problem, name: str, point: Floats) -> Floats:
    """Far from t = 0, frequencies that differ by whole turns since then fit nearly alike."""
    roles, times = roles_of(problem.system.model), problem.tracks.times
    duration, farthest = np.ptp(times), abs(times).max()
    if roles.phases or not roles.frequencies[name].has(TIME) or farthest < 2 * duration:
        return point[None]
    count = min(_MOST_ALIASES, int(4 * farthest / duration))
    centre = angular_frequency(problem, name, point)
    return _tuned(problem, name, point[None], centre + np.linspace(-2, 2, count) / duration)


def canonical_phases(problem: Problem, point: Floats) -> Floats:
    """The same wave with a positive amplitude and a phase between -pi and pi."""
    model, naming, coordinates = problem.system.model, problem.naming, problem.coordinates
    roles, point = roles_of(model), point.copy()
    may_move = problem.free & ~coordinates.is_bounded
    may_move[list(problem.priors)] = False
    for phase in roles.phases:
        index, symbol = naming.index(phase), se.Symbol(phase)
        if not may_move[index]:
            continue
        values = coordinates.value(point)
        for name in roles.coefficients:
            flip = {symbol: symbol + se.pi, se.Symbol(name): -se.Symbol(name)}
            i = naming.index(name)
            is_symmetry = all(e.subs(flip) == e for e in model.expressions())
            if is_symmetry and values[i] < 0 and may_move[i]:
                point[i], values[index] = -point[i], values[index] + np.pi
        if all(e.subs({symbol: symbol + 2 * se.pi}) == e for e in model.expressions()):
            wrapped = (values[index] + np.pi) % (2 * np.pi) - np.pi
            point[index] = coordinates.locate(index, wrapped)[0]
    return point


def angular_frequency(problem: Problem, name: str, point: Floats) -> float:
    model = problem.system.model
    term = roles_of(model).frequencies[name]
    variable = next(s for s in (TIME, *model.states) if term.has(s))
    values = problem.system.by_symbol(problem.slots(point)[0])
    values |= dict.fromkeys((TIME, *model.states), 1.0)
    return abs(float(evaluate(derivative(term, variable), values)))


def _tuned(problem: Problem, name: str, bases: Floats, angular: Floats) -> Floats:
    """Every base at every frequency and at two phases. The parameter may as well be a period."""
    index, angular = problem.naming.index(name), angular[angular > 0]
    here, there = (
        np.log(angular_frequency(problem, name, bases[0] + shift * np.eye(bases.shape[1])[index]))
        for shift in (0, 1)
    )
    points = bases.repeat(len(angular), axis=0)
    points[:, index] = np.tile(
        bases[0, index] + (np.log(angular) - here) / (there - here), len(bases)
    )
    for phase in roles_of(problem.system.model).phases:
        if problem.free[i := problem.naming.index(phase)]:
            points = np.concatenate([points, points + 1.5 * np.eye(points.shape[1])[i]])
    return points


def _lines(problem: Problem, point: Floats) -> tuple[Floats, float]:
    """The strongest lines in whatever a drive can act on, and the power of the clearest."""
    tracks, step = problem.tracks, problem.recording.steps.median
    z, predicted, *_ = innovations(problem, point)
    steps = np.nan_to_num(np.diff(tracks.positions, prepend=np.nan)) * (z != 0)
    centred = np.nan_to_num(predicted - np.nanmean(predicted, axis=1, keepdims=True))
    # A strong drive is taken for a resonance and leaves the innovations, but not the steps.
    found = [
        peaks(np.broadcast_to(tracks.times, z.shape), signal, step if tracks.step else step / 2)
        for signal in (z, steps, z * centred, z * z)
    ]
    return np.concatenate([lines for lines, _ in found]), max(power for _, power in found)


def _spatial_lines(problem: Problem, point: Floats) -> Floats:
    z, predicted, spread, _ = innovations(problem, point)
    places = np.where(z != 0, predicted, np.nanmin(predicted))
    spacing = float(np.median(spread[z != 0])) / 2
    return peaks(places, z, spacing)[0]


def peaks(places: Floats, signal: Floats, spacing: float) -> tuple[Floats, float]:
    """The highest peaks of a periodogram, in radians, and the power of the first over the mean."""
    bins = np.rint((places - places.min()) / spacing).astype(np.int64)
    signal = (signal - signal.mean(axis=1, keepdims=True)) * (bins < _LONGEST_FFT // _PADDING)
    bins %= _LONGEST_FFT // _PADDING
    length = 1 << max(6, int(np.log2(_PADDING * (bins.max() + 1)) + 0.5))
    spectra = (np.fft.rfft(np.bincount(*row), length) for row in zip(bins, signal, strict=True))
    power: Any = sum(abs(spectrum) ** 2 for spectrum in spectra) / np.sum(signal**2)
    lines, highest = [], float(power.max())
    for _ in range(_LINES_PER_SIGNAL):
        peak = 1 + int(np.argmax(power[1:-1]))
        left, middle, right = np.sqrt(power[peak - 1 : peak + 2])
        offset = (right - left) / (2 * (2 * middle - left - right)) if middle > left else 0.0
        lines.append(2 * np.pi * (peak + np.clip(offset, -0.5, 0.5)) / (length * spacing))
        power[max(0, peak - 2 * _PADDING) : peak + 2 * _PADDING] = 0
    return np.array(lines), max(1.0, highest)
