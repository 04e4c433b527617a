"""TrackMate's two XML files, as the table that its CSV export would be."""

from collections import Counter, defaultdict
from typing import IO
from xml.parsers import expat

import numpy as np
import polars as pl

from perrin.data.table import Table
from perrin.errors import InputError

_MAX_DEPTH = 64
_FIELDS = {
    "Spot": ("ID", "POSITION_X", "POSITION_Y", "POSITION_Z", "POSITION_T", "FRAME"),
    "detection": ("", "x", "y", "z", "t", "t"),
}


class _Document:
    """What matters of the elements, gathered as they stream past."""

    def __init__(self, file: IO[bytes]) -> None:
        self.settings: dict[str, dict[str, str]] = {}
        self.spots: list[list[str | None]] = []
        self.lines: list[int] = []
        self.edges: list[tuple[str, str, str]] = []
        self.shown: set[str] = set()
        self.particles, self._depth, self._track = 0, 0, ""
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._open
        self._parser.EndElementHandler = self._close
        self._parser.EntityDeclHandler = self._refuse_entity
        try:
            self._parser.ParseFile(file)
        except (expat.ExpatError, LookupError) as error:
            raise InputError(f"The XML is damaged ({error}); export it again.") from None

    def _open(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise InputError(f"The XML nests more than {_MAX_DEPTH} deep; export it again.")
        if tag in _FIELDS:
            name, *values = map(attributes.get, _FIELDS[tag])
            self.spots.append([name or str(self.particles - 1), *values])
            self.lines.append(self._parser.CurrentLineNumber)
        elif tag == "particle":
            self.particles += 1
        elif tag == "Track":
            self._track = attributes.get("TRACK_ID", "")
        elif tag == "Edge":
            self.edges.append(
                (self._track, attributes["SPOT_SOURCE_ID"], attributes["SPOT_TARGET_ID"])
            )
        elif tag == "TrackID":
            self.shown.add(attributes["TRACK_ID"])
        elif tag in ("Tracks", "Model", "FilteredTracks"):
            self.settings[tag] = attributes

    def _close(self, tag: str) -> None:
        self._depth -= 1

    def _refuse_entity(self, *declaration: object) -> None:
        raise InputError("The XML declares entities, which are never expanded; export it again.")


def read_xml(file: IO[bytes]) -> Table:
    document = _Document(file)
    if not document.spots:
        raise InputError("The XML holds no TrackMate spots; export the tracks as XML or CSV.")
    track, x, y, z, time, frame = (
        pl.Series(each, dtype=pl.String) for each in zip(*document.spots, strict=True)
    )
    notes: list[str] = []
    if document.particles:
        root = document.settings.get("Tracks", {})
        length_unit, time_unit = root.get("spaceUnits"), root.get("timeUnits")
        time = frame.cast(pl.Float64, strict=False) * float(root.get("frameInterval", 1))
        if root.get("nTracks", str(document.particles)) != str(document.particles):
            notes.append(
                f"The file declares {root['nTracks']} tracks and holds {document.particles}."
            )
    else:
        model = document.settings.get("Model", {})
        length_unit, time_unit = model.get("spatialunits"), model.get("timeunits")
        track = _branches(document, dict(zip(track, frame.cast(pl.Float64), strict=True)), notes)
    headings = ["TRACK_ID", *(f"POSITION_{axis}" for axis in "XYZT"), "FRAME"]
    units = [None, length_unit, length_unit, length_unit, time_unit, None]
    headings = [
        f"{name} ({unit})" if unit else name for name, unit in zip(headings, units, strict=True)
    ]
    return Table(
        [track, x, y, z, time, frame], headings, np.array(document.lines), "line", "XML", notes
    )


def _branches(document: _Document, frames: dict[str, float], notes: list[str]) -> pl.Series:
    """Each spot's track, cut wherever the links divide or merge."""
    hidden = {track for track, _, _ in document.edges} - document.shown
    hidden = hidden if "FilteredTracks" in document.settings else set()
    links = [
        (t, *sorted(ends, key=frames.__getitem__)) for t, *ends in document.edges if t not in hidden
    ]
    leaving, entering = Counter(link[1] for link in links), Counter(link[2] for link in links)
    before = {late: early for _, early, late in links if leaving[early] == entering[late] == 1}
    tracks = {spot: track for track, *ends in links for spot in ends}
    branches: dict[str, list[str]] = defaultdict(list)
    number: dict[str, int] = {}
    for spot in sorted(tracks, key=frames.__getitem__):
        if before.get(spot) not in number:
            branches[tracks[spot]].append(spot)
        number[spot] = number.get(before.get(spot, ""), len(branches[tracks[spot]]))
    divided = {track for track, firsts in branches.items() if len(firsts) > 1}
    if hidden:
        notes.append(f"Tracks that TrackMate's filters hide are left out: {len(hidden):,}.")
    if divided:
        notes.append(f"Tracks that divide or merge are split into branches: {len(divided):,}.")
    names = {
        s: f"{track}.{number[s]}" if track in divided else track for s, track in tracks.items()
    }
    return pl.Series([names.get(spot[0] or "") for spot in document.spots], dtype=pl.String)
