import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from models.search.encoder import WIDTH
from models.search.entry import Entry
from models.search.ranking import Query, Scope, rank
from models.search.segment import Segment

documents = st.lists(st.dictionaries(st.integers(0, 6), st.integers(1, 9), max_size=5), max_size=12)


def vector(seed):
    return np.random.default_rng(seed).integers(-40, 128, WIDTH, np.int8)


def entries(counted, first=1):
    return [
        Entry(n, 0, 0, 0, np.array(list(c), "<u4").tobytes(), bytes(c.values()), vector(n).tobytes(), "")
        for n, c in enumerate(counted, first)
    ]


def ranked(*scopes):
    return [(each.thread, round(each.score, 4)) for each in rank(Query((1, 2), vector(0)), scopes, 50)]


def whole(segment):
    return Scope(segment, segment.alive, segment.alive)


@given(documents, st.integers(0, 12))
def test_the_split_into_segments_changes_nothing(counted, at):
    every = entries(counted)
    assert ranked(whole(Segment(every))) == ranked(whole(Segment(every[:at])), whole(Segment(every[at:])))


@given(documents, documents)
def test_hidden_and_erased_entries_change_nothing(counted, hidden):
    alone = ranked(whole(Segment(entries(counted))))
    mixed = Segment(entries(hidden, 100) + entries(counted))
    assert ranked(Scope(mixed, mixed.threads < 100, mixed.threads < 100)) == alone
    mixed.erase(np.arange(100, 200))
    mixed.compact()
    assert ranked(whole(mixed)) == alone
    assert not mixed.vectors[: len(hidden)].any()
    assert all((mixed.postings(term)[0] >= len(hidden)).all() for term in range(7))


def test_the_nearest_vector_is_found_among_more_than_are_scored_in_full():
    segment = Segment(entries([{}] * 5000))
    assert rank(Query((1, 2), vector(4321)), [whole(segment)], 1)[0].thread == 4321


def test_a_rare_word_outweighs_a_common_one_and_a_long_text_gains_nothing():
    counted = [{1: 1, 5: 3}, {2: 1, 5: 3}, {2: 2, 5: 200}, *[{1: 1}] * 5]
    found = rank(Query((1, 2), None), [whole(Segment(entries(counted)))], 9)
    assert [each.thread for each in found][:1] == [2] and not found[0].weak
