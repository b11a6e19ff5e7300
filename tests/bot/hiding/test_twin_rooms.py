"""What is hidden from a reader changes nothing that they get, and what is erased stays nowhere."""

import itertools
import re
import time
from contextlib import closing, suppress

import pytest
from sqlalchemy import update

from bot.commands.registry import COMMANDS
from bot.matrix.sender import Sender
from bot.notify.loop import Notifier
from bot.replies.outbox import check
from bot.threads.corrections import Corrector, Rejected, Via
from bot.threads.refresh import refresh_all
from bot.threads.views import Given
from bot.web import archive
from bot.web.app import ROUTES
from models.message import Move, Sentence
from models.summary import Quote
from storage import posts, scrub, tables
from tests.bot.hiding.rooms import DAN, EVE, Script
from tests.bot.ingest.feed import ADA, BOT, CY, Feed, member, state
from tests.bot.web.site import Client, Site

STEPS = 70
ARGUMENTS = ("", "1", "2 all", "3", "git commit message", "logs", "daily")
QUERIES = [{}, {"q": "git commit"}, {"q": "logs container"}, {"person": "ben"}, {"days": 7}, {"checked": 1}]
QUERIES += [{"state": each, "q": q} for each in ("resolved", "unanswered") for q in ("", "container")]
VARYING = re.compile(
    r"""127\.0\.0\.1:\d+ | erased-\w+ | name="csrf"\ value="[^"]* | login[/?\#][\w=-]+ | unbraid_[\w-]{20,}
    | cursor=[^"&]* | "next":\ "[^"]* | data-fingerprint="\w+ | ^[0-9a-f]{16}$ | (?<!\d)644\d{7}(?!\d)""",
    re.VERBOSE | re.MULTILINE,
)
"""Ports, secrets and cursors. A page's fingerprint and a message's position are cursors too."""


class Play:
    """One version of a room, on a bot whose homeserver takes every post."""

    def __init__(self, site, script):
        self.site, self.script, self.feed = site, script, Feed(site.services)
        self.posts, self.readable = {}, []
        site.services.signals.synced.set()

    def run(self, clock):
        script, feed = self.script, self.feed
        levels = state("m.room.power_levels", users={CY: 50, EVE: 50})
        feed.sync(levels, member(DAN), member(EVE))
        for step in script.steps(STEPS):
            clock[0] = script.now = clock[0] + 61
            if step == "digest":
                feed.write(lambda c: c.execute(update(tables.digests).values(due=clock[0], was_sent=False)))
            elif step == "send":
                self.send()
            elif isinstance(step, tuple):
                with suppress(Rejected):
                    feed.write(self.correct, *step)
            else:
                feed.sync(*step)
            refresh_all(self.site.services)
            for _ in range(2 if step == "digest" else 1):
                self.site._run(Notifier(self.site.services).step())
        got = [self.posts[id] for id in self.readable if id in self.posts]
        return got + list(
            self.pages() if script.for_strangers else itertools.chain(self.pages(), self.replies())
        )

    def correct(self, connection, action, number):
        getattr(Corrector(connection, self.site.services, 1, ADA, Via.CONSOLE), action)(number)

    def send(self):
        feed, sender, sent = self.feed, Sender(self.site.services, None, None), []
        while not isinstance(delivery := feed.write(sender._choose), float):
            post, in_room = delivery.post, delivery.matrix_room is not None
            if delivery.content is None:
                self.posts.pop(post.id, None)
            elif in_room or delivery.waiting.asker == CY:
                self.posts[post.id] = delivery.content["formatted_body"]
                if self.script.is_visible if in_room else not self.script.for_strangers:
                    self.readable.append(post.id)
                    sent.append(self.posts[post.id])
                feed.write(posts.confirm, post.transaction_id, self.room_key, f"${post.transaction_id}")
                continue
            feed.write(posts.discard, post.id)
        return sent

    @property
    def room_key(self):
        return self.feed.rows("SELECT min(id) FROM matrix_rooms")[0][0]

    def pages(self):
        routes = [("GET", path) for path in archive.PAGES]
        client = Client(self.site) if self.script.for_strangers else self.site.client(CY)
        if not self.script.for_strangers:
            routes = sorted((each.method, each.path) for each in ROUTES)
        for method, pattern in routes:
            pattern = re.sub(r"\{room:[^/]*", "1", pattern)
            numbers = range(1, len(self.script.threads) + 1) if "{" in pattern else [0]
            for number, query in itertools.product(
                numbers, QUERIES if method == "GET" and numbers == [0] else [{}]
            ):
                path = re.sub(r"\{\w+:[^/]*", str(number), pattern)
                answer = client.get(path, **query) if method == "GET" else client.request(method, path, "{}")
                assert answer.status < 500 and answer.status != 429, path
                yield f"{method} {path} {query} {answer.status}\n{answer.text}"

    def replies(self):
        """Those that change nothing come first, and an opt-out last."""
        in_order = sorted(COMMANDS.values(), key=lambda each: (not each.reads_only, each.name == "optout"))
        for command, arguments in itertools.product(in_order, ARGUMENTS):
            self.feed.sync(*self.script.said(CY, typed := f"!{command.name} {arguments}"))
            yield "\n".join([typed, *self.send()])


