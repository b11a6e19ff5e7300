"""Folders, and which files make a room. All chat here is invented."""

import json

import pytest

from bot.history.readers import read_sources
from bot.history.readers.problems import ProblemKind
from bot.history.readers.sources import find_sources
from tests.bot.history.readers.logs import NOON, edit, event, lines, native, reading_of, row, table, write


def texts(reading):
    return {room.label: [message.text for message in room.messages] for room in reading.rooms}


def znc(day, text):
    return f"[10:00:00] <ada> {text}\n"


def irssi(day, text):
    return f"--- Log opened Wed May {day} 09:00:00 2024\n10:00 < ada> {text}\n"


def weechat(day, text):
    return f"2024-05-{day} 10:00:00\tada\t{text}\n"


@pytest.mark.parametrize(
    ("layout", "log"),
    [
        ("libera/#{room}/2024-05-{day}.log", znc),
        ("ada_libera_#{room}_202405{day}.log", znc),
        ("2024/05/{day}/#{room}.txt", znc),
        ("2024/05/{day}/%23{room}.txt", znc),
        ("#{room}/2024/05/{day}.log", znc),
        ("2024/libera/#{room}.05-{day}.log", irssi),
        ("libera/#{room}.log.{day}", irssi),
        ("2024/05/{day}/irc.libera.#{room}.weechatlog", weechat),
    ],
)
def test_the_days_of_a_channel_are_one_room(layout, log):
    days = [(room, day) for room in ("build", "docs") for day in ("10", "09")]
    reading = reading_of({layout.format(room=room, day=day): log(day, room + day) for room, day in days})
    assert texts(reading) == {"#build": ["build09", "build10"], "#docs": ["docs09", "docs10"]}


def test_ids_name_their_file_where_a_room_has_several():
    line = "[10:00] <ada> hm\n"
    (room,) = reading_of({"2024/05/01/#a.txt": line, "2024/05/02/#a.txt": "\n" + line}).rooms
    assert [message.id for message in room.messages] == ["01/#a.txt:0", "02/#a.txt:1"] and room.prefixed


def test_rooms_that_only_look_alike_stay_apart():
    line = "[10:00] <ada> hm\n"
    files = ["libera/#a/2024-05-01.log", "oftc/#a/2024-05-01.log", "2024-05-01-x.log", "2024-05-01-y.log"]
    files += ["undated/#b.log", "undated/#b.log.1"]
    copies = dict.fromkeys(["1.jsonl", "2.jsonl", "01/chat.jsonl", "02/chat.jsonl"], lines(native(1)))
    assert list(texts(reading_of(dict.fromkeys(files, line) | copies)).values()) == [["hm"]] * 10


def test_rooms_of_one_name_show_no_more_of_their_paths_than_they_must():
    reading = reading_of(dict.fromkeys(["libera/#a.log", "oftc/#a.log"], irssi("01", "hm")))
    assert list(texts(reading)) == ["#a (libera/#a.log)", "#a (oftc/#a.log)"]


def test_what_is_said_twice_on_irc_stays_twice_in_overlapping_files():
    twice = "[10:00] <ada> ping\n" * 2
    reading = reading_of({"#a_20240501.log": twice, "#a_20240501.log.1": twice + "[10:01] <bo> pong\n"})
    assert texts(reading) == {"#a": ["ping", "ping", "pong"]}


def test_days_on_a_twelve_hour_clock_do_not_mingle():
    clocks = ["12:10", "06:00", "12:30", "11:00"]
    files = {f"#a_2024050{day}.log": "".join(f"[{c}] <ada> {day}\n" for c in clocks) for day in "12"}
    files["#a_20240502.log"] = "[01:00] <ada> 2\n" + files["#a_20240502.log"]
    assert texts(reading_of(files)) == {"#a": [*"111122222"]}


def test_a_quiet_channel_is_not_taken_to_run_backwards():
    days = "".join(f"--- Day changed Wed May 0{n} 2024\n10:0{9 - n} < ada> {n}\n" for n in range(1, 5))
    assert list(texts(reading_of(days)).values()) == [[*"1234"]]


