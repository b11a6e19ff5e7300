"""Words that were taken back or hidden stay so, on a real Synapse."""

import json
import shutil
import time
from datetime import UTC, datetime

from bot.cli.demo.processes import wait_until
from tests.bot.matrix.world import body, everything, unbraid


def run(world, *arguments):
    result = unbraid(*arguments, "--config", world.bot.config_file)
    assert result.returncode == 0, result.stderr
    return result.stdout


def is_redacted(person, room, post):
    return not person.event(room, post["event_id"])["content"]


def test_a_pause_takes_edits_and_withdrawals_but_nothing_new(world):
    [ada] = world.people("Ada")
    room = world.room(ada)
    leaked = ada.say(room, "Why is my password xylophone77 refused?")
    summary = ada.ask(room, "!thread 1")["event_id"]
    ada.ask(room, "!rate 4", summary)
    world.admin.ask(room, "!mode paused")
    ada.edit(room, leaked, "Why is my password refused?")
    world.admin.react(room, summary, "2️⃣")
    assert "gone" in body(ada.ask(room, "!rate undo", summary))
    world.admin.ask(room, "!mode public")
    assert "xylophone77" not in everything(ada.ask(room, "!thread 1"))
    assert "No ratings" in body(ada.ask(room, "!stats"))


def test_joining_keeps_out_what_an_import_would(new_world):
    world = new_world(storage={"retention_days": 30}).start()
    [ada] = world.people("Ada")
    served, other = world.room(ada), world.empty_room(ada)
    world.admin.say(other, "past the retention time", time=time.time() - 31 * 86_400)
    ada.ask(served, "!optout")
    assert world.rows("SELECT * FROM askers") == []
    ada.say(other, "while opted out")
    ada.ask(served, "!optin")
    ada.say(other, "back again")
    world.catch_up(world.bring_bot(other))
    assert world.stored(other) == ["back again"]


def test_a_redaction_reaches_the_copy_that_an_archive_brought(new_world, tmp_path):
    world = new_world(bot={"backfill": 0}).start()
    [ada] = world.people("Ada")
    room, then = world.empty_room(ada), time.time() - 86_400
    words = ["my token is wombat99", "my key is quokka88", "my pin is numbat77", "nothing secret"]
    sent = [ada.say(room, each, time=then + 100 * n) for n, each in enumerate(words)]
    world.bring_bot(room)
    nick, log = ada.id[1:].partition(":")[0], tmp_path / "archive.jsonl"
    rows = (
        {
            "id": n,
            "time": datetime.fromtimestamp(then + 100 * n + 2, UTC).isoformat(),
            "sender": nick,
            "text": each,
        }
        for n, each in enumerate(words)
    )
    log.write_text("".join(json.dumps(row) + "\n" for row in rows))
    run(world, "import", log, "--room", room)
    ada.redact(room, sent[1])
    assert "3 stored already" in run(world, "backfill")
    ada.redact(room, sent[0])
    ada.edit(room, sent[2], "my pin is gone")
    world.catch_up(room)
    assert world.stored(room) == ["", "", "my pin is gone", "nothing secret"]


def test_a_post_is_redacted_once_the_bot_is_allowed_to(new_world):
    world = new_world().start()
    [ada] = world.people("Ada")
    muted, kicked, upgraded = rooms = [world.room(ada) for _ in range(3)]
    secrets = {room: ada.say(room, "Why is my password xylophone77 refused?") for room in rooms}
    posts = {room: ada.ask(room, "!thread 1") for room in rooms}
    world.bot.stop()
    for room in rooms:
        ada.redact(room, secrets[room])
    world.admin.set_state(muted, "m.room.power_levels", events_default=50)
    world.admin.kick(kicked, world.account)
    world.admin.call("POST", "rooms", upgraded, "upgrade", body={"new_version": "12"})
    world.start()
    wait_until(lambda: world.bot.log.read_text().count("Cannot redact") == 3, "three refusals")
    world.admin.set_state(muted, "m.room.power_levels", events_default=0)
    world.admin.invite(kicked, world.account)
    wait_until(lambda: all(is_redacted(ada, room, posts[room]) for room in (muted, kicked)), "the redactions")
    wait_until(lambda: len(world.rows("SELECT 1 FROM outbox WHERE refusals > 0")) == 1, "the outbox")
    assert f"{upgraded}/{posts[upgraded]['event_id']}" in run(world, "check")


def test_after_erasing_a_room_its_history_comes_back_as_it_may_be_seen(new_world, tmp_path):
    world = new_world().start()
    ada, newcomer = world.people("Ada", "New")
    room = world.room(ada, history="joined")
    ada.say(room, "The codename is bluebird")
    world.admin.set_state(room, "m.room.history_visibility", history_visibility="shared")
    mistake = ada.edit(room, ada.say(room, "The release is on Monday"), "The release is codename pelican")
    world.admin.ask(room, "!mode paused")
    ada.say(room, "The codename is off the record", time=time.time() - 3600)
    world.admin.ask(room, "!mode public")
    run(world, "export", "--room", room, "--out", tmp_path / "room.jsonl")
    ada.redact(room, mistake)
    newcomer.join(room)
    world.catch_up(room)
    for road in (["import", tmp_path / "room.jsonl", "--room", "1"], ["backfill"]):
        run(world, "erase", "--room", room, "--yes")
        run(world, *road)
        assert world.stored(room) == ["The codename is bluebird", "The release is on Monday"]
        assert "codename is" not in everything(newcomer.ask(room, "!search codename"))


def test_an_opt_out_in_a_chat_that_was_left_survives_a_restore(new_world, tmp_path):
    world = new_world().start()
    [ada] = world.people("Ada")
    room = world.room(ada)
    world.thread_of(ada.say(room, "before"))
    run(world, "backup", tmp_path / "backup.db")
    direct = world.direct_chat(ada)
    ada.ask(direct, "!optout")
    ada.leave(direct)
    wait_until(
        lambda: "Left" in world.bot.log.read_text() and not world.rows("SELECT 1 FROM membership_tasks"), "it"
    )
    world.close()
    for file in world.bot.folder.glob("unbraid.db-*"):
        file.unlink()
    shutil.copy(tmp_path / "backup.db", world.bot.folder / "unbraid.db")
    world.start()
    ada.say(room, "after")
    world.catch_up(room)
    assert world.stored(room) == [""]


def test_an_old_rooms_history_is_not_quoted_where_later_joiners_read(world):
    [ada] = world.people("Ada")
    old = world.room(ada)
    world.thread_of(ada.say(old, "Is the codename still bluebird?"))
    new = world.admin.call("POST", "rooms", old, "upgrade", body={"new_version": "12"})["replacement_room"]
    wait_until(lambda: world.admin.membership(new, world.account) == "join", "the bot to follow")
    ada.join(new)
    ada.say(new, "!thread 1")
    direct = ada.accept_direct_chat()
    wait_until(lambda: any("bluebird" in body(post) for post in world.posts(direct, ada)), "the answer")
    assert not any("bluebird" in everything(post) for post in world.posts(new))
