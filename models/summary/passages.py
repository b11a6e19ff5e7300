"""Splits a message into the passages that a summary may quote: sentences, clauses and lines of code."""

import re
from collections.abc import Iterator

from models.negotiation.sentences import Kind, Span
from models.summary.markup import HIDDEN, URL, ParsedText

LONG_SENTENCE = 240
"""A sentence of more characters than this is split into clauses."""
_SHORTEST_CLAUSE = 50
_FIRST, _LAST = 40, 20
"""Of a message with more passages, only these can be quoted."""
_LINE = re.compile(r"[^\s\0][^\r\n]*")
_FENCE = re.compile(r"\A[`~]{3,}(?:[\w+#-]{0,20}\s*\Z)?|[`~]{3,}\s*\Z")
_CLAUSE_END = re.compile(
    rf"""`[^`]{{1,300}}` | \([^()]{{1,120}}\) | {URL.pattern.replace("#", "[#]")}
    | (?P<end>[,;:.]\s | [，；：] | \s[-–—]{{1,2}}\s | \s(?=(?:but|because|so|and|when|which)\s))""",
    re.VERBOSE,
)
"""Inline code, brackets and links match first, which hides the commas inside them."""


def passages_of(parsed: ParsedText) -> list[Span]:
    found = [
        passage
        for part in parsed.parts
        for passage in (_clauses if part.kind is Kind.PROSE else _lines)(parsed, part)
        if parsed.masked[passage.start : passage.end].strip(f"{HIDDEN} \t")
    ]
    del found[_FIRST:-_LAST]
    return found or parsed.parts[:1]


def _lines(parsed: ParsedText, part: Span) -> Iterator[Span]:
    for line in _LINE.finditer(parsed.masked, part.start, part.end):
        words = _FENCE.sub("", line[0]).strip()
        start = line.start() + line[0].index(words)
        yield Span(start, start + len(words), part.kind)


def _clauses(parsed: ParsedText, sentence: Span) -> Iterator[Span]:
    def shown(start: int, end: int) -> int:
        return end - start - parsed.masked.count(HIDDEN, start, end)

    start, end, _ = sentence
    if shown(start, end) > LONG_SENTENCE:
        for found in _CLAUSE_END.finditer(parsed.masked, start, end):
            if found["end"] and min(shown(start, found.start()), shown(found.end(), end)) >= _SHORTEST_CLAUSE:
                yield Span(start, found.start() + len(found[0].rstrip()))
                start = found.end()
    yield Span(start, end)
