"""The bot's loop, with the real process."""

import asyncio
import logging
import os
import pickle
import signal
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from bot.learning import choices, process
from bot.learning.learner import Learner
from storage import attempts
from storage.visibility import OPERATOR
from tests.bot.learning.invented import slow_chat, store
from tests.bot.web.site import Room, Site


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture
def children(monkeypatch):
    """The learning processes, as they start."""
    started, start = [], asyncio.create_subprocess_exec

    async def spy(*arguments, **options):
        started.append(await start(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(asyncio, "create_subprocess_exec", spy)
    # On a busy machine a polite process would take minutes.
    monkeypatch.setattr(process, "NICENESS", 1)
    return started


def ask(site, room):
    site.write(lambda c: choices.ask(c, site.config, room.id, site.services.model.version, OPERATOR))


def outcomes(site, room):
    return [each.outcome for each in site.read(lambda c: attempts.of_room(c, room.id))]


def test_a_room_is_learned_once_on_postgresql(postgres, children, caplog):
    caplog.set_level(logging.INFO, "unbraid")
    with closing(Site(postgres.new_database())) as site:
        room, quiet = Room(site), Room(site)
        store(site.services, room.id, slow_chat(300))
        for learner in [Learner(site.services)] * 3 + [Learner(site.services)]:
            asyncio.run(learner.step())
        assert (outcomes(site, room), outcomes(site, quiet)) == (["adopted"], [])
    assert "is in use" in caplog.text and "printer" not in caplog.text


@pytest.mark.parametrize("end", ["killed", "too slow", "bot stops"])
def test_an_attempt_that_is_cut_short(site, room, children, monkeypatch, end):
    async def run():
        step = asyncio.create_task(learner.step())
        while not children:
            await asyncio.sleep(0.001)
        if end == "killed":
            assert os.getpriority(os.PRIO_PROCESS, children[0].pid) == min(os.nice(0) + 1, 19)
            children[0].kill()
        elif end == "bot stops":
            step.cancel()
        await asyncio.wait([step])
        assert step.cancelled() or step.result()
        await learner.close_attempt()

    if end == "too slow":
        monkeypatch.setattr(process, "LONGEST_SECONDS", 0)
    learner = Learner(site.services)
    ask(site, room)
    asyncio.run(run())
    assert children[0].returncode == -signal.SIGKILL
    assert outcomes(site, room) == ["stopped" if end == "bot stops" else "failed"]
    # A request outlasts a restart, but is not tried for ever.
    assert site.client().get(f"{room.api}/model").json["learning"] == (
        "waiting" if end == "bot stops" else "automatic"
    )


def test_the_process_says_why_it_fails(site, training_set, children):
    with pytest.raises(process.Failed, match="base model has changed"):
        asyncio.run(process.learn_in_subprocess(site.config, replace(training_set().attempt, base="older")))


def test_the_process_ends_when_the_bot_dies(site, training_set, tmp_path):
    """It would otherwise wait for ever, since its weights are a pipe that nobody writes to."""
    os.mkfifo(tmp_path / "tokenizer.json")
    config = site.config.model_copy(update={"bot": site.config.bot.model_copy(update={"model": tmp_path})})
    job = pickle.dumps((config, training_set().attempt))
    ended = subprocess.run(
        [sys.executable, "-m", "bot.learning"], input=job, capture_output=True, timeout=120
    )
    assert (ended.returncode, ended.stdout, ended.stderr) == (1, b"", b"")
