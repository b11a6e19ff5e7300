"""Ratings, their intervals, the bad cases, Table 4 and the CSV."""

import csv
import io
import math
import random
import time
from collections import Counter

import pytest
from playwright.sync_api import expect
from scipy import stats
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from bot.threads.statistics import FEWEST_THREADS
from models.measures.deviation import closest, deviations, measures_of
from models.measures.satisfaction import bad_case_in, fault_in, mean_rating, share
from storage import satisfaction
from storage.ratings import Scale
from storage.visibility import OPERATOR
from tests.bot.web.site import ADA, BEN, CY, Room

DAY = 86_400


@pytest.mark.parametrize(
    ("reason", "case"),
    [
        ("mixed", "mixed"),
        ("Two topics in one", "mixed"),
        ("MT", "mixed"),
        ("replies, and some context", "replies"),
        ("my follow-up is missing", "replies"),
        ("it missed Ben's answer", "replies"),
        ("it left out my answer", "replies"),
        ("a related message is elsewhere", "context"),
        ("I was talking to Cy", "people"),
        ("people", "people"),
        ("too many people", None),
        ("the answer is missing and topics are mixed", None),
        ("", None),
        ("not mixed, just slow", None),
        ("people keep asking this", None),
        ("the topics aren't mixed up", None),
        ("no replies are missing", None),
        ("context was fine", None),
        ("replies were slow", None),
        ("mixed feelings", None),
        ("no context", "context"),
        ("slow, and two topics are mixed", "mixed"),
    ],
)
def test_a_reason_names_a_bad_case_in_plain_words(reason, case):
    assert bad_case_in(reason) == case


@pytest.mark.parametrize(
    ("reason", "fault"),
    [
        ("wrong answer", "answer"),
        ("That's not the answer!", "answer"),
        ("title", "title"),
        ("the title is misleading", "title"),
        ("bad grouping", "grouping"),
        ("the answer is not wrong", None),
        ("nice title", None),
        ("the answer is missing", None),
    ],
)
def test_a_reason_names_the_faulty_part_in_plain_words(reason, fault):
    assert fault_in(reason) == fault


@pytest.mark.parametrize("size", [2, 5, 30, 300])
@pytest.mark.parametrize("weights", [(1, 1, 1, 1, 1), (1, 1, 2, 6, 20), (5, 0, 0, 0, 5)])
def test_the_interval_of_a_mean_covers_the_truth(size, weights):
    chance, truth = (
        random.Random(1),
        sum(value * weight for value, weight in enumerate(weights, 1)) / sum(weights),
    )
    means = [mean_rating(Counter(chance.choices(range(1, 6), weights, k=size))) for _ in range(500)]
    assert sum(mean.low <= truth <= mean.high for mean in means) >= 0.92 * len(means)
    assert size < 300 or all(mean.high - mean.low < 0.5 for mean in means)


def test_a_share_has_wilsons_interval():
    assert share(3, 11)[1:3] == pytest.approx(stats.binomtest(3, 11).proportion_ci(method="wilson"), abs=1e-4)
    assert share(0, 0) is mean_rating({}) is None


def test_the_measures_of_a_pair_follow_the_paper():
    ratio = 1 - 3 / 9
    true, guess = [1, 1, 1, 0, 1, 1] + [0] * 50, [1, 1, 1, 1, 0, 0] + [0] * 50
    clustering = normalized_mutual_info_score(true, guess), adjusted_rand_score(true, guess)
    expected = *clustering, ratio, 0, 0.8 * ratio + 0.2 / (1 + math.exp(3 - 5))
    assert measures_of({1, 2, 3, 4}, {1, 2, 3, 5, 6}) == pytest.approx(expected)
    assert measures_of({1}, {1})[:4] == (1, 1, 1, 1)


