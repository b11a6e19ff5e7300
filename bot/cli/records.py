"""Messages and threads as JSON Lines. The output is ASCII, so it is safe in any terminal and locale."""

import json
from collections.abc import Mapping, Sequence
from math import floor
from typing import TYPE_CHECKING

from models.message import ThreadedMessage
from models.negotiation.authority import authorities

if TYPE_CHECKING:
    from models.summary import Quote, Summary

_encode = json.JSONEncoder(check_circular=False).encode


def message_line(threaded: ThreadedMessage, room: str | None = None) -> str:
    text = threaded.message.text
    record = {
        "id": threaded.message.id,
        "thread": threaded.thread,
        "parent": threaded.parent,
        "confidence": round(float(threaded.confidence), 3),
        "sentences": [
            {
                "text": text[sentence.start : sentence.end],
                "move": sentence.move,
                "sequence": sentence.sequence,
            }
            for sentence in threaded.sentences
        ],
    }
    return _line(record, room)


def thread_line(thread: Sequence[ThreadedMessage], summary: "Summary", room: str | None = None) -> str:
    # Imported here, so that `--format jsonl` never waits for the database's libraries.
    from bot.replies.builder import summary_text

    # This is rounded down below, so that a possible answer with 0.7996 is not printed with 0.8.
    confidence = summary.answer_confidence
    record = {
        "thread": thread[0].thread,
        "title": summary.title,
        "state": summary.state,
        "summary": summary_text(thread, summary),
        "tracked": summary.tracked.text if summary.tracked else None,
        "question": _id(summary.question),
        "answer": _id(summary.answer),
        "answers": [answer.message.id for answer in summary.answers],
        "answer_confidence": None if confidence is None else floor(confidence * 1000 + 1e-9) / 1000,
        "checked": summary.checked,
        "outcome": _id(summary.outcome),
        "points": [point.message.id for point in summary.points],
        "people": summary.people,
        "authoritativeness": {
            sender: round(authority.authoritativeness, 3) for sender, authority in authorities(thread).items()
        },
        "links": [link.text for link in summary.links],
        "messages": [threaded.message.id for threaded in thread],
    }
    return _line(record, room)


def _line(record: Mapping[str, object], room: str | None) -> str:
    return _encode(record if room is None else {**record, "room": room}) + "\n"


def _id(quote: "Quote | None") -> str | None:
    return quote.message.id if quote else None
