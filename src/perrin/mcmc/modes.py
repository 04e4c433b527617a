"""Finding where a density holds its mass, from any start and at any scale."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from perrin.arrays import Floats
from perrin.mcmc.bounds import have_run_away
from perrin.mcmc.target import LogDensity, Target

_STEP_LENGTHS = 2.0 ** np.array([-9, -6, -4, -2, -1, 0, 1, 2, 4, 6, 8])
_RAY_LENGTHS = 2.0 ** np.arange(1, 16)
_NEGLIGIBLE_LOG_MASS = 12.0
_MOST_MODES = 16
_MOST_MISSES = 5


@dataclass(frozen=True, eq=False)
class Mode:
    """A normal approximation, center + root @ N(0, 1), and the log density at its center."""

    center: Floats
    root: Floats
    height: float

    @cached_property
    def log_mass(self) -> float:
        return self.height + float(np.linalg.slogdet(self.root)[1])

    @cached_property
    def whitener(self) -> Floats:
        return inverse(self.root)

    def fall(self, point: Floats) -> float:
        """How far below its height the approximation is at `point`."""
        return float(np.sum((self.whitener @ (point - self.center)) ** 2) / 2)


def inverse(roots: Floats) -> Floats:
    """Matrix inverses whose accuracy does not depend on the units of the rows."""
    units = np.abs(roots).max(axis=-1, keepdims=True)
    return np.asarray(np.linalg.inv(roots / units) / units.swapaxes(-1, -2))


def find_modes(target: Target, start: Floats, root: Floats, rng: np.random.Generator) -> list[Mode]:
    """Climb from the start, then from wherever a look around hints at another hill."""
    density = target.explore
    modes = [first] if (first := _climb(density, start, root, [])) else []
    for mode in modes:
        misses = 0
        for hint, height in _hints(density, mode, rng) if mode in _weighty(modes) else ():
            if misses == _MOST_MISSES or len(modes) == _MOST_MODES:
                break
            if any(0.8 < (other.height - height) / other.fall(hint) < 1.25 for other in modes):
                continue  # The flank of a hill that is known already.
            found = _climb(density, hint, mode.root, modes)
            # Under a flat prior even the lowest endless shelf outweighs the peak that is wanted.
            if found and not have_run_away(target.bounds.constrain(found.center[:, None])[0]):
                modes.append(found)
            misses += found not in _weighty(modes)
    return _weighty(modes)


def _weighty(modes: list[Mode]) -> list[Mode]:
    floor = max(mode.log_mass for mode in modes) - _NEGLIGIBLE_LOG_MASS
    return [mode for mode in modes if mode.log_mass >= floor]


def _hints(
    density: LogDensity, mode: Mode, rng: np.random.Generator
) -> Iterator[tuple[Floats, float]]:
    """Points on rays from the mode where the log density is not concave, best first."""
    size = len(mode.center)
    # A parameter that stops mattering leaves a shelf along its own axis, which chance would miss.
    axes = mode.whitener
    rays = np.c_[rng.standard_normal((size, 2 + 6 * min(size, 4))), axes / abs(axes).max(axis=0)]
    rays *= 2 ** rng.random(rays.shape[1]) / np.linalg.norm(rays, axis=0)
    points = mode.center[:, None, None] + (mode.root @ np.c_[rays, -rays])[..., None] * _RAY_LENGTHS
    heights = density(points.reshape(size, -1)).reshape(points.shape[1:])
    drops = mode.height - heights
    # On a normal hill each doubling of the distance multiplies the drop by 4; on any concave one,
    # by at least 2; and beyond a valley, by less than 1.
    growth = np.where(np.isfinite(drops[:, 1:]), drops[:, 1:] / np.maximum(drops[:, :-1], 1), 4)
    growth = np.where(drops[:, :-1] > 1, growth, np.where(drops[:, 1:] < 0, 0, 4))
    sharpest, least = growth.argmin(axis=1), growth.min(axis=1)
    rays = np.flatnonzero(least < 3)
    # The sharpest bends are often near the mode, so they take turns with the farthest.
    by_bend, by_distance = np.argsort(least[rays]), np.lexsort((least[rays], -sharpest[rays]))
    for ray in dict.fromkeys(rays[np.c_[by_bend, by_distance].ravel()]):
        yield points[:, ray, sharpest[ray] + 1], heights[ray, sharpest[ray] + 1]


def _climb(density: LogDensity, point: Floats, root: Floats, known: list[Mode]) -> Mode | None:
    """Newton's method on differences about a standard deviation wide.

    The answer is the step with the most mass around it. In a funnel that is not the highest one.
    A climb that leads to a `known` mode answers only with a shelf or ridge that it passed.
    """
    height = float(density(point[:, None])[0])
    path: list[Mode] = []
    idle = 0
    first, second = np.triu_indices(len(point), 1)
    for _ in range(200):
        # Far from the mode, rounding would hide a unit change of the log density.
        bend = max(1.0, 1e-8 * abs(height))
        frame, up, down = _stencil(density, point, height, root * np.sqrt(bend), bend)
        bends = -(up + down)
        diagonals = frame[:, first] + frame[:, second]
        corners = density(point[:, None] + np.c_[diagonals, -diagonals]) - height
        cross = -(corners.reshape(2, -1).sum(axis=0) + bends[first] + bends[second]) / 2
        hessian = np.diag(np.where(abs(bends) > bend / 8, bends, bend))
        hessian[second, first] = np.where(np.isfinite(cross), cross, 0)
        curvatures, axes = np.linalg.eigh(hessian / bend)
        axes /= np.sqrt(bend)
        spread = frame @ axes / np.sqrt(np.maximum(abs(curvatures), 0.2))
        if not _is_regular(spread):
            break  # A ridge so long and thin that rounding cannot tell it from an endless one.
        path.append(Mode(point, spread, height))
        axes /= np.sqrt(np.maximum(abs(curvatures), 1e-8))
        root = frame @ axes
        newton = np.outer(root @ (axes.T @ (up - down) / 2), _STEP_LENGTHS)
        moves = np.c_[newton, frame[:, up.argmax()], -frame[:, down.argmax()]]
        heights = density(point[:, None] + moves)
        # A long step must not leap a valley, beyond which the walk could be endless.
        ladder = heights[: len(_STEP_LENGTHS)]
        ladder[np.maximum.accumulate(ladder < np.maximum.accumulate(ladder) - bend)] = -np.inf
        if 4 * (ladder.max() - height) > heights.max() - height:
            heights = ladder  # The stencil's own steps may leap too, so they are a last resort.
        gain = heights.max() - height
        if gain > 0:
            point, height = point + moves[:, heights.argmax()], float(heights.max())
        if any(mode.fall(point) < 3 for mode in known):
            path = [s for s in path if all(_is_surprise(s, mode) for mode in known)]
            return max(path, key=lambda mode: mode.log_mass, default=None)
        idle = idle + 1 if gain < 0.05 else 0
        if idle > 2 or (idle and curvatures[0] > 0.2):
            break
    return max(path, key=lambda mode: mode.log_mass, default=Mode(point, root, height))


def _is_surprise(step: Mode, mode: Mode) -> bool:
    """Whether a step holds some mass where the mode's approximation puts next to none."""
    unexplained = mode.fall(step.center) > 8 + 2 * (mode.height - step.height)
    return unexplained and step.log_mass > mode.log_mass - _NEGLIGIBLE_LOG_MASS / 2


