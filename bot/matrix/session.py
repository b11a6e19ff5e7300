"""One login of one device, and the file in which it is saved."""

import json
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path

from bot.core.json_fields import Json, text_at
from bot.matrix.errors import Unreachable
from bot.matrix.key_folder import SecretFile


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
