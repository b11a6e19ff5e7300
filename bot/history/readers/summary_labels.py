"""Pointer labels for summaries: a line for each thread, with its file and the ids of its messages."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from bot.history.readers import read_log
from bot.history.readers.lines import BadLine, json_objects
from models.message import Message
from models.summary.labelled import LabelledThread, TitledThread
from models.summary.values import State

T = TypeVar("T")


def read_summary_labels(labels: Path, data: Path) -> list[LabelledThread]:
    def thread(row: dict[str, Any], messages: list[Message]) -> LabelledThread:
        roles = (frozenset(row.get(role, ())) for role in ("question", "answer", "confirmation"))
        return LabelledThread(row["file"], messages, State(row["state"]), *roles)

    return _read(labels, data, thread)


def read_title_labels(labels: Path, data: Path) -> list[TitledThread]:
    """A word is given as the place of its message in the thread, and its span there."""

    def thread(row: dict[str, Any], messages: list[Message]) -> TitledThread:
        words = frozenset(messages[place].text[start:end].lower() for place, start, end in row["words"])
        return TitledThread(row["file"], messages, words)

    return _read(labels, data, thread)


def _read(labels: Path, data: Path, thread: Callable[[dict[str, Any], list[Message]], T]) -> list[T]:
    @cache
    def log(file: str) -> dict[str, Message]:
        return {message.id: message for message in read_log(data / file)}

    threads = []
    for number, row in json_objects(labels):
        try:
            threads.append(thread(row, [log(row["file"])[id_] for id_ in row["messages"]]))
        except KeyError as error:
            raise BadLine(labels, number, f"{error} is missing from the line or from its log") from error
        except (IndexError, TypeError, ValueError) as error:
            raise BadLine(labels, number, error) from error
    return threads
