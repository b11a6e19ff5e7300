"""The search engine on both databases, before and after the threads are indexed."""

from dataclasses import replace

import psycopg
import pytest
from sqlalchemy import update

from bot.core import search_index
from bot.core.services import Services
from bot.search.findings import finding_of
from bot.search.query import Search
from bot.threads.refresh import Refresher, refresh_all
from bot.threads.views import view_of
from models.message import Move, Sentence
from storage import erasure, messages, tables, threads
from storage.browsing import Filter
from storage.threads import Sight
from storage.visibility import OPERATOR
from tests.bot.ingest.feed import (
    ADA,
    BEN,
    CY,
    Feed,
    config_for,
    edit,
    hide_history,
    member,
    redact,
    say,
    start,
)

QUESTIONS = (
    "My laptop loses its wireless connection every few minutes. What can I do?",
    "How do I undo the last commit without losing my changes?",
    "Does the library have bindings for C++?",
    "Wir treffen uns in Überlingen",
    "Привет, как установить принтер?",
    "请问如何安装打印机驱动？",
    "The build stops with error E0308",
)


def matches(feed, words, viewer=ADA, **filters):
    return feed.read(
        lambda c: Search(c, feed.services, viewer, Filter(words=words, **filters)).matches(feed.room_id, 9)
    )


def found(feed, words, viewer=ADA, **filters):
    return [match.thread for match in matches(feed, words, viewer, **filters)]


def ask_all(feed):
    asked = [start(ADA, question) for question in QUESTIONS]
    feed.sync(*asked)
    refresh_all(feed.services)
    return asked


def assert_words_are_found(feed):
    for words, thread in (("c++", 3), ("überlingen", 4), ("ПРИВЕТ", 5), ("打印机", 6), ("E0308", 7)):
        assert found(feed, words) == [thread], words


def test_words_and_meaning_are_found_and_nothing_else(feed):
    ask_all(feed)
    assert_words_are_found(feed)
    assert found(feed, "wifi keeps dropping") == [1]
    assert found(feed, "revert a git commit but keep the edits") == [2]
    assert [found(feed, words) for words in ("best pizza in town", "E0277", "Где купить хлеб", "?")] == [
        []
    ] * 4
    assert [
        matches(feed, words)[0].weak for words in ("undo last commit", "losing patience with a laptop")
    ] == [False, True]


def test_postgresql_with_locale_c_finds_every_script(postgres):
    server = postgres.new_database().partition("/postgres?")[0]
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute("CREATE DATABASE plain LOCALE 'C' TEMPLATE template0")
    with Services(config_for(f"{server}/plain")) as services:
        ask_all(feed := Feed(services))
        assert_words_are_found(feed)


def test_a_thread_is_found_before_it_is_indexed(feed):
    ask_all(feed)
    feed.sync(start(BEN, "The screen stays black after waking from sleep"))
    assert found(feed, "display is dark after suspend") == [8]


async def test_after_an_upgrade_words_are_searched_until_the_loop_has_indexed_all(feed):
    ask_all(feed)
    feed.write(threads.drop_search_entries, feed.room_id, range(9))
    assert_words_are_found(feed)
    while feed.rows("SELECT 1 FROM threads WHERE index_stamp IS NULL"):
        await Refresher(feed.services).step()
    assert found(feed, "wifi keeps dropping") == [1]


def test_a_given_title_is_searched_by_those_who_see_the_whole_thread(feed):
    feed.sync(hide_history(), first := start(ADA, "It broke"))
    feed.sync(member(CY), say(BEN, "Restart the daemon", first))
    feed.write(threads.set_given, feed.room_id, 1, "given_title", "Kerberos tickets")
    for _ in ("as it is read", "from the index"):
        assert [found(feed, "kerberos", viewer) for viewer in (ADA, CY)] == [[1], []]
        assert [found(feed, words, CY) for words in ("daemon", "broke")] == [[1], []]
        refresh_all(feed.services)


def test_hidden_words_change_neither_results_nor_scores(feed):
    results = []
    for hidden in ("Nothing to see", "The printer driver crashes, and the printer jams"):
        feed.new_room()
        feed.sync(hide_history())
        feed.sync(start(ADA, hidden), straddling := start(ADA, hidden), member(CY))
        feed.sync(say(BEN, "Try another driver", straddling), start(BEN, "Which printer driver is best?"))
        feed.sync(member(CY, "leave"), start(ADA, hidden), member(CY), start(ADA, "My printer is loud"))
        refresh_all(feed.services)
        results.append(matches(feed, "printer driver", CY))
    assert results[0] == results[1] and results[0][0].thread == 3
    assert {1, 4} <= set(found(feed, "printer driver", BEN))


def held_in_memory(feed):
    index = feed.services.search_index
    feed.read(index.tidy)
    sight = Sight(feed.room_id, OPERATOR, {})
    with feed.services.database.read() as connection, index.open(connection, sight) as room:
        return {int(n) for segment, _ in room.segments for n in segment.threads[segment.vectors.any(1)]}


