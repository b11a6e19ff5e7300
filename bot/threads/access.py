"""Who gets into the console, the API and the public archive, and to which rooms."""

from bot.core.config import Config
from bot.threads.views import ThreadView
from models.errors import UnbraidError
from storage import credentials, people, published, rooms, search
from storage.credentials import CredentialKind
from storage.database import Connection
from storage.ids import RoomId
from storage.rooms import Room
from storage.visibility import OPERATOR, PUBLIC, Viewer

ARCHIVE = "/archive"
LINK_SECONDS = 10 * 60
SESSION_SECONDS = 12 * 60 * 60
MAX_TOKENS = 50
LONGEST_TOKEN_NAME = 60


def readable(connection: Connection, viewer: Viewer) -> list[Room]:
    """The rooms whose pages the viewer may open: those that they are in now; for the operator, all."""
    return rooms.every(connection) if viewer is OPERATOR else rooms.shared_with(connection, viewer)


def moderated(connection: Connection, viewer: Viewer) -> list[Room]:
    """The rooms in which the viewer holds moderator power now; for the operator, all."""
    if viewer is OPERATOR:
        return rooms.every(connection)
    shared = rooms.shared_with(connection, viewer)
    return [room for room in shared if people.is_moderator(connection, room.id, viewer)]


def archive_url(config: Config, room_id: RoomId) -> str:
    """The room's list of threads in the public archive."""
    return f"{config.web.url}{ARCHIVE}/{room_id}/threads"


def public_page(connection: Connection, config: Config, room_id: RoomId, view: ThreadView) -> str | None:
    """The address of a thread in the public archive, if the archive shows any of these messages."""
    if not (config.web.publish and published.includes(connection, room_id)):
        return None
    is_shown = search.visible_among(connection, PUBLIC, [each.position for each in view.messages])
    return f"{archive_url(config, room_id)}/{view.number}" if is_shown else None


def login_link(connection: Connection, config: Config, user: Viewer, seconds: float = LINK_SECONDS) -> str:
    """A link that logs in once. It takes the place of the user's earlier ones."""
    credentials.revoke_all(connection, user, CredentialKind.LINK)
    return f"{config.web.url}/login?token={credentials.issue(connection, CredentialKind.LINK, user, seconds)}"


def new_token(connection: Connection, user: Viewer, name: str, *, may_correct: bool) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= LONGEST_TOKEN_NAME or not name.isprintable():
        raise UnbraidError(f"Give the token a name of 1 to {LONGEST_TOKEN_NAME} characters.")
    if sum(token.user == user for token in credentials.tokens(connection, user)) >= MAX_TOKENS:
        raise UnbraidError(f"One person may hold {MAX_TOKENS} tokens. Revoke one first.")
    return credentials.issue(connection, CredentialKind.TOKEN, user, None, name, may_correct=may_correct)