@pytest.fixture
def faults_of(tmp_path, monkeypatch):
    clock, start = [0.0], time.time() // 60 * 60
    monkeypatch.setattr(time, "time", lambda: clock[0])
    monkeypatch.setattr("bot.web.throttle.Throttle._timed", lambda _, __, job: job())
    # Limits of rate count hidden requests too.
    for limit in (
        "web.throttle.BURST",
        "notify.suggestions.MAX_AN_HOUR",
        "notify.suggestions.MAX_AN_HOUR_FOR_ONE",
    ):
        monkeypatch.setattr(f"bot.{limit}", 10_000)
    # Every answer in several messages is quoted whole, whatever the model thinks of its parts.
    for name, value in (("decoding._SAME_ANSWER", -99), ("decoding._LEAST_PICK", 0), ("quotes._NEEDED", -1)):
        monkeypatch.setattr(f"models.summary.{name}", value)
    # Moves and sequences are part of the grouping, which is held fixed.
    one_sentence = lambda _, message, *__: (Sentence(0, len(message.text), Move.K1, 1, True),)  # noqa: E731
    monkeypatch.setattr("models.negotiation.negotiator.Negotiator.decide", one_sentence)

    def faults(seed, for_strangers):
        versions, found = [], []
        for version in (0, 1):
            (folder := tmp_path / f"{seed} {for_strangers} {version}").mkdir()
            script = Script(seed, version, for_strangers=for_strangers)
            clock[0] = script.now = start
            monkeypatch.setattr("tests.bot.ingest.feed._numbers", itertools.count(1_000_000))
            with closing(Site(f"sqlite:///{folder}/unbraid.db", user_id=BOT, publish=True)) as site:
                play = Play(site, script)
                versions.append([VARYING.sub("", each) for each in play.run(clock)])
                scrub.scrub(site.services.database)
                kept = [
                    *play.posts.values(),
                    *(each.read_bytes().decode("latin-1") for each in folder.iterdir()),
                ]
            for words, texts, fault in (
                (script.hidden, versions[-1], "shown"),
                (script.erased, kept, "kept"),
            ):
                found += [
                    f"{word} is {fault}: {each[:300]}" for word in words for each in texts if word in each
                ]
            assert sum("zq" in each for each in versions[-1]) > 10, "the reader must get the visible words"
        pairs = itertools.zip_longest(*versions, fillvalue="")
        return found + [difference(*pair) for pair in pairs if pair[0] != pair[1]]

    return faults


def difference(one, other):
    at = next(at for at, pair in enumerate(itertools.zip_longest(one, other)) if pair[0] != pair[1])
    return "\n".join(
        [one.partition("\n")[0][:80], *(each[max(at - 150, 0) : at + 150] for each in (one, other))]
    )


@pytest.mark.parametrize(("seed", "for_strangers"), [(0, False), (0, True), (1, True)])
def test_a_reader_gets_the_same_whatever_is_hidden_from_them(faults_of, seed, for_strangers):
    assert not (faults := faults_of(seed, for_strangers)), "\n\n".join(faults[:3])


@pytest.mark.parametrize(
    ("name", "without_fix"),
    [
        ("models.summary.quotes.Quote", lambda message, text, *_: Quote(message, text)),
        ("bot.threads.views._given", lambda row, *_: Given.of(row)),
        ("storage.threads.partly_hidden", lambda *_: []),
        ("bot.matrix.sender.check", lambda *given: "send" if given[1].priority else check(*given)),
    ],
    ids=["joined quotes", "titles", "lists", "unasked posts"],
)
def test_the_comparison_finds_a_leak_whose_fix_is_taken_out(faults_of, monkeypatch, name, without_fix):
    monkeypatch.setattr(name, without_fix)
    assert any(faults_of(seed, for_strangers) for for_strangers in (True, False) for seed in range(3))
