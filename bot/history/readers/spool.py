"""Where messages wait between reading and threading, so that a log's text need not fit in memory."""

import marshal
import os
import tempfile
from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from bot.ingest.events import MessageEvent
from models.errors import UnbraidError
from models.message import Message, MessageKind, Speaker

T = TypeVar("T")
_KINDS = {kind.value: kind for kind in MessageKind}
Numbers = NDArray[np.int64]

_IN_MEMORY = 8 << 20


class Spool:
    """Numbered values: in memory while they are few, then in a temporary file that has no name."""

    def __init__(self) -> None:
        self._starts = array("q", [0])
        self._pending = bytearray()
        self._written = 0
        self._copied = array("q")
        self._file: IO[bytes] | None = None

    def add(self, value: Any) -> int:
        self._pending += marshal.dumps(value)
        self._starts.append(self._written + len(self._pending))
        if len(self._pending) > _IN_MEMORY:
            self._write()
        return len(self._starts) - 2

    def __getitem__(self, number: int) -> Any:
        start, end = self._starts[number], self._starts[number + 1]
        if self._file and start < self._written:
            return marshal.loads(os.pread(self._file.fileno(), end - start, start))
        return marshal.loads(self._pending[start - self._written : end - self._written])

    def put(self, message: Message, event: MessageEvent | None = None) -> int:
        """Most formats tell nothing but the message, and give no event."""
        fields = message.id, message.time, message.sender, message.text, message.name, message.mentions
        more = (event.user, event.visibility, event.matrix_id) if event else ()
        return self.add((*fields, message.reply_to, message.root, message.thread, message.kind.value, more))

    def put_again(self, number: int, event: MessageEvent) -> int:
        """A changed copy of a message, under a new number."""
        self._copied.append(number)
        return self.put(event.message, event)

    def first_number(self, number: int) -> int:
        """The number that a message got when its file was read. Copies come after all files."""
        place = number - (len(self._starts) - 1 - len(self._copied))
        return self._copied[place] if place >= 0 else number

    def message(self, number: int) -> Message:
        return _message(self[number])

    def event(self, number: int) -> MessageEvent:
        row = self[number]
        return MessageEvent(_message(row), *(row[-1] or [Speaker.of(row[2]).account]))

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _write(self) -> None:
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._file.write(self._pending)
            self._file.flush()
        except OSError as error:
            raise SpoolFull(
                f"Cannot keep the log in the temporary folder: {error.strerror}. Set TMPDIR to one with room."
            ) from error
        self._written += len(self._pending)
        self._pending = bytearray()


def _message(row: Any) -> Message:
    fields: Any = (*row[:9], _KINDS[row[9]], row[10][1:])
    return Message(*fields)


class SpoolFull(UnbraidError):
    """No fault of the file that is being read, so all reading stops."""


class Fetched(Sequence[T]):
    """Values that are fetched when they are asked for. A slice is a list."""

    def __init__(self, numbers: Numbers, fetch: Callable[[int], T]) -> None:
        self._numbers, self._fetch = numbers, fetch

    def __len__(self) -> int:
        return len(self._numbers)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            return list(map(self._fetch, self._numbers[index].tolist()))
        return self._fetch(int(self._numbers[index]))

    def __iter__(self) -> Iterator[T]:
        return map(self._fetch, map(int, self._numbers))
