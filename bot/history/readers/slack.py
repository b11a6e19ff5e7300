"""A Slack workspace's export: a folder for each channel, and in it a file for each day."""

import html
import re
from collections.abc import Iterable
from functools import lru_cache, partial
from typing import NamedTuple

from bot.core.json_fields import Json, id_at, list_at, name_at, object_at, text_at
from bot.history.readers.parts import Format, LogFile
from bot.history.readers.problems import Report
from bot.history.readers.records import JsonRecord, Records
from bot.history.readers.sources import SlackExport
from bot.ingest.html import spelled_link
from models.message import Message, MessageKind

_SPOKEN = ("", "thread_broadcast", "reply_broadcast", "me_message", "file_share", "bot_message")
"""The other subtypes are joins, changes of the topic, and what is left of deleted messages."""
_MARKUP = re.compile(r"<([^<>|\s]{1,2000})(?:\|([^<>]{0,2000}))?>|&(?:lt|gt|amp);")


class _Workspace(NamedTuple):
    people: dict[str, tuple[str, str]]
    """By their ids, each with a handle and a display name."""
    channels: dict[str, Json]
    """By the names of their folders. Direct chats and private channels are listed in other files."""


def read(records: Iterable[JsonRecord], log: LogFile) -> None:
    source = log.source
    workspace, name = _workspace(source.slack), source.path.absolute().parent.name if source.path else "Slack"
    channel = workspace.channels.get(name)
    key = f"slack:{id_at(channel, 'id') or name}"
    is_private = channel is None or channel.get("is_private")
    if is_private and log.leaves_out(key, name, is_chosen=not (source.slack and source.slack.is_whole)):
        return
    part = log.part(Format.SLACK, key)
    part.name = name_at(name)
    log.add_all(records, lambda _: part, partial(_message, workspace, log))


@lru_cache(maxsize=1)
def _workspace(export: SlackExport | None) -> _Workspace:
    users, channels = (
        [row for _, row, _ in Records(each.chunks(), Report(each.name))] if each else []
        for each in ((export.users, export.channels) if export else (None, None))
    )
    people = {id_at(user, "id"): _person(user, object_at(user, "profile")) for user in users}
    return _Workspace(people, {text_at(channel, "name"): channel for channel in channels})


def _person(user: Json, profile: Json) -> tuple[str, str]:
    names = name_at(profile, "display_name"), name_at(profile, "real_name"), name_at(user, "real_name")
    return name_at(user, "name") or id_at(user, "id"), next(filter(None, names), "")


def _message(workspace: _Workspace, log: LogFile, row: Json, _page: Json) -> Message | None:
    if (subtype := text_at(row, "subtype")) not in _SPOKEN:
        return None
    # People from other workspaces are described in their own messages.
    user, profile, mentions = id_at(row, "user"), object_at(row, "user_profile"), list[str]()
    sender, name = workspace.people.get(user) or _person({"id": user} | profile, profile)
    is_bot = subtype == "bot_message" or bool(id_at(row, "bot_id") and "client_msg_id" not in row)

    def spelled(found: re.Match[str]) -> str:
        target, label = (found[1] or "").replace("&amp;", "&"), _MARKUP.sub(spelled, found[2] or "")
        if target.startswith("@"):
            handle, shown = workspace.people.get(target[1:]) or (label or target[1:], "")
            mentions.append(handle)
            return f"@{shown or handle}"
        if target.startswith("#"):
            names = (name for name, each in workspace.channels.items() if each.get("id") == target[1:])
            return f"#{label or next(names, 'channel')}"
        if target.startswith("!"):
            return label or f"@{target[1:]}"
        if target.startswith("http"):
            return spelled_link(label or target, target)
        return label or target or html.unescape(found[0])

    files = [*list_at(row, "files"), *filter(None, [object_at(row, "file")])]
    # Before 2018, the text only said that a file was uploaded.
    written = text_at(row, "file", "initial_comment", "comment") if "file" in row else text_at(row, "text")
    text = _MARKUP.sub(spelled, written)
    kind = MessageKind.NOTICE if is_bot else MessageKind.TEXT if text else MessageKind.ATTACHMENT
    ts, root = text_at(row, "ts"), text_at(row, "thread_ts")
    return Message(
        ts,
        log.dates.seconds(ts),
        sender or name_at(row, "username") or id_at(row, "bot_id"),
        text or ", ".join(name_at(each, "name") or "file" for each in files),
        name,
        tuple(dict.fromkeys(mentions)),
        root=root if root not in ("", ts) else None,
        kind=kind,
    )
