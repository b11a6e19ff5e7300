"""Invented chats in which one conversation ends and the same people begin another."""

from itertools import product

import pytest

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
    """Whether the text lies in the solved thread once the room has gone on."""
    question, answer, thanks = solved
    lines = (
        f"- +0 priya: {question}",
        f"- +150 olga: {answer}",
        f"- +70 priya: {thanks}",
        f"- +{gap} priya: {text}",
    )
    later = (
        "- +200 kenji: priya: the docs have a section on it",
        "- +60 priya: thanks",
        "- +90000 lena: Good morning",
    )
    placed = list(thread_log(model, written("\n".join([*lines, *later]))[0]))
    return placed[3].thread == placed[0].thread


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
    assert len(subjects) / 2 < len(set(threads[::10])) <= len(set(threads)) <= len(subjects)
