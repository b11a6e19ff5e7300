"""The members' pages and the public archive tell nobody what Synapse would hide from them."""

import re
from http.cookiejar import CookieJar
from urllib.error import HTTPError
from urllib.request import HTTPCookieProcessor, build_opener

import pytest
from sqlalchemy import update

from bot.cli.demo.processes import wait_until
from storage.tables import digests
from tests.bot.matrix.world import body


def read(address, opener=None):
    try:
        with (opener or build_opener()).open(address) as response:
            return response.read().decode()
    except HTTPError as error:
        with error:
            return f"Refused with {error.code}"


def test_a_member_reads_what_matrix_shows_them_until_they_leave(world):
    ada, ben = world.people("Ada", "Ben")
    room = world.room(ada, history="joined")
    early = ada.start_thread(room, "Where is the zeppelin moored?")
    ben.join(room)
    late = ada.say(room, "The ferry leaves at noon.", early)
    ada.say(room, "Bring a ticket.", late)
    ben.say(room, "!login")
    direct = ben.accept_direct_chat()
    link = re.search(r"http\S+", body(world.wait_for_posts(direct, 1, ben)[-1]))[0]
    browser = build_opener(HTTPCookieProcessor(CookieJar()))
    with browser.open(link, b"") as response:
        threads = response.url

    def pages():
        addresses = threads, f"{threads}/1", f"{threads}?q=moored+noon", threads.replace("threads", "braid")
        return "".join(read(each, browser) for each in addresses)

    assert "ferry" in pages() and "zeppelin" not in pages()
    assert read(threads.replace("threads", "satisfaction"), browser) == "Refused with 403"
    ada.redact(room, late)
    world.catch_up(room)
    assert "ticket" in pages() and "ferry" not in pages()
    ben.leave(room)
    world.catch_up(room)
    assert pages() == "Refused with 403" * 4
    assert "operator has not turned" in body(world.admin.ask(room, "!publish on"))


def test_a_published_room_shows_strangers_what_matrix_shows_them(new_world):
    world = new_world()
    world.bot.sections["web"]["publish"] = True
    world.bot.write_config()
    admin, (ada, ben) = world.start().admin, world.people("Ada", "Ben")
    room, archive = world.room(ada, ben), f"{world.bot.url}/archive/1"

    def set_history(visibility):
        admin.set_state(room, "m.room.history_visibility", history_visibility=visibility)

    def shown():
        world.catch_up(room)
        pages = "threads", "threads/1", "threads/2", "braid", "faq", "feed.xml", "threads?q=the"
        return set(
            re.findall("secret|zeppelin|ferry|tram|bicycle", "".join(read(f"{archive}/{p}") for p in pages))
        )

    ada.start_thread(room, "What is the secret of the members?")
    assert "No message here could be published" in body(admin.ask(room, "!publish on"))
    set_history("world_readable")
    question = ada.start_thread(room, "Where is the zeppelin moored?")
    ferry, tram = (ada.say(room, f"Or should I take the {each}?", question) for each in ("ferry", "tram"))
    ben.say(room, "Take the bicycle.", question)
    assert "Only the room's moderators" in body(ada.ask(room, "!publish on"))
    assert "/archive/" not in body(ada.ask(room, "!thread 2")) and not shown()

    assert f"{archive}/threads" in body(admin.ask(room, "!publish on"))
    assert shown() == {"zeppelin", "ferry", "tram", "bicycle"}
    assert f"{archive}/threads/2" in body(ada.ask(room, "!thread 2"))
    ada.redact(room, ferry)
    ben.ask(room, "!optout")
    assert shown() == {"zeppelin", "tram"}

    set_history("shared")
    ada.say(room, "It is a secret now.", question)
    ada.edit(room, tram, "This edit is a secret too.")
    assert shown() == {"zeppelin"}
    assert "/archive/" not in body(ada.ask(room, "!thread 1"))
    set_history("world_readable")
    admin.set_state(room, "m.room.encryption", algorithm="m.megolm.v1.aes-sha2")
    world.thread_of(ada.say(room, "An encrypted room keeps its secret.", question))
    page = read(f"{archive}/threads/2")
    assert "zeppelin" in page and "secret" not in page


