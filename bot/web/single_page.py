"""Threads as one HTML page that needs no server: the console's braid, styles and keys, with the log inside.

The page holds each room as JSON, and single_page.js draws only the part that is looked at.
"""

import hashlib
import json
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bot.threads.parts import main_part, parts_of, state_label
from bot.web import braid, text
from models.errors import UnbraidError
from models.message import ThreadedMessage
from models.summary import Summary
from models.text import one_line, printable_line

MAX_MESSAGES = 500_000
PAGE_SIZE = 200
"""How many messages are drawn at a time."""
_MARGIN = 40
"""A strand runs off the end of a page if its thread speaks within so many messages beyond."""

_HERE = Path(__file__).parent
_STYLES = (_HERE / "static/frame.css", _HERE / "static/threads.css", _HERE / "embedded/single_page.css")
_SCRIPTS = (_HERE / "static/controls.js", _HERE / "embedded/single_page.js")


Summarise = Callable[[str, Sequence[ThreadedMessage]], Iterable[tuple[Sequence[ThreadedMessage], Summary]]]
"""Gives each thread with its summary, from a room's name and messages."""


def refuse_too_many(messages: int) -> None:
    if messages > MAX_MESSAGES:
        raise UnbraidError(
            f"A page holds at most {MAX_MESSAGES:,} messages, and this would have {messages:,}."
            " Give it a part of the log, or use `unbraid import` and the console."
        )


def page(rooms: Iterable[tuple[str, Sequence[ThreadedMessage]]], summarised: Summarise) -> Iterator[str]:
    """Each room is its name and its messages in order. The pieces are ASCII, so no locale can spoil them."""
    yield _frame()
    for name, messages in rooms:
        if any(each.message.text.strip() for each in messages):
            # Inside a script element, only "<" can start something that ends it.
            data = json.dumps(_room(name, messages, summarised), separators=(",", ":")).replace(
                "<", "\\u003c"
            )
            start = Markup('<script type="application/json" data-name="{}">').format(_name(name, 80))
            yield f"{_ascii(start)}{data}</script>\n"
    yield "</body>\n</html>\n"


def _frame() -> str:
    style = "".join(path.read_text("utf-8") for path in _STYLES)
    script = "".join(path.read_text("utf-8") for path in _SCRIPTS)
    script = script.encode("ascii", "backslashreplace").decode()
    templates = Environment(loader=PackageLoader("bot.web"), autoescape=True, undefined=StrictUndefined)
    html = templates.get_template("single_page.html").render(
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; img-src data:; style-src {_hash(style)}; script-src {_hash(script)}",
        logo="data:image/svg+xml;base64," + b64encode((_HERE / "static/icon.svg").read_bytes()).decode(),
        page_size=PAGE_SIZE,
        hues=" ".join(map(braid.hue, range(braid.HUES))),
    )
    return _ascii(html) + "\n"


def _room(name: str, log: Sequence[ThreadedMessage], summarised: Summarise) -> dict[str, Any]:
    """Lists stand for records, to keep the page small. `roomOf` and `strandOf` in the script unpack them."""
    messages = [each for each in log if each.message.text.strip()]
    people: dict[tuple[str, str], int] = {}
    rows, layout = [], list(_strands(messages))
    for threaded, strands in zip(messages, chain(*layout), strict=True):
        message = threaded.message
        person = people.setdefault((message.speaker, message.sender), len(people))
        packed = [32 * each.thread + 4 * each.lane + 2 * each.from_above + each.goes_on for each in strands]
        rows.append([int(message.time), person, threaded.thread, text.message_html(threaded), packed])
    row_of = {each.message.id: row for row, each in enumerate(messages)}
    summaries = [_thread(thread[0].thread, summary, row_of) for thread, summary in summarised(name, messages)]
    recoloured = [{n: hue for n, hue in braid.hues(page).items() if hue != braid.hue(n)} for page in layout]
    names = [[_name(speaker, 40), printable_line(sender)] for speaker, sender in people]
    return {"people": names, "threads": summaries, "messages": rows, "recoloured": recoloured}


def _thread(number: int, summary: Summary, rows: dict[str, int]) -> list[Any]:
    parts, main = parts_of(summary), main_part(summary)
    quotes = [
        [role, label, rows[quote.message.id], text.inline(quote.text, links=False)]
        for role, label, quote in parts
    ]
    title = text.inline(summary.title, links=False)
    return [
        number,
        title,
        summary.state,
        state_label(summary),
        summary.confident,
        quotes,
        main and [part[:2] for part in parts].index(main[:2]),
    ]


def _strands(messages: Sequence[ThreadedMessage]) -> Iterator[list[list[braid.Strand]]]:
    """For each page, the strands that pass through each of its rows."""
    for start in range(0, len(messages), PAGE_SIZE):
        first = max(start - _MARGIN, 0)
        rows = braid.strands([threaded.thread for threaded in messages[first : start + PAGE_SIZE + _MARGIN]])
        yield rows[start - first :][:PAGE_SIZE]


def _name(name: str, limit: int) -> str:
    return one_line(printable_line(name), limit)


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _ascii(html: str) -> str:
    return html.encode("ascii", "xmlcharrefreplace").decode()
