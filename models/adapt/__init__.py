"""Learns a room from the labels that its people make, and keeps the result only if it proves better."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from models.adapt.evidence import FEWEST_PEOPLE, Evidence, Label, Source, fair_weights
from models.adapt.objective import Example, examples_of, label_bias, losses
from models.adapt.replay import Hit, Replay
from models.adapt.significance import SIGNIFICANCE, p_value
from models.adapt.tuning import tuned
from models.link.network import Network
from models.link.window import WINDOW
from models.message import Message
from models.model import Model

MOST_MESSAGES = 12_000
FEWEST_LABELS = 100
_HELD_OUT = 0.2
_MAX_ERROR_RATIO = 0.9
_STANDARD_ERRORS = 1.65
"""The loss must fall by this many times its standard error: one chance in twenty."""


@dataclass(frozen=True)
class Adaptation:
    network: Network | None
    """The tuned layers, for `Model.with_network`. None where nothing better was found."""
    reason: str
    labels: dict[Source, int]
    people: int
    held_out: int = 0
    before: float | None = None
    """The share of the held-out labels that the model in use places right."""
    after: float | None = None


def adapt(
    base: Model,
    messages: Sequence[Message],
    labels: Sequence[Label] = (),
    *,
    current: Network | None = None,
    accounts: Mapping[str, str] | None = None,
) -> Adaptation:
    """Native threads and replies are found in the messages; `labels` adds corrections and ratings.

    A new network must beat the base and the room's `current` one. Senders with the same value in
    `accounts` count as one person.
    """
    evidence = Evidence(_latest_labelled(messages, labels), labels, accounts or {})
    places, people = list(evidence.labels), [label.by for label in evidence.labels.values()]
    sources = Counter(label.source for label in evidence.labels.values())
    kept = Adaptation(None, "", dict(sources), len(set(people)))
    if len(places) < FEWEST_LABELS:
        return replace(kept, reason=f"There are {len(places)} labels, and learning takes {FEWEST_LABELS}.")
    weights = np.cumsum(fair_weights(people))
    if weights[-1] < FEWEST_LABELS:
        reason = f"Too few people gave the labels: nobody's count for more than 1 in {FEWEST_PEOPLE}."
        return replace(kept, reason=reason)

    cut = places[int(weights.searchsorted((1 - _HELD_OUT) * weights[-1]))]
    replay = Replay(base, evidence)
    choices = list(replay.choices())
    older = [choice for choice in choices if choice.place < cut]
    offsets = label_bias(older, evidence)
    examples, trial = (
        examples_of(older, evidence, offsets),
        examples_of(choices[len(older) :], evidence, offsets),
    )
    if not all(any(example.weight for example in part) for part in (examples, trial)):
        return replace(kept, reason="Too few people labelled links within the model's reach.")

    layers = tuned(base.network, examples)
    new = base.network.with_layers(layers)
    rivals = [base.network] if current is None else [base.network, base.network.with_layers(current)]
    right = replay.placed_right(new, cut)
    rivals_right = [replay.placed_right(rival, cut) for rival in rivals]
    shares = [_share(each, evidence) for each in rivals_right]
    after = _share(right, evidence)
    kept = replace(kept, held_out=len(right), before=shares[-1], after=after)
    if after <= max(shares):
        return replace(kept, reason="The new model is no better on the newest labels.")
    if _is_guessing(right, evidence):
        reason = "The new model misses too many labels: a blind guess, the message before, would nearly do."
        return replace(kept, reason=reason)
    # Both are needed. The loss also falls when a network only grows less sure of the same placements.
    places_better = all(p_value(_gains(right, each, evidence)) <= SIGNIFICANCE for each in rivals_right)
    if not (places_better and all(_loss_falls(new, rival, trial, evidence) for rival in rivals)):
        return replace(kept, reason="The gain on the newest labels may be chance, or one person's alone.")
    return replace(kept, network=layers, reason="The new model is better on the newest labels.")


def _latest_labelled(messages: Sequence[Message], labels: Sequence[Label]) -> Sequence[Message]:
    """The stretch that ends just after the last label. A log may be labelled only at its start."""
    named = {label.message for label in labels}
    labelled = (
        place
        for place, message in enumerate(messages)
        if message.reply_to or message.native_thread or message.id in named
    )
    end = min(max(labelled, default=0) + WINDOW, len(messages))
    return messages[max(0, end - MOST_MESSAGES) : end]


def _share(right: Mapping[int, Hit], evidence: Evidence) -> float:
    weights = fair_weights([evidence.labels[place].by for place in right])
    return float(np.average([hit.network for hit in right.values()], weights=weights))


def _gains(new: Mapping[int, Hit], old: Mapping[int, Hit], evidence: Evidence) -> list[float]:
    """For each label its weight where only the new network is right, and minus that where only the old is."""
    weights = fair_weights([evidence.labels[place].by for place in new])
    return [weight * (new[at].network - old[at].network) for at, weight in zip(new, weights, strict=True)]


def _is_guessing(right: Mapping[int, Hit], evidence: Evidence) -> bool:
    """Anything can beat the base on nonsense, so the network must also beat a blind guess.

    Corrections are left out: they mark the hardest cases.
    """
    ordinary = [hit for place, hit in right.items() if evidence.labels[place].source is not Source.CORRECTION]
    missed, missed_blind = sum(not hit.network for hit in ordinary), sum(not hit.guess for hit in ordinary)
    return missed > min(len(ordinary) / 2, _MAX_ERROR_RATIO * missed_blind)


def _loss_falls(new: Network, old: Network, trial: Sequence[Example], evidence: Evidence) -> bool:
    """Whether the loss falls by more than chance, and still falls without any one person's labels.

    The loss also counts every change on unlabelled messages as harm.
    """
    gains = losses(old, trial) - losses(new, trial)
    by_person: dict[str, float] = defaultdict(float)
    for example, gain in zip(trial, gains, strict=True):
        if example.weight:
            by_person[evidence.labels[example.choice.place].by] += gain
    return bool(gains.sum() > max(_STANDARD_ERRORS * gains.std() * len(gains) ** 0.5, *by_person.values()))
