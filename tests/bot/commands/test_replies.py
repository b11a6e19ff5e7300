"""Replies are short, and read well in a client that folds nothing."""

import json
import random
import re
from html import unescape

from bot.cli.records import thread_line
from bot.commands.registry import COMMANDS
from bot.replies.builder import ReplyBuilder
from bot.replies.markup import excerpt, italic, paragraphs
from bot.threads.views import ThreadView
from models.llm import Generated
from models.message import Message, Origin, ThreadedMessage
from models.summary import Analysis, Quote, State, Summariser, Summary, summarise
from storage.messages import StoredMessage
from tests.bot.commands.chat import Chat
from tests.bot.ingest.feed import ADA, BEN, config_for, say, start


def visible(html):
    return unescape(re.sub("<[^>]+>", "", re.sub("<br>|</p>", "\n", html)))


def test_a_summary_has_at_most_900_visible_characters_and_keeps_every_part():
    chance, config = random.Random(10), config_for("sqlite://")

    def words(most):
        size = chance.choice([most, chance.randint(1, most)])
        return "w" + "".join(chance.choices(chance.choice(["w", "word <&>\n", "字😀"]), k=size - 1))

    for _ in range(300):
        senders = [chance.choice(["@ada:x", "nick via @relay:x"]) for _ in range(7)]
        said = [Message(f"${n}", 1e9 + n * 1e7, who, words(900), words(255)) for n, who in enumerate(senders)]
        stored = [
            StoredMessage(
                ThreadedMessage(each, 1, None, 1.0, Origin.MODEL, (), ()), at, ADA, "shared", None, "!r:x"
            )
            for at, each in enumerate(said)
        ]
        question, *answers, outcome, link, code = (Quote(each, each.text) for each in said[1:])
        summary = Summary(
            words(200), State.ANSWERED, question, tuple(answers), outcome, links=(link, link), code=(code,)
        )
        generated = chance.choice([Generated(), Generated(words(80), words(300))])
        view = ThreadView(2_000_000, stored, summary)
        made = ReplyBuilder(config).summary(
            view,
            generated,
            "Thread 1999999 was merged into this one.",
            "https://example.org/archive/1/threads/2000000",
        )
        shown = visible(paragraphs(italic(f"In {'w' * 40}:"), made).html)
        assert len(shown) <= 900 and shown.count("Possible answer from") == 2
        assert "!thread 2000000 all" in shown and "on the web" in shown


def test_a_long_link_shows_its_host_and_code_stays_text():
    url = "https://example.org/a/very/long/path/to/the/file.py?a=1&b=2#L70"
    made = excerpt(f"See {url}. Then set `<b>` to -1, and try it all over again.", 52)
    assert made.plain == f"See {url}. Then set `<b>` to -1, and try…"
    link = f'<a href="{url.replace("&", "&amp;")}">example.org/…</a>'
    assert made.html == f"See {link}. Then set <code>&lt;b&gt;</code> to -1, and try…"


def test_each_rating_is_asked_for_where_its_subject_is_shown(sqlite_feed):
    chat = Chat(sqlite_feed)
    summary, listed = (chat.ask(ADA, each)["formatted_body"] for each in ("!thread 1", "!thread 1 all here"))
    assert "👍" in summary and "5️⃣" not in summary and "<details" not in summary
    assert "5️⃣" in listed and "👍" not in listed


def test_help_is_short_and_every_command_is_one_step_away(sqlite_feed):
    first, rest = (sqlite_feed.ask(ADA, each) for each in ("!help", "!help more"))
    assert len(first) < 600 and first.count(" — ") == 5 and "👎" in first and "5️⃣" not in first
    assert all(f"!{each.name} " in first + rest for each in COMMANDS.values())


def test_split_gives_the_text_that_the_bot_posts_without_its_links(feed):
    asked = start(ADA, "Our builds are slow. Since Monday the cache is always cold. What should I check?")
    feed.sync(asked, say(BEN, "Pin the cache key to the lock file.", asked))
    thread = feed.threaded()
    printed = json.loads(thread_line(thread, summarise(thread, Summariser.load().analyse(thread))))
    assert printed["summary"] == re.sub(r" ↗ \S+", "", feed.ask(ADA, "!thread 1"))
    assert "cache is always cold" in printed["summary"] and printed["tracked"] is None


def test_a_doubtful_resolution_is_worded_as_a_guess(feed, monkeypatch):
    asked = start(ADA, "Why is the cache cold?")
    feed.sync(
        asked, answer := say(BEN, "Pin its key.", asked), thanks := say(ADA, "Interesting, thanks", asked)
    )
    ids = [each["event_id"] for each in (asked, answer, thanks)]
    guess = Analysis(State.RESOLVED, False, ids[0], ((ids[1],),), 0.9, ids[2], doubtful=True)
    monkeypatch.setattr(feed.services.analyser, "analyse", lambda *_: guess)
    assert "possibly resolved" in (summary := feed.ask(ADA, "!thread 1")) and "Confirmed" not in summary
    feed.ask(ADA, "!resolve 1")
    assert " · marked as resolved · " in feed.ask(ADA, "!thread 1")
