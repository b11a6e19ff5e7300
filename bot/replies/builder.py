"""Writes threads as chat messages, and records which messages it has quoted."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from bot.core.config import Config
from bot.replies.markup import (
    Markup,
    bold,
    code,
    code_block,
    excerpt,
    italic,
    join,
    lines,
    link,
    paragraphs,
    person,
    text,
)
from bot.threads.parts import parts_of, state_label
from bot.threads.views import ThreadView, permalink
from models.llm import Generated
from models.summary import Quote
from models.text import counted, one_line
from storage.ids import Position
from storage.messages import StoredMessage
from storage.rooms import Room

HELPFUL = "Was this summary helpful? React 👍 or 👎."
ON_THE_WEB = "Read this thread on the web"
THUMBS = ("👍", "👎")
LONGEST_SUMMARY = 850
"""Visible characters. With the line that names the room in a direct chat, it stays within 900."""
_LONGEST_NAME, _LONGEST_TITLE, _LONGEST_LINK, _LONGEST_CODE, _CODE_LINES = 32, 90, 80, 160, 3
_BUDGET = 32_000
"""Bytes for all the lines of a list, which leaves room in an event for the rest."""
_WORDS = re.compile(r"\w+")


class _Layout(NamedTuple):
    quote_length: int
    has_code: bool = False
    has_links: bool = False


_LAYOUTS = (
    *(_Layout(length, has_code=True, has_links=True) for length in (300, 220)),
    *(_Layout(length, has_code=True) for length in (220, 170, 130)),
    *(_Layout(length) for length in (170, 130, 100, 70, 40, 25)),
)


@dataclass(frozen=True, slots=True)
class Shown:
    """All that a post draws on. It decides who may read the post, and which erasures withdraw it."""

    messages: set[Position] = field(default_factory=set)
    """Every message behind any word, state or count in it."""
    quoted: dict[Position, str] = field(default_factory=dict)
    """Those whose words or name it holds, with the text that was read."""
    corrections: set[int] = field(default_factory=set)

    def add(self, view: ThreadView) -> None:
        self.messages.update(each.position for each in view.messages)
        self.corrections.update(view.given.corrections)

    def quote(self, some: Iterable[StoredMessage]) -> None:
        for stored in some:
            self.messages.add(stored.position)
            self.quoted[stored.position] = stored.message.text


class ReplyBuilder:
    """Builds one reply. Pass its `shown` on to the `Reply`."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.shown = Shown()

    def summary(
        self, view: ThreadView, generated: Generated, note: str | None = None, url: str | None = None
    ) -> Markup:
        """If it is too long, its quotes are cut shorter, and then it loses its links and its code."""
        before = dict(self.shown.quoted)
        notes = lines(note, link(ON_THE_WEB, url) if url else None) if note or url else None
        for layout in _LAYOUTS:
            self.shown = replace(self.shown, quoted=dict(before))
            made = self._summary(view, generated, notes, layout)
            if made.visible_length <= LONGEST_SUMMARY:
                break
        return made

    def _summary(
        self, view: ThreadView, generated: Generated, note: Markup | None, layout: _Layout
    ) -> Markup:
        summary, length = view.summary, layout.quote_length
        title = text(bold(generated.title), " (generated)") if generated.title else bold(self.title(view))
        parts = parts_of(summary)
        quoted = [self.quote(view, part.quote, part.label, length) for part in parts]
        so_far = " ".join(line.plain for line in quoted)
        for snippet in summary.code[:1] if layout.has_code else ():
            # Once there is an answer, the asker's own code is not worth the space.
            is_askers = summary.answers and summary.question and snippet.message == summary.question.message
            if is_askers or one_line(snippet.text, 60).rstrip("…") in so_far:
                continue
            block, sources = code_block(_first_lines(snippet.text)), [part.quote.message for part in parts]
            if snippet.message in sources:
                quoted.insert(sources.index(snippet.message) + 1, block)
            else:
                stored = self._use(view, snippet)
                quoted += [text("Code from ", self.speaker(stored), ":", self._link(stored)), block]
        links = [
            text(excerpt(each.text, _LONGEST_LINK), self._link(self._use(view, each)))
            for each in summary.links[:2]
            if layout.has_links and each.text not in so_far
        ]
        everything, count = code(f"{self._config.bot.prefix}thread {view.number} all"), len(view.messages)
        return paragraphs(
            lines(self.heading(view), title if title.plain else None),
            italic(f"Generated: {one_line(generated.text, length + 80)}") if generated.text else None,
            *quoted,
            self.earlier_answer(view, length),
            text("Links: ", join(" · ", links)) if links else None,
            lines(note, text(f"All {count:,} messages: ", everything) if count > 1 else None, HELPFUL),
        )

    def heading(self, view: ThreadView) -> Markup:
        self.shown.add(view)
        people = counted(len({stored.message.sender for stored in view.messages}), "person", "people")
        size = f"{counted(len(view.messages), 'message')}, {people}"
        return join(" · ", [bold(f"Thread {view.number}"), state_label(view.summary), size, self._span(view)])

    def entry(self, view: ThreadView) -> Markup:
        """A thread as one line of a list."""
        facts = f" · {state_label(view.summary)} · {counted(len(view.messages), 'message')}"
        when = self.when(view.messages[-1].message.time)
        title = bold(f"{view.number} · {self.title(view)}")
        return text(title, f"{facts} · {when}", self._link(view.messages[0]))

    def question(self, view: ThreadView) -> Markup:
        """An open question as one line of a list."""
        if (asked := view.summary.question) is None:
            return self.entry(view)
        return text(
            bold(str(view.number)), " ", self.quote(view, asked, f"· {self.when(asked.message.time)} ·")
        )

    def title(self, view: ThreadView) -> str:
        """Every message that the title's words could have come from counts as quoted."""
        title = view.summary.title
        words = _WORDS.findall(title.casefold())
        sources = [each for each in view.messages if _holds(each.message.text, words)]
        self.shown.add(view)
        self.shown.quote(sources or view.messages)
        return one_line(title, _LONGEST_TITLE)

    def quote(self, view: ThreadView, quote: Quote, label: str, length: int = 140) -> Markup:
        stored = self._use(view, quote)
        words = excerpt(quote.text, length)
        return text(f"{label} ", self.speaker(stored), ": “", words, "”", self._link(stored))

    def earlier_answer(self, view: ThreadView, length: int) -> Markup | None:
        if not view.earlier_answer:
            return None
        stored, quote = view.earlier_answer
        return self.quote(
            replace(view, messages=[stored]), quote, f"Answered in thread {stored.thread} by", length
        )

    def message(self, stored: StoredMessage, limit: int) -> Markup:
        """A message as one line."""
        self.shown.quote([stored])
        who, words = bold(self.speaker(stored)), excerpt(stored.message.text, limit)
        return text(f"{self.when(stored.message.time)} ", who, ": ", words, self._link(stored))

    def speaker(self, stored: StoredMessage) -> Markup:
        """Anyone can claim to relay for anyone, so such a name is marked."""
        name = person(one_line(stored.message.speaker, _LONGEST_NAME))
        return text(name, " (relayed)") if stored.message.relay else name

    def when(self, seconds: float) -> str:
        """The time if it was today, and otherwise the day."""
        moment, now = self._local(seconds), datetime.now(self._config.bot.timezone)
        return f"{moment:%H:%M}" if moment.date() == now.date() else _day(moment, now)

    def fitting(self, makers: Iterable[Callable[[], Markup]], budget: int = _BUDGET) -> list[Markup]:
        """As many of these lines as fit in an event. The one that does not is not counted as shown."""
        made = []
        for make in makers:
            before, self.shown = self.shown, Shown()
            line = make()
            budget -= line.size
            used, self.shown = self.shown, before
            if budget < 0:
                break
            self.shown.messages.update(used.messages)
            self.shown.quoted.update(used.quoted)
            self.shown.corrections.update(used.corrections)
            made.append(line)
        return made

    def _use(self, view: ThreadView, quote: Quote) -> StoredMessage:
        """The first message of a quote. All of its messages now count as quoted."""
        ids = {each.id for each in (quote.message, *quote.continued_in)}
        sources = [stored for stored in view.messages if stored.message.id in ids]
        self.shown.add(view)
        self.shown.quote(sources)
        return sources[0]

    def _link(self, stored: StoredMessage) -> Markup:
        url = permalink(stored, self._config.matrix.server_name)
        return text(Markup(" ", "\xa0"), link("↗", url)) if url else text()

    def _span(self, view: ThreadView) -> str:
        times = [stored.message.time for stored in view.messages]
        first, last = self._local(min(times)), self._local(max(times))
        now = datetime.now(self._config.bot.timezone)
        if first.date() != last.date():
            return f"{_day(first, last)} – {_day(last, now if first.year == last.year else first)}"
        clock = f"{first:%R}" if f"{first:%R}" == f"{last:%R}" else f"{first:%R}–{last:%R}"
        return f"{'' if first.date() == now.date() else _day(first, now)} {clock} {last:%Z}".strip()

    def _local(self, seconds: float) -> datetime:
        return datetime.fromtimestamp(seconds, self._config.bot.timezone)


def room_heading(room: Room) -> Markup:
    """For a post that is read outside the room that it is about."""
    return italic(f"In {one_line(room.label, 40)}:")


def _first_lines(snippet: str) -> str:
    filled = [line for line in snippet.splitlines() if line.strip()]
    start = "\n".join(filled[:_CODE_LINES])[:_LONGEST_CODE]
    return start if start == "\n".join(filled) else f"{start} …"


def _day(moment: datetime, beside: datetime) -> str:
    """Without the year where it is that of the date beside which it is read."""
    return f"{moment.day} {moment:%b}{'' if moment.year == beside.year else f' {moment.year}'}"


def _holds(words: str, wanted: Sequence[str]) -> bool:
    folded_text = words.casefold()
    return all(word in folded_text for word in wanted)
