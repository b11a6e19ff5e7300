"""A room's life: invitations, history, kicks, upgrades, names, bridges, odd events and wrong clocks."""

import json
import time

import pytest

from bot.cli.demo.processes import wait_until
from tests.bot.matrix.world import body, everything


def test_only_an_admin_can_bring_the_bot_in(world):
    [ada] = world.people("Ada")
    room = world.empty_room(ada)
    world.admin.set_state(room, "m.room.power_levels", invite=0)
    ada.invite(room, world.account)
    wait_until(lambda: ada.membership(room, world.account) == "leave", "the refusal")
    world.bring_bot(room)


def test_it_joins_the_configured_rooms_and_says_which_it_cannot(new_world):
    world = new_world(password=True, matrix={"invites": "anyone"}, bot={"prefix": "%", "backfill": 0})
    [ada] = world.people("Ada")
    room = world.empty_room(room_alias_name=f"org_repo{ada.device}")
    world.admin.say(room, "earlier")
    world.bot.sections["matrix"]["rooms"] = ["#missing:localhost", f"#org_repo{ada.device}:localhost"]
    world.bot.write_config()
    world.start()
    world.wait_for_posts(room, 1)
    assert "%thread" in body(world.admin.ask(room, "%help")) and world.stored(room) == []
    assert "Cannot join #missing:localhost" in world.bot.log.read_text()
    world.wait_for_posts(ada.create_room(invite=[world.account.id]), 1, ada)
    world.bot.stop()
    # Restarts reuse the login, or the homeserver's limit on logins would soon hold them up.
    world.bot.sections["matrix"]["password"] = "not asked for again"
    world.bot.write_config()
    world.start()
    world.admin.ask(room, "%help")
    assert len(world.posts(room)) == 3
    assert len(world.account.call("GET", "devices")["devices"]) == 2, "the registration's, and the bot's one"


def test_history_is_read_on_joining_up_to_a_limit_and_old_commands_are_not_run(new_world):
    world = new_world(bot={"backfill": 120}).start()
    [ada] = world.people("Ada")
    room = world.empty_room(ada)
    for number in range(140):
        ada.say(room, f"message {number}")
        if number in (30, 130):
            ada.say(room, "!optout")
    world.bring_bot(room)
    world.thread_of(ada.say(room, "message 140"))
    stored = world.stored(room, "text, name")
    assert 110 < len(stored) <= 121 and stored == [
        (f"message {n}", "Ada") for n in range(141 - len(stored), 141)
    ]
    assert len(world.posts(room)) == 1


def test_history_keeps_the_visibility_that_it_was_sent_under(world):
    ada, newcomer = world.people("Ada", "New")
    room = world.empty_room(ada)
    ada.say(room, "open to all")
    world.admin.set_state(room, "m.room.history_visibility", history_visibility="invited")
    ada.say(room, "hidden from the bot")
    world.bring_bot(room)
    world.thread_of(ada.say(room, "for those invited"))
    assert world.stored(room, "text, messages.history") == [
        ("open to all", "shared"),
        ("for those invited", "invited"),
    ]
    newcomer.join(room)
    assert "those invited" not in everything(newcomer.ask(room, "!threads"))


def test_rooms_that_the_account_is_in_already_are_served_but_earlier_commands_are_not(new_world):
    world = new_world()
    room = world.empty_room(world.account)
    world.admin.say(room, "hello")
    world.admin.say(room, "!thread")
    world.start().catch_up(room)
    assert world.stored(room) == ["hello"] and len(world.posts(room)) == 2


def test_after_a_kick_nothing_is_shown_and_a_new_invitation_carries_on(world):
    [ada] = world.people("Ada")
    room = world.room(ada)
    first = ada.say(room, "before the kick")
    direct = world.direct_chat(ada)
    world.admin.kick(room, world.account)
    assert "share no room" in body(ada.ask(direct, "!thread 1"))
    ada.say(room, "while it was away", first)
    ada.say(room, "!help")
    world.admin.invite(room, world.account)
    wait_until(lambda: ada.membership(room, world.account) == "join", "the bot to join")
    assert "2 messages" in body(ada.ask(room, "!thread 1")) and len(world.posts(room)) == 2


@pytest.mark.parametrize("how", ["invited while it is down", "joined while it is down"])
def test_coming_back_loses_nothing_and_brings_in_nothing_that_a_pause_kept_out(new_world, how):
    world = new_world().start()
    room, admin = world.room(), world.admin
    for words in ("before", "!mode paused", "off the record", "!mode public"):
        admin.say(room, words)
    world.catch_up(room)
    world.bot.stop()
    admin.say(room, "just before the kick")
    admin.kick(room, world.account)
    admin.invite(room, world.account) if how.startswith("invited") else world.account.join(room)
    admin.say(room, "after")
    world.start()
    wait_until(lambda: admin.membership(room, world.account) == "join", "the bot to join")
    world.catch_up(room)
    assert world.stored(room) == ["before", "just before the kick", "after"] and len(world.posts(room)) == 5


