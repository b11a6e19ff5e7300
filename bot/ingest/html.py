"""Turns a message's `formatted_body` into the text that people see, with code and quotations as Markdown."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

SPOILER = "[spoiler]"
_MAX_DEPTH = 40
"""Deeper elements are left out. The specification lets clients stop at 100."""
_USER_LINK = re.compile(
    r"https://matrix\.to/#/(?:@|%40)([^/?]{1,765})(?:\?.*)?|matrix:u/([^/?]{1,765})(?:\?.*)?"
)
_BLOCKS = {"p", "div", "ul", "ol", "table", "tr", "details", "summary", "hr", *(f"h{n}" for n in range(1, 7))}
_BREAK = "\0"
"""Stands for the edge of a block until the end, when each run of them becomes one line break."""
_BREAKS = re.compile(r"\0[\0\n]*")
_TICKS = re.compile(r"`+")


@dataclass
class Rendered:
    text: str = ""
    pills: list[tuple[str, str]] = field(default_factory=list)
    """Each mentioned user, with the words that stand for them in the text."""


def render(html: str) -> Rendered:
    # Only Matrix's messages need it, and `split` should start quickly on other logs.
    from lxml import etree

    rendered = Rendered()
    root = etree.HTML(f"<div>{html}</div>".encode(), etree.HTMLParser(encoding="utf-8", remove_comments=True))
    rendered.text = _lines(_element(root, rendered, 0))
    return rendered


def user_in(link: str) -> str | None:
    """The user that a matrix.to link or a `matrix:` URI points to."""
    found = _USER_LINK.fullmatch(link)
    return "@" + unquote(found[1] or found[2]) if found else None


def spelled_link(label: str, url: str) -> str:
    """Both are shown, since a label can hide where a link leads."""
    return (
        url
        if label.rstrip("/") in ("", url.rstrip("/"), url.partition("://")[2].rstrip("/"))
        else f"{label} ({url})"
    )


def _lines(text: str) -> str:
    return _BREAKS.sub("\n", text.replace("\n" + _BREAK, _BREAK)).strip()


def _element(element: Any, rendered: Rendered, depth: int) -> str:
    tag, attributes = element.tag, element.attrib
    if "data-mx-spoiler" in attributes:
        return SPOILER
    is_fallback = tag == "mx-reply" or "data-mx-profile-fallback" in attributes
    if is_fallback or depth > _MAX_DEPTH or tag in ("script", "style") or not isinstance(tag, str):
        return ""
    inner = (element.text or "") + "".join(
        _element(child, rendered, depth + 1) + _after(child) for child in element
    )
    is_in_code = any(parent.tag in ("pre", "code") for parent in element.iterancestors())
    if tag == "br":
        return "\n"
    if is_in_code:
        return inner
    match tag:
        case "pre":
            fence = _fence(inner, 3)
            return f"{_BREAK}{fence}\n{inner.strip(chr(10))}\n{fence}{_BREAK}"
        case "code" if inner.strip():
            fence = _fence(inner, 1)
            return f"{fence}{inner}{fence}" if len(fence) == 1 else f"{fence} {inner} {fence}"
        case "blockquote":
            # The empty line ends the quotation.
            return _BREAK + "".join(f"> {line}\n" for line in _lines(inner).split("\n")) + "\n"
        case "li":
            return f"{_BREAK}- {_lines(inner)}{_BREAK}"
        case "del" | "s" | "strike":
            return f"~~{inner}~~"
        case "img":
            return str(attributes.get("alt") or attributes.get("title") or "")
        case "td" | "th":
            return inner + " "
        case "a":
            return _link(inner.strip(), attributes.get("href", ""), rendered)
    return f"{_BREAK}{inner}{_BREAK}" if tag in _BLOCKS else inner


def _after(element: Any) -> str:
    """The text that follows an element. A line break there only lays the HTML out."""
    tail: str = element.tail or ""
    return tail.removeprefix("\n") if element.tag in ("br", "blockquote") else tail


def _link(label: str, url: str, rendered: Rendered) -> str:
    if user := user_in(url):
        rendered.pills.append((user, label := user if label in ("", url) else label))
        return label
    is_room = url.startswith("https://matrix.to/#/") and label.startswith("#")
    return spelled_link(label, url) if url.startswith(("https://", "http://")) and not is_room else label


def _fence(code: str, shortest: int) -> str:
    return "`" * max(shortest, 1 + max(map(len, _TICKS.findall(code)), default=0))
