"""The options that every fitting command shares."""

import re
from typing import TYPE_CHECKING, Annotated, Any

from perrin.cli.options import option, pairs, with_options
from perrin.errors import InputError

if TYPE_CHECKING:
    from perrin.inference.posing.options import Options

_NUMBER = r"(?>[-+]?[\d.]+(?:[eE][-+]?\d+|/[\d.]+)?)"


def _fit_options(
    exposure: Annotated[
        str | None,
        option("--exposure", "TIME", "How long the shutter was open; unknown if left out."),
    ] = None,
    fix: Annotated[
        list[str] | None,
        option("--fix", "NAME=VALUE", "Hold a parameter: error=0, 'temperature=22+-1 degC'."),
    ] = None,
    start: Annotated[
        list[str] | None,
        option("--start", "NAME=VALUE", "Where to start a parameter; seldom needed."),
    ] = None,
    bound: Annotated[
        list[str] | None, option("--bound", "NAME=LOW:HIGH", "Keep a parameter within these.")
    ] = None,
    band: Annotated[
        list[str] | None,
        option("--band", "LOW:HIGH", "Fit only these frequencies: '54:70 kHz'."),
    ] = None,
    exclude: Annotated[
        list[str] | None, option("--exclude", "LOW:HIGH", "Leave out these frequencies: 49:51.")
    ] = None,
    per_track: Annotated[
        str | None, option("--per-track", "NAMES", "What each track has its own of, or 'none'.")
    ] = None,
    scheme: Annotated[
        str | None, option("--scheme", "auto|parabolic", "How a nonlinear step is approximated.")
    ] = None,
    substeps: Annotated[
        int | None, option("--substeps", "N", "Parts to a step of the parabolic scheme.")
    ] = None,
    bad_readings: Annotated[
        str | None, option("--bad-readings", "drop|keep", "What to do with stray readings.")
    ] = None,
) -> "Options":
    options: Any = {
        "exposure": exposure,
        "fixed": pairs(fix, "--fix"),
        "start": pairs(start, "--start"),
        "bounds": {name: _range(text, "--bound") for name, text in pairs(bound, "--bound").items()},
        "band": [_range(text, "--band") for text in band or ()],
        "exclude": [_range(text, "--exclude") for text in exclude or ()],
        "scheme": scheme,
        "substeps": substeps,
        "bad_readings": bad_readings,
    }
    options = {key: value for key, value in options.items() if value not in (None, {}, [])}
    if per_track is not None:
        names = per_track.replace(",", " ").split()
        options["per_track"] = [name for name in names if name.lower() != "none"]
    return options  # type: ignore[no-any-return]


takes_fit_options = with_options("options", _fit_options)
"""Replace a command's parameter `options` by the options that are `perrin.fit`'s keywords."""


def _range(text: str, flag: str) -> tuple[str | None, str | None]:
    low, colon, high = (part.strip() for part in text.partition(":"))
    if not colon:
        raise InputError(
            f"{flag} is {text!r}; write a range as LOW:HIGH, leaving an open end blank."
        )
    # In '54:70 kHz', the unit is that of both ends.
    if re.fullmatch(_NUMBER, low) and (unit := re.fullmatch(rf"{_NUMBER}(.*[^\W\d].*)", high)):
        low = f"{low} {unit[1].strip()}"
    return low or None, high or None
