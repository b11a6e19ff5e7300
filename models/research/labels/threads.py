"""Logs with their true threads: IRC reply links, `.gold` files, and the project's own pointer labels."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from models.errors import UnbraidError
from models.hindsight.revising import LATER
from models.message import Message
from models.research.labels import LABELS, BadLine, ReadLog, json_objects, numbered_lines


@dataclass(frozen=True)
class LabelledLog:
    """Messages without a label are context: they are threaded but not scored."""

    name: str
    messages: Sequence[Message]
    threads: Mapping[str, str]
    """Message id to true thread, in the order of the log. IRC joins are labelled but are no messages."""
    links: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """Message id to the ids that it answers, its own where it starts a thread. Empty if unknown."""
    samples: Mapping[str, str] = field(default_factory=dict)
    """Message id to sample, for a log that is made of separate samples."""

    def threads_with_parents(self) -> dict[str, str]:
        """`threads`, where a message without a label goes with its replies."""
        replied = {parent: self.threads[child] for child, parents in self.links.items() for parent in parents}
        return replied | dict(self.threads)

    def trimmed(self, context: int | None = None) -> "LabelledLog":
        """Up to the last message that can move a label's, and from `context` messages before the first."""
        places = [place for place, message in enumerate(self.messages) if message.id in self.threads]
        if not places:
            return replace(self, messages=[])
        start = 0 if context is None else max(places[0] - context, 0)
        return replace(self, messages=self.messages[start : places[-1] + 1 + LATER])


@dataclass(frozen=True)
class Corpora:
    """What the link model is trained on."""

    linked: Sequence[LabelledLog]
    """One busy channel, with reply links."""
    threaded: Sequence[LabelledLog]
    """Long stretches of several rooms, with threads."""
    sampled: Sequence[LabelledLog]
    """Short samples of further rooms, with threads."""
    topics: Sequence[LabelledLog] = ()
    """Slow modern rooms, whose posters put each message under a topic themselves."""


_LINKS, _GOLD = ".annotation.txt", ".gold"
_LOGS = {_LINKS: (".raw.txt", ".ascii.txt"), _GOLD: (".jsonl",)}
"""The ending of each kind of label file, and the endings of the log beside it."""
_LAYOUT = "Put X.annotation.txt beside X.raw.txt or X.ascii.txt, or X.gold beside X.jsonl."


def read_labelled(path: Path, read_log: ReadLog) -> list[LabelledLog]:
    """The labelled logs of a folder, or the one that a log file or a label file belongs to."""
    if not path.exists():
        raise UnbraidError(f"Cannot read {path}: it does not exist. Check the path.")
    if path.is_dir():
        files = [file for ending in _LOGS for file in sorted(path.glob(f"*{ending}"))]
    else:
        files = [
            labels
            for ending, log_endings in _LOGS.items()
            for own in (ending, *log_endings)
            if path.name.endswith(own) and (labels := _sibling(path, own, ending)).exists()
        ]
    if not files:
        raise UnbraidError(f"Found no labels for {path}. {_LAYOUT}")
    return [_read_pair(file, read_log) for file in files]


def read_pointer_labels(labels: Path, data: Path, read_log: ReadLog) -> list[LabelledLog]:
    """One labelled log for each file of the data folder that the labels point into.

    A line labels one stretch of a log: `{"file": "room.tsv", "threads": [[id, ...], ...]}`.
    """
    by_file: dict[str, dict[str, str]] = defaultdict(dict)
    for number, row in json_objects(labels):
        file, threads = row.get("file"), row.get("threads")
        if not (isinstance(file, str) and isinstance(threads, list)) or not all(
            isinstance(thread, list) for thread in threads
        ):
            raise BadLine(labels, number, 'it needs a "file" and "threads", a list of lists of ids')
        for place, thread in enumerate(threads):
            by_file[file].update(dict.fromkeys(map(str, thread), f"{number}.{place}"))
    if not any(by_file.values()):
        raise UnbraidError(f"{labels} labels no message. Check the path.")
    logs = []
    for file, thread_of in by_file.items():
        messages = read_log(data / file)
        ordered = {message.id: thread_of[message.id] for message in messages if message.id in thread_of}
        if unknown := thread_of.keys() - ordered.keys():
            raise UnbraidError(f"{labels} labels the message {min(unknown)!r}, which {file} does not hold.")
        logs.append(LabelledLog(Path(file).stem, messages, ordered))
    return logs


