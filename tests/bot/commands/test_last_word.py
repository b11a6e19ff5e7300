"""`!answer`, and ratings that are changed or taken back."""

from bot.history.exporting import markdown
from bot.threads.views import view_of
from storage.visibility import OPERATOR
from tests.bot.commands.chat import Chat, react
from tests.bot.ingest.feed import ADA, BEN, edit, redact, say


def test_the_asker_writes_an_answer_and_redacting_the_command_takes_it_back(feed):
    chat = Chat(feed)
    assert "A program’s summary" in chat.ask(BEN, "!thread 1")["body"]
    assert "Only the person who asked" in chat.ask(BEN, "!answer 1 Buy my book.")["body"]
    chat.send(command := say(ADA, "!answer 1 Add a file to /etc/logrotate.d."))
    summary = chat.ask(BEN, "!thread 1")["body"]
    assert "resolved, answer checked" in summary and "A program’s summary" not in summary
    assert "✓ Answer written by @ada:x: “Add a file to /etc/logrotate.d.”" in summary
    view = feed.read(view_of, feed.services.analyser, feed.room_id, 1, OPERATOR)
    assert "**✓ Answer written by**" in "".join(
        markdown.room("Room", [view], feed.services.config.bot.timezone)
    )
    chat.send(redact(command))
    assert "logrotate.d" not in chat.ask(BEN, "!thread 1")["body"] + str(
        feed.rows("SELECT * FROM corrected_settings")
    )
    assert feed.rows("SELECT 1 FROM posts WHERE withdrawn")


def test_the_askers_word_against_an_answer_shows_in_the_next_summary(feed):
    chat = Chat(feed)
    [question] = chat.send(react(ADA, chat.ask(ADA, "!thread 1"), "👎"))
    chat.send(objection := react(ADA, question, "💬"))
    assert "Disputed answer from @ben:x" in chat.ask(BEN, "!thread 1")["body"]
    chat.send(redact(objection))
    assert "isputed" not in chat.ask(BEN, "!thread 1")["body"]


def test_a_changed_rating_is_listed_and_a_thumbs_up_outlasts_a_low_rating(feed):
    chat = Chat(feed)
    chat.send(react(ADA, chat.ask(ADA, "!thread 1"), "👍"))
    chat.send(say(ADA, "!rate 1 mixed"), say(ADA, "!rate 4"))
    listed = [(each.scale, each.value, each.counted) for each in chat.ratings()]
    assert listed == [("grouping", 4, True), ("grouping", 1, False), ("useful", 1, True)]


def test_redacting_the_edit_of_a_rating_brings_back_the_value_before(feed):
    chat = Chat(feed)
    chat.ask(ADA, "!thread 1")
    chat.send(rating := say(ADA, "!rate 2 mixed"))
    edits = [edit(ADA, rating, f"!rate {value}") for value in (3, 4, 5)]
    chat.send(*edits)
    for redacted, left in ((1, (5, None)), (2, (3, None)), (0, (2, "mixed"))):
        chat.send(redact(edits[redacted]))
        assert chat.counted() == [(1, "grouping", *left)]