def test_an_upgraded_room_keeps_its_threads_and_its_numbers(world):
    ada, newcomer = world.people("Ada", "New")
    old = world.room(ada, room_version="10", name="Lantern")
    question = ada.say(old, "How do I rotate the logs?")
    new = world.admin.call("POST", "rooms", old, "upgrade", body={"new_version": "12"})["replacement_room"]
    ada.join(new)
    wait_until(lambda: ada.membership(new, world.account) == "join", "the bot to follow")
    assert world.thread_of(ada.start_thread(new, "A fresh topic.")) == 2
    summary = body(ada.ask(world.direct_chat(ada), "!thread 1"))
    assert "rotate the logs" in summary and old in summary
    assert "The mode is public" in body(world.admin.ask(new, "!mode public")), "a creator moderates"
    newcomer.join(new)
    assert "no thread 1" in body(newcomer.ask(new, "!thread 1"))
    world.admin.redact(old, question)
    wait_until(lambda: world.stored(old) == [""], "the redaction in the old room")


def test_a_private_successor_is_entered_on_any_members_invitation(world):
    [ada] = world.people("Ada")
    old = world.admin.create_room(preset="private_chat", room_version="10", invite=[ada.id])
    ada.join(old)
    world.bring_bot(old)
    world.thread_of(ada.say(old, "hello"))
    new = world.admin.call("POST", "rooms", old, "upgrade", body={"new_version": "11"})["replacement_room"]
    world.admin.invite(new, ada)
    ada.join(new)
    ada.invite(new, world.account)
    wait_until(lambda: ada.membership(new, world.account) == "join", "the bot to follow")
    assert "hello" in body(ada.ask(world.direct_chat(ada), "!thread 1"))


def test_a_room_that_only_claims_a_predecessor_gets_none_of_its_threads(world):
    real = world.room()
    world.thread_of(world.admin.say(real, "hello"))
    claimant = world.room(creation_content={"predecessor": {"room_id": real}})
    assert "no thread 1" in body(world.admin.ask(claimant, "!thread 1"))


def test_a_renamed_person_stays_the_same_person_and_relayed_ones_are_told_apart(world):
    ada, relay = world.people("Ada", "Relay")
    room = world.room(ada, relay)
    first = ada.say(room, "How do I rotate the logs?")
    ada.set_state(room, "m.room.member", ada.id, membership="join", displayname="Countess")
    ada.say(room, "They fill the disk.", first)
    relay.say(room, "[irc] <tux> Use logrotate.", first)
    relay.say(room, "[irc] <gnu> It comes with Debian.", first)
    summary = body(ada.ask(room, "!thread 1 all here"))
    assert "4 messages, 3 people" in summary and "tux (relayed): Use logrotate." in summary
    assert world.stored(room, "name") == ["Ada", "Countess", "tux", "gnu"]


def test_malformed_events_stop_nothing(world):
    [ada] = world.people("Ada")
    room = world.room(ada)
    kept = [
        {"body": "a NUL \0 inside"},
        {"body": "odd relation", "m.relates_to": "yes"},
        {"body": "odd reply", "m.relates_to": {"m.in_reply_to": 7}},
        {"body": "unknown reply", "m.relates_to": {"m.in_reply_to": {"event_id": "$nowhere"}}},
        {"body": "odd profile", "com.beeper.per_message_profile": []},
        {"body": "deep", "nested": json.loads("[" * 100 + "]" * 100)},
        {"body": "?" * 60_000},
    ]
    for content in kept:
        ada.send(room, {"msgtype": "m.text", **content})
    for kind in ("m.reaction", "m.sticker", "m.room.encrypted"):
        world.admin.send(room, {"ciphertext": 3, "session_id": "s"}, kind)
    assert "latest threads" in body(ada.ask(room, "!threads"))
    assert len(world.stored(room)) == len(kept)


def test_wrong_clocks_change_no_order_and_lose_no_command(world):
    [ada] = world.people("Ada")
    room = world.room(ada)
    ada.say(room, "from the future", time=time.time() + 10**9)
    ada.say(room, "from the past", time=1)
    assert body(ada.answer_to(room, ada.say(room, "!thread", time=time.time() + 10**6))).startswith("Thread ")
    [(first, future), (second, past)] = world.stored(room, "text, time")
    assert (first, second, past) == ("from the future", "from the past", 1) and future <= time.time()
