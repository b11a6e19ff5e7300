"""The page of a room's model, and its API. tests/bot/web/test_permissions.py walks these routes too."""

import signal
import time

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect
from sqlalchemy import update

from bot.cli import unbraid
from bot.core.config import Learning
from bot.learning import training
from storage import attempts, credentials, erasure, tables
from storage.attempts import Cause
from tests.bot.learning.invented import NO_BETTER, better
from tests.bot.web.site import MOD, Client, Room


def test_it_shows_attempts_and_the_ratings_under_each_model(room, chat, moderator, teach, model):
    assert "No attempts yet" in moderator.get(f"{room.path}/model").text
    teach(NO_BETTER)
    version = teach().version
    for rated, value in ((model.version, 2), (version, 4), (version, 5), ("older", 1)):
        room.rate(room.summarise(1, rated), value)
    found = moderator.get(f"{room.api}/model").json
    assert (found["in_use"], found["previous"], found["learning"]) == (version, model.version, "automatic")
    means = [(each["version"], each["usable"], each["grouping"]["value"]) for each in found["models"]]
    assert means == [(model.version, True, 2), (version, True, 4.5), ("older", False, 1)]
    assert [(each["outcome"], each["before"], each["after"]) for each in found["attempts"]] == [
        ("adopted", 0.6, 0.8),
        ("rejected", 0.6, 0.56),
    ]
    page = moderator.get(f"{room.path}/model").text
    assert all(words in page for words in ("120 from replies, 7 from ratings", "60.0%", "80.0%", "4.50"))


def test_rolling_back_is_logged_and_holds_until_a_moderator_resumes(room, moderator, teach, model):
    def use(name):
        found = moderator.post(f"{room.api}/model/use", model=name).json
        return found["in_use"], found["learning"]

    first, second = teach(1).version, teach(2).version
    assert use("previous") == (first, "paused")
    assert use(second) == (second, "automatic")
    assert use(" Base") == (model.version, "paused")
    assert moderator.post(f"{room.api}/model/learn").json["learning"] == "waiting"
    assert teach(2).outcome == "rejected"
    found = moderator.get(f"{room.api}/model").json
    assert (found["in_use"], found["learning"]) == (model.version, "automatic")
    assert [(each["user"], each["action"], each["version"]) for each in found["changes"]] == [
        (MOD, "ask", None),
        *((MOD, "choose", version) for version in (model.version, second, first)),
    ]


def test_a_rollback_overrules_the_attempt_that_is_under_way(room, moderator, teach, model):
    def roll_back():
        assert moderator.post(f"{room.api}/model/learn").status == 409
        assert moderator.post(f"{room.path}/model/use", model="base").status == 303

    teach(1)
    assert teach(2, meanwhile=roll_back).outcome == "stopped"
    assert moderator.get(f"{room.api}/model").json["in_use"] == model.version


def test_bad_requests_change_nothing(site, room, moderator, teach, monkeypatch):
    version, other = teach().version, Room(site)
    reader = site.write(
        lambda c: credentials.issue(c, credentials.CredentialKind.TOKEN, MOD, 60, may_correct=False)
    )
    use, before = f"{room.api}/model/use", moderator.get(f"{room.api}/model").json
    assert [moderator.post(use, model=name).status for name in (version, "other", 7, "\x00")] == [
        400,
        404,
        400,
        404,
    ]
    assert [moderator.request("POST", use, body).status for body in ("", "[]", "{")] == [400] * 3
    assert moderator.post(f"{other.api}/model/use", model=version).status == 404
    assert moderator.post(f"{other.api}/model/use", model="previous").status == 400
    assert moderator.post(f"{room.path}/model/use", model="base", csrf="wrong").status == 403
    assert Client(site, token=reader).post(use, model="base").status == 403
    with monkeypatch.context() as patch:
        patch.setattr(
            site.services, "config", site.config.model_copy(update={"learning": Learning(enabled=False)})
        )
        assert "turned learning off" in moderator.post(f"{room.api}/model/learn").json["error"]
    assert moderator.get(f"{room.api}/model").json == before


def test_an_opt_out_masks_a_moderators_decisions(site, room, moderator):
    leaver = f"@leaver{room.id}:test"
    room.join(leaver)
    room.set_moderators(MOD, leaver)
    site.client(leaver).post(f"{room.api}/model/learn")
    site.write(lambda c: erasure.erase_person(c, leaver))
    assert moderator.get(f"{room.api}/model").json["changes"][0]["user"].startswith("erased-")


@pytest.mark.parametrize("site", ["sqlite"], indirect=True)
def test_the_page_follows_an_attempt_and_rolls_it_back(site, room, teach, model, open_console):
    page = open_console(site.link())
    page.goto(f"{site.config.web.url}{room.path}/model")
    page.get_by_role("button", name="Learn now").click()
    expect(page.locator("#learning")).to_contain_text("Waiting for the bot")
    made = teach(
        better(model), meanwhile=lambda: expect(page.locator("#learning")).to_contain_text("Under way")
    )
    expect(page.locator("#in-use")).to_contain_text(made.version)
    page.get_by_role("button", name="Roll back to the base model").click()
    expect(page.locator("#learning")).to_contain_text("Paused")
    expect(page.locator(f"#model-{model.version}")).to_contain_text("In use")


@pytest.mark.parametrize("site", ["sqlite"], indirect=True)
def test_the_page_notices_that_an_attempt_has_lost_its_process(site, room, model, open_console, monkeypatch):
    monkeypatch.setattr(attempts, "HEARTBEAT_SECONDS", 0.1)
    monkeypatch.setattr(attempts, "HEARTBEAT_TIMEOUT", 2)
    page = open_console(site.link())
    attempt = site.write(lambda connection: training.begin(connection, model, room.id, Cause.COMMAND))
    with training.heartbeat(site.services.database, attempt):
        time.sleep(2.1)
        page.goto(f"{site.config.web.url}{room.path}/model")
        expect(page.locator("#learning")).to_contain_text("Under way")
    expect(page.locator("#attempts")).to_contain_text("It was interrupted.")
    expect(page.get_by_role("button", name="Learn now")).to_be_visible()


def test_a_model_that_fails_to_load_is_neither_named_nor_offered(site, room, moderator, teach, model):
    made = teach()
    damage = update(tables.networks).where(tables.networks.c.attempt_id == made.id).values(data=b"damaged")
    site.write(lambda connection: connection.execute(damage))
    assert moderator.get(f"{room.api}/model").json["in_use"] == model.version
    assert "cannot be loaded" in moderator.get(f"{room.path}/model").text
    assert moderator.post(f"{room.api}/model/use", model=made.version).status == 404


@pytest.mark.parametrize("site", ["sqlite"], indirect=True)
def test_a_terminated_command_records_its_attempt_as_stopped(site, room, moderator, tmp_path, monkeypatch):
    config = tmp_path / "config.toml"
    matrix = 'homeserver = "http://127.0.0.1"\nuser_id = "@unbraid:test"'
    config.write_text(f'[matrix]\n{matrix}\n[storage]\nurl = "{site.config.storage.url}"\n')
    monkeypatch.setattr(training.TrainingSet, "learn", lambda _: signal.raise_signal(signal.SIGTERM))
    assert CliRunner().invoke(unbraid, ["adapt", "--config", str(config), "--room", str(room.id)]).exit_code
    assert [each["outcome"] for each in moderator.get(f"{room.api}/model").json["attempts"]] == ["stopped"]
