"""Threads as text for a person to read."""

import textwrap
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import click

from bot.threads.parts import state_label
from models.message import ThreadedMessage
from models.negotiation.authority import authorities
from models.summary import State, Summary
from models.text import counted, isolated, printable, printable_line, table

_STATE_COLOURS = {
    State.UNANSWERED: "yellow",
    State.ANSWERED: "cyan",
    State.RESOLVED: "green",
    State.DISCUSSION: "blue",
}
_SPEAKER_COLOURS = ("cyan", "magenta", "green", "yellow", "blue", "red")
_MAX_NAME_WIDTH = 18
_MIN_TEXT_WIDTH = 24
_MAX_PEOPLE = 5


@dataclass(frozen=True)
class Transcript:
    colour: bool
    width: int | None
    """The column at which lines are wrapped. None leaves them whole, which suits grep."""

    def of(self, threads: Iterable[tuple[Sequence[ThreadedMessage], Summary]]) -> Iterator[str]:
        states: Counter[str] = Counter()
        everything: list[ThreadedMessage] = []
        for thread, summary in threads:
            states[state_label(summary)] += 1
            everything += thread
            yield "\n".join([*self._heading(thread, summary), *self._messages(thread, summary), "\n"])
        total = f"{counted(len(everything), 'message')} in {counted(states.total(), 'thread')}"
        by_state = ", ".join(f"{count:,} {label}" for label, count in states.most_common())
        yield _top_informers(everything)
        yield f"{total}: {by_state}\n"

    def room_heading(self, label: str) -> str:
        return self._style(f"══ {printable_line(label)} ══", bold=True) + "\n\n"

    def _style(self, text: str, fg: str | None = None, *, bold: bool = False, dim: bool = False) -> str:
        return click.style(text, fg=fg, bold=bold or None, dim=dim or None) if self.colour else text

    def _heading(self, thread: Sequence[ThreadedMessage], summary: Summary) -> Iterator[str]:
        people = len({threaded.message.sender for threaded in thread})
        size = f"{counted(len(thread), 'message')}, {counted(people, 'person', 'people')}"
        when = _period(thread[0].message.time, thread[-1].message.time)
        yield " · ".join(
            [
                self._style(f"Thread {thread[0].thread}", bold=True),
                self._style(state_label(summary), _STATE_COLOURS[summary.state]),
                self._style(f"{size} · {when}", dim=True),
            ]
        )
        if len(thread) > 1 and summary.title:
            yield self._style(printable_line(summary.title), bold=True)

    def _messages(self, thread: Sequence[ThreadedMessage], summary: Summary) -> Iterator[str]:
        confirmation = summary.outcome if summary.state is State.RESOLVED else None
        answers = (("A" if summary.confident else "?", answer) for answer in summary.answers)
        roles = (("✓", confirmation), ("Q", summary.question), *answers)
        marks = {quote.message.id: self._style(mark, bold=True) for mark, quote in roles if quote}
        speakers = dict.fromkeys(threaded.message.speaker for threaded in thread)
        name_width = _name_width(speakers)
        names = {
            speaker: self._style(_fit(speaker, name_width), _SPEAKER_COLOURS[place % len(_SPEAKER_COLOURS)])
            for place, speaker in enumerate(speakers)
        }
        indent = len("Q 00:00 ") + name_width + 2
        for threaded in thread:
            message = threaded.message
            clock = self._style(time.strftime("%H:%M", time.gmtime(message.time)), dim=True)
            text = ("\n" + " " * indent).join(self._wrapped(printable(message.text), indent))
            yield f"{marks.get(message.id, ' ')} {clock} {names[message.speaker]}  {text}"

    def _wrapped(self, text: str, indent: int) -> Iterator[str]:
        width = None if self.width is None else max(_MIN_TEXT_WIDTH, self.width - indent)
        for line in text.split("\n"):
            if width is None or len(line) <= width:
                yield line
            else:
                # Links stay whole, so that the terminal can open them.
                yield from textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False)


def _top_informers(messages: Sequence[ThreadedMessage]) -> str:
    names = {threaded.message.sender: threaded.message.speaker for threaded in messages}
    ranked = sorted(authorities(messages).items(), key=lambda person: -person[1].gives)[:_MAX_PEOPLE]
    width = _name_width({names[sender] for sender, _ in ranked})
    rows = [
        [
            _fit(names[sender], width).lstrip(),
            f"{found.gives:,}",
            f"{found.asks:,}",
            f"{found.authoritativeness:.0%}",
        ]
        for sender, found in ranked
        if found.gives
    ]
    return table([["Who informs most", "Tells", "Asks", "Authoritativeness"], *rows]) + "\n" if rows else ""


def _name_width(names: Collection[str]) -> int:
    """Long names are shortened, unless that would make two of them look the same."""
    longest = max(map(len, names), default=0)
    stay_distinct = len({name[: _MAX_NAME_WIDTH - 1] for name in names}) == len(names)
    return min(longest, _MAX_NAME_WIDTH) if stay_distinct else longest


def _fit(name: str, width: int) -> str:
    name = printable_line(name)
    return " " * (width - len(name)) + isolated(name if len(name) <= width else name[: width - 1] + "…")


def _period(start: float, end: float) -> str:
    first, last = time.gmtime(start), time.gmtime(end)
    # An IRC log that names no date is set in 1970.
    dated = "%H:%M" if first.tm_year == 1970 else "%Y-%m-%d %H:%M"
    if first[:5] == last[:5]:
        return time.strftime(dated, first)
    return f"{time.strftime(dated, first)}–{time.strftime('%H:%M' if first[:3] == last[:3] else dated, last)}"
