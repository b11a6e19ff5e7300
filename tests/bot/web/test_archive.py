"""The public archive, as a stranger gets it over HTTP."""

import json
import re
import time
from contextlib import closing
from functools import partial
from html import unescape
from urllib.parse import urlsplit
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from bot.cli import unbraid
from bot.web import discovery, throttle
from models.summary import Analysis, State
from storage import erasure, published, rooms
from tests.bot.web.site import ADA, BEN, CY, Chat, Client, Room, Site

PAGES = ("threads", "threads/1", "threads/2", "braid", "braid?thread=2", "faq", "feed.xml", "sitemap.xml")
ATOM, SITEMAP = "{http://www.w3.org/2005/Atom}", "{http://www.sitemaps.org/schemas/sitemap/0.9}"


@pytest.fixture(scope="module")
def site(new_database):
    with closing(Site(new_database(), publish=True)) as site:
        yield site


@pytest.fixture(autouse=True)
def without_limits(monkeypatch):
    monkeypatch.setattr(throttle, "BURST", 10_000)
    monkeypatch.setattr(throttle, "BURST_SECONDS", 10_000)
    monkeypatch.setattr(throttle, "OWN_SECONDS", 10_000)


def publish(room, is_published=True):
    room.site.write(published.change, room.id, is_published=is_published)
    return room


@pytest.fixture
def room(site):
    return publish(Room(site, history="world_readable"))


def get(room, page):
    return Client(room.site).get(f"/archive/{room.id}/{page}")


def everything(room, *more):
    return "".join(get(room, page).text for page in (*PAGES, *more))


def question_of(answer):
    found = json.loads(re.search(r'<script type="application/ld\+json">(.*?)</script>', answer.text)[1])
    assert found["@type"] == "DiscussionForumPosting"
    return found


def test_it_needs_the_operator_and_a_moderator_and_the_bot_in_the_room(site, new_site):
    elsewhere = publish(Room(new_site(), history="world_readable"))
    elsewhere.say(ADA, "Hello")
    assert {get(elsewhere, page).status for page in PAGES} == {404}
    assert Client(elsewhere.site).get("/archive/").status == 404

    room = Room(site, "Beacon", history="world_readable")
    Chat.said_in(room)

    def statuses():
        listed = "Beacon" in Client(site).get("/archive/").text
        assert listed == (f"/archive/{room.id}/" in Client(site).get("/archive/sitemap.xml").text)
        return listed, {get(room, page).status for page in PAGES}

    assert statuses() == (False, {404})
    assert get(room, "threads").text == Client(site).get("/archive/999999/threads").text
    publish(room)
    assert statuses() == (True, {200})
    publish(room, False)
    assert statuses() == (False, {404})
    publish(room)
    site.write(rooms.change_matrix_room, room.matrix_room, joined=False)
    assert statuses() == (False, {404})


@pytest.mark.parametrize("history", ["shared", "invited", "joined"])
def test_only_world_readable_messages_are_shown(site, room, history):
    question = room.say(ADA, "How do I reach the database from my container?")
    room.history = history
    room.say(CY, "Why is the payroll whispering?")
    answer = room.say(BEN, "Whisper the password of the payroll.", question, at=time.time() + 400 * 86_400)
    room.correct("answer", 1, answer)
    room.correct("rename", 1, "Whispered advice")
    # Whatever the server keeps from showing it to a moderator must not reach a stranger.
    assert "Whisper" in site.client().get(f"{room.path}/threads/1").text
    shown = everything(room, "threads?q=2", "threads?q=password", "threads?q=database")
    assert "container" in shown
    assert not re.findall(r"(?i)whisper|payroll|ben:test|cy:test", shown)
    assert time.strftime("%Y-%m", time.gmtime(time.time() + 400 * 86_400)) not in shown
    assert get(room, "threads/2").status == 404 and "threads/2<" not in get(room, "sitemap.xml").text
    for narrowed in ("q=payroll", "person=Ben", f"person={CY}", "state=answered"):
        assert "threads/2" not in get(room, f"threads?{narrowed}").text
    assert get(room, "threads?person=Ben").threads == []
    assert "whisper" not in site.client().get(f"/archive/{room.id}/threads/1").text.lower()


def test_redactions_and_opt_outs_leave_at_once(site, room, chat):
    leaver = f"@leaver{room.id}:test"
    room.say(leaver, "Try the zeppelin flag.", chat.other)
    searches = "threads?q=connection+string", "threads?q=flag"
    before = everything(room, *searches)
    assert "docker.internal" in before and "zeppelin" in before
    room.redact(chat.answer)
    site.write(erasure.erase_person, leaver)
    assert not re.findall(r"(?i)docker\.internal|zeppelin|leaver", everything(room, *searches))
    assert get(room, "threads/1").headers["Cache-Control"] == "no-store"


