"""Splits a message into sentences. Code, stack traces, quotes and URLs stay whole.

Every pattern here is anchored or bounded, so the time is linear in the length of the text.
"""

import re
from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    PROSE = "prose"
    CODE = "code"
    """A fenced block, or a run of lines of code, a stack trace or a terminal's output."""
    QUOTE = "quote"
    """A run of lines that start with `>`."""


class Span(NamedTuple):
    start: int
    end: int
    kind: Kind = Kind.PROSE


MAX_SENTENCES = 500
"""The last of these holds the rest of a longer message."""

_FENCE = re.compile(r"(`{3,9}|^~{3,9}(?=\w{0,20}\r?$)).*?(?:\1[`~]*|\Z)", re.DOTALL | re.MULTILINE)
_LINE = re.compile(r"^([^\S\n]*+)(\S(?:.*\S)?)", re.MULTILINE)
_CODE_START = re.compile(
    r"""Traceback\ \( | File\ " | at\ \S{1,200}(?:\ ?\(|:\d) | Caused\ by: | Exception\ in\ thread
    | During\ handling\ of | The\ above\ exception | \.\.\.\ \d+\ more | goroutine\ \d | thread\ '
    | [\w.$]{0,80}(?:Error|Exception|Warning)(?::|$) | (?:error|fatal|panic|warning)(?:\[\w+\])?: | npm\ ERR
    | [$%]\ \S | >>>\ | ==>\ | -->\ | \w{1,20}>\ | [\w.-]{1,40}@[\w.-]{1,40}[: ]\S{0,200}[$\#] | \d+\ {1,9}\|
    | \[?\d{4}-\d\d-\d\d[ T]\d | \[(?:\d+|INFO|WARN|ERROR|DEBUG)\] | \#\d+\ {1,9}(?:0x|/)
    | \S{1,200}\.\w{1,4}:\d | </?[a-zA-Z!?][\w-]{0,30}(?:[ >]|$) | [{}\])] | // | /\*
    | \#include | \#! | "[\w.-]{1,60}":
    | (?:var|let|const)\ \w{1,60}\ ?= | (?:def|function|fn|func)\ \w{1,60}\ ?\( | class\ \w{1,60}[(:]
    | import\ [\w.]+(?:\ as\ \w+)?$ | from\ [\w.]{1,80}\ import\ | [\w.$\[\]'"]{1,80}\ ?[-+]?=\ ?[^\s=]
    | [\w.$]{1,80}\(.*\)$ | (?:if|elif|for|while|with)\ [^=(\[]{0,40}[=(\[].*:$
    | (?:else|try|except\ ?\w*):$""",
    re.VERBOSE,
)
_LIST_ITEM = re.compile(r"(?:[-*•]|\d{1,2}[.)]) ")
_MAY_END = re.compile(r"[.?!…؟]\S{0,3}\s|[。？！]")
_END = re.compile(
    r"""`[^`]{1,500}` | "[^"]{1,300}" | “[^“”]{1,300}” | \([^()]{1,300}\)
    | (?P<stop>(?<![.?!…؟])[.?!…؟]++[*_'’]{0,2}(?=\s) | [。？！]++)""",
    re.VERBOSE,
)
"""Inline code, quoted words and brackets match first, which hides the stops inside them."""
_ABBREVIATION = re.compile(
    r"(?:\b(?:e\.?g|i\.e|ie|vs|cf|mrs?|dr|approx|incl|\w\.[^\W\d])|\s|^(?:\d\d?|[a-d]))\Z", re.I
)
_SMILEYS = re.compile(r"(?:\s++(?::[\w+-]{1,30}:|[:;=xX8]-?[DPpOoSs3]|[^\w\s]++)(?!\S)){0,8}\s*")
"""Not possessive as a whole: Python before 3.11.5 then keeps part of a repetition that failed."""
_NAMES_ALONE = re.compile(r"(?:@[\w.:-]++[\s,:]*+)++")
_TRAILER = re.compile(r"<?https?://\S+|\W+")
"""A line that belongs to the sentence above it: a link, a rule or a smiley."""


def split_sentences(text: str) -> list[Span]:
    """The sentences in order. Together they hold every character that is not white space."""
    spans: list[Span] = []
    if "\n" not in text and not text.startswith("```"):
        line = text.strip()
        start = text.index(line[:1])
        if line[:2] == "> ":
            return [Span(start, start + len(line), Kind.QUOTE)]
        spans = _split_line(text, start, start + len(line)) if line else []
    else:
        start = 0
        for fence in _FENCE.finditer(text):
            # Within a line of words, three backticks are only inline code.
            if "\n" in fence[0] or len(fence[0]) == len(text):
                _add_lines(spans, text, start, fence.start())
                spans.append(Span(fence.start(), fence.start() + len(fence[0].rstrip()), Kind.CODE))
                start = fence.end()
        _add_lines(spans, text, start, len(text))
    if len(spans) > MAX_SENTENCES:
        spans[MAX_SENTENCES - 1 :] = [spans[MAX_SENTENCES - 1]._replace(end=spans[-1].end)]
    return spans


def _add_lines(spans: list[Span], text: str, start: int, end: int) -> None:
    previous: Kind | None = None
    only_names = False
    for line in _LINE.finditer(text[start:end]):
        indent, words = line.groups()
        first, last = start + line.start(2), start + line.end(2)
        kind = _kind_of(indent, words, previous)
        if kind is previous and (kind is not Kind.PROSE or _TRAILER.fullmatch(words)):
            spans[-1] = spans[-1]._replace(end=last)
        elif kind is not Kind.PROSE:
            spans.append(Span(first, last, kind))
        else:
            sentences = _split_line(text, first, last)
            if only_names:
                sentences[0] = Span(spans.pop().start, sentences[0].end)
            spans += sentences
        previous, only_names = kind, kind is Kind.PROSE and bool(_NAMES_ALONE.fullmatch(words))


def _kind_of(indent: str, words: str, previous: Kind | None) -> Kind:
    if _CODE_START.match(words) and not words.endswith(("?", "？")):
        return Kind.CODE
    if words[0] == ">":
        return Kind.QUOTE
    if _LIST_ITEM.match(words):
        return Kind.PROSE
    if words[-1] in "{};" or "\t" in indent or len(indent) >= (2 if previous is Kind.CODE else 4):
        return Kind.CODE
    # Between lines of code, what does not read as words is more code.
    if previous is Kind.CODE and sum(map(str.isalpha, words.replace(" ", "a"))) < 0.75 * len(words):
        return Kind.CODE
    return Kind.PROSE


def _split_line(text: str, start: int, end: int) -> list[Span]:
    spans = []
    if _MAY_END.search(text, start, end):
        for found in _END.finditer(text, start, end):
            stop = found["stop"]
            if not stop or found.start() <= start:
                continue
            smileys = _SMILEYS.match(text, found.end(), end)
            following = smileys.end() if smileys else found.end()
            if following == end:
                break
            if stop == "." and _ABBREVIATION.search(text[max(start, found.start() - 8) : found.start()]):
                continue
            # People trail off in the middle of a sentence as often as at its end.
            trails_off = stop.startswith(("..", "…")) or text.endswith("etc", start, found.start())
            if trails_off and "?" not in stop and not text[following].isupper():
                continue
            spans.append(Span(start, start + len(text[start:following].rstrip())))
            start = following
    spans.append(Span(start, end))
    return spans
