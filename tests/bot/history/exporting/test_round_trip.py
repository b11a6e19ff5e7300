"""What is exported comes back the same, on either database."""

import gzip
import json
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from bot.search.query import Search
from bot.threads.views import views_of
from storage import inbox, messages, posts, tables, threads
from storage.browsing import Filter
from storage.transfer import kinds
from storage.visibility import OPERATOR
from tests.bot.history.exporting.community import BOT, STEPS, event

BOTH_WAYS = pytest.mark.parametrize(
    "engines", [("sqlite", "postgresql"), ("postgresql", "sqlite")], ids="→".join
)


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


NOT_EXPORTED = {
    tables.credentials: "console logins and API tokens are secrets",
    tables.maintenance_tasks: "they concern one database's files",
    tables.last_events: "the search for missed events also ends at the last stored message",
    tables.holes: "they are gaps in one homeserver's copy of a room, which a backfill fills too",
    tables.search_entries: "the search index is made again from the messages",
    tables.search_stamps: "they order the changes to one database's search index",
    tables.backfills: "a backfill that was cut short starts again",
    tables.restores: "they are one database's record of the exports that it took in",
}


def test_every_table_is_exported_or_left_out_on_purpose():
    exported = {each.table for kind in kinds.KINDS for each in (kind, *kind.parts)}
    assert exported.isdisjoint(NOT_EXPORTED)
    assert exported | set(NOT_EXPORTED) == set(tables.metadata.tables.values())


@BOTH_WAYS
def test_a_community_moves_whole_and_goes_on_the_same(new_community, engines):
    old, new = map(new_community, engines)
    matrix_rooms = old.fill()
    before, path = old.contents(), old.export()
    assert [name for name, rows in before.items() if not rows] == []
    assert any(row["given_text"] and row["given_faq"] for row in old.rows(tables.threads))
    assert "Restored dev (room 1): " in new.restore(path)
    assert new.contents() == before
    assert new.export().read_bytes() == path.read_bytes()
    assert new.do(lambda each: Search(each, new.services, OPERATOR, Filter(words="axolotl")).matches(1, 5))

    new.event_id, new._events = (lambda: next(ids)), iter(range(900, 2000))
    old.event_id, old._events = new.event_id, iter(range(900, 2000))
    for community in (old, new):
        ids = (f"$later{number}" for number in range(1000))
        community.live(matrix_rooms, ["undo", "undo", "say", "say", "split", "rate", "say", "undo"], seed=2)
    after, expected = new.contents(), old.contents()
    for name in ("rooms", "messages", "links", "sentences", "threads", "corrected_messages", "votes"):
        assert after[name] == expected[name]
    assert after["messages"] != before["messages"]


@BOTH_WAYS
@settings(max_examples=3, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(steps=st.lists(st.sampled_from([*STEPS, *["say"] * 6]), min_size=25, max_size=40), seed=st.integers())
def test_any_history_comes_back_the_same(new_community, engines, steps, seed):
    old, new = map(new_community, engines)
    old.live([old.room("dev"), old.room("ops", "invited")], steps, seed)
    new.restore(old.export())
    assert new.contents() == old.contents()


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_one_room_joins_others_under_another_number_and_can_still_be_corrected(new_community, engine):
    old, new = new_community(), new_community(engine)
    dev, _ = old.fill()
    first, second = (old.say(dev, "@ada:x", f"topic {name}", thread=name).threaded.thread for name in "xy")
    old.correct(dev, "merge", second, first)
    new.live([new.room("other")], ["say", "say", "rename", "rate"])
    own, path = new.export("--room", "other").read_text(), old.export("--room", "dev")
    assert "ops talk" not in path.read_text() and "s72" not in path.read_text()

    assert "Restored dev (room 2)" in new.restore(path, "--room", "!dev:x")
    for form in ("threads", "log"):
        asked = ("--room", "dev", "--format", form)
        assert new.export(*asked).read_text() == old.export(*asked).read_text()
    assert set(own.splitlines()[:-1]) <= set(new.export("--room", "other").read_text().splitlines())

    def shown(community, room_id):
        found = community.do(
            lambda each: views_of(each, community.services.analyser, room_id, range(50), "@ada:x")
        )
        return {number: [each.message.id for each in view.messages] for number, view in found.items()}

    assert shown(new, 2) == shown(old, 1) != {}
    assert new.do(lambda each: threads.get(each, 2, second)).number == first
    moved = replace(dev, room_id=2)
    new.correct(moved, "undo", new.rows(tables.corrections)[-1]["id"])
    assert new.do(lambda each: threads.get(each, 2, second)).number == second
    assert new.room("third").room_id == 3


def test_a_room_that_goes_to_another_bot_waits_for_it(new_community):
    old, new = new_community(), new_community(account="@other:x")
    old.say(old.room(), "@ada:x", "hello")
    new.restore(old.export("--room", "dev"))
    assert [row["joined"] for row in new.rows(tables.matrix_rooms)] == [False]


def test_no_secret_and_no_erased_text_leaves(new_community):
    community = new_community()
    dev, _ = community.fill()

    def wait(connection):
        inbox.put(connection, dev.id, [event("@gone:x", "a secret that waits")])
        posts.enqueue(connection, posts.add(connection, "login", BOT, {}), {"body": "a secret link"})
        row = {"digest": "secret", "kind": "token", "name": "secret", "may_correct": True, "created": 1}
        connection.execute(tables.credentials.insert().values(row))

    community.do(wait)
    for options in ((), ("--room", "dev"), ("--format", "markdown")):
        text = community.export(*options).read_text()
        assert "secret" not in text and "axolotl" in text


def test_erasures_hold_against_a_log_that_is_imported_after_the_move(new_community):
    old, new = new_community(), new_community()
    dev = old.room()
    said = [old.say(dev, user, f"words of {user}") for user in ("@ada:x", "@ben:x", "@cy:x")]
    log = old.export("--format", "log")
    old.record(dev, lambda recorder: recorder.redact(said[0].message.id))
    old.erase("@ben:x")
    new.restore(old.export())
    new.restore(log, "--room", "dev")
    assert [row["text"] for row in new.rows(tables.messages)] == ["", "", "words of @cy:x"]


def test_an_export_is_a_log_too(new_community):
    old, new = new_community(), new_community()
    old.fill()
    path, log = old.export("--room", "dev"), lines_of(old.export("--room", "dev", "--format", "log"))
    said = [line for line in lines_of(path) if "unbraid" not in line]
    assert [{key: line[key] for key in line if key not in ("room", "stored")} for line in said] == log
    assert {"id", "time", "sender", "text", "thread", "parent"} <= log[0].keys()
    new.restore(path, "--room", "copy")
    assert [each.message.text for each in new.do(lambda each: list(messages.every(each, 1)))] == [
        line["text"] for line in log
    ]


def test_an_export_can_be_packed_and_piped_with_windows_line_ends(new_community):
    old, new = new_community(), new_community()
    old.live([old.room()], ["say"] * 5)
    printed = old.run("export").stdout
    assert printed == old.export().read_text()
    packed = gzip.compress(("\ufeff\n" + printed.replace("\n", "\r\n\r\n")).encode())
    assert new.run("import", "-", input=packed).exit_code == 0
    assert new.contents() == old.contents()


def test_a_new_column_does_not_change_the_format(new_community):
    community = new_community()
    community.fill()
    [line] = [each for each in lines_of(community.export()) if each.get("unbraid") == "account"]
    assert "synced_at" in tables.accounts.c and line.keys() == {
        "unbraid",
        "user_id",
        "first_run",
        "device_id",
        "sync_token",
    }
