"""What the report of a fit says and shows."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from perrin.data.tracks import counted
from perrin.errors import InputError
from perrin.model.symbols import TIME
from perrin.report.excerpts import COPIES, Specimen
from perrin.report.fit_plots import KINDS, plot_profile
from perrin.report.fit_table import estimate_rows, ranking_rows
from perrin.report.force_plots import felt_states
from perrin.report.labels import without_folders
from perrin.report.page import Page, Panel, Section, record_of, source_of
from perrin.report.path_plots import MOST_TRACKS, name_of_longest, plot_forecast

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from perrin.inference.forecasting import Forecast
    from perrin.inference.result import Fit
    from perrin.inference.trust.estimate import Estimate

_MOST_PROFILES, _PROFILE_POINTS = 6, 21
# Each point of a profile is a fit of its own, so large data get fewer.
_PROFILE_WORK = 25_000_000
_LONG_RECORD, _POINTS_IF_LONG = 1_000_000, 9

_CAPTIONS = {
    "plane": ("In the plane", "The first two axes, for up to about 10,000 readings."),
    "velocity": ("Hidden velocity", "Inferred along the same stretch, with its 95% band."),
    "msd": ("Mean squared displacement (MSD)", "Over all pairs of readings, summed over axes."),
    "spectrum": ("Power spectrum", "One-sided, summed over axes."),
    "autocorrelation": ("Autocorrelation", "Of the position about each track's mean."),
    "velocity_autocorrelation": ("Velocity autocorrelation", "From single steps."),
    "steps": ("Step histogram", "From each reading to the next, all axes pooled."),
    "positions": ("Position histogram", "Where the motion spends its time."),
    "potential": ("Potential", "Minus the integral of the force."),
    "noise": ("Noise", "Half the square of the dB term."),
    "residuals": ("Distribution", "Ends that bend away mean tails that the model lacks."),
    "residual_correlation": ("Memory", "A pattern means a time scale that the model lacks."),
    "residual_variance": ("Steadiness", "A trend or bursts mean that the noise changes."),
}


def fit_page(
    fit: "Fit", quantities: Mapping[str, "Estimate"] | None, seed: int, more: list[Section]
) -> Page:
    specimen, provenance, model = Specimen(fit, seed), fit.provenance, fit.model
    derived = fit.quantities if quantities is None else quantities
    tables = [estimate_rows("parameter", fit.estimates), estimate_rows("derived", derived)]
    files = provenance["input"]["files"]
    ranking = "Probabilities assume that one of these models is right, and equal odds beforehand."
    sections = [
        Section("Parameters", tables=tables),
        Section("Model ranking", ranking, [ranking_rows(fit)]),
        _track(specimen),
        _against_model(specimen),
        _forces(specimen),
        _residuals(specimen),
        _profiles(fit),
    ]
    record = record_of(provenance["options"], **provenance["input"])
    name = "A Langevin equation" if model.name == model.equation else f"The {model.name} model"
    return Page(
        title=f"{name} fitted to {source_of(files)}",
        subtitle=str(fit.tracks),
        verdict=_verdict(fit),
        converged=fit.converged,
        sections=sections + more,
        methods=_methods(fit),
        equation=model.equation,
        warnings=fit.warnings,
        notes=[without_folders(note, fit.tracks) for note in fit.notes[bool(fit.comparison) :]],
        record={"Equation": model.equation, "Seed": str(seed), **record},
        inputs=files,
    )


def forecast_section(forecast: "Forecast") -> Section:
    caption = f"The next {counted(len(forecast.t), 'reading')}."
    panels = [
        Panel(f"Forecast of {axis}", caption, partial(plot_forecast, forecast, axis))
        for axis in forecast.design.axes
    ]
    text = "The bands allow for the noise, the measurement error and the parameters' uncertainty."
    return Section("Forecast", text, panels=panels)


def _undetermined(fit: "Fit") -> list[str]:
    return [name for name, estimate in fit.estimates.items() if not estimate.determined]


def _verdict(fit: "Fit") -> str:
    if not fit.converged:
        return "The fit did not converge, so none of these numbers can be trusted."
    loose = [name for name in _undetermined(fit) if name in fit.model.parameters]
    found = f"leaves {', '.join(loose)} undetermined" if loose else "determines the equation"
    checks = "raises no warning"
    if fit.warnings:
        checks = f"comes with {counted(len(fit.warnings), 'warning')}"
    sentence = f"The fit converged, {found} and {checks}."
    return f"{fit.comparison.verdict} {sentence}" if fit.comparison else sentence


def _panel(
    specimen: Specimen, kind: str, *names: str, words: tuple[str, str] | None = None
) -> Panel:
    return Panel(*(words or _CAPTIONS[kind]), partial(KINDS[kind], specimen, *names))


def _track(specimen: Specimen) -> Section:
    tracks, order = specimen.fit.tracks, specimen.fit.model.order
    shown = "The whole record" if tracks.n_tracks == 1 else "Each track in its own colour"
    shown = f"The {MOST_TRACKS} longest tracks" if tracks.n_tracks > MOST_TRACKS else shown
    stretch = "the record" if tracks.n_tracks == 1 else name_of_longest(tracks)
    path = f"The start of {stretch}, and the position behind it with its 95% band."
    panels = [_panel(specimen, "data", words=("Readings", f"{shown}."))]
    panels += [_panel(specimen, "plane")] * (tracks.dims > 1)
    # Within a band the model does not claim to describe the readings themselves.
    if specimen.fit.frequencies is None:
        panels += [_panel(specimen, "path", words=("Smoothed path", path))]
        panels += [_panel(specimen, "velocity")] * (order == 2)
    return Section("The track" if tracks.n_tracks == 1 else "The tracks", panels=panels)


def _against_model(specimen: Specimen) -> Section:
    fit, data = specimen.fit, specimen.data
    is_confined = any(name in fit.model.axes for name in felt_states(fit.model, fit.model.drift))
    kinds = ["msd", "spectrum", *["autocorrelation"] * is_confined]
    kinds += ["velocity_autocorrelation"] * (not is_confined or fit.model.order == 2)
    kinds += ["steps", *["positions"] * is_confined]
    text = (
        f"The model's line is the median, and its band the range, of {COPIES} experiments "
        "simulated from the fit at the data's own times. If the model is right, about 95% of "
        "points lie within the band, though neighbours stray together."
    )
    if not specimen.replicas:
        text = (
            "Simulations of the fitted equation overflow or leave its domain: only data are shown."
        )
    if fit.frequencies is not None:
        kinds, text = ["spectrum"], f"{text} The model describes only the fitted frequencies."
    if data is not fit.tracks:
        text += f" These plots use {data.n_points:,} of the {fit.tracks.n_points:,} readings."
    return Section("Data against model", text, panels=[_panel(specimen, kind) for kind in kinds])


def _forces(specimen: Specimen) -> Section:
    model = specimen.fit.model
    states = felt_states(model, model.drift)
    states += ["t"] * any(TIME in force.free_symbols for force in model.drift)
    caption = "The dt term of the equation."
    panels = [_panel(specimen, "force", s, words=(f"Force against {s}", caption)) for s in states]
    panels += [_panel(specimen, "potential")] * (model.axes == ("x",) and "x" in states)
    panels += [_panel(specimen, "noise", state) for state in felt_states(model, model.noise)]
    text = "Over the range that the data visit"
    text += ", and in time over the start of the record." if "t" in states else "."
    if len(states) > 1 or len(model.axes) > 1:
        text += " What is not varied is held still: positions at their means, the rest at 0."
    return Section("Force and potential", text, panels=panels)


def _residuals(specimen: Specimen) -> Section:
    kinds = ["residuals", "residual_correlation", "residual_variance"]
    subject = "reading's distance from its prediction"
    if specimen.fit.frequencies is not None:
        kinds, subject = kinds[::2], "Fourier coefficient"
    text = (
        f"Each {subject}, in units of the predicted scatter. If the model is right these are white "
        "Gaussian noise, and about 95% of points lie within the grey bands."
    )
    return Section("Residual checks", text, panels=[_panel(specimen, kind) for kind in kinds])


def _profiles(fit: "Fit") -> Section:
    names = _undetermined(fit)[:_MOST_PROFILES]
    profiled = fit.solution.summit.problem()
    points = _PROFILE_WORK // (profiled.likelihood.cost * max(len(names), 1))
    if fit.tracks.n_points > _LONG_RECORD:
        # The valley is then so narrow that each point takes a long climb.
        points = min(points, _POINTS_IF_LONG)
    if {*names} <= {"error", "exposure"} and profiled.trusts_blur:
        points = _PROFILE_POINTS

    def draw(name: str, ax: "Axes") -> None:
        if points < 2:
            raise InputError(f'It is slow on so many readings; call fit.plot("profile", "{name}").')
        plot_profile(fit.profile(name, min(max(points, 3), _PROFILE_POINTS)), ax=ax)

    panels = [
        Panel(f"Profile of {name}", f"{reason[:1].upper()}{reason[1:]}.", partial(draw, name))
        for name in names
        for reason in [fit.estimates[name].reason or "not determined"]
    ]
    text = (
        "The likelihood against each such parameter, with all the others at their best. The dashes "
        "mark the usual 95% limit; few data or a failed check widen the interval beyond it."
    )
    return Section("What is not determined", text, panels=panels)


def _methods(fit: "Fit") -> str:
    model, options = fit.model, fit.options
    if fit.frequencies is not None:
        likelihood = f"Whittle's likelihood of {len(fit.frequencies):,} frequencies"
    elif options.get("scheme") == "parabolic":
        likelihood = (
            "the likelihood of a Kalman filter that holds the force constant over a substep"
        )
    elif model.kicks:
        likelihood = "the likelihood of a Gaussian-sum filter"
    elif model.is_linear and not model.is_driven:
        likelihood = "the exact likelihood, computed with a Kalman filter"
    else:
        likelihood = "the likelihood of a Kalman filter with Gaussian moment closure"
    priors = ", weighted by the given priors" if options.get("priors") else ""
    peak = fit.solution.foreseen_log_likelihood
    shown = f"about {peak:.0f}" if fit.solution.problem.is_grainy else f"{peak:.2f}"
    return (
        f"The equation, read in Itô's convention, was fitted to {fit.tracks} with Perrin "
        f"{fit.provenance['perrin_version']} by maximising {likelihood}{priors}. Each reading was "
        "modelled as the position averaged over the exposure, plus Gaussian measurement error. "
        "Estimates are given with one standard error and a 95% profile-likelihood interval. "
        f"The log-likelihood is {shown}."
    )
