"""Every route, walked by people who should get nothing."""

import re
import time

import pytest

from bot.web.app import ROUTES, make_app
from storage import roles, rooms
from storage.corrections import CorrectionAction
from storage.credentials import CredentialKind
from tests.bot.web.site import ADA, BEN, CY, MOD, Chat, Client, Room

SECRETS = ("Lantern", "container", "installer", "Hush", "whisper", "ada:test", "Ada")
READING = ("", "/threads", "/threads/1", "/braid", "/unanswered", "/faq", "/fingerprint")
MODERATORS_OWN = (
    "whisper",
    "Renamed",
    "mara:test",
    "Ratings",
    "/review",
    "/model",
    "/tokens",
    'name="messages"',
)


def requests_for(room, chat, correction):
    """A request that would work for a moderator, for each route and each kind of correction."""
    details = {
        "move": {"messages": [chat.aside], "target": 2},
        "split": {"messages": [chat.retort]},
        "merge": {"target": 2},
        "rename": {"title": "Changed"},
        "write": {"text": "Changed"},
        "answer": {"message": chat.thanks},
    }
    for route in ROUTES:
        actions = [action.value for action in CorrectionAction] if "{action" in route.path else [""]
        actions = [each for each in actions if each in route.path]
        for action in actions if route.needs is not CredentialKind.LINK else ():
            parts = {"room": room.id, "thread": 1, "action": action, "correction": correction, "token": 1}
            path = re.sub(r"\{(\w+):[^/]*\}", lambda found, parts=parts: str(parts[found[1]]), route.path)
            yield route.method, path, details.get(action, {})


def send(client, method, path, fields):
    return client.get(path) if method == "GET" else client.post(path, **fields)


@pytest.fixture
def walk(room, chat):
    room.rate(room.summarise(1), 2, "whisper")
    return list(requests_for(room, chat, room.correct("rename", 1, "Hush").id))


def test_the_walk_covers_every_route_but_the_open_ones(site):
    served = {(route.method, route.resource.canonical) for route in make_app(site.services).router.routes()}
    walked = {(route.method, re.sub(r"\{(\w+):[^/]*\}", r"{\1}", route.path)) for route in ROUTES}
    unguarded = {path for method, path in served if (method.replace("HEAD", "GET"), path) not in walked}
    assert unguarded == {"/healthz", "/metrics", "/static/{name}"}


def test_a_moderator_gets_through_everywhere(room, walk, moderator):
    for method, path, fields in walk:
        if path.startswith((room.path, room.api)):
            answer = send(moderator, method, path, fields)
            # The same correction comes twice, and the second time there is nothing left to do.
            assert answer.status in ((200, 303) if method == "GET" else (200, 303, 400, 409)), path


@pytest.mark.parametrize("who", ["stranger", "departed", "other room's", "bot has left"])
def test_nobody_else_gets_or_changes_anything(site, room, walk, who):
    user = f"@outsider{room.id}:test"
    client = Client(site, "unbraid_guess", "unbraid_guess") if who == "stranger" else site.client(user)
    if who in ("departed", "bot has left"):
        room.join(user)
        room.set_moderators(MOD, user)
        assert client.get(f"{room.path}/threads").threads == [1, 2]
    if who == "departed":
        room.join(user, membership="leave")
    elif who == "bot has left":
        site.write(rooms.change_matrix_room, room.matrix_room, joined=False)
    elif who == "other room's":
        Room(site, "Elsewhere", moderators=[user])
    before = site.read(rooms.get, room.id)
    # Logging out comes last, or the rest would be refused for that reason alone.
    for method, path, fields in sorted(walk, key=lambda request: request[1] == "/logout"):
        answer = send(client, method, path, fields)
        assert not [secret for secret in SECRETS if secret in answer.text], path
        if path == "/logout" and who != "stranger":
            assert answer.status == 303
        elif who != "other room's":
            assert answer.status == (401 if who == "stranger" else 403), path
        elif path.startswith((room.path, room.api)):
            assert answer.status == 404, path
    assert site.read(rooms.get, room.id) == before


@pytest.mark.parametrize("who", ["member", "demoted", "moderator elsewhere"])
def test_a_member_reads_and_gets_nothing_of_the_moderators(site, room, walk, who):
    user = f"@member{room.id}:test"
    room.join(user)
    client = site.client(user)
    if who == "demoted":
        room.set_moderators(MOD, user)
        assert "whisper" in client.get(f"{room.path}/threads/1").text
        room.set_moderators(MOD)
    elif who == "moderator elsewhere":
        Room(site, "Elsewhere", moderators=[user])
    before = site.read(rooms.get, room.id)
    done = site.client().get(f"{room.api}/corrections").json["corrections"][0]["id"]
    reading = {room.path + page for page in READING}
    for method, path, fields in walk:
        if method == "GET" and path in reading:
            answer = client.get(path, done=done)
            assert answer.status in (200, 303), path
            assert not [mark for mark in MODERATORS_OWN if mark in answer.text], path
            assert set(re.findall(r'method="post" action="([^"]*)"', answer.text)) <= {"/logout"}, path
        elif path.startswith((room.path, room.api)) or (who == "member" and path not in ("/", "/logout")):
            assert send(client, method, path, fields).status == 403, path
    assert client.get(f"{room.path}/threads", q="installer").threads[0] == 2
    assert "Lantern" in client.get("/").text and "2.00" not in client.get("/").text
    assert "2.00" in site.client().get("/").text
    assert "Lantern" not in client.get("/api/v1/rooms").text
    assert site.read(rooms.get, room.id) == before
    assert client.post("/logout").status == 303