def _sibling(path: Path, old_ending: str, new_ending: str) -> Path:
    return path.with_name(path.name.removesuffix(old_ending) + new_ending)


def _read_pair(labels: Path, read_log: ReadLog) -> LabelledLog:
    ending = _GOLD if labels.name.endswith(_GOLD) else _LINKS
    beside = (_sibling(labels, ending, log_ending) for log_ending in _LOGS[ending])
    log = next(filter(Path.exists, beside), None)
    if log is None:
        raise UnbraidError(f"Found no log for {labels}. {_LAYOUT}")
    read = _read_gold if ending == _GOLD else _read_links
    labelled = read(labels.name.removesuffix(ending), log, labels, read_log)
    if not labelled.threads:
        raise UnbraidError(f"{labels} gives no message a thread. Check the path.")
    return labelled


def _read_gold(name: str, log: Path, labels: Path, read_log: ReadLog) -> LabelledLog:
    messages = read_log(log)
    place = {message.id: number for number, message in enumerate(messages)}
    threads, samples = {}, {}
    for number, row in json_objects(labels):
        if "id" not in row or row.get("thread") is None:
            raise BadLine(labels, number, 'it needs an "id" and a "thread"')
        message_id = str(row["id"])
        if message_id not in place:
            raise BadLine(labels, number, f"{log.name} holds no message {message_id!r}")
        threads[message_id] = str(row["thread"])
        if "sample" in row:
            samples[message_id] = str(row["sample"])
    if samples and len(samples) < len(threads):
        raise UnbraidError(f'{labels} gives only some messages a "sample". Give one to all or to none.')
    ordered = {message_id: threads[message_id] for message_id in sorted(threads, key=place.__getitem__)}
    return LabelledLog(name, messages, ordered, samples=samples)


def _read_links(name: str, log: Path, labels: Path, read_log: ReadLog) -> LabelledLog:
    """Threads are what the links connect, through lines of the context too."""
    parents: dict[int, set[str]] = defaultdict(set)
    leaders: dict[int, int] = {}

    def leader(line: int) -> int:
        while (above := leaders.setdefault(line, line)) != line:
            leaders[line] = leaders[above]
            line = above
        return line

    for number, line in numbered_lines(labels):
        try:
            parent, child = sorted(map(int, line.split()[:2]))
        except ValueError as error:
            raise BadLine(labels, number, "a link is two line numbers, as in '1000 1003 -'") from error
        parents[child].add(str(parent))
        leaders[leader(child)] = leader(parent)
    children = sorted(parents)
    threads = {str(child): str(leader(child)) for child in children}
    return LabelledLog(
        name, read_log(log), threads, {str(child): frozenset(parents[child]) for child in children}
    )


def read_corpora(data: Path, read_log: ReadLog) -> Corpora:
    linked = read_labelled(data / "ubuntu" / "train", read_log)
    threaded = read_pointer_labels(LABELS / "threads-gitter-archive.jsonl", data, read_log)
    sampled = read_labelled(data / "gitter", read_log)
    topics = read_labelled(data / "slow" / "train", read_log)
    return Corpora(linked, [_in_stretches(log) for log in threaded], sampled, topics)


def _in_stretches(log: LabelledLog) -> LabelledLog:
    """Each stretch was labelled by itself, so nothing is known of links between two of them."""
    return replace(
        log, samples={message: thread.partition(".")[0] for message, thread in log.threads.items()}
    )
