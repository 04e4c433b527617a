"""`perrin.conditions`: one equation fitted under each condition, and how its parameters change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np

from perrin.data.convert import as_tracks
from perrin.data.tracks import Tracks, counted
from perrin.errors import ConvergenceError, InputError
from perrin.inference.cohorts.census import groups_of
from perrin.inference.cohorts.choosing import common_model
from perrin.inference.cohorts.contrasts import Sample, contrast, mean_of
from perrin.inference.cohorts.workers import results, with_progress
from perrin.inference.fitting import fit
from perrin.inference.posing.options import Options, check_options, pop_timing
from perrin.inference.trust.estimate import Estimate
from perrin.mappings import ReadOnly
from perrin.model.equation import Model
from perrin.model.roles import roles_of
from perrin.stats.samples import has_label

if TYPE_CHECKING:
    import pandas as pd

ByName = Mapping[str, Estimate]


class Unit(NamedTuple):
    """The pooled fit of one replicate, or of a condition that has none."""

    condition: Any
    replicate: Any
    n_tracks: int
    estimates: ByName


@dataclass(frozen=True, eq=False, repr=False)
class Conditions:
    """Mappings go by condition, and then by parameter."""

    model: Model
    by: str
    replicate: str | None
    reference: Any
    estimates: Mapping[Any, ByName]
    ratios: Mapping[Any, ByName]
    """To the reference, for the parameters that are positive."""
    differences: Mapping[Any, ByName]
    """From the reference, for those that may have either sign."""
    units: tuple[Unit, ...]
    warnings: tuple[str, ...]

    def to_frame(self) -> "pd.DataFrame":
        """A row for each condition's estimate, ratio or difference of each parameter."""
        import pandas as pd

        keys = ("value", "stderr", "low", "high", "determined")
        rows = [
            (condition, name, kind, *(getattr(each, key) for key in keys))
            for kind, table in self._tables.items()
            for condition, own in table.items()
            for name, each in own.items()
        ]
        return pd.DataFrame(rows, columns=["condition", "parameter", "kind", *keys])

    def to_dict(self) -> dict[str, Any]:
        def plain(estimates: ByName) -> dict[str, Any]:
            return {name: each.to_dict() for name, each in estimates.items()}

        tables = {
            f"{kind}s": {str(condition): plain(own) for condition, own in table.items()}
            for kind, table in self._tables.items()
        }
        design = {"by": self.by, "replicate": self.replicate, "reference": str(self.reference)}
        units = [
            {**unit._asdict(), "condition": str(unit.condition), "estimates": plain(unit.estimates)}
            for unit in self.units
        ]
        about = {"model": self.model.name, "equation": self.model.equation}
        return {**about, **design, **tables, "units": units, "warnings": list(self.warnings)}

    @property
    def _tables(self) -> dict[str, Mapping[Any, ByName]]:
        return {"estimate": self.estimates, "ratio": self.ratios, "difference": self.differences}

    def __repr__(self) -> str:
        from perrin.report.cohort_tables import conditions_text

        return conditions_text(self)


def conditions(
    data: Any,
    model: str | Model = "diffusion",
    *,
    by: str = "file",
    replicate: str | None = None,
    reference: Any = None,
    **options: Unpack[Options],
) -> Conditions:
    """Compare the parameters between the conditions in the column `by`, or between files.

    `replicate` is the column of movies, cells or days, whose scatter then sets the intervals. Left
    out, it is the file if every condition has several. `reference` is the condition that the others
    are compared with, by default the first in sorted order. Other keywords are `perrin.fit`'s.
    """
    check_options(options)
    executor = options.pop("executor", None)
    given, asked = pop_timing(options), label_columns(by, replicate)
    tracks = as_tracks(data, **given, **({} if isinstance(data, Tracks) else {"by": asked}))
    by, replicate = _label(tracks, by, asked), replicate and _label(tracks, replicate, asked)
    tracks, left_out = _with_labels(tracks, by, replicate)
    names = [key[0] for key in groups_of(tracks, [by])[0]]
    if len(names) < 2:
        raise InputError(f"Every track has the {by} {names[0]!r}; give two conditions or more.")
    _reference(names, reference)
    if replicate is None and "file" in tracks.labels:
        owners = [key[0] for key in groups_of(tracks, [by, "file"])[0]]
        replicate = "file" if min(map(owners.count, names)) > 1 else None
    model = common_model(model, tracks, options)

    units, warnings = _fit_units(tracks, model, [by, *filter(None, [replicate])], options, executor)
    names = list(dict.fromkeys(unit.condition for unit in units))
    reference, estimates, ratios, differences = _reference(names, reference), {}, {}, {}
    samples = {name: _samples(model, units, name, bool(replicate)) for name in names}
    for name, sample in samples.items():
        estimates[name] = ReadOnly({key: mean_of(each) for key, each in sample.items()})
        if name != reference:
            changes = {key: contrast(each, samples[reference][key]) for key, each in sample.items()}
            ratios[name] = ReadOnly({k: v for k, v in changes.items() if sample[k].is_positive})
            differences[name] = ReadOnly(
                {k: v for k, v in changes.items() if k not in ratios[name]}
            )
    tables = ReadOnly(estimates), ReadOnly(ratios), ReadOnly(differences)
    return Conditions(
        model, by, replicate, reference, *tables, tuple(units), (*left_out, *warnings)
    )


