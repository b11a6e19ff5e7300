"""How training reports its progress without knowing of terminals."""

from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

Step = TypeVar("Step")


class Track(Protocol):
    """Yields the steps of one named stage, and may show how far it has come."""

    def __call__(self, steps: Sequence[Step], stage: str, /) -> Iterable[Step]: ...


def silently(steps: Sequence[Step], stage: str, /) -> Iterable[Step]:
    return steps
