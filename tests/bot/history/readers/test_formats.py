"""All chat here is invented."""

import gzip
import json
import os
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.history.readers import read_log
from bot.history.readers.parts import LONGEST_TEXT
from bot.history.readers.sources import LARGEST_FILE
from models.errors import UnbraidError
from models.message import Message
from tests.bot.history.readers.logs import NOON, edit, event, lines, native, row, table


def test_native_log_keeps_its_order_and_optional_keys(read):
    later = native(2, time="2024-05-01 13:00:00+02:00", reply_to=1.0, thread=7, name="Ada L", parent="1")
    assert read(lines(native("1", thread=""), later) + "\n") == [
        Message("1", NOON, "ada", "hm"),
        Message("2", NOON - 3600, "ada", "hm", name="Ada L", reply_to="1", thread="7"),
    ]


def test_native_messages_may_stand_in_a_list_and_repeat(read):
    assert read(json.dumps([native("1"), native("1")], indent=2)) == [Message("1", NOON, "ada", "hm")]


def test_long_names_are_cut_to_fit_the_index_on_names(read):
    author = {"username": "ada", "displayName": "n" * 5000}
    gitter = {"id": "a", "text": "hm", "sent": "2024-05-01T12:00:00Z", "fromUser": author}
    for log in (lines(native("1", name="n" * 5000)), json.dumps([gitter])):
        assert read(log)[0].name == "n" * 100


def test_a_sender_may_be_nameless(read):
    assert read(lines(native("1", sender="")))[0].sender == ""


def test_text_that_no_database_takes_is_replaced(read):
    assert read(lines(native("1", text="a\0b\ud83d")))[0].text == "a\ufffdb\ufffd"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lines(native("1")) + '{"id": "2", "ti', "line 2: this is not valid JSON"),
        (lines(native("1"), [1]), "line 2: this is not a JSON object"),
        (lines({"id": "1", "text": "hm"}), "line 1 lacks 'time', 'sender'"),
        (lines(native("1", sender=None)), "'sender' is missing"),
        (lines(native("1", text=None)), "'text' must be a string"),
        (lines(native(["1"])), "'id' must be a string or a whole number"),
        (lines(native("1", time="01/05/2024")), "'01/05/2024' could have its day or its month first"),
        (lines(native("1", time=45413.5)), "45413.5 is not understood"),
        (lines(native("1"), native("1", text="other")), "line 2: another message, in line 1, has the id '1'"),
        (lines(native("1", text="a" * (LONGEST_TEXT + 1))), "longer than 1,000,000"),
        ('[\n{"id": "1", "sent"', "line 2, column 19: .* cut short"),
        ('[{"a":' * 100_000, "too deep"),
        ('[{"id": "1", "text": "", "sent": "soon"}]', "line 1: the time 'soon'"),
        (table([row("a", 0, "hm"), row("b", 1, "hm")[:5]]), "line 2: it has 5 columns"),
        (table([row("a", 0, "hm"), row("b", 1, "two\nlines")])[:-5], "line 2: its quotes do not match"),
        (table([row("a", 0, "hm"), row("b", 1, "hm", room="6" * 24)]), "mixes rooms"),
        (lines(*(event("$1", 0, body="hm") | {"room_id": room} for room in ("!a", "!b"))), "mixes rooms"),
        (lines(event("$1", 0, kind="m.room.encrypted", ciphertext="x")), "only encrypted"),
        (lines(event("$1", 0, body="hm") | {"origin_server_ts": "noon"}), "the time 'noon'"),
        ("Agenda\n12:30 lunch\n", "not a chat log"),
        ("[10:00] <ada> hm\n".encode("utf-16"), "saved as UTF-8"),
        (gzip.compress(b"[10:00] <ada> hm\n", mtime=0)[:12], "cannot be unpacked"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_log_gets_one_line_that_names_the_cause(read, content, cause):
    with pytest.raises(UnbraidError, match=cause) as caught:
        read(content)
    assert "\n" not in str(caught.value)


def test_paths_that_cannot_be_read(tmp_path):
    huge = tmp_path / "huge.log"
    huge.touch()
    os.truncate(huge, LARGEST_FILE + 1)
    for path, cause in (
        (tmp_path / "none", "No such file"),
        (tmp_path, "directory"),
        (huge, "larger than 16 GiB"),
    ):
        with pytest.raises(UnbraidError, match=cause):
            read_log(path)


@pytest.mark.parametrize("content", ["", "\n \n", "[]", '{"room_name": "r", "messages": []}'])
def test_an_empty_log_has_no_messages(read, content):
    assert read(content) == []


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize(
    "heading", [[], [["Export"], [], ["room_id", "room", "sent", "uid", "user", "id", "text"]]]
)
def test_gitter_table_comes_out_oldest_first_and_once(read, separator, heading):
    rows = [row("b", 1, 'say "a;b",\n\tthen c'), [""] * 7, row("a", 0, "hm"), row("a", 0, "hm")]
    assert read(table(heading + rows, separator)) == [
        Message("a", NOON, "ada", "hm"),
        Message("b", NOON + 60, "ada", 'say "a;b",\n\tthen c'),
    ]


def test_gitter_rest_pages(read):
    ada = {"username": "ada", "displayName": "Ada L"}
    first = {"id": "a", "text": "hm", "sent": "2024-05-01T12:00:00.000Z", "fromUser": ada}
    second = {"id": "b", "text": "@ada yes", "sent": "2024-05-01T12:01:00.000Z", "parentId": "a"}
    second["mentions"] = [{"screenName": "ada"}]
    assert read(json.dumps([second, first], indent=1) + json.dumps([first])) == [
        Message("a", NOON, "ada", "hm", name="Ada L"),
        Message("b", NOON + 60, "ghost", "@ada yes", mentions=("ada",), root="a"),
    ]


EVENTS = [
    event("$m", 0, kind="m.room.member", membership="join", displayname="Ada L") | {"state_key": "@ada:x"},
    event("$1", 1, body="frist"),
    event(
        "$2",
        2,
        "@bo:x",
        body="> <@ada:x> frist\n\nyes",
        **{"m.relates_to": {"m.in_reply_to": {"event_id": "$1"}}},
    ),
    event("$3", 3, body="my password"),
    edit("$e1", 4, "$1", "first"),
    edit("$e2", 5, "$1", "taken back"),
    edit("$e3", 6, "$1", "forged", "@bo:x"),
    event("$r1", 7, kind="m.room.redaction", redacts="$3"),
    event("$r2", 8, kind="m.room.redaction") | {"redacts": "$e2"},
]


@pytest.mark.parametrize(
    "content",
    [
        lines(*EVENTS),
        json.dumps({"room_name": "r", "export_date": "1/5/2024", "messages": EVENTS}, indent=2),
        json.dumps({"room_name": "r", "messages": EVENTS}),
        json.dumps({"chunk": EVENTS[::-1]}),
    ],
    ids=["lines", "element", "element on one line", "paged backwards"],
)
def test_matrix_events_give_what_the_room_shows(read, content):
    assert read(content) == [
        Message("$1", NOON + 1, "@ada:x", "first", name="Ada L"),
        Message("$2", NOON + 2, "@bo:x", "yes", reply_to="$1"),
    ]


def test_a_bundled_edit_counts(read):
    bundled = {"unsigned": {"m.relations": {"m.replace": edit("$e", 9, "$1", "new")}}}
    assert read(lines(event("$1", 0, body="old") | bundled))[0].text == "new"


TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\0\r"), max_size=30) | st.sampled_from(
    ['"messages": [', "[10:00] <ada> hm", '"', "\t"]
)


