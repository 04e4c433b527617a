"""`perrin inspect`: how files are understood, before anything is fitted."""

from typing import Any

from perrin.cli.options import AsJson
from perrin.cli.output import print_json
from perrin.cli.reading import Files, takes_labelled_files
from perrin.report.digits import aligned


@takes_labelled_files
def inspect(files: Files, as_json: AsJson = False) -> None:
    """Show how files are read, and all that is left out.

    \b
    perrin inspect spots.csv
    perrin inspect run.txt --position 2 --time 3 --scale "0.11 um"
    """
    from perrin.data.overview import overview

    found = overview(files.read(quiet=True))
    if as_json:
        print_json(found)
    else:
        print(aligned(_rows(found)))


def _rows(found: dict[str, Any]) -> list[tuple[str, str]]:
    from perrin.data.tracks import listed

    length, time = (found[key] or "(unit unknown)" for key in ("length_unit", "time_unit"))
    sizes, unused = found["track_lengths"], found["unused"]
    rows = [("format", found["format"])]
    rows += [(f"{role} from", ", ".join(names)) for role, names in found["columns"].items()]
    if unused:
        rows.append(("not used", listed(unused)))
    rows += [
        ("tracks", f"{found['n_tracks']:,}"),
        ("readings", f"{found['n_points']:,}"),
        ("per track", f"{sizes['min']:,} to {sizes['max']:,}, median {sizes['median']:,.0f}"),
    ]
    for axis, span in found["axes"].items():
        name, unit = (f"log {axis}", "") if found["logged"] else (axis, length)
        rows.append((name, f"{span['min']:.6g} to {span['max']:.6g} {unit}"))
    since = f" since {found['epoch']}" if found["epoch"] else ""
    step = (
        f"{found['step']:.6g}"
        if found["step"]
        else f"uneven, median {found['median_interval']:.6g}"
    )
    rows += [
        ("t", f"{found['times']['min']:.10g} to {found['times']['max']:.10g} {time}{since}"),
        ("step", f"{step} {time}"),
        ("gaps", f"{found['gaps']:,} (missing frames: {found['missing_frames']:,})"),
        ("repeats", f"{found['repeats']:,}"),
    ]
    return rows + [("note", note) for note in found["notes"]]
