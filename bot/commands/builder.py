"""Writes threads as chat messages, and records which messages it has quoted."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

from bot.commands.markup import (
    Markup,
    bold,
    code,
    code_block,
    italic,
    join,
    lines,
    link,
    paragraphs,
    person,
    text,
)
from bot.commands.request import Request
from bot.core.text import counted, one_line
from bot.threads.parts import parts_of, state_label
from bot.threads.views import ThreadView, permalink
from models.llm import Generated
from models.summary import Quote
from storage.ids import Position
from storage.messages import StoredMessage

HELPFUL = "Was this summary helpful? React 👍 or 👎."
THUMBS = ("👍", "👎")
LONGEST_SUMMARY = 850
"""Visible characters. With the line that names the room in a direct chat, it stays within 900."""
_QUOTE_LENGTHS = (300, 220, 170, 130, 100, 70, 40)
_LONGEST_NAME, _LONGEST_TITLE, _LONGEST_LINK, _LONGEST_CODE, _CODE_LINES = 32, 90, 80, 160, 3
_BUDGET = 32_000
"""Bytes for all the lines of a list, which leaves room in an event for the rest."""
_WORDS = re.compile(r"\w+")


class ReplyBuilder:
    """Builds one reply. Pass its `shown` on to the `Reply`."""

    def __init__(self, request: Request) -> None:
        self._config = request.services.config
        self.shown: dict[Position, bool] = {}
        self._readable: set[Position] = set()

    @property
    def has_unseen_sources(self) -> bool:
        return any(quoted and at not in self._readable for at, quoted in self.shown.items())

    def summary(self, view: ThreadView, generated: Generated, note: str | None = None) -> Markup:
        """If it is too long, it loses its code and links, and then its quotes are cut shorter."""
        before = self.shown | {stored.position: False for stored in view.messages}
        for length, extras in [
            (_QUOTE_LENGTHS[0], 2),
            (_QUOTE_LENGTHS[0], 1),
            *((n, 0) for n in _QUOTE_LENGTHS),
        ]:
            self.shown, self._readable = dict(before), set()
            made = self._summary(view, generated, note, length, extras)
            if made.visible_length <= LONGEST_SUMMARY:
                break
        return made

    def _summary(
        self, view: ThreadView, generated: Generated, note: str | None, length: int, extras: int
    ) -> Markup:
        """`extras` is 1 to add links, and 2 to add code as well."""
        summary = view.summary
        title = text(bold(generated.title), " (generated)") if generated.title else bold(self.title(view))
        quoted = [self.quote(view, part.quote, part.label, length) for part in parts_of(summary)]
        so_far = " ".join(line.plain for line in quoted)
        links = [
            self._words(view, each, _LONGEST_LINK, "{}")
            for each in summary.links[:2]
            if extras and each.text not in so_far and len(each.text) <= _LONGEST_LINK
        ]
        snippets = [
            each
            for each in summary.code[:1]
            if extras > 1 and one_line(each.text, 60).rstrip("…") not in so_far
        ]
        everything = code(f"{self._config.bot.prefix}thread {view.number} all")
        return paragraphs(
            lines(self.heading(view), title if title.plain else None),
            italic(f"Generated: {one_line(generated.text, length + 80)}") if generated.text else None,
            *quoted,
            text("Links: ", join(" · ", links)) if links else None,
            *(
                paragraphs(self._words(view, each, 1, "Code:"), code_block(_first_lines(each.text)))
                for each in snippets
            ),
            lines(
                note,
                text(f"All {len(view.messages):,} messages: ", everything)
                if len(view.messages) > 1
                else None,
                HELPFUL,
            ),
        )

    def heading(self, view: ThreadView) -> Markup:
        people = counted(len({stored.message.sender for stored in view.messages}), "person", "people")
        size = f"{counted(len(view.messages), 'message')}, {people}"
        return join(" · ", [bold(f"Thread {view.number}"), state_label(view.summary), size, self._span(view)])

    def entry(self, view: ThreadView) -> Markup:
        """A thread as one line of a list."""
        facts = f" · {state_label(view.summary)} · {counted(len(view.messages), 'message')}"
        when = self.when(view.messages[-1].message.time)
        title = bold(f"{view.number} · {self.title(view)}")
        return text(title, f"{facts} · {when}", self._link(view.messages[0]))

    def title(self, view: ThreadView) -> str:
        """Every message that the title's words could have come from counts as quoted."""
        title = view.summary.title
        words = _WORDS.findall(title.casefold())
        sources = [each for each in view.messages if _holds(each.message.text, words)]
        self.shown |= {stored.position: True for stored in sources or view.messages}
        return one_line(title, _LONGEST_TITLE)

    def quote(self, view: ThreadView, quote: Quote, label: str, length: int = 140) -> Markup:
        speaker = self.speaker(self._source(view, quote))
        return text(f"{label} ", speaker, ": ", self._words(view, quote, length))

    def message(self, stored: StoredMessage, limit: int) -> Markup:
        """A message as one line."""
        self.shown[stored.position] = True
        words = f": {_shortened(stored.message.text, limit)}"
        return text(
            f"{self.when(stored.message.time)} ", bold(self.speaker(stored)), words, self._link(stored)
        )

    def speaker(self, stored: StoredMessage) -> Markup:
        """Anyone can claim to relay for anyone, so such a name is marked."""
        name = person(one_line(stored.message.speaker, _LONGEST_NAME))
        return text(name, " (relayed)") if " via " in stored.message.sender else name

    def when(self, seconds: float) -> str:
        return _spelled(self._local(seconds), beside=datetime.now(self._config.bot.timezone))

    def fitting(self, makers: Iterable[Callable[[], Markup]], budget: int = _BUDGET) -> list[Markup]:
        """As many of these lines as fit in an event. The one that does not is not counted as shown."""
        made = []
        for make in makers:
            before, self.shown = self.shown, {}
            line = make()
            budget -= line.size
            used, self.shown = self.shown, before
            if budget < 0:
                break
            self.shown |= used
            made.append(line)
        return made

    def _words(self, view: ThreadView, quote: Quote, length: int, form: str = "“{}”") -> Markup:
        stored = self._source(view, quote)
        self.shown[stored.position] = True
        self._readable.add(stored.position)
        return text(form.format(_shortened(quote.text, length)), self._link(stored))

    def _source(self, view: ThreadView, quote: Quote) -> StoredMessage:
        return next(stored for stored in view.messages if stored.message.id == quote.message.id)

    def _link(self, stored: StoredMessage) -> Markup:
        url = permalink(stored, self._config.matrix.server_name)
        return text(" ", link("↗", url)) if url else text()

    def _span(self, view: ThreadView) -> str:
        times = [stored.message.time for stored in view.messages]
        first, last = self._local(min(times)), self._local(max(times))
        start, end = self.when(min(times)), _spelled(last, beside=first)
        same = f"{first:%F %R}" == f"{last:%F %R}"
        return f"{start if same else f'{start}–{end}'} {last:%Z}"

    def _local(self, seconds: float) -> datetime:
        return datetime.fromtimestamp(seconds, self._config.bot.timezone)


def _shortened(words: str, length: int) -> str:
    """One line, which ends between two words where that loses little."""
    line = one_line(words, length)
    if len(line) < length - 1 or not line.endswith("…") or " " not in line[-20:]:
        return line
    return line.rpartition(" ")[0].rstrip(",;:…") + "…"


def _first_lines(snippet: str) -> str:
    start = "\n".join(snippet.splitlines()[:_CODE_LINES])[:_LONGEST_CODE]
    return start if len(start) >= len(snippet.rstrip()) else f"{start}…"


def _spelled(moment: datetime, beside: datetime) -> str:
    """Without the day or the year where it is that of the time beside which it is read."""
    if moment.date() == beside.date():
        return f"{moment:%H:%M}"
    return f"{moment.day} {moment:%b}{'' if moment.year == beside.year else f' {moment.year}'} {moment:%H:%M}"


def _holds(words: str, wanted: Sequence[str]) -> bool:
    folded_text = words.casefold()
    return all(word in folded_text for word in wanted)
