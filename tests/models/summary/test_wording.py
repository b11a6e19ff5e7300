"""The analyses here are given, so no network runs. All chat is invented."""

import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.message import Addressee
from models.summary import Analysis, State, summarise
from models.summary.markup import URL
from models.summary.passages import passages_of
from models.summary.quotes import Quotable, quote, shorten, within
from models.summary.values import Excerpt, PassageRole, Pick

LINES = (
    "ada: How do I rotate the logs?",
    "bo: Use logrotate.",
    "bo: It runs daily.",
    "cy: Or let journald do it.",
    "ada: Thanks, done.",
)
RESOLVED = Analysis(
    State.RESOLVED, False, "0", (("1", "2"), ("3",)), 0.9, "4", ("0", "3"), Excerpt("0", 9, 24)
)
ANSWERED = Analysis(State.ANSWERED, question="0", answers=(("1",),), answer_confidence=0.9)


def texts(quotes):
    return [quote.text for quote in quotes]


def test_a_confident_summary_quotes_one_answer_of_several_messages(chat):
    summary = summarise(chat(*LINES), RESOLVED)
    assert (summary.title, summary.outcome.text) == ("Rotate the logs", "Thanks, done.")
    assert texts(summary.answers) == ["Use logrotate. It runs daily."]
    assert (summary.confident, summary.answer.message.id, summary.points) == (True, "1", ())
    assert summary.standing == (State.RESOLVED, 0, 30)


def test_lines_without_a_full_stop_do_not_run_together(chat):
    thread = chat(LINES[0], "bo: Use this:\ncd build\nmake clean")
    assert summarise(thread, ANSWERED).answer.text == "Use this: cd build · make clean"


def test_messages_without_a_full_stop_do_not_run_together(chat):
    thread = chat(LINES[0], "bo: use logrotate", "bo: it runs daily")
    assert summarise(thread, RESOLVED).answer.text == "use logrotate · it runs daily"


@pytest.mark.parametrize(("confidence", "shown"), [(0.8, 1), (0.799, 2), (None, 2)])
def test_an_unsure_summary_shows_two_answers(chat, confidence, shown):
    summary = summarise(chat(*LINES), replace(RESOLVED, answer_confidence=confidence))
    assert (len(summary.answers), summary.confident) == (shown, shown == 1)


@pytest.mark.parametrize("analysis", [RESOLVED, Analysis(), Analysis(State.UNANSWERED, question="0")])
def test_a_chosen_answer_outranks_the_analysis(chat, analysis):
    summary = summarise(chat(*LINES), analysis, answer="3")
    assert (summary.state, summary.answer_confidence) == (State.RESOLVED, 1.0)
    assert (summary.question.message.id, texts(summary.answers)) == ("0", ["Or let journald do it."])
    assert summarise(chat(*LINES), analysis, answer="unknown") == summarise(chat(*LINES), analysis)


def test_a_missing_answer_takes_its_confidence_with_it(chat):
    question, _, _, other, thanks = chat(*LINES)
    summary = summarise([question, other, thanks], RESOLVED)
    assert (texts(summary.answers), summary.confident) == (["Or let journald do it."], False)
    assert summarise([question], ANSWERED).state is State.UNANSWERED


def test_a_question_that_is_called_a_discussion_has_points(chat):
    summary = summarise(chat(*LINES), replace(RESOLVED, state=State.DISCUSSION))
    assert (summary.question, summary.answers, summary.answer_confidence) == (None, (), None)
    assert texts(summary.points) == ["How do I rotate the logs?", "Or let journald do it."]


def test_links_and_code_stand_apart_with_the_answers_first(chat):
    trace = "\n".join(f"  File job.py, line {n}, see http://localhost/{n}" for n in range(40))
    thread = chat(
        f"ada: My job crashes:\n```\n{trace}\n```\nHow do I retry it?",
        "bo: > How do I retry it?\n\nUse [this](https://example.org/Retry_(jobs)):\n"
        "```py\nif x:\n    retry()\n```",
    )
    summary = summarise(thread, ANSWERED)
    assert (
        summary.question.text
        == "My job crashes: `File job.py, line 0, see http://localhost/0` … How do I retry it?"
    )
    assert summary.answer.text == "Use this: `if x:` ↵ `retry()`"
    assert texts(summary.links) == ["https://example.org/Retry_(jobs)"]
    assert summary.code[0].text == "if x:\n    retry()"
    assert summary.code[1].text.endswith("\n…")


@pytest.mark.parametrize(
    ("text", "quoted"),
    [
        ("ada: use logrotate", "use logrotate"),
        ("Hi @ada, use logrotate", "use logrotate"),
        ("@ada#0000 use logrotate", "use logrotate"),
        ("Hello\nada: 用 logrotate。每天运行。", "用 logrotate。每天运行。"),
        ("ada has it right", "ada has it right"),
        ("Hello world prints twice, ada", "Hello world prints twice, ada"),
    ],
)
def test_a_quote_leaves_out_the_address(chat, text, quoted):
    question, answer = chat(LINES[0], f"bo: {text}")
    named = Addressee("ada", text.index("ada"), text.index("ada") + 3)
    assert summarise([question, replace(answer, addressees=(named,))], ANSWERED).answer.text == quoted


