import random
import sqlite3
from contextlib import closing

import pytest

from models.errors import UnbraidError
from storage import erasure, messages, posts, ratings, rooms, scrub, threads
from storage.database import Database, Unavailable
from storage.ratings import Scale
from storage.tables import votes
from tests.storage.rows import add_message


@pytest.fixture
def sqlite(tmp_path):
    with closing(Database("sqlite:///unbraid.db", tmp_path)) as database:
        database.migrate()
        yield database


def on_disk(folder):
    return b"".join(file.read_bytes() for file in folder.iterdir())


def post(connection, matrix_room, name, shown, *, sent=True):
    post_id = posts.add(connection, name, "@bot:x", shown, room_id=matrix_room.room_id, thread=1)
    posts.enqueue(connection, post_id, {"body": "a quote"}, matrix_room_id=matrix_room.id)
    if sent:
        posts.confirm(connection, name, matrix_room.id, f"${name}")
    return post_id


def outbox(connection):
    return {
        each.post_id: "redact" if each.is_redaction else "send"
        for each in posts.waiting(connection, "@bot:x")
    }


def new_matrix_room(connection):
    room = rooms.create(connection)
    return rooms.add_matrix_room(connection, f"!{room.id}", "@bot:x", room_id=room.id)


@pytest.mark.slow
def test_no_byte_of_erased_text_stays_in_the_files(sqlite, tmp_path):
    """Several rooms and many erasures make SQLite move rows between pages, which leaves copies behind."""
    chance, secrets = random.Random(1), {}
    with sqlite.write() as connection:
        room_ids = [rooms.create(connection).id for _ in range(5)]
        for _ in range(2500):
            secret = "".join(chance.choices("bcdfghjklmnpqrtvwxz", k=18))
            words = secret + " hello" * chance.randint(1, 40)
            secrets[add_message(connection, chance.choice(room_ids), words, thread=len(secrets) + 1)] = secret
    gone = chance.sample(list(secrets), 1200)
    with sqlite.write() as connection:
        for position in gone:
            erasure.erase_messages(connection, rooms.room_at(position), [position])
    assert scrub.scrub(sqlite) and not scrub.scrub(sqlite)
    data = on_disk(tmp_path)
    # The index leaves out the letters that a word shares with the one before it.
    assert {at for at, secret in secrets.items() if secret[6:].encode() in data} == secrets.keys() - set(gone)


def test_a_scrub_that_a_reader_holds_up_is_done_later(sqlite, tmp_path, monkeypatch):
    monkeypatch.setattr(scrub, "_READERS_MILLISECONDS", 1)
    with sqlite.write() as connection:
        room = rooms.create(connection)
        position = add_message(connection, room.id, "xylophone")
    with sqlite.read() as reader:
        rooms.every(reader)
        with sqlite.write() as connection:
            erasure.erase_messages(connection, room.id, [position])
        with pytest.raises(Unavailable):
            scrub.scrub(sqlite)
    assert scrub.scrub(sqlite) and b"xylophon" not in on_disk(tmp_path)


def test_posts_that_quote_an_erased_message_are_withdrawn_at_any_stage(database):
    with database.write() as connection:
        matrix_room = new_matrix_room(connection)
        position = add_message(connection, matrix_room.room_id, "words")
        sent = post(connection, matrix_room, "sent", {position: True})
        post(connection, matrix_room, "only counted it", {position: False})
        in_flight = post(connection, matrix_room, "in flight", {position: True}, sent=False)
        erasure.erase_messages(connection, matrix_room.room_id, [position])
        assert outbox(connection) == {sent: "redact"}
        for _ in range(2):
            posts.confirm(connection, "in flight", matrix_room.id, "$late")
            assert outbox(connection) == {sent: "redact", in_flight: "redact"}


def test_a_person_is_erased_in_every_room_and_nobody_else_is(database):
    with database.write() as connection:
        matrix_rooms = [new_matrix_room(connection) for _ in range(2)]
        for matrix_room in matrix_rooms:
            for user in ("@ada:x", "@ben:x"):
                add_message(connection, matrix_room.room_id, "words", user=user)
        ratings.vote(
            connection, "$v", post(connection, matrix_room, "p", {}), "@ada:x", Scale.GROUPING, 2, 1, "why"
        )
        assert erasure.erase_person(connection, "@ada:x") == 2
        for matrix_room in matrix_rooms:
            ada, ben = messages.every(connection, matrix_room.room_id)
            assert (ada.message.text, ben.message.text) == ("", "words") and "@ada" not in repr(ada)
            assert threads.get(connection, matrix_room.room_id, 1).size == 1
        assert connection.execute(votes.select()).all() == []


