"""Logs into archives: rooms, order, overlap, repeats, and being stopped."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bot.cli.demo.processes import wait_until
from bot.core import progress
from bot.core.services import Services
from bot.history.importing import storing
from bot.history.importing.log import Log
from bot.history.importing.throttle import WriteThrottle
from bot.ingest.events import MessageEvent
from bot.ingest.folding import Edits
from models.message import Message
from storage import messages, rooms
from storage.visibility import Readership
from tests.bot.history.importing.site import YEAR, Site, as_lines, invented, run, said

pytestmark = pytest.mark.slow


def objects(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(storing, "BATCH", 16)


def test_an_import_has_the_threads_sentences_and_states_of_split(either_site, small_batches):
    site, rows = either_site, invented(120)
    for number in range(9, 120, 9):
        rows[number] |= {"reply_to": str(number // 2)} if number % 2 else {"thread": "given"}
    assert "Imported 70 " in site.take(rows[:70])
    assert "Imported 50 messages into dev (room 1). Left out: 70 stored already." in site.take(rows)
    before, log = site.everything(), site.log(rows)
    assert "Imported 0 " in site.take(rows) and site.everything() == before
    split = objects(run("split", log, "--format", "jsonl"))
    assert site.rows(
        "SELECT event_id, m.thread, parent FROM messages m NATURAL JOIN links ORDER BY position"
    ) == [(row["id"], row["thread"], row["parent"]) for row in split]
    assert site.rows("SELECT move, sequence FROM sentences ORDER BY position, start") == [
        (each["move"], each["sequence"]) for row in split for each in row["sentences"]
    ]
    assert site.rows("SELECT number, state FROM threads WHERE size > 0 ORDER BY number") == [
        (row["thread"], row["state"]) for row in objects(run("split", log, "--format", "threads"))
    ]


def test_logs_that_come_out_of_order_end_up_in_order_and_keep_their_replies(either_site):
    site = either_site
    first, second, third = (invented(10, seed, 1.5e9 + seed * YEAR) for seed in (1, 2, 3))
    second[9]["reply_to"] = "0"
    site.take(first + [row | {"id": f"1{row['id']}"} for row in third])
    numbers = site.column("thread")
    site.take(second)
    assert site.column() == [row["text"] for row in first + second + third]
    threads = site.column("thread")
    assert threads[:10] + threads[20:] == numbers and threads[19] == threads[10] > max(numbers)


@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(
    lines=st.lists(
        st.tuples(
            st.sampled_from([0, 0, 1, 60, 5000]), st.sampled_from("ab"), st.sampled_from(["ok", "why?"])
        ),
        min_size=1,
        max_size=12,
    ),
    kept=st.lists(st.booleans(), min_size=12, max_size=12),
)
def test_a_log_fills_the_holes_of_one_that_lacks_some_lines(feed, monkeypatch, lines, kept):
    """Line numbers shift, and people repeat themselves within the minute."""
    monkeypatch.setattr(storing, "BATCH", 3)
    services, minute, whole = feed.services, 25_000_000, []
    for pause, sender, words in lines:
        whole.append((60.0 * (minute := minute + pause), sender, words))
    room = services.transact(rooms.create)
    for some in ([line for line, keep in zip(whole, kept, strict=False) if keep], whole, whole):
        numbered = [MessageEvent(Message(str(number), *line), line[1]) for number, line in enumerate(some)]
        span, anyone = (whole[0][0], whole[-1][0]), lambda _: Readership(None, "shared")
        log = Log(
            room.id,
            numbered,
            span,
            Edits(),
            (),
            anyone,
            is_live_room=False,
            has_commands=False,
            numbered_by_line=True,
        )
        list(storing.Import(services, WriteThrottle(services), log).run())
    stored = feed.read(lambda connection: [each.message for each in messages.every(connection, room.id)])
    assert sorted((each.time, each.sender, each.text) for each in stored) == sorted(whole)
    assert [each.time for each in stored] == [line[0] for line in whole]


def test_daily_irc_logs_make_one_room_however_they_are_given(site):
    first = site.log("[23:58:00] <ada> is it fixed?\n[23:59:50] <ada> ok\n", "logs/#dev_20240501.log")
    site.log("[00:00:10] <ada> ok\n[00:05:00] <ben> ada: yes\n", "logs/#dev_20240502.log")
    assert "Imported 2 messages into #dev" in site.run("import", first).output
    assert (
        "Imported 2 messages into #dev" in site.run("import", site.folder / "logs/#dev_20240502.log").output
    )
    assert "Imported 0 messages into #dev" in site.run("import", first.parent).output
    assert site.column() == ["is it fixed?", "ok", "ok", "ada: yes"]


def test_rooms_of_one_name_stay_apart_by_their_ids(site):
    for key in ("!one:x", "!two:x", "!one:x"):
        event = {"type": "m.room.message", "room_id": key, "event_id": f"${key}", "sender": "@ada:x"}
        event |= {"origin_server_ts": 1_600_000_000_000, "content": {"body": "hello"}}
        site.take(json.dumps({"room_name": "General", "messages": [event]}), name="export.json")
    assert site.rows("SELECT name, alias FROM rooms ORDER BY id") == [
        ("General", "!one:x"),
        ("General", "!two:x"),
    ]
    assert site.column("room_id") == [1, 2]


def test_a_bad_line_is_named_and_counted_and_the_rest_is_stored(site):
    rows = invented(6)
    damaged = as_lines(rows[:3]) + '{"id": "cut\n' + as_lines(rows[3:])
    refused = site.run("import", "-", "--strict", input=damaged)
    assert refused.exit_code == 1 and "Nothing was imported" in refused.stderr
    result = site.run("import", "-", "--room", "piped", input=damaged)
    assert "standard input, line 4" in result.stderr and "1 bad line" in result.stdout
    assert result.exit_code == 0 and site.column() == [row["text"] for row in rows]


def test_a_missing_file_or_a_misspelt_room_stores_nothing(site):
    log = site.log(invented(3))
    assert "missing.log" in site.run("import", log, site.folder / "missing.log").stderr
    assert "Found no messages" in site.run("import", site.log("", "empty.log")).stderr
    assert site.run("import", log, "--room", "#typo:example.org").exit_code == 1
    assert site.rows("SELECT * FROM rooms") == []


def test_what_is_past_the_retention_time_is_not_stored(tmp_path):
    output = Site(tmp_path, retention_days=30).take(invented(5))
    assert "Imported 0 " in output and "5 past the retention time" in output


def test_a_pipe_gets_lines_of_progress(site, monkeypatch, small_batches):
    monkeypatch.setattr(progress, "_LINE_SECONDS", 0)
    errors = site.run("import", site.log(invented(32))).stderr
    assert "Importing: 16 of 32 messages" in errors and "\r" not in errors


def test_workers_end_with_their_parent_and_a_resumed_import_equals_an_unbroken_one(tmp_path):
    unbroken, broken = Site(tmp_path / "unbroken"), Site(tmp_path / "broken")
    rows = invented(250, 1, room="one") + invented(250, 2, room="two")
    assert "500 messages into 2 rooms" in unbroken.take(rows, "--jobs", 1)
    with Services(broken.config):
        pass
    # Each room stalls after one new batch, so that the signal comes in the middle on any machine.
    script = (
        "import time; from bot.history.importing import storing; from bot.cli import main;"
        "storing.BATCH = 20;"
        "run = storing.Import.run; stall = lambda counts: time.sleep(60 * counts.stored) or counts;"
        "storing.Import.run = lambda self: map(stall, run(self));"
        "main()"
    )
    command = [
        sys.executable,
        "-c",
        script,
        "import",
        broken.log(rows),
        "--jobs",
        "2",
        "--config",
        broken.file,
    ]
    for count, (number, status) in enumerate([(signal.SIGINT, 130), (signal.SIGKILL, -9)], 1):
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
            try:
                wait_until(lambda count=count: len(broken.column()) == 40 * count, "both rooms to start")
                workers = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
                (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
                # The pipe closes only once the workers are gone too.
                errors = process.communicate(timeout=30)[1]
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        assert (process.returncode, len(workers)) == (status, 2) and "Traceback" not in errors
        assert ("run the same command" in errors) == (number == signal.SIGINT)
    assert "Left out: 80 stored already" in broken.take(rows, "--jobs", 1)
    assert broken.everything() == unbroken.everything()


def test_workers_store_what_one_process_does(tmp_path, either_site):
    rows = [row for seed in (1, 2, 3) for row in invented(20, seed, room=f"room {seed}")]
    alone, query = (
        Site(tmp_path / "alone"),
        "SELECT position, event_id, thread FROM messages ORDER BY position",
    )
    alone.take(rows, "--jobs", 1)
    either_site.take(rows, "--jobs", 2)
    assert either_site.rows(query) == alone.rows(query)


def test_an_archive_from_schema_0001_goes_on_where_it_ends(site):
    """There an archive's messages lie side by side among the live positions."""
    rows = invented(30)
    site.take(rows[:20])
    with Services(site.config) as services, services.database.write() as connection:
        old = list(messages.every(connection, 1))
        connection.exec_driver_sql("DELETE FROM messages")
        start = rooms.first_live_position(1)
        messages.add(connection, [replace(each, position=at) for at, each in enumerate(old, start)], "old")
        rooms.change(connection, 1, next_position=start + 20)
    site.take([said("older", 1.5e9, "ada", "first!"), *rows[:25]])
    site.take(rows[25:])
    assert site.column() == ["first!", *(row["text"] for row in rows)]
    assert site.rows("SELECT next_position FROM rooms") == [(start + 30,)]