def test_table_four_holds_each_measure_against_the_scaled_rating():
    same, other = ({1, 2}, {1, 2}), ({1, 2}, {1})
    rows = {row.measure: row for row in deviations([(5, *same), (4, *same), (2, *other), (3, *other)])}
    f1, scaled = [1, 1, 0, 0], [1, 0.75, 0.25, 0.5]
    tests = (test(f1, scaled).pvalue for test in (stats.ttest_ind, stats.ttest_rel, stats.f_oneway))
    assert list(rows) == ["NMI", "ARI", "Shen-F", "F1", "DLD"]
    assert rows["F1"][1:] == pytest.approx((0.5, math.sqrt(0.375 / 4), 0.25, 2 / math.sqrt(5), *tests))
    assert deviations([(5, *same)] * 3)[3][1:] == (1, 0, 0, None, None, None, None)


def test_ratings_are_counted_by_day_and_model_and_thumbs_apart(room, chat, moderator):
    old, new, now = room.summarise(1, "old"), room.summarise(1, "new"), time.time()
    room.rate(old, 1, at=now - 100 * DAY)
    room.rate(old, 2, "mixed", "mixed", at=now - 2 * DAY)
    room.rate(old, 3, at=now - 2 * DAY)
    room.rate(new, 5, at=now)
    for thumb in (1, 1, 0):
        room.rate(new, thumb, scale=Scale.USEFUL)
    found = moderator.get(f"{room.api}/satisfaction").json
    assert found["values"] == {"1": 0, "2": 1, "3": 1, "4": 0, "5": 1}
    assert (found["grouping"]["value"], found["useful"]["value"]) == (3.3333, 0.6667)
    means = [step["grouping"] and step["grouping"]["value"] for step in found["over_time"]]
    assert [2.5, None, 5] in (means[-3:], means[-4:-1])  # A new day may have begun since `now`.
    assert [(model, mean["size"]) for model, mean in found["by_model"].items()] == [("new", 1), ("old", 2)]
    assert (found["low_ratings"], found["bad_cases"]["mixed"]["value"]) == (2, 1)
    ever = moderator.get(f"{room.api}/satisfaction", days="all").json
    assert sum(step["grouping"]["size"] for step in ever["over_time"] if step["grouping"]) == 4
    page = moderator.get(f"{room.path}/satisfaction").text
    assert "3.33" in page and "too early to say" in page and "biased sample" in page


def test_a_fault_is_shown_in_the_page_and_the_api(room, chat, moderator):
    room.rate(room.summarise(1), 0, case="title", scale=Scale.USEFUL)
    assert "The title is wrong" in moderator.get(f"{room.path}/satisfaction").text
    [rating] = moderator.get(f"{room.api}/ratings").json["ratings"]
    assert (rating["fault"], rating["counted"]) == ("title", True)


def test_a_name_cannot_reorder_the_table_of_those_who_answer(room, chat, moderator):
    question = room.say(ADA, "Which version is it?")
    for _ in range(10):
        room.say(BEN, "It is version 2, and it runs on Debian.", question, name="\u2069\u202eBenno")
    page = moderator.get(f"{room.path}/satisfaction").text
    assert "Benno" in page and "\u202e" not in page and "\u2069" not in page


def test_ratings_given_in_the_same_instant_survive_paging(room, chat, moderator):
    post = room.summarise(1)
    for value, moment in ((1, 1e9), (2, 1.1e9 + 0.123), (3, 1.1e9 + 0.123), (4, 1.1e9 + 0.123), (5, 1.2e9)):
        room.rate(post, value, at=moment)
    for limit in (1, 2, 4, 5):
        found = moderator.every(f"{room.api}/ratings", "ratings", limit=limit)
        assert sorted(each["value"] for each in found) == [1, 2, 3, 4, 5]


def test_what_was_rated_is_compared_with_its_corrected_thread_as_it_stood_then(site, room, chat):
    def reviews():
        ids = {each.position: each.message.id for each in room.stored()}
        found = site.read(satisfaction.reviews, room.id, OPERATOR, 0, 10)
        return [(value, *({ids[at] for at in part} for part in parts)) for _, value, *parts in found]

    room.correct("confirm", 1)
    rated = set(room.grouping()[1])
    room.rate(room.summarise(1), 2)
    room.say(BEN, "You are welcome.", chat.thanks)
    room.correct("undo", room.correct("split", 1, [chat.aside], by=CY).id)
    assert reviews() == []
    moved = room.correct("move", 1, [chat.question, chat.answer, chat.thanks], 2)
    assert reviews() == [(2, rated, {chat.question, chat.answer, chat.thanks, chat.other, chat.reply})]
    room.correct("undo", moved.id)
    assert reviews() == []


