"""Threads with labels for their summaries: a line for each thread, with its file and its messages' ids."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from models.errors import UnbraidError
from models.message import Message, Origin, ThreadedMessage
from models.research.labels import BadLine, ReadLog, json_objects, messages_by_id
from models.summary.values import Category, Excerpt, PassageRole, State


@dataclass(frozen=True)
class Labels:
    """One reading of a thread. Each role lists the ids of all messages that fit it, the best first."""

    state: State
    question: tuple[str, ...] = ()
    answer: tuple[str, ...] = ()
    outcome: tuple[str, ...] = ()
    category: Category | None = None
    """None for labels that stop at the roles above."""
    points: tuple[str, ...] = ()
    title: Excerpt | None = None
    unsure: bool = False
    """Whether careful readers could well disagree about the state."""

    phrases: Mapping[PassageRole, tuple[Excerpt, ...]] = field(default_factory=dict)
    """What a reader needs in each role, the best first. Only the labels of sentences have these."""

    def fits(self, category: Category) -> bool:
        if category is Category.TRACKED and not self.phrases:
            # Only the labels of sentences tell which threads ended in an issue.
            return self.state is State.ANSWERED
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
            read = _sentence_labels if "cut" in row else _labels
            labellings = tuple(read(each, messages) for each in (row, row.get("second")) if each)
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
        ids("points"),
        Excerpt(*row["title"]) if "title" in row else None,
        bool(row.get("unsure")),
    )


def _sentence_labels(row: Mapping[str, Any], messages: Mapping[str, Message]) -> Labels:
    outcome = "confirmation" if row["state"] == "resolved" else "failure"
    phrases = {
        role: tuple(Excerpt(*each) for each in row[name])
        for role, name in zip(PassageRole, ("problem", "fix", outcome, "points"), strict=True)
        if row.get(name)
    }
    question, answer, outcomes, points = (
        tuple(dict.fromkeys(messages[each.message].id for each in phrases.get(role, ())))
        for role in PassageRole
    )
    category = Category({"open": "unanswered", "filed": "tracked"}.get(row["state"], row["state"]))
    return Labels(
        category.state, question, answer, outcomes, category, points, None, not row["sure"], phrases
    )


def with_sentences(
    threads: Sequence[LabelledThread], sentences: Sequence[LabelledThread]
) -> list[LabelledThread]:
    """Both sets. A thread that is in both keeps its title and its further answers from the first."""
    earlier = {(each.file, *(message.id for message in each.messages[:2])): each for each in threads}
    joined = []
    for thread in sentences:
        labels = thread.labellings[0]
        if twin := earlier.pop((thread.file, *(message.id for message in thread.messages[:2])), None):
            ids, other = {message.id for message in thread.messages}, twin.labellings[0]
            answers = (each for each in (*labels.answer, *other.answer) if labels.answer and each in ids)
            labels = replace(labels, title=other.title, answer=tuple(dict.fromkeys(answers)))
        joined.append(replace(thread, labellings=(labels,)))
    return [*joined, *earlier.values()]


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
