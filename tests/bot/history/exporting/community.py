"""An invented community, which lives through the bot's own code without a homeserver."""

import itertools
import random
import time
from contextlib import suppress

from click.testing import CliRunner
from sqlalchemy import insert, select

from bot.cli import unbraid
from bot.cli.demo.processes import BotProcess
from bot.core.config import load_config
from bot.core.services import Services
from bot.ingest.events import Edit, MessageEvent
from bot.ingest.recorder import Recorder
from bot.threads.corrections import Corrector, Rejected, Via
from bot.threads.refresh import refresh_all
from models.message import Message
from storage import (
    accounts,
    commands,
    erasure,
    exclusions,
    inbox,
    messages,
    people,
    posts,
    published,
    ratings,
    rooms,
    subscriptions,
    suggestions,
    tables,
)
from storage.people import Presence
from storage.ratings import Scale
from storage.visibility import OPERATOR

BOT, MODERATOR = "@bot:x", "@mod:x"
PEOPLE = [MODERATOR, "@ada:x", "@ben:x", "@cy:x"]
LINES = [
    "How do I mount a volume?",
    "ada: use the -v flag. It takes two paths.",
    "thanks, that worked",
    "Why does the build fail?\n```\n  error: ünïcode 🦊\n```",
    "try a clean checkout",
    'it says "no" \\ \u2028 <b>again</b>',
]
STEPS = ("say", "edit", "redact", "split", "move", "merge", "rename", "resolve", "undo", "rate", "turn_over")