@given(texts=st.lists(TEXTS, min_size=1, max_size=5), form=st.sampled_from(["native", "gitter"]))
def test_any_text_comes_back_as_it_was_written(tmp_path_factory, texts, form):
    path = tmp_path_factory.getbasetemp() / "texts"
    if form == "native":
        content = lines(*(native(place, text=text) for place, text in enumerate(texts)))
    else:
        content = table(row(place, place, text) for place, text in enumerate(texts))
    path.write_bytes(content.encode())
    assert [message.text for message in read_log(path)] == texts


SAMPLES = [
    lines(native("1"), native("2", reply_to="1")),
    lines(*EVENTS),
    json.dumps(
        [{"id": "a", "text": "hm", "sent": "2024-05-01T12:00:00Z", "fromUser": {"username": "ada"}}], indent=1
    ),
    table([row("a", 0, "two\nlines"), row("b", 1, "hm")]),
    "--- Log opened Wed May 01 09:00:00 2024\n09:00 < ada> hm\n2024-05-01 10:00:00 <bo> hm\n",
]


@given(
    sample=st.sampled_from(SAMPLES), cut=st.floats(0, 1), gone=st.integers(0, 9), junk=st.binary(max_size=4)
)
def test_a_damaged_log_is_read_or_refused_but_never_crashes(tmp_path_factory, sample, cut, gone, junk):
    path, at = tmp_path_factory.getbasetemp() / "damaged", int(cut * len(sample))
    path.write_bytes(sample[:at].encode() + junk + sample[at + gone :].encode())
    with suppress(UnbraidError):
        ids = [message.id for message in read_log(path)]
        assert len(ids) == len(set(ids))
