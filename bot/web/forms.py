"""The bodies that the console's forms send."""

import hmac
from urllib.parse import parse_qs

from models.text import storable


def fields_of(body: bytes) -> dict[str, list[str]]:
    """Fields that were left empty are left out."""
    fields = parse_qs(body.decode(errors="replace"))
    return {name: [storable(value) for value in values] for name, values in fields.items()}


def csrf_token(session_secret: str) -> str:
    return hmac.new(session_secret.encode(), b"csrf", "sha256").hexdigest()
