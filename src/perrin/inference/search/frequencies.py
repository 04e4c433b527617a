"""Where to look for the frequency inside a sine or cosine."""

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
    problem: Problem, name: str, point: Floats, bases: Floats
) -> tuple[Floats, int]:
    """Starts for each likely frequency, and how many readings it takes to tell them apart."""
    if roles_of(problem.system.model).frequencies[name].has(TIME):
        lines, power = _lines(problem, point)
        # A squared sine shows at twice its frequency.
        angular = np.append(lines, lines[:2] / 2)
        needed = int(problem.tracks.n_points * _CLEAR_POWER / power)
    else:
        width = np.nanstd(problem.tracks.positions, axis=1).max()
        angular, needed, bases = np.geomspace(0.3, 60, 70) / width, 0, bases[:2]
    return _tuned(problem, name, bases, angular), needed


def neighbouring_aliases(problem: Problem, name: str, point: Floats) -> Floats:
    """Far from t = 0, frequencies that differ by whole turns since then fit nearly alike."""
    roles, times = roles_of(problem.system.model), problem.tracks.times
    duration, farthest = np.ptp(times), abs(times).max()
    if roles.phases or not roles.frequencies[name].has(TIME) or farthest < 2 * duration:
        return point[None]
    count = min(_MOST_ALIASES, int(4 * farthest / duration))
    centre = _angular_frequency(problem, name, point)
    return _tuned(problem, name, point[None], centre + np.linspace(-2, 2, count) / duration)


def canonical_phases(problem: Problem, point: Floats) -> Floats:
    """The same wave with a positive amplitude and a phase between -pi and pi."""
    model, naming, coordinates = problem.system.model, problem.naming, problem.coordinates
    roles, point = roles_of(model), point.copy()
    for phase in roles.phases:
        index, symbol = naming.index(phase), se.Symbol(phase)
        if not problem.free[index] or np.isfinite(coordinates.lower[0, index]):
            continue
        values = coordinates.value(point)
        for name in roles.coefficients:
            flip = {symbol: symbol + se.pi, se.Symbol(name): -se.Symbol(name)}
            i = naming.index(name)
            is_symmetry = all(e.subs(flip) == e for e in model.expressions())
            if is_symmetry and values[i] < 0 and np.isinf(coordinates.upper[0, i]):
                point[i], values[index] = -point[i], values[index] + np.pi
        if all(e.subs({symbol: symbol + 2 * se.pi}) == e for e in model.expressions()):
            point[index] = coordinates.locate(index, (values[index] + np.pi) % (2 * np.pi) - np.pi)[
                0
            ]
    return point


def _angular_frequency(problem: Problem, name: str, point: Floats) -> float:
    model = problem.system.model
    term = roles_of(model).frequencies[name]
    variable = next(s for s in (TIME, *model.states) if term.has(s))
    values = dict(zip(problem.system.symbols, problem.slots(point)[0], strict=True))
    values |= dict.fromkeys((TIME, *model.states), 1.0)
    return abs(float(evaluate(derivative(term, variable), values)))


def _tuned(problem: Problem, name: str, bases: Floats, angular: Floats) -> Floats:
    """Every base at every frequency and at two phases. The parameter may as well be a period."""
    index, angular = problem.naming.index(name), angular[angular > 0]
    here, there = (
        np.log(_angular_frequency(problem, name, bases[0] + shift * np.eye(bases.shape[1])[index]))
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
    tracks, step = problem.tracks, problem.recording.steps[2]
    z, predicted, _ = innovations(problem, point)
    steps = np.nan_to_num(np.diff(tracks.positions, prepend=np.nan)) * (z != 0)
    centred = np.nan_to_num(predicted - np.nanmean(predicted, axis=1, keepdims=True))
    step = step if tracks.step else step / 4
    frames = np.rint((tracks.times - tracks.times.min()) / step).astype(np.int64)
    inside = frames < _LONGEST_FFT // _PADDING
    length = 1 << int(np.log2(_PADDING * (frames[inside].max() + 1)) + 0.5)
    lines, clearest = [], 1.0
    # A strong drive is taken for a resonance and leaves the innovations, but not the steps.
    for signal in (z, steps, z * centred, z * z):
        signal = (signal - signal.mean(axis=1, keepdims=True))[:, inside]
        power = sum(abs(np.fft.rfft(np.bincount(frames[inside], s), length)) ** 2 for s in signal)
        power = power / np.sum(signal**2)
        if not tracks.step:
            power[length // 4 :] = 0
        clearest = max(clearest, power.max())
        for _ in range(_LINES_PER_SIGNAL):
            peak = 1 + int(np.argmax(power[1:-1]))
            left, middle, right = power[peak - 1 : peak + 2]
            offset = (right - left) / (2 * (2 * middle - left - right)) if middle > left else 0.0
            lines.append(2 * np.pi * (peak + np.clip(offset, -0.5, 0.5)) / (length * step))
            power[max(0, peak - 2 * _PADDING) : peak + 2 * _PADDING] = 0
    return np.array(lines), clearest
