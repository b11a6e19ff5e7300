"""The second pass in a live room: it agrees with `split` and `import`, and people outrank it."""

import json
import random
import time
from dataclasses import replace

import numpy as np
import pytest

from bot.core.services import Services
from bot.history.readers import read_log
from bot.threads.corrections import Corrector, Rejected, Via
from bot.threads.refresh import refresh_all
from models.hindsight.revising import FINAL_SECONDS, LATER
from models.text import DAY
from models.threader import thread_log
from storage import messages, threads
from storage.visibility import OPERATOR
from tests.bot.history.importing.site import Site
from tests.bot.ingest.feed import ADA, BEN, CY, Feed, hide_history, member, say, start, state
from tests.models.link.chats import LINES

QUESTION = "How do I raise the number of database connections?"
OTHER_QUESTION = "What does this dialog mean when I start the installer?"


class Restless:
    """A second pass that changes every placement, or those of some texts. It tests more than the real one."""

    def __init__(self, only=None):
        self.only = only

    def probabilities(self, choices):
        message = choices.window.entries[choices.rows[choices.pools[0, 0].argmax()]].message
        count = len(choices.pools)
        if self.only is None:
            best = (choices.current + 1 + len(message.text) % (count - 1)) % count
        else:
            best = 1 - choices.current if message.text in self.only else choices.current
        return np.eye(count, dtype=np.float32)[best]


@pytest.fixture
def use(monkeypatch, model):
    """Every model that is loaded gets this second pass, which is asked about every message."""

    def use(chooser):
        monkeypatch.setattr("models.hindsight.revising._SURE", 2)
        monkeypatch.setattr("models.model.Model.load", lambda _=None: replace(model, hindsight=chooser))
        return replace(model, hindsight=chooser)

    return use


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "live")


def in_thread(sender, words, root):
    said = say(sender, words)
    said["content"]["m.relates_to"] = {"rel_type": "m.thread", "event_id": root["event_id"]}
    return said


def random_chat(seed, count):
    chance, events, said, now = random.Random(seed), [], [], time.time() - 300 * DAY
    for _ in range(count):
        luck, sender, words = chance.random(), chance.choice([ADA, BEN, CY]), chance.choice(LINES[:-1])
        if luck < 0.02:
            events.append(
                state("m.room.history_visibility", history_visibility=chance.choice(["shared", "joined"]))
            )
        elif said and luck < 0.1:
            events.append(in_thread(sender, words, chance.choice(said)))
        else:
            events.append(say(sender, words, chance.choice(said) if said and luck < 0.15 else None))
            said.append(events[-1])
        now += chance.choice([5, 40, 40, 300, 3000, 1.2 * DAY])
        events[-1]["origin_server_ts"] = int(now) * 1000
    return events


def placements(threaded):
    return [(each.message.id, each.thread, each.parent, each.sentences) for each in threaded]


@pytest.mark.parametrize("seed", range(3))
def test_live_chat_with_restarts_split_and_import_end_with_the_same_threads(use, site, tmp_path, model, seed):
    model = use(Restless()) if seed else model
    events, chance = random_chat(seed, 260), random.Random(seed)
    with Services(site.config) as services:
        feed, rest = Feed(services), events
        while rest:
            count = chance.choice([1, 1, 3, 30])
            feed.sync(*rest[:count])
            rest = rest[count:]
            if chance.random() < 0.3:
                services.threaders.drop_idle(0)
        live = feed.threaded()

    opening = state("m.room.history_visibility", history_visibility="shared") | {"origin_server_ts": 10**12}
    other, log = Site(tmp_path / "imported"), tmp_path / "room.jsonl"
    for stop in (*sorted(chance.sample(range(len(events)), 3)), None):
        log.write_text(
            "\n".join(json.dumps(each | {"room_id": "!r:x"}) for each in [opening, *events[:stop]])
        )
        other.run("import", log)
    with Services(other.config) as services, services.database.read() as connection:
        imported = [each.threaded for each in messages.every(connection, 1)]

    split = list(thread_log(model, read_log(str(log))))
    assert placements(live) == placements(split) == placements(imported)
    assert placements(split) != placements(thread_log(model, read_log(str(log)), first_pass=True))


@pytest.mark.parametrize("seed", range(3))
def test_no_correction_is_ever_overruled(use, site, seed):
    use(Restless())
    chance, decided, revised = random.Random(seed), {}, 0
    with Services(site.config) as services:
        feed = Feed(services)

        def correct(connection, chosen, other):
            corrector, number = Corrector(connection, services, 1, OPERATOR, Via.API), chosen.thread
            held = [each.message.id for each in messages.of_thread(connection, 1, number, OPERATOR)]
            action, concerned = chance.choice(
                [
                    (lambda: corrector.move(number, [chosen.message.id], other.thread), [chosen.message.id]),
                    (lambda: corrector.split(number, [chosen.message.id]), [chosen.message.id]),
                    (lambda: corrector.merge(number, other.thread), held),
                    (lambda: corrector.confirm(number), held),
                    (lambda: corrector.answer(number, chosen.message.id), [chosen.message.id]),
                    (lambda: corrector.rename(number, "A title"), held[:1]),
                ]
            )
            action()
            return concerned

        for each in random_chat(seed, 150):
            before = {each.message.id: each.thread for each in feed.threaded()}
            feed.sync(each)
            said = feed.threaded()
            moved = {
                each.message.id for each in said if before.get(each.message.id, each.thread) != each.thread
            }
            assert moved.isdisjoint(decided)
            revised += len(moved)
            if said and chance.random() < 0.15:
                try:
                    decided |= dict.fromkeys(feed.write(correct, *chance.choices(said[-LATER:], k=2)))
                except Rejected:
                    continue
        assert revised > 20 and len(decided) > 20
        sizes = feed.rows("SELECT thread, count(*) FROM messages GROUP BY thread ORDER BY thread")
        assert sizes == feed.rows(
            "SELECT number, size FROM threads WHERE merged_into IS NULL ORDER BY number"
        )


