"""Finds the sentences, code and links of a message, and hides its Markdown and its spoilers.

Titles are stored as character spans, and Markdown parsers report no positions within a line. So markup is
overwritten in place here, which keeps every position. Every pattern is bounded or scans at most
`MAX_LENGTH` characters.
"""

import re
from typing import NamedTuple

from models.message import Message, MessageKind
from models.negotiation.sentences import Kind, Span, split_sentences

MAX_LENGTH = 8000
"""Characters of a message that are read."""
HIDDEN = "\0"
SPOILER = "\ufffc"
"""Overwrites each character of a spoiler."""
URL = re.compile(r"https?://[^\s<>`\"|\0\ufffc，。？！]+")
ISSUE = re.compile(
    r"https?://[^\s<>`\"|()\0]{1,200}/(?:issues?|pull|pulls|merge_requests|ticket|show_bug\.cgi\?id=|\+bug)/?\d+"
)
"""The address of an issue or a pull request."""
QUESTION_MARK = re.compile(r"\?(?![A-Za-z0-9])|[？؟]")

_INLINE_CODE = r"(?<![`\\])(?P<ticks>`{1,3})(?!`)[^\n]{1,1000}?(?<!`)(?P=ticks)(?!`)"
_REOPENED = r"(?<=\s)\|\|\w[^|]{0,1000}\|\|"
"""After a lone `||` of code, the next pair of bars opens the spoiler and does not close it."""
_SPOILERS = re.compile(
    rf"(?P<code>```.*?```|{_INLINE_CODE})|\[spoiler\]|\|\|.+?(?:{_REOPENED}|\|\||(?P<unclosed>\Z))", re.DOTALL
)
_MARKUP = re.compile(
    rf"""(?P<code>{_INLINE_CODE})
    | \\(?P<escaped>[][*_`\#~|])
    | (?P<struck>(?<!~)~~(?![\s~])(?:[^~]|~(?!~)){{1,300}}~~[ ]?)
    | \[!\[(?P<picture>[^][\n]{{0,300}})\]\([^\s]{{1,600}}?\)\]\([^\s]{{1,600}}\)
    | (?P<image>!)?\[(?P<label>(?:[^][\n]|\[[^][\n]{{0,80}}\]){{0,300}})\]
      \((?P<target>(?:[a-z]{{2,12}}:|[/\#])(?:[^\s()]|\([^\s()]*\))*)(?:\ "[^"\n]{{0,200}}")?(?:\)|\Z)
    | <(?P<address>(?:https?://|mailto:)[^\s<>|]+)(?:\|(?P<caption>[^<>\n]{{1,300}}))?>
    | (?P<url>{URL.pattern})
    | ^[ ]{{0,3}}(?P<prefix>\#{{1,6}}[ ]|(?:>[ ]?)+|[-*_]{{3,}}$)
    | ^[ ]*(?P<bullet>[-*+])[ ]
    | (?P<emphasis>\*{{1,3}}|_{{1,3}})""",
    re.VERBOSE | re.MULTILINE,
)
_SPECIAL_NAME = re.compile(r"__[a-z_]+__")
_FILE_NAME = re.compile(
    r"(?:[\w()-]{1,60}|(?:screen ?shot|screen recording|pasted image|bildschirmfoto)[\w .,:()-]{0,60})"
    r"\.(?:png|jpe?g|gif|webp|mp4|mov|webm)",
    re.IGNORECASE,
)
_SPOILER_RUN = re.compile(f"{SPOILER}+")


class Hyperlink(NamedTuple):
    position: int
    url: str


class ParsedText(NamedTuple):
    masked: str
    """The text, with each character of markup overwritten by `HIDDEN`, and of a spoiler by `SPOILER`."""
    parts: list[Span]
    """Its sentences, blocks of code and quotations."""
    links: list[Hyperlink]

    def plain(self, start: int = 0, end: int | None = None) -> str:
        """What a reader sees of these characters."""
        return _SPOILER_RUN.sub("[spoiler]", self.masked[start:end].replace(HIDDEN, ""))


