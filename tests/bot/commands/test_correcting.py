"""The wording of the commands that correct threads. tests/bot/web/test_corrections.py tests their rules."""

from tests.bot.ingest.feed import ADA, BEN, say, start, state


def test_a_merge_says_what_did_not_go_along(sqlite_feed):
    feed, questions = sqlite_feed, [start(BEN, f"Which {what} does it use?") for what in ("port", "host")]
    feed.sync(state("m.room.power_levels", users={ADA: 100}), *questions)
    feed.sync(say(ADA, "!resolve 1"), say(ADA, "!reopen 1"), say(ADA, "!resolve 2"))
    feed.replies()
    assert "The state that people gave it did not go along" in feed.ask(ADA, "!merge 1 2")
