"""The exports of Slack, Discord and Telegram. The chat is invented."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.history.readers import read_sources, records
from bot.history.readers.sources import find_sources
from models.message import MessageKind
from tests.bot.history.readers.logs import event
from tests.bot.matrix.operating import run

USERS = [
    {"id": "U1", "name": "ada", "profile": {"display_name": "Ada L"}},
    {"id": "U2", "name": "bo", "real_name": "Bo"},
]


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=1))
    return path


def rooms_in(*paths, **options):
    with read_sources(find_sources(paths), **options) as parsed:
        assert not (parsed.bad_lines or parsed.refused), parsed.problems
        return {room.label: list(room.messages) for room in parsed.rooms}, parsed.totals()


def slack(second, text, user="U1", **more):
    return {"type": "message", "user": user, "text": text, "ts": f"{1714564800 + second}.000100"} | more


@pytest.fixture
def workspace(tmp_path):
    folder, asked = (
        tmp_path / "export",
        slack(0, "Is a &lt; b in <#C2>? See <https://x.example/?a&amp;b|this>"),
    )
    files = {
        "users": USERS,
        "channels": [{"id": "C1", "name": "hülfe"}, {"id": "C2", "name": "dev"}],
        "groups": [{"id": "G1", "name": "board"}],
        "hülfe/2024-05-01": [
            asked | {"thread_ts": asked["ts"]},
            slack(1, "<@U2> has joined the channel", "U2", subtype="channel_join"),
            slack(2, "", files=[{"name": "shot.png"}]),
            slack(3, "Build 7 failed", None, subtype="bot_message", username="ci"),
        ],
        "hülfe/2024-05-02": [slack(90_000, "<@U1> yes, <!here>", "U2", thread_ts=asked["ts"])],
        "dev/2024-05-01": [slack(0, "hello")],
        "board/2024-05-01": [slack(0, "salaries")],
        "D1/2024-05-01": [slack(0, "just us")],
    }
    for name, value in files.items():
        write(folder / f"{name}.json", value)
    return folder


def test_a_slack_export_gives_its_public_channels_from_a_folder_or_a_zip(workspace):
    rooms, totals = rooms_in(workspace)
    assert [(each.sender, each.name, each.text, each.kind) for each in rooms["hülfe"]] == [
        ("ada", "Ada L", "Is a < b in #dev? See this (https://x.example/?a&b)", MessageKind.TEXT),
        ("ada", "Ada L", "shot.png", MessageKind.ATTACHMENT),
        ("ci", "", "Build 7 failed", MessageKind.NOTICE),
        ("bo", "Bo", "@Ada L yes, @here", MessageKind.TEXT),
    ]
    asked, *_, answer = rooms["hülfe"]
    assert (asked.root, answer.root, answer.mentions) == (None, asked.id, ("ada",))
    assert rooms.keys() == {"hülfe", "dev"} and "Left out 2 private conversations" in totals
    for inside in (".", "export"):
        packed = shutil.make_archive(
            workspace, "zip", workspace if inside == "." else workspace.parent, inside
        )
        assert rooms_in(packed) == (rooms, totals)


def test_a_private_channel_is_read_only_if_it_is_named(workspace):
    assert rooms_in(workspace, private=["#Board"])[0].keys() == {"hülfe", "dev", "board"}
    assert [each.name for each in rooms_in(workspace / "board")[0]["board"]] == ["Ada L"]
    assert "salaries" in run("split", workspace, "--room", "board").stdout


def test_channels_that_become_one_room_keep_their_messages_and_threads(workspace):
    [together] = rooms_in(workspace, together=True)[0].values()
    assert len({each.id for each in together}) == 5 and together[-1].root in {each.id for each in together}


def test_an_export_is_imported_and_published_without_a_matrix_account(workspace, tmp_path):
    (config := tmp_path / "config.toml").write_text("[web]\npublish = true\n")
    assert run("import", workspace, "--jobs", 1, "--config", config).exit_code == 0
    assert "Published 4 messages" in run("publish", "--room", "hülfe", "--config", config).stdout
    assert "its sender: ada" in run("erase", "--person", "ada l", "--yes", "--config", config).stdout
    assert "/login?token=" in run("login", "--config", config).stdout
    assert "[matrix] is missing" in run("run", "--config", config).stderr


def discord(kind="GuildTextChat"):
    ada, bo = (
        {"id": "7", "name": "ada", "nickname": "Ada", "discriminator": "0000"},
        {"name": "bo", "discriminator": "0042"},
    )
    rows = [
        {"type": "Default", "content": "Where is the cache?", "author": ada},
        {"type": "ChannelPinnedMessage", "content": "Pinned a message.", "author": bo},
        {
            "type": "Reply",
            "content": "<@7> in /var",
            "author": bo,
            "mentions": [ada],
            "reference": {"messageId": "0"},
        },
        {"type": "Default", "content": "", "author": ada, "attachments": [{"fileName": "a.png"}]},
    ]
    said = [{"id": str(n), "timestamp": f"2024-05-01T12:0{n}:00+02:00"} | row for n, row in enumerate(rows)]
    channel = {"id": "2", "type": kind, "name": "help", "topic": 'Ask {"anything"}'}
    return {"guild": {"id": "1"}, "channel": channel, "messages": said, "messageCount": len(said)}


def test_a_discord_export_has_replies_and_is_read_a_message_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "_list_in", lambda row: None if row.get("messages") else row.get("messages"))
    rooms, _ = rooms_in(write(tmp_path / "help.json", discord()))
    assert [(each.sender, each.text, each.reply_to, each.mentions) for each in rooms["help"]] == [
        ("ada", "Where is the cache?", None, ()),
        ("bo#0042", "@Ada in /var", "0", ("ada",)),
        ("ada", "a.png", None, ()),
    ]
    direct = write(tmp_path / "help.json", discord("DirectTextChat"))
    assert rooms_in(tmp_path)[0] == {} and rooms_in(direct)[0] == rooms


def telegram(name, kind, pieces=("Try ", {"type": "code", "text": "ls"}, {"type": "spoiler", "text": "42"})):
    sent = {"type": "message", "date": "2024-05-01T14:00:00", "date_unixtime": "1714564800"}
    said = [
        sent | {"id": 1, "type": "service", "action": "pin_message", "text": ""},
        sent | {"id": 2, "from": "Ada", "from_id": "user1", "text": "Where is it?"},
        sent | {"id": 3, "from": None, "from_id": "user2", "reply_to_message_id": 2, "text": pieces},
    ]
    return {"name": name, "type": kind, "id": len(name), "messages": said}


def test_a_telegram_export_of_a_chat_or_an_account_has_replies_and_whole_texts(tmp_path):
    chats = [telegram("Help", "public_supergroup"), telegram("Mum", "personal_chat")]
    rooms, _ = rooms_in(write(tmp_path / "result.json", chats[0]))
    assert [(each.time, each.speaker, each.text, each.reply_to) for each in rooms["Help"]] == [
        (1714564800, "Ada", "Where is it?", None),
        (1714564800, "user2", "Try `ls`[spoiler]", "2"),
    ]
    account = {"about": "Your data", "contacts": {"list": [{"a": 1}]}, "chats": {"about": "", "list": chats}}
    whole, totals = rooms_in(path := write(tmp_path / "result.json", account))
    assert whole == rooms and "Left out 1 private conversation" in totals
    assert rooms_in(path, private=["mum"])[0].keys() == {"Help", "Mum"}


_ANY = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=9),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["text", "type", "id"]), inner)
    ),
    max_leaves=4,
)


@given(st.data())
def test_any_value_in_any_field_is_read_or_reported(tmp_path_factory, data):
    more = {"thread_ts": "", "files": [], "user_profile": {}, "file": {}}
    rows = data.draw(
        st.sampled_from([[slack(0, "a", **more)], discord()["messages"], telegram("a", "b")["messages"]])
    )
    changed = rows[-1] | {data.draw(st.sampled_from(sorted(rows[-1]))): data.draw(_ANY)}
    path = write(tmp_path_factory.getbasetemp() / "any.json", [*rows, *rows, changed])
    with read_sources(find_sources([path])) as parsed:
        assert parsed.bad_lines <= 1 and all(each.text for room in parsed.rooms for each in room.messages)


def test_an_element_export_that_lacks_the_replies_of_a_thread_says_so(tmp_path):
    root = event("$q", 0, body="Why?", msgtype="m.text") | {
        "unsigned": {"m.relations": {"m.thread": {"count": 2}}}
    }
    reply = event("$a", 1, body="So.", **{"m.relates_to": {"rel_type": "m.thread", "event_id": "$q"}})
    for events, is_told in (([root, reply], True), ([root, reply, reply | {"event_id": "$b"}], False)):
        result = run("split", write(tmp_path / "export.json", {"messages": events}), "--format", "jsonl")
        assert ("lacks 1 reply in threads" in result.stderr) is is_told
