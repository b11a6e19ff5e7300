"""`unbraid adapt` on invented logs."""

import json
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from bot.cli import unbraid
from models.model import Model
from tests.models.link.chats import monologues

pytestmark = pytest.mark.slow


def write_log(path, count=400, labelled=True, **more):
    with path.open("a") as file:
        for each in monologues(count).messages:
            time = datetime.fromtimestamp(1.7e9 + each.time, UTC).isoformat()
            line = {"id": each.id, "time": time, "sender": each.sender, "text": each.text} | more
            print(json.dumps(line | ({"thread": each.sender} if labelled else {})), file=file)
    return path


def run(*words):
    return CliRunner().invoke(unbraid, list(map(str, words)))


def test_the_adapted_model_is_written_without_the_train_extra_and_split_uses_it(model, tmp_path):
    log, out = write_log(tmp_path / "room.jsonl"), tmp_path / "new" / "model"
    script = "import sys; sys.modules.update(torch=None, transformers=None); from bot.cli import main; main()"
    words = [sys.executable, "-c", script, "adapt", log, "--out", out]
    said = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    assert "400 in native threads; from 4 people" in said
    assert "Wrote the adapted model" in said
    assert Model.load(out).version != model.version
    plain = write_log(tmp_path / "plain.jsonl", 60, labelled=False)
    placed = [
        json.loads(line)
        for line in run("split", plain, "--format", "jsonl", "--model", out).stdout.splitlines()
    ]
    senders = monologues(60).threads
    assert sum(senders.get(each["parent"]) == senders[each["id"]] for each in placed[20:]) >= 36

    adapted = Model.load(out).version
    assert "Kept the base model" in run("adapt", log, "--model", out, "--out", out).stdout
    (tmp_path / "noise").write_text("not a chat\n")
    assert run("adapt", tmp_path / "noise", "--out", out).exit_code == 1
    assert Model.load(out).version == adapted


@pytest.mark.parametrize("count", [0, 30])
def test_without_labels_the_base_is_written(model, tmp_path, count):
    result = run(
        "adapt", write_log(tmp_path / "room.jsonl", count, labelled=False), "--out", tmp_path / "out"
    )
    assert result.exit_code == 0
    assert "Kept the base model" in result.stdout
    assert Model.load(tmp_path / "out").version == model.version


def test_a_bad_log_still_leaves_a_usable_model(model, tmp_path):
    (tmp_path / "noise").write_text("not a chat\n")
    assert run("adapt", tmp_path / "noise", "--out", tmp_path / "out").exit_code == 1
    assert Model.load(tmp_path / "out").version == model.version


def test_one_of_several_rooms_must_be_chosen(tmp_path):
    log = write_log(write_log(tmp_path / "both.jsonl", 10, room="red"), 20, room="blue")
    assert "red, blue" in run("adapt", log, "--out", tmp_path / "out").stderr
    assert "20 labels" in run("adapt", log, "--room", "blue", "--out", tmp_path / "out").stdout


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    log = write_log(tmp_path / "room.jsonl", 5)
    assert "Cannot write a model" in run("adapt", log, "--out", log / "model").stderr


def test_a_room_is_learned_from_the_database_and_put_in_use(model, tmp_path):
    config = tmp_path / "config.toml"
    config.write_text(
        '[matrix]\nhomeserver = "http://127.0.0.1:9"\nuser_id = "@unbraid:example.org"\n'
        'access_token = "unused"\nadmins = ["@admin:example.org"]\n[storage]\nurl = "sqlite:///unbraid.db"\n'
    )
    assert run("import", write_log(tmp_path / "room.jsonl"), "--config", config).exit_code == 0
    first = run("adapt", "--config", config, "--out", tmp_path / "out")
    assert "It threads the room's next messages." in first.stdout
    assert Model.load(tmp_path / "out").version != model.version
    assert "Kept the room's model." in run("adapt", "--config", config).stdout
