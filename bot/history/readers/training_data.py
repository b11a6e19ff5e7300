"""Reads the public corpora that the link model may be trained on, from a data folder."""

from dataclasses import replace
from pathlib import Path

from bot.history.readers.labelled import read_labelled, read_pointer_labels
from models.labelled import Corpora, LabelledLog
from models.training import LABELS


def read_corpora(data: Path) -> Corpora:
    linked = read_labelled(data / "ubuntu" / "train")
    threaded = read_pointer_labels(LABELS / "threads-gitter-archive.jsonl", data)
    sampled, topics = read_labelled(data / "gitter"), read_labelled(data / "slow" / "train")
    return Corpora(linked, [_in_stretches(log) for log in threaded], sampled, topics)


def _in_stretches(log: LabelledLog) -> LabelledLog:
    """Each stretch was labelled by itself, so nothing is known of links between two of them."""
    return replace(
        log, samples={message: thread.partition(".")[0] for message, thread in log.threads.items()}
    )
