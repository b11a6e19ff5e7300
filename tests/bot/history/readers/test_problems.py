"""What is reported, counted and refused. All chat here is invented."""

import gzip
import re
import tracemalloc

import pytest

from bot.history.readers import read_sources, records, spool
from bot.history.readers.problems import MAX_SHOWN
from bot.history.readers.sources import find_sources
from tests.bot.history.readers.logs import (
    DOCUMENTS,
    NOON,
    WRITERS,
    event,
    lines,
    native,
    reading_of,
    row,
    table,
)


def test_irc_lines_are_messages_system_lines_or_reported():
    reading = reading_of(
        "#build on 1 May\n[10:00] <ada> a\n[10:01] *** Joins: bo\n=== cy has joined\n"
        "[10:02] something else\nno time\n[10:03] *bo \twaves\n[10:04] (cy/#build) hi\n[10:0"
    )
    assert [(m.id, m.sender, m.text) for m in reading.rooms[0].messages] == [
        ("1", "ada", "a"),
        ("6", "bo", "waves"),
        ("7", "cy", "hi"),
    ]
    assert [problem.line for problem in reading.problems] == [1, 5, 6, 9]
    assert reading.totals() == "Skipped 3 bad lines, 2 system lines, 1 title line."


def test_a_strict_reading_warns_of_unknown_irc_lines(read, caplog):
    assert len(read("[10:00] <ada> a\nno time\n")) == 1 and "1 bad line" in caplog.text


def test_irc_with_no_break_spaces(read):
    assert len(read("a 2024-05-01 [10:00] <ada> hm\na\xa02024-05-01\xa0[10:01]\xa0<bo>\xa0yes\n")) == 2


def test_every_matrix_event_is_accounted_for():
    relation = {"m.relates_to": {"rel_type": "m.annotation", "event_id": "$1", "key": "+"}}
    reading = reading_of(
        lines(
            event("$1", 0, body="hm"),
            event("$2", 1, kind="m.reaction", **relation),
            event("$3", 2),
            event("$4", 3, kind="m.room.encrypted", ciphertext="x"),
            event("$5", 4, body="** Unable to decrypt **", msgtype="m.bad.encrypted"),
            event("$6", 5, kind="org.example.game"),
            event("$7", 6, body=None),
            event("$8", 7, body="hm") | {"sender": None},
            event("$9", 8, body="hm") | {"origin_server_ts": (NOON + 8) * 1000},
        )
    )
    assert [message.time for message in reading.rooms[0].messages] == [NOON, NOON + 8]
    assert reading.skipped == {"reaction": 1, "redacted message": 1, "encrypted message": 2, "other event": 1}
    assert [problem.line for problem in reading.problems] == [None, 7, 8]


def test_rows_may_end_with_cr_while_cells_hold_lf(read):
    content = table([row("a", 0, "two\nlines"), row("b", 1, "hm")]).replace("\r\n", "\r")
    assert [message.text for message in read(content)] == ["two\nlines", "hm"]


def test_a_mostly_bad_file_is_refused_whole_and_the_others_are_read():
    bad = lines(native(1), native(2, time="soon"), native(3, time="later"))
    reading = reading_of({"bad.jsonl": bad, "good.jsonl": lines(native(1))})
    assert ([room.label for room in reading.rooms], reading.totals()) == (["good"], "Refused 1 file.")
    assert "2 of its 3 records cannot be read. The first is in line 2: the time 'soon'" in str(
        *reading.problems
    )


PASTED = "[11:58:01] <ci> failed"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f'Author;Date;Content;\n"ada";"01-May-24";"see:\n{PASTED}";\n"bo";"01-May-24";"hm";\n', "CSV table"),
        (f'Author,Date,Content\nada,2024-05-01,"see:\n{PASTED}\n{PASTED}\n"\n', "CSV table"),
        (f"Notes on the outage\n{PASTED}\nIt ran out of disk.\nWe added more.\n", "not a chat log that"),
        (f"Wed, May 1, 2024, 12:00:00 - ada: see\n{PASTED}\n" * 2, "plain-text export.*choose JSON"),
        ("5/1/2024, 1:00:00\u202fPM - bo joined the room\n", "plain-text export.*choose JSON"),
        ("Mi., 1. Mai 2024, 12:00:00 - ada: hm\n", "plain-text export.*choose JSON"),
        ('\n  <!DOCTYPE html>\n<html><div class="mx_EventTile">hm</div>', "HTML export.*choose JSON"),
        (f"<html><pre>\n{PASTED}\n</pre></html>", "a web page"),
        ("2024-05-01 12:00:00 - INFO - started\n", "not a chat log that"),
        (f"{PASTED}\nnoise\nnoise\n", "2 of its 3 records cannot be read"),
    ],
)
def test_a_refusal_names_the_true_cause(content, cause):
    reading = reading_of(content)
    assert reading.refused and re.search(cause, str(*reading.problems))