def test_publishing_is_announced_in_the_room_even_in_private_mode(new_world):
    world = new_world()
    world.bot.sections["web"]["publish"] = True
    world.bot.write_config()
    admin = world.start().admin
    room, page = world.room(history="world_readable"), f"{world.bot.url}/archive/1/braid"
    admin.say(room, "Where is the zeppelin moored?")
    admin.say(room, "!mode private")
    assert "threads are public" in body(admin.ask(room, "!publish on")) and "zeppelin" in read(page)
    assert "no longer" in body(admin.ask(room, "!publish off")) and read(page) == "Refused with 404"


@pytest.mark.parametrize("history", ["world_readable", "joined"])
def test_after_a_kick_nothing_is_public_and_what_was_taken_back_meanwhile_counts(new_world, history):
    world = new_world(bot={"backfill": 5})
    world.bot.sections["web"]["publish"] = True
    world.bot.write_config()
    admin, (ada, ben) = world.start().admin, world.people("Ada", "Ben")
    room = world.room(ada, ben, history="world_readable")
    regret = ada.start_thread(room, "My password is hunter2.")
    ben.start_thread(room, "I live in Elm Street.")
    admin.ask(room, "!publish on")
    admin.set_state(room, "m.room.history_visibility", history_visibility=history)
    admin.kick(room, world.account)
    wait_until(lambda: world.rows("SELECT 1 FROM matrix_rooms WHERE NOT joined"), "the bot to leave")
    ada.redact(room, regret)
    ben.say(room, "!optout")
    for number in range(110):
        ada.say(room, f"Filler {number}")
    admin.invite(room, world.account)
    wait_until(lambda: admin.membership(room, world.account) == "join", "the bot to join")
    world.catch_up(room)
    assert read(f"{world.bot.url}/archive/1/threads") == "Refused with 404"
    # Under "joined", the homeserver never shows the bot what was said while it was away.
    kept = [text for text in world.stored(room) if text and not text.startswith("Filler")]
    assert kept == ["I live in Elm Street."] * (history == "joined")
    assert len(world.stored(room)) <= 2 + 5


def test_digests_stay_when_another_account_takes_over_the_room(new_world, tmp_path):
    storage = {"url": f"sqlite:///{tmp_path}/shared.db"}
    old = new_world(storage=storage).start()
    new, [ada] = new_world(admin=old.admin, storage=storage), old.people("Ada")
    room = old.room(ada)
    ada.ask(room, "!digest daily")
    with old.database.write() as connection:
        connection.execute(update(digests).values(was_sent=True))
    old.admin.kick(room, old.account)
    wait_until(lambda: old.rows("SELECT 1 FROM matrix_rooms WHERE NOT joined"), "the bot to leave")
    old.bot.stop()
    new.start().admin.invite(room, new.account)
    wait_until(lambda: ada.membership(room, new.account) == "join", "the other bot to join")
    # A burst of replies shows the bot that this homeserver does not limit its rate, so no digest waits.
    for number in range(15):
        old.admin.say(room, f"!thread {number + 1}")
    new.catch_up(room)
    ada.start_thread(room, "Where is the zeppelin moored?")
    old.admin.start_thread(room, "When does the ferry leave?")
    new.catch_up(room)
    with new.database.write() as connection:
        connection.execute(update(digests).values(due=1))
    chats = "SELECT matrix_id FROM matrix_rooms WHERE peer IS NOT NULL AND account = :bot"
    [(direct,)] = wait_until(lambda: new.rows(chats, bot=new.account.id), "a direct chat")
    ada.join(direct)
    assert "ferry" in body(new.wait_for_posts(direct, 1, ada)[-1])
