"""What holds for every reader. All chat here is invented."""

import bz2
import gzip
import lzma
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.history.readers import records, sources, spool
from bot.history.readers.problems import ProblemKind
from tests.bot.history.readers.logs import CHATS, DOCUMENTS, WRITERS, reading_of, said

every_format = pytest.mark.parametrize("form", WRITERS)
line_by_line = pytest.mark.parametrize("form", [form for form in WRITERS if form not in DOCUMENTS])
few = settings(max_examples=12, derandomize=True, deadline=None)
WITH_IDS = ["native", "events", "element", "rest", "table"]
SAVES = [
    str.encode,
    lambda text: ("\ufeff" + text.replace("\r\n", "\n").replace("\n", "\r\n")).encode(),
    lambda text: text.replace("\r\n", "\n").replace("\n", "\r").encode(),
    lambda text: ("\n \n" + text.replace("\n", "\n\n")).encode(),
    lambda text: ("Our chat\n\nSaved by Ada\n" + text).encode(),
    lambda text: text.rstrip("\r\n").encode(),
    lambda text: gzip.compress(text.encode()),
    lambda text: bz2.compress(text.encode(), 1),
    lambda text: lzma.compress(text.encode(), preset=0),
]


def whole(reading):
    (room,) = reading.rooms
    assert (reading.bad_lines, reading.refused) == (0, 0), reading.problems
    return said(room)


@every_format
@settings(few, max_examples=4)
@given(chat=CHATS)
def test_it_does_not_matter_how_the_file_was_saved(form, chat):
    for save in SAVES:
        assert whole(reading_of(save(WRITERS[form](chat)))) == chat


@every_format
@few
@given(chat=CHATS)
def test_it_does_not_matter_where_buffers_end(form, chat):
    with patch.object(sources, "_CHUNK", 96), patch.object(records, "_LOOKAHEAD", 64):  # noqa: SIM117
        with patch.object(spool, "_IN_MEMORY", 100), patch.object(records, "_MAX_BEHIND", 150):
            assert whole(reading_of(WRITERS[form](chat))) == chat


@pytest.mark.parametrize("form", [form for form in WRITERS if form != "irssi"])
@few
@given(chat=CHATS)
def test_newest_first_is_turned(form, chat):
    assert whole(reading_of(WRITERS[form](chat[::-1]))) == chat


@pytest.mark.parametrize("form", WITH_IDS)
@few
@given(chat=CHATS, size=st.integers(2, 3), overlap=st.integers(0, 1), inner=st.sampled_from([1, -1]))
def test_pages_that_were_fetched_backwards_are_put_in_order(form, chat, size, overlap, inner):
    pages = [chat[start : start + size + overlap][::inner] for start in range(0, len(chat), size)]
    reading = reading_of("".join(map(WRITERS[form], reversed(pages))))
    assert whole(reading) == chat
    assert reading.skipped["repeated message"] == sum(map(len, pages)) - len(chat)


@every_format
@few
@given(chat=CHATS, data=st.data())
def test_overlapping_files_give_each_message_once(form, chat, data):
    start = data.draw(st.integers(0, len(chat) - 1))
    end = data.draw(st.integers(max(start, 1), len(chat)))
    files = {"a-2024-05-01": WRITERS[form](chat[start:]), "b-2024-05-01": WRITERS[form](chat[:end])}
    reading = reading_of(files, together=True)
    assert whole(reading) == chat
    assert reading.skipped["repeated message"] == end - start
    assert len({message.id for message in reading.rooms[0].messages}) == len(chat)


@line_by_line
@few
@given(chat=CHATS, data=st.data())
def test_a_damaged_record_costs_only_itself(form, chat, data):
    place = data.draw(st.integers(1, len(chat) - 1))
    marked = [*chat[:place], (chat[place][0], "ada", "HERE"), *chat[place + 1 :]]
    text = WRITERS[form](marked)
    if form == "table":
        text = text.replace("HERE", '"never closed')
    elif form in WITH_IDS:
        text = text.replace('"HERE"', '"HERE')
    else:
        text = "".join("HERE\n" if "HERE" in line else line + "\n" for line in text.split("\n")[:-1])
    reading = reading_of(text)
    assert said(reading.rooms[0]) == chat[:place] + chat[place + 1 :]
    (problem,) = reading.problems
    line = text[: text.index("never closed" if form == "table" else "HERE")].count("\n") + 1
    assert problem.line == line and reading.bad_lines == 1


@line_by_line
@few
@given(chat=CHATS, share=st.floats(0.6, 0.99))
def test_a_file_that_is_cut_short_keeps_what_came_before(form, chat, share):
    text = WRITERS[form](chat)
    reading = reading_of(text[: int(share * len(text))])
    *kept, _ = said(reading.rooms[0])
    assert kept == chat[: len(kept)] and kept and reading.bad_lines <= 1


@pytest.mark.parametrize("form", DOCUMENTS)
@few
@given(chat=CHATS, share=st.floats(0.6, 0.99))
def test_a_document_that_is_cut_short_is_refused(form, chat, share):
    text = WRITERS[form](chat)
    reading = reading_of(text[: int(share * len(text))])
    assert reading.refused and ", column " in str(*reading.problems)


@every_format
@settings(few, max_examples=25)
@given(chat=CHATS, data=st.data())
def test_any_damage_is_read_or_reported(form, chat, data):
    content = WRITERS[form](chat).encode()
    start, gone = data.draw(st.integers(0, len(content))), data.draw(st.integers(0, 9))
    junk = data.draw(st.binary(max_size=4) | st.sampled_from([b'"', b"]", b"{", b"\n", b"\t", b"}"]))
    reading = reading_of(content[:start] + junk + content[start + gone :])
    found = [message for room in reading.rooms for message in room.messages]
    # Where the damage takes a line end, two lines of IRC are one good line.
    assert len(found) >= len(chat) - 1 or reading.problems
    assert not any(b"\0" in message.text.encode() for message in found)


@every_format
def test_a_stray_byte_is_named_and_loses_no_message(form):
    chat = [(1714564800 + 60 * place, "ada", text) for place, text in enumerate(["tea", "caf?", "milk"])]
    content = WRITERS[form](chat).encode()
    reading = reading_of(content.replace(b"caf?", b"caf\xe9"))
    assert [text for _, _, text in whole(reading)] == ["tea", "caf\ufffd", "milk"]
    line = content[: content.index(b"caf?")].count(b"\n") + 1
    assert [(problem.line, problem.kind) for problem in reading.problems] == [(line, ProblemKind.REMARK)]
    assert "Replaced stray bytes in 1 line." in reading.totals()
