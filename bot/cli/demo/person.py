"""A scripted Matrix account."""

import json
import secrets
from contextlib import closing
from http.client import HTTPConnection
from typing import Any
from urllib.parse import quote, urlencode

from bot.cli.demo.processes import Synapse, wait_until
from bot.core.json_fields import Json, text_at
from bot.matrix.transport import Refused


class Person:
    def __init__(self, synapse: Synapse, username: str, name: str = "") -> None:
        self._synapse, self.token, self.name = synapse, "", name or username
        self.password = secrets.token_urlsafe(9)
        body = {"username": username, "password": self.password, "auth": {"type": "m.login.dummy"}}
        login = self.call("POST", "register", body=body)
        self.id: str = login["user_id"]
        self.token, self.device = login["access_token"], login["device_id"]
        if name:
            self.call("PUT", "profile", self.id, "displayname", body={"displayname": name})

    def call(self, method: str, *path: str, body: Any = None, token: str = "", **query: Any) -> Json:
        url = f"/_matrix/client/v3/{'/'.join(quote(part, safe='') for part in path)}?{urlencode(query)}"
        headers = {"Authorization": f"Bearer {token or self.token}"} if self.token else {}
        with closing(HTTPConnection("127.0.0.1", self._synapse.port, timeout=90)) as connection:
            connection.request(method, url, None if method == "GET" else json.dumps(body or {}), headers)
            response = connection.getresponse()
            answer: Json = json.load(response)
        if response.status != 200:
            raise Refused(response.status, answer)
        return answer

    def create_room(self, **options: Any) -> str:
        return text_at(self.call("POST", "createRoom", body=options), "room_id")

    def join(self, room: str) -> None:
        self.call("POST", "join", room)

    def send(self, room: str, content: Json, kind: str = "m.room.message", transaction: str = "") -> str:
        transaction = transaction or secrets.token_hex(8)
        return text_at(self.call("PUT", "rooms", room, "send", kind, transaction, body=content), "event_id")

    def say(self, room: str, text: str, reply_to: str | None = None, *, time: float | None = None) -> str:
        relation = {"m.relates_to": {"m.in_reply_to": {"event_id": reply_to}}} if reply_to else {}
        content = {"msgtype": "m.text", "body": text, **relation}
        if time is None:
            return self.send(room, content)
        path = "rooms", room, "send", "m.room.message", secrets.token_hex(8)
        token = self._synapse.replay_token
        sent = self.call("PUT", *path, body=content, token=token, user_id=self.id, ts=round(time * 1000))
        return text_at(sent, "event_id")

    def react(self, room: str, event_id: str, key: str) -> str:
        relation = {"rel_type": "m.annotation", "event_id": event_id, "key": key}
        return self.send(room, {"m.relates_to": relation}, "m.reaction")

    def events(self, room: str, limit: int = 20) -> list[Json]:
        """The room's latest events, oldest first."""
        return list(reversed(self.call("GET", "rooms", room, "messages", dir="b", limit=limit)["chunk"]))

    def answer_to(self, room: str, event_id: str) -> Json:
        """Wait for a notice that replies to an event."""

        def answers(event: Json) -> bool:
            target = text_at(event, "content", "m.relates_to", "m.in_reply_to", "event_id")
            return target == event_id and text_at(event, "content", "msgtype") == "m.notice"

        return wait_until(lambda: next(filter(answers, self.events(room)), None), "the bot's answer")

    def ask(self, room: str, command: str, reply_to: str | None = None) -> Json:
        return self.answer_to(room, self.say(room, command, reply_to))
