"""`unbraid init`, from an empty folder to a bot that answers."""

import pytest

from bot.core.config import load_config
from tests.bot.matrix.operating import run, signed_devices


@pytest.fixture
def unset(new_world):
    """A bot that has an account, and no config yet."""
    world = new_world()
    world.bot.config_file.unlink()
    return world


def init(world, *flags, typed=None):
    return run("init", *flags, "--config", world.bot.config_file, typed=typed)


def test_a_few_answers_lead_to_a_bot_that_works(unset):
    world, room = unset, unset.empty_room()
    answers = ["unbraid", world.account.id, world.synapse.url, f"{world.admin.id}, @b:x", room]
    result = init(world, typed="\n".join([*answers, world.account.password]))
    assert result.exit_code == 0 and 'should look like "@name:example.org"' in result.output
    assert "Login:" in result.output and "unbraid run" in result.output
    file = world.bot.config_file
    assert load_config(file).matrix.admins == (world.admin.id, "@b:x") and file.stat().st_mode & 0o077 == 0
    assert world.on_disk(world.account.password) == []
    file.write_text(file.read_text().replace("127.0.0.1:8080", f"127.0.0.1:{world.bot.port}"))
    world.start().wait_for_posts(room, 1)
    world.admin.ask(room, "!help")
    assert len(signed_devices(world)) == 1


def test_flags_and_the_environment_ask_nothing_and_a_config_is_never_overwritten(unset, monkeypatch):
    flags = (
        "--user",
        unset.account.id,
        "--homeserver",
        unset.synapse.url,
        "--database",
        "sqlite:///other.db",
    )
    with monkeypatch.context() as environment:
        environment.setenv("UNBRAID_PASSWORD", unset.account.password)
        assert init(unset, *flags).exit_code == 0
    assert run("check", "--config", unset.bot.config_file).exit_code == 0
    written = unset.bot.config_file.read_text()
    assert "exists already" in init(unset, *flags).output and unset.bot.config_file.read_text() == written
    assert (unset.bot.folder / "other.db").exists()


def test_a_bad_flag_writes_nothing_and_a_wrong_password_says_how_to_go_on(unset):
    flags = ("--user", unset.account.id, "--homeserver", unset.synapse.url)
    assert "matrix.admins should look like" in init(unset, *flags, "--admin", "me").output
    assert not unset.bot.config_file.exists()
    assert "unbraid account login" in init(unset, *flags, typed="wrong").output
    again = run("account", "login", "--config", unset.bot.config_file, typed=unset.account.password)
    assert again.exit_code == 0
