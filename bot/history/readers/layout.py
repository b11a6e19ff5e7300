"""Takes a log's day and its room from its path.

ZNC writes `libera/#build/2024-05-01.log` or `#build_20240501.log`, irssi `libera/#build.log`, WeeChat
`irc.libera.#build.weechatlog` and Ubuntu's log bot `2024/05/01/#build.txt`.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bot.history.readers.times import Dates
from models.text import storable

_YEAR_FIRST = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_./]?)(0[1-9]|1[0-2])(?:\2|[-/])([0-3]\d)(?!\d)")
_YEAR_LAST = re.compile(r"(?<!\d)\d\d[-_.]\d\d[-_.](?:19|20)\d\d(?!\d)")
_ENDINGS = re.compile(
    r"(?i)(?:\.(?:log|weechatlog|txt|raw|ascii|jsonl?|ndjson|[ct]sv|gz|bz2|xz))+(?:\.\d{1,3})?(?:\.(?:gz|bz2|xz))?$"
)
_PERIOD = re.compile(
    r"(?i)(?<![a-z\d])(?:(?:19|20)\d\d[-_.](?:0[1-9]|1[0-2])|(?:page|part)[-_ ]?\d+)(?!\d)"
    r"|(?<![^.])(?:0[1-9]|1[0-2])-[0-3]\d$"
)
_DATE_FOLDERS = re.compile(r"/(?:19|20)\d\d(?:[-_./]?[0-3]\d){0,2}(?=/|$)")
_EDGES = "-_. "


class RoomPath(NamedTuple):
    """Files whose folder and name are the same once their dates are taken out are one room."""

    folder: str
    name: str
    channel: str | None


def day_in_path(path: Path | None, dates: Dates) -> float | None:
    """The start of the day that the file's name gives, or the folders just above it."""
    if path is None:
        return None
    written = None
    if found := _YEAR_LAST.search(path.name):
        written = found[0].replace("_", "-")
    tail = "/".join(Path(os.path.abspath(path)).parts[-4:])  # noqa: PTH100, since links keep their own names.
    for found in _YEAR_FIRST.finditer(tail):
        if tail.count("/", found.end()) <= (written is None):
            written = found.expand(r"\1-\3-\4")
    with suppress(ValueError):
        midnight = dates.midnight(written) if written else None
        return None if dates.ambiguous else midnight
    return None


def place_of(path: Path, *, numbered: bool = False) -> RoomPath:
    """With `numbered`, a file name that is only a number is a page number, not the name of a room."""
    path = Path(storable(os.path.abspath(path)))  # noqa: PTH100
    stem = _ENDINGS.sub("", path.name)
    name = stem
    for pattern in (_YEAR_FIRST, _YEAR_LAST, _PERIOD):
        name = pattern.sub("", name)
    is_day = name != stem or bool(_YEAR_FIRST.fullmatch("/".join((*path.parts[-3:-1], stem))))
    if (is_day or numbered) and not any(map(str.isalpha, name)):
        name = ""
    folders = list(Path(_DATE_FOLDERS.sub("", path.parent.as_posix()) or "/").parts)
    # A downloaded file keeps the URL encoding of the channel's #.
    name = (name.strip(_EDGES) or folders.pop()).replace("%23", "#")
    channel = name[name.index("#") :] if "#" in name else None
    return RoomPath(str(Path(*folders)), name.casefold() if channel else name, channel)
