"""A community moves from SQLite to PostgreSQL, and its bot carries on."""

from click.testing import CliRunner

from bot.cli import unbraid
from bot.cli.demo.processes import wait_until
from tests.bot.matrix.world import body


def run(*arguments, world):
    result = CliRunner().invoke(unbraid, [*map(str, arguments), "--config", str(world.bot.config_file)])
    assert result.exit_code == 0, result.output


def test_the_bot_carries_on_from_an_export(new_world, postgres, tmp_path):
    old = new_world().start()
    [ada] = old.people("Ada")
    room = old.room(ada)
    question = ada.start_thread(room, "How do I feed an axolotl?")
    summary = ada.ask(room, "!thread 1")["event_id"]
    old.catch_up(room)
    old.bot.stop()
    posts = len(old.posts(room))
    missed = old.admin.start_thread(room, "said during the move")

    new = new_world(account=old.account, admin=old.admin, storage={"url": postgres.new_database()})
    run("export", "--out", tmp_path / "all.jsonl", world=old)
    run("import", tmp_path / "all.jsonl", world=new)
    new.start()
    assert new.thread_of(missed) == 2
    assert "axolotl" in body(ada.ask(room, "!thread 1"))
    assert len(new.posts(room)) == posts + 1
    ada.redact(room, question)
    wait_until(lambda: not ada.event(room, summary)["content"], "the old bot's quote to be redacted")
