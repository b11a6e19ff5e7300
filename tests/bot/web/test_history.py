"""Filters, queues and paging, through the pages and the API."""

import html
import json
import re
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import update

from bot.threads import views
from bot.web import pages
from bot.web.guard import LARGEST_BODY
from models.summary import Analysis, State
from storage import browsing, rooms, tables
from storage.database import Unavailable
from storage.ratings import Scale
from tests.bot.web.site import ADA, BEN, CY, MOD, Chat, Room


def noon(day):
    return datetime(2025, 3, day, 12, tzinfo=UTC).timestamp()


@pytest.fixture(scope="module")
def march(site):
    room = Room(site)
    first = room.say(ADA, "How do I configure the proxy?", at=noon(1))
    room.say(CY, "Why is the compiler so slow?", at=noon(2))
    room.say(BEN, "Set the variable in your profile.", first, at=noon(3))
    room.say("@gone:test", "Where is the proxy documented?", at=noon(4), name="Žofie")
    for number, action in ((1, "resolve"), (2, "resolve"), (2, "reopen"), (3, "resolve"), (3, "reopen")):
        room.correct(action, number)
    return room


@pytest.mark.parametrize("few", [2000, 0])
def test_threads_are_filtered_by_state_person_date_and_words(march, moderator, monkeypatch, few):
    monkeypatch.setattr(browsing, "_FEW", few)
    monkeypatch.setattr("bot.search.query._FEW_MESSAGES", few)
    for narrowed, expected in (
        ({}, [3, 1, 2]),
        ({"state": "Resolved"}, [1]),
        ({"person": BEN}, [1]),
        ({"person": "cy"}, [2]),
        ({"person": "@Ada"}, [1]),
        ({"person": "žofie"}, [3]),
        ({"person": "ŽOF"}, [3]),
        ({"person": "gon"}, [3]),
        ({"person": "%"}, []),
        ({"since": "2025-03-03"}, [3, 1]),
        ({"since": "2025-03-02", "until": "2025-03-02"}, [2]),
        ({"until": "2025-03-02T13:00:00+02:00"}, [1]),
        ({"q": "proxy"}, [3, 1]),
        ({"q": "proxy variables"}, [1, 3]),
        ({"q": "proxy", "state": "unanswered"}, [3]),
        ({"q": "proxy", "person": ADA}, [1]),
        ({"q": "proxy", "until": "2025-03-03"}, [1]),
        ({"q": "proxy", "since": "2025-03-04"}, [3]),
        ({"q": "proxy", "since": "2025-04-01"}, []),
        ({"q": "\"proxy* OR' \x00"}, [3, 1]),
        ({"q": "?!"}, []),
    ):
        assert moderator.get(f"{march.path}/threads", **narrowed).threads == expected, narrowed
        assert moderator.listed(f"{march.api}/threads", "threads", "thread", **narrowed) == expected, narrowed


def test_a_search_marks_its_words_and_a_number_finds_its_thread(march, moderator):
    assert "<mark>compiler</mark>" in moderator.get(f"{march.path}/threads", q="compilers").text
    assert moderator.get(f"{march.path}/threads", q="#2").threads == [2]


def test_unanswered_questions_come_oldest_first(march, moderator):
    assert moderator.get(f"{march.path}/unanswered").threads == [2, 3]
    assert moderator.listed(f"{march.api}/unanswered", "threads", "thread") == [2, 3]
    assert moderator.get(f"{march.path}/unanswered", days=7).threads == []


def test_attached_history_does_not_bury_todays_questions(site, room, moderator):
    first = rooms.first_live_position(room.id)
    site.write(rooms.change, room.id, next_position=first - 1)
    room.say(ADA, "How do I configure the proxy?", at=noon(1))
    room.say(CY, "Why is the compiler so slow?")
    assert moderator.get(f"{room.path}/unanswered").threads == [2]
    assert moderator.get(f"{room.path}/unanswered", days="all").threads == [1, 2]


def test_the_braid_and_the_api_start_at_a_date(march, moderator):
    braid = moderator.get(f"{march.path}/braid", date="2025-03-04").text
    assert braid.count('class="braid-row') == 1 and "Earlier messages" in braid
    later = moderator.every(f"{march.api}/messages", "messages", since="2025-03-03", limit=1)
    assert [each["time"] for each in later] == ["2025-03-03T12:00:00.000Z", "2025-03-04T12:00:00.000Z"]
    assert moderator.get(f"{march.api}/messages", since="2025-04-01").json["messages"] == []