class Community:
    def __init__(self, folder, url=None, account=BOT):
        matrix = {"homeserver": "http://127.0.0.1:1", "user_id": account}
        self.folder = folder
        self.config = BotProcess(
            folder, matrix=matrix, **({"storage": {"url": url}} if url else {})
        ).config_file
        self.services = Services(load_config(self.config))
        self.do = self.services.transact
        self._events = itertools.count(1)

    def close(self):
        self.services.__exit__()

    def run(self, *arguments, input=None):
        given = [*map(str, arguments), "--config", str(self.config)]
        return CliRunner().invoke(unbraid, given, input=input, catch_exceptions=False)

    def export(self, *options):
        path = self.folder / f"export{next(self._events)}.jsonl"
        result = self.run("export", "--out", path, *options)
        assert result.exit_code == 0, result.output
        return path

    def restore(self, path, *options):
        result = self.run("import", path, *options)
        assert result.exit_code == 0, result.output
        return result.output

    def rows(self, table):
        query = select(table).order_by(*table.primary_key)
        return self.do(lambda connection: [row._asdict() for row in connection.execute(query)])

    def contents(self):
        """Every row that an export should carry, read without the export's code."""
        matrix_ids = {row["id"]: row["matrix_id"] for row in self.rows(tables.matrix_rooms)}
        private = ("credentials", "maintenance_tasks", "restores", "backfills", "last_events", "holes")
        private += ("search_entries", "search_stamps")
        found = {
            name: self.rows(table) for name, table in tables.metadata.tables.items() if name not in private
        }
        for name, rows in found.items():
            for row in rows:
                for local in ("revision", "ordinal", "synced_at", "index_stamp"):
                    row.pop(local, None)
                if name in ("matrix_rooms", "memberships", "votes"):
                    del row["id"]
                if row.get("matrix_room_id"):
                    row["matrix_room_id"] = matrix_ids[row["matrix_room_id"]]
        found["votes"].sort(key=lambda row: row["post_id"])
        return found

    def on_disk(self):
        return b"".join(path.read_bytes() for path in self.folder.glob("unbraid.db*") if path.is_file())

    def room(self, name="dev", history="shared"):
        def add(connection):
            room = rooms.create(connection, name)
            values = {"room_id": room.id, "history": history, "listening": True, "power": {MODERATOR: 100}}
            matrix_room = rooms.add_matrix_room(connection, f"!{name}:x", BOT, **values)
            here = {user: Presence("join", user[1:-2].title()) for user in [BOT, *PEOPLE]}
            people.record(connection, matrix_room.id, here, room.next_position)
            return matrix_room

        return self.do(add)

    def event_id(self):
        return f"${self.folder.name}-{next(self._events)}"

    def record(self, matrix_room, work):
        def recorded(connection):
            recorder = Recorder(connection, self.services.threaders, matrix_room.room_id)
            work(recorder)
            recorder.close()

        self.do(recorded)

    def say(self, matrix_room, user, words, **more):
        message = Message(
            self.event_id(), 1.7e9 + 20.0000007 * next(self._events), user, words, user[1:-2].title(), **more
        )
        self.record(
            matrix_room,
            lambda recorder: recorder.record(
                MessageEvent(message, user, matrix_room.history), matrix_room.id
            ),
        )
        return self.do(
            lambda connection: messages.find(connection, matrix_room.room_id, message.id, OPERATOR)
        )

    def correct(self, matrix_room, action, *arguments, user=MODERATOR):
        def make(connection):
            source = "$title" if action == "rename" else None
            corrector = Corrector(
                connection, self.services, matrix_room.room_id, user, Via.CHAT, None, source
            )
            return getattr(corrector, action)(*arguments)

        return self.do(make)

    def rate(self, stored, user, value, reason="", sent_to=None):
        """A summary that quoted the message, and a vote on it."""

        def post(connection):
            about = {
                "room_id": rooms.room_at(stored.position),
                "thread": stored.threaded.thread,
                "model": "m",
            }
            name = self.event_id()
            post_id = posts.add(connection, name, BOT, {stored.position: True}, **about)
            posts.confirm(connection, name, sent_to or stored.matrix_room_id, self.event_id())
            posts.add_asker(connection, post_id, user)
            for given in (1, value):
                ratings.vote(connection, self.event_id(), post_id, user, Scale.GROUPING, given, 1.7e9, reason)

        self.do(post)

    def erase(self, person):
        self.do(lambda connection: erasure.erase_person(connection, person))

    def live(self, matrix_rooms, steps, seed=1):
        """Take these steps, each with people, rooms and messages picked by the seed."""
        chance = random.Random(seed)
        for step in steps:
            matrix_room = chance.choice(matrix_rooms)
            held = self.do(
                lambda connection, room=matrix_room.room_id: list(messages.every(connection, room))
            )
            kept = [each for each in held if each.message.text]
            with suppress(Rejected):
                self._step(step if kept else "say", chance, matrix_room, kept)
        refresh_all(self.services)

    def _step(self, step, chance, matrix_room, kept):
        user, words = chance.choice(PEOPLE), chance.choice(LINES)
        if step == "say":
            self.say(matrix_room, user, words, thread=chance.choice([None, None, "a", "b", "c"]))
            return
        one, other = chance.choice(kept), chance.choice(kept)
        id, thread = one.message.id, one.threaded.thread
        made = [row["id"] for row in self.rows(tables.corrections)] or [1]
        corrections = {
            "split": (thread, [id]),
            "move": (thread, [id], other.threaded.thread),
            "merge": (thread, other.threaded.thread),
            "rename": (thread, "A title"),
            "resolve": (thread,),
            "undo": (made[-1],),
        }
        if step in corrections:
            self.correct(matrix_room, step, *corrections[step])
        elif step == "edit":
            self.record(
                matrix_room,
                lambda recorder: recorder.edit(one, Edit(self.event_id(), 1.8e9, one.user, id, words)),
            )
        elif step == "redact":
            self.record(matrix_room, lambda recorder: recorder.redact(id))
        elif step == "rate":
            self.rate(one, user, chance.randint(1, 5), words)
        else:
            change = {chance.choice(PEOPLE[1:]): Presence(chance.choice(["join", "leave", "invite"]))}
            self.do(
                lambda connection: people.record(connection, matrix_room.id, change, kept[-1].position + 1)
            )

    def fill(self):
        """Something in every table. Returns the two rooms' Matrix rooms."""
        dev, ops = self.room("dev"), self.room("ops", "joined")
        self.live([dev, ops], ["say"] * 12 + [*STEPS])
        question = self.say(dev, "@ada:x", "How do I feed an axolotl?", thread="q")
        self.say(dev, "@ben:x", "ada: with worms", reply_to=question.message.id, mentions=("@ada:x",))
        self.record(
            dev,
            lambda recorder: recorder.edit(
                question, Edit("$edit", 1.8e9, "@ada:x", question.message.id, "How do I feed my axolotl?")
            ),
        )
        self.say(dev, "@gone:x", "a secret of the departed")
        self.correct(ops, "rename", self.say(ops, "@ben:x", "ops talk", thread="z").threaded.thread, "Ops")
        direct = self.do(
            lambda connection: rooms.add_matrix_room(connection, "!direct:x", BOT, peer="@ada:x")
        )
        self.rate(question, "@ada:x", 4, sent_to=direct.id)
        self.rate(self.say(dev, "@gone:x", "another secret"), "@gone:x", 2, "a secret reason")
        self.erase("@gone:x")
        self.erase("@back:x")
        unsolved = self.say(dev, "@ben:x", "Why is the tank cloudy?", thread="w").threaded.thread
        self.correct(dev, "write", unsolved, "Change a third of the water.")
        self.correct(dev, "pin", unsolved)
        self.do(lambda connection: self._fill_the_rest(connection, dev, ops, direct))
        refresh_all(self.services)
        return dev, ops

    def _fill_the_rest(self, connection, dev, ops, direct):
        people.opt_in(connection, "@back:x", time.time())
        people.record(connection, direct.id, {"@ada:x": Presence("join", "Ada")}, 0)
        rooms.change(connection, ops.room_id, mode="private", alias="#ops:x")
        for older in ("!old:x", "!older:x"):
            rooms.add_matrix_room(
                connection, older, BOT, room_id=dev.room_id, joined=False, backfill_only=True
            )
        accounts.register(connection, BOT, 1.6e9)
        accounts.set_device(connection, BOT, "DEVICE")
        accounts.advance(connection, BOT, None, "s72")
        commands.first_delivery(connection, "$command")
        commands.set_edit(connection, "$command", "$edit")
        accounts.add_task(connection, BOT, "!next:x", accounts.MembershipAction.JOIN, ["x"])
        inbox.put(connection, dev.id, [[{"type": "m.room.name"}], event("@ada:x", "not read yet \0"), "left"])
        inbox.keep_undecrypted(connection, ops.id, "$locked", "session", None, {"type": "m.room.encrypted"})
        exclusions.add(connection, dev.room_id, ["$redacted"], exclusions.Exclusion.REDACTED)
        exclusions.add(connection, dev.room_id, ["$unheard"], exclusions.Exclusion.PAUSED)
        exclusions.add_pause(connection, dev.room_id, 1.5e9, 1.6e9)
        connection.execute(insert(tables.ignored).values(room_id=dev.room_id, sender="@ci:x"))
        connection.execute(insert(tables.helpers).values(room_id=dev.room_id, user_id="@ada:x"))
        suggestions.turn_on(connection, dev.room_id)
        published.change(connection, dev.room_id, is_published=True)
        suggested = posts.add(connection, "suggested", BOT, {}, room_id=dev.room_id, thread=1)
        suggestions.add(connection, suggested, suggestions.Made("$question", "$answer"))
        start = rooms.first_live_position(dev.room_id)
        subscriptions.save_digest(
            connection,
            subscriptions.Digest(
                dev.room_id, "@ada:x", "weekly", 540, 1.9e9, start + 2, True, 4, "Asia/Tokyo"
            ),
        )
        subscriptions.add_follow(connection, subscriptions.Follow(dev.room_id, 1, "@ben:x", 1, "$a", 1.7e9))
        connection.execute(insert(tables.aliases).values(position=start, event_id="$alias"))


def event(sender, words):
    content = {"msgtype": "m.text", "body": words}
    return {
        "type": "m.room.message",
        "event_id": "$e",
        "sender": sender,
        "origin_server_ts": 1,
        "content": content,
    }