def picked(role, message, text, *phrases):
    return tuple(Pick(role, message, text.index(phrase), 0.9 / n) for n, phrase in enumerate(phrases, 1))


def test_the_picked_passages_are_quoted_whole_and_a_list_keeps_the_best(chat):
    story = "We moved our builds to a bigger machine last week. " * 8
    text = f"{story}The cache is always cold. We use version 2. {story}Why is that? Thanks in advance!"
    analysis = replace(ANSWERED, picks=picked(PassageRole.PROBLEM, "0", text, "The cache", "Why"))
    question = summarise(chat(f"ada: {text}", LINES[1]), analysis).question
    assert question.text == "The cache is always cold. … Why is that?"
    assert within(question, 30).text == "The cache is always cold."


def test_a_quote_goes_on_after_a_colon_and_keeps_lines_of_code_apart(chat):
    text = "I had that too, long ago. You need to run these:\n```\ncd build\nrm -rf *\n```"
    analysis = replace(ANSWERED, picks=picked(PassageRole.FIX, "1", text, "You need"))
    answer = summarise(chat(LINES[0], f"bo: {text}"), analysis).answer
    assert answer.text == "You need to run these: `cd build` ↵ `rm -rf *`"


SENTENCES = st.sampled_from(
    ["It fails.", "Why?", "Try this:", "\n```\nmake\nmake test\n```\n", "a, " * 120 + "b."]
)


@given(st.lists(SENTENCES, min_size=1, max_size=12).map(" ".join), st.integers(50, 400), st.randoms())
def test_a_quote_fits_and_is_made_of_its_messages_passages(chat, text, length, random):
    source = Quotable.of(chat(f"ada: {text}")[0])
    spans = passages_of(source.parsed)
    assert re.sub(r"[\s`]", "", "".join(text[start:end] for start, end, _ in spans)) == re.sub(
        r"[\s`]", "", text
    )
    said = quote([source], length, {("0", each.start): random.random() for each in spans})
    assert len(said.text) <= length and said.text.count("`") % 2 == 0
    assert set(re.findall(r"\w+", said.text)) <= set(re.findall(r"\w+", text))


def test_a_link_that_cannot_fit_is_named_by_its_host(chat):
    url = "https://example.org/" + "a" * 400
    summary = summarise(chat(f"ada: {url}"), Analysis())
    assert summary.title == summary.points[0].text == "[link to example.org]"
    assert texts(summary.links) == [url]


WORDS = [
    "a",
    "word",
    "`two words`",
    "好" * 30,
    "https://example.org/" + "x" * 25,
    "(https://a.org/b)",
    "http://a.org/" + "y" * 150,
]


@given(st.lists(st.sampled_from(WORDS), min_size=1).map(" ".join), st.integers(50, 120))
def test_shortening_cuts_no_link_and_leaves_no_code_open(text, length):
    short = shorten(text, length)
    assert len(short) <= length and short.count("`") % 2 == 0 and short.count("[") == short.count("]")
    assert set(URL.findall(short)) <= set(URL.findall(text))


IDS = st.sampled_from("0123456")
ANALYSES = st.builds(
    Analysis,
    st.sampled_from(State),
    st.booleans(),
    st.none() | IDS,
    st.lists(st.lists(IDS, max_size=3).map(tuple), max_size=3).map(tuple),
    st.none() | st.floats(0, 1),
    st.none() | IDS,
    st.lists(IDS, max_size=3).map(tuple),
    st.none() | st.builds(Excerpt, IDS, st.integers(0, 20), st.integers(0, 400)),
)


@given(ANALYSES)
def test_an_analysis_survives_json(analysis):
    assert Analysis.from_json(json.loads(json.dumps(analysis.to_json()))) == analysis


@given(ANALYSES, st.none() | IDS)
def test_any_analysis_gives_a_short_and_consistent_summary(chat, analysis, chosen):
    thread = chat(*(f"p{n % 2}: ||secret|| " + "This is a **long** story. " * 30 for n in range(5)), "p0: ")
    summary = summarise(thread, analysis, answer=chosen)
    quotes = list(filter(None, (summary.question, *summary.answers, summary.outcome, *summary.points)))
    shown = summary.title + "".join(texts(quotes))
    assert summary.title and len(shown) <= 800
    assert "secret" not in shown and "*" not in shown
    assert (summary.question is None) == (summary.state is State.DISCUSSION) == bool(summary.points)
    assert summary.answer or summary.state is not State.ANSWERED
    assert not summary.answer or summary.state in (State.ANSWERED, State.RESOLVED)
