"""Fits a rival model to labelled logs."""

from collections.abc import Sequence

import numpy as np
import torch

from models.research.comparison.features import lines_of
from models.research.comparison.rival import Batch, Rival, Schedule
from models.research.labels.threads import LabelledLog
from models.research.progress import Track
from models.research.training.link_examples import truths_of
from models.research.training.optimising import HALVED, one_cycle

_PRETRAINED_RATE = 0.1
"""Pretrained layers learn at this share of the rate."""


def examples_for(rival: Rival, logs: Sequence[LabelledLog], track: Track) -> Batch:
    width, limit = rival.reach + 1, sum(len(log.threads) for log in logs)
    candidates, truths = np.zeros((limit, width), np.int64), np.zeros((limit, width), np.int8)
    features = np.zeros((limit, width, rival.feature_count), np.float16)
    pieces: list[list[int]] = []
    threads: list[int] = []
    count = 0
    for log in track(logs, "reading"):
        first, lines = len(pieces), list(lines_of(log.messages, rival.encoder))
        pieces += [rival.pieces(line.body) for line in lines]
        threads += [first + start for start in _thread_starts(log)]
        ids = [message.id for message in log.messages]
        for end in range(1, len(lines) + 1):
            start = max(end - width, 0)
            if truth := truths_of(log, ids[start:end]):
                candidates[count] = first + np.arange(end - width, end).clip(0)
                truths[count, -len(truth) :] = truth
                features[count, -len(truth) :] = rival.features(lines[start:end])
                count += 1
    by_example = (torch.from_numpy(array[:count]) for array in (candidates, features, truths))
    return Batch(torch.tensor(pieces, dtype=torch.int64), torch.tensor(threads), *by_example)


def _thread_starts(log: LabelledLog) -> list[int]:
    """For each message, where its thread starts. One without a label goes with its replies, or alone."""
    known, starts = log.threads_with_parents(), dict[str, int]()
    return [
        starts.setdefault(known[message.id], place) if message.id in known else place
        for place, message in enumerate(log.messages)
    ]


def fit(rival: Rival, examples: Batch, schedule: Schedule, track: Track) -> None:
    """One cycle of AdamW."""
    runs = torch.split(torch.arange(len(examples.truths)), schedule.run)
    passes = range(int(np.ceil(schedule.epochs)))
    order = torch.cat([runs[run] for _ in passes for run in torch.randperm(len(runs)).tolist()])
    batches = torch.split(order[: int(np.ceil(schedule.epochs * len(examples.truths)))], schedule.batch)
    groups = [
        {
            "params": layer.parameters(),
            "lr": schedule.rate * (_PRETRAINED_RATE if name == "pretrained" else 1),
        }
        for name, layer in rival.named_children()
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    loss = torch.autocast("cpu", enabled=HALVED)(rival.loss)
    losses = (loss(examples.part(chosen)) for chosen in track(batches, "fitting"))
    one_cycle(rival, optimiser, len(batches) + 1, losses)