def test_retention_deletes_old_messages_and_leaves_the_posts(database):
    with database.write() as connection:
        matrix_room = new_matrix_room(connection)
        _, quoted, _ = (
            add_message(connection, matrix_room.room_id, "words", time=time) for time in (1, 2, 100)
        )
        sent = post(connection, matrix_room, "sent", {quoted: True})
        assert [erasure.expire(connection, matrix_room.room_id, 50, 1) for _ in range(3)] == [1, 1, 0]
        assert [each.message.text for each in messages.every(connection, matrix_room.room_id)] == [
            "",
            "words",
        ]
        assert outbox(connection) == {}
        erasure.erase_person(connection, "@ada:x")
        assert outbox(connection) == {sent: "redact"}


def test_an_erased_room_leaves_the_others_and_does_not_reuse_its_numbers(database):
    with database.write() as connection:
        erased, kept = new_matrix_room(connection), new_matrix_room(connection)
        sent = post(connection, erased, "sent", {add_message(connection, erased.room_id, "words"): True})
        add_message(connection, kept.room_id, "words")
        rooms.change(connection, erased.room_id, next_thread=2)
        assert erasure.erase_room(connection, erased.room_id) == 1
        assert [threads.numbers(connection, each.room_id) for each in (erased, kept)] == [[], [1]]
        assert rooms.get(connection, erased.room_id).next_thread == 2 and outbox(connection) == {
            sent: "redact"
        }


def test_a_backup_is_whole_private_and_free_of_erased_text(sqlite, tmp_path):
    with sqlite.write() as connection:
        room = rooms.create(connection)
        add_message(connection, room.id, "kept")
        erasure.erase_messages(connection, room.id, [add_message(connection, room.id, "xylophone")])
    copy = tmp_path / "copy.db"
    scrub.back_up(sqlite, copy)
    assert b"xylophon" not in copy.read_bytes() and copy.stat().st_mode & 0o077 == 0
    with closing(sqlite3.connect(copy)) as connection:
        assert connection.execute("SELECT text FROM messages").fetchall() == [("kept",), ("",)]
    with pytest.raises(UnbraidError, match="Name a new file"):
        scrub.back_up(sqlite, copy)
    assert copy.exists()


@pytest.mark.slow
def test_the_file_is_rewritten_only_where_a_copy_is_left(sqlite, tmp_path, monkeypatch):
    chance, secrets, found, is_left = random.Random(2), {}, [], scrub._is_left
    monkeypatch.setattr(scrub, "_is_left", lambda *given: found.append(is_left(*given)) or found[-1])
    with sqlite.write() as connection:
        room_ids = [rooms.create(connection).id for _ in range(5)]
    for _ in range(50):
        with sqlite.write() as connection:
            for _ in range(40):
                words = "".join(chance.choices("bcdfghjklmnpqrtvwxz", k=chance.randint(12, 300)))
                secrets[add_message(connection, chance.choice(room_ids), words)] = words
            gone = {at: secrets.pop(at) for at in chance.sample(list(secrets), chance.choice([1, 40]))}
            for position in gone:
                erasure.erase_messages(connection, rooms.room_at(position), [position])
        assert scrub.scrub(sqlite) and not sqlite.erased
        data = on_disk(tmp_path)
        pieces = [words[at : at + 8] for words in gone.values() for at in range(0, len(words) - 8, 8)]
        assert [piece for piece in pieces if piece.encode() in data] == []
    assert 0 < sum(found) < len(found) / 2


def test_what_another_process_erased_is_rewritten_and_a_reader_adds_no_copy_to_the_log(
    sqlite, tmp_path, monkeypatch
):
    monkeypatch.setattr(scrub, "_READERS_MILLISECONDS", 1)
    monkeypatch.setattr(scrub, "_is_left", None)
    with closing(Database("sqlite:///unbraid.db", tmp_path)) as other, other.read() as reader:
        rooms.every(reader)
        with other.write() as connection:
            room = rooms.create(connection)
            erasure.erase_messages(connection, room.id, [add_message(connection, room.id, "xylophone")])
        size = (tmp_path / "unbraid.db-wal").stat().st_size
        for _ in range(3):
            with pytest.raises(Unavailable):
                scrub.scrub(sqlite)
        assert (tmp_path / "unbraid.db-wal").stat().st_size == size
    assert scrub.scrub(sqlite) and b"xylophon" not in on_disk(tmp_path)
