"""Ratings in a live room."""

import pytest

from bot.cli.demo.processes import wait_until
from tests.bot.matrix.world import body


class Rated:
    def __init__(self, world):
        self.world = world
        self.ada, self.ben = world.people("Ada", "Ben")
        self.room = world.room(self.ada, self.ben)
        self.question = self.ada.say(self.room, "How do I rotate the logs?")
        self.answer = self.ben.say(self.room, "Use logrotate.", self.question)
        self.other = self.ben.start_thread(self.room, "Lunch is at noon.")
        self.summary = self.ada.ask(self.room, "!thread 1")["event_id"]

    def ratings(self, columns="user_id, scale, value"):
        self.world.catch_up(self.room)
        latest = "SELECT max(votes.id) FROM votes JOIN posts ON posts.id = post_id"
        latest += " GROUP BY room_id, thread, user_id, scale"
        source = "votes JOIN posts ON posts.id = post_id JOIN matrix_rooms USING (room_id)"
        query = f"SELECT {columns} FROM {source} WHERE matrix_id = :room AND votes.id IN ({latest})"
        return sorted(self.world.rows(query, room=self.room))


@pytest.fixture
def chat(world):
    return Rated(world)


def test_a_rating_records_the_messages_that_were_shown_and_the_model(world, chat, model):
    chat.ben.say(chat.room, "It comes with Debian.", chat.answer)
    assert "thread 1" in body(chat.ada.ask(chat.room, "!rate 4 nearly right"))
    [(post, *rating)] = chat.ratings("post_id, value, reason, thread, model")
    assert rating == [4, "nearly right", 1, model.version]
    query = "SELECT event_id FROM post_messages JOIN messages USING (position) WHERE post_id = :id"
    assert set(world.rows(query, id=post)) == {(chat.question,), (chat.answer,)}


def test_a_person_has_one_rating_which_they_can_change_and_take_back(chat):
    ada, room = chat.ada, chat.room
    three = ada.react(room, chat.summary, "3\u20e3")
    five = ada.react(room, chat.summary, "5\ufe0f\u20e3")
    assert chat.ratings() == [(ada.id, "grouping", 5)]
    ada.redact(room, five)
    assert chat.ratings() == [(ada.id, "grouping", 3)]
    ada.redact(room, three)
    assert chat.ratings() == []
    ada.ask(room, "!rate 4")
    ada.ask(room, "!rate 5")
    assert chat.ratings() == [(ada.id, "grouping", 5)]
    ada.ask(room, "!rate undo")
    assert chat.ratings() == []


def test_thumbs_are_kept_apart_and_other_reactions_count_for_nothing(chat):
    ada, ben, room = chat.ada, chat.ben, chat.room
    for person, target, key in [
        (ada, chat.summary, "👍🏽"),
        (ada, chat.summary, "4️⃣"),
        (ben, chat.summary, "👎"),
        (ben, chat.summary, "6️⃣"),
        (ben, chat.question, "1️⃣"),
    ]:
        person.react(room, target, key)
    assert chat.ratings() == [(ada.id, "grouping", 4), (ada.id, "useful", 1), (ben.id, "useful", 0)]


def test_rate_goes_to_the_thread_replied_to_else_to_the_one_shown_to_the_asker(chat):
    ada, ben, room = chat.ada, chat.ben, chat.room
    ben.ask(room, "!rate 4", chat.other)
    ben.ask(room, "!thread 2")
    ada.ask(room, "!rate 5")
    ben.ask(room, "!rate 4", chat.summary)
    assert chat.ratings("user_id, thread, value") == [(ada.id, 1, 5), (ben.id, 1, 4), (ben.id, 2, 4)]


def test_thumbs_are_offered_and_a_thumbs_down_is_followed_by_one_question(new_world):
    chat = Rated(new_world().start())
    ada, ben, room = chat.ada, chat.ben, chat.room

    def offered(event_id, count):
        relations = (
            e["content"]["m.relates_to"]
            for e in ada.events(room, 50)
            if e["type"] == "m.reaction" and e["sender"] == chat.world.account.id
        )
        keys = [each["key"] for each in relations if each["event_id"] == event_id]
        return len(keys) == count and keys

    assert wait_until(lambda: offered(chat.summary, 2), "the thumbs") == ["👍", "👎"]
    for person in (ada, ben):
        person.react(room, chat.summary, "👎")
    question = ada.answer_to(room, chat.summary)["event_id"]
    ada.react(room, question, wait_until(lambda: offered(question, 3), "the choices")[1])
    assert chat.ratings("user_id, value, bad_case") == [(ada.id, 0, "title"), (ben.id, 0, None)]
    assert sum("What was wrong" in body(post) for post in chat.world.posts(room)) == 1


def test_a_relayed_speaker_can_read_but_not_rate_or_opt_out(world, chat):
    assert body(chat.ben.ask(chat.room, "[irc] <nick> !thread 1")).startswith("Thread 1 ")
    for command in ("!rate 1", "!optout"):
        assert "account of your own" in body(chat.ben.ask(chat.room, f"[irc] <nick> {command}"))
    assert chat.ratings() == [] and "Use logrotate." in world.stored(chat.room)
