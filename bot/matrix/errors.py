"""The two ways in which a request to the homeserver fails."""

from bot.matrix.events import Json, id_at
from models.errors import UnbraidError


class Unreachable(UnbraidError):
    """No answer, a 5xx or a 429. The same request may work later."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """Set where the homeserver asked for a pause."""


class Refused(Exception):
    """The homeserver will not do this, however often it is asked."""

    def __init__(self, status: int, body: Json) -> None:
        self.status, self.code = status, id_at(body, "errcode")
        super().__init__(f"{status} {self.code}".strip())
