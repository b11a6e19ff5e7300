"""`unbraid check`: what to mend before running. It is safe beside a running bot."""

import asyncio
import errno
import logging
import os
import socket
import time
from contextlib import aclosing, closing
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import click

from bot.cli.options import config_file_option
from bot.core.config import ENVIRONMENT, Config, load_config
from bot.core.services import open_database
from bot.matrix import crypto
from bot.matrix.auth.key_folder import key_folder
from bot.matrix.crypto.cross_signing import UNSIGNED, CrossSigning, NotSigned
from bot.matrix.crypto.device_keys import PublishedKeys, published_keys, stored_device
from bot.matrix.homeserver import Homeserver
from bot.matrix.membership import resolve
from bot.matrix.transport import Refused, Unreachable
from bot.replies.llm_server import LOADING_SECONDS, ask_llm
from models.errors import UnbraidError
from models.message import Message, Origin, ThreadedMessage
from models.model import Model
from models.search.encoder import shipped_encoder
from models.summary import Analysis, Summariser
from models.text import printable_line
from storage import accounts, posts, rooms
from storage.database import Database


@click.command()
@config_file_option
def check(config_file: Path) -> None:
    """Try the config, the model, the database and the login, and say what to mend."""
    logging.getLogger().addHandler(logging.NullHandler())
    checkup = Checkup(load_config(config_file, needs_matrix=True), config_file)
    asyncio.run(checkup.run())
    if checkup.has_faults:
        raise SystemExit(1)


_INVENTED_THREAD = (
    ("ada", "How do I rotate the logs? They fill the disk."),
    ("ben", "Add a file for them in /etc/logrotate.d."),
    ("ada", "That worked, thanks."),
)


def _report(verdict: str, colour: str, line: str) -> None:
    click.echo(f"{click.style(f'{verdict:5}', fg=colour)} {printable_line(line)}")


_ok, _note = partial(_report, "ok", "green"), partial(_report, "note", "yellow")