@pytest.fixture
def doubt(site, room):
    def lower_confidence(event):
        [position] = [each.position for each in room.stored() if each.message.id == event]
        link = update(tables.links).where(tables.links.c.position == position)
        site.write(lambda connection: connection.execute(link.values(confidence=0.3, origin="model")))

    return lower_confidence


@pytest.fixture
def queue(room, moderator):
    return lambda **query: moderator.get(f"{room.path}/review", **query).threads


def test_a_thread_is_to_review_until_a_moderator_has_seen_what_was_doubted(
    room, chat, moderator, doubt, queue
):
    room.rate(room.summarise(1), 4)
    assert queue() == []
    doubt(chat.aside)
    room.rate(room.summarise(2), 3)
    assert (queue(), queue(because="links"), queue(because="ratings")) == ([2, 1], [1], [2])
    assert moderator.listed(f"{room.api}/review", "threads", "review") == [
        {"because": "ratings", "count": 1, "lowest": 3, "faults": []},
        {"because": "links", "count": 1, "lowest": 0.3, "faults": []},
    ]
    room.correct("split", 1, [chat.thanks], by=ADA)
    room.correct("rename", 1, "No review")
    confirmed = room.correct("confirm", 2)
    assert queue() == [1]
    room.correct("confirm", 1)
    room.correct("undo", confirmed.id)
    assert queue() == [2]
    doubt(room.say(BEN, "One more thing.", chat.answer))
    assert queue() == [2, 1]


def test_moving_a_message_into_a_thread_is_no_review_of_that_thread(room, chat, doubt, queue):
    doubt(chat.reply)
    doubt(chat.aside)
    room.rate(room.summarise(2), 2, case="mixed")
    room.correct("move", 1, [chat.aside], 2)
    assert queue(because="ratings") == queue(because="links") == [2]
    room.correct("confirm", 2)
    assert queue() == []


def test_what_reaches_a_thread_after_its_review_brings_it_back(room, chat, doubt, queue):
    summary = room.summarise(1)
    doubt(chat.reply)
    room.correct("confirm", 1)
    room.correct("move", 2, [chat.reply], 1, by=CY)
    assert queue() == [1]
    room.correct("confirm", 1)
    assert queue() == []
    room.rate(summary, 2)
    assert queue() == [1]


def test_a_low_rating_that_its_author_replaced_asks_for_no_review(room, chat, queue):
    room.rate(room.summarise(1), 1, by=ADA)
    assert queue() == [1]
    room.rate(room.summarise(1), 5, by=ADA)
    assert queue() == []


def test_a_thumbs_down_tells_what_was_wrong(room, chat, moderator):
    room.rate(room.summarise(1), 0, case="title", scale=Scale.USEFUL)
    assert "The title is wrong" in moderator.get(f"{room.path}/threads/1").text
    assert moderator.get(f"{room.api}/satisfaction").json["faults"] == {
        "answer": 0,
        "title": 1,
        "grouping": 0,
    }


def test_a_member_cannot_take_a_badly_rated_thread_out_of_review(room, chat, queue):
    room.rate(room.summarise(2), 1)
    room.correct("move", 2, [chat.other, chat.reply], 1, by=CY)
    assert queue() == [1]


def test_a_person_is_found_by_any_name_that_the_viewer_may_see(site):
    room, newcomer = Room(site, history="joined"), "@latecomer:test"
    room.say(ADA, "Which port is it?", name="Countess")
    room.join(newcomer)
    room.set_moderators(MOD, newcomer)
    room.say(ADA, "Which host is it?", name="Ben's Sister")
    room.say(BEN, "Which file is it?")
    room.redact(room.say(CY, "Which key is it?", name="Count Erased"))
    for viewer, person, threads, suggested in (
        (MOD, "count", [2, 1], ["Countess"]),
        (newcomer, "count", [], []),
        (newcomer, "be", [3, 2], ["Ben", "Ben&#39;s Sister"]),
        (newcomer, "ben", [3], ["Ben", "Ben&#39;s Sister"]),
    ):
        page = site.client(viewer).get(f"{room.path}/threads", person=person)
        assert (page.threads, re.findall('<option value="(.*?)"', page.text)) == (threads, suggested)