def label_columns(*names: str | None) -> list[str]:
    """Each once, and last "file", which need not be a column."""
    return sorted(dict.fromkeys(filter(None, names)), key=lambda name: name == "file")


def _reference(names: list[Any], asked: Any) -> Any:
    for name in names:
        if asked is None or str(asked) == str(name):
            return name
    raise InputError(f"No fitted condition is {asked!r}; use one of {', '.join(map(str, names))}.")


def _label(tracks: Tracks, name: str, asked: list[str]) -> str:
    """As the tracks spell it: the reader finds a column whatever its case, or by its number."""
    if name == "file" and name not in tracks.labels:
        raise InputError("There is only one file; give several, or name a column instead.")
    spelt = {label.casefold(): label for label in tracks.labels}
    spelt |= {
        key: label for key, label in zip(asked, tracks.labels, strict=False) if key.isdecimal()
    }
    return name if name in tracks.labels else spelt.get(name.casefold(), name)


def _with_labels(tracks: Tracks, *names: str | None) -> tuple[Tracks, list[str]]:
    """An empty cell is no replicate and no condition, least of all the reference."""
    warnings = []
    for name in filter(None, names):
        known = has_label(tracks.labels.get(name, np.empty(0)))
        if known.any() and not known.all():
            tracks = tracks.select(known)
            warnings.append(f"Left out {counted(int(sum(~known)), 'track')} with no {name}.")
    return tracks, warnings


def _fit_units(
    tracks: Tracks, model: Model, labels: list[str], options: Options, executor: Any
) -> tuple[list[Unit], list[str]]:
    keys, groups = groups_of(tracks, labels)
    parts = (tracks.select(groups == number) for number in range(len(keys)))
    fits = with_progress(
        "Fitting", results(partial(_fit, model, options), parts, executor), len(keys)
    )
    units, warnings, failures = [], [], []
    for key, size, found in zip(keys, np.bincount(groups).tolist(), fits, strict=True):
        title = ", ".join(map(str, key))
        if isinstance(found, Exception):
            warnings.append(f"Left out {title}: {found}")
            failures.append(type(found)(f"{title}: {found}"))
        else:
            units.append(Unit(key[0], key[1] if key[1:] else None, size, found[0]))
            warnings += [f"{title}: {text}" for text in found[1]]
    if len({unit.condition for unit in units}) < 2:
        raise failures[-1]
    return units, warnings


def _fit(
    model: Model, options: Options, tracks: Tracks
) -> tuple[ByName, Sequence[str]] | Exception:
    try:
        result = fit(tracks, model, **options)
    except (InputError, ConvergenceError) as error:
        return error
    if not result.converged:
        return ConvergenceError("The search did not converge; try a simpler model.")
    return result.estimates, result.warnings


def _samples(model: Model, units: list[Unit], name: Any, are_replicates: bool) -> dict[str, Sample]:
    """For each fitted parameter of the equation that all the units have."""
    own = [unit.estimates for unit in units if unit.condition == name]
    keys = [
        key
        for key, each in units[0].estimates.items()
        if not each.fixed
        and (key in model.parameters or key[:-2] in model.per_axis)
        and all(key in unit.estimates for unit in units)
    ]
    positive = roles_of(model).positive
    return {
        key: Sample([each[key] for each in own], key in positive, are_replicates) for key in keys
    }
