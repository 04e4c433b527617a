"""`perrin fit`, `compare`, `learn` and `demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perrin.cli.cohorts import Cohort, takes_cohort
from perrin.cli.modelling import takes_fit_options
from perrin.cli.options import AsJson, option
from perrin.cli.output import print_remarks
from perrin.cli.presenting import Presentation, presents_fit
from perrin.cli.reading import Files, takes_files, takes_labelled_files
from perrin.saving import check_output

if TYPE_CHECKING:
    from perrin.inference.posing.options import Options

_MODEL_HELP = "A name, such as trap, or an equation."


@takes_labelled_files
@presents_fit
@takes_cohort
@takes_fit_options
def fit(
    files: Files,
    options: "Options",
    presentation: Presentation,
    cohort: Cohort,
    model: Annotated[str, option("--model", "MODEL", _MODEL_HELP)] = "auto",
) -> None:
    """Fit an equation, or find the one that fits best.

    \b
    perrin fit tracks.csv
    perrin fit bead.txt --dt "1 ms" --model trap --given "temperature=22 degC"
    perrin fit x.csv --model "dv = (-g*v + a*x - b*x^3)*dt + s*dB" --report out.html
    perrin fit movies/*.csv --model diffusion --each --output tracks.csv
    perrin fit all.csv --model diffusion --by treatment --replicate movie
    """
    from perrin.inference.posing.options import is_auto
    from perrin.model.named import as_model

    # A mistyped model is refused before a large file is read.
    chosen = model if is_auto(model) else as_model(model)
    cohort.fit(files, chosen, options, presentation)


@takes_files
@presents_fit
@takes_fit_options
def compare(
    files: Files,
    options: "Options",
    presentation: Presentation,
    models: Annotated[
        list[str] | None, option("--model", "MODEL", f"{_MODEL_HELP} Repeat it.")
    ] = None,
) -> None:
    """Weigh models against each other by their evidence.

    \b
    perrin compare cells.csv --model diffusion --model persistent
    perrin compare prices.csv --log --model drift --model drift+jumps --model drift+stable
    """
    from perrin.inference.comparison import compare

    comparison = compare(presentation.read(files), models or None, **options)
    presentation.show(
        comparison.best, verdict=comparison.verdict, probabilities=comparison.probabilities
    )


@takes_files
@presents_fit
@takes_fit_options
def learn(
    files: Files,
    options: "Options",
    presentation: Presentation,
    order: Annotated[int, option("--order", "1|2", "2 if the motion has inertia.")],
    degree: Annotated[int, option("--degree", "N", "The highest power to try.")] = 3,
    terms: Annotated[
        list[str] | None, option("--term", "TERM", "A term of the force to try.")
    ] = None,
    noise_terms: Annotated[
        list[str] | None, option("--noise-term", "TERM", "One of the noise's variance.")
    ] = None,
    shared: Annotated[bool, typer.Option("--shared", help="One equation for all axes.")] = False,
) -> None:
    """Choose the terms of the force and of the noise.

    \b
    perrin learn cells.csv --order 2
    perrin learn pendulum.csv --order 2 --term v --term "sin(x)" --term "v*abs(v)"
    """
    from perrin.inference.learning import learn

    basis = {"terms": terms or None, "noise_terms": noise_terms or None}
    tracks = presentation.read(files)
    presentation.show(
        learn(tracks, order=order, degree=degree, coupled=not shared, **basis, **options)
    )


def demo(
    as_json: AsJson = False,
    report: Annotated[Path, option("--report", "OUT.html", "Where to write the report.")] = Path(
        "perrin-demo.html"
    ),
) -> None:
    """Simulate a trapped bead, fit it, and write a report.

    \b
    perrin demo
    perrin demo --report bead.html
    """
    from dataclasses import replace

    from perrin.inference.fitting import fit
    from perrin.inference.simulation import simulate

    check_output(report)
    truth = {"rate": 50.0, "D": 0.2, "error": 0.005}
    print_remarks(
        [
            "Simulating a bead in a trap with rate 50/s and D 0.2 µm²/s, filmed at 200 Hz with the "
            "shutter always open. The fit is told none of this."
        ]
    )
    tracks = simulate("trap", truth, n=5000, dt="0.005 s", exposure=0.005, rng=1)
    presentation = Presentation(given=["temperature=295"], as_json=as_json, report=report)
    presentation.show(fit(replace(tracks, length_unit="µm")))
