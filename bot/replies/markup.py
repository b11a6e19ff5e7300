"""A chat message in its two forms, plain and HTML. A plain string is always escaped, so text stays text."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape, unescape

from models.text import isolated, one_line

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""With the marks that would reverse the direction of the bot's own words after a quote."""
_TAG, _BREAK = re.compile("<[^>]*>"), re.compile("<br>|</p>")
_LONG_URL = re.compile(
    r"(?<![^\s(])https?://([\w.-]+)/[^\s<>`\"]{24,300}(?<![.,;:!?)])(?=[.,;:!?)]*(?:\s|$))"
)
_CODE_SPAN = re.compile(r"`+([^`]+)`+")
_URL_MARK = "/…\ufffc"


@dataclass(frozen=True, slots=True)
class Markup:
    plain: str
    html: str

    @property
    def size(self) -> int:
        """Bytes in an event, at the worst: encrypted content is ASCII JSON."""
        return len(json.dumps([self.plain, self.html]))

    @property
    def visible_length(self) -> int:
        """The characters that a client shows, with one for each line break."""
        return len(unescape(_TAG.sub("", _BREAK.sub("\n", self.html))))


Part = Markup | str


def text(*parts: Part) -> Markup:
    return join("", parts)


def join(separator: Part, parts: Iterable[Part]) -> Markup:
    between, marked = _marked(separator), [_marked(part) for part in parts]
    return Markup(
        between.plain.join(each.plain for each in marked), between.html.join(each.html for each in marked)
    )


def lines(*parts: Part | None) -> Markup:
    return join("\n", (part for part in parts if part))


def paragraphs(*parts: Part | None) -> Markup:
    """Groups of lines with space between them. A part that holds blocks already is not wrapped again."""
    marked = [_marked(part) for part in parts if part]
    blocks = (each.html if each.html.startswith("<p>") else f"<p>{each.html}</p>" for each in marked)
    return Markup("\n".join(each.plain for each in marked), "".join(blocks))


def bold(part: Part) -> Markup:
    return _tagged("strong", part)


def italic(part: Part) -> Markup:
    return _tagged("em", part)


def person(name: str) -> Markup:
    words = isolated(_CONTROLS.sub("", name))
    return Markup(words, escape(words, quote=False))


def code(words: str) -> Markup:
    return _tagged("code", words)


def link(label: str, url: str) -> Markup:
    return Markup(f"{label} {url}", f'<a href="{escape(url)}">{escape(label)}</a>')


def excerpt(words: str, length: int) -> Markup:
    """People's words as one line. A long URL becomes a link that shows its host, and code is set as code."""
    urls: list[re.Match[str]] = []

    def abbreviate(url: re.Match[str]) -> str:
        urls.append(url)
        return url[1] + _URL_MARK

    whole = _LONG_URL.sub(abbreviate, _CONTROLS.sub("", words[: 16 * length]).replace("\ufffc", ""), count=2)
    line = one_line(whole, length)
    if len(line) < len(" ".join(whole.split())) and " " in line[-25:]:
        line = line.rpartition(" ")[0].rstrip(",;:.… ") + "…"
    *starts, end = line.split(_URL_MARK)
    pieces = []
    for start, url in zip(starts, urls, strict=False):
        pieces += [_with_code(start.removesuffix(url[1])), Markup(url[0], link(f"{url[1]}/…", url[0]).html)]
    return text(*pieces, _with_code(end))


def _with_code(words: str) -> Markup:
    pieces, tick = enumerate(_CODE_SPAN.split(words)), Markup("`", "")
    return text(*(text(tick, code(each), tick) if at % 2 else each for at, each in pieces))


def _tagged(tag: str, part: Part) -> Markup:
    marked = _marked(part)
    return Markup(marked.plain, f"<{tag}>{marked.html}</{tag}>")


def _marked(part: Part) -> Markup:
    if isinstance(part, Markup):
        return part
    words = _CONTROLS.sub("", part)
    return Markup(words, escape(words, quote=False).replace("\n", "<br>"))
