"""The log-likelihood of tracks, with its gradient and information, for batches of parameters."""

import math
from collections import deque
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from perrin.arrays import Floats, Ints, read_only
from perrin.compiled.alignment import empty_aligned
from perrin.compiled.graph import WIDTH
from perrin.data.tracks import Tracks
from perrin.engine.hypotheses import hypotheses_for, with_stable_nodes
from perrin.engine.schedule import Pace, Readings
from perrin.engine.scoring import ENTRY, EXIT, SCORED, Filter, Totals, score_jobs
from perrin.engine.steps import empty_tables
from perrin.engine.system import System
from perrin.threads import in_threads, thread_count

SERIES, WARM, BEGIN, END = range(4)

# A long track is cut into pieces for the threads. Each piece's filter starts early and is checked
# to have joined the one before it, so the cuts do not show in the result.
_PIECE, _WARM_UP, _SEAM_TOLERANCE = 16384, 512, 1e-6
_WORK_FOR_THREADS, _LONG_WORK, _SLICES = 15_000, 100, 4
_LONGEST_MEMORY, _REMEMBERED = 1 << 20, 6
_NONE = np.empty((0, 0, 0))
_NO_HYPOTHESES = np.zeros((1, 1), dtype=np.int64)


class Scores(NamedTuple):
    """A row a problem. Vectors come in groups of WIDTH, each led by the one of interest."""

    log_likelihood: Floats
    """(problems, groups * WIDTH); -inf where the filter broke down."""
    gram: Floats
    """(problems, groups * WIDTH, groups * WIDTH), as `scoring.Totals` describes it."""
    squares: Floats
    """The sum of squared standardised innovations, shaped as `log_likelihood`."""
    scored: Floats
    """(problems,) numbers scored."""

    @classmethod
    def added(cls, *parts: Scores) -> Scores:
        values, *others = (sum(each[1:], each[0]) for each in zip(*parts, strict=True))
        return cls(np.where(np.isfinite(values), values, -np.inf), *others)

    def weighed(self, weights: Floats) -> Scores:
        """Summed over an axis of blocks, which follows the first."""
        shapes = ((len(part), *part.shape[2:]) for part in self)
        sums = (weights @ part.reshape(*part.shape[:2], math.prod(part.shape[2:])) for part in self)
        return Scores._make(map(np.reshape, sums, shapes, strict=True))


class Pass(NamedTuple):
    slots: Floats
    scores: Scores


class Outcomes(NamedTuple):
    """Of each piece: (problems, pieces, groups, WIDTH, ...)."""

    squares: Floats
    beliefs: Floats
    """What its filter carries at the end, along the last axis."""