def test_threads_are_nearby_across_the_gaps_that_an_import_leaves(site, room, moderator):
    for number in range(3):
        room.say(ADA, f"What about topic {number}?")
        site.write(
            lambda c: rooms.change(c, room.id, next_position=rooms.lock(c, room.id).next_position + 500)
        )
    page = moderator.get(f"{room.path}/threads/3").text
    assert re.findall(r'name="target" value="(\d+)"', page) == ["2", "1"] * 2


def test_an_isolated_thread_has_pages_of_its_own(room, chat, moderator, monkeypatch):
    monkeypatch.setattr(pages, "MESSAGES_A_PAGE", 2)
    room.say(CY, "Something else"), room.say(CY, "And more")
    positions = [each.position for each in room.view(1).messages]
    address, seen = f"{room.path}/braid?thread=1", []
    while address:
        page = moderator.get(html.unescape(address)).text
        seen = [int(each) for each in re.findall(r'id="m(\d+)"', page)] + seen
        address = next(iter(re.findall('rel="prev" href="(.*?)"', page)), None)
    assert sorted(set(seen)) == positions and 'id="isolated"' in page and 'rel="next"' in page


def test_a_long_thread_has_pages_and_links_between_them(room, chat, moderator, monkeypatch):
    monkeypatch.setattr(pages, "MESSAGES_A_PAGE", 2)
    at = {each.message.id: each.position for each in room.stored()}
    last = moderator.get(f"{room.path}/threads/1", at=at[chat.thanks]).text
    assert "Page 3 of 3" in last and f'?page=1#m{at[chat.answer]}"' in last


def test_the_api_gives_messages_with_their_links_and_sentences(room, chat, moderator):
    found = moderator.every(f"{room.api}/threads/1/messages", "messages", limit=2)
    assert [each["id"] for each in found] == room.grouping()[1]
    answer = found[1]
    assert (answer["parent"], answer["origin"], answer["name"]) == (chat.question, "reply", "Ben")
    assert answer["kind"] == "text"
    assert answer["url"].startswith("https://matrix.to/#/!")
    assert [sentence["text"] for sentence in answer["sentences"]] == [answer["text"]]
    assert room.id in [each["id"] for each in moderator.every("/api/v1/rooms", "rooms", limit=20)]


@pytest.mark.parametrize(
    ("confidence", "state", "label"),
    [(0.6, "Possibly answered", "Possible answer from"), (0.9, "Answered", "Answered by")],
)
def test_a_guess_is_called_a_guess(site, room, moderator, monkeypatch, confidence, state, label):
    question = room.say(ADA, "Which port does it use?")
    answer = room.say(BEN, "It listens on 8080.", question)
    analysis = Analysis(State.ANSWERED, False, question, ((answer,),), confidence)
    monkeypatch.setattr(site.services.analyser, "analyse", lambda *_: analysis)
    for page in ("threads", "threads/1"):
        html = moderator.get(f"{room.path}/{page}").text
        assert f">{state}</span>" in html and label in html
        assert ("Answered by" in html) == (confidence > 0.8)
    thread = moderator.get(f"{room.api}/threads/1").json
    assert (thread["answers"], thread["answer_confidence"]) == ([answer], confidence)


def test_the_api_corrects_lists_and_undoes(room, chat, moderator):
    split = moderator.post(f"{room.api}/threads/1/split", messages=[chat.aside, chat.retort]).json
    assert (split["action"], split["target"], split["moved"], split["via"]) == ("split", 3, 2, "api")
    assert moderator.get(f"{room.api}/threads/3").json["seen"] == split["id"]
    assert (
        moderator.post(f"{room.api}/threads/3/rename", title="Nightly\x00")
        .json["title"]
        .startswith("Nightly")
    )
    assert (
        moderator.post(f"{room.api}/corrections/{split['id']}/undo").json["undone"]["user"] == split["user"]
    )
    assert moderator.listed(f"{room.api}/corrections", "corrections", "action") == ["rename", "split"]
    assert moderator.get(f"{room.api}/threads/3").json["thread"] == 1