def _stencil(
    density: LogDensity, point: Floats, height: float, frame: Floats, bend: float
) -> tuple[Floats, Floats, Floats]:
    """Stretch each column until the second difference along it is about `bend`.

    Returns the columns, and the change of log density a step up and a step down each of them.
    """
    size = len(point)
    stretch, short, long = np.ones(size), np.zeros(size), np.full(size, np.inf)
    kept, changes, todo = np.ones(size), np.zeros((2, size)), np.arange(size)
    for _ in range(60):
        steps = frame[:, todo] * stretch[todo]
        change = density(point[:, None] + np.c_[steps, -steps]).reshape(2, -1) - height
        change = np.where(np.isfinite(change), change, -abs(change[::-1]))  # Beside a wall.
        ratio = abs(change.sum(axis=0)) / bend
        usable = ratio < 3
        kept[todo[usable]], changes[:, todo[usable]] = stretch[todo[usable]], change[:, usable]
        short[todo[usable]], long[todo[~usable]] = stretch[todo[usable]], stretch[todo[~usable]]
        guess = stretch[todo] * np.clip(ratio**-0.5, 1e-3, 1e3)
        bracketed = (short[todo] > 0) & (long[todo] < np.inf)
        stretch[todo] = np.where(bracketed, np.sqrt(short[todo] * long[todo]), guess)
        todo = todo[~(usable & (ratio > 1 / 3)) & (long[todo] > 1.5 * short[todo])]
        if not len(todo):
            break
    kept[todo], changes[:, todo] = 1 / np.sqrt(bend), 0  # Level as far as can be seen.
    return frame * kept, changes[0], changes[1]


def _is_regular(spread: Floats) -> bool:
    balanced = spread / abs(spread).max(axis=1)[:, None]
    return bool(np.isfinite(balanced).all() and np.linalg.cond(balanced) < 1e12)
