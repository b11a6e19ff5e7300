"""The FAQ, related threads, and what a search tells of its matches."""

import pytest

from bot.threads.refresh import Refresher
from storage import search
from tests.bot.web.site import ADA, BEN, CY, MOD, Room

ANSWER = "Run git commit --amend and edit the <b>message</b>."


@pytest.fixture(scope="module")
def helpful(site):
    room = Room(site, "Help", history="joined")
    room.say(ADA, "How do I change the message of my last git commit?")
    asked = room.say(BEN, "How can I edit my last commit message in git?")
    room.correct("answer", 2, room.say(CY, ANSWER, asked))
    room.join("@late:test")
    room.set_moderators(MOD, "@late:test")
    room.say(CY, "Is there a way to reword the last git commit message?")
    for _ in range(2):
        room.say(ADA, "Which keyboard do you recommend?")
    while site.read(search.unindexed, room.id):
        site._run(Refresher(site.services).step())
    return room


def test_the_faq_lists_what_different_people_asked_with_its_best_answer(helpful, moderator):
    [entry] = moderator.get(f"{helpful.api}/faq").json["questions"]
    assert (entry["thread"], entry["times_asked"], sorted(entry["asked_in"])) == (2, 3, [1, 2, 3])
    page = moderator.get(f"{helpful.path}/faq")
    assert page.threads == [2] and "Asked 3 times" in page.text and "&lt;b&gt;message" in page.text


def test_a_thread_lists_those_that_are_related(helpful, moderator):
    related = moderator.get(f"{helpful.api}/threads/3/related").json["threads"]
    assert sorted(each["thread"] for each in related) == [1, 2]
    assert (
        f'{helpful.path}/threads/2"'
        in moderator.get(f"{helpful.path}/threads/3").text.split('id="related"')[1]
    )


def test_hidden_threads_count_for_neither(helpful, site):
    late = site.client("@late:test")
    assert late.get(f"{helpful.api}/faq").json == {"questions": []}
    assert late.get(f"{helpful.api}/threads/3/related").json == {"threads": []}


def test_a_search_gives_each_match_with_its_answer_and_says_if_it_is_weak(helpful, moderator):
    found = moderator.get(f"{helpful.api}/threads", q="amend").json["threads"][0]["match"]
    assert found["answer"]["text"] == ANSWER and not found["weak"]
    assert "Weak match" in moderator.get(f"{helpful.path}/threads", q="keyboard layout broken").text


def test_questions_that_share_only_a_topic_are_no_group(site, moderator):
    room = Room(site, "Loose")
    room.say(ADA, "How do I delete a branch in git that I have already pushed?")
    room.say(BEN, "Why does git refuse to push my new branch?")
    room.say(CY, "How can I see which branch of my git repository has a commit?")
    assert moderator.get(f"{room.api}/faq").json["questions"] == []
    room.correct("pin", 2)
    assert moderator.get(f"{room.path}/faq").threads == [2]
