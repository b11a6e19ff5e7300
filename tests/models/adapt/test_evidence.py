from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.adapt.evidence import FEWEST_PEOPLE, Evidence, Label, Source, fair_weights
from models.message import Message
from tests.models.link.chats import busy_room


def said(number, sender="ada", **links):
    return Message(str(number), number, sender, "invented", **links)


def earlier_of(evidence):
    return {place: (label.earlier, label.source) for place, label in evidence.labels.items()}


@given(st.lists(st.sampled_from("aaaaaaaabbbcde"), max_size=80))
def test_nobody_weighs_more_than_a_fair_part(people):
    weights, totals = fair_weights(people), Counter()
    for person, weight in zip(people, weights, strict=True):
        totals[person] += weight
    assert all(0 <= weight <= 1 for weight in weights)
    assert all(total <= sum(weights) / FEWEST_PEOPLE + 1e-9 for total in totals.values())
    assert (sum(weights) > 0) == (len(set(people)) >= FEWEST_PEOPLE)


def test_only_the_busiest_are_weighed_down():
    assert fair_weights(list("abcd")) == [1, 1, 1, 1]
    assert fair_weights(list("aaaaaaaabbcd")) == [0.25] * 8 + [1] * 4


def test_a_correction_outranks_a_thread_a_reply_and_a_rating():
    messages = [said(0), said(1), said(2, reply_to="0"), said(3, reply_to="1", root="0"), said(4, root="0")]
    given = [Label("4", "1", Source.CORRECTION, "mod"), Label("2", "1", Source.RATING, "bo")]
    assert earlier_of(Evidence(messages, given, {})) == {
        2: ("0", Source.REPLY),
        3: ("0", Source.NATIVE),
        4: ("1", Source.CORRECTION),
    }


@pytest.mark.parametrize("target", ["unknown", "1", "2"])
def test_a_reply_to_nothing_earlier_is_no_label(target):
    assert Evidence([said(0), said(1, reply_to=target), said(2)], [], {}).labels == {}


def test_a_threads_first_label_is_its_start_only_where_nearly_all_are_labelled():
    everything = Evidence([said(n, thread=f"t{n // 10}") for n in range(300)], [], {})
    assert everything.labels[20].earlier is None
    assert not everything.is_selective(21)
    some = Evidence([said(n, thread=f"t{n // 10}" if n % 5 == 2 else None) for n in range(300)], [], {})
    assert 22 not in some.labels
    assert some.labels[27].earlier == "22"
    assert some.is_selective(27)


def test_hiding_a_reply_hides_the_mention_that_came_with_it():
    messages = [said(0, "bo"), said(1, reply_to="0", root="0", thread="t", mentions=("bo", "cy"))]
    assert list(Evidence(messages, [], {}).hidden())[1] == said(1, mentions=("cy",))


def test_relayed_speakers_count_as_their_account():
    messages = [said(0), said(1, "puppet", reply_to="0")]
    assert Evidence(messages, [], {"puppet": "@relay:example.org"}).labels[1].by == "@relay:example.org"


@given(st.integers(0, 10_000))
def test_every_label_agrees_with_itself_and_not_with_its_opposite(seed):
    evidence = Evidence(busy_room(120, seed), [], {})
    alone = list(range(120))
    assert evidence.labels
    for place, label in evidence.labels.items():
        assert evidence.places[label.earlier] < place
        assert evidence.agrees(place, evidence.places[label.earlier], alone)
        assert not evidence.agrees(place, None, alone)
