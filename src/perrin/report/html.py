"""A result as one HTML file that opens offline."""

import re
import unicodedata
from collections.abc import Mapping
from html import escape
from importlib.metadata import version
from operator import call
from os import PathLike
from typing import TYPE_CHECKING, Any

from perrin.errors import ConvergenceError, InputError
from perrin.report.page import Page, Panel, image_of
from perrin.saving import check_output, saving
from perrin.threads import in_threads

if TYPE_CHECKING:
    from perrin.inference.forecasting import Forecast
    from perrin.inference.trust.estimate import Estimate
    from perrin.mcmc.posterior import Posterior

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau phi chi "
    "psi omega"
)
_SIGNS = {"*": "\u2009", "-": "\u2212", "**": "^", ";": "<br>", "\n": "<br>", "sqrt": "√"}
_TOKEN = re.compile(
    r"(?:\*\*|\^) *([\w.]+(?![\w.(]))|(\*\*|[^\W\d]\w*|[\d.]+(?:[eE]-?\d+)?|.)", re.S
)


def write_report(
    result: Any,
    path: str | PathLike[str],
    *,
    quantities: Mapping[str, "Estimate"] | None = None,
    seed: int | None = None,
    posterior: "Posterior | None" = None,
    forecast: "Forecast | None" = None,
) -> None:
    """Of a fit, populations or a posterior. The keywords add to a fit's report.

    `seed` seeds the simulations in the plots, and is recorded.
    """
    from perrin.mcmc.posterior import Posterior
    from perrin.report.posterior_page import posterior_page, posterior_section

    if isinstance(result, Posterior):
        return write_page(posterior_page(result), path)

    from perrin.inference.cohorts.populations import Populations
    from perrin.report.fit_page import fit_page, forecast_section
    from perrin.report.populations_page import populations_page

    if isinstance(result, Populations):
        return write_page(populations_page(result), path)
    check_output(path, result.tracks.source.get("files", ()))
    # Hashing the readings and checking them each keep only one core busy.
    in_threads(call, [lambda: result.provenance, lambda: result.solution.findings])
    more = [posterior_section(posterior)] if posterior else []
    more += [forecast_section(forecast)] if forecast else []
    return write_page(fit_page(result, quantities, seed or 0, more), path)


def write_page(page: Page, path: str | PathLike[str]) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    check_output(path, page.inputs)
    loader = PackageLoader("perrin.report")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"drawn": _drawn, "typeset": _typeset}
    text = environment.get_template("report.html").render(page=page, version=version("perrin"))
    with saving(path, page.inputs) as draft:
        # A file's name need not be valid text.
        draft.write_text(text, encoding="utf-8", errors="replace")


def _drawn(panel: Panel) -> tuple[str, str]:
    """The image, or else why these data do not allow it."""
    try:
        return image_of(panel), ""
    except (InputError, ConvergenceError) as error:
        return "", str(error)


def _typeset(equation: str) -> str:
    """As HTML, with Greek letters, italics and raised powers."""

    def token(match: re.Match[str]) -> str:
        power, text = match.groups()
        if power:
            return f"<sup>{_typeset(power)}</sup>"
        if text in _GREEK.split():
            text = unicodedata.lookup(f"GREEK SMALL LETTER {text.replace('lambda', 'lamda')}")
        is_name = text.isidentifier() and not equation.startswith("(", match.end())
        return _SIGNS.get(text) or (f"<i>{escape(text)}</i>" if is_name else escape(text))

    return _TOKEN.sub(token, equation)
