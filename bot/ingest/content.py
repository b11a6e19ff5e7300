"""Reads the content of a Matrix message as today's clients and bridges write it."""

import re
from typing import NamedTuple

from bot.core.json_fields import Json, id_at, list_at, name_at, object_at, text_at, value_at
from bot.ingest import html
from models.message import MessageKind
from models.text import storable

MAX_MENTIONS = 16
POLLS = ("m.poll.start", "org.matrix.msc3381.poll.start")
_FILES = ("m.image", "m.file", "m.video", "m.audio")
_REPLY_FALLBACK = re.compile(r"> (?:\* )?<@[^\n]*(?:\n>[^\n]*)*\n*")
_RELAY_PREFIX = re.compile(r"(\[[\w.-]{1,30}\] )?<([^<>\n]{1,100})> ")
_RELAY_ACCOUNT = re.compile(r"@[^:]*(?:bridge|relay|bot)", re.I)
_MARKDOWN_PILL = re.compile(r"\[([^\[\]\n]{1,255})\]\((https://matrix\.to/#/[^\s()]{1,800})\)")
_SLACK_LINK = re.compile(r"<(https?://[^\s<>|]{1,2000})\|([^<>\n]{1,300})>")
_CODE = re.compile(r"(```.*?(?:```|\Z)|`[^`\n]*`)", re.DOTALL)
_OTHER_COMMAND = re.compile(r"![^\W\d_][\w-]*(?:\s|\Z)")


class Content(NamedTuple):
    text: str
    kind: MessageKind
    relayed: str
    """The speaker that a bridge names, if any."""
    mentions: tuple[str, ...]
    opening_pill: tuple[str, str] | None
    """The user whose pill the text starts with, and the words that stand for them."""


def read_content(event_type: str, content: Json, user: str, *, is_edit: bool = False) -> Content:
    rendered = _words(event_type, content)
    text = rendered.text
    # An edit has no reply relation of its own, but bridges repeat the fallback in it.
    is_reply = is_edit or value_at(content, "m.relates_to", "m.in_reply_to")
    if is_reply and (fallback := _REPLY_FALLBACK.match(text)):
        text = text[fallback.end() :]
    relayed, text = _without_relay(content, text, user)
    named = [*list_at(content, "m.mentions", "user_ids"), *(pill[0] for pill in rendered.pills)]
    mentions = tuple(dict.fromkeys(each for each in map(id_at, named) if each.startswith("@")))[:MAX_MENTIONS]
    opening = next((pill for pill in rendered.pills[:1] if text.lstrip().startswith(pill[1])), None)
    return Content(text, kind_of(text, _declared_kind(event_type, content)), relayed, mentions, opening)


def kind_of(text: str, kind: MessageKind = MessageKind.TEXT) -> MessageKind:
    """A person's text that starts like `!paste` is a command, unless it goes on as a whole question."""
    if kind not in (MessageKind.TEXT, MessageKind.COMMAND):
        return kind
    is_command = _OTHER_COMMAND.match(text) and not (text.rstrip().endswith("?") and len(text.split()) > 5)
    return MessageKind.COMMAND if is_command else MessageKind.TEXT


def _declared_kind(event_type: str, content: Json) -> MessageKind:
    msgtype = content.get("msgtype")
    # The body of a file is a caption only where a different file name stands beside it.
    is_bare_file = msgtype in _FILES and text_at(content, "filename") in ("", text_at(content, "body"))
    if event_type == "m.sticker" or is_bare_file or msgtype == "m.location":
        return MessageKind.ATTACHMENT
    return MessageKind.NOTICE if msgtype == "m.notice" else MessageKind.TEXT


def _words(event_type: str, content: Json) -> html.Rendered:
    if event_type in POLLS:
        return html.Rendered(_poll(content))
    if (formatted := text_at(content, "formatted_body")) and (rendered := html.render(formatted)).text:
        # A character reference can spell what no database takes.
        return html.Rendered(_with_plain_links(storable(rendered.text), rendered.pills), rendered.pills)
    pills: list[tuple[str, str]] = []
    return html.Rendered(_with_plain_links(text_at(content, "body"), pills), pills)


def _with_plain_links(text: str, pills: list[tuple[str, str]]) -> str:
    """Outside code, spell out Element X's Markdown pills and Slack's links. Pills are added to the list."""
    if "](https://matrix.to/" not in text and "<http" not in text:
        return text

    def pill(found: re.Match[str]) -> str:
        if user := html.user_in(found[2]):
            pills.append((user, found[1]))
        return found[1] if user else found[0]

    pieces = _CODE.split(text)
    for at in range(0, len(pieces), 2):
        pieces[at] = _SLACK_LINK.sub(lambda link: html.spelled_link(link[2], link[1]), pieces[at])
        pieces[at] = _MARKDOWN_PILL.sub(pill, pieces[at])
    return "".join(pieces)


def _poll(content: Json) -> str:
    """The question, then each option on a line of its own."""
    poll = object_at(content, "m.poll") or object_at(content, "org.matrix.msc3381.poll.start")
    options = (_poll_text(option) for option in list_at(poll, "answers")[:20])
    question = _poll_text(poll.get("question"))
    return (
        "\n".join([question, *(f"- {each}" for each in options if each)]) if question else _poll_text(content)
    )


def _poll_text(part: object) -> str:
    forms = (
        text_at(form, "body")
        for form in list_at(part, "m.text")
        if not text_at(form, "mimetype").endswith("html")
    )
    return next(forms, "") or text_at(part, "org.matrix.msc1767.text") or text_at(part, "body")


def _without_relay(content: Json, text: str, user: str) -> tuple[str, str]:
    profile = object_at(content, "com.beeper.per_message_profile")
    if name := name_at(profile, "displayname") or name_at(profile, "id"):
        return name, text.removeprefix(f"{name}: ")
    # People write a bare <word> too, to quote each other or to name a tag.
    if (prefix := _RELAY_PREFIX.match(text)) and (prefix[1] or _RELAY_ACCOUNT.match(user)):
        return prefix[2], text[prefix.end() :]
    return "", text
