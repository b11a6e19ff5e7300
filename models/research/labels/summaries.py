"""Threads with labels for their summaries: a line for each thread, with its file and its messages' ids."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from models.errors import UnbraidError
from models.message import Message, Origin, ThreadedMessage
from models.research.labels import BadLine, ReadLog, json_objects, messages_by_id
from models.summary.values import Category, State, TitleSpan


@dataclass(frozen=True)
class Labels:
    """One reading of a thread. Each role lists the ids of all messages that fit it, the best first."""

    state: State
    question: tuple[str, ...] = ()
    answer: tuple[str, ...] = ()
    outcome: tuple[str, ...] = ()
    category: Category | None = None
    """None for labels that stop at the roles above."""
    continuations: tuple[str, ...] = ()
    """The messages of `answer` that continue the message before them."""
    points: tuple[str, ...] = ()
    title: TitleSpan | None = None
    unsure: bool = False
    """Whether careful readers could well disagree about the state."""

    def fits(self, category: Category) -> bool:
        return category is self.category if self.category else category.state is self.state


@dataclass(frozen=True)
class LabelledThread:
    file: str
    messages: Sequence[Message]
    labellings: tuple[Labels, ...] = ()
    """Independent readings. A thread that has none teaches only its poster's title."""
    posted_title: str = ""
    """The title that its first poster gave it, on a platform that has titles."""


def as_one_thread(messages: Sequence[Message]) -> list[ThreadedMessage]:
    """Takes the thread as given, so that errors of threading do not count."""
    parents = [None, *(message.id for message in messages)]
    return [
        ThreadedMessage(message, 1, parent, 1.0, Origin.NATIVE, (), ())
        for message, parent in zip(messages, parents, strict=False)
    ]


def read_summary_labels(labels: Path, data: Path, read_log: ReadLog) -> list[LabelledThread]:
    """A line holds one labelling, and may hold another under `second`."""
    log, threads = messages_by_id(data, read_log), []
    for number, row in json_objects(labels):
        try:
            messages = {id_: log(row["file"])[id_] for id_ in row["messages"]}
            labellings = tuple(_labels(each, messages) for each in (row, row.get("second")) if each)
            threads.append(LabelledThread(row["file"], list(messages.values()), labellings))
        except KeyError as error:
            raise BadLine(labels, number, f"{error} is missing from the line or from its log") from error
        except (AttributeError, TypeError, ValueError) as error:
            raise BadLine(labels, number, error) from error
    return threads


def _labels(row: Mapping[str, Any], messages: Mapping[str, Message]) -> Labels:
    def ids(role: str) -> tuple[str, ...]:
        return tuple(messages[id_].id for id_ in row.get(role, ()))

    return Labels(
        State(row["state"]),
        ids("question"),
        ids("answer"),
        ids("confirmation") or ids("outcome"),
        Category(row["category"]) if "category" in row else None,
        ids("continuations"),
        ids("points"),
        TitleSpan(*row["title"]) if "title" in row else None,
        bool(row.get("unsure")),
    )


def with_posted_titles(
    threads: Sequence[LabelledThread], data: Path, folder: str, read_log: ReadLog
) -> list[LabelledThread]:
    """Give each thread its poster's title from the .gold files in `folder`, and add the other titled ones."""
    titled = {}
    for gold in sorted((data / folder).glob("*.gold")):
        file = f"{folder}/{gold.stem}.jsonl"
        log = {message.id: message for message in read_log(data / file)}
        members: dict[str, list[Message]] = defaultdict(list)
        for number, row in json_objects(gold):
            try:
                members[row["thread"]].append(log[row["id"]])
            except KeyError as error:
                raise BadLine(gold, number, f"{error} is missing from the line or from its log") from error
            if "title" in row:
                titled[file, row["id"]] = LabelledThread(file, members[row["thread"]], (), row["title"])
    if not titled:
        raise UnbraidError(f"Found no titles in {data / folder}. The model card lists the data to train on.")
    labelled = []
    for thread in threads:
        posted = titled.pop((thread.file, thread.messages[0].id), thread)
        labelled.append(replace(thread, posted_title=posted.posted_title))
    return [*labelled, *titled.values()]
