"""Hands sync batches straight to the bot's intake, for events and orders that Synapse will not produce."""

import itertools
import time

from sqlalchemy import text

from bot.core.config import Config
from bot.ingest.timeline import SENT_AT
from bot.matrix.batch import RoomUpdate, SyncBatch, process
from bot.matrix.gaps import Gap
from storage import accounts, inbox, messages, rooms
from storage.tables import outbox

BOT, ADA, BEN, CY = "@unbraid:x", "@ada:x", "@ben:x", "@cy:x"
_numbers = itertools.count(1)


def config_for(url, **sections):
    matrix = {"homeserver": "http://127.0.0.1:1", "user_id": BOT}
    return Config.model_validate({"matrix": matrix, "storage": {"url": url}, **sections})


def event(sender, kind, content, **more):
    now = time.time()
    made = {"event_id": f"${next(_numbers)}", "origin_server_ts": int(now * 1000), SENT_AT: now}
    return {**made, "sender": sender, "type": kind, "content": content, **more}


def say(sender, words, reply_to=None, **more):
    relation = {"m.relates_to": {"m.in_reply_to": {"event_id": reply_to["event_id"]}}} if reply_to else {}
    return event(sender, "m.room.message", {"msgtype": "m.text", "body": words, **relation}, **more)


def start(sender, words, **more):
    """A message that starts a thread whatever the model thinks."""
    said = say(sender, words, **more)
    said["content"]["m.relates_to"] = {"rel_type": "m.thread", "event_id": f"$unseen{next(_numbers)}"}
    return said


def edit(sender, target, words, **more):
    relation = {"rel_type": "m.replace", "event_id": target["event_id"]}
    content = {"body": f"* {words}", "m.new_content": {"body": words}, "m.relates_to": relation}
    return event(sender, "m.room.message", content, **more)


def redact(target):
    return event(target["sender"], "m.room.redaction", {"redacts": target["event_id"]})


def state(kind, key="", sender=ADA, **content):
    return event(sender, kind, content, state_key=key)


def hide_history():
    return state("m.room.history_visibility", history_visibility="joined")


def member(user, membership="join"):
    return state("m.room.member", user, user, membership=membership)


class Feed:
    def __init__(self, services):
        self.services = services
        self.token = services.transact(lambda connection: accounts.register(connection, BOT, 0)).sync_token
        self.new_room()

    def new_room(self):
        self.room = f"!{next(_numbers)}:x"
        self.sync(state("m.room.create", room_version="12"), member(ADA), member(BEN), member(BOT))
        self.room_id = self.read(rooms.find_matrix_room, self.room).room_id
        self.replies()

    def sync(self, *events):
        batch = SyncBatch(self.token, f"s{next(_numbers)}", [RoomUpdate(self.room, [], list(events), "")], {})
        process(self.services, lambda processor: processor.store(batch))
        self.token = batch.token
        for behind in self.read(inbox.behind, BOT):
            # A second create event looks like a new join, for which the bot asks the homeserver again.
            if gap := Gap.from_item(*self.read(inbox.peek, behind.id, 1)):
                process(
                    self.services, lambda each, key=behind.id, gap=gap: each.add_missed(key, gap, "", events)
                )
        while behind := self.read(inbox.behind, BOT):
            process(self.services, lambda processor: processor.take_turn(behind[0].id))
        return batch

    def read(self, query, *arguments, **options):
        with self.services.database.read() as connection:
            return query(connection, *arguments, **options)

    def write(self, job, *arguments, **options):
        return self.services.transact(lambda connection: job(connection, *arguments, **options))

    def rows(self, query):
        return self.read(lambda connection: [tuple(row) for row in connection.execute(text(query))])

    def threaded(self):
        return self.read(
            lambda connection: [each.threaded for each in messages.every(connection, self.room_id)]
        )

    def texts(self):
        return [threaded.message.text for threaded in self.threaded()]

    def replies(self):
        """Take the plain text of what waits in the outbox."""
        with self.services.database.write() as connection:
            taken = connection.execute(outbox.delete().returning(outbox.c.post_id, outbox.c.content)).all()
        return [content["body"] for _, content in sorted(taken) if content]

    def ask(self, user, command):
        self.sync(say(user, command))
        [reply] = self.replies()
        return reply
