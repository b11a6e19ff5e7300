"""Cuts messages down to quotes. Words are left out, never changed."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from textwrap import dedent
from typing import NamedTuple

from models.message import Message, ThreadedMessage
from models.negotiation.sentences import Kind
from models.summary.markup import HIDDEN, QUESTION_MARK, URL, ParsedText, parse
from models.summary.values import Quote

MAX_LINKS = 3
MAX_CODE_BLOCKS = 2
_CODE_LINES, _CODE_LENGTH = 12, 600
_SHORT_CODE = 100
_WORTH_CUTTING = 60
"""With this much room left, the start of the next sentence is worth having."""
_GAP, _NEXT_MESSAGE = " … ", " · "
_FENCE = re.compile(r"\A[`~]{3,}(?:[\w+#-]{0,20}[ \t]*\r?\n)?|(?<![`~])[`~]{3,}\Z")
_GREETING = re.compile(
    r"(?:hi+|hello|hey|heya|hiya|howdy|greetings|good (?:morning|afternoon|evening))"
    r"(?:,? (?:all|guys|folks|everyone|everybody|there|people|friends|team)\b"
    r"|[,.!:;)]|\s-|\s(?=(?-i:[@A-Z]))|[ \t]*(?:\n|\Z))[\s,.!:;)-]*+",
    re.IGNORECASE,
)
_DISCORD_TAG = re.compile(r"#\d{4}\b")
_UNBREAKABLE = re.compile(rf"{URL.pattern}|\[link to [^ ]*\]")
_IMAGE = re.compile(r"\.(?:png|jpe?g|gif|webp)\Z", re.IGNORECASE)
_HOST = re.compile(r"(?<=//)(?:[^/@]*@)?([\w.-]{0,40})")


class Quotable(NamedTuple):
    """A message that may be quoted."""

    message: Message
    parsed: ParsedText
    body: int
    """Where its words start, after any names and greeting."""

    @classmethod
    def of(cls, threaded: ThreadedMessage) -> "Quotable":
        parsed = parse(threaded.message.text)
        text = parsed.masked

        def after(position: int, characters: str) -> int:
            return len(text) - len(text[position:].lstrip(f"{HIDDEN} \t\r\n{characters}"))

        body = after(0, "")
        for _ in ("before the greeting", "after the greeting"):
            for named in threaded.addressees:
                if body < named.end and not text[body : named.start].strip(f"{HIDDEN} @"):
                    # In "Ada wrote that", the name is part of the sentence.
                    end = tag.end() if (tag := _DISCORD_TAG.match(text, named.end)) else named.end
                    marked = "@" in text[body : named.start + 1] or text.startswith((":", ","), end)
                    body = after(end, ",:;") if marked else body
            if greeting := _GREETING.match(text, body):
                body = greeting.end()
        return cls(threaded.message, parsed, body if after(body, "") < len(text) else 0)


class _Sentence(NamedTuple):
    text: str
    quotable: bool
    leads: bool
    asks: bool
    space: str


def shorten(text: str, length: int) -> str:
    """One line of at most `length` characters. It is cut between words if it can be, and never in a link."""

    def whole_or_named(url: re.Match[str]) -> str:
        host = _HOST.search(url[0])
        return url[0] if len(url[0]) < length - 1 or not host else f"[link to {host[1]}]"

    text = URL.sub(whole_or_named, " ".join(text.split()))
    if len(text) <= length:
        return text
    end = length - 2
    end = space if (space := text.rfind(" ", 0, end + 1)) > length // 2 else end
    end = next((link.start() for link in _UNBREAKABLE.finditer(text) if link.start() < end < link.end()), end)
    head = text[:end].rstrip(" ,;:")
    if head.count("`") % 2 and "`" in text[end:]:
        head = head[:-1].rstrip() if head.endswith("`") else head + "`"
    # An ellipsis that touched a link would be read as part of it.
    return head + (" …" if URL.search(head.rpartition(" ")[2]) and head[-1] != "`" else "…")


def quote(
    sources: Sequence[Quotable], length: int, lead: int | None = None, *, asking: bool = False
) -> Quote:
    """Consecutive messages as one line of whole sentences, from the start, with `…` for what is left out.

    The sentence at position `lead` of the first message is chosen first, and then, with `asking`,
    the first that asks.
    """
    sentences = [
        sentence
        for source in sources
        for sentence in _sentences(source, lead if source is sources[0] else None)
    ]
    order = [number for number, each in enumerate(sentences) if each.quotable] or list(range(len(sentences)))
    asks = next((number for number in order if asking and sentences[number].asks), None)
    order.sort(key=lambda number: (not sentences[number].leads, number != asks))
    chosen: dict[int, str] = {}
    room = length - len(" …")
    for number in order:
        text = sentences[number].text
        if len(text) > room:
            if room >= _WORTH_CUTTING:
                chosen[number] = shorten(text, room)
            break
        chosen[number] = text
        room -= len(text) + len(_GAP)
    line = ""
    for number in sorted(chosen):
        gap = number + 1 < len(sentences) and number + 1 not in chosen and not chosen[number].endswith("…")
        line += chosen[number] + (_GAP if gap else sentences[number].space if number + 1 in chosen else " ")
    return Quote(sources[0].message, line.strip() or "…", tuple(each.message for each in sources[1:]))


def _sentences(source: Quotable, lead: int | None) -> Iterator[_Sentence]:
    """Quotations of others are not quotable, and nor is long code, which is shown apart."""
    parsed = source.parsed
    for start, end, kind in parsed.parts:
        text = parsed.plain(max(start, source.body) if kind is Kind.PROSE else start, end)
        unfenced = _FENCE.sub("", text) if kind is Kind.CODE else text
        line = " ".join(unfenced.split())
        if line:
            yield _Sentence(
                f"`{line}`" if unfenced != text and "`" not in line else line,
                kind is Kind.PROSE or (kind is Kind.CODE and len(line) <= _SHORT_CODE),
                lead is not None and start <= lead < end,
                kind is Kind.PROSE and QUESTION_MARK.search(text) is not None,
                _space_after(line, parsed.masked[end : end + 1] if kind is Kind.PROSE else " "),
            )


def _space_after(sentence: str, following: str) -> str:
    """Chinese has no space between sentences. A message that ends on a word would run into the next."""
    if not following:
        return _NEXT_MESSAGE if sentence[-1].isalnum() else " "
    return "" if following.isalpha() else " "


def key_links(sources: Iterable[Quotable]) -> tuple[Quote, ...]:
    """Links in code and quotations are not the speaker's recommendations, and nor are pictures and pills."""
    found: dict[str, Quote] = {}
    for message, parsed, _ in sources:
        quotations = [part for part in parsed.parts if part.kind is Kind.QUOTE]
        for position, url in parsed.links:
            quoted = any(part.start <= position < part.end for part in quotations)
            if not (quoted or _IMAGE.search(url) or "matrix.to/#/@" in url or url.endswith("//")):
                found.setdefault(url, Quote(message, url))
    return tuple(found.values())[:MAX_LINKS]


def key_code(sources: Iterable[Quotable]) -> tuple[Quote, ...]:
    blocks = (
        Quote(message, code)
        for message, parsed, _ in sources
        for part in parsed.parts
        if part.kind is Kind.CODE and (code := _code(parsed, part.start, part.end))
    )
    return tuple(islice(blocks, MAX_CODE_BLOCKS))


def _code(parsed: ParsedText, start: int, end: int) -> str:
    """Without its fence, and with its lines indented as they were against each other."""
    line_start = parsed.masked.rfind("\n", 0, start) + 1
    block = parsed.plain(start, end)
    unfenced = _FENCE.sub("", block)
    if unfenced == block and parsed.masked[line_start:start].isspace():
        unfenced = parsed.plain(line_start, end)
    code = unfenced.strip("\r\n").rstrip()
    shown = "\n".join(code[:_CODE_LENGTH].split("\n")[:_CODE_LINES])
    return dedent(shown) if shown == code else dedent(shown).rstrip() + "\n…"
