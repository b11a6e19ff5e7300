"""Small numbers for the threads or the speakers of a window, so that arrays can be indexed by them."""

from collections import OrderedDict
from collections.abc import Hashable

SLOTS = 256
NO_SLOT = SLOTS - 1


class Slots:
    """A key keeps its number until 255 other keys have been used since: more than a window has rows."""

    def __init__(self) -> None:
        self._numbers: OrderedDict[Hashable, int] = OrderedDict()

    def of(self, key: Hashable) -> int:
        numbers = self._numbers
        if key in numbers:
            numbers.move_to_end(key)
        else:
            numbers[key] = len(numbers) if len(numbers) < NO_SLOT else numbers.popitem(last=False)[1]
        return numbers[key]
