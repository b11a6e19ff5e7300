"""Ratings, their intervals, the bad cases, Table 4 and the CSV."""

import csv
import io
import math
import random
import time
from collections import Counter

import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from bot.threads.statistics import FEWEST_REVIEWS
from models.measures.deviation import deviations, measures_of
from models.measures.satisfaction import bad_case_in, mean_rating, share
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
    ],
)
def test_a_reason_names_a_bad_case_in_plain_words(reason, case):
    assert bad_case_in(reason) == case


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
    room.rate(new, 5)
    for thumb in (1, 1, 0):
        room.rate(new, thumb, scale=Scale.USEFUL)
    found = moderator.get(f"{room.api}/satisfaction").json
    assert found["values"] == {"1": 0, "2": 1, "3": 1, "4": 0, "5": 1}
    assert (found["grouping"]["value"], found["useful"]["value"]) == (3.3333, 0.6667)
    assert [step["grouping"] and step["grouping"]["value"] for step in found["over_time"][-3:]] == [
        2.5,
        None,
        5,
    ]
    assert [(model, mean["size"]) for model, mean in found["by_model"].items()] == [("new", 1), ("old", 2)]
    assert (found["low_ratings"], found["bad_cases"]["mixed"]["value"]) == (2, 1)
    ever = moderator.get(f"{room.api}/satisfaction", days="all").json
    assert sum(step["grouping"]["size"] for step in ever["over_time"] if step["grouping"]) == 4
    page = moderator.get(f"{room.path}/satisfaction").text
    assert "3.33" in page and "too few ratings" in page and "biased sample" in page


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
        found = site.read(lambda connection: satisfaction.reviews(connection, room.id, OPERATOR, 0, 10))
        return [(value, *({ids[at] for at in part} for part in parts)) for value, *parts in found]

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


def test_table_four_appears_with_enough_reviewed_ratings(room, chat, moderator):
    first, second = room.summarise(1), room.summarise(2)
    for count in range(FEWEST_REVIEWS):
        room.rate(*((first, 2) if count % 2 else (second, 5)))
    room.correct("split", 1, [chat.aside, chat.retort])
    assert moderator.get(f"{room.api}/satisfaction").json["deviations"] == []
    room.correct("confirm", 2)
    f1 = moderator.get(f"{room.api}/satisfaction").json["deviations"][3]
    assert (f1["measure"], f1["mae"], f1["pearson"]) == ("F1", 0.125, pytest.approx(1))
    assert "Paired t p" in moderator.get(f"{room.path}/satisfaction").text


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
        "a;-2": "a;'-2",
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
