"""A person has one rating on each scale for a thread: their latest."""

import random
import time
from collections import Counter
from datetime import UTC

import pytest

from bot.ingest.timeline import SENT_AT
from bot.threads.statistics import StatisticsPeriod
from storage import satisfaction
from storage.visibility import OPERATOR
from tests.bot.commands.chat import Chat, react
from tests.bot.ingest.feed import ADA, BEN, edit, member, redact, say


@pytest.fixture
def chat(sqlite_feed):
    return Chat(sqlite_feed)


@pytest.mark.parametrize("as_reply", [False, True])
def test_following_the_hint_changes_the_same_rating(chat, as_reply):
    second, _ = chat.ask(ADA, "!thread 2"), chat.ask(ADA, "!thread 3")
    hint = chat.ask(ADA, "!rate 2", second)
    chat.ask(BEN, "!thread 1")
    chat.ask(ADA, "!rate 2 mixed", hint if as_reply else None)
    assert chat.counted() == [(2, "grouping", 2, "mixed")]
    chat.ask(ADA, "!thread 3")
    chat.send(react(BEN, hint, "👍"))
    assert "thread 3" in chat.ask(ADA, "!rate 5")["body"] and len(chat.counted()) == 2


def test_a_rating_of_a_later_summary_replaces_the_earlier_and_undo_takes_back_both(chat):
    chat.ask(ADA, "!rate 2", chat.ask(ADA, "!thread 1"))
    chat.send(say(BEN, "Or use journald.", chat.questions[0]))
    chat.ask(ADA, "!rate 5", chat.ask(BEN, "!thread 1"))
    assert [(each.value, each.counted) for each in chat.ratings()] == [(5, True), (2, False)]
    chat.ask(BEN, "!thread 1")
    assert "is gone" in chat.ask(ADA, "!rate undo")["body"] and chat.ratings() == []


def test_merged_threads_share_a_rating_until_the_merge_is_undone(feed):
    chat = Chat(feed)
    for number in (1, 2, 3):
        chat.ask(BEN, f"!rate {number}", chat.ask(BEN, f"!thread {number}"))
    for command, values in (("!merge 1 2", [2, 3]), ("!merge 2 3", [3]), ("!undo", [2, 3])):
        chat.ask(ADA, command)
        assert [value for _, _, value, _ in chat.counted()] == values


def test_editing_a_rating_changes_it_and_erases_the_old_words(chat):
    chat.ask(ADA, "!thread 1")
    chat.send(rating := say(ADA, "!rate 2 Ben is a walrus"))
    chat.ask(ADA, "!thread 2")
    chat.send(edit(ADA, rating, "!rate 4 fine"), edit(BEN, rating, "!rate 1"))
    assert [(each.thread, each.value, each.reason) for each in chat.ratings()] == [(1, 4, "fine")]
    assert chat.feed.rows("SELECT reason FROM votes") == [("fine",)]
    chat.send(edit(ADA, rating, "!help"))
    assert chat.ratings() == []


def test_a_rating_that_is_edited_into_chat_is_taken_back_with_its_words(chat):
    chat.ask(ADA, "!thread 1")
    chat.send(rating := say(ADA, "!rate 2 Ben is a walrus"))
    chat.send(edit(BEN, rating, "never mind"))
    assert len(chat.ratings()) == 1
    assert chat.send(edit(ADA, rating, "never mind")) == []
    assert chat.ratings() == [] and chat.feed.rows("SELECT reason FROM votes") == []
    chat.send(edit(ADA, rating, "!rate 2 Ben is a walrus"))
    assert len(chat.ratings()) == 1


def test_redacting_an_edit_of_a_rating_erases_the_reason_that_it_gave(chat):
    chat.ask(ADA, "!thread 1")
    chat.send(rating := say(ADA, "!rate 2"))
    chat.send(older := edit(ADA, rating, "!rate 2 slow"), newer := edit(ADA, rating, "!rate 3 a walrus"))
    for redacted, reason in ((older, "a walrus"), (newer, "")):
        chat.send(redact(redacted))
        assert chat.feed.rows("SELECT reason FROM votes") == [(reason,)]


@pytest.mark.parametrize("why", ["paused", "too late", "malformed"])
def test_words_edited_out_of_a_reason_go_even_if_the_edit_does_not_run(chat, why):
    chat.ask(ADA, "!thread 1")
    chat.send(rating := say(ADA, "!rate 2 Ben is a walrus"))
    if why == "paused":
        chat.ask(ADA, "!mode paused")
    late = {SENT_AT: time.time() - 3600} if why == "too late" else {}
    chat.send(edit(ADA, rating, "!rate 9" if why == "malformed" else "!rate 2", **late))
    assert [(each.value, each.reason) for each in chat.ratings()] == [(2, "")]


