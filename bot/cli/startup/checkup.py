"""The trials of `unbraid check`. They are safe beside a running bot."""

import errno
import importlib.util
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import aclosing, closing, contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from urllib.parse import urlsplit

from bot.core.config import ENVIRONMENT, Config
from bot.core.services import open_database
from bot.matrix import crypto
from bot.matrix.errors import Refused, Unreachable
from bot.matrix.homeserver import Homeserver
from bot.matrix.membership import resolve
from models.errors import UnbraidError
from models.model import Model
from storage import accounts, posts, rooms


class Verdict(StrEnum):
    OK = "ok"
    NOTE = "note"
    FAULT = "fault"


class Checkup:
    def __init__(self, config: Config, file: Path, report: Callable[[Verdict, str], None]) -> None:
        self._config = config
        self._file = file
        self._report = report
        self._device: str | None = None
        self._keys: Path | None = None
        self._encrypted_rooms = 0

    async def run(self) -> None:
        for trial in (self._settings, self._model, self._database, self._port):
            with self._faults():
                trial()
        with self._faults():
            async with aclosing(Homeserver(self._config.matrix)) as homeserver:
                await self._matrix(homeserver)

    def _settings(self) -> None:
        matrix = self._config.matrix
        self._report(Verdict.OK, f"Config: {self._file}")
        from_file = not any(
            os.environ.get(name) for name, (part, _) in ENVIRONMENT.items() if part == "matrix"
        )
        if from_file and (matrix.access_token or matrix.password) and self._file.stat().st_mode & 0o004:
            self._report(Verdict.NOTE, f"Everyone on this machine can read the login: chmod 600 {self._file}")
        if not matrix.admins and not matrix.rooms and matrix.invites == "admins":
            self._report(
                Verdict.NOTE, "Nobody can bring the bot into a room. Set matrix.admins or matrix.rooms."
            )
        else:
            inviters = "anyone" if matrix.invites == "anyone" else ", ".join(matrix.admins) or "nobody"
            self._report(Verdict.OK, f"Invitations: from {inviters}")
        address = urlsplit(matrix.homeserver)
        if address.scheme == "http" and address.hostname not in ("localhost", "127.0.0.1", "::1"):
            self._report(
                Verdict.NOTE, "matrix.homeserver is plain http: the login and the chat travel unprotected."
            )

    def _model(self) -> None:
        self._report(Verdict.OK, f"Model: version {Model.load(self._config.bot.model).version}")
        if self._config.gist.enabled and not importlib.util.find_spec("transformers"):
            raise UnbraidError("gist.enabled needs an extra: install unbraid[summaries].")

    def _database(self) -> None:
        user = self._config.matrix.user_id
        with closing(open_database(self._config)) as database, database.write() as connection:
            account, joined = accounts.get(connection, user), rooms.joined_matrix_rooms(connection, user)
            self._report(Verdict.OK, f"Database: {database.label}, rooms: {len(rooms.every(connection))}")
            for room, event in posts.refused_redactions(connection):
                self._report(
                    Verdict.NOTE,
                    "The bot is not allowed to redact a post of its own that quotes a deleted message."
                    f" Have a moderator remove https://matrix.to/#/{room}/{event}",
                )
        self._device = account.device_id if account else None
        self._keys = crypto.key_folder(self._config, database)
        self._encrypted_rooms = sum(matrix_room.encrypted for matrix_room in joined)

    def _port(self) -> None:
        address = self._config.web.listen
        try:
            family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
            socket.create_server(address, family=family).close()
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise UnbraidError(f"Cannot listen on {address}. Change web.listen.") from None
            self._report(Verdict.NOTE, f"{address} is in use. Unless that is this bot, change web.listen.")
        else:
            self._report(Verdict.OK, f"Console: {self._config.web.url}")

    async def _matrix(self, homeserver: Homeserver) -> None:
        matrix = self._config.matrix
        try:
            await homeserver.log_in(self._device)
        except Unreachable as error:
            advice = "Try again in a minute." if error.retry_after else "Check matrix.homeserver."
            raise UnbraidError(f"{error} {advice}") from None
        self._report(Verdict.OK, f"Login: {matrix.user_id} at {homeserver.client.homeserver}")
        for room in matrix.rooms:
            try:
                await resolve(homeserver, room)
            except (Refused, Unreachable):
                self._report(Verdict.FAULT, f"The homeserver cannot find {room}. Check matrix.rooms.")
        if self._keys:
            obstacle = await crypto.obstacle(homeserver, self._keys)
            verdict = Verdict.OK if not obstacle else Verdict.FAULT if self._encrypted_rooms else Verdict.NOTE
            self._report(verdict, obstacle or f"Encryption: keys in {self._keys}")
        if not matrix.access_token and not self._device:
            # This login made a device that the bot will never use.
            with suppress(Refused, Unreachable):
                await homeserver.request("POST", "logout", body={})

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except UnbraidError as error:
            self._report(Verdict.FAULT, str(error))
