"""People's words stay words, and the braid's strands stay whole."""

import re
from html.parser import HTMLParser
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.web.braid import MAX_LANES, hues, strands
from bot.web.text import excerpt, inline, message_html
from models.message import Message, Origin, ThreadedMessage
from tests.bot.web.site import ADA, BEN, Room

MARKUP = '<blink x="1">\'" onpaste="y {{ 7*191 }}</blink>'


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(str(html))
        self.close()

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def html_of(text):
    return message_html(ThreadedMessage(Message("1", 0, "ada", text), 1, None, 1, Origin.MODEL, (), ()))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "call `f(<x>)` in __init__ with **kwargs",
            "call <code>f(&lt;x&gt;)</code> in __init__ with **kwargs",
        ),
        (
            "Look:\n```python\nif a:\n    b\n```\nOK? Yes.",
            "Look:<pre><code>if a:\n    b</code></pre>OK? Yes.",
        ),
        ("```\nnever closed", "<pre><code>never closed</code></pre>"),
        ("    a = 1\n    b = 2", "<pre><code>    a = 1\n    b = 2</code></pre>"),
        ("> you said\nno", "<blockquote>you said</blockquote>no"),
        ("[x](javascript:alert(1)) is text", "[x](javascript:alert(1)) is text"),
    ],
)
def test_code_and_quotes_are_set_apart(text, expected):
    assert html_of(text) == expected


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("see https://example.org/a?b=1&c=2.", "https://example.org/a?b=1&c=2"),
        ("(at https://example.org/Tree_(graph))", "https://example.org/Tree_(graph)"),
        ('https://example.org/"onclick="x', "https://example.org/"),
    ],
)
def test_a_link_shows_its_address(text, url):
    parsed = Parsed(html_of(text))
    assert (dict(parsed.attributes)["href"], parsed.text) == (url, text)


@pytest.mark.parametrize(
    ("text", "url", "shown"),
    [
        ("[docs](https://example.org/a), then", "https://example.org/a", "docs, then"),
        ("[a tree](https://example.org/Tree_(graph))", "https://example.org/Tree_(graph)", "a tree"),
        ("see <https://example.org/a?b=1|the docs>", "https://example.org/a?b=1", "see the docs"),
        ("see <https://example.org/a>", "https://example.org/a", "see https://example.org/a"),
        ("[https://bank.example](https://other.example)", "https://other.example", "https://other.example"),
    ],
)
def test_a_labelled_link_shows_its_label_unless_that_poses_as_an_address(text, url, shown):
    parsed = Parsed(html_of(text))
    assert (dict(parsed.attributes)["href"], parsed.text) == (url, shown)
    assert inline(text, links=False) == shown


def test_a_name_cannot_reverse_the_text_around_it(room, moderator):
    room.say(ADA, "Which version is it?", name="\u2069\u202eשרה")
    for page in ("threads", "threads/1", "braid"):
        assert "<bdi>\ufffd\ufffdשרה</bdi>" in moderator.get(f"{room.path}/{page}").text


@pytest.mark.parametrize(
    "code",
    [
        "total = 0\nfor line in lines:\n    total += 1\nprint total",
        "while True:\n  step\n  break",
        "from sys import argv\nscript, first = argv\n\n# greet\nprint(first)",
        "services:\n  web:\n    image: nginx\n  db:\n    image: postgres",
    ],
)
def test_unfenced_code_is_one_block_with_its_indentation(code):
    html = html_of(f"Here is what I have:\n{code}\nWhy does it fail?")
    assert html == f"Here is what I have:<pre><code>{code}</code></pre>Why does it fail?"


def test_words_between_two_pieces_of_code_stay_words():
    html = html_of("x = f(1)\nbut then I tried\ny = f(2)")
    assert html == "<pre><code>x = f(1)</code></pre>but then I tried<pre><code>y = f(2)</code></pre>"


PIECES = ["`", "```", "\n", " ", "> ", "<b>", "&amp;", '"', "https://a.b/", ")", "word", ". ", "x = 1", "…"]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_message_makes_only_our_own_markup_and_keeps_its_symbols(text):
    parsed = Parsed(html_of(text))
    assert parsed.tags <= {"a", "code", "pre", "blockquote"}
    assert all(value.startswith("https://") for name, value in parsed.attributes if name == "href")
    assert re.findall('[<&"=)]', parsed.text) == re.findall('[<&"=)]', text)
    marked = Parsed(excerpt(text, ["word", "b"]))
    assert marked.tags <= {"mark"} and marked.text.strip("…") in " ".join(text.split())


def test_markup_stays_text_on_every_page(site, moderator):
    room = Room(site, MARKUP)
    question = room.say(ADA, f"Why does {MARKUP} fail?", name=MARKUP)
    room.say(BEN, f"Use `{MARKUP}` as in https://example.org/{MARKUP}\n```\n{MARKUP}\n```", question)
    room.say(f"@{MARKUP}:test", f"What is {MARKUP}?")
    room.rate(room.summarise(1, MARKUP), 1, MARKUP)
    room.correct("resolve", 2)
    room.correct("reopen", 2)
    done = room.correct("rename", 1, MARKUP).id
    moderator.post("/tokens", name=MARKUP)
    answers = [moderator.get(path) for path in ("/", "/tokens")]
    for page in (
        "threads",
        "threads/1",
        "threads/2",
        "braid",
        "unanswered",
        "review",
        "satisfaction",
        "corrections",
    ):
        answers.append(moderator.get(f"{room.path}/{page}", done=done, thread=1, other=MARKUP))
    answers.append(moderator.get(f"{room.path}/threads", q=MARKUP, person=MARKUP))
    for answer in answers:
        parsed = Parsed(answer.text)
        assert answer.status == 200 and MARKUP in parsed.text
        assert "blink" not in parsed.tags and "onpaste" not in dict(parsed.attributes)


@given(st.lists(st.integers(1, 14), max_size=60))
def test_strands_never_share_a_lane_and_never_end_in_the_air(threads):
    rows = strands(threads)
    going_on = set()
    for thread, row in zip(threads, rows, strict=True):
        assert row[-1].thread == thread
        assert len({strand.lane for strand in row}) == len(row) <= MAX_LANES
        assert {strand[:2] for strand in row if strand.from_above} == going_on
        assert all(strand.from_above and strand.goes_on for strand in row[:-1])
        going_on = {strand[:2] for strand in row if strand.goes_on}
    assert not going_on
    if len(set(threads)) <= MAX_LANES:
        assert sum(not row[-1].from_above for row in rows) == len(set(threads))


@given(st.lists(st.sampled_from([1, 11, 21, 31, 41, 2, 12, 22, 3, 13]), max_size=60))
def test_neighbouring_strands_never_share_a_colour(threads):
    rows = strands(threads)
    colours = hues(rows)
    for above, row in pairwise([[], *rows]):
        near = {strand.thread for strand in (*above, *row)}
        assert len({colours[thread] for thread in near}) == len(near)
