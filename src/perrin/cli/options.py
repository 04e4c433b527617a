"""Declaring options once for several commands."""

from collections.abc import Callable, Iterable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from perrin.errors import InputError

type Command = Callable[..., None]


def option(flags: str, metavar: str, text: str, **more: Any) -> Any:
    return typer.Option(*flags.split(), metavar=metavar, help=text, **more)


AsJson = Annotated[bool, typer.Option("--json", help="Print strict JSON instead of a table.")]
Report = Annotated[Path | None, option("--report", "OUT.html", "Write a report.")]
Plot = Annotated[Path | None, option("--plot", "FILE", "Draw into a PNG, PDF or SVG.")]
Output = Annotated[Path | None, option("--output -o", "TABLE", "Write a .csv or .parquet table.")]


def with_options(
    name: str, gather: Callable[..., Any], parameters: Iterable[Parameter] = ()
) -> Callable[[Command], Command]:
    """Put `gather`'s options in the place of a command's parameter, which gets its result.

    The options are `parameters`, or else those of its signature.
    """
    shared = [*parameters] or [*signature(gather).parameters.values()]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gathered(**given: Any) -> None:
            given[name] = gather(**{each.name: given.pop(each.name) for each in shared})
            command(**given)

        own = [each for each in signature(command).parameters.values() if each.name != name]
        keywords = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in (*own, *shared)]
        gathered.__signature__ = Signature(keywords)  # type: ignore[attr-defined]
        gathered.__annotations__ = {each.name: each.annotation for each in keywords}
        return gathered

    return decorate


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
