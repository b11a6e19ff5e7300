"""The operator's subcommands: run, check, import, export and backup."""

import json
import socket
import time
from datetime import UTC, datetime
from itertools import islice

import pytest
from click.testing import CliRunner

from benchmarks.synthetic import chat
from bot import importing
from bot.cli import unbraid as cli
from bot.demo.processes import BotProcess, free_port
from bot.recorder import Recorder
from tests.bot.world import body, unbraid


def run(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


def records(result):
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def write_log(path, rows):
    def spelled(moment):
        return moment if isinstance(moment, str) else datetime.fromtimestamp(moment, UTC).isoformat()

    path.write_text("".join(json.dumps(row | {"time": spelled(row["time"])}) + "\n" for row in rows))
    return path


def invented(count, seed=1, start=1.6e9):
    said = (placed.message for placed in islice(chat(seed, start, users=["ada", "ben", "cy", "di"]), count))
    return [
        {"id": str(n), "time": round(m.time), "sender": m.sender, "text": m.text} for n, m in enumerate(said)
    ]


def placements(rows):
    return [(row["id"], row["thread"], row["parent"]) for row in rows]


@pytest.fixture
def config(tmp_path, database_url):
    matrix = {"homeserver": "http://127.0.0.1:1", "user_id": "@bot:x"}
    return "--config", BotProcess(tmp_path, matrix=matrix, storage={"url": database_url}).config_file


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"access_token": "wrong"}, "put a new one in matrix.access_token"),
        ({"access_token": "", "password": "wrong"}, "Check matrix.user_id and matrix.password"),
        ({"access_token": ""}, "Set matrix.access_token or matrix.password"),
        ({"user_id": "@someone:localhost"}, "Mend matrix.user_id"),
        ({"homeserver": "http://127.0.0.1:{closed}"}, "no connection. Check matrix.homeserver"),
        ({"homeserver": "{synapse}/elsewhere"}, "does not answer as a Matrix server"),
    ],
)
def test_check_names_a_login_that_fails(new_world, synapse, change, says):
    change = {key: value.format(closed=free_port(), synapse=synapse.url) for key, value in change.items()}
    result = run("check", "--config", new_world(matrix=change).bot.config_file)
    [fault] = [line for line in result.output.splitlines() if line.startswith("fault")]
    assert result.exit_code == 1 and says in fault


def test_check_passes_a_good_config_and_leaves_no_device_behind(new_world):
    world = new_world(password=True)
    result = run("check", "--config", world.bot.config_file)
    assert result.exit_code == 0 and "Login:" in result.output and "Encryption:" in result.output
    assert len(world.account.call("GET", "devices")["devices"]) == 1


def test_run_stops_with_one_line_on_a_wrong_address_or_a_taken_port(new_world):
    bot = new_world(matrix={"homeserver": f"http://127.0.0.1:{free_port()}"}).bot
    unreachable = unbraid("run", "--config", bot.config_file)
    with socket.create_server(("127.0.0.1", bot.port)):
        taken = unbraid("run", "--config", bot.config_file)
    for result, says in ((unreachable, "Check matrix.homeserver"), (taken, "Change web.listen")):
        assert result.returncode == 1 and says in result.stderr and result.stderr.count("\n") == 1


