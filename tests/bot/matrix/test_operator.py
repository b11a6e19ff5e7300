"""The operator's subcommands: run, check and backup."""

import json
import socket
import time
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import pytest

import models
from bot.cli.demo.processes import BotProcess, free_port
from tests.bot.matrix.operating import check, run, serving
from tests.bot.matrix.world import unbraid
from tests.synthetic import chat


def records(result):
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def write_log(path, rows):
    def spelled(moment):
        return moment if isinstance(moment, str) else datetime.fromtimestamp(moment, UTC).isoformat()

    path.write_text("".join(json.dumps(row | {"time": spelled(row["time"])}) + "\n" for row in rows))
    return path


def placements(rows):
    return [(row["id"], row["thread"], row["parent"]) for row in rows]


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


def test_check_tries_the_language_model_and_the_summary_model(new_world, tmp_path):
    reply = {"state": "resolved", "question": 0, "answers": [1], "title": "Rotating logs", "summary": ""}

    def answer(_path, _fields):
        return 200, {"choices": [{"message": {"content": json.dumps(reply)}}]}

    with serving(answer) as url:
        world = new_world(llm={"url": url, "model": "small"})
        assert any(line.startswith("Language model: small") for line in check(world)["ok"])
    weights = tmp_path / "weights"
    weights.mkdir()
    for file in (Path(models.__file__).parent / "weights").iterdir():
        copy = weights / file.name
        copy.write_text("cut short") if file.name.startswith("summary") else copy.symlink_to(file)
    world.bot.sections["bot"] = {"model": str(weights)}
    world.bot.write_config()
    summaries, server = check(world)["fault"]
    assert "summary" in summaries.replace(str(tmp_path), "") and "Check llm.url" in server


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
    for number, threaded in enumerate(islice(chat(2, time.time() - 9000, users=list(people)), 80)):
        person, moment = people[threaded.message.sender], round(threaded.message.time)
        named = f"{people[log[-2]['sender']].name}: " if number % 5 == 4 else ""
        row = {
            "time": moment,
            "sender": person.id,
            "name": person.name,
            "text": named + threaded.message.text,
        }
        row["reply_to"] = log[number // 2]["id"] if number % 9 == 8 else None
        log.append({"id": person.say(room, row["text"], row["reply_to"], time=moment), **row})
        if number % 20 == 0:
            person.say(room, "!threads")
    world.catch_up(room)
    split = records(run("split", write_log(tmp_path / "log.jsonl", log), "--format", "jsonl"))
    assert world.stored(room, "event_id, messages.thread, parent") == placements(split)
    assert len({row["thread"] for row in split}) > 1


def test_a_backup_of_a_running_bot_can_be_used_in_its_place(world, tmp_path):
    room = world.room()
    world.thread_of(world.admin.say(room, "hello"))
    assert run("backup", tmp_path / "unbraid.db", "--config", world.bot.config_file).exit_code == 0
    restored = BotProcess(tmp_path, matrix=world.bot.sections["matrix"]).config_file
    assert [
        row["text"] for row in records(run("export", "--format", "log", "--room", room, "--config", restored))
    ] == ["hello"]
