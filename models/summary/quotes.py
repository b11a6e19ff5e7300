"""Cuts messages down to quotes. Words are left out, never changed."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, islice
from textwrap import dedent

from models.negotiation.sentences import Kind
from models.summary.cues import Cue
from models.summary.turn import LINK, Part, Turn
from models.summary.values import Quote

LONGEST = 240
MOST_LINKS = 3
MOST_CODE = 2
_CODE_LINES, _CODE_LENGTH = 12, 600
_SHORT_CODE = 100
_WORTH_CUTTING = 60
"""With this much room left, the start of the next sentence is worth having."""
_FENCE = re.compile(r"\A[`~]{3,}(?:[\w+#-]{0,20}[ \t]*\r?\n)?|(?<![`~])[`~]{3,}\Z")
_GREETING = re.compile(
    r"(?:hi+|hello|hey|heya|hiya|howdy|greetings|good (?:morning|afternoon|evening))"
    r"(?:,? (?:all|guys|folks|everyone|everybody|there|people|friends|team))?\b[\s,.!:;)-]++",
    re.IGNORECASE,
)
_OUTCOMES = (Cue.THANKS, Cue.WORKS, Cue.FOUND, Cue.FAILS)
_IMAGE = re.compile(r"\.(?:png|jpe?g|gif|webp)\Z", re.IGNORECASE)


def shorten(text: str, length: int) -> str:
    """Cut between words where there are any."""
    if len(text) <= length:
        return text
    head = text[: length - 1]
    return (head.rpartition(" ")[0] if " " in head[length // 2 :] else head).rstrip(" ,;:") + "…"


def without_greeting(text: str) -> str:
    greeting = _GREETING.match(text)
    return text[greeting.end() :] or text if greeting else text


def quote(turn: Turn) -> Quote:
    """From the start of the message. If it is too long, what it tells comes before what it asks."""
    return _quote(turn, sorted(_telling(turn), key=lambda part: part.asks or Cue.SHRUGS in part.cues))


def quote_question(turn: Turn) -> Quote:
    """The sentence that asks, then as much of the rest as fits."""
    text, parts = turn.message.text, _telling(turn)
    first = min(parts, key=lambda part: (part.empty, not part.asks, "?" not in text[part.start : part.end]))
    return _quote(turn, sorted(parts, key=lambda part: part is not first))


def quote_outcome(turn: Turn) -> Quote:
    """The sentences that say how it went, then as much of the rest as fits."""
    return _quote(turn, sorted(_telling(turn), key=lambda part: part.cues.isdisjoint(_OUTCOMES)))


def _telling(turn: Turn) -> list[Part]:
    """The parts worth quoting. Long code is shown apart, unless the message is nothing else."""
    whole = Part(0, len(turn.message.text), Kind.PROSE, asks=False, empty=True)
    own = [part for part in turn.parts if part.kind is not Kind.QUOTE] or turn.parts
    fitting = [part for part in own if part.kind is not Kind.CODE or part.end - part.start <= _SHORT_CODE]
    return list(dropwhile(lambda part: part.empty and Cue.GREETING in part.cues, fitting)) or own or [whole]


def _quote(turn: Turn, by_worth: Sequence[Part]) -> Quote:
    text = turn.message.text
    chosen: dict[Part, str] = {}
    room = LONGEST
    for part in by_worth:
        words = text[part.start : min(part.end, part.start + 8 * LONGEST)]
        words = " ".join((_FENCE.sub("", words) if part.kind is Kind.CODE else words).split())
        if len(words) > room:
            if room >= _WORTH_CUTTING:
                chosen[part] = shorten(words, room)
            break
        chosen[part] = words
        room -= len(words) + len(" … ")
    joined, end = "", None
    for part in sorted(chosen):
        if end is not None:
            joined += " … " if text[end : part.start].strip() and not joined.endswith("…") else " "
        joined, end = joined + chosen[part], part.end
    if end is not None and text[end:].strip() and not joined.endswith("…"):
        joined += " …"
    return Quote(turn.message, without_greeting(joined.strip()) or shorten(" ".join(text.split()), LONGEST))


def key_links(by_worth: Iterable[Turn]) -> tuple[Quote, ...]:
    found: dict[str, Quote] = {}
    for turn in by_worth:
        for link in _links(turn) if turn.has_link else ():
            found.setdefault(link, Quote(turn.message, link))
            if len(found) == MOST_LINKS:
                return tuple(found.values())
    return tuple(found.values())


def _links(turn: Turn) -> Iterator[str]:
    """Addresses in code and quotations are not the speaker's recommendations; nor are pictures and pills."""
    for part in turn.parts:
        if part.kind is Kind.PROSE:
            for found in LINK.finditer(turn.message.text, part.start, part.end):
                link = found[0].partition("](")[0].rstrip(".,;:!?'*]")
                if (unopened := link.count(")") - link.count("(")) > 0:
                    link = link.rsplit(")", unopened)[0]
                if not _IMAGE.search(link) and "matrix.to/#/@" not in link and not link.endswith("//"):
                    yield link


def key_code(by_worth: Iterable[Turn]) -> tuple[Quote, ...]:
    blocks = (
        Quote(turn.message, code)
        for turn in by_worth
        if turn.has_code
        for part in turn.parts
        if part.kind is Kind.CODE and (code := _code(turn.message.text, part))
    )
    return tuple(islice(blocks, MOST_CODE))


def _code(text: str, part: Part) -> str:
    """Without its fence, and with its lines indented as they were against each other."""
    line_start = text.rfind("\n", max(0, part.start - 200), part.start) + 1
    block = text[part.start : part.end]
    unfenced = _FENCE.sub("", block)
    if unfenced == block and text[line_start : part.start].isspace():
        unfenced = text[line_start : part.end]
    code = unfenced.strip("\r\n").rstrip()
    shown = "\n".join(code[:_CODE_LENGTH].split("\n")[:_CODE_LINES])
    return dedent(shown) if shown == code else dedent(shown).rstrip() + "\n…"