@pytest.mark.parametrize("recent", [500, 0])
def test_edits_erasure_and_retention_reach_the_index(feed, monkeypatch, recent):
    monkeypatch.setattr(search_index, "_RECENT_THREADS", recent)
    monkeypatch.setattr(search_index, "TIDY_SECONDS", 0)
    wifi, commit, *_ = ask_all(feed)
    assert held_in_memory(feed) == set(range(1, 8))
    feed.sync(edit(ADA, wifi, "Which keyboard do you recommend?"), redact(commit))
    assert feed.rows("SELECT min(thread) FROM search_entries") == [(3,)]
    assert held_in_memory(feed) == set(range(3, 8))
    for _ in ("as it is read", "from the index"):
        assert [found(feed, words) for words in ("wireless connection", "undo commit", "keyboard")] == [
            [],
            [],
            [1],
        ]
        refresh_all(feed.services)
    feed.write(erasure.expire, feed.room_id, 2e10, 99)
    assert (feed.rows("SELECT 1 FROM search_entries"), held_in_memory(feed)) == ([], set())
    ask_all(feed)
    assert len(held_in_memory(feed)) == 7
    feed.write(erasure.erase_room, feed.room_id)
    assert (feed.rows("SELECT 1 FROM search_entries"), held_in_memory(feed)) == ([], set())


def test_a_search_in_a_transaction_that_is_rolled_back_loses_nothing(sqlite_feed):
    ask_all(feed := sqlite_feed)
    with pytest.raises(KeyError), feed.services.database.write() as connection:
        connection.execute(
            update(tables.threads).values(index_stamp=None).where(tables.threads.c.number == 3)
        )
        Search(connection, feed.services, ADA, Filter(words="c++")).matches(feed.room_id, 1)
        raise KeyError
    assert found(feed, "c++") == [3]


def test_deep_in_a_thread_a_question_is_shown_with_its_own_answer(sqlite_feed):
    feed, ask, give = sqlite_feed, Move.K2, Move.K1
    chat = [
        (ADA, "Why can the server not reach the database?", ask, 1),
        (BEN, "Start mongod first.", give, 1),
        *[(ADA, "I see", Move.OTHER, 1)] * 5,
        (CY, "And how can I change the text of my last commit message?", ask, 2),
        (BEN, "Run git commit --amend.", give, 2),
        (BEN, "By the way, the linter prefers semicolons.", give, 3),
    ]
    feed.sync(first := start(*chat[0][:2]), *(say(sender, words, first) for sender, words, *_ in chat[1:]))
    coded = {
        stored.position: replace(stored.threaded, sentences=(Sentence(0, len(words), move, sequence, False),))
        for stored, (_, words, move, sequence) in zip(
            feed.read(messages.of_thread, feed.room_id, 1, ADA), chat, strict=True
        )
    }
    feed.write(messages.replace_sentences, coded)
    feed.services.transact(
        lambda c: threads.set_given(c, feed.room_id, 1, "given_answer", feed.threaded()[1].message.id)
    )
    refresh_all(feed.services)

    def shown(words):
        view = feed.read(view_of, feed.services.analyser, feed.room_id, 1, ADA)
        terms = Search(None, feed.services, ADA, Filter(words=words)).query.terms
        finding = finding_of(view, matches(feed, words)[0], terms, feed.services.analyser)
        return [part.quote.text for part in finding.parts], finding.message.message.text

    assert shown("amend commit message")[0] == [chat[7][1], chat[8][1]]
    assert shown("linter semicolons")[1] == chat[9][1]
    assert shown("server cannot reach database")[0] == [chat[0][1], chat[1][1]]


def test_pasted_words_come_first_and_lead_to_their_message(feed):
    feed.sync(*(start(ADA, f"Is it time to work on part {n}? It does not.") for n in range(5)))
    feed.sync(
        first := start(ADA, "Why is the deploy slow?"), say(BEN, "It does NOT work, on time or late", first)
    )
    for _ in ("as it is read", "from the index"):
        [best, *others] = matches(feed, "it does not work on time")
        assert (best.thread, best.weak) == (6, False) and not any(each.pasted_from for each in others)
        assert feed.read(messages.at, [best.pasted_from])[0].user == BEN
        refresh_all(feed.services)


def test_the_start_of_a_word_finds_it_unless_that_word_is_hidden(feed):
    feed.sync(hide_history(), start(ADA, "Wie erhöhe ich die Zahl der Datenbankverbindungen?"), member(CY))
    feed.sync(
        start(ADA, "Why does my kubernetes pod restart?"), start(ADA, "Which matplotlib backend is best?")
    )
    for _ in ("as it is read", "from the index"):
        parts = (
            "Datenbank",
            "Datenbankverbindung",
            "kubern",
            "backend of matplot",
            "Datenbankfehler",
            "kubex",
        )
        assert [found(feed, each) for each in parts] == [[1], [1], [2], [3], [], []]
        assert found(feed, "Datenbank", CY) == []
        refresh_all(feed.services)
