"""Saved logins, refresh tokens, single sign-on and locks on Synapse, and OAuth on a stand-in."""

import asyncio
import hashlib
import hmac
import html
import json
import os
import re
import secrets
import subprocess
import sys
import time
from contextlib import aclosing, closing
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import parse_qs, quote, urlsplit

import pytest

from bot.cli.demo.processes import BotProcess, wait_until
from bot.core.config import load_config
from bot.core.services import open_database
from bot.matrix.auth.key_folder import Session, SessionFile
from bot.matrix.auth.login import LoginEnded
from bot.matrix.homeserver import Homeserver
from storage import accounts
from tests.bot.matrix.operating import check, run, serving, signed_devices

NO_LOGIN = {"access_token": ""}


def saved(world):
    return SessionFile(world.bot.folder / "unbraid.db.keys", world.account.id).load()


def fetch(synapse, method, url, body=None, **headers):
    """One request to Synapse, whose redirects are not followed."""
    connection = HTTPConnection("127.0.0.1", synapse.port, timeout=90)
    connection.request(method, url.removeprefix(synapse.url), body and json.dumps(body), headers)
    response = connection.getresponse()
    text = response.read().decode()
    connection.close()
    return response, text


def test_a_saved_login_is_refreshed_by_whichever_process_finds_it_expired(new_world, own_synapse):
    world = new_world(own_synapse(refreshable_access_token_lifetime="3s"), matrix=NO_LOGIN)
    config = ("--config", world.bot.config_file)
    assert "unbraid account login" in check(world)["fault"][0]
    assert run("account", "login", *config, typed="wrong\n").exit_code == 1
    assert run("account", "login", *config, typed=world.account.password).exit_code == 0
    room, device = world.start().room(), saved(world).device_id
    for command in ("check", "backfill"):
        before = saved(world)
        time.sleep(3)
        assert run(command, *config).exit_code == 0
        assert saved(world).refresh_token != before.refresh_token
        world.admin.ask(room, "!help")
    world.bot.stop(kill=True)
    time.sleep(3)
    world.start().admin.ask(room, "!threads")
    assert signed_devices(world) == [device] and len(world.account.call("GET", "devices")["devices"]) == 2
    assert world.on_disk(world.account.password) == []

    world.account.call("POST", "logout", "all")
    world.admin.say(room, "!help")
    assert world.bot.process.wait(90) == 1
    assert "Run `unbraid account login`" in world.bot.log.read_text().splitlines()[-1]


def test_a_locked_account_is_waited_for_while_running_and_at_the_start(new_world, own_synapse):
    synapse = own_synapse(registration_shared_secret="shared")
    path = "/_synapse/admin/v1/register"
    nonce = json.loads(fetch(synapse, "GET", path)[1])["nonce"]
    mac = hmac.new(b"shared", f"{nonce}\0root\0secret\0admin".encode(), hashlib.sha1).hexdigest()
    root = {"nonce": nonce, "username": "root", "password": "secret", "admin": True, "mac": mac}
    token = json.loads(fetch(synapse, "POST", path, root)[1])["access_token"]
    world = new_world(synapse, password=True).start()
    room, device = world.room(), saved(world).device_id

    def set_locked(locked):
        path = f"/_synapse/admin/v2/users/{quote(world.account.id)}"
        assert (
            fetch(synapse, "PUT", path, {"locked": locked}, Authorization=f"Bearer {token}")[0].status == 200
        )

    def warnings():
        return world.bot.log.read_text().count("account is locked")

    set_locked(True)
    command = world.admin.say(room, "!help")
    wait_until(warnings, "the warning")
    assert "account is locked" in check(world)["fault"][0] and world.bot.get("/healthz")[0] == 503
    set_locked(False)
    world.admin.answer_to(room, command)

    world.bot.stop()
    set_locked(True)
    before = warnings()
    world.bot.launch()
    wait_until(lambda: warnings() > before, "the warning at the start")
    set_locked(False)
    world.admin.ask(room, "!threads")
    assert signed_devices(world) == [device]