@dataclass(frozen=True, eq=False)
class Likelihood:
    system: System
    readings: Readings
    pace: Pace
    pieces: Ints
    """(sets, pieces, 4). Each problem is scored on one set."""
    weight: float = 1.0
    """The worth of each number scored: below 1 where a taper makes neighbours overlap."""
    passes: deque[Pass] = field(default_factory=lambda: deque(maxlen=_REMEMBERED), init=False)
    """The latest ones with derivatives, which are too dear to repeat."""

    @classmethod
    def of(cls, system: System, tracks: Tracks, pace: Pace) -> Likelihood:
        likelihood = cls(system, readings_of(tracks), pace, np.empty((0, 0, 4), np.int64))
        # A filter never forgets what it has learnt of a per-track constant.
        return likelihood._cut(_PIECE, _WARM_UP, whole_tracks=bool(system.per_track))

    @property
    def n_sets(self) -> int:
        return len(self.pieces)

    @property
    def n_series(self) -> int:
        return len(self.readings.positions) // self.system.inputs

    @cached_property
    def n_points(self) -> int:
        return int((self.pieces[0, :, END] - self.pieces[0, :, BEGIN]).sum()) // self.n_series

    @property
    def effort(self) -> int:
        """Roughly what a reading takes, in readings of an exact filter on even steps."""
        system = self.system
        return 40 if system.n_kicks else 1 if system.is_exact and self.pace.frame else 6

    @property
    def cost(self) -> int:
        """The effort of one pass over every set."""
        return int((self.pieces[..., END] - self.pieces[..., WARM]).sum()) * self.effort

    @property
    def covered(self) -> Ints:
        """The readings that the first set scores."""
        spans = self.pieces[0, self.pieces[0, :, SERIES] == 0]
        return np.concatenate([np.arange(*span[BEGIN:]) for span in spans])

    def as_kind[Kind: Likelihood](self, kind: type[Kind], **more: Any) -> Kind:
        """The same data under a subclass, which needs these further fields."""
        return kind(self.system, self.readings, self.pace, self.pieces, self.weight, **more)

    def uncut(self) -> Likelihood:
        """With every track in one piece."""
        return self._cut(_PIECE, 0, whole_tracks=True)

    def separately(self, tracks_in_a_set: int = 1) -> Likelihood:
        """A set for each run of this many tracks."""
        edges = self.readings.starts[::tracks_in_a_set]
        return self.on_spans(edges[:-1], edges[:-1], edges[1:])

    def blocks(self, number: int) -> Likelihood:
        size = max(8, -(-self.readings.positions.shape[1] // number))
        cut = self._cut(size, _WARM_UP, whole_tracks=size >= np.diff(self.readings.starts).max())
        return self.on_spans(*cut.pieces[0, cut.pieces[0, :, SERIES] == 0, WARM:].T)

    def on_spans(self, warm: Ints, begin: Ints, end: Ints) -> Likelihood:
        """A set for each span of readings, whose filter starts at `warm`."""
        return self.on_pieces(warm[:, None], begin[:, None], end[:, None])

    def pilot(self, points: int) -> Likelihood:
        total = self.readings.positions.shape[1]
        if self.n_sets > 1 or points >= total or self.system.is_spectral:
            return self
        begins = np.arange(4)[None] * (total - points // 4) // 3
        return self.on_pieces(begins, begins, begins + points // 4)

    # A filter that breaks down leaves infinities, which end as a log-likelihood of -inf.
    @np.errstate(invalid="ignore", over="ignore")
    def score(self, slots: Floats, sets: Ints | None = None, *, gram: bool = True) -> Scores:
        """`slots` is (problems, groups, series, values, WIDTH); `sets` gives each problem's set."""
        sums, products, ledger, *_ = self._totals(slots, sets, gram)
        problems, each = len(slots), self.pieces.shape[1]
        if each > 1:
            sums, products, ledger = (
                part.reshape(problems, each, *part.shape[1:]) for part in (sums, products, ledger)
            )
            if self._has_open_seam(ledger):
                longest = int((self.pieces[0, :, END] - self.pieces[0, :, BEGIN]).max())
                return self._cut(16 * longest, longest).score(slots, sets, gram=gram)
            sums, products, ledger = sums.sum(axis=1), products.sum(axis=1), ledger.sum(axis=1)
        squares, count = sums[:, :, 0].reshape(problems, -1), ledger[:, SCORED]
        value = -0.5 * (squares + math.log(2 * math.pi) * count[:, None])
        value -= sums[:, :, 1].reshape(problems, -1)
        value[~np.isfinite(value)] = -np.inf
        scores = Scores(value * self.weight, products * self.weight, squares, count)
        if gram and problems == 1:
            self.passes.append(Pass(slots, scores))
        return scores

    def outcomes(self, slots: Floats, sets: Ints | None = None) -> Outcomes:
        totals = self._run(slots, sets, False, keeps_beliefs=True)
        shape = len(slots), self.pieces.shape[1], slots.shape[1], -1, WIDTH
        return Outcomes(totals.sums.reshape(shape)[..., 0, :], totals.beliefs.reshape(shape).mT)

    def near(self, values: Floats) -> Likelihood:
        """The quickest form of this likelihood for points near (series, values)."""
        return self

    def trace(self, values: Floats) -> Floats:
        """(series, points, channels): all that the filter reports, for (series, values)."""
        trace = np.zeros((self.n_series, self.readings.positions.shape[1], self.system.channels))
        reporting = replace(self, pace=self.pace._replace(reports_quantiles=True))
        reporting._run(in_every_lane(values), None, False, trace)
        return trace

    def final_belief(self, values: Floats, track: int) -> tuple[Floats, Floats]:
        """The state's mean and covariance in each series as a track's last shutter closes."""
        system, size = self.system, self.system.size
        begin, end = self.readings.starts[track : track + 2]
        begin = max(begin, end - _LONGEST_MEMORY)
        last = self.on_spans(*np.array([[begin], [begin], [end]]))
        carried = last.outcomes(in_every_lane(values)).beliefs[0, :, 0, 0]
        if not system.n_kicks:
            carried = np.insert(carried[:, :-1], 0, 1.0, axis=1)
        beliefs = carried.reshape(self.n_series, -1, 1 + size + size**2)
        weights, means, covariances = np.split(beliefs, [1, 1 + size], axis=-1)
        mean = (weights * means).sum(axis=1)
        apart = (means - mean[:, None])[..., None]
        covariances = covariances.reshape(*means.shape, size) + apart * apart.swapaxes(-1, -2)
        n = system.n_states
        return mean[:, :n], (weights[..., None] * covariances).sum(axis=1)[:, :n, :n]

    def _totals(self, slots: Floats, sets: Ints | None, gram: bool) -> Totals:
        """What a score adds up, which a subclass may have worked out elsewhere."""
        return self._run(slots, sets, gram)

    def _run(
        self,
        slots: Floats,
        sets: Ints | None,
        gram: bool,
        trace: Floats = _NONE,
        keeps_beliefs: bool = False,
    ) -> Totals:
        system, (problems, groups) = self.system, slots.shape[:2]
        sets = np.zeros(problems, dtype=np.int64) if sets is None else sets
        hypotheses = _NO_HYPOTHESES
        if system.n_kicks:
            hypotheses = hypotheses_for(system, slots, self.readings.errors.size > 0)
            slots = with_stable_nodes(system, slots)
        jobs, lanes = problems * self.pieces.shape[1], groups * WIDTH * gram
        products = np.zeros((jobs, lanes, lanes))
        carried = (hypotheses[-1, 0] + 1) * (system.belief_length + 1) * WIDTH
        beliefs = np.empty((jobs, groups, carried)) if keeps_beliefs else _NONE
        sums, ledger = np.zeros((jobs, groups, 2, WIDTH)), np.zeros((jobs, 3))
        totals = Totals(sums, products, ledger, trace, beliefs)
        inputs = Filter.of(system), self.readings, self.pace, hypotheses, slots, self.pieces, sets

        def work(part: int) -> None:
            first, last = jobs * part // parts, jobs * (part + 1) // parts
            memory, steps = empty_aligned(groups, carried), empty_tables(system, groups)
            memory[:] = 0
            score_jobs(*inputs, first, last, memory, steps, totals)

        length = self.pieces[0, 0, END] - self.pieces[0, 0, BEGIN]
        # A thread each while that is quick, and then more slices, which even out the load.
        worth = int(jobs * length * groups * self.effort // _WORK_FOR_THREADS)
        threads = thread_count()
        parts = min(jobs, 1 + worth, threads * (_SLICES if worth > _LONG_WORK * threads else 1))
        in_threads(work, range(parts))
        return totals

    @cached_property
    def _seams(self) -> Ints:
        """The pieces whose filter must join that of the next."""
        before, after = self.pieces[0, :-1], self.pieces[0, 1:]
        is_seam = (after[:, WARM] < after[:, BEGIN]) & (after[:, BEGIN] == before[:, END])
        return np.flatnonzero(is_seam & (self.n_sets == 1))

    def _has_open_seam(self, ledger: Floats) -> bool:
        if not (seams := self._seams).size:
            return False
        return bool(
            (abs(ledger[:, seams + 1, ENTRY] - ledger[:, seams, EXIT]) > _SEAM_TOLERANCE).any()
        )

    def _cut(self, size: int, warm_up: int, whole_tracks: bool = False) -> Likelihood:
        starts = self.readings.starts
        total = int(starts[-1])
        count = max(1, total // size)
        cuts = np.arange(count) * total // count
        track_starts = starts[np.searchsorted(starts, cuts, side="right") - 1]
        if whole_tracks:
            cuts = track_starts = np.unique(track_starts)
        begins = np.where(cuts - track_starts <= min(warm_up, size // 2), track_starts, cuts)
        warm = np.maximum(track_starts, begins - warm_up)
        return self.on_pieces(warm[None], begins[None], np.append(begins[1:], total)[None])

    def on_pieces(self, warm: Ints, begin: Ints, end: Ints) -> Likelihood:
        """Each argument is (sets, spans); every span is taken for every series."""
        pieces = np.empty((len(warm), self.n_series, warm.shape[1], 4), dtype=np.int64)
        pieces[..., SERIES] = np.arange(self.n_series)[:, None]
        for column, edges in ((WARM, warm), (BEGIN, begin), (END, end)):
            pieces[..., column] = edges[:, None]
        return replace(self, pieces=pieces.reshape(len(warm), -1, 4))


def readings_of(tracks: Tracks) -> Readings:
    errors = np.empty((0, 0)) if tracks.errors is None else tracks.errors
    times = np.empty(0) if tracks.stamps is None else tracks.stamps
    return Readings(*map(read_only, (tracks.positions, errors, times, tracks.starts)))


def in_every_lane(values: Floats) -> Floats:
    """The slots of one problem, from (series, values)."""
    return np.repeat(values[None, None, :, :, None], WIDTH, axis=-1)