class Checkup:
    def __init__(self, config: Config, file: Path) -> None:
        self._config = config
        self._file = file
        self.has_faults = False
        self._device: str | None = None
        self._keys: Path | None = None
        self._encrypted_rooms = 0

    async def run(self) -> None:
        for trial in (self._settings, self._model, self._database, self._port, self._llm, self._matrix):
            try:
                await trial()
            except UnbraidError as error:
                self._fault(str(error))

    def _fault(self, line: str) -> None:
        self.has_faults = True
        _report("fault", "red", line)

    async def _settings(self) -> None:
        matrix = self._config.matrix
        _ok(f"Config: {self._file}")
        variables = (name for name, (part, _) in ENVIRONMENT.items() if part == "matrix")
        from_file = not any(map(os.environ.get, variables))
        if from_file and (matrix.access_token or matrix.password) and self._file.stat().st_mode & 0o004:
            _note(f"Everyone on this machine can read the login: chmod 600 {self._file}")
        if not matrix.admins and not matrix.rooms and matrix.invites == "admins":
            _note("Nobody can bring the bot into a room. Set matrix.admins or matrix.rooms.")
        else:
            inviters = "anyone" if matrix.invites == "anyone" else ", ".join(matrix.admins) or "nobody"
            _ok(f"Invitations: from {inviters}")
        address = urlsplit(matrix.homeserver)
        if address.scheme == "http" and address.hostname not in ("localhost", "127.0.0.1", "::1"):
            _note("matrix.homeserver is plain http: the login and the chat travel unprotected.")

    async def _model(self) -> None:
        version = Model.load(self._config.bot.model).version
        Summariser.load(self._config.bot.model)
        shipped_encoder()
        _ok(f"Models: threads (version {version}), summaries and search")

    async def _database(self) -> None:
        with closing(open_database(self._config)) as database:
            self._keys = key_folder(self._config, database)
            database.refuse_transaction_pooling()
            self._contents(database)

    def _contents(self, database: Database) -> None:
        user = self._config.matrix.user_id
        with database.write() as connection:
            account, joined = accounts.get(connection, user), rooms.joined_matrix_rooms(connection, user)
            _ok(f"Database: {database.label}, rooms: {len(rooms.every(connection))}")
            for room, event in posts.refused_redactions(connection):
                _note(
                    "The bot is not allowed to redact a post of its own that quotes a deleted message."
                    f" Have a moderator remove https://matrix.to/#/{room}/{event}",
                )
        self._device = account.device_id if account else None
        self._encrypted_rooms = sum(matrix_room.encrypted for matrix_room in joined)

    async def _port(self) -> None:
        address = self._config.web.listen
        try:
            family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
            socket.create_server(address, family=family).close()
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise UnbraidError(f"Cannot listen on {address}. Change web.listen.") from None
            _note(f"{address} is in use. Unless that is this bot, change web.listen.")
        else:
            _ok(f"Console: {self._config.web.url}")

    async def _llm(self) -> None:
        """Has the server summarise an invented thread, so that no chat is sent."""
        llm = self._config.llm
        if not llm.url:
            return
        messages = (Message(str(place), place, *said) for place, said in enumerate(_INVENTED_THREAD))
        thread = [ThreadedMessage(each, 1, None, 1, Origin.MODEL, (), ()) for each in messages]
        started = time.monotonic()
        await ask_llm(llm, thread, Analysis(), llm.seconds + LOADING_SECONDS)
        seconds = time.monotonic() - started
        _ok(f"Language model: {llm.model} summarised a short thread in {seconds:.1f} s")
        if seconds > llm.seconds:
            _note("That is longer than llm.seconds. Check again, since the model may only have been loading.")

    async def _matrix(self) -> None:
        matrix, keys = self._config.matrix, self._keys
        if keys is None and not (matrix.access_token or matrix.password):
            return _note("The login was not tried, since storage.url must be mended first.")
        try:
            async with (
                aclosing(Homeserver(matrix, keys)) as homeserver,
                homeserver.borrowed_login(self._device),
            ):
                _ok(f"Login: {matrix.user_id} at {homeserver.transport.address}")
                for room in matrix.rooms:
                    try:
                        await resolve(homeserver, room)
                    except (Refused, Unreachable):
                        self._fault(f"The homeserver cannot find {room}. Check matrix.rooms.")
                if keys and (obstacle := await self._encryption(homeserver, keys)):
                    (self._fault if self._encrypted_rooms else _note)(obstacle)
        except Unreachable as error:
            advice = "Try again later." if error.retry_after else "Check matrix.homeserver."
            raise UnbraidError(f"{error} {advice}") from None

    async def _encryption(self, homeserver: Homeserver, folder: Path) -> str | None:
        """Returns why the bot cannot read encrypted rooms as things stand, if it cannot."""
        if not crypto.is_installed():
            return crypto.NOT_INSTALLED
        if not homeserver.device_id:
            return crypto.NO_DEVICE
        device = (self._device or "") if homeserver.login.is_temporary else homeserver.device_id
        try:
            published = await published_keys(homeserver, device)
        except Refused as refusal:
            return f"Encrypted rooms cannot be read: the homeserver refuses to list keys ({refusal})."
        stored, matrix = stored_device(folder, homeserver.user_id, device), self._config.matrix
        if crypto.has_foreign_keys(published, stored):
            if matrix.access_token or not matrix.password:
                return crypto.FOREIGN_KEYS.format(device=device, folder=folder)
            _note(
                f"The keys of the device {device} are not in {folder}."
                " If the bot is started here, it will log in as a new device.",
            )
        elif published.device:
            _ok(f"Encryption: the keys of the device {device} are in {folder}")
        elif stored:
            return (
                f"Encrypted rooms cannot be read: the homeserver has no keys of the device {device},"
                " which happens after a logout. Restart the bot, and it will publish keys again."
            )
        else:
            _ok(f"Encryption: the bot will make its keys in {folder} when it starts")
        self._cross_signing(CrossSigning(homeserver, folder, device), published)
        return None

    def _cross_signing(self, signing: CrossSigning, published: PublishedKeys) -> None:
        if signing.is_signed(published):
            return _ok("Cross-signing: the bot's device is signed")
        try:
            signing.own_identity(published)
        except NotSigned as error:
            return _note(str(error))
        if published.device:
            advice = "Restart the bot, or run `unbraid account cross-sign`."
            return _note(f"The bot's device is not cross-signed. {UNSIGNED} {advice}")
        return _ok("Cross-signing: the bot will sign its device when it starts")
