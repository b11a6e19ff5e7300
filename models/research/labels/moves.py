"""Stretches of chat whose sentences are coded by the guide in README.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from models.errors import UnbraidError
from models.message import Move, Origin, Sentence, ThreadedMessage
from models.research.labels import LABELS, ReadLog, json_objects, messages_by_id

MOVES_ONLY = "moves"
"""The part in which only a stretch's last message is coded, and only for its moves."""


@dataclass(frozen=True)
class Stretch:
    """Messages in a row from one log, or one thread of it, with true threads, moves and sequences."""

    file: str
    part: str
    """train, dev, test or `MOVES_ONLY`."""
    placed: Sequence[ThreadedMessage]


def read_coded(data: Path, read_log: ReadLog, labels: Path = LABELS / "negotiation.jsonl") -> list[Stretch]:
    """Join the labels to the logs of the data folder that they point into.

    A line is `{"part", "file", "messages": [[id, thread, [start, end, move, sequence], ...], ...]}`.
    """
    log, stretches = messages_by_id(data, read_log), []
    for _, row in json_objects(labels):
        file = row["file"]
        placed, opened = [], set()
        for message_id, thread, *coded in row["messages"]:
            message = log(file).get(message_id)
            if message is None or (coded and len(message.text.rstrip()) != coded[-1][1]):
                raise UnbraidError(
                    f"Message {message_id} of {data / file} is not the one that was labelled. "
                    "Use the corpus as it was published."
                )
            sentences = []
            for start, end, move, sequence in coded:
                sentences.append(Sentence(start, end, Move(move), sequence, sequence not in opened))
                opened.add(sequence)
            placed.append(ThreadedMessage(message, thread, None, 1.0, Origin.MODEL, (), tuple(sentences)))
        stretches.append(Stretch(file, row["part"], placed))
    return stretches
