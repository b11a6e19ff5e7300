"""Threads as Markdown. Whatever people typed shows as they typed it, and none of it becomes markup."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo

from bot.threads.parts import parts_of, state_label
from bot.threads.views import ThreadView
from models.message import Message
from models.negotiation.sentences import Kind, split_sentences
from models.text import counted, isolated, printable, printable_line

_MARKUP = re.compile(r"[\\`*\[\]<>&|~${}^]|(?<!\S)#|(?<![^\W_])_|_(?![^\W_])|(?<==)=")
"""Inside a word, _ and # mean nothing. Some dialects give a meaning to $, {, ^ and ==."""
_ADDRESS = re.compile(r"(\bhttps?://[\w./?&=#%~+:@-]{0,2000}[\w/])", re.ASCII)
"""GitHub links an address by itself, with any backslashes in it, unless it stands in angle brackets."""
_BLOCK_START = re.compile(r"^(\d*)([-+=:.)])")
_BY_PROGRAM = "A program picked the quotes. Only an answer with ✓ was checked by a person."
_TICKS = re.compile(r"`+")


def room(name: str, views: Iterable[ThreadView], zone: tzinfo) -> Iterator[str]:
    yield f"# {_line(name)}\n\nTimes are in {_line(str(zone))}. {_BY_PROGRAM}\n\n"
    for view in views:
        yield "\n\n".join([*_summary(view, zone), *_messages(view, zone)]) + "\n\n"


def _summary(view: ThreadView, zone: tzinfo) -> Iterator[str]:
    summary, first = view.summary, datetime.fromtimestamp(view.messages[0].message.time, zone)
    yield f"## Thread {view.number}: {_line(summary.title)}"
    size = f"{counted(len(view.messages), 'message')}, {counted(len(summary.people), 'person', 'people')}"
    yield f"{state_label(summary).capitalize()} · {size} · {first:%Y-%m-%d}"
    quoted = [
        f"- **{label}** {isolated(_line(quote.message.speaker))}: {_line(quote.text)}"
        for _, label, quote in parts_of(summary)
    ]
    if quoted and (view.messages[1:] or summary.outside):
        yield "\n".join(quoted)


def _messages(view: ThreadView, zone: tzinfo) -> Iterator[str]:
    day = datetime.fromtimestamp(view.messages[0].message.time, zone).date()
    blocks = []
    for stored in view.messages:
        said, moment = stored.message, datetime.fromtimestamp(stored.message.time, zone)
        clock = f"{moment:%H:%M}" if moment.date() == day else f"{moment:%Y-%m-%d %H:%M}"
        day = moment.date()
        blocks.append(f"{clock} **{isolated(_line(said.speaker)) or '?'}**: {_body(said)}")
    # Lines end only at line feeds here, and as a quote nothing in them reaches the page around.
    yield "\n".join(f"> {line}" if line else ">" for line in "\n\n".join(blocks).split("\n"))


def _body(said: Message) -> str:
    """A message with code on lines of its own is fenced whole, which keeps its indentation."""
    text = printable(said.text).strip("\n")
    if "\n" in text and any(kind is Kind.CODE for _, _, kind in split_sentences(said.text)):
        fence = "`" * max(3, 1 + max(map(len, _TICKS.findall(text)), default=0))
        return f"\n{fence}\n{text}\n{fence}"
    return "\\\n".join(_BLOCK_START.sub(r"\1\\\2", _line(line)) for line in text.strip().split("\n"))


def _line(text: str) -> str:
    pieces = enumerate(_ADDRESS.split(printable_line(text).strip()))
    return "".join(f"<{piece}>" if at % 2 else _MARKUP.sub(r"\\\g<0>", piece) for at, piece in pieces)
