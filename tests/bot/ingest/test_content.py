"""What today's clients and bridges send, read as people see it, live and from a log. The chat is invented."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.history.readers import read_log
from bot.ingest import html
from models.text import isolated
from storage import accounts
from tests.bot.history.importing.site import as_lines
from tests.bot.ingest.feed import ADA, BEN, BOT, edit, event, member, say, start, state

PILL = '<a href="https://matrix.to/#/{0}">{1}</a>'


def formatted(sender, markup, body="the plain body", **more):
    content = {
        "msgtype": "m.text",
        "body": body,
        "format": "org.matrix.custom.html",
        "formatted_body": markup,
    }
    return event(sender, "m.room.message", content | more)


def named(user, name):
    return state("m.room.member", user, user, membership="join", displayname=name)


@pytest.fixture(params=["live", "log"])
def read(request, tmp_path):
    """The messages that some events leave."""

    def live(*events):
        feed = request.getfixturevalue("sqlite_feed")
        feed.sync(*events)
        return [each.message for each in feed.threaded()]

    def log(*events):
        (tmp_path / "room.jsonl").write_text(as_lines(events))
        return read_log(tmp_path / "room.jsonl")

    return live if request.param == "live" else log


def test_formatting_becomes_text(read):
    cases = {
        "<strong>Never</strong> run <code>rm -rf &lt;dir&gt;</code>": "Never run `rm -rf <dir>`",
        "<p>Try:</p>\n<pre><code>if x:\n    y()\n</code></pre>\n": "Try:\n```\nif x:\n    y()\n```",
        "It was <span data-mx-spoiler>the <b>butler</b></span>.": "It was [spoiler].",
        "<mx-reply><blockquote>old words</blockquote></mx-reply>Yes.": "Yes.",
        "<blockquote>\n<p>Is it?</p>\n</blockquote>\n<p>It is.</p>": "> Is it?\n\nIt is.",
        'See <a href="https://example.org/faq">the FAQ</a>': "See the FAQ (https://example.org/faq)",
        '<a href="https://example.org/">example.org</a><br>\nnext': "https://example.org/\nnext",
        "<ul>\n<li>one</li>\n<li>two</li>\n</ul>": "- one\n- two",
        PILL.format(BEN, BEN) + ": look": "Benedict: look",
        PILL.format("%40ben%3Ax", "Ben") + ": look": "Ben: look",
    }
    said = read(named(BEN, "Benedict"), *(formatted(ADA, markup) for markup in cases))
    assert [each.text for each in said] == list(cases.values())
    assert said[-1].mentions == said[-2].mentions == (BEN,)


def test_links_and_pills_in_a_plain_body(read):
    cases = {
        "Read <https://example.org/a|the guide> first": "Read the guide (https://example.org/a) first",
        "Slack writes `<https://example.org|x>`": "Slack writes `<https://example.org|x>`",
        f"[{BEN}](https://matrix.to/#/{BEN}) thanks": "ben thanks",
    }
    assert [each.text for each in read(*(say(ADA, body) for body in cases))] == list(cases.values())


@given(
    st.lists(st.sampled_from(["<", ">", "<a ", "<pre>", "</div>", "<blockquote>", "&#0;", "<![", "x", "\n"]))
)
def test_any_html_is_read_and_hides_its_spoilers(pieces):
    text = html.render("<span data-mx-spoiler>secret</span>" + "".join(pieces)).text
    assert text.startswith(html.SPOILER) and "secret" not in text and "\0" not in text


def test_what_is_no_persons_words_has_a_kind(read):
    poll = {"question": {"m.text": [{"body": "Which day?"}]}, "answers": [{"m.text": [{"body": "Friday"}]}]}
    old_poll = {"question": {"org.matrix.msc1767.text": "Which day?"}, "answers": []}
    said = read(
        event(ADA, "m.room.message", {"msgtype": "m.notice", "body": "Build 7 failed"}),
        event(ADA, "m.sticker", {"body": "A cat shrugs"}),
        event(ADA, "m.room.message", {"msgtype": "m.image", "body": "image.png"}),
        event(ADA, "m.room.message", {"msgtype": "m.image", "body": "Why is it red?", "filename": "a.png"}),
        say(ADA, "!paste | ben"),
        say(ADA, "!important is ignored in my style sheet, why is that?"),
        event(ADA, "m.poll.start", {"m.poll": poll}),
        event(ADA, "org.matrix.msc3381.poll.start", {"org.matrix.msc3381.poll.start": old_poll}),
    )
    kinds = "notice attachment attachment text command text text text"
    assert [each.kind for each in said] == kinds.split()
    assert [each.text for each in said[-2:]] == ["Which day?\n- Friday", "Which day?"]


def test_edits_as_bridges_send_them(read):
    question, answer = say(ADA, "How long is the tiemout?"), say(BEN, "Set it to 9.")
    mended, first = edit(ADA, question, "How long is the timeout?"), edit(BEN, answer, "Set it to 19.")
    second = edit(
        BEN, first, f"> <{ADA}> How long?\n\nSet it to 90.", origin_server_ts=int(time.time() + 1) * 1000
    )
    emptied = say(ADA, "my password is hunter2")
    said = read(
        question, mended, answer, first, second, say(BEN, "Ninety.", mended), emptied, edit(ADA, emptied, "")
    )
    assert [each.text for each in said] == ["How long is the timeout?", "Set it to 90.", "Ninety.", "[empty]"]
    assert said[2].reply_to == question["event_id"]


def test_speakers_are_told_apart(read):
    said = read(
        *(named(ADA, "Sam"), say(ADA, "alone"), named(BEN, "Sam"), say(BEN, "me too"), say(ADA, "both")),
        *(say("@irc-bridge:x", "<tux> hello"), say(ADA, "[irc] <gnu> hello"), say(ADA, "<div> is open")),
    )
    assert [each.speaker for each in said] == [
        "Sam",
        f"Sam ({BEN})",
        f"Sam ({ADA})",
        "tux",
        "gnu",
        f"Sam ({ADA})",
    ]


def test_a_namesake_who_joined_earlier_is_found(sqlite_feed):
    sqlite_feed.sync(named(ADA, "Sam"), named(BEN, "Sam"))
    sqlite_feed.sync(say(BEN, "hello"))
    assert sqlite_feed.threaded()[0].message.name == f"Sam ({BEN})"


def test_a_right_to_left_name_is_isolated(sqlite_feed):
    sqlite_feed.sync(named(ADA, "\u202eשרה"), say(ADA, "How do I install it?"))
    assert "\u2068שרה\u2069: " in sqlite_feed.ask(BEN, "!thread 1 all here") and isolated("Sara") == "Sara"


def test_a_log_with_times_in_seconds_is_not_read_as_1970(tmp_path):
    (tmp_path / "room.jsonl").write_text(as_lines([say(ADA, "hello", origin_server_ts=1_714_564_860)]))
    assert read_log(tmp_path / "room.jsonl")[0].time == 1_714_564_860


@pytest.mark.parametrize(
    "command",
    [
        formatted(ADA, PILL.format(BOT, "An old name") + ": help"),
        formatted(ADA, '<a href="matrix:u/unbraid:x">Bot</a> !help'),
        say(ADA, f"[{BOT}](https://matrix.to/#/{BOT}) help"),
        say(ADA, f"{BOT} help"),
        say(ADA, "! help"),
        formatted(ADA, "<p>!help</p>\n"),
    ],
)
def test_a_command_runs_after_any_spelling_of_the_bot(sqlite_feed, command):
    sqlite_feed.sync(command)
    assert len(sqlite_feed.replies()) == 1 and sqlite_feed.texts() == []


def test_another_persons_name_is_no_command(sqlite_feed):
    sqlite_feed.sync(formatted(ADA, PILL.format(BEN, "!optout")))
    assert sqlite_feed.rows("SELECT * FROM optouts") == []


def test_a_command_whose_argument_is_mended_runs_again_unless_it_changed_something(sqlite_feed):
    feed, asked = sqlite_feed, say(BEN, "!thread 4x")
    feed.sync(start(ADA, "One?"), start(ADA, "Two?"), start(BEN, "Three."), asked)
    feed.replies()
    mended = edit(BEN, asked, "!thread 2")
    feed.sync(edit(ADA, asked, "!thread 1"), mended, mended, edit(BEN, asked, "!thread 2"))
    assert [reply[:8] for reply in feed.replies()] == ["Thread 2"]
    merge = say(ADA, "!merge 3")
    feed.sync(merge, edit(ADA, merge, "!merge 3 2"), edit(ADA, merge, "!merge 3 1"))
    assert "has run already" in feed.replies()[-1] and [each.thread for each in feed.threaded()] == [1, 2, 2]


def test_an_ignored_account_counts_as_a_bot_until_that_is_taken_back(feed):
    feed.sync(named("@ci:x", "CI"), say("@ci:x", "Why did build 7 fail?"))
    assert "moderators" in feed.ask(BEN, "!ignore CI") and "cannot tell" in feed.ask(ADA, "!ignore nobody")
    assert "now counts as a bot" in feed.ask(ADA, "!ignore ci") and "@ci:x" in feed.ask(ADA, "!ignore")
    feed.sync(say("@ci:x", "!threads"), say("@ci:x", "Build 8 passed."))
    assert feed.replies() == [] and [each.message.kind for each in feed.threaded()] == ["notice"] * 2
    assert "No question" in feed.ask(BEN, "!unanswered")
    feed.ask(ADA, "!unignore @ci:x")
    assert [each.message.kind for each in feed.threaded()] == ["text"] * 2


def test_a_space_is_left(sqlite_feed):
    sqlite_feed.room = "!space:x"
    sqlite_feed.sync(state("m.room.create", room_version="12", type="m.space"), member(ADA), member(BOT))
    assert [task.action for task in sqlite_feed.read(accounts.tasks_of, BOT)] == ["leave"]
    assert len(sqlite_feed.rows("SELECT * FROM rooms")) == 1 and sqlite_feed.replies() == []


def test_what_is_no_persons_words_never_asks_answers_or_gives_a_title(sqlite_feed):
    feed, question = sqlite_feed, start(ADA, "Which clay body survives raku without cracking?")
    notice, picture = (
        start("@hook:x", "mo created issue 40: Why does export do nothing?"),
        start(BEN, "image.png"),
    )
    preview, sticker = (
        say("@hook:x", "Use a grogged stoneware.", question),
        say(BEN, "A cat shrugs", question),
    )
    notice["content"]["msgtype"] = preview["content"]["msgtype"] = "m.notice"
    picture["content"]["msgtype"], sticker["type"] = "m.image", "m.sticker"
    feed.sync(question, preview, sticker, notice, picture)
    waiting = feed.ask(BEN, "!unanswered")
    assert "raku" in waiting and "export" not in waiting and "image.png" not in feed.ask(BEN, "!threads")