def test_the_live_path_and_split_give_the_same_threads(world, tmp_path):
    people = {person.id: person for person in world.people("Ada", "Ben", "Cy", "Di")}
    room, log = world.room(*people.values()), []
    for number, placed in enumerate(islice(chat(2, time.time() - 9000, users=list(people)), 80)):
        person, moment = people[placed.message.sender], round(placed.message.time)
        named = f"{people[log[-2]['sender']].name}: " if number % 5 == 4 else ""
        row = {"time": moment, "sender": person.id, "name": person.name, "text": named + placed.message.text}
        row["reply_to"] = log[number // 2]["id"] if number % 9 == 8 else None
        log.append({"id": person.say(room, row["text"], row["reply_to"], time=moment), **row})
        if number % 20 == 0:
            person.say(room, "!threads")
    world.catch_up(room)
    split = records(run("split", write_log(tmp_path / "log.jsonl", log), "--format", "jsonl"))
    assert world.stored(room, "event_id, messages.thread, parent") == placements(split)
    assert len({row["thread"] for row in split}) > 1


def test_an_import_is_threaded_like_split_and_can_be_repeated_and_continued(config, tmp_path):
    rows, log = invented(120), tmp_path / "dev.jsonl"
    assert "Imported 70 " in run("import", write_log(log, rows[:70]), *config).output
    assert "Imported 50 " in run("import", write_log(log, rows), *config).output
    assert "Imported 0 " in run("import", log, *config).output
    exported = records(run("export", *config))
    assert placements(exported) == placements(records(run("split", log, "--format", "jsonl")))
    assert [row["text"] for row in exported] == [row["text"] for row in rows]
    assert records(run("export", "--format", "threads", *config)) == records(
        run("split", log, "--format", "threads")
    )
    again = records(run("split", write_log(tmp_path / "again.jsonl", exported), "--format", "jsonl"))
    assert [row["thread"] for row in again] == [row["thread"] for row in exported]


def test_an_older_log_with_the_same_ids_is_a_stretch_of_its_own_that_can_be_resumed(
    config, tmp_path, monkeypatch
):
    newer = write_log(tmp_path / "newer.jsonl", invented(20))
    older = write_log(tmp_path / "older.jsonl", invented(30, seed=2, start=1.5e9))
    run("import", newer, "--room", "dev", *config)
    before, close, calls = records(run("export", *config)), Recorder.close, iter([True, False])

    def interrupted(recorder):
        if not next(calls):
            raise KeyboardInterrupt
        close(recorder)

    with monkeypatch.context() as patch:
        patch.setattr(importing, "_AT_ONCE", 10)
        patch.setattr(Recorder, "close", interrupted)
        assert run("import", older, "--room", "dev", *config).exit_code == 1
    assert "Imported 20 " in run("import", older, newer, "--room", "dev", *config).output
    after, offset = records(run("export", *config)), max(row["thread"] for row in before)
    alone = records(run("split", older, "--format", "jsonl"))
    assert after[30:] == before and [row["thread"] - offset for row in after[:30]] == [
        row["thread"] for row in alone
    ]


def test_import_keeps_out_erased_people_and_stores_nothing_if_a_log_is_bad(config, tmp_path):
    log = write_log(tmp_path / "dev.jsonl", invented(20))
    assert run("import", log, tmp_path / "missing.log", *config).exit_code == 1
    assert "no rooms yet" in run("export", *config).output
    run("import", log, *config)
    run("erase", "--person", "ada", "--yes", *config)
    run("import", write_log(log, invented(60)), *config)
    assert {row["sender"] for row in records(run("export", *config))} == {"ben", "cy", "di"}
    run("import", log, "--room", "copy", *config)
    assert "1 (dev), 2 (copy)" in run("export", *config).output
    assert "knows no room" in run("import", log, "--room", "#typo:example.org", *config).output


@pytest.mark.parametrize("history", ["shared", "joined"])
def test_history_imported_into_a_live_room_is_found_if_the_room_shares_its_history(world, tmp_path, history):
    room, config = world.room(history=history), ("--config", world.bot.config_file)
    world.thread_of(world.admin.say(room, "hello"))
    row = {"id": "1", "time": "2019-05-01T10:00:00Z", "sender": "tux", "text": "How do I feed an axolotl?"}
    assert run("import", write_log(tmp_path / "old.jsonl", [row]), "--room", room, *config).exit_code == 0
    assert ("1 May 2019" in body(world.admin.ask(room, "!search axolotl"))) == (history == "shared")
    assert world.thread_of(world.admin.start_thread(room, "new")) == 3


def test_a_backup_of_a_running_bot_can_be_used_in_its_place(world, tmp_path):
    room = world.room()
    world.thread_of(world.admin.say(room, "hello"))
    assert run("backup", tmp_path / "unbraid.db", "--config", world.bot.config_file).exit_code == 0
    restored = BotProcess(tmp_path, matrix=world.bot.sections["matrix"]).config_file
    assert [row["text"] for row in records(run("export", "--room", room, "--config", restored))] == ["hello"]
