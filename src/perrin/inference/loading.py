"""Fits restored from their JSON."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from perrin.errors import InputError
from perrin.inference.fitted import FORMAT_VERSION, Design, Ending, Fitted, Spread
from perrin.inference.trust.estimate import Estimate
from perrin.inference.trust.intervals import LEVEL
from perrin.mappings import ReadOnly
from perrin.model.named import restore_model

MAX_BYTES = 50_000_000

_REBUILT = {
    "format_version",
    "model",
    "equation",
    "converged",
    "params",
    "derived",
    *Design._fields,
}
_REBUILT |= {"log_likelihood", "log_evidence", "warnings", "notes", "spread", "ending"}


@dataclass(frozen=True, eq=False, repr=False)
class SavedFit(Fitted):
    """A fit without its data: it prints, simulates and forecasts."""

    saved: Mapping[str, Any]

    @property
    def estimates(self) -> Mapping[str, Estimate]:
        return _estimates(self.saved["params"])

    @property
    def quantities(self) -> Mapping[str, Estimate]:
        return _estimates(self.saved["derived"])

    @property
    def log_likelihood(self) -> float:
        return _logarithm(self.saved["log_likelihood"])

    @property
    def log_evidence(self) -> float:
        return _logarithm(self.saved["log_evidence"])

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self.saved["warnings"])

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self.saved["notes"])

    @property
    def provenance(self) -> Mapping[str, Any]:
        return {key: value for key, value in self.saved.items() if key not in _REBUILT}

    @property
    def spread(self) -> Spread:
        saved = self.saved["spread"]
        names = tuple(saved["names"])
        covariance = np.array(saved["covariance"], float).reshape(len(names), len(names))
        bounds = {name: (low, high) for name, (low, high) in saved.get("bounds", {}).items()}
        return Spread(names, covariance, bounds)

    def estimate(self, name: str, level: float = LEVEL) -> Estimate:
        known = {**self.quantities, **self.estimates}
        if name not in known or level != LEVEL:
            raise InputError(
                f"A saved fit holds the 95% intervals of {', '.join(known)}; fit again."
            )
        return known[name]

    def ending(self, track: int = -1) -> Ending:
        if track not in (-1, self.design.n_tracks - 1):
            raise InputError("A saved fit knows only how its last track ended; fit the data again.")
        saved = self.saved["ending"]
        moments = (np.array(saved[key], dtype=float) for key in ("mean", "covariance"))
        return Ending(float(saved["time"]), next(moments), next(moments), tuple(saved["per_track"]))


def load(source: str | PathLike[str] | Mapping[str, Any]) -> SavedFit:
    """Restore a fit from `fit.save`, `fit.to_dict` or the output of `perrin fit --json`."""
    remedy = "save one with `perrin fit --json` or `fit.save`"
    try:
        saved = source if isinstance(source, Mapping) else _read(Path(source))
        if (found := saved["format_version"]) > FORMAT_VERSION:
            raise InputError(f"The fit was saved in format {found}, by a later Perrin; upgrade.")
        estimates = _estimates(saved["params"])
        counts = int(saved["n_tracks"]), int(saved["n_points"])
        rest = [saved[key] for key in Design._fields[4:-1]] + [float(saved.get("own_error", 0))]
        design = Design(*counts, tuple(saved["axes"]), float(saved["step"]), *rest)
        restored = SavedFit(
            restore_model(saved["model"], saved["equation"]),
            ReadOnly({name: each.value for name, each in estimates.items()}),
            ReadOnly({name: each.stderr for name, each in estimates.items()}),
            bool(saved["converged"]),
            design,
            saved,
        )
        restored.to_dict()
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}; check the path.") from error
    except KeyError as error:
        raise InputError(f"This is no saved fit, as it lacks {error}; {remedy}.") from error
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"This is no saved fit ({error}); {remedy}.") from error
    return restored


def _read(path: Path) -> Any:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES:,} bytes")
    return json.loads(path.read_bytes())


def _estimates(saved: Mapping[str, Any]) -> Mapping[str, Estimate]:
    return ReadOnly({name: Estimate.from_dict(each) for name, each in saved.items()})


def _logarithm(saved: float | None) -> float:
    return -math.inf if saved is None else float(saved)
