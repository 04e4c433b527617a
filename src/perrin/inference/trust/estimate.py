"""One number with what is known of it."""

import math
from dataclasses import dataclass
from typing import Any

from perrin.arguments import sigmas_for


@dataclass(frozen=True)
class Estimate:
    value: float
    stderr: float
    low: float
    """With `high`, the interval. An open side is the bound: 0, or infinite."""
    high: float
    determined: bool
    unit: str | None = None
    limit: str = ""
    """What is left to say where it is not determined: "< 3e-11", "> 2" or "any"."""
    reason: str = ""
    fixed: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON: what is infinite is null."""
        numbers = {key: finite(getattr(self, key)) for key in ("value", "stderr", "low", "high")}
        extras = {
            key: value for key in ("limit", "reason", "fixed") if (value := getattr(self, key))
        }
        return {**numbers, "determined": self.determined, "unit": self.unit, **extras}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Estimate:
        blanks = {"value": math.nan, "stderr": math.inf, "low": -math.inf, "high": math.inf}
        numbers = {
            key: blank if saved[key] is None else float(saved[key]) for key, blank in blanks.items()
        }
        return cls(**{**saved, **numbers})

    def __repr__(self) -> str:
        from perrin.report.fit_table import estimate_text

        return estimate_text(self)


def finite(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None


def within_interval(stderr: float, low: float, high: float, level: float) -> float:
    """On a plateau or a ridge the curvature misjudges the spread, which the profile knows."""
    implied = (high - low) / 2 / sigmas_for(level)
    return implied if max(stderr, implied) > 2 * min(stderr, implied) else stderr


def limit_text(low: float, high: float, is_open: Any) -> str:
    if not any(is_open):
        return ""
    return "any" if all(is_open) else f"< {high:.3g}" if is_open[0] else f"> {low:.3g}"
