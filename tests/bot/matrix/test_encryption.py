"""Encrypted rooms and direct chats, with matrix-nio and matrix-js-sdk as the people's clients."""

import asyncio
import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import aclosing, closing, contextmanager
from pathlib import Path
from urllib.parse import quote

import nio
import pytest
from nio.store import SqliteMemoryStore

from bot.cli.demo.person import Person
from bot.cli.demo.processes import wait_until
from bot.core.config import load_config
from bot.matrix.crypto import Crypto
from bot.matrix.crypto.room_keys import Rotation
from bot.matrix.homeserver import Homeserver
from storage import accounts
from tests.bot.matrix.operating import check, keys_of, run, signed_devices
from tests.bot.matrix.world import everything

HERE = Path(__file__).parent
MEGOLM = [{"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}]


class Device:
    """A person's client, with its own keys."""

    def __init__(self, world, person, runner):
        self.person, self._run = person, runner.run
        config = nio.AsyncClientConfig(encryption_enabled=True, store=SqliteMemoryStore)
        self.client = nio.AsyncClient(world.synapse.url, person.id, config=config)
        self.client.restore_login(person.id, person.device, person.token)
        self.sync()

    def sync(self):
        self._run(self.client.sync(0))
        if self.client.should_upload_keys:
            self._run(self.client.keys_upload())
        if self.client.should_query_keys:
            self._run(self.client.keys_query())

    def say(self, room, words, **more):
        self.sync()
        content = {"msgtype": "m.text", "body": words, **more}
        return self._run(self.client.room_send(room, "m.room.message", content, None, True)).event_id

    def read(self, room, event):
        """None if this device lacks the key."""
        assert event["type"] == "m.room.encrypted"
        self.sync()
        try:
            return self.client.decrypt_event(nio.Event.parse_event({**event, "room_id": room})).body
        except nio.EncryptionError:
            return None

    def ask(self, world, room, command):
        count = len(world.posts(room, self.person))
        self.say(room, command)
        return self.read(room, world.wait_for_posts(room, count + 1, self.person)[-1])


@pytest.fixture
def device():
    made = []

    def make(world, name):
        made.append(Device(world, *world.people(name), runner))
        return made[-1]

    with asyncio.Runner() as runner:
        yield make
        for each in made:
            runner.run(each.client.close())


def test_an_encrypted_room_is_threaded_and_answered_in_cipher_across_a_restart(new_world, device):
    world = new_world().start()
    ada = device(world, "Ada")
    room = world.room(ada.person, encrypted=True)
    assert "!optout" in ada.read(room, world.posts(room)[0])
    question = ada.say(room, "How do I rotate the logs?")
    assert "rotate the logs" in ada.ask(world, room, "!thread")
    world.bot.stop(kill=True)
    ada.say(room, "They fill the disk.", **{"m.relates_to": {"m.in_reply_to": {"event_id": question}}})
    world.start()
    assert "2 messages" in ada.ask(world, room, "!thread 1")
    assert not any("rotate" in everything(post) for post in world.posts(room))
    keys = world.bot.folder / "unbraid.db.keys"
    assert all(file.stat().st_mode & 0o077 == 0 for file in (keys, *keys.iterdir()))
    ada.person.redact(room, question)
    wait_until(
        lambda: [bool(post["content"]) for post in world.posts(room)] == [True, False, False], "redactions"
    )


def test_what_a_newcomer_cannot_decrypt_goes_to_an_encrypted_direct_chat(world, device):
    ada, newcomer = device(world, "Ada"), device(world, "New")
    room = world.room(ada.person, encrypted=True)
    ada.say(room, "Is the codename still bluebird?")
    plain = world.direct_chat(ada.person)
    newcomer.person.join(room)
    assert "no thread 1" in newcomer.ask(world, room, "!thread 1")
    ada.say(room, "!thread 1")
    ada.person.say(plain, "!search codename")
    direct = ada.person.accept_direct_chat()
    assert all("bluebird" in ada.read(direct, post) for post in world.wait_for_posts(direct, 2, ada.person))
    assert world.posts(plain, ada.person) == [] and "bluebird" not in ada.read(
        room, world.wait_for_posts(room, 3)[2]
    )


def test_someone_who_left_gets_no_key_for_later_posts(world, device):
    ada, ben = device(world, "Ada"), device(world, "Ben")
    room = world.room(ada.person, ben.person, encrypted=True)
    assert ben.read(room, world.posts(room)[0])
    ben.person.leave(room)
    assert ada.ask(world, room, "!help") and ben.read(room, world.posts(room)[-1]) is None


def test_an_encrypted_direct_chat_and_a_room_that_turns_encrypted(world, device):
    ada = device(world, "Ada")
    room = world.room(ada.person)
    world.thread_of(ada.person.say(room, "How do I rotate the logs?"))
    assert "rotate the logs" in ada.ask(world, world.direct_chat(ada.person, initial_state=MEGOLM), "!thread")
    world.admin.set_state(room, "m.room.encryption", **MEGOLM[0]["content"])
    assert "rotate the logs" in ada.ask(world, room, "!thread 1")


def test_a_message_whose_key_comes_late_takes_its_own_place(world, device):
    ada, newcomer = device(world, "Ada"), device(world, "New")
    room = world.room(ada.person, encrypted=True)
    ada.say(room, "first")
    olm, person = ada.client.olm, ada.person
    olm.create_outbound_group_session(room)
    [(_, keys)] = olm.share_group_session_parallel(room, [world.account.id], ignore_unverified_devices=True)
    olm.outbound_group_sessions[room].shared = True
    ada.say(room, "a late bluebird")
    person.redact(room, ada.say(room, "withdrawn meanwhile"))
    newcomer.person.join(room)
    world.thread_of(newcomer.say(room, "third"))
    assert world.stored(room) == ["first", "third"]
    person.call("PUT", "sendToDevice", "m.room.encrypted", "late", body=keys)
    wait_until(lambda: world.stored(room) == ["first", "a late bluebird", "third"], "the late message")
    assert "bluebird" not in newcomer.ask(world, room, "!search late")


def test_without_its_keys_the_bot_sends_no_plain_text_and_says_so_once(new_world, device):
    world = new_world().start()
    room, other = world.room(encrypted=True), world.room()
    world.bot.stop()
    shutil.rmtree(world.bot.folder / "unbraid.db.keys")
    world.start()
    for command in ("!help", "!threads", "!thread 5"):
        world.admin.say(room, command)
    world.catch_up(other)
    log = world.bot.log.read_text()
    assert len(world.posts(room)) == 1 and log.count("Not posting") == log.count("Restore that folder") == 1


def test_with_a_password_lost_keys_mean_a_new_device(new_world, device):
    world = new_world(password=True).start()
    ada = device(world, "Ada")
    room = world.room(ada.person, encrypted=True)
    world.bot.stop()
    shutil.rmtree(world.bot.folder / "unbraid.db.keys")
    world.start()
    wait_until(lambda: ada.sync() or len(ada.client.device_store[world.account.id]) == 2, "the new device")
    assert "!thread" in ada.ask(world, room, "!help")
    assert "unbraid account cross-sign --replace" in world.bot.log.read_text()


@contextmanager
def signed_only_client(world, person, room, question):
    """matrix-js-sdk, which asks when it is given a line."""
    if not (shutil.which("node") and (HERE / "js_sdk/node_modules").exists()):
        reason = f"This needs Node 20 or later, and `npm install` in {HERE / 'js_sdk'}"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    login = {"baseUrl": world.synapse.url, "userId": person.id, "accessToken": person.token}
    task = {"login": login | {"deviceId": person.device}, "room": room, "bot": world.account.id}
    command = ["node", HERE / "js_sdk/ask.js", json.dumps(task | {"question": question})]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as client:
        try:
            assert client.stdout.readline() == "ready\n"
            yield client
        finally:
            client.kill()


def test_a_client_that_trusts_only_signed_devices_gets_an_answer_with_no_shield(world):
    [ada] = world.people("Ada")
    room = world.room(ada, encrypted=True)
    with signed_only_client(world, ada, room, "!help") as client:
        answer = json.loads(client.communicate("\n", 90)[0])
    assert (answer["type"], answer["shield"]) == ("m.room.encrypted", "NONE") and "!thread" in answer["body"]


def test_an_identity_from_elsewhere_is_replaced_only_on_request(new_world):
    world = new_world()
    [ada] = world.people("Ada")
    keys = {"ed25519:" + "A" * 43: "A" * 43}
    master = {"user_id": world.account.id, "usage": ["master"], "keys": keys}
    world.account.call("POST", "keys", "device_signing", "upload", body={"master_key": master})
    room = world.start().room(ada, encrypted=True)
    with signed_only_client(world, ada, room, "!help") as client:
        print(file=client.stdin, flush=True)
        wait_until(lambda: f"{ada.id} withholds its keys" in world.bot.log.read_text(), "the warning")
    config = ("--config", world.bot.config_file)
    assert "cross-sign --replace" in check(world)["note"][-1]
    assert "cross-sign --replace" in run("account", "cross-sign", *config).output
    assert run("account", "cross-sign", "--replace", *config, typed="wrong\n").exit_code == 1
    assert keys_of(world)["master_keys"][world.account.id]["keys"] == keys and not signed_devices(world)

    assert run("account", "cross-sign", "--replace", *config, typed=world.account.password).exit_code == 0
    assert signed_devices(world) == [world.account.device]
    assert "Cross-signing: the bot's device is signed" in check(world)["ok"]


def test_after_a_logout_of_all_devices_check_says_so_and_a_restart_mends_it(new_world, device):
    world = new_world(password=True).start()
    ada = device(world, "Ada")
    room = world.room(ada.person, encrypted=True)
    world.thread_of(ada.say(room, "before"))
    [old], master = signed_devices(world), keys_of(world)["master_keys"]
    world.bot.stop()
    ada.say(room, "sent with the old device's key")
    world.account.call("POST", "logout", "all")
    [fault] = check(world)["fault"]
    assert f"no keys of the device {old}" in fault

    world.start()
    [new] = signed_devices(world)
    assert (
        new != old
        and keys_of(world)["master_keys"][world.account.id]["keys"] == master[world.account.id]["keys"]
    )
    wait_until(lambda: ada.sync() or new in ada.client.device_store[world.account.id], "the new device")
    assert "!thread" in ada.ask(world, room, "!help") and not check(world)["fault"]
    assert world.stored(room) == ["before", "sent with the old device's key"]


def test_a_new_token_for_a_device_that_was_logged_out_publishes_its_keys_again(new_world, device):
    world = new_world().start()
    account = world.account
    world.bot.stop()
    account.call("POST", "logout", "all")
    login = {"type": "m.login.password", "user": account.id, "password": account.password}
    token = account.call("POST", "login", body=login | {"device_id": account.device})["access_token"]
    world.bot.sections["matrix"]["access_token"] = token
    world.bot.write_config()
    world.start()
    ada = device(world, "Ada")
    assert "!thread" in ada.ask(world, world.room(ada.person, encrypted=True), "!help")
    assert signed_devices(world) == [account.device]


def test_people_reach_a_stopped_bot_by_its_fallback_key_which_is_then_replaced(new_world, device):
    world = new_world().start()
    ada = device(world, "Ada")
    room = world.room(ada.person, encrypted=True)
    world.bot.stop()

    def fallback_key():
        user, id = world.account.id, world.account.device
        for _ in range(200):
            body = {"one_time_keys": {user: {id: "signed_curve25519"}}}
            [key] = world.admin.call("POST", "keys", "claim", body=body)["one_time_keys"][user][id].values()
            if key.get("fallback"):
                return key["key"]
        pytest.fail("The one-time keys never ran out.")

    first = fallback_key()
    late = [device(world, name) for name in ("Cy", "Di")]
    for each in late:
        each.person.join(room)
        each.say(room, f"from {each.person.name}")
    world.start()
    wait_until(lambda: world.stored(room) == ["from Cy", "from Di"], "both messages")
    assert "!thread" in ada.ask(world, room, "!help")
    world.bot.stop()
    assert fallback_key() != first


def test_a_room_key_is_replaced_as_often_as_the_room_asks(world, device):
    ada = device(world, "Ada")
    room = world.room(ada.person, encrypted=True)

    def keys_in_posts(count):
        assert all(ada.ask(world, room, f"!thread {number + 1}") for number in range(count))
        return len({post["content"]["session_id"] for post in world.posts(room)[-count:]})

    assert keys_in_posts(2) == 1
    world.admin.set_state(room, "m.room.encryption", **MEGOLM[0]["content"], rotation_period_msgs=1)
    assert keys_in_posts(2) == 2
    world.admin.set_state(room, "m.room.encryption", **MEGOLM[0]["content"], rotation_period_ms=1)
    assert keys_in_posts(2) == 2


@pytest.mark.parametrize(
    ("asked", "used"), [(7, 7), (-1, 0), (10**30, 100), ("5", 100), (True, 100), (None, 100)]
)
def test_a_rotation_period_is_a_number_and_never_above_the_default(asked, used):
    assert Rotation.of({"rotation_period_msgs": asked}) == (used, 604_800_000)


def test_one_malformed_device_keeps_nobody_else_from_reading(world, device):
    ada, [odd] = device(world, "Ada"), world.people("Odd")
    keys = {f"{kind}:{odd.device}": "not a key" for kind in ("ed25519", "curve25519")}
    described = {"user_id": odd.id, "device_id": odd.device, "algorithms": [], "keys": keys}
    signatures = {odd.id: {f"ed25519:{odd.device}": "not a signature"}}
    odd.call("POST", "keys", "upload", body={"device_keys": described | {"signatures": signatures}})
    room = world.room(ada.person, odd, encrypted=True)
    # nio itself raises when it lists that device, so Ada's client only reads.
    ada.sync = lambda: ada._run(ada.client.sync(0))
    assert "!optout" in ada.read(room, world.posts(room)[0])


def test_a_key_folder_of_release_0_2_opens_whole(new_world, synapse, device):
    """The fixture is a dump of a folder that 0.2.0 wrote, with an event that it had the key for."""
    old = json.loads((HERE / "keys-0.2.0.json").read_text())
    account = Person(synapse, "released")
    world = new_world(account=account, password=True)
    login = {"type": "m.login.password", "user": account.id, "password": account.password}
    token = account.call("POST", "login", body=login | {"device_id": old["device"]})["access_token"]
    account.call("POST", "keys", "upload", body={"device_keys": old["device_keys"]}, token=token)
    folder = world.bot.folder / "unbraid.db.keys"
    folder.mkdir()
    (folder / f"{quote(account.id, safe='')}.token").write_text(token)
    with closing(sqlite3.connect(folder / old["store_name"])) as store:
        store.executescript("\n".join(old["store"]))
    world.database.migrate()
    with world.database.write() as connection:
        accounts.register(connection, account.id, 0)
        accounts.set_device(connection, account.id, old["device"])

    world.start()
    ada = device(world, "Ada")
    assert "!thread" in ada.ask(world, world.room(ada.person, encrypted=True), "!help")
    assert signed_devices(world) == [old["device"]]
    assert keys_of(world)["device_keys"][account.id][old["device"]]["keys"] == old["device_keys"]["keys"]
    world.bot.stop()

    async def decrypt():
        async with aclosing(Homeserver(load_config(world.bot.config_file).matrix, folder)) as homeserver:
            await homeserver.log_in(old["device"])
            assert homeserver.login.session.access_token == token
            return Crypto(homeserver, folder).decrypt(old["event"]["room_id"], old["event"])

    assert asyncio.run(decrypt())["content"]["body"] == "Written before the upgrade."