def test_the_fingerprint_changes_with_all_that_a_page_shows(room, chat, moderator):
    post, seen = room.summarise(1), set()
    for change in (
        lambda: None,
        lambda: room.say(ADA, "More", chat.other),
        lambda: room.rate(post, 5),
        lambda: room.correct("confirm", 1),
        lambda: room.redact(chat.aside),
    ):
        change()
        fingerprint = moderator.get(f"{room.path}/fingerprint").text
        assert (
            fingerprint not in seen
            and f'data-fingerprint="{fingerprint}"' in moderator.get(f"{room.path}/braid").text
        )
        seen.add(fingerprint)


def test_bad_input_is_refused_with_its_cause(march, moderator):
    for query in (
        {"state": "open"},
        {"since": "yesterday"},
        {"limit": 201},
        {"cursor": "x"},
        {"q": "x" * 501},
    ):
        answer = moderator.get(f"{march.api}/threads", **query)
        assert answer.status == 400 and answer.json["error"].startswith(next(iter(query)))
    for body, status, cause in (
        ("{", 400, "The body"),
        ("[" * 100_000, 400, "The body"),
        ('{"target": "2"}', 400, "target"),
        ('{"taget": 2}', 400, "taget"),
        ("", 400, "target"),
        (" " * (LARGEST_BODY + 1), 413, "bytes"),
    ):
        answer = moderator.request("POST", f"{march.api}/threads/1/merge", body)
        assert answer.status == status and cause in answer.json["error"]


def test_an_outage_is_said_plainly(site, march, moderator, monkeypatch):
    def down():
        raise Unavailable("Cannot use the database at a secret address.")

    monkeypatch.setattr(site.services.database, "read", down)
    answer = moderator.get(f"{march.path}/threads")
    assert answer.status == 503 and "secret" not in answer.text


@pytest.fixture(scope="module")
def played_with(site):
    room = Room(site)
    Chat.said_in(room)
    room.rate(room.summarise(1), 2)
    return room, site.client()


ODD = st.text(max_size=12) | st.sampled_from(
    ["0", "1", "²", "9" * 18, "9" * 400, "0001-01-01", "9999-12-31", "0_" + "9" * 18, "1.5_3", "all", "a\x00"]
)
NAMES = ["q", "person", "since", "until", "date", "days", "thread", "done"]
NAMES += ["cursor", "before", "after", "page", "at", "limit"]
LISTS = ["threads", "threads/1", "braid", "unanswered", "review", "corrections", "satisfaction"]
LISTS += ["messages", "ratings"]


@settings(max_examples=60)
@given(
    page=st.sampled_from(LISTS), query=st.dictionaries(st.sampled_from(NAMES), ODD, min_size=1, max_size=2)
)
def test_no_query_makes_a_fault(played_with, page, query):
    room, client = played_with
    for base in (room.path, room.api):
        assert client.get(f"{base}/{page}", **query).status in (200, 400, 404)


@settings(max_examples=30)
@given(
    action=st.sampled_from(["move", "split", "merge", "rename", "answer"]),
    fields=st.dictionaries(
        st.sampled_from(["messages", "message", "target", "title", "seen"]),
        ODD | st.integers() | st.lists(ODD, max_size=2),
    ),
)
def test_no_body_makes_a_fault(played_with, action, fields):
    room, client = played_with
    assert client.post(f"{room.path}/threads/1/{action}", **fields).status < 500
    assert client.request("POST", f"{room.api}/threads/1/{action}", json.dumps(fields)).status < 500


@pytest.mark.parametrize("limit", [10_000, 3])
def test_a_page_that_was_shown_before_follows_every_change(site, room, chat, moderator, monkeypatch, limit):
    monkeypatch.setattr(views, "CACHED_MESSAGES", limit)
    for change in (
        lambda: None,
        lambda: room.say(BEN, "You are welcome.", chat.thanks),
        lambda: room.edit(ADA, chat.question, "How do I reach the host?"),
        lambda: room.correct("rename", 1, "Networking"),
        lambda: room.correct("move", 2, [chat.reply], 1),
        lambda: room.redact(chat.answer),
    ):
        change()
        shown, view = moderator.get(f"{room.api}/threads/1/messages").json["messages"], room.view(1)
        assert [each["text"] for each in shown] == [each.message.text for each in view.messages]
        assert moderator.get(f"{room.api}/threads").json["threads"][0]["title"] == view.summary.title