def go_on(feed, count=LATER):
    feed.sync(*(start(CY, f"Remark {number}") for number in range(count)))


def thread_of(feed, said):
    return feed.read(messages.threads_of, feed.room_id, [said["event_id"]])[said["event_id"]]


def two_threads(feed):
    first, second = say(ADA, QUESTION), say(BEN, f"Hello everyone! {OTHER_QUESTION}")
    first["origin_server_ts"] -= 5 * 3_600_000
    feed.sync(first, second)
    assert (thread_of(feed, first), thread_of(feed, second)) == (1, 2)
    return first, second


def test_a_number_that_was_shown_leads_on_with_its_follows_and_is_no_correction(use, site):
    use(Restless([f"Hello everyone! {OTHER_QUESTION}"]))
    with Services(site.config) as services:
        _, second = two_threads(feed := Feed(services))
        feed.ask(ADA, "!follow 2")
        go_on(feed, LATER - 1)
        assert thread_of(feed, second) == 2
        go_on(feed, 1)
        assert thread_of(feed, second) == feed.read(threads.get, 1, 2).number == 1
        assert not feed.replies() and not feed.rows("SELECT * FROM corrections")
        assert "Thread 1" in feed.ask(ADA, "!thread 2")
        assert "no longer" in feed.ask(ADA, "!unfollow 1")


@pytest.mark.parametrize("obstacle", ["visibility", "age", "stored before the upgrade"])
def test_what_makes_a_message_final(use, site, obstacle):
    use(Restless([f"Hello everyone! {OTHER_QUESTION}"]))
    with Services(site.config) as services:
        _, second = two_threads(feed := Feed(services))
        if obstacle == "visibility":
            feed.sync(hide_history())
        elif obstacle == "age":
            feed.sync(start(CY, "Much later", origin_server_ts=int(time.time() + FINAL_SECONDS + 60) * 1000))
        else:
            feed.write(lambda connection: connection.exec_driver_sql("UPDATE links SET chances = NULL"))
            services.threaders.drop_idle(0)
        go_on(feed)
        assert thread_of(feed, second) == 2


@pytest.mark.parametrize("was_shown", [False, True])
def test_a_question_keeps_the_number_under_which_it_was_shown(use, site, was_shown):
    use(Restless([words := "but my build fails with a linker error, how do I fix that?"]))
    with Services(site.config) as services:
        feed, question = Feed(services), say(ADA, words)
        feed.sync(say(ADA, "Hello everyone", origin_server_ts=question["origin_server_ts"] - 5000), question)
        refresh_all(services)
        assert thread_of(feed, question) == 1
        assert not was_shown or "linker error" in feed.ask(BEN, "!thread 1")
        go_on(feed)
        assert (thread_of(feed, question) == 1) == was_shown


@pytest.mark.parametrize("distance", [0, 230])
@pytest.mark.parametrize("order", [1, -1])
def test_two_native_threads_are_never_one_thread(use, site, distance, order):
    use(None)
    with Services(site.config) as services:
        feed, roots = Feed(services), [say(ADA, QUESTION), say(ADA, "the dialog of the installer is odd too")]
        roots[1]["origin_server_ts"] += 5000
        feed.sync(member(CY), *roots, below := say(BEN, "Which dialog?", roots[1]))
        replies = [in_thread(BEN, "Set pool_size.", roots[0]), in_thread(BEN, "The disk is full.", roots[1])]
        feed.sync(replies[::order][0])
        assert thread_of(feed, roots[1]) == 1
        go_on(feed, distance)
        feed.sync(replies[::order][1])
        assert [thread_of(feed, each) for each in (roots[0], replies[0])] == [1, 1]
        assert {thread_of(feed, each) for each in (roots[1], below, replies[1])} == {distance + 2}


@pytest.mark.parametrize("earlier_replies", [0, 1])
def test_a_native_thread_goes_on_in_its_old_thread_after_an_aside_is_split_off(feed, earlier_replies):
    root = say(ADA, QUESTION)
    feed.sync(
        root,
        *[in_thread(BEN, "Set pool_size.", root)] * earlier_replies,
        aside := in_thread(CY, "Lunch?", root),
    )
    feed.write(
        lambda c: Corrector(c, feed.services, feed.room_id, OPERATOR, Via.API).split(1, [aside["event_id"]])
    )
    feed.sync(thanks := in_thread(ADA, "Thanks, that works", root))
    assert (thread_of(feed, aside), thread_of(feed, thanks)) == (2, 1)
