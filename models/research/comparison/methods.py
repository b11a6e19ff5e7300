"""Each method in one shape: trained elsewhere, retrained on some rooms, and streaming through a log."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

from models.link.encoder import Encoder
from models.message import Message
from models.model import Model
from models.past import LogPast
from models.research.comparison import SMALL_BERT
from models.research.comparison.fitting import examples_for, fit
from models.research.comparison.networks import BiLstm, FeedForward, Pointer, SessionState
from models.research.comparison.rival import Rival
from models.research.comparison.study import Study
from models.research.evaluation.baselines import PAUSE_LENGTH, tune
from models.research.evaluation.scores import Decision
from models.research.labels.moves import Stretch
from models.research.labels.threads import Corpora, LabelledLog
from models.research.progress import Track, silently
from models.research.training.link_examples import examples_of
from models.research.training.link_network import LinkNetwork, Settings
from models.research.training.links import Sampling, TrainingSet, fitted, prepare_lessons
from models.research.training.negotiation import train_negotiation
from models.research.training.optimising import seed_torch
from models.threader import Threader

_FINE_TUNING = Settings(rate=1e-3)
_FINE_TUNING_EPOCHS = 3


class Trained(Protocol):
    def thread(self, messages: Sequence[Message]) -> Iterator[Decision]:
        """One decision for each message, made before the next is read."""

    def retrained(self, rooms: Sequence[LabelledLog], track: Track) -> "Trained":
        """A new model; this one stays as it is."""


@dataclass(frozen=True)
class Setup:
    seed: int = 0
    bert: str = SMALL_BERT
    coded: Sequence[Stretch] = ()
    """The sentences that taught the shipped move classifier, which our design reads."""


def trained(name: str, study: Study, setup: Setup, track: Track) -> Trained:
    """A method's original model. None uses the shipped link network, which has seen the Gitter rooms."""
    logs, seed = study.elsewhere, setup.seed
    if name == "pause":
        return _PauseRule(tune(PAUSE_LENGTH, logs))
    model = Model.load()
    seed_torch(seed)
    if name == "unbraid":
        if len(unscored := study.unscored(setup.coded)) < len(setup.coded):
            with TemporaryDirectory() as folder:
                model = replace(model, negotiator=train_negotiation(unscored, Path(folder), track))
        sets = prepare_lessons(Corpora(logs, [], []), model.encoder, model.negotiator, seed, track)
        return _OurDesign.around(model, fitted(sets, Settings(), seed, track), seed)
    make = partial(untrained_rival, name, model.encoder, setup.bert)
    rival = make()
    fit(rival, examples_for(rival, logs, track), rival.training_schedule, track)
    return _TrainedRival(rival, make, seed)


def untrained_rival(name: str, encoder: Encoder, bert: str) -> Rival:
    if name == "bert":
        # Importing transformers takes seconds, which the other models need not wait for.
        from models.research.comparison.bert import Bert

        return Bert(encoder, bert)
    kinds: dict[str, Callable[[Encoder], Rival]]
    kinds = {"ff": FeedForward, "bilstm": BiLstm, "e2e": SessionState, "ptrnet": Pointer}
    return kinds[name](encoder)


@dataclass(frozen=True)
class _TrainedRival:
    rival: Rival
    make: Callable[[], Rival]
    seed: int

    def thread(self, messages: Sequence[Message]) -> Iterator[Decision]:
        return self.rival.thread(messages)

    def retrained(self, rooms: Sequence[LabelledLog], track: Track) -> Trained:
        seed_torch(self.seed)
        rival = self.make()
        if rival.fine_tuned:
            rival.load_state_dict(self.rival.state_dict())
        fit(rival, examples_for(rival, rooms, silently), rival.retraining_schedule, track)
        return replace(self, rival=rival)


@dataclass(frozen=True)
class _OurDesign:
    model: Model
    network: LinkNetwork
    seed: int

    @classmethod
    def around(cls, base: Model, network: LinkNetwork, seed: int) -> "_OurDesign":
        return cls(replace(base, network=network.served()), network, seed)

    def thread(self, messages: Sequence[Message]) -> Iterator[Decision]:
        # Like its rivals, it decides each message once, as it arrives.
        threader, past = Threader(self.model, first_pass=True), LogPast()
        for message in messages:
            threader.place([message], past)
            yield from (Decision(placed.thread, placed.parent) for placed in past.release(0))

    def retrained(self, rooms: Sequence[LabelledLog], track: Track) -> Trained:
        model, sampling = self.model, Sampling(_FINE_TUNING_EPOCHS)
        examples = (examples_of(room, model.encoder, model.negotiator.read, model.network) for room in rooms)
        sets = [TrainingSet(each, sampling) for each in examples]
        return self.around(model, fitted(sets, _FINE_TUNING, self.seed, track, self.network), self.seed)


@dataclass(frozen=True)
class _PauseRule:
    seconds: int

    def thread(self, messages: Sequence[Message]) -> Iterator[Decision]:
        yield from PAUSE_LENGTH.decide(messages, self.seconds).values()

    def retrained(self, rooms: Sequence[LabelledLog], track: Track) -> Trained:
        return _PauseRule(tune(PAUSE_LENGTH, rooms))
