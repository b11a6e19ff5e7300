"""The console on a real server and database, with rooms that are filled without a homeserver."""

import asyncio
import itertools
import json
import re
import socket
import threading
import time
from contextlib import AsyncExitStack, closing
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlencode

from bot.core.config import Config
from bot.core.services import Services
from bot.ingest.events import Edit, MessageEvent
from bot.ingest.recorder import Recorder
from bot.threads import access
from bot.threads.corrections import Corrector, Via
from bot.threads.refresh import refresh_all
from bot.threads.views import view_of
from bot.web.app import serving
from bot.web.guard import COOKIE
from bot.web.query import csrf_token
from models.message import Message
from storage import credentials, messages, people, posts, ratings, rooms
from storage.credentials import CredentialKind
from storage.people import Presence
from storage.visibility import OPERATOR

BOT, MOD, SECOND_MOD = "@unbraid:test", "@mara:test", "@milo:test"
ADA, BEN, CY = "@ada:test", "@ben:test", "@cy:test"
_numbers = itertools.count(1)


class Answer(NamedTuple):
    status: int
    headers: dict
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def threads(self):
        """The numbers of the threads that a page lists."""
        return [int(number) for number in re.findall(r'id="thread-(\d+)"', self.text)]


class Site:
    def __init__(self, database_url, path="", user_id=BOT, **web):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
        web = {"listen": self.port, "public_url": f"http://127.0.0.1:{self.port}{path}", **web}
        matrix = {"homeserver": "http://127.0.0.1", "user_id": user_id}
        self.config = Config.model_validate({"matrix": matrix, "storage": {"url": database_url}, "web": web})
        self._stack, self._loop = AsyncExitStack(), asyncio.new_event_loop()
        self.services = self._stack.enter_context(Services(self.config))
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._run(self._stack.enter_async_context(serving(self.services)))

    def close(self):
        self._run(self._stack.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def write(self, job, *arguments, **options):
        return self._run(self.services.write(job, *arguments, **options))

    def read(self, job, *arguments):
        with self.services.database.read() as connection:
            return job(connection, *arguments)

    def link(self, user=MOD):
        return self.write(access.login_link, self.config, user)

    def client(self, user=MOD):
        """Someone with a session and a token that may correct."""
        kinds = CredentialKind.SESSION, CredentialKind.TOKEN
        return Client(self, *(self.write(credentials.issue, kind, user, 3600) for kind in kinds))

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()


class Client:
    def __init__(self, site, session="", token=""):
        self._site, self.session, self.token = site, session, token

    def request(self, method, path, body=None, **headers):
        own = {"Cookie": f"{COOKIE}={self.session}", "Authorization": f"Bearer {self.token}"}
        with closing(HTTPConnection("127.0.0.1", self._site.port, timeout=120)) as connection:
            connection.request(
                method, path, body, own | {name.replace("_", "-"): value for name, value in headers.items()}
            )
            response = connection.getresponse()
            return Answer(response.status, dict(response.headers), response.read().decode())

    def listed(self, path, key, field, **query):
        """One field of each item of a list of the API, fetched an item at a time."""
        return [each[field] for each in self.every(path, key, limit=1, **query)]

    def get(self, path, **query):
        return self.request("GET", f"{path}?{urlencode(query)}" if query else path)

    def post(self, path, **fields):
        """As JSON to the API, and as a form to the console."""
        if path.startswith("/api/"):
            return self.request("POST", path, json.dumps(fields))
        return self.request("POST", path, urlencode({"csrf": csrf_token(self.session), **fields}, doseq=True))

    def every(self, path, key, **query):
        """All the pages of a list of the API."""
        found, cursor = [], ""
        while cursor is not None:
            page = self.get(path, cursor=cursor, **query).json
            found, cursor = found + page[key], page["next"]
        return found


class Room:
    """Every message starts a thread or explicitly replies, so the model's judgement does not matter."""

    def __init__(self, site, name="Lantern", history="shared", moderators=(MOD, SECOND_MOD)):
        self.site, self.history = site, history

        self.id = site.write(rooms.create, name).id
        self.matrix_room = site.write(
            rooms.add_matrix_room, f"!{next(_numbers)}:test", BOT, room_id=self.id, history=history
        ).id
        self.path, self.api = f"/rooms/{self.id}", f"/api/v1/rooms/{self.id}"
        self.join(ADA, BEN, CY, *moderators)
        self.set_moderators(*moderators)

    def join(self, *users, membership="join"):
        changes = {user: Presence(membership, _name(user)) for user in users}
        self.site.write(
            lambda c: people.record(c, self.matrix_room, changes, rooms.lock(c, self.id).next_position)
        )

    def set_moderators(self, *users):
        self.site.write(rooms.change_matrix_room, self.matrix_room, power=dict.fromkeys(users, 50))

    def say(self, user, text, reply_to=None, *, at=None, name=None, leave_to_model=False):
        event = f"$event{next(_numbers)}"
        label = None if reply_to or leave_to_model else event
        message = Message(
            event, at or time.time(), user, text, name or _name(user), reply_to=reply_to, thread=label
        )
        self._record(
            lambda recorder: recorder.record(MessageEvent(message, user, self.history), self.matrix_room)
        )
        return event

    def edit(self, user, event, text):
        edit = Edit(f"$edit{next(_numbers)}", time.time(), user, event, text)
        self._record(lambda recorder: recorder.edit(recorder.editable(edit), edit))

    def redact(self, event):
        self._record(lambda recorder: recorder.redact(event))

    def summarise(self, number, model="first"):
        """The post of a summary that shows the thread as it is now."""

        shown = {each.position: False for each in self.view(number).messages}
        about = {"room_id": self.id, "thread": number, "model": model}
        return self.site.write(posts.add, f"post{next(_numbers)}", BOT, shown, **about)

    def rate(self, post, value, reason="", case=None, *, scale=ratings.Scale.GROUPING, at=None, by=None):
        number = next(_numbers)
        voter, given = by or f"@rater{number}:test", (value, at or time.time(), reason, case)
        self.site.write(ratings.vote, f"$vote{number}", post, voter, scale, *given)

    def correct(self, action, *arguments, by=MOD, seen=None):
        def run(connection):
            corrector = Corrector(connection, self.site.services, self.id, by, Via.API, seen)
            return getattr(corrector, action)(*arguments)

        return self.site.write(run)

    def view(self, number, viewer=OPERATOR):
        return self.site.read(view_of, self.site.services.analyser, self.id, number, viewer)

    def stored(self):
        return self.site.read(lambda connection: list(messages.every(connection, self.id)))

    def grouping(self):
        """The ids of each thread's messages, by its number."""
        found = {}
        for each in self.stored():
            found.setdefault(each.threaded.thread, []).append(each.message.id)
        return found

    def _record(self, work):
        def record(connection):
            recorder = Recorder(connection, self.site.services.threaders, self.id)
            work(recorder)
            recorder.close()

        self.site.write(record)
        self.site._run(self.site.services.on_worker(lambda: refresh_all(self.site.services)))


class Chat(NamedTuple):
    """Thread 1 is question ← answer ← thanks, and question ← aside ← retort. Thread 2 is other ← reply."""

    question: str
    other: str
    answer: str
    aside: str
    reply: str
    retort: str
    thanks: str

    @classmethod
    def said_in(cls, room):
        question = room.say(ADA, "How do I make my container reach the database on the host?")
        other = room.say(CY, "Why does the installer fail with error 1603?")
        answer = room.say(
            BEN, "Use `host.docker.internal` instead of localhost in the connection string.", question
        )
        aside = room.say(CY, "Is the nightly build of the documentation green again?", question)
        reply = room.say(CY, "It happens on every Windows machine that I tried.", other)
        retort = room.say(BEN, "Yes, since this morning.", aside)
        return cls(
            question, other, answer, aside, reply, retort, room.say(ADA, "That was it, thanks!", answer)
        )


def _name(user):
    return user[1:].partition(":")[0].title()
