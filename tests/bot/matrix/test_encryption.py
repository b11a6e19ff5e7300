"""Encrypted rooms and direct chats, with matrix-nio as the people's client."""

import asyncio
import shutil

import nio
import pytest
from nio.store import SqliteMemoryStore

from bot.cli.demo.processes import wait_until
from tests.bot.matrix.world import everything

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
