"""Finds the people behind relay bots in an IRC log.

A relay writes `[network] <nick> text` or `<nick> text`. People write the second form too, to quote or address
each other, so it counts only from a sender that the whole file shows to be a relay.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace

from models.message import Message, Speaker

# A network's name starts with a letter, which tells it from the time in a pasted line of a log.
_PREFIX = re.compile(r"(?P<network>\[[^\W\d][\w.-]{0,29}\] )?<[@+]?(?P<name>[^<>]{1,100})>\s+")
_RELAY_NICK = re.compile(
    r"(?i:(?:relay|bridge|gateway|discord|gitter|matrix|slack|telegram)(?:bot)?)(?![a-z])"
)
_ZERO_WIDTH = re.compile("[\u200b\u2060\ufeff]")
"""Relays put these inside a nick, so that its owner is not notified of their own messages."""
_PASTE_SECONDS = 60
"""Lines that all arrive within this time may be one pasted conversation."""


class Relays:
    """Attributes relayed messages to their speakers, and gathers the evidence of who is a relay."""

    def __init__(self, known: Collection[str] = ()) -> None:
        self._known = known
        self._lines: defaultdict[str, int] = defaultdict(int)
        self._prefixed: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """For each sender, how many of its lines start with each name."""
        self._spans: dict[str, tuple[float, float]] = {}
        """The times of each sender's first and last line that starts with a name."""
        self._with_network: set[str] = set()
        self._without_network: set[str] = set()

    def attribute(self, message: Message) -> Message:
        sender = message.sender
        self._lines[sender] += 1
        if not (prefix := _PREFIX.match(message.text)):
            return message
        if not (name := _ZERO_WIDTH.sub("", prefix["name"]).strip()):
            return message
        self._prefixed[sender][name.casefold()] += 1
        self._spans[sender] = self._spans.get(sender, (message.time,))[0], message.time
        (self._with_network if prefix["network"] else self._without_network).add(sender)
        if not prefix["network"] and sender not in self._known:
            return message
        return replace(
            message, sender=Speaker(name, sender).sender, name=name, text=message.text[prefix.end() :]
        )

    def detected(self) -> set[str]:
        """The senders whose bare `<nick>` is a relayed speaker, judging by the messages so far."""
        present = {sender.casefold() for sender in self._lines}
        return {sender for sender in self._without_network if self._is_relay(sender, present)}

    def _is_relay(self, sender: str, present: set[str]) -> bool:
        names = self._prefixed[sender]
        # People quote those who are in the channel. A relay speaks for those who are not.
        absent = len(names.keys() - present)
        if _RELAY_NICK.search(sender) or sender in self._with_network:
            return absent > 0
        first, last = self._spans[sender]
        return (
            2 * names.total() > self._lines[sender]
            and absent > max(1, len(names) / 2)
            and last - first > _PASTE_SECONDS
        )
