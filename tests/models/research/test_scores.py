import os
import random
from pathlib import Path

import pytest

from bot.history.readers import read_log
from models.message import Message
from models.research.evaluation.baselines import PAUSE_LENGTH, PREVIOUS, SPEAKER_SHIFT, TURN_WINDOWS, tune
from models.research.evaluation.placements import calibration_error, judge, placement_scores
from models.research.evaluation.scores import Decision, Scores
from models.research.labels.threads import LabelledLog, read_labelled


def log_of(threads, times=None, senders=None, **more):
    """A message for each letter, which is its true thread. A dot has no label."""
    messages = [
        Message(str(n), times[n] if times else n, senders[n] if senders else "ada", "hm")
        for n in range(len(threads))
    ]
    return LabelledLog("room", messages, {str(n): t for n, t in enumerate(threads) if t != "."}, **more)


def guessed(threads):
    return {str(n): Decision(thread, None) for n, thread in enumerate(threads)}


def test_links_count_every_true_parent_and_a_missing_line_stands_alone():
    links = {"0": {"0"}, "1": {"0"}, "2": {"0", "1"}, "3": {"3"}}
    said = {"0": Decision(1, None), "1": Decision(2, None), "2": Decision(2, "1")}
    values = Scores([log_of("aaab", links=links)], [said]).values
    assert (values["link_p"], values["link_r"], values["link_f"]) == pytest.approx((3 / 4, 3 / 5, 6 / 9))


def test_threads_of_different_logs_never_meet():
    assert Scores([log_of("aa"), log_of("aa")], [guessed("xx"), guessed("xy")]).values["exact_r"] == 0.5


def test_samples_are_averaged_in_each_room_and_then_rooms():
    two = log_of("aabb", samples={"0": "s", "1": "s", "2": "t", "3": "t"})
    one = log_of("aa", samples={"0": "s", "1": "s"})
    values = Scores([two, one], [guessed("xxxy"), guessed("xx")]).values
    assert values["shen_f"] == pytest.approx(((1 + 2 / 3) / 2 + 1) / 2)
    assert values["f1"] == pytest.approx((2 / 5 + 1) / 2)


def noisy(pairs, seed):
    """Threads of two messages, of which a guess gets 70% right."""
    chance = random.Random(seed)
    true = [str(n) for n in range(pairs) for _ in range(2)]
    guess = [(n, half * (chance.random() > 0.7)) for n in range(pairs) for half in range(2)]
    return Scores([log_of(true)], [guessed(guess)])


def test_intervals_are_as_wide_as_sampling_error_and_repeat():
    scores = noisy(1000, seed=1)
    low, high = scores.intervals()["exact_r"]
    assert low < scores.values["exact_r"] < high
    assert high - low == pytest.approx(2 * 1.96 * (0.7 * 0.3 / 1000) ** 0.5, rel=0.25)
    assert scores.intervals() == scores.intervals()


def test_a_tiny_set_has_no_intervals():
    assert noisy(10, seed=1).intervals() == {}


def test_baselines_cut_where_they_should():
    messages = log_of("aaaa", times=[0, 10, 100, 110], senders="ppqp").messages
    assert PREVIOUS.runs(messages, 0) == [0, 0, 0, 0]
    assert SPEAKER_SHIFT.runs(messages, 0) == [0, 0, 1, 2]
    assert TURN_WINDOWS.runs(messages, 3) == [0, 0, 0, 1]
    assert [decision.parent for decision in PAUSE_LENGTH.decide(messages, 10).values()] == [
        None,
        "0",
        None,
        "2",
    ]
    assert PAUSE_LENGTH.runs([], 10) == []


def test_tuning_finds_the_setting_that_fits():
    log = log_of("aaabbbccc", times=[0, 500, 1000, 1800, 2300, 2800, 3600, 4100, 4600])
    assert PAUSE_LENGTH.title(tune(PAUSE_LENGTH, [log])) == "Pause Length (600 s)"
    assert TURN_WINDOWS.title(tune(TURN_WINDOWS, [log])) == "Turn Windows (3 turns)"


def test_calibration_error_weighs_each_bin_by_its_size():
    confidences, right = [0.95, 0.95, 1.0, 1.0, 0.25], [True, True, True, False, True]
    assert calibration_error(confidences, right) == pytest.approx((0.9 + 0.75) / 5)


def test_what_counts_as_a_right_placement():
    parents = {"1": "0", "2": None, "3": "1", "4": "3", "5": None, "6": "0"}
    said = {id_: Decision(0, parent, 0.5) for id_, parent in parents.items()}
    verdicts = {each.id: each.right for each in judge(log_of(".ababab"), said)}
    assert verdicts == {"2": True, "3": True, "4": False, "5": False, "6": False}


@pytest.mark.parametrize(("between", "far"), [(48, 0), (49, 1)])
def test_far_links_start_after_49_messages(between, far):
    log = log_of("a" + "." * between + "a")
    scores = placement_scores([log], [{str(between + 1): Decision(1, "0")}])
    assert (scores.far, scores.far_found, scores.calibration_error) == (far, far, None)


@pytest.mark.skipif("UNBRAID_DATA" not in os.environ, reason="needs the corpora")
@pytest.mark.parametrize(
    ("folder", "seconds", "expected"),
    [
        (
            "ubuntu/dev",
            0,
            {
                "vi": 70.4,
                "ari": 17.5,
                "one_to_one": 37.4,
                "exact_f": 0.3,
                "shen_f": 42.8,
                "dld": 56.2,
                "link_f": 28.0,
            },
        ),
        ("gitter", 5400, {"nmi": 84.8, "ari": 79.1, "shen_f": 90.0, "f1": 59.6, "dld": 82.4}),
        (
            "zulip",
            14400,
            {"vi": 90.3, "ari": 70.5, "one_to_one": 69.6, "exact_f": 19.5, "shen_f": 74.7, "dld": 61.8},
        ),
    ],
)
def test_the_pause_rule_gets_the_figures_that_an_independent_scorer_gave(folder, seconds, expected):
    logs = read_labelled(Path(os.environ["UNBRAID_DATA"], folder), read_log)
    values = Scores(logs, [PAUSE_LENGTH.decide(log.messages, seconds) for log in logs]).values
    assert {name: round(100 * values[name], 1) for name in expected} == expected
