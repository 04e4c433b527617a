"""What each program calls its columns. Names are in lower case, without punctuation or units."""

from dataclasses import dataclass

from perrin.data.table import Table


@dataclass(frozen=True)
class Format:
    """Each field lists names, most specific first; # stands for x, y or z."""

    name: str
    marks: str = ""
    """The columns by which the format is recognised."""
    position: str = (
        "# position# pos# #position #pos centroid# #centroid center# centre# #center #centre "
        "location# locationcenter# #coord #coordinate coord# #c #m"
    )
    single: str = "position pos displacement"
    time: str = (
        "time t positiont timestamp datetime elapsedtime timeelapsed elapsed times seconds secs "
        "sec ms milliseconds minutes hours days zeit temps tiempo date observationdate datum age"
    )
    frame: str = (
        "frame frames framenumber frameno framenum frameid frameindex frameidx slice slicen "
        "sliceno timeindex timepoint timestep"
    )
    track: str = (
        "trackid track trajectory trajectoryid traj trajid particle particleid trackn trackno "
        "tracknumber trackindex tid individuallocalidentifier"
    )
    errors: str = ""
    """Set only where the columns are standard deviations of position."""
    length_unit: str | None = None
    divides: bool = False
    """Whether one track may hold a cell and its daughters."""


GENERIC = Format("table")
FORMATS = (
    Format("TrackMate", "positionx frame", position="position#", time="positiont", divides=True),
    Format(
        "Imaris",
        "positionx unit category",
        time="",
        frame="time timeindex",
        track="trackid parent",
        divides=True,
    ),
    Format("Mosaic", "trajectory frame x m0", length_unit="px"),
    Format("trackpy", "x frame mass size", length_unit="px"),
    Format("DeepLabCut", "x y frame track likelihood", length_unit="px"),
    Format("single molecules", "x frame xerr i0", errors="#err", length_unit="px"),
    Format("single molecules", "x y xerr yerr", errors="#err"),
    Format(
        "Picasso", "x frame lpx", errors="lp#", track=f"{GENERIC.track} group", length_unit="px"
    ),
    Format("ThunderSTORM", "x frame uncertainty", errors="uncertainty"),
    Format("ThunderSTORM", "x frame uncertaintyxy", errors="uncertainty# uncertaintyxy"),
    Format("prices", "open high low close", single="adjclose close"),
    Format("prices", "open high low closelast", single="closelast"),
)
# These name a track only if their values repeat; otherwise they number the rows.
LOOSE_TRACKS = (
    "cell cellid bead beadid molecule moleculeid individual animal animalid subject object "
    "objectid trial run ticker symbol fish worm fly bird mouse bacterium walker drifter buoy id"
)
# Trackers number the tracks afresh in each of these.
RECORDINGS = (
    "movie movieid video videoid file filename fov field well dish experiment replicate recording"
)
LONGITUDE = "longitude lon long lng locationlong decimallongitude gpslongitude"
LATITUDE = "latitude lat locationlat decimallatitude gpslatitude"
TRACK_NAMES = f"{GENERIC.track} {LOOSE_TRACKS}".split()
CLOCK_NAMES = f"{GENERIC.time} {GENERIC.frame}".split()
CALENDAR = ("year", "month", "day", "hour", "minute", "second")
USUAL_NAMES = {
    *(key for axis in "xyz" for key in GENERIC.position.replace("#", axis).split()),
    *f"{GENERIC.single} {GENERIC.track} {LONGITUDE} {LATITUDE} close".split(),
    *CLOCK_NAMES,
}


def recognise(table: Table) -> Format:
    keys = set(table.keys)
    return next((each for each in FORMATS if keys.issuperset(each.marks.split())), GENERIC)
