"""Exports that are damaged, repeated or interrupted, and databases that are not empty."""

import json
import time

import pytest

from bot.history.exporting import lines, parser
from bot.ingest.events import Edit
from models.errors import UnbraidError
from storage import erasure, people, tables
from storage.transfer import dumping, restoring
from storage.visibility import OPERATOR
from tests.bot.history.exporting.community import BOT

ENGINES = pytest.mark.parametrize("engine", ["sqlite", "postgresql"])


def refusal(community, path):
    before, result = community.contents(), community.run("import", path)
    assert result.exit_code == 1 and community.contents() == before
    return result.output


def interrupt(community, path, monkeypatch, *, after):
    """Stop a restore, as Ctrl+C does, once it has stored so many records."""
    advance = restoring.advance

    def until_then(connection, digest, done, count):
        if done >= after:
            raise KeyboardInterrupt
        advance(connection, digest, done, count)

    with monkeypatch.context() as patch:
        patch.setattr(parser, "_BATCH_RECORDS", 3)
        patch.setattr(restoring, "advance", until_then)
        assert community.run("import", path).exit_code != 0


def amid_the_messages(path):
    return next(at for at, line in enumerate(path.read_text().splitlines()) if '"stored"' in line) + 5


def test_a_damaged_export_is_refused_before_anything_is_stored(new_community):
    old, new = new_community(), new_community()
    old.live([old.room()], ["say"] * 6 + ["rate"])
    path = old.export()
    whole = path.read_text()
    rows = whole.splitlines(keepends=True)
    at = amid_the_messages(path) - 3
    number = json.loads(next(row for row in rows if '"unbraid": "thread"' in row))["number"]
    for damaged, says in [
        (whole[:-40], "is cut off at line"),
        ("".join(rows[:-1]), "is cut off at line"),
        (whole.replace('"version": 3', '"version": 4'), "newer Unbraid (format 4)"),
        ("".join(rows[:at] + rows[at + 1 :]), "Lines were lost or added"),
        ("".join(rows[: at + 1] + rows[at:]), f"line {at + 2}: the room's messages are repeated"),
        ("".join([*rows[:at], "oops\n", *rows[at:]]), f"line {at + 1}: this is not a JSON object"),
        ("".join([*rows[:at], rows[-2], *rows[at:]]), "a message cannot follow a post"),
        ("My export\n" + whole, "line 1: this is not a JSON object"),
        (whole + whole, "Give each export a file of its own"),
        (whole.replace('"mode": "public"', '"mode": "loud"'), "line 2: the room's 'mode' is wrong"),
        (whole.replace('"origin": ', '"orign": '), "'link.origin' is wrong"),
        (whole.replace('"chapter": "!dev:x"', '"chapter": "!ops:x"'), "has no chapter '!ops:x'"),
        (whole.replace('"size": ', f'"merged_into": {number}, "size": '), "is merged into itself"),
        (whole.replace('"Ada"', '"Ad\udce1"'), "is damaged"),
    ]:
        assert damaged != whole
        path.write_text(damaged, errors="surrogateescape")
        assert says in refusal(new, path)


@ENGINES
def test_an_interrupted_restore_keeps_the_bot_out_and_goes_on(new_community, engine, monkeypatch):
    old, new = new_community(), new_community(engine)
    dev, _ = old.fill()
    path, expected = old.export(), old.contents()
    interrupt(new, path, monkeypatch, after=amid_the_messages(path))
    assert 0 < len(new.rows(tables.messages)) < len(expected["messages"])
    with pytest.raises(UnbraidError, match="only partly restored"):
        new.do(lambda connection: restoring.refuse_unfinished(connection, BOT))
    old.say(dev, "@ada:x", "later")
    assert "partly restored from another export" in refusal(new, old.export())
    new.restore(path)
    assert new.contents() == expected
    new.do(lambda connection: restoring.refuse_unfinished(connection, BOT))


def test_a_repeat_changes_nothing_and_brings_nothing_back(new_community):
    old, new = new_community(), new_community()
    matrix_rooms = old.fill()
    path = old.export()
    new.restore(path)
    new.do(lambda connection: erasure.erase_room(connection, 2))
    for community in (old, new):
        community.live(matrix_rooms[:1], ["say", "redact", "undo", "rename"])
        community.erase("@ada:x")
        community.do(lambda connection: people.opt_in(connection, "@gone:x", time.time()))
        before = community.contents()
        assert "Nothing was changed" in community.restore(path)
        assert {**community.contents(), "threads": 0, "analyses": 0, "sentences": 0, "rooms": 0} == {
            **before,
            "threads": 0,
            "analyses": 0,
            "sentences": 0,
            "rooms": 0,
        }