def test_a_title_with_a_time_is_not_taken_for_an_element_export(read):
    assert len(read(f"Saved 1 May 2024 12:00:00 - #build\n{PASTED}\n")) == 1


def test_another_encoding_is_refused():
    reading = reading_of(("[10:00] <ada> как дела у сборки\n" * 9).encode("cp1251"))
    assert reading.refused and "not UTF-8" in str(*reading.problems)


def test_a_flood_of_bad_lines_is_counted_in_full():
    reading = reading_of("[10:00] <ada> hm\nnoise\n" * (MAX_SHOWN + 5))
    assert (reading.bad_lines, len(reading.problems)) == (MAX_SHOWN + 5, MAX_SHOWN + 1)
    assert "5 more lines" in reading.problems[-1].cause


def chat(count, text="hm"):
    return [(NOON + 60 * place, "ada", f"{place} {text}") for place in range(count)]


def test_a_packed_file_that_breaks_off_is_refused():
    packed = gzip.compress(WRITERS["native"](chat(2000)).encode())
    reading = reading_of(packed[: len(packed) // 2])
    assert reading.refused and "cannot be unpacked beyond line" in str(*reading.problems)


@pytest.mark.parametrize("form", DOCUMENTS)
def test_a_damaged_document_is_refused_with_the_position(form):
    text = WRITERS[form]([*chat(3000), (NOON, "ada", "HERE")]).replace('"HERE"', "HERE")
    *above, start = text[: text.index("HERE")].split("\n")
    reading = reading_of(text)
    assert reading.refused and not reading.rooms
    assert f"line {len(above) + 1}, column {len(start) + 1}: this is not valid JSON" in str(*reading.problems)


@pytest.mark.parametrize("bad", ["{", '[{"id": ', '{"chunk": [oops', '{"id": "2",'])
def test_json_lines_go_on_after_a_line_that_starts_like_a_document(bad):
    reading = reading_of(lines(native(1)) + bad + " oops" * (bad != "{") + "\n" + lines(native(3), native(4)))
    assert [message.id for message in reading.rooms[0].messages] == ["1", "3", "4"]
    assert [problem.line for problem in reading.problems] == [2]


def test_a_record_over_the_limit_costs_only_itself(monkeypatch):
    monkeypatch.setattr(records, "LONGEST_RECORD", 100_000)
    reading = reading_of(lines(native(1), native(2, text="a" * 500_000), native(3)))
    assert [message.id for message in reading.rooms[0].messages] == ["1", "3"]
    assert "line 2: this record is longer" in str(*reading.problems)


def test_a_line_without_end_is_refused():
    assert "has a line of more than" in str(*reading_of("[10:00] <ada> " + "a" * 17_000_000).problems)


@pytest.mark.parametrize("form", ["native", "element", "rest", "table", "weechat"])
def test_text_is_not_held_in_memory(form, tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "_IN_MEMORY", 10_000)
    path = tmp_path / "large"
    path.write_text(WRITERS[form](chat(600, "word " * 2000)))
    tracemalloc.start()
    try:
        with read_sources(find_sources([path])) as reading:
            assert sum(len(message.text) for message in reading.rooms[0].messages) > 5_900_000
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


def test_rows_that_each_open_a_quote_are_each_reported():
    good = table(row(f"m{n}", n, "hm") for n in range(9))
    reading = reading_of(good + table([row("x", 0, "hm")]).replace("x\thm", 'x"\t"hm') * 5 + good)
    assert [problem.line for problem in reading.problems] == [10, 11, 12, 13, 14]
    assert reading.skipped == {"repeated message": 9}
