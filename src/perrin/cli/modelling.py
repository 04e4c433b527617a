"""The options that every fitting command shares."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perrin.errors import InputError

if TYPE_CHECKING:
    from perrin.inference.posing.options import Options

Command = Callable[..., None]


def option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text)


def pairs(given: Iterable[str] | None, flag: str) -> dict[str, str]:
    """NAME=VALUE arguments as a dict."""
    found = {}
    for text in given or ():
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals and value):
            raise InputError(f"{flag} is {text!r}; write it as NAME=VALUE, such as error=0.")
        if name in found:
            raise InputError(f"{flag} gives {name} twice; give it once.")
        found[name] = value
    return found


def with_options(name: str, gather: Callable[..., Any]) -> Callable[[Command], Command]:
    """Put `gather`'s options in the place of a command's parameter, which gets its result."""
    shared = inspect.signature(gather).parameters

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gathered(*first: Any, **given: Any) -> None:
            result = gather(**{key: given.pop(key) for key in shared})
            command(*first, **given, **{name: result})

        head, *rest = (p for p in inspect.signature(command).parameters.values() if p.name != name)
        keywords = [p.replace(kind=p.KEYWORD_ONLY) for p in (*rest, *shared.values())]
        gathered.__signature__ = inspect.Signature([head, *keywords])  # type: ignore[attr-defined]
        return gathered

    return decorate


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
        option("--band", "LOW:HIGH", "Fit only these frequencies: '54 kHz:70 kHz'."),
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
        options["per_track"] = [name.strip() for name in per_track.split(",") if name != "none"]
    return options  # type: ignore[no-any-return]


takes_fit_options = with_options("options", _fit_options)
"""Replace a command's parameter `options` by the options that are `perrin.fit`'s keywords."""


def _range(text: str, flag: str) -> tuple[str | None, str | None]:
    low, colon, high = (part.strip() for part in text.partition(":"))
    if not colon:
        raise InputError(
            f"{flag} is {text!r}; write a range as LOW:HIGH, leaving an open end blank."
        )
    return low or None, high or None
