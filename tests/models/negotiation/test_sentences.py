from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.negotiation.sentences import MAX_SENTENCES, Kind, split_sentences


def pieces(text):
    return [text[span.start : span.end] for span in split_sentences(text)]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Hi all.", "My build fails!", "any idea why?"],
        ["it works :) thanks"],
        ["Thanks! :)", "How do I undo it?"],
        ["See https://example.org/a.b?c=d.e!f for v1.2.3 of it.", "Then retry."],
        ["Run `make all. echo done? yes` first.", "Then look."],
        ["Run ```a. b``` first."],
        ['It says "No space. Try again." every time.', "Why?"],
        ["Use a tool (e.g. jq. or yq) for it, i.e. not sed, awk etc. and so on."],
        ["well... maybe it is the cache...", "Clear it."],
        ["1. Open the file.", "Save it."],
        ["Как установить?", "Не работает, т.е. падает."],
    ],
)
def test_a_line_splits_at_the_ends_of_sentences(sentences):
    assert pieces(" ".join(sentences)) == sentences


def test_chinese_needs_no_spaces():
    assert pieces("安装失败。怎么办？") == ["安装失败。", "怎么办？"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "block",
    [
        "```python\nprint('a. b')\n\nWhat? No.\n```",
        "````\n```\nInner. Fence.\n```\n````",
        "~~~\nOne. Two.\n~~~",
        'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n    run()\nOSError: A. B.',
        'Exception in thread "main" java.lang.Error: Bad. Very bad.\n\tat a.B.c(B.java:3)\n'
        "Caused by: java.io.IOException: gone\n\t... 3 more",
        "TypeError: x is not a function\n    at run (/app/a.js:3:7)\n    at main (/app/a.js:9:1)",
        "error[E0382]: use of moved value\n --> src/main.rs:4:5\n  |\n4 |     drop(a);",
        "def add(a, b):\n    total = a + b\n\n    return total",
        "function go() {\n  return 1;\n}",
        "$ make all\n$ make install",
    ],
)
def test_code_and_traces_stay_whole(block, newline):
    block = block.replace("\n", newline)
    text = newline.join(["I get this:", block, "What is wrong?"])
    assert pieces(text) == ["I get this:", block, "What is wrong?"]
    assert [span.kind for span in split_sentences(text)] == [Kind.PROSE, Kind.CODE, Kind.PROSE]


def test_an_unclosed_fence_runs_to_the_end():
    assert pieces("Look:\n```\nOne. Two.\nThree?\n") == ["Look:", "```\nOne. Two.\nThree?"]


def test_a_quote_is_one_sentence():
    assert pieces("> Is it? It is.\n> Really.\nNo.") == ["> Is it? It is.\n> Really.", "No."]
    assert [span.kind for span in split_sentences("> Is it? It is.")] == [Kind.QUOTE]


def test_a_name_or_a_link_on_its_own_line_joins_its_sentence():
    text = "@ana\nread this\nhttps://example.org"
    assert pieces(text) == [text]


@given(
    st.lists(st.sampled_from([*'.?!`"()>@;:…。 \t\n\r\x1c', "```", "~~~", "a", "Bc", "1", "e.g"])).map(
        "".join
    )
    | st.text()
)
def test_sentences_hold_all_the_text_once(text):
    spans, found = split_sentences(text), pieces(text)
    assert all(piece and piece == piece.strip() for piece in found)
    assert all(one.end <= other.start for one, other in pairwise(spans))
    assert "".join("".join(found).split()) == "".join(text.split())


def test_the_rest_of_a_huge_message_is_one_sentence():
    text = " ".join(["It fails."] * 3 * MAX_SENTENCES)
    spans = split_sentences(text)
    assert (len(spans), spans[-1].end) == (MAX_SENTENCES, len(text))


@pytest.mark.parametrize("unit", ["`", "``a", ".. ", "! ", "(", "“", "@a\n", " ", "if (", "~~~\n"])
def test_repetitive_text_is_split_like_any_other(unit):
    """At this length, a pattern that went quadratic would not finish."""
    text = f"x! {unit * (300_000 // len(unit))} x"
    spans = split_sentences(text)
    assert (spans[0].start, spans[-1].end) == (0, len(text))


def test_a_bracket_after_a_stop_is_no_smiley():
    assert pieces("It is fine. (Or at least it builds.)") == ["It is fine.", "(Or at least it builds.)"]