def test_an_address_survives_a_merge(site, room, chat):
    room.correct("merge", 2, 1)
    page = get(room, "threads/2")
    assert page.status == 200 and "installer" in page.text
    assert f'rel="canonical" href="{site.config.web.url}/archive/{room.id}/threads/1"' in page.text


def test_plain_links_lead_to_every_thread_and_never_out_of_the_archive(new_site):
    site = new_site(path="/chat", publish=True)
    room = publish(Room(site, history="world_readable"))
    Chat.said_in(room)
    room.rate(room.summarise(1), 2, "whisper")
    room.correct("confirm", 1)
    seen, waiting = {}, ["/chat/archive/"]
    while waiting:
        path = waiting.pop()
        answer = seen[path] = Client(site).get(path)
        assert answer.status == 200 and path.startswith(("/chat/archive/", "/chat/static/")), path
        if path.startswith("/chat/archive/"):
            assert not re.findall(r'console.js|method="post"|whisper|mara:test|csrf', answer.text), path
            links = {unescape(each) for each in re.findall(r'(?:href|action)="(/[^"#]*)', answer.text)}
            # One filter at a time, or their combinations would take long.
            waiting += {each for each in links if each.count("&") < 1 + ("after" in each)} - {*seen, *waiting}
    assert {f"/chat/archive/{room.id}/{page}" for page in PAGES[:-1]} <= seen.keys()


def test_only_the_archive_may_be_framed_and_indexed(site, room, chat):
    for page in ("threads/1", "threads/99"):
        assert "frame-ancestors" not in get(room, page).headers["Content-Security-Policy"]
    for path in (f"{room.path}/threads/1", "/", "/login", "/archive/../tokens"):
        assert "frame-ancestors 'none'" in site.client().get(path).headers["Content-Security-Policy"]
    assert get(room, "threads/1").headers["X-Robots-Tag"] == "all"
    assert get(room, "threads?q=host").headers["X-Robots-Tag"] == "noindex"
    assert Client(site).post(f"/archive/{room.id}/threads/1").status == 405
    for page in ("review", "satisfaction", "corrections", "model", "ratings.csv", "fingerprint"):
        assert get(room, page).status == 404


def test_the_sitemaps_list_each_thread_once(site, room, chat, monkeypatch):
    monkeypatch.setattr(discovery, "THREADS_A_SITEMAP", 2)
    room.say(ADA, "Is there a third thread?")

    def listed(address):
        text = Client(site).get(address.removeprefix(site.config.web.url)).text
        return [each.text for each in ElementTree.fromstring(text).iter(f"{SITEMAP}loc")]

    index = re.search(r"Sitemap: (\S+)", Client(site).get("/robots.txt").text)[1]
    found = [page for each in listed(index) if f"/archive/{room.id}/" in each for page in listed(each)]
    assert [urlsplit(each).path for each in found] == [f"/archive/{room.id}/threads/{n}" for n in (1, 2, 3)]
    assert get(room, "sitemap.xml?page=3").status == 404


def test_peoples_words_stay_text_in_the_feed_and_the_structured_data(site, room, monkeypatch):
    words = 'Why does </script><b>"x" & ]]> fail\x0b\uffff here?'
    asking = lambda thread, stored: Analysis(State.UNANSWERED, question=thread[0].message.id)  # noqa: E731
    monkeypatch.setattr(site.services.analyser, "analyse", asking)
    room.say(ADA, words, name="<i>Ada</i>")
    page = get(room, "threads/1")
    assert question_of(page)["text"] == words and not re.findall("<b>|<i>Ada", page.text)
    [entry] = ElementTree.fromstring(get(room, "feed.xml").text).iter(f"{ATOM}entry")
    assert entry.find(f"{ATOM}author/{ATOM}name").text == "<i>Ada</i>"
    assert '"x" & ]]>' in entry.find(f"{ATOM}summary").text


def test_a_stranger_is_told_that_a_program_picked_the_quotes_until_someone_checks_them(room, chat):
    assert "docker.internal" in question_of(get(room, "threads/1"))["comment"][0]["text"]
    assert all("A program picked" in get(room, page).text for page in ("threads/1", "threads", "feed.xml"))
    room.correct("answer", 1, chat.retort)
    page = get(room, "threads/1")
    assert question_of(page)["comment"][0]["text"] == "Yes, since this morning."
    assert "A program picked" not in page.text and "✓ Answered by" in page.text
    assert "data-tag" not in page.text


