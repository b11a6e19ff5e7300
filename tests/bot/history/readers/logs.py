"""Writes invented chat in every format, and reads files back."""

import csv
import io
import json
import tempfile
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from hypothesis import strategies as st

from bot.history.readers import read_sources
from bot.history.readers.sources import find_sources

NOON = 1714564800.0
ROOM = "5" * 24


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def native(id_, **more):
    return {"id": id_, "time": "2024-05-01T12:00:00Z", "sender": "ada", "text": "hm"} | more


def table(rows, separator="\t"):
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows(rows)
    return out.getvalue()


def row(id_, minute, text, room=ROOM):
    return [room, "org/room", f"2024-05-01T12:{minute:02}:00.000Z", "u1", "ada", id_, text]


def event(id_, second, sender="@ada:x", kind="m.room.message", **content):
    time = int(NOON + second) * 1000
    return {"type": kind, "event_id": id_, "sender": sender, "origin_server_ts": time, "content": content}


def edit(id_, second, target, text, sender="@ada:x"):
    relation = {"rel_type": "m.replace", "event_id": target}
    return event(
        id_, second, sender, body=f"* {text}", **{"m.new_content": {"body": text}, "m.relates_to": relation}
    )


def at(time, form="%Y-%m-%dT%H:%M:%SZ"):
    return datetime.fromtimestamp(time, UTC).strftime(form)


def _events(chat):
    return [event(f"${time:.0f}", time - NOON, who, body=text) for time, who, text in chat]


def _rest(chat):
    return [
        {"id": f"{time:.0f}", "text": text, "sent": at(time), "fromUser": {"username": who}, "meta": [{}]}
        for time, who, text in chat
    ]


def _irssi(chat):
    days = (at(time, "%a %b %d %Y") for time, _, _ in chat)
    return "".join(
        f"--- Day changed {day}\n{at(time, '%H:%M')} < {who}> {text}\n"
        for day, (time, who, text) in zip(days, chat, strict=True)
    )


WRITERS = {
    "native": lambda chat: lines(*(native(int(t), time=at(t), sender=w, text=x) for t, w, x in chat)),
    "events": lambda chat: lines(*_events(chat)),
    "element": lambda chat: json.dumps({"room_name": "Build", "messages": _events(chat)}, indent=2) + "\n",
    "rest": lambda chat: json.dumps(_rest(chat)) + "\n",
    "table": lambda chat: table([ROOM, "org/room", at(t), "u", w, int(t), x] for t, w, x in chat),
    "weechat": lambda chat: "".join(f"{at(t, '%Y-%m-%d %H:%M:%S')}\t{w}\t{x}\n" for t, w, x in chat),
    "ubuntu": lambda chat: "".join(f"[{at(t, '%H:%M')}] <{w}> {x}\n" for t, w, x in chat),
    "znc": lambda chat: "".join(f"[{at(t, '%H:%M:%S')}] <{w}> {x}\n" for t, w, x in chat),
    "irssi": _irssi,
    "hexchat": lambda chat: "".join(f"{at(t, '%b %d %H:%M:%S')} <{w}>\t{x}\n" for t, w, x in chat),
}
"""Each takes (time, sender, text) triples of 1 May 2024."""
DOCUMENTS = ["element", "rest"]

_TEXTS = st.text(st.characters(codec="utf-8", categories=["L", "N", "P", "S"]), min_size=1, max_size=8)
_TRAPS = st.sampled_from(['"messages": [', "[10:00] <ada> hm", '"', "},{", '{"id": 1}', "a, b; c", "\\"])
CHATS = st.lists(
    st.tuples(st.sampled_from(["ada", "bo|away", "Çy"]), _TEXTS | _TRAPS), min_size=6, max_size=9
).map(lambda said: [(NOON + 60 * place, who, text) for place, (who, text) in enumerate(said)])


def said(room):
    return [(message.time, message.sender, message.text) for message in room.messages]


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def reading_of(files, **options):
    """Reads a folder of these files, or the one file whose content is given."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "logs")
        is_one = not isinstance(files, dict)
        write(folder, {"2024-05-01.log": files} if is_one else files)
        with read_sources(
            find_sources([folder / "2024-05-01.log" if is_one else folder]), **options
        ) as reading:
            reading.rooms = [replace(room, messages=list(room.messages)) for room in reading.rooms]
        return reading
