"""Telegram Desktop's `result.json`, of one chat or of a whole account."""

from collections.abc import Iterable
from functools import partial
from pathlib import PurePosixPath

from bot.core.json_fields import Json, list_at, name_at, text_at, value_at
from bot.history.readers.parts import Format, LogFile, RoomPart
from bot.history.readers.records import OF_ACCOUNT, JsonRecord
from bot.ingest.html import spelled_link
from models.message import Message, MessageKind

_FORMS = {"code": "`{}`", "pre": "\n```\n{}\n```\n", "strikethrough": "~~{}~~", "spoiler": "[spoiler]"}


def read(records: Iterable[JsonRecord], log: LogFile) -> None:
    log.add_all(records, partial(_part, log), partial(_message, log))


def _part(log: LogFile, page: Json) -> RoomPart | None:
    key, name = name_at(f"telegram:{page.get('id')}"), name_at(page, "name")
    is_public, is_chosen = (
        text_at(page, "type").startswith("public_"),
        log.source.named and OF_ACCOUNT not in page,
    )
    if not is_public and log.leaves_out(key, name, is_chosen=is_chosen):
        return None
    part = log.part(Format.TELEGRAM, key if "id" in page else None)
    part.name = name or None
    return part


def _message(log: LogFile, row: Json, _page: Json) -> Message | None:
    if row.get("type") == "service" or "action" in row:
        return None
    pieces = list_at(row, "text")
    text = (text_at(row, "text") or "".join(map(_spelled, pieces))).strip("\n")
    text = text or text_at(row, "poll", "question")
    path = text_at(row, "file_name") or text_at(row, "photo") or text_at(row, "file")
    # A file that was not downloaded has a remark in brackets for its path.
    file = text_at(row, "sticker_emoji") or ("file" if path.startswith("(") else PurePosixPath(path).name)
    # A message can also answer one in another chat.
    target = None if "reply_to_peer_id" in row else _number(row, "reply_to_message_id")
    return Message(
        _number(row, "id"),
        # Older exports have only the time on the clock of whoever made them.
        log.dates.seconds(row.get("date_unixtime") or row.get("date")),
        name_at(row, "from_id") or _number(row, "from_id") or name_at(row, "from"),
        text or file,
        name_at(row, "from"),
        tuple(f"user{user}" for each in pieces if (user := _number(each, "user_id"))),
        reply_to=target or None,
        kind=MessageKind.TEXT if text else MessageKind.ATTACHMENT,
    )


def _spelled(piece: object) -> str:
    words, kind = text_at(piece) or text_at(piece, "text"), text_at(piece, "type")
    if kind == "text_link":
        return spelled_link(words, text_at(piece, "href"))
    if kind == "blockquote":
        return "".join(f"> {line}\n" for line in words.split("\n"))
    return _FORMS.get(kind, "{}").format(words)


def _number(raw: object, key: str) -> str:
    """Other programs that have saved the file write a number as text, or with a point."""
    value = str(value_at(raw, key)).strip().removesuffix(".0")
    return value if value.removeprefix("-").isdecimal() else ""
