"""Learning invented rooms."""

import random
from dataclasses import replace

import numpy as np
import pytest

import models.adapt
from models.adapt import adapt
from models.adapt.evidence import Evidence, Label, Source
from models.adapt.objective import examples_of, label_bias
from models.adapt.replay import Replay
from models.adapt.tuning import TUNED, loss_gradients, tuned
from models.link.network import Network
from models.threader import thread_log
from tests.models.link.chats import busy_room, monologues

pytestmark = pytest.mark.slow


def threaded(count):
    return [replace(message, thread=message.sender) for message in monologues(count).messages]


def examples_for(model, messages):
    evidence = Evidence(messages, [], {})
    choices = list(Replay(model, evidence).choices())
    return examples_of(choices, evidence, label_bias(choices, evidence))


def share_right(model):
    unseen = monologues(120, seed=1)
    placements = list(thread_log(model, unseen.messages))[20:]
    return np.mean([unseen.threads.get(each.parent) == each.message.sender for each in placements])


@pytest.fixture(scope="module")
def learned(model):
    return adapt(model, threaded(400))


def test_a_rooms_custom_is_learned_and_survives_storing(model, learned):
    assert (learned.labels, learned.people) == ({Source.NATIVE: 400}, 4)
    assert learned.before < 0.7 < 0.9 < learned.after
    adapted = model.with_network(Network.from_bytes(learned.network.to_bytes()))
    assert adapted.version != model.version
    assert share_right(model) < 0.7 < 0.9 < share_right(adapted)


def test_a_rooms_model_holds_no_table_of_words(model, learned):
    assert model.network.arrays.keys() - learned.network.arrays.keys() == {"text", "openers", "cues"}


def test_corrections_alone_teach_it(model):
    log = monologues(400)
    corrections = [
        Label(id, None if parent == id else parent, Source.CORRECTION, f"moderator {int(id) % 3}")
        for id, (parent,) in log.links.items()
    ]
    assert share_right(model.with_network(adapt(model, log.messages, corrections).network)) > 0.9


def test_the_model_in_use_stays_unless_it_is_beaten(model, learned):
    again = adapt(model, threaded(400), current=learned.network)
    assert again.network is None
    assert again.before == again.after == learned.after


def test_the_newest_labels_are_not_learned_from(model, monkeypatch):
    taught = []
    monkeypatch.setattr(models.adapt, "tuned", lambda base, examples: taught.extend(examples) or base)
    result = adapt(model, threaded(200))
    assert 35 <= result.held_out <= 45
    assert max(example.choice.place for example in taught) < 200 - result.held_out


def test_labels_at_the_start_of_a_long_log_are_found(model, monkeypatch):
    monkeypatch.setattr(models.adapt, "MOST_MESSAGES", 700)
    messages = threaded(400) + monologues(3000).messages[400:]
    assert adapt(model, messages).labels == {Source.NATIVE: 400}


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_labels_keep_the_base(model, seed):
    messages = monologues(300).messages
    labels = random.Random(seed).sample([str(number // 10) for number in range(300)], 300)
    result = adapt(model, [replace(m, thread=label) for m, label in zip(messages, labels, strict=True)])
    assert result.network is None
    assert "blind guess" in result.reason or result.after <= result.before


@pytest.mark.parametrize("bystanders", [0, 2])
def test_one_person_cannot_steer(model, bystanders):
    log = monologues(400)
    labels = [
        Label(id, parent, Source.CORRECTION, id if int(id) > 399 - bystanders else "zealot")
        for id, (parent,) in log.links.items()
    ]
    result = adapt(model, log.messages, labels)
    assert result.network is None
    assert "Too few people" in result.reason


def test_one_relay_with_many_names_cannot_steer(model):
    messages = threaded(400)
    assert adapt(model, messages, accounts={each.sender: "relay" for each in messages}).network is None


def test_far_replies_do_not_teach_it_to_link_far_or_to_start_no_threads(model):
    # The replies agree with the base, and are made only where its link is far.
    plain = list(Evidence(busy_room(1200, seed=2), [], {}).hidden())
    before = list(thread_log(model, plain))
    replying = [
        replace(each.message, reply_to=each.parent)
        if each.parent and int(each.message.id) - int(each.parent) > 2
        else each.message
        for each in before
    ]
    assert sum(each.reply_to is not None for each in replying) > 100
    after = list(thread_log(model.with_network(tuned(model.network, examples_for(model, replying))), plain))

    def starts_and_near(placements):
        reaches = [int(each.message.id) - int(each.parent or each.message.id) for each in placements]
        return reaches.count(0), reaches.count(1) + reaches.count(2)

    assert starts_and_near(after) == pytest.approx(starts_and_near(before), rel=0.1)


@pytest.mark.parametrize("count", [0, 1, 99])
def test_too_few_labels_are_named(model, count):
    result = adapt(model, threaded(count))
    assert result.network is None
    assert str(count) in result.reason


@pytest.mark.parametrize("name", TUNED)
def test_the_gradient_is_that_of_the_loss(model, name):
    examples = [each._replace(weight=each.weight / 2) for each in examples_for(model, busy_room(150, seed=3))]
    assert any(each.offset is not None for each in examples)
    exact = Network({key: array.astype(np.float64) for key, array in model.network.arrays.items()})
    # Where a label is all but impossible, the loss is cut off.
    examples = [each for each in examples if each.loss(np.log(each.choice.base + 1e-30)) < 3]
    direction = np.random.default_rng(0).normal(size=exact.arrays[name].shape)

    def loss(step):
        moved = Network({**exact.arrays, name: exact.arrays[name] + step * direction})
        passes = (moved.layers(each.choice.features, each.choice.projections) for each in examples)
        return np.mean([each.loss(layers.scores) for each, layers in zip(examples, passes, strict=True)])

    gradient = (loss_gradients(exact, examples)[name] * direction).sum()
    assert gradient == pytest.approx((loss(1e-7) - loss(-1e-7)) / 2e-7, rel=0.02)


@pytest.mark.parametrize(("mended", "adopted"), [(3, False), (40, True)])
def test_a_gain_within_noise_is_not_adopted(model, monkeypatch, mended, adopted):
    """The loss falls clearly in both cases. Only the number of placements that are mended differs."""
    placed_right = Replay.placed_right

    def with_few_differences(replay, network, start):
        hits = placed_right(replay, network, start)
        wrong = list(hits)[::2][:mended] if network is model.network else []
        return {place: hit._replace(network=place not in wrong) for place, hit in hits.items()}

    monkeypatch.setattr(Replay, "placed_right", with_few_differences)
    result = adapt(model, threaded(400))
    assert result.after > result.before
    assert (result.network is not None) == adopted
    assert ("may be chance" in result.reason) != adopted
