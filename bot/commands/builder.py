"""Writes threads as chat, and keeps account of whose words it has used."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

from bot.commands.markup import Markup, bold, code_block, folded, italic, join, lines, link, person, text
from bot.commands.request import Request
from bot.core.text import counted, one_line
from bot.threads.parts import parts_of, state_label
from bot.threads.views import ThreadView, permalink
from models.llm import Generated
from models.summary import Quote
from storage.ids import Position
from storage.messages import StoredMessage

RATE_IT = "Are the right messages grouped here? React 1️⃣–5️⃣"
_BUDGET = 32_000
"""Bytes for all the lines of a list, which leaves room in an event for the rest."""
_FOLDED_BUDGET = 16_000
_MAX_FOLDED = 50
_WORDS = re.compile(r"\w+")


class ReplyBuilder:
    """One reply. Hand `shown` to its `Reply`."""

    def __init__(self, request: Request) -> None:
        self._config = request.services.config
        self.shown: dict[Position, bool] = {}

    def summary(self, view: ThreadView, generated: Generated) -> Markup:
        summary = view.summary
        self.shown |= {stored.position: False for stored in view.messages}
        quoted = [self.quote(view, part.quote, part.label) for part in parts_of(summary)]
        so_far = " ".join(line.plain for line in quoted)
        links = [self._words(view, each, "{}") for each in summary.links[:2] if each.text not in so_far]
        snippets = [each for each in summary.code[:1] if one_line(each.text, 60).rstrip("…") not in so_far]
        top = lines(
            self.heading(view),
            text(bold(generated.title), " (generated)") if generated.title else bold(self.title(view)),
            italic(f"Generated: {generated.text}") if generated.text else None,
            *quoted,
            text("Links: ", join(" · ", links)) if links else None,
            *(text(self._words(view, each, "Code:"), code_block(each.text)) for each in snippets),
        )
        return text(top, self._fold(view) if len(view.messages) > 1 else "\n", RATE_IT)

    def heading(self, view: ThreadView) -> Markup:
        people = counted(len({stored.message.sender for stored in view.messages}), "person", "people")
        size = f"{counted(len(view.messages), 'message')}, {people}"
        return join(" · ", [bold(f"Thread {view.number}"), state_label(view.summary), size, self._span(view)])

    def entry(self, view: ThreadView) -> Markup:
        """A thread as one line of a list."""
        facts = f" · {state_label(view.summary)} · {counted(len(view.messages), 'message')}"
        when = self.when(view.messages[-1].message.time)
        return text(
            bold(f"{view.number}"), " · ", self.title(view), f"{facts} · {when}", self._link(view.messages[0])
        )

    def title(self, view: ThreadView) -> str:
        """Every message that the title's words could have come from counts as quoted."""
        title = view.summary.title
        words = _WORDS.findall(title.casefold())
        sources = [each for each in view.messages if _holds(each.message.text, words)]
        self.shown |= {stored.position: True for stored in sources or view.messages}
        return one_line(title, 120)

    def quote(self, view: ThreadView, quote: Quote, label: str) -> Markup:
        return text(f"{label} ", self.speaker(self._source(view, quote)), ": ", self._words(view, quote))

    def message(self, stored: StoredMessage, limit: int) -> Markup:
        """A message as one line."""
        self.shown[stored.position] = True
        words = f": {one_line(stored.message.text, limit)}"
        return text(
            f"{self.when(stored.message.time)} ", bold(self.speaker(stored)), words, self._link(stored)
        )

    def speaker(self, stored: StoredMessage) -> Markup:
        """Anyone can claim to relay for anyone, so such a name is marked."""
        name = person(one_line(stored.message.speaker, 70))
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

    def _fold(self, view: ThreadView) -> Markup:
        def maker(stored: StoredMessage) -> Callable[[], Markup]:
            return lambda: Markup("", self.message(stored, 100).html)

        count, everything = len(view.messages), f"{self._config.bot.prefix}thread {view.number} all"
        listed = self.fitting(map(maker, view.messages[:_MAX_FOLDED]), _FOLDED_BUDGET)
        label, rest = f"All {count} messages", None
        if len(listed) < count:
            label, rest = f"The first {len(listed)} of {count} messages", f"The rest: {everything}"
        return folded(label, lines(*listed, rest), f"All {count} messages: {everything}")

    def _words(self, view: ThreadView, quote: Quote, form: str = "“{}”") -> Markup:
        stored = self._source(view, quote)
        self.shown[stored.position] = True
        return text(form.format(one_line(quote.text, 300)), self._link(stored))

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


def _spelled(moment: datetime, beside: datetime) -> str:
    """Without the day or the year where it is that of the time beside which it is read."""
    if moment.date() == beside.date():
        return f"{moment:%H:%M}"
    return f"{moment.day} {moment:%b}{'' if moment.year == beside.year else f' {moment.year}'} {moment:%H:%M}"


def _holds(words: str, wanted: Sequence[str]) -> bool:
    folded_text = words.casefold()
    return all(word in folded_text for word in wanted)
