"""Dates in other spellings. All chat here is invented."""

from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.history.readers.times import Dates
from tests.bot.history.readers.logs import NOON, ROOM, at, lines, native, reading_of, said, table

DAY = 86400
FORMS = [
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%d %H:%M:%S UTC",
    "%Y/%m/%d %H:%M:%S",
    "%d.%m.%Y %H:%M:%S",
    "%d.%m.%y, %H:%M:%S",
    "%d-%b-%Y %I:%M:%S %p",
    "%B %d, %Y %I:%M:%S %p",
    "%a, %d %b %Y %H:%M:%S +0000",
    "%Y%m%d %H:%M:%S",
    "%a %Y-%m-%d %H:%M:%S",
    "%Y-%m-%d %I:%M:%S %p",
    "%A, %d %B %Y %H:%M:%S",
]


@given(
    time=st.integers(400_000_000, 3_000_000_000),
    form=st.sampled_from([*FORMS, "%a %b %d %H:%M:%S %Y", "%a %b %d %Y %H:%M:%S GMT+0000 (UTC)"]),
)
def test_any_time_survives_any_spelling(time, form):
    assert Dates().seconds(at(time, form)) == time


@pytest.mark.parametrize(
    "written",
    [
        *(NOON, int(NOON), "1714564800", int(NOON) * 1000, "1714564800000", int(NOON) * 10**6),
        *("2024/5/1 14:00 +02:00", "1 May 2024 8:30 am -0330", "May 1st, 2024 at 12:00\u202fPM"),
    ],
)
def test_numbers_zones_and_words(written):
    assert Dates().seconds(written) == NOON


@pytest.mark.parametrize(
    "written", [None, True, 7, 45413.5, "", "12:00", "2024-05-01 12:00 EST", "31/31/2024", []]
)
def test_what_is_no_certain_time_is_named(written):
    with pytest.raises(ValueError, match=r"is not understood|does not exist"):
        Dates().seconds(written)


def written_as(form, times):
    stamps = [at(time, form) for time in times]
    return [
        lines(*(native(place, time=stamp) for place, stamp in enumerate(stamps))),
        table([ROOM, "r", stamp, "u", "ada", place, "hm"] for place, stamp in enumerate(stamps)),
        "".join(f"{stamp}\tada\thm\n" for stamp in stamps),
        "".join(f"[{stamp}] <ada> hm\n" for stamp in stamps),
    ]


@pytest.mark.parametrize("form", [*FORMS, "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%m/%d/%y %H:%M"])
def test_every_reader_takes_every_spelling_and_a_later_date_settles_the_order(form):
    times = [NOON, NOON + DAY, NOON + 12 * DAY]
    for content in written_as(form, times):
        reading = reading_of(content)
        assert [time for time, _, _ in said(reading.rooms[0])] == times and not reading.problems


@pytest.mark.parametrize("content", written_as("%d/%m/%Y %H:%M", [NOON, NOON + DAY]))
def test_a_date_that_could_be_two_days_refuses_the_file(content):
    reading = reading_of(content)
    assert not reading.rooms and "'01/05/2024' could have its day or its month first" in str(
        *reading.problems
    )


def test_a_file_that_writes_dates_both_ways_names_the_odd_line():
    (problem,) = reading_of(
        lines(native(1, time="13/05/2024 10:00"), native(2, time="05/14/2024 10:00"))
    ).problems
    assert problem.line == 2 and "05/14/2024" in problem.cause


@pytest.mark.parametrize(
    "name", ["2024-05-13.log", "20240513.log", "x_2024_05_13.txt", "13.05.2024.log", "2024/05/13/#x.txt"]
)
def test_the_day_may_stand_in_the_path(name):
    (room,) = reading_of({name: "[12:00] <ada> hm\n"}).rooms
    assert room.messages[0].time == datetime.fromisoformat("2024-05-13T12:00Z").timestamp()


def test_names_in_doubt_are_settled_by_their_neighbours_or_named():
    line = "[12:00] <ada> hm\n"
    (room,) = reading_of({"01-05-2024.log": line, "13-05-2024.log": line}).rooms
    assert [message.time for message in room.messages] == [NOON, NOON + 12 * DAY]
    assert "day or its month first" in str(*reading_of({"01-05-2024.log": line}).problems)
