"""What the headings of a table mean. They are compared without case, spaces or punctuation."""

import re

from asrkit.errors import AsrkitError
from asrkit.text import word_key

# The headings of each column, best first.
HEADINGS = {
    "audio": "audio audiopath audiofile audiofilepath audiofilename wav wavpath wavfile "
    "wavfilename mediafile path filepath file filename recording clip",
    "video": "video videopath videofile videofilepath videofilename",
    "text": "text transcript transcription sentence words wrd label annotation",
    "speaker": "speaker speakerid speakername spk spkid clientid talker participant",
    "id": "id utteranceid uttid utt key",
    "start": "start begin beg onset tmin xmin",
    "end": "end stop finish tmax xmax",
    "duration": "duration dur",
}
TIMES = ("start", "end", "duration")
# In seconds. ELAN writes "hh:mm:ss.ms" and "ss.msec", which count seconds for all their endings.
_UNITS = {
    **dict.fromkeys(["hhmmssms", "hhmmss", "mmss", "ssmsec"], 1.0),
    **dict.fromkeys(["milliseconds", "millis", "msecs", "msec", "ms"], 0.001),
    **dict.fromkeys(["minutes", "mins", "min"], 60.0),
    **dict.fromkeys(["seconds", "second", "secs", "sec", "s", ""], 1.0),
}
_STEMS = "|".join([*" ".join(HEADINGS[role] for role in TIMES).split(), "offset", "from", "to"])
_TIME = re.compile(
    rf"(?:t|time|seg|segment|utt|utterance|audio|clip|speech)??({_STEMS})(?:time|timestamp)?"
    rf"(?:in)?({'|'.join(_UNITS)})"
)
_LIKE_AN_EDGE = re.compile(r"start|begin|onset|offset|^end|^stop")


def plain(heading: str) -> str:
    """A heading as it is compared."""
    return re.sub(r"[\W_]", "", word_key.__wrapped__(heading))  # cells would flood its cache


def find_columns(headings: list[str], named: dict[str, str]) -> dict[str, int]:
    """The column of each role but the times, and of each role that the user has `named`."""
    keys = list(map(plain, headings))
    columns = {role: keys.index(plain(x)) for role, x in named.items() if plain(x) in keys}
    for role in (role for role in HEADINGS if role not in named and role not in TIMES):
        found = (keys.index(x) for x in HEADINGS[role].split() if x in keys)
        if (i := next((i for i in found if i not in columns.values()), None)) is not None:
            columns[role] = i
    return columns


def with_time_columns(headings: list[str], columns: dict[str, int], where: str) -> dict[str, int]:
    """`columns`, and those that are plainly a start, an end or a duration."""
    stems: dict[str, int] = {}  # ELAN gives each time in several units, and any one will do
    for i, heading in enumerate(headings):
        if i not in columns.values() and (match := _TIME.fullmatch(plain(heading))):
            stems.setdefault(match[1], i)
    times = {}
    for role in (role for role in TIMES if role not in columns):
        found = [i for stem, i in stems.items() if stem in HEADINGS[role].split()]
        if len(found) > 1:
            raise AsrkitError(
                f"{where}: {headings[found[0]]} and {headings[found[1]]} could each be the {role}. "
                f"Choose with --column {role}=HEADING."
            )
        if found:
            times[role] = found[0]
    columns = columns | times
    if "offset" in stems and "start" not in columns:
        columns["start"] = stems["offset"]
    elif "offset" in stems and "end" not in columns:
        if "onset" not in plain(start := headings[columns["start"]]):
            raise AsrkitError(
                f"{where}: beside {start}, {headings[stems['offset']]} could be a start or an end. "
                "Rename it, or pass --column end=HEADING."
            )
        columns["end"] = stems["offset"]
    elif {"from", "to"} <= stems.keys() and not columns.keys() & {"start", "end"}:
        columns |= {"start": stems["from"], "end": stems["to"]}
    return columns


def unit_of(heading: str) -> float:
    """The seconds in each unit of a column of times."""
    if match := _TIME.fullmatch(key := plain(heading)):
        return _UNITS[match[2]]
    last = plain(re.split(r"[\s_(\[/]+", heading.strip())[-1])  # of one that --column names
    return _UNITS.get(last, 0.001 if key.endswith("ms") else 1.0)


def is_like_an_edge(heading: str) -> bool:
    """Whether a heading such as start_sample speaks of where an utterance starts or ends."""
    return bool(_LIKE_AN_EDGE.search(plain(heading)))
