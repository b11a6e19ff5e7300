"""The folder that holds the bot's secrets: its saved login, its device's keys and its cross-signing keys."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from urllib.parse import quote

from bot.core.config import Config
from bot.core.json_fields import Json, text_at
from bot.matrix.transport import Unreachable
from models.errors import UnbraidError
from storage import file_locks
from storage.database import Database


class KeyFolderError(UnbraidError):
    """The folder cannot be read or written."""


class SecretFile:
    """One file of one account. A crash leaves either its old text or its new text."""

    def __init__(self, folder: Path, user: str, suffix: str) -> None:
        self.path = folder / f"{quote(user, safe='')}.{suffix}"

    def read(self) -> str:
        """Empty if there is no such file."""
        with _explained(self.path.parent):
            return self.path.read_text(errors="replace") if self.path.exists() else ""

    def write(self, text: str) -> None:
        draft = Path(f"{self.path}.new")
        create_privately(draft)
        with _explained(self.path.parent):
            with draft.open("w") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        """Keeps out other processes, and other tasks of this one."""
        lock = Path(f"{self.path}.lock")
        create_privately(lock)
        with lock.open("a") as file:
            while not file_locks.try_lock(file.fileno()):
                await asyncio.sleep(0.05)
            yield


def create_privately(file: Path) -> None:
    with _explained(file.parent):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(file, os.O_CREAT | os.O_WRONLY | os.O_NOFOLLOW, 0o600)
        try:
            if os.geteuid() == 0:
                # A command that is run with sudo must not leave a file that the bot cannot read.
                os.fchown(descriptor, file.parent.stat().st_uid, -1)
        finally:
            os.close(descriptor)


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise KeyFolderError(f"Cannot keep keys in {folder}: {error.strerror}. Set storage.keys.") from None


@dataclass(frozen=True, slots=True)
class Session:
    access_token: str = field(default="", repr=False)
    refresh_token: str = field(default="", repr=False)
    device_id: str = ""
    client_id: str = ""
    """Set for an OAuth login, which is refreshed at `token_endpoint` and not at the homeserver."""
    token_endpoint: str = ""

    def with_tokens(self, answer: Json) -> "Session":
        """A server that sends no new refresh token lets the old one be used again."""
        if not (access_token := text_at(answer, "access_token")):
            raise Unreachable("The server answered a login without an access token.")
        refresh_token = text_at(answer, "refresh_token") or self.refresh_token
        return replace(self, access_token=access_token, refresh_token=refresh_token)


class SessionFile(SecretFile):
    def __init__(self, folder: Path, user: str) -> None:
        super().__init__(folder, user, "token")

    def load(self) -> Session | None:
        text = self.read().strip()
        try:
            saved = json.loads(text)
        except ValueError:
            # Unbraid 0.2 saved the bare access token.
            saved = {"access_token": text}
        session = Session(**{each.name: text_at(saved, each.name) for each in fields(Session)})
        return session if session.access_token and session.access_token.isprintable() else None

    def save(self, session: Session) -> None:
        self.write(json.dumps(asdict(session)))


def key_folder(config: Config, database: Database) -> Path:
    return config.storage.keys or (
        Path(f"{database.file}.keys") if database.file else config.folder / "unbraid.keys"
    )
