"""A Discord channel, as DiscordChatExporter writes it in JSON."""

import re
from collections.abc import Iterable
from functools import partial

from bot.core.json_fields import Json, id_at, list_at, name_at, object_at, text_at, value_at
from bot.history.readers.parts import Format, LogFile, RoomPart
from bot.history.readers.records import JsonRecord
from models.message import Message, MessageKind

_PRIVATE = ("DirectTextChat", "DirectGroupTextChat", "GuildPrivateThread")
_SPOKEN = ("Default", "Reply", "0", "19", "20", "23")
"""The exporter gives the number of a type that it has no name for. The last two answer commands."""
_MENTION = re.compile(r"<@!?(\d{1,30})>")


def read(records: Iterable[JsonRecord], log: LogFile) -> None:
    log.add_all(records, partial(_part, log), partial(_message, log))


def _part(log: LogFile, page: Json) -> RoomPart | None:
    key, name = f"discord:{id_at(page, 'channel', 'id')}", name_at(page, "channel", "name")
    if text_at(page, "channel", "type") in _PRIVATE and log.leaves_out(key, name, is_chosen=log.source.named):
        return None
    part = log.part(Format.DISCORD, key if name else None)
    part.name = name or None
    return part


def _message(log: LogFile, row: Json, _page: Json) -> Message | None:
    if str(row.get("type")) not in _SPOKEN:
        return None
    author, named = object_at(row, "author"), {id_at(each, "id"): each for each in list_at(row, "mentions")}
    # Mentions are left as ids where the exporter's Markdown processing was off.
    text = _MENTION.sub(lambda found: f"@{_name(named.get(found[1])) or 'someone'}", text_at(row, "content"))
    files = [name_at(each, "fileName") for each in list_at(row, "attachments")]
    files += [name_at(each, "name") for each in list_at(row, "stickers")]
    kind = MessageKind.TEXT if text else MessageKind.ATTACHMENT
    return Message(
        id_at(row, "id"),
        log.dates.seconds(row.get("timestamp")),
        _sender(author),
        text or ", ".join(files),
        _name(author),
        tuple(filter(None, map(_sender, named.values()))),
        reply_to=id_at(row, "reference", "messageId") or None,
        kind=MessageKind.NOTICE if value_at(author, "isBot") else kind,
    )


def _sender(user: object) -> str:
    """Until 2023, only a name with its four digits was unique."""
    digits = name_at(user, "discriminator")
    return name_at(user, "name") + (f"#{digits}" if digits.strip("0") else "")


def _name(user: object) -> str:
    return name_at(user, "nickname") or name_at(user, "name")
