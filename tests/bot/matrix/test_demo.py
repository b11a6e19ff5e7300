import os

import pytest

from bot.cli.demo.script import CHAT
from models.message import Message
from models.threader import thread_log
from tests.bot.matrix.world import unbraid


def test_the_shipped_model_untangles_the_demos_chat(model):
    times = [1.8e9 + sum(line.pause for line in CHAT[: n + 1]) for n in range(len(CHAT))]
    said = [
        Message(str(n), times[n], f"@{line.speaker.lower()}:localhost", line.text, line.speaker)
        for n, line in enumerate(CHAT)
    ]
    topics = list(dict.fromkeys(line.topic for line in CHAT))
    assert [threaded.thread for threaded in thread_log(model, said)] == [
        topics.index(line.topic) + 1 for line in CHAT
    ]


@pytest.mark.server
def test_the_demo_shows_correct_summaries_and_leaves_nothing_behind(tmp_path):
    # The operator's own database must not be touched.
    environment = {
        **os.environ,
        "TMPDIR": str(tmp_path),
        "UNBRAID_DATABASE_URL": f"sqlite:///{tmp_path}/real.db",
    }
    result = unbraid("demo", env=environment)
    shown = " ".join(result.stdout.replace("│", " ").split())
    assert result.returncode == 0, result.stderr
    for expected in (
        "Thread 1 · resolved · ",
        "Answered by Tomas: “inside a container, localhost is the container itself.",
        "Answered by Jonas: “just pass the path",
        "Noor: “Does anyone know why the Windows installer",
        "Summaries: 1 👍, 0 👎",
        "This may have been answered before, in thread 2",
        "Thread 4 is resolved with that answer",
        "This room's threads are public",
        "/archive/1/threads",
        "5.0 of 5 from 1 rating",
    ):
        assert expected in shown
    assert list(tmp_path.iterdir()) == []
