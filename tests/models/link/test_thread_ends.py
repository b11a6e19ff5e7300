"""Invented chats in which one conversation ends and the same people begin another."""

from collections import Counter
from itertools import product

import numpy as np
import pytest

from models.link.linker import Linker
from models.link.new_questions import start_odds
from models.threader import thread_log
from tests.models.link.chats import written

SOLVED = [
    (
        "How do I undo my last git commit without losing the changes?",
        "git reset --soft HEAD~1 keeps them staged",
        "That worked, thank you!",
    ),
    (
        "My nginx returns 502 for every request since this morning, any idea why?",
        "A 502 means that the upstream is down. Check that your app is running.",
        "thanks, the app had crashed",
    ),
    (
        "Is there a way to make pytest stop at the first failure?",
        "Pass -x on the command line",
        "perfect, thanks",
    ),
]
NEW_QUESTIONS = [
    "Does anyone know how to center a div vertically with flexbox?",
    "How can I export a postgres table to a CSV file?",
    "Is there a way to rotate the keys of a wireguard tunnel without dropping its peers?",
    "What is the best library for parsing YAML in Java?",
    "how do I rename a column in pandas?",
    "Which port does redis listen on by default?",
    "next question: can eslint sort imports?",
    "I am trying to mount an NTFS drive on my laptop but it always comes up read-only",
]
FOLLOW_UPS = [
    "Does that also work on Windows?",
    "Hmm, it happened again. Did I miss a step?",
    "Why does that work, though?",
    "I would never have found that",
]


def joins(model, solved, gap, text):
    question, answer, thanks = solved
    lines = f"- +0 priya: {question}", f"- +150 olga: {answer}", f"- +70 priya: {thanks}"
    first, *_, last = thread_log(model, written("\n".join([*lines, f"- +{gap} priya: {text}"]))[0])
    return last.thread == first.thread


@pytest.mark.parametrize("gap", [30, 120, 600, 3600])
def test_a_new_question_after_thanks_starts_a_thread(model, gap):
    joined = [case for case in product(SOLVED, NEW_QUESTIONS) if joins(model, case[0], gap, case[1])]
    assert len(joined) <= 1, joined


@pytest.mark.parametrize("gap", [30, 120, 600])
def test_a_follow_up_after_thanks_stays_in_its_thread(model, gap):
    left = [case for case in product(SOLVED, FOLLOW_UPS) if not joins(model, case[0], gap, case[1])]
    assert len(left) <= 1, left


def test_a_long_chat_among_regulars_does_not_swallow_their_questions(model):
    """The same three people go from subject to subject without a pause."""
    subjects = [
        ("how do you rebase a branch onto staging?", "git rebase staging, then force push the branch"),
        ("is the travis build failing for you too?", "the build has been red since the linter update"),
        ("which editor do you use for javascript?", "sublime, with the eslint plugin"),
        ("where does the wiki keep its images?", "in the assets folder of the wiki repo"),
        ("what is the mongo command to drop a collection?", "call drop on the collection in the shell"),
        ("has the meetup video been published?", "it went up on youtube last night"),
        ("what font does the landing page use?", "lato, from google fonts"),
        ("who reviews changes to the translations?", "the language leads, once a week"),
        ("how do you debug a gulp task?", "run gulp with the verbose flag"),
        ("is heroku still free for small apps?", "only if the dyno sleeps at night"),
        ("can bootstrap modals be nested?", "not officially, the backdrop breaks"),
        ("what is the difference between let and var?", "let is scoped to its block"),
        ("where are the oauth secrets configured?", "in the env file, never in git"),
        ("does anyone have a good regex tutorial?", "regexone is short and interactive"),
        ("why are arrow functions not hoisted?", "they are expressions assigned to variables"),
        ("which node version do the servers run?", "the current long-term release"),
        ("how big can an avatar upload be?", "two megabytes at most"),
        ("when is the next livestream?", "on thursday at noon"),
    ]
    banter = [
        "ah nice",
        "I keep forgetting that",
        "haha, same here",
        "it took me weeks",
        "good to know",
        "yep",
    ]
    people, lines = ["priya", "olga", "kenji"], []
    for turn, subject in enumerate(subjects):
        texts = (*subject, *banter, *banter[:2])
        lines += [f"- +25 {people[(turn + at) % 3]}: {text}" for at, text in enumerate(texts)]
    threads = [placed.thread for placed in thread_log(model, written("\n".join(lines))[0])]
    questions, answers = threads[::10], threads[1::10]
    assert answers == questions
    assert max(Counter(questions).values()) <= 5
    assert len(set(threads)) <= len(subjects)


def odds_of_the_last(model, lines):
    """With all earlier messages in one thread."""
    *earlier, last = written("\n".join(lines))[0]
    linker = Linker(model.encoder, model.network)

    def receive(message):
        return linker.receive(message, model.negotiator.read(message.text).probabilities)

    for parent, message in zip([None, *earlier], earlier, strict=False):
        linker.append(receive(message), 1, parent and parent.id)
    features = linker.features(receive(last))
    return start_odds(features, np.ones(len(features.rows), np.float32))


@pytest.mark.parametrize(
    ("before", "line", "raised"),
    [
        ("thanks!", "priya: How do I rename a branch?", True),
        ("thanks!", "priya: 如何重命名分支？", True),
        ("thanks!", "priya: Does that work on Windows?", False),
        ("thanks!", "priya: olga: how do I rename a branch?", False),
        ("thanks!", "priya: you saved my day", False),
        ("thanks!", "kenji: How do I rename a branch? Thanks!", False),
        ("it still fails", "priya: How do I rename a branch?", False),
    ],
)
def test_only_a_self_contained_question_after_ones_own_thanks_gets_better_odds(model, before, line, raised):
    lines = ["- +0 priya: Why does my push fail?", "- +60 olga: Pull first", f"- +60 priya: {before}"]
    assert odds_of_the_last(model, [*lines, f"- +60 {line}"]) == (3 if raised else 1)


def test_the_odds_grow_with_a_threads_recent_size_and_not_with_its_age(model):
    def odds(count, gap):
        lines = [f"- +{gap} {('olga', 'kenji')[turn % 2]}: remark number {turn}" for turn in range(count)]
        return odds_of_the_last(model, [*lines, "- +30 olga: How do I rename a branch?"])

    assert 1 == odds(30, 20) == odds(150, 3600) < odds(70, 20) < 100 < odds(150, 20)
