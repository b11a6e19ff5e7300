"""The query parameters of the pages and the API, and the bodies of the console's forms."""

import hmac
import re
from datetime import datetime, timedelta
from datetime import time as datetime_time
from typing import Annotated, Literal
from urllib.parse import parse_qs

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, PlainValidator, ValidationInfo

from models.summary import State
from models.text import storable
from storage.browsing import Cursor
from storage.ids import Position, ThreadNumber
from storage.review import ReviewCause
from storage.threads import LARGEST_NUMBER


def _timestamp(value: str, info: ValidationInfo) -> float:
    """The context is the time zone of a value that names none. A date in `until` includes that day."""
    try:
        # A plus that was not escaped arrives as a space.
        moment = datetime.fromisoformat(re.sub(r"(?<=:\d\d) (?=\d\d:?\d\d$)", "+", value))
        moment += timedelta(info.field_name == "until" and len(value) <= len("2000-01-01"))
        return moment.replace(tzinfo=moment.tzinfo or info.context).timestamp()
    except (ValueError, OverflowError):
        raise ValueError("Input should look like 2026-03-31 or 2026-03-31T14:00:00Z") from None


def _cursor(value: str) -> Cursor:
    if found := re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]{1,20})?)_([0-9]{1,18})", value):
        return float(found[1]), int(found[2])
    raise ValueError("Input should be the `next` of the page before")


def cursor_text(cursor: Cursor | None) -> str | None:
    return f"{max(cursor[0], 0):.9f}".rstrip("0").rstrip(".") + f"_{cursor[1]}" if cursor else None


Text = Annotated[str, Field(max_length=500), AfterValidator(storable)]
Number = Annotated[int, Field(gt=0, le=2**62)]
Timestamp = Annotated[float, PlainValidator(_timestamp)]
_ANY_CASE = BeforeValidator(str.lower)


class Parameters(BaseModel, frozen=True):
    q: Text = ""
    person: Text = ""
    state: Annotated[State | None, _ANY_CASE] = None
    because: Annotated[ReviewCause | None, _ANY_CASE] = None
    checked: bool = False
    since: Timestamp | None = None
    until: Timestamp | None = None
    date: Timestamp | None = None
    time: datetime_time | None = None
    """Of the day in `date`, or of today."""
    days: Annotated[Annotated[int, Field(gt=0, le=3650)] | Literal["all"] | None, _ANY_CASE] = None
    thread: ThreadNumber | None = Field(default=None, gt=0, le=LARGEST_NUMBER)
    limit: int = Field(default=25, gt=0, le=200)
    cursor: Annotated[Cursor, PlainValidator(_cursor)] | None = None
    page: Number = 1
    at: Position | None = None
    before: Number | None = None
    after: Number | None = None
    done: Number | None = None
    """The correction that the page reports as just made."""

    @property
    def key(self) -> int | None:
        """The cursor of a list that is ordered by one number."""
        return self.cursor[1] if self.cursor else None


def fields_of(body: bytes) -> dict[str, list[str]]:
    """Fields that were left empty are left out."""
    fields = parse_qs(body.decode(errors="replace"))
    return {name: [storable(value) for value in values] for name, values in fields.items()}


def csrf_token(session_secret: str) -> str:
    return hmac.new(session_secret.encode(), b"csrf", "sha256").hexdigest()
