"""Summaries by a language model. A stand-in server gives replies that no real model can be made to give."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bot.cli.demo.processes import wait_until
from tests.bot.matrix.world import body, everything

REPLY = {
    "state": "answered",
    "question": 0,
    "answers": [2],
    "title": "Rotating the logs",
    "summary": "The logs should rotate nightly. A cron job does that.",
}


@pytest.fixture
def llm():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = self.rfile.read(int(self.headers["Content-Length"])).decode()
            server.requests.append((self.path, self.headers["Authorization"], asked))
            time.sleep(server.delay)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                json.dumps({"choices": [{"message": {"content": json.dumps(server.reply)}}]}).encode()
            )

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.reply, server.delay = [], REPLY, 0
        server.config = {
            "url": f"http://127.0.0.1:{server.server_port}/v1",
            "model": "m",
            "api_key": "k",
            "seconds": 10,
        }
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_model_picks_and_writes_and_the_built_in_summary_stands_in(new_world, llm):
    world = new_world(llm=llm.config).start()
    ada, ben, newcomer = world.people("Ada", "Ben", "New")
    room = world.room(ada, ben, history="joined")
    assert "language model" in body(world.posts(room)[0])
    question = ada.say(room, "How do I rotate the logs nightly?")
    aside = ben.say(room, "The codename is bluebird, by the way.", question)
    ben.say(room, "Run logrotate from a cron job.", question)

    post = ada.ask(room, "!thread 1")
    assert "Rotating the logs (generated)" in body(post) and "Generated: The logs should rotate" in body(post)
    assert "“Run logrotate from a cron job.”" in body(post)
    [(path, key, asked)] = llm.requests
    assert (path, key) == ("/v1/chat/completions", "Bearer k") and ada.id not in asked

    # It may have drawn on any message, so deleting one that it did not quote takes the post down too.
    ben.redact(room, aside)
    wait_until(lambda: not ada.event(room, post["event_id"])["content"], "the post to be redacted")

    for llm.reply, llm.delay in ((REPLY | {"answers": [7]}, 0), (REPLY | {"answers": [1]}, 12)):
        assert "enerated" not in everything(ada.ask(room, "!thread 1"))

    newcomer.join(room)
    llm.delay = 0
    for words in ("It works now.", "Good to hear."):
        ada.say(room, words, question)
    newcomer.ask(room, "!thread 1")
    assert "It works now" in llm.requests[-1][2] and "logrotate" not in llm.requests[-1][2]
    assert "rotate" not in world.bot.log.read_text()


def test_words_that_were_edited_away_while_the_model_wrote_are_not_posted(new_world, llm):
    world = new_world(llm=llm.config).start()
    ada, ben = world.people("Ada", "Ben")
    room = world.room(ada, ben)
    question = ada.say(room, "How do I rotate the logs nightly?")
    ben.say(room, "One moment.", question)
    answer = ben.say(room, "Run logrotate from a cron job, as bluebird.", question)
    llm.delay = 4
    ada.say(room, "!thread 1")
    wait_until(lambda: llm.requests, "the model to be asked")
    ben.edit(room, answer, "Run logrotate from a timer.")
    post = everything(world.wait_for_posts(room, 2)[-1])
    assert "timer" in post and "bluebird" not in post and "cron" not in post
