"""From a room's history to its own model, and back, with the real bot."""

import json
from urllib.request import Request, urlopen

from bot.cli.demo.processes import ConsoleProcess, wait_until
from bot.core.config import load_config
from bot.core.services import Services
from storage import credentials
from storage.visibility import OPERATOR
from tests.bot.learning.invented import slow_chat, store


def test_the_bot_learns_a_room_and_a_moderator_rolls_that_back(new_world, model, tmp_path, request):
    world = new_world().start()
    [ada] = world.people("Ada")
    room = world.room(ada)
    first = ada.say(room, "How do I restart the printer?")
    world.thread_of(first)
    world.bot.stop()
    with Services(load_config(world.bot.config_file)) as services:
        store(services, 1, slow_chat(300), matrix_room=1)
        token = services.transact(
            lambda c: credentials.issue(c, credentials.CredentialKind.TOKEN, OPERATOR, 3600)
        )
    threads = world.rows("SELECT position, thread FROM messages ORDER BY position")

    def api(path="", **fields):
        body = json.dumps(fields).encode() if path else None
        request = Request(
            f"{console.url}/api/v1/rooms/1/model{path}", body, {"Authorization": f"Bearer {token}"}
        )
        with urlopen(request, timeout=60) as answer:
            return json.load(answer)

    def placed_by(words):
        world.thread_of(ada.say(room, words))
        return world.stored(room, "model")[-1]

    # The console runs in a process of its own, and shares only the database with the bot.
    storage = {"url": f"sqlite:///{world.database.file}"}
    console = ConsoleProcess(tmp_path / "console", matrix=world.bot.sections["matrix"], storage=storage)
    request.addfinalizer(console.stop)
    console.launch()
    world.start()
    console.wait_until_ready()
    wait_until(lambda: "Learning room 1" in world.bot.log.read_text(), "the attempt", 600)
    [attempt] = api()["attempts"]
    assert (attempt["cause"], attempt["outcome"]) == ("labels", "adopted")
    assert attempt["after"] > attempt["before"] + 0.2
    assert world.rows("SELECT position, thread FROM messages ORDER BY position") == threads
    assert 'unbraid_learning_attempts_total{outcome="adopted"} 1.0' in world.bot.get("/metrics")[1]
    assert placed_by("Why is the proxy so slow today?") == attempt["version"]

    ada.ask(room, "!thread")
    ada.ask(room, "!rate 5")
    rated = {each["version"]: each["grouping"] and each["grouping"]["value"] for each in api()["models"]}
    assert rated == {model.version: None, attempt["version"]: 5}

    assert api("/use", model="previous")["learning"] == "paused"
    assert placed_by("Can anyone help me with the cache?") == model.version

    api("/learn")
    wait_until(lambda: world.bot.log.read_text().count("Learning room 1") == 2, "another attempt", 600)
    assert api()["attempts"][0]["cause"] == "asked"