def test_a_room_that_has_another_history_here_is_a_conflict(new_community):
    old = new_community()
    dev = old.room()
    said = old.say(dev, "@ada:x", "hello")
    for change, lacks in [
        (lambda: old.say(dev, "@ben:x", "more"), "lacks message '$"),
        (lambda: old.correct(dev, "rename", 1, "Greetings"), "lacks correction 1"),
        (lambda: old.correct(dev, "undo", 1), "lacks the undoing of correction 1"),
        (lambda: old.rate(said, "@ben:x", 5), "lacks the rating '$"),
        (lambda: old.erase("@ada:x"), "lacks the erasure of message"),
    ]:
        new = new_community()
        new.restore(old.export())
        change()
        output = refusal(new, old.export())
        assert "dev is in this database already" in output and lacks in output


@pytest.mark.parametrize("when", ["before", "meanwhile", "and came back"])
def test_someone_who_opted_out_here_stays_erased(new_community, when, monkeypatch):
    old, new = new_community(), new_community()
    dev = old.room()
    said = old.say(dev, "@ada:x", "How do I feed an axolotl?", thread="a")
    old.record(
        dev,
        lambda recorder: recorder.edit(
            said, Edit("$edit", 1.8e9, said.user, said.message.id, "How do I feed my axolotl?")
        ),
    )
    for number in range(9):
        other = old.say(dev, "@ben:x", f"worms, {number} of them", thread="a")
    old.correct(dev, "rename", 1, "Feeding an axolotl")
    old.correct(dev, "confirm", 1, user=OPERATOR)
    old.rate(said, "@ada:x", 2, "not about my axolotl")
    old.rate(other, "@ben:x", 5)
    path = old.export()
    if when == "meanwhile":
        interrupt(new, path, monkeypatch, after=amid_the_messages(path))
    new.erase("@ada:x")
    if when == "and came back":
        new.do(lambda connection: people.opt_in(connection, "@ada:x", time.time()))

    assert "1 message" in new.restore(path).splitlines()[1]
    assert b"axolotl" not in new.on_disk() and b"worms" in new.on_disk()
    now = new.contents()
    assert now["messages"][0]["sender"].startswith("erased-") and not now["edits"]
    assert [(row["size"], row["given_title"]) for row in now["threads"]] == [(9, None)]
    assert [row["user_id"] for row in now["votes"] + now["askers"]] == ["@ben:x"] * 3
    assert [row["withdrawn"] for row in now["posts"]] == [True, False] and len(now["outbox"]) == 1
    assert bool(now["optouts"]) == (when != "and came back")


def test_an_opt_out_in_the_export_destroys_nothing_here(new_community):
    old, new = new_community(), new_community()
    old.room()
    old.erase("@ada:x")
    new.say(new.room("other"), "@ada:x", "still here")
    assert "@ada:x opted out where the export was made" in new.restore(old.export())
    assert new.rows(tables.optouts) == old.rows(tables.optouts)
    assert new.rows(tables.messages)[0]["text"] == "still here"


@ENGINES
def test_an_export_is_of_one_moment_and_makes_no_writer_wait(new_community, engine):
    community = new_community(engine)
    dev = community.room()
    community.live([dev], ["say"] * 3)
    expected = community.export().read_text()
    with dumping.snapshot(community.services.database) as connection:
        exported = lines.export(connection)
        start = next(exported) + next(exported)
        community.live([dev], ["say", "rename", "rate", "redact"])
        assert start + "".join(exported) == expected != community.export().read_text()


def test_a_file_is_private_and_appears_only_when_it_is_whole(new_community, monkeypatch):
    community = new_community()
    community.live([community.room()], ["say"])
    path = community.export()
    assert path.stat().st_mode & 0o777 == 0o600
    assert "bot's own file" in community.run("export", "--out", community.folder / "unbraid.db").output
    assert "No such file" in community.run("export", "--out", community.folder / "no" / "file").output
    assert "is not a file" in community.run("export", "--out", community.folder).output

    def disk_full(*_):
        yield "a start\n"
        raise OSError(28, "No space left on device")

    before = path.read_text(), set(community.folder.iterdir())
    monkeypatch.setattr(lines, "export", disk_full)
    assert "No space left" in community.run("export", "--out", path).output
    assert (path.read_text(), set(community.folder.iterdir())) == before