def test_single_sign_on_gives_the_bot_a_device_of_its_own(new_world, own_synapse):
    """Synapse's own single sign-on, with a CAS server for which the ticket is the user's name."""

    def identity_provider(request, _fields):
        [user] = parse_qs(urlsplit(request.path).query)["ticket"]
        success = f"<c:authenticationSuccess><c:user>{user}</c:user></c:authenticationSuccess>"
        return 200, f'<c:serviceResponse xmlns:c="http://www.yale.edu/tp/cas">{success}</c:serviceResponse>'

    def log_in_as(user):
        command = [sys.executable, "-m", "bot", "account", "login", "--method", "sso", "--config", config]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(command, text=True, **pipes) as login:
            address = next(line for line in login.stdout if line.startswith("http")).strip()
            redirect = fetch(synapse, "GET", address)[0].getheader("Location")
            [service] = parse_qs(urlsplit(redirect).query)["service"]
            page = fetch(synapse, "GET", f"{service}&ticket={user}")[1]
            [ending] = re.findall(r'href="([^"]*loginToken[^"]*)"', page)
            return login.communicate(f"a slip\n{html.unescape(ending)}\n", 90)[1]

    with serving(identity_provider) as url:
        synapse = own_synapse(cas_config={"enabled": True, "server_url": url})
        world = new_world(synapse, account=SimpleNamespace(id="@sso:localhost", token=""))
        config = world.bot.config_file
        assert "belongs to @operator:localhost" in log_in_as("operator") and saved(world) is None
        assert log_in_as("sso") == ""
    world.start().admin.ask(world.room(), "!help")
    assert signed_devices(world) == [saved(world).device_id] and not check(world)["fault"]


class OAuthServer:
    """A homeserver with the Matrix Authentication Service, as its documents describe it.

    A login on a device ends that device's other logins, a refresh token works once, and an expired
    token is refused without `soft_logout`. `logout` refuses a token from OAuth. Clients are registered as
    strictly as tuwunel does it.
    """

    user = "@bot:example.org"

    def __init__(self):
        self.url, self.device, self.polls = "", "", ["authorization_pending"]
        self.access, self.refresh, self.refreshes = {}, {}, 0
        self.asked_to_refresh = False

    def issue(self, device):
        self.end(device)
        access, refresh = secrets.token_hex(), secrets.token_hex()
        self.access[access] = self.refresh[refresh] = device
        return 200, {
            "access_token": access,
            "refresh_token": refresh,
            "device_id": device,
            "user_id": self.user,
        }

    def end(self, device):
        self.access = {token: each for token, each in self.access.items() if each != device}
        self.refresh = {token: each for token, each in self.refresh.items() if each != device}

    def __call__(self, request, fields):
        name = request.path.rpartition("/")[2]
        if name == "versions":
            return 200, {}
        if name == "auth_metadata":
            names = ("registration", "device_authorization", "token", "revocation")
            return 200, {f"{each}_endpoint": f"{self.url}/{each}" for each in names}
        if name == "registration":
            is_whole = fields.get("redirect_uris") and "authorization_code" in fields["grant_types"]
            return (201, {"client_id": "client"}) if is_whole else (400, {"error": "invalid_client_metadata"})
        if name == "revocation":
            self.end((self.access | self.refresh)[fields["token"]])
            return 200, ""
        if name == "refresh":
            return 401, {"errcode": "M_UNKNOWN_TOKEN", "error": "That refresh token was used already."}
        if name == "device_authorization":
            self.device = re.fullmatch(
                r"urn:matrix:client:api:\* urn:matrix:client:device:(\w{10,})", fields["scope"]
            )[1]
            return 200, {"device_code": "d", "user_code": "WXYZ", "verification_uri": self.url, "interval": 1}
        if name == "token":
            assert fields["client_id"] == "client"
            if fields["grant_type"] != "refresh_token":
                return (400, {"error": self.polls.pop()}) if self.polls else self.issue(self.device)
            self.refreshes += 1
            device = self.refresh.get(fields["refresh_token"])
            return self.issue(device) if device else (400, {"error": "invalid_grant"})
        if name == "login":
            self.asked_to_refresh |= fields["refresh_token"]
            status, tokens = self.issue(fields.get("device_id") or secrets.token_hex(5))
            return status, tokens | ({} if fields["refresh_token"] else {"refresh_token": None})
        if not (device := self.access.get(request.headers["Authorization"].removeprefix("Bearer "))):
            return 401, {"errcode": "M_UNKNOWN_TOKEN"}
        if name == "logout":
            if device == self.device:
                return 401, {"errcode": "M_UNKNOWN_TOKEN"}
            self.end(device)
        return 200, {"user_id": self.user, "device_id": device}


