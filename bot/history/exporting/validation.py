"""Checks that a record fits its table, on either database, and holds only values that the bot knows."""

from collections.abc import Iterable
from functools import cache
from typing import Annotated, Any, Literal, NotRequired

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from bot.core.json_fields import LAST_SECOND
from models.measures.satisfaction import BadCase, Fault
from models.message import MessageKind, Move, Origin
from models.summary import State
from models.text import storable
from storage import accounts, corrections, people
from storage.exclusions import Exclusion
from storage.ratings import Scale
from storage.room_values import VISIBILITIES
from storage.rooms import Mode
from storage.subscriptions import Period, Stage
from storage.threads import LARGEST_NUMBER
from storage.transfer import kinds
from storage.transfer.kinds import Record, RecordKind


def _one_of(values: Iterable[str]) -> Any:
    return Literal[tuple(map(str, values))]


_Text = Annotated[str, AfterValidator(storable)]
_Count = Annotated[int, Field(ge=0, le=LARGEST_NUMBER)]
_Id = Annotated[int, Field(ge=1, le=LARGEST_NUMBER // 2)]
_Position = Annotated[int, Field(ge=kinds.NOWHERE, lt=-kinds.NOWHERE)]
_Real = Annotated[float, Field(ge=-1, le=LAST_SECOND)]
"""A time or a share. The original of an edited message has the time -1."""
_BY_TYPE: dict[type, Any] = {str: _Text, int: _Count, float: _Real, bool: bool}
_BY_FIELD: dict[str, Any] = {
    **dict.fromkeys(kinds.POSITIONS, _Position),
    **dict.fromkeys(kinds.REFERENCES, _Text),
    **dict.fromkeys(("state", "given_state"), _one_of(State)),
    **dict.fromkeys(("mentions", "creators", "errand.via"), list[str]),
    "id": _Id,
    "place": Annotated[int, Field(gt=-(2**62), lt=2**62)],
    "addressees": list[tuple[str, _Count, _Count]],
    "power": dict[str, int],
    "item": dict[str, Any] | list[dict[str, Any]] | str,
    "event": dict[str, Any],
    "analysis.data": dict[str, Any],
    "excluded.reason": _one_of(Exclusion),
    "kind": _one_of(MessageKind),
    "history": _one_of(VISIBILITIES),
    "period": _one_of(Period),
    "minute": Annotated[int, Field(ge=0, lt=24 * 60)],
    "stage": Annotated[int, Field(ge=0, lt=Stage.RESOLVED.value)],
    "mode": _one_of(Mode),
    "move": _one_of(Move),
    "origin": _one_of(Origin),
    "scale": _one_of(Scale),
    "bad_case": _one_of([*BadCase, *Fault]),
    "value": Annotated[int, Field(ge=0, le=5)],
    "membership": _one_of(people.PRESENT),
    "correction.action": _one_of(corrections.CorrectionAction),
    "errand.action": _one_of(accounts.MembershipAction),
    "settings.name": _one_of([corrections.TITLE, corrections.STATE, corrections.ANSWER]),
}


def validated(kind: RecordKind, record: Record) -> Record:
    """Raises ValueError, which names the field and quotes no value."""
    try:
        return _adapter(kind).validate_python(record)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        field = ".".join(map(str, first["loc"]))
        raise ValueError(f"the {kind.name}'s {field!r:.60} is wrong ({first['msg']:.100})") from None


@cache
def _adapter(kind: RecordKind) -> TypeAdapter[Record]:
    return TypeAdapter(_shape(kind))


def _shape(kind: RecordKind) -> Any:
    fields: dict[str, Any] = {"room": _Text} if kind is kinds.ROOM else {}
    for field, column in zip(kind.fields, kind.columns, strict=True):
        special = _BY_FIELD.get(f"{kind.name}.{field}") or _BY_FIELD.get(field)
        shape = special or _BY_TYPE[column.type.python_type]
        fields[field] = NotRequired[shape | None] if column.nullable else shape
    for part in kind.parts:
        shape = _shape(part)
        fields[part.name] = NotRequired[shape if part.single else list[shape]]  # type: ignore[valid-type]
    declare: Any = TypedDict
    return with_config(ConfigDict(extra="forbid", allow_inf_nan=False))(declare(kind.name, fields))