def test_messages_written_after_a_summary_are_not_its_mistakes(site, room, chat):
    post = room.summarise(1)
    for number in range(4):
        room.say(BEN, f"One more thing, number {number}.", chat.thanks)
    room.rate(post, 5)
    room.correct("confirm", 1)
    [review] = site.read(satisfaction.reviews, room.id, OPERATOR, 0, 10)
    assert review.rated == review.corrected


def test_the_closest_measure_is_named_only_if_it_follows_the_ratings():
    same, half, little = ({1, 2}, {1, 2}), ({1, 2}, {1}), ({*range(9)}, {1})
    assert closest(deviations([(5, *same)] * 12), 12) == []
    assert closest(deviations([(1, *same), (5, *half)] * 6), 12) == []
    assert closest(deviations([(5, *same), (1, *half)] * 6), 12) == ["F1"]
    weak = deviations([(5, *same), (1, *little)] * 4 + [(1, *same), (5, *little)] * 2)
    assert closest(weak, 12) == [] and closest(weak, 100)


def test_the_measures_wait_for_enough_threads_and_the_page_names_the_best(new_site, open_console):
    site = new_site()
    room = Room(site)

    def review(value):
        aside = room.say(BEN, "Lunch is at noon.", room.say(ADA, "How do I rotate the logs?"))
        number = room.stored()[-1].thread
        post = room.summarise(number)
        room.rate(post, value)
        room.correct("confirm", number) if value == 5 else room.correct("split", number, [aside])
        return post

    post = review(5)
    for _ in range(FEWEST_THREADS):
        room.rate(post, 5)
    page = open_console(site.link())
    page.get_by_role("link", name="Satisfaction").click()
    expect(page.locator("#verdict")).to_contain_text("this period has 1.")
    for count in range(1, FEWEST_THREADS):
        review(1 if count % 2 else 5)
    room.rate(post, 0, case="title", scale=Scale.USEFUL)
    page.reload()
    expect(page.locator("#verdict")).to_contain_text("F1 tracks the ratings best.")
    expect(page.locator("#agreement .best th")).to_have_text(["F1"])
    expect(page.locator("#agreement dd")).to_have_count(8)
    expect(page.locator("#faults .figure")).to_have_text(["0", "1", "0"])


def test_answers_are_counted_and_timed(room, moderator):
    start = time.time() - DAY
    for number, wait in enumerate((60, 600, 6000), 1):
        question = room.say(ADA, "How do I install the package?", at=start)
        room.correct(
            "answer", number, room.say(BEN, "You can install it with pip.", question, at=start + wait)
        )
    room.correct("reopen", 3)
    found = moderator.get(f"{room.api}/satisfaction").json
    assert (found["answered"]["value"], found["answered"]["size"], found["median_wait"]) == (0.6667, 3, 330)
    moves = Counter(s.move for each in room.stored() if each.user == BEN for s in each.threaded.sentences)
    expected = {"sender": BEN, "gives": moves["K1"], "asks": moves["K2"], "authoritativeness": 1}
    assert expected.items() <= found["people"][0].items()


def test_the_csv_holds_no_formula_and_no_rater(site, moderator):
    room = Room(site, "=Room")
    room.say(ADA, "Hello")
    post = room.summarise(1)
    reasons = {
        "=1+1": "'=1+1",
        " @SUM(A1)": "' @SUM(A1)",
        "good; -1 for the title; @ada agrees": "good; -1 for the title; @ada agrees",
        "a;=1+1": "a；=1+1",
        "a; -cmd|x!A0": "a； -cmd|x!A0",
        '"né", oui': '"né", oui',
        "＝1": "'＝1",
    }
    for reason in reasons:
        room.rate(post, 2, reason)
    text = moderator.get(f"{room.path}/ratings.csv").text
    rows = list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))
    assert [row["reason"] for row in rows] == list(reasons.values())
    assert (rows[0]["room"], rows[0]["value"]) == ("'=Room", "2") and "rater" not in text
    assert text == moderator.get(f"{room.api}/ratings.csv").text