@pytest.mark.parametrize(
    "record",
    [
        lambda n, room: lines(native(n // 2, room=room, text=str(n))),
        lambda n, room: lines(event(f"${n}", n, body=str(n)) | {"room_id": f"!{room}"}),
        lambda n, room: table([row(f"m{n}", n, str(n), room=room * 24)]),
        lambda n, room: f"{room} 2024-05-01 [10:0{n}:00] <ada> {n}\n",
    ],
    ids=["native", "matrix", "gitter", "irc"],
)
def test_a_file_may_hold_several_rooms(record):
    reading = reading_of("".join(record(n, "ab"[n % 2]) for n in range(4)))
    assert list(texts(reading).values()) == [["0", "2"], ["1", "3"]]


def test_native_ids_that_start_again_in_each_file_keep_their_replies():
    def day(number):
        time = f"2024-05-0{number}T10:00"
        return lines(native(1, time=time), native(2, time=time, reply_to=1))

    (room,) = reading_of({f"help/2024-05-0{n}.jsonl": day(n) for n in (1, 2)}).rooms
    assert room.label == "help"
    assert [message.reply_to for message in room.messages[1::2]] == [each.id for each in room.messages[::2]]
    assert len({message.id for message in room.messages}) == 4


@pytest.mark.parametrize("minutes", [[5, 6, 4, 7], [5, 6, 7, 0], [5, 6, 7, 0, 8, 9], [5, 5, 5]])
def test_a_wrong_clock_does_not_reorder_a_native_log(minutes):
    log = lines(*(native(n, time=NOON + 60 * minute) for n, minute in enumerate(minutes)))
    assert [int(message.id) for message in reading_of(log).rooms[0].messages] == list(range(len(minutes)))


def test_gitter_pages_are_one_room_with_the_latest_text():
    first = {"id": "a", "text": "frist", "sent": "2024-05-01T12:00:00Z"}
    edited = first | {"text": "first", "editedAt": "2024-05-01T12:01:00Z"}
    second = {"id": "b", "text": "second", "sent": "2024-05-01T12:02:00Z"}
    files = {"help/1.json": [first], "help/2.json": [second], "later.json": [edited]}
    assert texts(reading_of({name: json.dumps(page) for name, page in files.items()})) == {
        "help": ["first", "second"]
    }


def test_a_later_file_edits_and_redacts_an_earlier_one():
    def room(*events):
        return lines(*(each | {"room_id": "!a"} for each in events))

    visibility = event("$v", 0, kind="m.room.history_visibility", history_visibility="joined")
    visibility |= {"state_key": ""}
    old = room(visibility, *(event(f"${n}", n, body=f"old {n}", msgtype="m.notice") for n in (1, 2, 3)))
    new = room(
        event("$3", 3), edit("$e", 4, "$1", "new"), event("$r", 5, kind="m.room.redaction", redacts="$2")
    )
    (found,) = reading_of({"old.jsonl": old, "new.jsonl": new}).rooms
    assert [message.text for message in found.messages] == ["new"]
    assert (found.redacted, found.events[0].message.text, found.messages[0].kind) == (
        {"$2", "$3"},
        "old 1",
        "notice",
    )
    assert ([each.id for each in found.edits], found.events[0].visibility) == (["$e"], "joined")


def test_an_export_is_read_without_its_other_lines():
    own = [{"unbraid": "export", "version": 1}, {"unbraid": "room", "room": "7", "name": "Help"}]
    reading = reading_of(lines(*own, native(1, room="7"), {"unbraid": "thread", "messages": [1]}))
    assert (texts(reading), reading.totals()) == ({"Help": ["hm"]}, "")


def test_side_files_are_named_and_never_read():
    line = "[10:00] <ada> hm\n"
    side = {
        "README.md": line,
        "room.gold": lines({"id": "1", "thread": "1"}),
        "room.annotation.txt": "1000 1001 -\n",
        "labels.jsonl": lines({"id": "1", "thread": "1"}),
        "package.json": '{\n"name": "x"}',
        "notes.txt": "=== Agenda\nlunch\nmore lunch\n",
        "logo.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        ".git/log": line,
        "element/files/crash.log": line,
    }
    export = json.dumps({"messages": [event("$1", 0, body="hi")], "room_name": "Help"})
    reading = reading_of(side | {"room.log": line, "element/export.json": export})
    assert texts(reading) == {"Help": ["hi"], "room": ["hm"]}
    assert [problem.kind for problem in reading.problems] == [ProblemKind.SKIPPED_FILE] * len(side)
    assert (reading.refused, reading.totals()) == (0, "Skipped 9 other files.")


def test_a_file_counts_once_however_it_is_reached(tmp_path):
    write(tmp_path, {"a/room.log": "[10:00] <ada> hm\n"})
    (tmp_path / "a/loop").symlink_to(tmp_path)
    with read_sources(find_sources([tmp_path, tmp_path / "a/room.log"])) as reading:
        assert texts(reading) == {"room": ["hm"]}
