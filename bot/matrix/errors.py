"""The ways in which a request to the homeserver fails."""

from bot.core.json_fields import Json, id_at
from models.errors import TransientError


class Unreachable(TransientError):
    """No answer, a 5xx, a 429 or a locked account. The same request may work later."""


class Refused(Exception):
    """The homeserver will not do this, however often it is asked."""

    def __init__(self, status: int, body: Json) -> None:
        self.status, self.code, self.body = status, id_at(body, "errcode"), body
        super().__init__(f"{status} {self.code}".strip())


class TokenRefused(Refused):
    """The access token has expired, or was revoked."""

    @property
    def is_soft_logout(self) -> bool:
        """Whether the device and its keys remain on the homeserver."""
        return self.body.get("soft_logout") is True


class ApprovalNeeded(Refused):
    """The account's owner must approve this request, by user-interactive authentication."""
