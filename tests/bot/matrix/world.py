"""People, rooms and a running bot on a real Synapse."""

import itertools
import json
import subprocess
import sys

from sqlalchemy import text

from bot.cli.demo.person import Person
from bot.cli.demo.processes import BotProcess, wait_until
from storage.database import Database

_numbers = itertools.count(1)


def body(event):
    return event["content"].get("body", "")


def everything(event):
    """Both forms of a post, to look for what must not be in it."""
    return json.dumps(event["content"], ensure_ascii=False)


def unbraid(*arguments, **options):
    command = [sys.executable, "-m", "bot", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


class Member(Person):
    def __init__(self, synapse, name):
        super().__init__(synapse, f"{name.lower()}{next(_numbers)}", name)

    def invite(self, room, person):
        self.call("POST", "rooms", room, "invite", body={"user_id": person.id})

    def kick(self, room, person):
        self.call("POST", "rooms", room, "kick", body={"user_id": person.id})

    def leave(self, room):
        self.call("POST", "rooms", room, "leave")

    def set_state(self, room, kind, key="", **content):
        self.call("PUT", "rooms", room, "state", kind, key, body=content)

    def redact(self, room, event_id):
        self.call("PUT", "rooms", room, "redact", event_id, f"redact{next(_numbers)}")

    def edit(self, room, event_id, words):
        new, relation = {"msgtype": "m.text", "body": words}, {"rel_type": "m.replace", "event_id": event_id}
        return self.send(room, {**new, "body": f"* {words}", "m.new_content": new, "m.relates_to": relation})

    def say_in_thread(self, room, root, words):
        relation = {"rel_type": "m.thread", "event_id": root, "is_falling_back": True}
        relation["m.in_reply_to"] = {"event_id": root}
        return self.send(room, {"msgtype": "m.text", "body": words, "m.relates_to": relation})

    def start_thread(self, room, words):
        """It starts a thread whatever the model thinks, since its native root is no message."""
        relation = {"rel_type": "m.thread", "event_id": self.send(room, {}, "org.example.root")}
        return self.send(room, {"msgtype": "m.text", "body": words, "m.relates_to": relation})

    def membership(self, room, person):
        members = self.call("GET", "rooms", room, "members")["chunk"]
        return next(
            (each["content"]["membership"] for each in members if each["state_key"] == person.id), None
        )

    def invitations(self):
        nothing = json.dumps({"room": {"timeline": {"limit": 1}}})
        return list(self.call("GET", "sync", filter=nothing).get("rooms", {}).get("invite", {}))

    def accept_direct_chat(self):
        room = wait_until(self.invitations, "an invitation")[0]
        self.join(room)
        return room

    def event(self, room, event_id):
        return self.call("GET", "rooms", room, "event", event_id)


class World:
    """One bot, with its own account and admin."""

    def __init__(self, synapse, folder, *, account=None, admin=None, password=False, matrix=(), **sections):
        self.synapse = synapse
        self.admin = admin or Member(synapse, "Admin")
        self.account = account or Member(synapse, "Unbraid")
        login = {"password": self.account.password} if password else {"access_token": self.account.token}
        login |= {"homeserver": synapse.url, "user_id": self.account.id, "admins": [self.admin.id]}
        self.bot = BotProcess(folder, matrix=login | dict(matrix), **sections)
        self.database = Database(sections.get("storage", {}).get("url", "sqlite:///unbraid.db"), folder)

    def start(self):
        self.bot.launch()
        self.bot.wait_until_ready()
        return self

    def close(self):
        self.bot.stop()
        self.database.close()

    def people(self, *names):
        return [Member(self.synapse, name) for name in names]

    def empty_room(self, *people, history="shared", encrypted=False, **options):
        state = [{"type": "m.room.history_visibility", "content": {"history_visibility": history}}]
        if encrypted:
            state.append({"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}})
        room = self.admin.create_room(preset="public_chat", initial_state=state, **options)
        for person in people:
            person.join(room)
        return room

    def bring_bot(self, room):
        self.admin.invite(room, self.account)
        wait_until(lambda: self.posts(room), "the greeting")
        return room

    def room(self, *people, **options):
        return self.bring_bot(self.empty_room(*people, **options))

    def direct_chat(self, person, **options):
        room = person.create_room(is_direct=True, invite=[self.account.id], preset="private_chat", **options)
        wait_until(lambda: person.membership(room, self.account) == "join", "the bot to join")
        return room

    def posts(self, room, reader=None, limit=100):
        """The bot's posts in a room, the redacted ones too."""
        events = (reader or self.admin).events(room, limit)
        kinds = ("m.room.message", "m.room.encrypted")
        return [event for event in events if event["sender"] == self.account.id and event["type"] in kinds]

    def wait_for_posts(self, room, count, reader=None):
        wait_until(lambda: len(self.posts(room, reader)) >= count, f"{count} posts")
        return self.posts(room, reader)

    def catch_up(self, room):
        """Wait until the bot has read all that was sent so far, and sent all that it has to say."""
        self.admin.ask(room, "!help")
        wait_until(lambda: not self.rows("SELECT 1 FROM outbox"), "the outbox to empty")

    def rows(self, query, **parameters):
        with self.database.read() as connection:
            return [tuple(row) for row in connection.execute(text(query), parameters)]

    def stored(self, room, columns="text"):
        """Columns of the messages that were sent in a Matrix room, in order."""
        source = "messages JOIN links USING (position) JOIN matrix_rooms ON matrix_rooms.id = matrix_room_id"
        rows = self.rows(
            f"SELECT {columns} FROM {source} WHERE matrix_id = :room ORDER BY position", room=room
        )
        return [row if len(row) > 1 else row[0] for row in rows]

    def thread_of(self, event_id):
        query = "SELECT thread FROM messages WHERE event_id = :id"
        return wait_until(lambda: self.rows(query, id=event_id), "the message to be stored")[0][0]

    def on_disk(self, words):
        """The names of the bot's files that hold these words."""
        files = (file for file in self.bot.folder.rglob("*") if file.is_file())
        return [file.name for file in files if words.encode() in file.read_bytes()]
