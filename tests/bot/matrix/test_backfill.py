"""`unbraid backfill` and attached logs, beside the real bot on a real Synapse."""

import pytest

from bot.cli.demo.processes import wait_until
from bot.history.importing import paging, storing
from bot.matrix.homeserver import Homeserver
from bot.matrix.transport import Unreachable
from tests.bot.history.importing.site import as_lines, run, said
from tests.bot.matrix.world import World, body


@pytest.fixture(scope="module")
def late(synapse, tmp_path_factory):
    """A bot that logs in by password, and reads nothing from before it joins."""
    world = World(synapse, tmp_path_factory.mktemp("late"), password=True, bot={"backfill": 0}).start()
    yield world
    world.close()
    assert "Traceback" not in world.bot.log.read_text()


@pytest.fixture(autouse=True)
def short_pages(monkeypatch):
    monkeypatch.setattr(paging, "PAGE", 4)
    # A lower priority would last for all later tests.
    monkeypatch.setattr("bot.history.importing.workers._NICENESS", 0)


def backfill(world, room, *options):
    return run("backfill", "--room", room, *options, "--config", world.bot.config_file)


def test_the_whole_visible_history_comes_in_and_the_bot_goes_on(late, tmp_path):
    [ada] = late.people("Ada")
    room = late.empty_room(ada)
    question, gone = ada.say(room, "How do I feed a newt?"), ada.say(room, "my password")
    ada.say(room, "!thread")
    late.admin.set_state(room, "m.room.history_visibility", history_visibility="joined")
    ada.say(room, "hidden from newcomers")
    late.admin.set_state(room, "m.room.history_visibility", history_visibility="shared")
    late.admin.say(room, "Give it worms.", question)
    ada.send(room, {"algorithm": "m.megolm.v1.aes-sha2", "ciphertext": "x"}, "m.room.encrypted")
    ada.edit(room, question, "How do I feed an axolotl?")
    ada.redact(room, gone)
    late.bring_bot(room)
    late.thread_of(ada.say(room, "hello"))
    keys = {file: file.read_bytes() for file in late.bot.folder.glob("*.keys/*.token")}
    output = backfill(late, room).output
    assert late.stored(room, "text, name, messages.history, messages.thread") == [
        ("How do I feed an axolotl?", "Ada", "shared", 2),
        ("Give it worms.", "Admin", "shared", 2),
        ("hello", "Ada", "shared", 1),
    ]
    for count in (
        "Imported 2 ",
        "1 stored already",
        "1 redacted",
        "1 commands",
        "1 the bot's own",
        "1 encrypted",
    ):
        assert count in output
    assert "Imported 0 " in backfill(late, room).output and not late.rows("SELECT * FROM backfills")
    (tmp_path / "old.jsonl").write_text(as_lines([said(1, 1_556_700_000, "tux", "Does an axolotl sleep?")]))
    run("import", tmp_path / "old.jsonl", "--room", room, "--config", late.bot.config_file)
    found = body(ada.ask(room, "!search axolotl"))
    assert "feed an axolotl" in found and "1 May 2019" in found
    assert "Thread 1 " in body(late.admin.ask(room, "!thread"))
    assert keys and keys == {file: file.read_bytes() for file in keys}
    assert len(late.account.call("GET", "devices")["devices"]) == 2


def test_what_the_bot_may_see_is_not_thereby_for_everyone(new_world):
    """Its account was in the room before this database was, and it has never run."""
    world = new_world(password=True)
    room = world.empty_room(world.account, name="Dev")
    for history in ("joined", "world_readable", "invited", "shared"):
        world.admin.set_state(room, "m.room.history_visibility", history_visibility=history)
        world.admin.say(room, history)
        world.admin.say(room, history)
    world.admin.set_state(room, "m.room.encryption", algorithm="m.megolm.v1.aes-sha2")
    world.admin.say(room, "joined")
    assert "Imported 9 messages into Dev" in backfill(world, room).output
    assert world.stored(room, "messages.history") == world.stored(room, "text")
    assert len(world.account.call("GET", "devices")["devices"]) == 1
    assert "does not show" in backfill(world, world.empty_room()).output


def test_an_upgraded_rooms_past_is_for_those_who_were_in_it(late):
    ada, newcomer = late.people("Ada", "Newcomer")
    old = late.empty_room(ada)
    ada.say(old, "How do I feed an axolotl?")
    new = late.admin.call("POST", "rooms", old, "upgrade", body={"new_version": "12"})["replacement_room"]
    for person in (ada, newcomer):
        person.join(new)
    late.bring_bot(new)
    assert "give --join" in backfill(late, new).output and not late.stored(old)
    assert "Imported 1 " in backfill(late, new, "--join").output
    wait_until(lambda: f"{old}, an earlier part" in late.bot.log.read_text(), "the bot to see its join")
    assert "No thread matches" in body(newcomer.ask(new, "!search axolotl"))
    ada.say(new, "!search axolotl")
    assert "axolotl" in body(late.wait_for_posts(ada.accept_direct_chat(), 1, ada)[0])
    assert not late.posts(old) and "Imported 0 " in backfill(late, new).output


def test_a_room_cannot_claim_anothers_past(late):
    victim = late.empty_room(history="world_readable")
    late.admin.say(victim, "not yours")
    claim = {"predecessor": {"room_id": victim, "event_id": "$x"}}
    assert "does not say so" in backfill(late, late.room(creation_content=claim)).output
    assert not late.stored(victim)


def test_it_waits_out_rate_limits_and_resumes_where_it_was_stopped(late, monkeypatch):
    room, words = late.empty_room(), [f"message {number}" for number in range(10)]
    for each in words:
        late.admin.say(room, each)
    late.bring_bot(room)
    request, pages, problems = (
        Homeserver.request,
        [],
        {2: Unreachable("Slow down.", 0.01), 4: Unreachable("Down.")},
    )

    async def unsteady(homeserver, method, *path, **options):
        if path[-1] == "messages":
            pages.append(options["query"])
            if len(pages) in problems:
                raise problems[len(pages)]
        return await request(homeserver, method, *path, **options)

    def interrupted(work):
        if len(late.stored(room)) >= 4:
            raise KeyboardInterrupt
        return whole(work)

    whole = storing.Import.run
    monkeypatch.setattr(Homeserver, "request", unsteady)
    monkeypatch.setattr(storing.Import, "run", interrupted)
    assert backfill(late, room).exit_code == 130 and 4 <= len(done := late.stored(room)) < 10
    monkeypatch.setattr(storing.Import, "run", whole)
    asked = len(pages)
    output = backfill(late, room).output
    assert f"Imported {10 - len(done)} " in output and "stored already" not in output
    assert late.stored(room) == words and all(
        "filter" in query or query["dir"] == "f" for query in pages[asked:]
    )