def test_a_member_sees_only_what_matrix_would_show_them(site):
    room = Room(site, "Closed", history="joined")
    chat, newcomer = Chat.said_in(room), f"@newcomer{room.id}:test"
    room.correct("rename", 1, "Hush")
    room.join(newcomer)
    room.say(BEN, "Restart it afterwards.", chat.answer)
    client, veteran = site.client(newcomer), site.client(BEN)
    assert "container" in veteran.get(f"{room.path}/threads/1").text
    assert "Restart it" in client.get(f"{room.path}/threads/1").text
    for page in (*READING, "/threads/2", "/threads?q=database+host", "/braid?thread=2"):
        veteran.get(room.path + page)
        assert not [secret for secret in SECRETS if secret in client.get(room.path + page).text], page


def test_a_moderator_sees_only_what_matrix_would_show_them(site):
    room, newcomer = Room(site, "Closed", history="joined"), "@newcomer:test"
    chat = Chat.said_in(room)
    room.say(CY, "Does the installer need a licence key?")
    rename = room.correct("rename", 1, "Hush")
    room.rate(room.summarise(2), 1, "whisper")
    room.join(newcomer)
    room.set_moderators(MOD, newcomer)
    seen = room.say(BEN, "Restart it afterwards.", chat.answer)
    room.rate(room.summarise(1), 2, "whisper")
    room.correct("rename", 1, "Hush again")
    client, veteran = site.client(newcomer), site.client(MOD)

    pages = [path for method, path, _ in requests_for(room, chat, rename.id) if method == "GET"]
    pages += [
        f"{room.path}/threads?done={rename.id}",
        f"{room.path}/threads?q=2",
        f"{room.path}/braid?thread=2",
    ]
    for path in pages:
        # Whatever the server keeps from showing it to someone else must not reach the newcomer.
        veteran.get(path)
        answer = client.get(path)
        assert answer.status in (200, 303), path
        assert not [secret for secret in SECRETS if secret in answer.text], path
    for narrowed in (
        {"q": "container"},
        {"person": ADA},
        {"person": "Cy"},
        {"until": time.strftime("%F"), "q": "key"},
    ):
        assert client.get(f"{room.path}/threads", **narrowed).threads == []
    assert [each["id"] for each in client.every(f"{room.api}/messages", "messages")] == [seen]
    assert client.get(f"{room.api}/satisfaction").json["grouping"]["size"] == 1
    for path, fields in (
        ("threads/2/resolve", {}),
        ("threads/1/merge", {"target": 2}),
        ("threads/1/answer", {"message": chat.answer}),
        (f"corrections/{rename.id}/undo", {}),
    ):
        assert client.post(f"{room.api}/{path}", **fields).status == 404


def test_an_id_from_another_room_opens_nothing_there(site, room, chat):
    made, other = room.correct("confirm", 1), Room(site, "Elsewhere", moderators=[BEN + "s"])
    other.say(CY, "Hello")
    client = site.client(BEN + "s")
    assert client.post(f"{other.api}/corrections/{made.id}/undo").status == 404
    assert client.post(f"{other.api}/threads/1/split", messages=[chat.aside]).status == 404
    assert "container" not in client.get(f"{other.path}/braid", after=1, before=2**61).text
    assert len(client.get(f"{other.api}/messages", cursor="0_1").json["messages"]) == 1


def test_a_helper_reviews_and_corrects_and_an_asker_only_writes_their_answer(site, room, chat):
    site.write(roles.set_helper, room.id, BEN, is_helper=True)
    helper, asker = site.client(BEN), site.client(ADA)
    pages = {
        page: helper.get(f"{room.path}/{page}").status for page in ("review", "satisfaction", "corrections")
    }
    assert pages == {"review": 200, "satisfaction": 403, "corrections": 403}
    done = {
        action: helper.post(f"{room.path}/threads/1/{action}", title="New", target=2).status
        for action in ("rename", "confirm", "check", "merge", "pin")
    }
    assert done == {"rename": 303, "confirm": 303, "check": 303, "merge": 403, "pin": 403}
    assert "Write the answer" in asker.get(f"{room.path}/threads/1").text
    assert "Write the answer" not in asker.get(f"{room.path}/threads/2").text
    assert [asker.post(f"{room.api}/threads/{n}/write", text="Restart it.").status for n in (1, 2)] == [
        200,
        403,
    ]
    assert asker.get(f"{room.path}/review").status == 403
