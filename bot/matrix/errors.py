"""The two ways in which a request to the homeserver fails."""

from bot.core.json_fields import Json, id_at
from models.errors import TransientError


class Unreachable(TransientError):
    """No answer, a 5xx or a 429. The same request may work later."""


class Refused(Exception):
    """The homeserver will not do this, however often it is asked."""

    def __init__(self, status: int, body: Json) -> None:
        self.status, self.code = status, id_at(body, "errcode")
        super().__init__(f"{status} {self.code}".strip())
