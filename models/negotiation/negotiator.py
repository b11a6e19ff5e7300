"""The trained Negotiation model, as the rest of the program uses it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from models.message import Message, Sentence, ThreadedMessage
from models.negotiation.context import CONTEXT
from models.negotiation.cues import CUES, ScoredText, score_spans
from models.negotiation.linear import Linear
from models.negotiation.sentences import split_sentences
from models.negotiation.sequencer import Decoder, Sequencer, constrained

FILE = "negotiation.safetensors"
FORMAT = 1


@dataclass(frozen=True)
class Negotiator:
    """Holds weights and nothing else, so all rooms share one."""

    wording: Linear
    in_thread: Sequencer
    """Sees the messages of one thread, as the link model gives them."""
    in_room: Sequencer
    """Sees all of a room's messages: the paper's first pass."""
    grouper: Mapping[str, Any]
    """The weights of the paper's second pass, which only `models.research` runs."""
    decode: Decoder = constrained

    def read(self, text: str) -> ScoredText:
        """The sentences of a text, and the probabilities of their moves from the wording alone."""
        return score_spans(self.wording, text, split_sentences(text))

    def decide(
        self, message: Message, scored: ScoredText, earlier: Sequence[ThreadedMessage], next_sequence: int
    ) -> tuple[Sentence, ...]:
        """A move and a sequence for each sentence. `earlier` is of the same thread, oldest first."""
        return self.in_thread.decide(message, scored, earlier, next_sequence, self.decode)

    def resequence(
        self, thread: Sequence[ThreadedMessage], start: int, next_sequence: int
    ) -> list[ThreadedMessage]:
        """`thread[start:]`, decided again after an edit or a correction."""
        decided = list(thread[:start])
        for placed in thread[start:]:
            scored = self.read(placed.message.text)
            sentences = self.decide(placed.message, scored, decided[-CONTEXT:], next_sequence)
            next_sequence += sum(sentence.opens for sentence in sentences)
            decided.append(replace(placed, sentences=sentences))
        return decided[start:]

    def save(self, folder: Path) -> None:
        tensors: dict[str, NDArray[Any]] = {"format": np.array([FORMAT]), **self.wording.tensors("wording")}
        for name, sequencer in (("in_thread", self.in_thread), ("in_room", self.in_room)):
            tensors |= sequencer.sentence.tensors(f"{name}.sentence") | sequencer.pair.tensors(f"{name}.pair")
            tensors[f"{name}.settings"] = np.array([sequencer.new_weight, sequencer.horizon])
        (folder / FILE).write_bytes(save({**tensors, **self.grouper}))

    @classmethod
    def load(cls, folder: Path) -> "Negotiator":
        tensors = load_file(folder / FILE)
        if tensors["format"].tolist() != [FORMAT]:
            raise ValueError(f"{FILE} is of a format that this version does not know")

        def sequencer(name: str) -> Sequencer:
            # Older weights know fewer cues, and give the later ones no weight.
            weights = tensors[f"{name}.sentence.weights"]
            if weights.shape[1] > CUES:
                raise ValueError(f"{FILE} needs cues that this version does not know")
            tensors[f"{name}.sentence.weights"] = np.pad(
                weights, ((0, 0), (0, CUES - weights.shape[1]), (0, 0))
            )
            sentence, pair = (Linear.from_tensors(tensors, f"{name}.{part}") for part in ("sentence", "pair"))
            return Sequencer(sentence, pair, *tensors[f"{name}.settings"].tolist())

        grouper = {name: each for name, each in tensors.items() if name.startswith("grouper.")}
        return cls(
            Linear.from_tensors(tensors, "wording"), sequencer("in_thread"), sequencer("in_room"), grouper
        )