def has_words(message: Message) -> bool:
    """Whether the message can be quoted."""
    return message.quotable and bool(message.text[:MAX_LENGTH].strip()) and not is_attachment(message)


def is_attachment(message: Message) -> bool:
    """Logs that give no kinds show a picture as its file name."""
    return message.kind is MessageKind.ATTACHMENT or bool(
        _FILE_NAME.fullmatch(message.text[:MAX_LENGTH].strip())
    )


def parse(text: str) -> ParsedText:
    cut = len(text) > MAX_LENGTH
    text = text[:MAX_LENGTH]
    if cut:
        # The last word may be half of a link.
        text = text.rsplit(None, 1)[0] if len(text.split(None, 1)) > 1 else text
    if "||" in text or "[spoiler]" in text:
        text = _SPOILERS.sub(
            lambda found: (
                found[0]
                if found["code"] or (found["unclosed"] is not None and not cut)
                else SPOILER * len(found[0])
            ),
            text,
        )
    parts = split_sentences(text)
    characters, start = list(text), 0
    links: list[Hyperlink] = []
    for part in parts:
        if part.kind is Kind.CODE:
            links += _hide_markup(text, start, part.start, characters)
            start = part.end
    links += _hide_markup(text, start, len(text), characters)
    return ParsedText("".join(characters), parts, links)


def _hide_markup(text: str, start: int, end: int, characters: list[str]) -> list[Hyperlink]:
    """Overwrite the markup between `start` and `end` in `characters`, and return the links found there."""

    def hide(first: int, last: int) -> None:
        characters[first:last] = HIDDEN * (last - first)

    def keep_only(found: re.Match[str], group: str) -> None:
        hide(found.start(), found.start(group))
        hide(found.end(group), found.end())

    links = []
    opened: dict[str, int] = {}
    for found in _MARKUP.finditer(text, start, end):
        first, last = found.span()
        if found["escaped"]:
            keep_only(found, "escaped")
        elif found["struck"]:
            hide(first, last)
        elif found["picture"] is not None:
            keep_only(found, "picture")
        elif found["target"]:
            keep_only(found, "label")
            _hide_markup(text, *found.span("label"), characters)
            if not found["image"] and found[0].endswith(")") and URL.fullmatch(found["target"]):
                links.append(Hyperlink(first, found["target"]))
        elif found["address"]:
            keep_only(found, "caption" if found["caption"] else "address")
            if URL.fullmatch(found["address"]):
                links.append(Hyperlink(first, found["address"]))
        elif found["url"]:
            url = _without_punctuation(found["url"])
            links.append(Hyperlink(first, url.replace("\\_", "_")))
            for mark in [mark for mark in opened if found["url"].rstrip(".,;:!?)").endswith(mark)]:
                opening, closing = opened.pop(mark), text.rindex(mark, first, last)
                hide(opening, opening + len(mark))
                hide(closing, closing + len(mark))
        elif found["prefix"]:
            hide(*found.span("prefix"))
        elif found["bullet"]:
            characters[found.start("bullet")] = "•"
        elif mark := found["emphasis"]:
            before, after = text[first - 1 : first] or " ", text[last : last + 1] or " "
            # A mark within a word, as in snake_case or a*b, is no emphasis. Chinese has no spaces.
            opens = not (after.isspace() or (before.isascii() and before.isalnum()))
            closes = not (before.isspace() or (after.isascii() and after.isalnum()))
            if closes and mark in opened:
                opening = opened.pop(mark)
                if "\n\n" not in text[opening:first] and not _SPECIAL_NAME.fullmatch(text, opening, last):
                    hide(opening, opening + len(mark))
                    hide(first, last)
            elif opens:
                opened[mark] = first
    return links


def _without_punctuation(url: str) -> str:
    url = url.rstrip(".,;:!?'*]")
    if (unopened := url.count(")") - url.count("(")) > 0:
        url = url.rsplit(")", unopened)[0].rstrip(".,;:!?'*]")
    return url