def test_one_client_is_limited_and_others_are_not(new_site, monkeypatch):
    for name, value in {"BURST": 3, "REQUESTS_PER_SECOND": 0.01, "REFUSAL_SECONDS": 0}.items():
        monkeypatch.setattr(throttle, name, value)
    site = new_site(publish=True)
    Room(site)

    def ask(client):
        return Client(site).request("GET", "/archive/", X_Forwarded_For=client)

    assert [ask(f"2001:db8::{n}").status for n in range(4)] == [200, 200, 200, 429]
    assert int(ask("198.51.100.1, 2001:db8::9").headers["Retry-After"]) > 1
    assert ask("198.51.100.1").status == ask("nonsense").status == site.client().get("/").status == 200


def test_one_client_uses_up_only_its_own_time_and_shares_the_periods_of_the_faq(new_site, monkeypatch):
    site = new_site(publish=True)
    publish(Room(site))
    assert "within 365 days" in Client(site).get("/archive/1/faq", days=31).text
    for name, value in {"OWN_SECONDS": 0.00101, "OWN_SHARE_OF_TIME": 1e-9, "REFUSAL_SECONDS": 0}.items():
        monkeypatch.setattr(throttle, name, value)
    asked = (Client(site).request("GET", "/archive/", X_Forwarded_For=f"198.51.100.{n}") for n in (1, 1, 2))
    assert [each.status for each in asked] == [200, 429, 200]


def test_all_strangers_together_get_only_a_share_of_the_time(new_site, monkeypatch):
    for name, value in {"BURST_SECONDS": 0.00101, "SHARE_OF_TIME": 1e-9, "REFUSAL_SECONDS": 0}.items():
        monkeypatch.setattr(throttle, name, value)
    site = new_site(publish=True)
    Room(site)
    asked = (Client(site).request("GET", "/archive/", X_Forwarded_For=f"198.51.100.{n}") for n in range(3))
    assert [each.status for each in asked] == [200, 429, 429]
    assert site.client().get("/").status == 200


@pytest.mark.slow
def test_the_operator_publishes_an_imported_archive(new_site, tmp_path):
    site, config = new_site(publish=True), tmp_path / "config.toml"
    settings = 'matrix = {homeserver = "http://127.0.0.1", user_id = "@a:b"}\n'
    config.write_text(settings)

    def run(*arguments):
        return CliRunner().invoke(unbraid, [*map(str, arguments), "--config", str(config)]).output

    def event(number, kind, **content):
        about = {"event_id": f"${number}", "room_id": "!old:test", "origin_server_ts": 1.6e12 + number * 1e7}
        state = {} if kind == "message" else {"state_key": ""}
        return json.dumps({"type": f"m.room.{kind}", "sender": ADA, "content": content, **about, **state})

    said = {"id": "1", "sent": "2018-01-01T10:00:00.000Z", "fromUser": {"username": "ada"}}
    (tmp_path / "gitter.json").write_text(json.dumps([said | {"text": "How do I light the lantern?"}]))
    events = (
        event(1, "history_visibility", history_visibility="shared"),
        event(2, "message", msgtype="m.text", body="Whisper it to members."),
        event(3, "history_visibility", history_visibility="world_readable"),
        event(4, "message", msgtype="m.text", body="Tell it to everyone."),
    )
    (tmp_path / "matrix.jsonl").write_text("\n".join(events).replace(".0,", ",").replace(".0}", "}"))
    for log in ("gitter.json", "matrix.jsonl"):
        run("import", tmp_path / log, "--room", "Old")
    assert "publish = true" in run("publish", "--room", "Old")
    config.write_text(settings + "web.publish = true")
    said = run("publish", "--room", "Old")
    assert "Published 2 messages" in said and "Left out 1 message" in said
    path = urlsplit(re.search(r"http\S+", said)[0]).path
    braid = Client(site).get(path.replace("threads", "braid")).text
    assert "lantern" in braid and "everyone" in braid and "Whisper" not in braid
    assert Client(site).get(path, q="lantern").threads
    assert "no longer public" in run("publish", "--room", "Old", "--off")
    assert Client(site).get(path).status == 404
    Room(site, "Live", history="world_readable")
    assert "!publish on" in run("publish", "--room", "Live")


def test_a_search_takes_filters_among_its_words_and_keeps_its_field_if_one_is_wrong(new_site):
    room = Room(site := new_site(publish=True), history="world_readable")
    site.write(published.change, room.id, is_published=True)
    room.say(ADA, "Why does the proxy time out?", name="Ada K Lovelace")
    room.say(BEN, "Which proxy is best?", name="Zoë")
    search = partial(Client(site).get, f"/archive/{room.id}/threads")
    assert [search(q=f"proxy {each}").threads for each in ("from:zoe", 'from:"ada lovelace"')] == [[2], [1]]
    for words, told in (("since:someday", "cannot read that date"), ("from:me", "logged in")):
        page = search(q=f"proxy {words}").text
        assert told in page and f'value="proxy {words}"' in page
