import random
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file

from models.errors import UnbraidError
from models.hindsight.features import Choices
from models.hindsight.network import HindsightNetwork
from models.link.encoder import Encoded
from models.link.features import Features
from models.link.network import Network
from models.model import Model
from models.research.labels.threads import Corpora, LabelledLog
from models.research.progress import silently
from models.research.training.link_examples import Truth, examples_of
from models.research.training.synthetic_rooms import RoomStyle, conversations_of, synthetic_room
from models.threader import thread_log
from tests.models.link.chats import monologues

torch = pytest.importorskip("torch")

from models.research.training import hindsight
from models.research.training.hindsight_network import Scorer
from models.research.training.link_network import (
    LinkNetwork,
    Settings,
)
from models.research.training.links import (
    Sampling,
    fitted,
    prepare_lessons,
    training_order,
)
from models.research.training.optimising import one_cycle


@pytest.fixture(scope="module")
def examples(model):
    return examples_of(monologues(80), model.encoder, model.negotiator.read, model.network)


def test_torch_and_numpy_give_the_same_probabilities(examples):
    torch.manual_seed(0)
    network = LinkNetwork(examples, Settings().widths).eval()
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.normal_(std=0.2)
    served = network.served()
    for place in (50, 79):
        pairs, context = examples.pairs[place].astype(np.float32), examples.context[place].astype(np.float32)
        vectors = examples.vectors[examples.messages[place]].astype(np.float32)
        openers, cues = examples.openers[examples.messages[place]], examples.cues[place]
        scores = network(*(torch.from_numpy(part)[None] for part in (pairs, context, vectors, openers, cues)))
        texts = (Encoded(vector, [opener], {}) for vector, opener in zip(vectors, openers, strict=True))
        features = Features(examples.messages[place], pairs.T, context, cues[cues >= 0].tolist())
        probabilities = served.probabilities(features, np.array([served.project(text) for text in texts]))
        assert probabilities.max() > 1.5 / len(probabilities)
        np.testing.assert_allclose(probabilities, scores.softmax(1)[0].detach(), atol=1e-4)


def test_examples_mark_the_true_parent_and_thread(examples):
    log = monologues(80)
    for place in (10, 79):
        filled = examples.truths[place] > Truth.UNKNOWN
        truths = dict(
            zip(examples.messages[place][filled].tolist(), examples.truths[place][filled], strict=True)
        )
        assert {str(other) for other in truths if truths[other] == Truth.PARENT} == log.links[str(place)]
        for other in truths.keys() - {place}:
            same = log.threads[str(other)] == log.threads[str(place)]
            assert (truths[other] >= Truth.SAME_THREAD) == same


def test_training_learns_a_rooms_custom_and_survives_saving(model, tmp_path):
    corpora = Corpora([monologues(300)], [], [])
    sets = prepare_lessons(corpora, model.encoder, model.negotiator, 0, silently)
    first, second = (fitted(sets, Settings(batch=16), 0, silently).served() for _ in range(2))
    assert all(np.array_equal(first.arrays[name], second.arrays[name]) for name in first.arrays)
    first.save(tmp_path / "link")
    trained = Model(model.encoder, Network.load(tmp_path / "link"), model.negotiator, "trained")
    unseen = monologues(120, seed=1)

    def right(candidate):
        placements = list(thread_log(candidate, unseen.messages))[20:]
        return sum(placed.parent in unseen.links[placed.message.id] for placed in placements)

    assert right(model) < 50
    assert right(trained) >= 90


def test_messages_deep_in_a_thread_are_shown_less_often(examples):
    shown = np.bincount(training_order([(examples.depths, Sampling(8, depth=4))], 0))
    assert set(shown[examples.depths <= 4]) == {8}
    assert set(shown[examples.depths == 8]) == {4}
    assert set(shown[examples.depths == 16]) == {2}


def test_weights_for_other_features_are_refused(model, tmp_path):
    save_file(dict(model.network.arrays), tmp_path / "link", {"unbraid": "other features"})
    with pytest.raises(UnbraidError, match="trained on other features"):
        Network.load(tmp_path / "link")


@settings(max_examples=25)
@given(
    st.integers(0, 10_000), st.booleans(), st.builds(RoomStyle, st.just(100), st.booleans(), st.booleans())
)
def test_a_synthetic_room_keeps_each_threads_own_order(model, seed, strangers, style):
    log = monologues(120)
    pairs = LabelledLog("pairs", log.messages, {m.id: str(int(m.id) // 12) for m in log.messages})
    room = synthetic_room(conversations_of(pairs, model.encoder), style, random.Random(seed), strangers)
    times = [message.time for message in room.messages]
    assert times
    assert times == sorted(times)
    for _, members in groupby(sorted(room.threads, key=room.threads.get), room.threads.get):
        originals = [int(member.partition(".")[2]) for member in members]
        assert originals == sorted(originals)
        assert len({original // 12 for original in originals}) == 1


def test_the_second_pass_learns_a_rooms_custom_and_serves_as_it_was_trained(model, tmp_path, monkeypatch):
    # The first pass is sure of most of its mistakes in a room with so strange a custom.
    monkeypatch.setattr("models.hindsight.revising._SURE", 1)
    lessons = hindsight.prepare_lessons(Corpora([monologues(600)], [], []), model, silently)
    hindsight.fitted(lessons * 3, 0, silently).save(tmp_path / "hindsight")
    trained, unseen = (
        replace(model, hindsight=HindsightNetwork.load(tmp_path / "hindsight")),
        monologues(120, 1),
    )

    def right(**options):
        placements = list(thread_log(trained, unseen.messages, **options))[20:]
        return sum(unseen.threads.get(each.parent) == each.message.sender for each in placements)

    assert right() > right(first_pass=True) + 10
    scorer, example = Scorer().eval(), lessons[0].examples[-1]
    with torch.no_grad():
        for parameter in scorer.parameters():
            parameter.normal_(std=0.15)
    count = np.count_nonzero(example.truths)
    inputs = [
        each.astype(np.float32) for each in (example.signals, example.pools[:count], example.facts[:count])
    ]
    served = scorer.served().probabilities(Choices(None, None, *inputs, 0))
    scores = scorer(*(torch.from_numpy(each)[None] for each in inputs))
    assert served.std() > 0.01
    np.testing.assert_allclose(served, scores.softmax(1)[0].detach(), atol=1e-4)


@pytest.mark.parametrize("batches", range(1, 25))
def test_fitting_lowers_the_loss_however_few_the_batches(batches):
    network = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.ones_(network.weight)
    losses = (network.weight.square().sum() for _ in range(batches))
    one_cycle(network, torch.optim.AdamW(network.parameters()), batches + 1, losses)
    assert 0 < network.weight.item() < 1