@pytest.fixture
def oauth(tmp_path):
    server = OAuthServer()
    with serving(server) as server.url:
        server.bot = BotProcess(tmp_path, matrix={"homeserver": server.url, "user_id": server.user})
        server.keys = tmp_path / "unbraid.db.keys"
        yield server


def homeserver_of(oauth):
    return aclosing(Homeserver(load_config(oauth.bot.config_file).matrix, oauth.keys))


async def command(oauth, *words):
    return await asyncio.to_thread(run, *words, "--config", oauth.bot.config_file)


@pytest.mark.slow
async def test_an_oauth_login_outlives_its_tokens_and_is_shared_with_check(oauth):
    result = await command(oauth, "account", "login")
    assert result.exit_code == 0 and "WXYZ" in result.output
    async with homeserver_of(oauth) as bot, homeserver_of(oauth) as backfill:
        assert await bot.log_in(None) == oauth.device
        async with backfill.borrowed_login(oauth.device):
            oauth.access.clear()
            await asyncio.gather(*(each.request("GET", "account", "whoami") for each in (bot, backfill) * 3))
        assert oauth.refreshes == 1
        oauth.access.clear()
        assert (await command(oauth, "check")).exit_code == 0
        assert (await bot.request("GET", "account", "whoami"))["device_id"] == oauth.device
        assert oauth.refreshes == 2
        oauth.end(oauth.device)
        with pytest.raises(LoginEnded, match="unbraid account login"):
            await bot.request("GET", "account", "whoami")
    assert all(file.stat().st_mode & 0o077 == 0 for file in oauth.keys.iterdir())


async def test_an_oauth_login_by_the_wrong_account_is_revoked(oauth):
    oauth.user, oauth.polls = "@operator:example.org", []
    result = await command(oauth, "account", "login")
    assert "belongs to @operator" in result.output and oauth.access == oauth.refresh == {}


async def test_with_oauth_a_password_login_asks_for_no_refresh_and_replaces_one_that_was_lost(oauth):
    oauth.bot.sections["matrix"]["password"] = "secret"
    oauth.bot.write_config()
    tokens = oauth.issue("OLD")[1]
    SessionFile(oauth.keys, oauth.user).save(Session(tokens["access_token"], "used", "OLD"))
    async with homeserver_of(oauth) as bot:
        await bot.log_in("OLD")
        oauth.access.clear()
        assert (await bot.request("GET", "account", "whoami"))["device_id"] == "OLD"
        assert not (oauth.asked_to_refresh or bot.login.session.refresh_token)


async def test_a_declined_oauth_login_saves_nothing(oauth):
    oauth.polls = ["access_denied"]
    result = await command(oauth, "account", "login")
    assert result.exit_code == 1 and "access_denied" in result.output
    assert SessionFile(oauth.keys, oauth.user).load() is None


@pytest.mark.slow
@pytest.mark.parametrize("on_the_bots_machine", [True, False])
async def test_check_with_a_password_never_ends_the_bots_login(oauth, on_the_bots_machine):
    oauth.bot.sections["matrix"]["password"] = "secret"
    oauth.bot.write_config()
    async with homeserver_of(oauth) as bot:
        device = await bot.log_in(None)
        with (
            closing(open_database(load_config(oauth.bot.config_file))) as database,
            database.write() as connection,
        ):
            accounts.register(connection, oauth.user, 0)
            accounts.set_device(connection, oauth.user, device)
        if not on_the_bots_machine:
            SessionFile(oauth.keys, oauth.user).path.unlink()
        assert (await command(oauth, "check")).exit_code == 0
        assert oauth.access == {bot.login.session.access_token: device}


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can write files for another user")
def test_a_login_that_root_saves_stays_readable_for_the_bot(tmp_path):
    os.chown(tmp_path, 1234, -1)
    file = SessionFile(tmp_path, "@bot:example.org")
    file.save(Session("token"))
    assert file.path.stat().st_uid == 1234 and file.load() == Session("token")