@pytest.mark.parametrize(
    ("commands", "rating"),
    [
        (["!rate 2 wrong answer"], ("useful", 0, "answer")),
        (["!rate 2", "!rate 2 the title is wrong"], ("useful", 0, "title")),
        (["!rate no", "!rate grouping"], ("useful", 0, "grouping")),
        (["!rate 👍🏽"], ("useful", 1, None)),
        (["!rate 4️⃣ nearly"], ("grouping", 4, None)),
        (["!rate 2/5, mixed, wrong answer"], ("grouping", 2, "mixed")),
        (["!rate 4", "!rate wrong answer", "!rate undo"], ("grouping", 4, None)),
    ],
)
def test_a_typed_rating_goes_to_the_scale_that_it_is_about(chat, commands, rating):
    for command in ("!thread 1", *commands):
        chat.ask(ADA, command)
    assert chat.counted() == [(1, *rating)]


def test_removing_a_thumbs_down_also_removes_what_explained_it(chat):
    [question] = chat.send(down := react(ADA, chat.ask(ADA, "!thread 1"), "👎"))
    chat.send(react(ADA, question, "💬"))
    assert chat.counted() == [(1, "useful", 0, "answer")]
    chat.send(redact(down))
    assert chat.counted() == []


@pytest.mark.slow
def test_the_figures_equal_an_independent_count_after_random_actions(feed):
    chance, chat, users = random.Random(15), Chat(feed, threads=12), [f"@rater{n}:x" for n in range(4)]
    feed.sync(*map(member, users))
    summaries = [(number, chat.ask(ADA, f"!thread {number}")) for number in range(1, 13)]
    standing, merges = [], []
    typed = [(f"!rate {value}", ("grouping", value, None)) for value in range(1, 6)] + [
        ("!rate 2 mixed", ("grouping", 2, "mixed")),
        ("!rate 1 people", ("grouping", 1, "people")),
        ("!rate 3 not mixed, just slow", ("grouping", 3, None)),
        ("!rate wrong answer", ("useful", 0, "answer")),
        ("!rate yes", ("useful", 1, None)),
    ]
    keys = [("👍", ("useful", 1, None)), ("👎", ("useful", 0, None)), ("4️⃣", ("grouping", 4, None))]

    def now(number):
        return now(dict(merges)[number]) if number in dict(merges) else number

    def act(action, user, number, summary):
        if action in ("type", "react"):
            words, says = chance.choice(typed if action == "type" else keys)
            sent = say(user, words, summary) if action == "type" else react(user, summary, words)
            chat.send(sent)
            standing.append({"event": sent, "user": user, "thread": number, "says": says, "how": action})
        elif action == "redact" and standing:
            chat.send(redact(standing.pop(chance.randrange(len(standing)))["event"]))
        elif action == "edit" and (some := [each for each in standing if each["how"] == "type"]):
            old = chance.choice(some)
            words, old["says"] = chance.choice(typed)
            chat.send(edit(old["user"], old["event"], words))
        elif action == "undo":
            chat.ask(user, "!rate undo", summary)
            own = [each for each in standing if each["user"] == user and now(each["thread"]) == now(number)]
            for last in ([each for each in own if each["how"] == "type"] or own)[-1:]:
                for each in own:
                    if each["says"][0] == last["says"][0]:
                        standing.remove(each)
        elif action == "ask":
            summaries.append((now(number), chat.ask(user, f"!thread {number}")))
        elif action == "merge" and len(merges) < 5 and now(number) != (target := now(chance.randint(1, 12))):
            merges.append((now(number), target))
            assert "is now part of" in chat.ask(ADA, "!merge {} {}".format(*merges[-1]))["body"]
        elif action == "unmerge" and merges:
            merges.pop()
            assert "apart again" in chat.ask(ADA, "!undo")["body"]

    weights = {"type": 9, "react": 7, "redact": 2, "edit": 2, "undo": 2, "ask": 2, "merge": 2, "unmerge": 1}
    for step, action in enumerate(chance.choices(list(weights), list(weights.values()), k=500), 1):
        act(action, chance.choice(users), *chance.choice(summaries))
        if step % 50:
            continue
        latest = {(each["user"], now(each["thread"]), each["says"][0]): each["says"] for each in standing}
        grouping = Counter(value for scale, value, _ in latest.values() if scale == "grouping")
        thumbs = [value for scale, value, _ in latest.values() if scale == "useful"]
        named = Counter(name for _, _, name in latest.values())
        found = feed.read(
            lambda connection: StatisticsPeriod(connection, feed.room_id, OPERATOR).ratings(UTC)
        )
        assert Counter(found.values) == grouping
        assert (found.useful.size, found.useful.value) == (len(thumbs), sum(thumbs) / len(thumbs))
        cases = {case: round(part.value * part.size) for case, part in found.bad_cases.items()}
        assert Counter(cases | found.faults) + Counter({None: named[None]}) == named
        assert feed.read(satisfaction.values_by_room, [feed.room_id], OPERATOR, 0)[feed.room_id] == grouping
        assert len(chat.counted()) == len(latest)
    assert len(chat.ratings()) > len(latest) > 20
