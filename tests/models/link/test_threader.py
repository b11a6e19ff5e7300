"""What holds of the one path of a message, whatever the weights."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.hindsight.revising import LATER
from models.link.linker import Linker
from models.message import Message, Origin
from models.past import LogPast
from models.threader import HISTORY, Threader, thread_log
from tests.models.link.chats import busy_room


def go_on(threader, history, messages):
    """All messages as they lie at the end."""
    past = LogPast()
    for placed in history:
        past.add(placed)
    for message in messages:
        threader.place([message], past)
    return list(past.held.values())


def restarted_at(model, messages, stop):
    before = Threader(model)
    history = go_on(before, [], messages[:stop])
    after = Threader(model, history[-HISTORY:], before.next_thread, before.next_sequence)
    return go_on(after, history, messages[stop:])


def assert_same(these, those):
    assert [replace(placed, confidence=0) for placed in these] == [replace(p, confidence=0) for p in those]
    assert [placed.confidence for placed in these] == pytest.approx([p.confidence for p in those], abs=1e-4)


@pytest.mark.parametrize("cut", [1, 40, 333])
def test_a_message_is_final_after_a_few_more_and_at_once_in_the_first_pass(model, cut):
    messages = [replace(each, root=None) for each in busy_room(400, seed=1)]
    final = max(cut - LATER, 0)
    assert list(thread_log(model, messages[:cut]))[:final] == list(thread_log(model, messages))[:final]
    first = list(thread_log(model, messages, first_pass=True))
    assert list(thread_log(model, messages[:cut], first_pass=True)) == first[:cut]
    assert first != list(thread_log(model, messages))


def test_one_by_one_gives_exactly_what_a_batch_gives(model):
    messages = busy_room(600, seed=5)
    assert go_on(Threader(model), [], messages) == list(thread_log(model, messages))


def test_a_crowd_of_strangers_survives_a_restart(model):
    messages = [Message(str(n), n * 5000, f"guest{n % 330}", "Hi, how do I log in?") for n in range(700)]
    whole = list(thread_log(model, messages))
    assert whole[-1].thread > 300
    assert_same(restarted_at(model, messages, 600), whole)


@pytest.mark.parametrize("stop", [1, 31, HISTORY - 1, HISTORY, HISTORY + 1, 224, 431, 500])
def test_a_restart_changes_no_later_result(model, stop):
    messages = busy_room(stop + 260, seed=stop)
    whole = list(thread_log(model, messages))
    assert_same(restarted_at(model, messages, stop), whole)


def test_a_changed_message_leaves_the_threader_as_a_restart_would(model):
    messages = busy_room(420, seed=2)
    running = Threader(model)
    history = go_on(running, [], messages[:300])
    history[5] = history[5].with_text("out of sight")
    history[290] = history[290].with_text("")
    history[295] = replace(history[295], thread=history[200].thread, parent="200")
    history[230] = replace(history[230], message=replace(history[230].message, sender="masked"))
    for place in (5, 290, 295, 230):
        running.replace(history[place])
    restarted = Threader(model, history[-HISTORY:], running.next_thread, running.next_sequence)
    assert_same(go_on(running, history, messages[300:]), go_on(restarted, history, messages[300:]))


def test_a_reply_reaches_beyond_the_window(model):
    messages = busy_room(HISTORY + 50, seed=3)
    messages.append(Message("late", messages[-1].time, "ana", "hello, a new question?", reply_to="2"))
    placements = list(thread_log(model, messages))
    late = placements[-1]
    assert (late.thread, late.parent, late.origin, late.confidence) == (
        placements[2].thread,
        "2",
        Origin.REPLY,
        1,
    )


def test_a_reply_to_something_unknown_is_left_to_the_model(model):
    messages = busy_room(30, seed=4)
    plain = Message("x", messages[-1].time, "ana", "thanks")
    assert (
        list(thread_log(model, [*messages, replace(plain, reply_to="gone")]))[-1].thread
        == list(thread_log(model, [*messages, plain]))[-1].thread
    )


def test_a_native_thread_outranks_a_reply(model):
    placements = list(
        thread_log(
            model,
            [
                Message("a", 0, "ana", "first", thread="one"),
                Message("b", 1, "bob", "second", thread="two", reply_to="a"),
                Message("c", 2, "cat", "third", root="a", reply_to="b"),
                Message("d", 3, "dan", "fourth", root="unknown"),
                Message("e", 4, "eve", "fifth", root="unknown"),
                Message("f", 5, "fay", "sixth", root="a", reply_to="a"),
            ],
        )
    )
    assert [(placed.thread, placed.parent) for placed in placements] == [
        (1, None),
        (2, None),
        (1, "a"),
        (3, None),
        (3, "d"),
        (1, "a"),
    ]


ODD_MESSAGES = st.lists(
    st.tuples(
        st.floats(-1e15, 1e15),
        st.sampled_from(["", "@", "a", "@a:b", "[]", "İ", "ana"]) | st.text(max_size=8),
        st.text(max_size=60) | st.text("@ana:[]İ ,\n`>", max_size=20),
    ),
    max_size=40,
)


@settings(max_examples=60)
@given(ODD_MESSAGES)
def test_any_messages_get_well_formed_threads(model, rows):
    messages = [Message(str(number), *row) for number, row in enumerate(rows)]
    threads = {}
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        for placed in thread_log(model, messages):
            if placed.parent is None:
                assert placed.thread not in threads.values()
            else:
                assert placed.thread == threads[placed.parent]
            assert 0 <= placed.confidence <= 1
            assert all(0 <= start <= end <= len(placed.message.text) for _, start, end in placed.addressees)
            threads[placed.message.id] = placed.thread


@pytest.mark.parametrize(
    ("gap", "sender", "text", "is_burst"),
    [
        (10, "ana", "on the second try too", True),
        (0, "ana", "on the second try too", False),
        (-10, "ana", "on the second try too", False),
        (90, "ana", "on the second try too", False),
        (10, "bo_b", "on the second try too", False),
        (10, "ana", "and how do I rename a branch?", False),
        (10, "ana", "dmitri: use the manual", False),
    ],
)
@pytest.mark.parametrize("before", ["my build fails", "thanks, that worked"])
def test_only_a_quick_afterthought_skips_the_network(model, before, gap, sender, text, is_burst):
    linker = Linker(model.encoder, model.network)

    def receive(message):
        return linker.receive(message, model.negotiator.read(message.text).probabilities)

    linker.append(receive(Message("1", 0, "dmitri", "where are the docs?")), 1, None)
    linker.append(receive(Message("2", 100, "ana", before)), 2, None)
    link = linker.burst(receive(Message("3", 100 + gap, sender, text)))
    assert (link and link[:2]) == (("2", 2) if is_burst and "thanks" not in before else None)
