"""Direct chats and `!mode`."""

from bot.cli.demo.processes import wait_until
from tests.bot.matrix.world import body, everything


def test_a_member_can_ask_in_a_direct_chat_and_nothing_there_is_threaded(world):
    [ada] = world.people("Ada")
    room = world.room(ada)
    world.thread_of(ada.say(room, "How do I rotate the logs?"))
    direct = world.direct_chat(ada)
    ada.say(direct, "just between us")
    assert "!help lists them" in body(world.wait_for_posts(direct, 1, ada)[0])
    assert "rotate the logs" in body(ada.ask(direct, "!thread"))
    assert "rotate the logs" in body(ada.ask(direct, "search rotate"))
    assert "thread 1" in body(ada.ask(direct, "!rate 5"))
    assert world.stored(direct) == [] and len(world.posts(room)) == 1


def test_with_several_shared_rooms_the_room_is_named(world):
    ada, ben = world.people("Ada", "Ben")
    rooms = [
        world.room(ada, name="Web Team", room_alias_name=f"web{ada.device}"),
        world.room(ada, name="Kernel"),
        world.room(ben, name="Board"),
    ]
    for room, words in zip(rooms, ("about css", "about drivers", "about salaries"), strict=True):
        world.thread_of(world.admin.say(room, words))
    direct = world.direct_chat(ada)
    which = body(ada.ask(direct, "!thread 1"))
    assert "Which room?" in which and "Kernel" in which and "Board" not in which
    assert "css" in body(ada.ask(direct, f"!thread 1 #web{ada.device}:localhost"))
    assert "css" in body(ada.ask(direct, "!thread in web team"))
    summary = ada.ask(direct, "!thread kernel 1")
    assert (
        "drivers" in body(summary)
        and "drivers" in body(ada.ask(direct, "!threads", summary["event_id"])).lower()
    )
    for name in ("Board", rooms[2]):
        assert "salaries" not in everything(ada.ask(direct, f"!thread 1 in {name}"))


def test_someone_who_left_the_room_is_shown_nothing(world):
    [ada] = world.people("Ada")
    room = world.room(ada)
    ada.say(room, "hello")
    direct = world.direct_chat(ada)
    world.admin.kick(room, ada)
    assert "share no room" in body(ada.ask(direct, "!thread 1"))
    assert "erased" in body(ada.ask(direct, "!optout")) and world.stored(room) == [""]


def test_a_strangers_direct_chat_is_declined(world):
    [stranger] = world.people("Stranger")
    room = stranger.create_room(is_direct=True, invite=[world.account.id])
    wait_until(lambda: stranger.membership(room, world.account) == "leave", "the refusal")


def test_a_chat_with_a_third_person_is_no_direct_chat(world):
    ada, ben = world.people("Ada", "Ben")
    world.room(ada)
    grown = world.direct_chat(ada)
    ada.invite(grown, ben)
    crowded = ada.create_room(is_direct=True, invite=[ben.id, world.account.id])
    for room in (grown, crowded):
        ada.say(room, "!threads")
        wait_until(lambda room=room: ada.membership(room, world.account) == "leave", "the bot to leave")
        assert world.posts(room, ada) == [] and world.stored(room) == []


def test_personal_answers_go_to_one_direct_chat_and_to_a_new_one_if_that_is_left(world):
    [ada] = world.people("Ada")
    room = world.room(ada, name="Ops")
    world.admin.say(room, "The deploy is done.")
    ada.say(room, "!catchup")
    ada.say(room, "!thread 1 all")
    direct = ada.accept_direct_chat()
    posts = world.wait_for_posts(direct, 2, ada)
    assert all(body(post).startswith("In Ops:") and "deploy" in body(post).lower() for post in posts)
    assert "accept my invitation" in body(world.wait_for_posts(room, 2)[1])
    assert len(world.posts(room)) == 2 and ada.invitations() == []
    ada.leave(direct)
    ada.say(room, "!catchup")
    world.wait_for_posts(ada.accept_direct_chat(), 1, ada)


def test_someone_who_blocks_invitations_is_told_and_no_room_is_left_behind(world):
    [ada] = world.people("Ada")
    room = world.room(ada)
    world.admin.say(room, "The deploy is done.")
    setting = "user", ada.id, "account_data", "m.invite_permission_config"
    ada.call("PUT", *setting, body={"default_action": "block"})

    def joined():
        return set(world.account.call("GET", "joined_rooms")["joined_rooms"])

    before = joined()
    for _ in range(3):
        assert "could not invite you" in body(ada.ask(room, "!catchup"))
    wait_until(lambda: joined() <= before, "the bot to leave the empty rooms")
    ada.call("PUT", *setting, body={})
    assert "accept my invitation" in body(ada.ask(room, "!catchup"))
    direct = ada.accept_direct_chat()
    [answer] = world.wait_for_posts(direct, 1, ada)
    assert "deploy" in body(answer).lower() and "org.unbraid.origin" not in answer["content"]
    [invitation] = [e for e in ada.events(direct) if e["content"].get("membership") == "invite"]
    assert invitation["content"]["is_direct"] is True


def test_in_private_mode_the_bot_says_no_word_in_the_room(world):
    [ada] = world.people("Ada")
    room = world.room(ada)
    assert "moderators" in body(ada.ask(room, "!mode private"))
    world.admin.set_state(room, "m.room.power_levels", users={ada.id: 50})
    for words in ("!mode private", "Where are the docs?", "!thread", "!thread 9", "!help"):
        ada.say(room, words)
    answers = world.wait_for_posts(ada.accept_direct_chat(), 4, ada)
    assert "Where are the docs?" in body(answers[1]) and len(world.posts(room)) == 2
    wait_until(lambda: any("See my invitation" in everything(e) for e in ada.events(room)), "the reaction")
    assert "public" in body(ada.ask(room, "!mode public"))


def test_a_paused_room_is_not_read_but_its_redactions_are(world):
    [ada] = world.people("Ada")
    room = world.room(ada)
    before = ada.say(room, "before")
    world.admin.ask(room, "!mode paused")
    ada.say(room, "during")
    assert "I am paused" in body(ada.ask(room, "!thread"))
    ada.redact(room, before)
    world.admin.ask(room, "!mode public")
    world.thread_of(ada.say(room, "after"))
    assert world.stored(room) == ["", "after"]
