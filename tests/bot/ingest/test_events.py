"""The event reader, and the recognition of commands."""

import pytest
from hypothesis import given

from bot.commands.registry import COMMANDS
from bot.ingest.addressing import CommandParser
from bot.ingest.events import Edit, MessageEvent, Redaction, StateEvent, read_event
from bot.ingest.state import matrix_room_values, wound_back
from tests.bot.ingest import strategies
from tests.bot.ingest.feed import ADA, BEN, BOT, edit, event, member, say, state


def message(**content):
    return read_event(event(ADA, "m.room.message", {"msgtype": "m.text", "body": "hi", **content}))


@given(strategies.events | strategies.anything)
def test_any_json_is_read_without_a_crash_into_storable_values(raw):
    read = read_event(raw)
    if isinstance(read, MessageEvent | Edit):
        each = read.message if isinstance(read, MessageEvent) else read
        assert b"\0" not in (each.text + each.id).encode() and 0 <= each.time < 3e11
    if isinstance(read, StateEvent):
        assert isinstance(matrix_room_values(read), dict)


@pytest.mark.parametrize(
    "odd",
    [
        {"m.relates_to": "yes"},
        {"m.relates_to": {"m.in_reply_to": 7}},
        {"m.relates_to": {"rel_type": "m.thread", "event_id": ["$a"]}},
        {"m.mentions": {"user_ids": "@ben:x"}},
        {"formatted_body": 3},
    ],
)
def test_a_malformed_part_is_ignored_and_the_message_kept(odd):
    read = message(**odd).message
    assert (read.text, read.reply_to, read.root, read.mentions) == ("hi", None, None, ())


def test_the_reply_fallback_goes_but_a_quote_that_someone_typed_stays():
    reply = {"m.relates_to": {"m.in_reply_to": {"event_id": "$a"}}}
    assert message(body="> <@ben:x> one\n> two\n\nthree", **reply).message.text == "three"
    assert message(body="> one\n\nthree", **reply).message.text == "> one\n\nthree"


@pytest.mark.parametrize(("falls_back", "reply_to"), [(True, None), (False, "$b")])
def test_a_native_threads_fallback_is_no_reply(falls_back, reply_to):
    relation = {"rel_type": "m.thread", "event_id": "$a", "m.in_reply_to": {"event_id": "$b"}}
    read = message(**{"m.relates_to": relation | {"is_falling_back": falls_back}}).message
    assert (read.root, read.reply_to) == ("$a", reply_to)


def test_mentions_come_from_the_list_and_from_pills_outside_the_fallback():
    html = '<mx-reply><a href="https://matrix.to/#/@old:x">o</a></mx-reply><a href="https://matrix.to/#/%40cy%3Ax">Cy</a>'
    assert message(formatted_body=html, **{"m.mentions": {"user_ids": [BEN, 4]}}).message.mentions == (
        BEN,
        "@cy:x",
    )


@pytest.mark.parametrize(
    "content",
    [
        {"body": "[irc] <nick> hello"},
        {"body": "nick: hello", "com.beeper.per_message_profile": {"displayname": "nick"}},
    ],
)
def test_a_relayed_speaker_is_the_sender_but_never_the_account(content):
    said = message(**content)
    assert (said.message.speaker, said.message.text, said.user, said.relayed) == ("nick", "hello", ADA, True)


def test_a_relayed_name_cannot_pass_for_an_account():
    assert message(body=f"[irc] <{BEN}> hello").message.sender != BEN


def test_the_authorised_target_of_a_redaction_comes_first():
    assert read_event(event(ADA, "m.room.redaction", {"redacts": "$a"})) == Redaction("$a")
    assert read_event(event(ADA, "m.room.redaction", {"redacts": "$a"}, redacts="$own")) == Redaction("$own")


def test_an_edit_without_new_content_is_nothing():
    broken = edit(ADA, say(ADA, "a"), "b")
    del broken["content"]["m.new_content"]
    assert read_event(broken) is None


def test_state_is_wound_back_to_before_a_stretch_of_history():
    opened = state("m.room.history_visibility", history_visibility="shared")
    opened["unsigned"] = {"prev_content": {"history_visibility": "joined"}}
    ada, ben = member(ADA), member(BEN)
    before = wound_back([opened, ada, ben], [say(ADA, "hi"), opened, ben])
    assert [each["content"] for each in before] == [{"history_visibility": "joined"}, ada["content"]]


@pytest.mark.parametrize(
    ("typed", "call"),
    [
        ("!thread 4", ("thread", "4")),
        ("!Threads", ("threads", "")),
        ("!help?", ("help", "")),
        ("unbraid: search  a\nb", ("search", "a b")),
        ("@unbraid thread", ("thread", "")),
        (f"{BOT}: !thread", ("thread", "")),
        ("Thread Bot: help", ("help", "")),
        ("unbraid !help", ("help", "")),
        ("unbraid search is slow", None),
        ("unbraid: how do I log in?", ("search", "how do I log in?")),
        ("@unbraid the build fails on arm", ("search", "the build fails on arm")),
        ("unbraid: undo a git commit?", ("search", "undo a git commit?")),
        ("how do I log in, @unbraid?", ("search", "how do I log in?")),
        ("unbraid: rate 2 why is this mixed?", ("rate", "2 why is this mixed?")),
        ("unbraid: thanks!", ("search", "thanks!")),
        ("unbraid: summary of this, please", ("search", "summary of this, please")),
        ("unbraid: !weather today?", ("search", "")),
        ("@unbraid", ("search", "")),
        ("!weather today?", None),
        ("has anyone tried @unbraid?", None),
        ("how do I log in?", None),
        ("!threading is hard", None),
        ("!thread-local", None),
        ("thread 4", None),
        ("try !thread", None),
        ("!", None),
    ],
)
def test_what_is_a_command(typed, call):
    found = parse(message(body=typed), "!", BOT, "Thread Bot", direct=False)
    assert (found and (found.name, found.arguments)) == call


def test_the_prefix_can_be_changed_and_a_direct_chat_needs_none():
    assert parse(message(body="$$thread"), "$$", BOT, "", direct=False)
    assert not parse(message(body="!thread"), "$$", BOT, "", direct=False)
    assert parse(message(body="thread 4"), "$$", BOT, "", direct=True)


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("proxy timeout", "search"),
        ("如何安装", "search"),
        ("login fails with an error", "search"),
        ("help me set up the proxy", "search"),
        ("thread safety in rust?", "search"),
        ("thread 4 all in web team", "thread"),
        ("catchup in the web team room", "catchup"),
        ("more?", "more"),
        ("Hi there!", "search"),
        ("!serach proxy", None),
    ],
)
def test_in_a_direct_chat_whatever_is_no_command_is_said_to_the_bot(typed, name):
    found = parse(message(body=typed), "!", BOT, "", direct=True)
    assert (found and found.name) == name


def parse(event, prefix, account, name, *, direct):
    return CommandParser(COMMANDS, prefix, account, name, direct).parse(event)
