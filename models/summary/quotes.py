"""Makes quotes of the passages that are worth most. Words are left out, never changed."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, islice, takewhile, zip_longest
from textwrap import dedent
from typing import NamedTuple

from models.message import Message, ThreadedMessage
from models.negotiation.sentences import Kind
from models.summary.markup import HIDDEN, URL, ParsedText, is_attachment, parse
from models.summary.passages import passages_of
from models.summary.values import Passage, Quote

MAX_LINKS = 3
MAX_CODE_BLOCKS = 2
_CODE_LINES, _CODE_LENGTH, _FILE_NAME_LENGTH = 12, 600, 60
_GAP, _NEXT_MESSAGE, _NEXT_LINE = " … ", " · ", " ↵ "
_NEEDED, _NEEDED_LINE = 0.07, 0.5
"""A passage of less worth than this share of the best one's is quoted only as context.

The second share is for a line of a long block of code.
"""
_NEXT_LINE_SHARE = 0.93
"""In a fix, a line of code is worth at least this share of the one before it."""
_PAUSE_SECONDS = 180
"""Messages that are further apart are joined as if words were left out between them."""
_LENGTH_POWER = 0.5
_SHORT_CONTEXT, _SHORT_BLOCK = 150, 5
"""Characters of a passage, and lines of code."""
_FENCE = re.compile(r"\A[`~]{3,}(?:[\w+#-]{0,20}[ \t]*\r?\n)?|(?<![`~])[`~]{3,}\Z")
_GREETING = re.compile(
    r"(?:hi+|hello|hey|heya|hiya|howdy|greetings|good (?:morning|afternoon|evening))"
    r"(?:,? (?:all|guys|folks|everyone|everybody|there|people|friends|team)\b"
    r"|[,.!:;)]|\s-|\s(?=(?-i:[@A-Z]))|[ \t]*(?:\n|\Z))[\s,.!:;)-]*+",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(r"(?:however|but|this|that|these|it|so|which|instead|otherwise)\b", re.IGNORECASE)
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
    sources: Sequence[Quotable],
    length: int,
    worth: Mapping[tuple[str, int], float] | None = None,
    *,
    is_fix: bool = False,
) -> Quote:
    """One line of one person's messages, of which the first is the main one.

    `worth` is by a passage's message and start. Without any for these messages, earlier prose is worth more.
    """
    main = sources[0].message
    if is_attachment(main):
        return Quote(main, f"[attachment: {shorten(main.text, _FILE_NAME_LENGTH)}]")
    in_order = sorted(sources, key=lambda each: each.message.time)
    known = {
        key: value for key, value in (worth or {}).items() if any(key[0] == s.message.id for s in sources)
    }
    passages = list[Passage]()
    for before, source in zip([None, *in_order], in_order, strict=False):
        if before and passages and source.message.time - before.message.time > _PAUSE_SECONDS:
            passages[-1] = passages[-1]._replace(space=_GAP)
        for each in _passages(source, known):
            goes_on = is_fix and each.is_code and passages and passages[-1].space == _NEXT_LINE
            least = _NEXT_LINE_SHARE * passages[-1].worth if goes_on else 0
            passages.append(each._replace(worth=max(each.worth, least)))
    return Quote(main, _line(passages, length), tuple(each.message for each in sources[1:]), tuple(passages))


def as_one_line(text: str) -> str:
    """All of a text. Its line breaks stay visible, since two commands must not read as one."""
    lines = []
    for place, part in enumerate(re.split(r"```(?:\w{0,20}\n)?", text)):
        own = [" ".join(line.split()) for line in part.split("\n") if line.strip()]
        lines += [f"`{line}`" for line in own] if place % 2 else own
    return _NEXT_LINE.join(lines) or text


def least_length(said: Quote) -> int:
    """The room that its best passage needs."""
    return len(max(said.passages, key=lambda each: each.worth).text) + len(_GAP) if said.passages else 1


def within(said: Quote, length: int) -> Quote:
    """The quote in at most this many characters, which keeps its best passages whole."""
    if len(said.text) <= length:
        return said
    return replace(said, text=_line(said.passages, length) if said.passages else shorten(said.text, length))


def _passages(source: Quotable, worth: Mapping[tuple[str, int], float]) -> Iterator[Passage]:
    parsed, spans = source.parsed, passages_of(source.parsed)
    for number, ((start, end, kind), following) in enumerate(zip_longest(spans, spans[1:])):
        line = " ".join(parsed.plain(max(start, source.body) if kind is Kind.PROSE else start, end).split())
        is_code = kind is Kind.CODE
        by_place = 0.7 ** sum(each.kind is Kind.PROSE for each in spans[:number]) * (kind is Kind.PROSE)
        space = _space_after(line or " ", parsed.masked[end : end + 1]) if kind is Kind.PROSE else " "
        if following and parsed.plain(end, following.start).strip("`~> \t\r\n").count("\n") > 1:
            space = _GAP
        elif is_code and (not following or following.kind is Kind.CODE):
            space = _NEXT_LINE if following else _NEXT_MESSAGE
        if line:
            text = f"`{line}`" if is_code and "`" not in line else f"> {line}" if kind is Kind.QUOTE else line
            yield Passage(
                text, worth.get((source.message.id, start), 0) if worth else by_place, space, is_code
            )


def _line(passages: Sequence[Passage], length: int) -> str:
    if len(passages) < 2:
        return shorten(passages[0].text, length) if passages else "…"
    numbers = range(len(passages))
    best = max(numbers, key=lambda number: passages[number].worth)
    chosen: set[int] = set()

    def add(*some: int) -> bool:
        if fits := len(_joined(passages, chosen.union(some))) <= length:
            chosen.update(some)
        return fits

    def with_sequel(number: int) -> list[int]:
        """What leads in says nothing without what follows it."""
        if not (number + 1 in numbers and _leads_in(passages[number], passages[number + 1])):
            return [number]
        # Of pasted output, the first line is seldom the one that tells.
        block = takewhile(lambda line: passages[line].is_code, numbers[number + 1 :])
        return [number, *with_sequel(max(block, key=lambda line: passages[line].worth, default=number + 1))]

    # Of a long block of code, only the needed lines are quoted.
    runs = (
        list(run) for is_code, run in groupby(numbers, lambda number: passages[number].is_code) if is_code
    )
    pasted = {number for run in runs if len(run) > _SHORT_BLOCK for number in run}

    def gain(number: int) -> float:
        return float(passages[number].worth / (len(passages[number].text) + 20) ** _LENGTH_POWER)

    if not (add(*(sequel := with_sequel(best))) or add(sequel[-1])):
        return shorten(_joined(passages, set(sequel)).removesuffix(_GAP.rstrip()), length)
    for number in sorted(numbers, key=gain, reverse=True):
        if passages[number].worth > (_NEEDED_LINE if number in pasted else _NEEDED) * passages[best].worth:
            add(*with_sequel(number))
    # What room is left goes to the context: the rest of a sentence, a list or code, and short gaps.
    for number in [*numbers, *reversed(numbers)]:
        before, after = number - 1 in chosen, number + 1 in chosen
        is_short = len(passages[number].text) <= _SHORT_CONTEXT and number not in pasted
        if number not in chosen and (
            (before and _runs_on(passages[number - 1], passages[number]) and number not in pasted)
            or (after and _runs_on(passages[number], passages[number + 1]) and number not in pasted)
            or (after and is_short and (before or _POINTS_BACK.match(passages[number + 1].text)))
        ):
            add(*with_sequel(number))
    return _joined(passages, chosen)


def _leads_in(one: Passage, following: Passage) -> bool:
    stops_before_code = following.is_code and not one.is_code and one.text[-1].isalpha()
    return stops_before_code or one.text.endswith((":", "："))


def _runs_on(one: Passage, following: Passage) -> bool:
    is_list = one.text.startswith("•") and following.text.startswith("•")
    return is_list or _leads_in(one, following) or one.text.endswith((",", ";")) or one.space == _NEXT_LINE


def _joined(passages: Sequence[Passage], chosen: set[int]) -> str:
    """An ellipsis stands between two passages that are apart, and after code or a sentence that goes on."""
    line = ""
    for number in sorted(chosen):
        passage = passages[number]
        line += passage.text
        if number + 1 in chosen:
            line += passage.space
        elif number + 1 < len(passages) and (number < max(chosen) or _runs_on(passage, passages[number + 1])):
            line += _GAP
    return line.rstrip()


def _space_after(sentence: str, following: str) -> str:
    """Chinese has no space between sentences. A line that ends on a word would run into the next."""
    if following in ("", "\n", "\r"):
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
