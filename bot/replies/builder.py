"""Writes threads as chat messages, and records which messages it has quoted."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from bot.core.config import Config
from bot.replies.markup import (
    Markup,
    bold,
    code,
    excerpt,
    italic,
    join,
    lines,
    link,
    paragraphs,
    person,
    text,
)
from bot.threads.parts import Role, parts_of, state_label
from bot.threads.views import ThreadView, permalink
from models.llm import Generated
from models.message import Message, ThreadedMessage
from models.summary import Quote, Summary
from models.summary.quotes import within
from models.text import counted, one_line
from storage.ids import Position, ThreadNumber
from storage.messages import StoredMessage
from storage.rooms import Room

BY_MODEL = "A program’s summary"
HELPFUL = "Helpful? 👍 👎"
ON_THE_WEB = "Read this thread on the web"
THUMBS = ("👍", "👎")
LONGEST_SUMMARY = 850
"""Visible characters. With the line that names the room in a direct chat, it stays within 900."""
_LONGEST_NAME, _LONGEST_TITLE, _LONGEST_LINK = 32, 90, 80
_LONGEST_ADDRESS = 300
"""A longer link would be cut."""
_SHARES = (1, 0.9, 0.8, 0.7, 0.55, 0.4, 0.2, 0)
"""Of its length, how much the longest quote may keep in each attempt to fit a summary."""
_SHORTEST_QUOTE, _BESIDE_TITLE = 50, 50
_BUDGET = 32_000
"""Bytes for all the lines of a list, which leaves room in an event for the rest."""
_WORDS = re.compile(r"\w+")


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
        """If it is too long, it loses its links, and then the least needed passages of its longest quotes."""
        notes = lines(note, link(ON_THE_WEB, url) if url else None) if note or url else None
        longest = max((len(part.quote.text) for part in parts_of(view.summary)), default=0)
        before, longest = dict(self.shown.quoted), max(longest, len(generated.text))
        for has_links, share in [(True, 1.0), *((False, share) for share in _SHARES)]:
            self.shown = replace(self.shown, quoted=dict(before))
            made = self._summary(
                view, generated, notes, max(int(share * longest), _SHORTEST_QUOTE), has_links
            )
            if made.visible_length <= LONGEST_SUMMARY:
                break
        return made

    def _summary(
        self, view: ThreadView, generated: Generated, note: Markup | None, length: int, has_links: bool
    ) -> Markup:
        summary, parts, title = view.summary, parts_of(view.summary), self.title(view)
        opening = parts[0].quote.text if parts else ""
        # A short question says all that its title would.
        is_repeat = title.casefold() in opening.casefold() and len(opening) <= len(title) + _BESIDE_TITLE
        heading = text(bold(generated.title), " (generated)") if generated.title else bold(title)
        quoted = [self.quote(view, part.quote, part.label, length) for part in parts]
        if address := summary.tracked:
            quoted.append(text("Tracked in ", excerpt(address.text, 200), self._use(view, address)))
        so_far = " ".join(line.plain for line in quoted)
        in_answers = [message for each in summary.answers for message in (each.message, *each.continued_in)]
        links = [
            text(excerpt(each.text, _LONGEST_LINK), self._use(view, each))
            for each in summary.links[:2]
            if len(each.text) <= _LONGEST_ADDRESS
            if has_links and each.text not in so_far and (each.message in in_answers or not summary.answers)
        ]
        everything, count = code(f"{self._config.bot.prefix}thread {view.number} all"), len(view.messages)
        guess = "" if summary.checked else f"{BY_MODEL} · "
        return paragraphs(
            lines(
                self.heading(view, with_size=count == 1),
                heading if generated.title or (title and not is_repeat) else None,
            ),
            italic(f"Generated: {one_line(generated.text, length)}") if generated.text else None,
            *quoted,
            text("Links: ", join(" · ", links)) if links else None,
            lines(
                note,
                text(guess, f"All {count:,} messages: ", everything, f" · {HELPFUL}")
                if count > 1
                else HELPFUL,
            ),
        )

    def heading(self, view: ThreadView, *, with_size: bool = True) -> Markup:
        self.shown.add(view)
        people = counted(len({stored.message.sender for stored in view.messages}), "person", "people")
        size = [f"{counted(len(view.messages), 'message')}, {people}"] if with_size else []
        return join(
            " · ", [bold(f"Thread {view.number}"), state_label(view.summary), *size, self._span(view)]
        )

    def entry(self, view: ThreadView, url: str | None = None) -> Markup:
        """A thread as one line of a list. With the address of its page, its title links there."""
        facts = f" · {state_label(view.summary)} · {counted(len(view.messages), 'message')}"
        when = self.when(view.messages[-1].message.time)
        return self.titled(f"{view.number} · {self.title(view)}", f"{facts} · {when}", view.messages[0], url)

    def titled(self, title: str, facts: str, stored: StoredMessage, url: str | None) -> Markup:
        if url is None:
            return text(bold(title), facts, self._link(stored))
        return text(bold(Markup(text(title).plain, link(title, url).html)), facts, Markup(f" {url}", ""))

    def problem_and_outcome(
        self, view: ThreadView, summary: Summary, problem: int, outcome: int
    ) -> list[Markup]:
        """The lines beneath an entry, with quotes of these lengths. What the title says is not said again."""
        parts = parts_of(summary)
        ends = [part for part in parts[1:] if part.role in (Role.ANSWER, Role.OUTCOME)]
        is_new = parts and not (summary is view.summary and _is_title(parts[0].quote.text, summary.title))
        quoted = [self.quote(view, part.quote, f"↳ {part.label}", problem) for part in parts[:1] if is_new]
        if address := summary.tracked:
            return [*quoted, text("↳ Tracked in ", excerpt(address.text, 200), self._use(view, address))]
        return [*quoted, *(self.quote(view, part.quote, f"↳ {part.label}", outcome) for part in ends[:1])]

    def question(self, view: ThreadView) -> Markup:
        """An open question as one line of a list."""
        if (asked := view.summary.question) is None:
            return self.entry(view)
        replies = sum(each.message.sender != asked.message.sender for each in view.messages)
        told = counted(replies, "reply", "replies") if replies else "no reply"
        facts = f"· {self.when(asked.message.time)} · {told} ·"
        return text(bold(str(view.number)), " ", self.quote(view, asked, facts))

    def title(self, view: ThreadView) -> str:
        """Every message that the title's words could have come from counts as quoted."""
        title = view.summary.title
        words = _WORDS.findall(title.casefold())
        sources = [each for each in view.messages if _holds(each.message.text, words)]
        self.shown.add(view)
        self.shown.quote(sources or view.messages)
        return one_line(title, _LONGEST_TITLE)

    def quote(self, view: ThreadView, quote: Quote, label: str, length: int = 140) -> Markup:
        words = excerpt(within(quote, length).text, length + 10)
        return text(f"{label} ", self.speaker(quote.message), ": “", words, "”", self._use(view, quote))

    def message(self, stored: StoredMessage, limit: int) -> Markup:
        """A message as one line."""
        self.shown.quote([stored])
        who, words = bold(self.speaker(stored.message)), excerpt(stored.message.text, limit)
        return text(f"{self.when(stored.message.time)} ", who, ": ", words, self._link(stored))

    def speaker(self, message: Message) -> Markup:
        """Anyone can claim to relay for anyone, so such a name is marked."""
        name = person(one_line(message.speaker, _LONGEST_NAME))
        return text(name, " (relayed)") if message.relay else name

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

    def _use(self, view: ThreadView, quote: Quote) -> Markup:
        """The link to a quote, which a written answer lacks. All of its messages now count as quoted."""
        ids = {each.id for each in (quote.message, *quote.continued_in)}
        sources = [each for each in (*view.messages, view.earlier_answer) if each and each.message.id in ids]
        self.shown.add(view)
        self.shown.quote(sources or [view.asked])
        return self._link(sources[0]) if sources else text()

    def _link(self, stored: StoredMessage) -> Markup:
        url = stored.matrix_id and permalink(stored, self._config.matrix.server_name)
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


def _day(moment: datetime, beside: datetime) -> str:
    """Without the year where it is that of the date beside which it is read."""
    return f"{moment.day} {moment:%b}{'' if moment.year == beside.year else f' {moment.year}'}"


def _is_title(words: str, title: str) -> bool:
    """Whether the title says nearly all that the words do."""
    return title.casefold().rstrip("…?") in words.casefold() and len(title) > 0.7 * len(words)


def _holds(words: str, wanted: Sequence[str]) -> bool:
    folded_text = words.casefold()
    return all(word in folded_text for word in wanted)


def summary_text(thread: Sequence[ThreadedMessage], summary: Summary) -> str:
    """The plain text that `!thread` would post of a thread that is not stored, under default settings."""
    stored = [
        StoredMessage(each, Position(at), each.message.sender, "shared", None)
        for at, each in enumerate(thread)
    ]
    view = ThreadView(ThreadNumber(thread[0].thread), stored, summary)
    return ReplyBuilder(Config.model_construct()).summary(view, Generated()).plain
