"""Every public log against a count that shares no code with the readers."""

import csv
import json
import os
import re
from pathlib import Path

import pytest

from bot.history.readers import read_log, read_sources
from bot.history.readers.problems import ProblemKind
from bot.history.readers.sources import find_sources

DATA = Path(os.environ.get("UNBRAID_DATA", ""))
FOLDERS = "formats gitter gitter-archive irc-other matrix-events matrix-threads molweni zulip"

pytestmark = pytest.mark.skipif(not DATA.name, reason="UNBRAID_DATA names no data folder")


def count_events(events):
    redacted = {each.get("redacts") for each in events}
    return sum(
        each["type"] in ("m.room.message", "m.sticker")
        and each["event_id"] not in redacted
        and bool(each["content"].get("body", "").strip())
        and each["content"].get("m.relates_to", {}).get("rel_type") != "m.replace"
        for each in events
    )


def count(path):
    """None for a file that is no chat."""
    if path.suffix == ".gold" or path.name.endswith((".annotation.txt", "LICENSE.txt")):
        return None
    if path.suffix == ".tsv":
        with path.open(newline="", encoding="utf-8") as file:
            return len({row[5] for row in csv.reader(file, delimiter="\t")})
    if path.suffix == ".json":
        return len(json.loads(path.read_bytes()))
    lines = [line for line in path.read_bytes().split(b"\n") if line.strip()]
    if path.suffix == ".jsonl":
        rows = list(map(json.loads, lines))
        return count_events(rows) if "event_id" in rows[0] else len(rows)
    return sum(not re.match(rb"===|\[[\d:]+\] \*\*\* ", line) for line in lines)


@pytest.mark.parametrize("folder", [*FOLDERS.split(), "ubuntu/train", "ubuntu/dev"])
def test_each_file_and_each_folder_has_the_right_count(folder):
    counts = {path: count(path) for path in (DATA / folder).iterdir()}
    logs = {path: expected for path, expected in counts.items() if expected is not None}
    for path, expected in logs.items():
        with read_sources(find_sources([path])) as reading:
            assert [len(room.messages) for room in reading.rooms] == [expected], path
            assert (reading.bad_lines, reading.refused) == (0, 0), reading.problems
    with read_sources(find_sources([DATA / folder])) as reading:
        assert sum(len(room.messages) for room in reading.rooms) == sum(logs.values()) > 0
        skipped = {Path(each.source) for each in reading.problems if each.kind is ProblemKind.SKIPPED_FILE}
        assert skipped == counts.keys() - logs.keys()


def with_blank_lines(text):
    """Between rows, and not within the cells of a table."""
    return re.sub(r"\n(?=[0-9a-f]{24}\t)" if re.match(r"[0-9a-f]{24}\t", text) else "\n", "\n\n", text)


def with_other_dates(text):
    """Only where a log gives its times, and not in people's words."""
    stamp = r'(?m)((?:"time": "|"sent": "|^\w{24}\t\S+\t|^[a-z]+ ))(\d{4})-(\d\d)-(\d\d)[T ]'
    return re.sub(stamp, r"\1\4.\3.\2 ", text)


@pytest.mark.parametrize("folder", [*FOLDERS.split(), "ubuntu/dev"])
def test_copies_that_were_saved_otherwise_hold_the_same_messages(folder, tmp_path):
    def read(path):
        return [(m.time, m.sender, m.text, m.reply_to, m.native_thread) for m in read_log(path)]

    path = min(path for path in (DATA / folder).iterdir() if count(path))
    text, expected, copy = path.read_bytes().decode(), read(path), tmp_path / path.name
    as_on_windows = "\ufeff" + re.sub(r"\r?\n", "\r\n", text)
    for saved in (as_on_windows, with_blank_lines(text), with_other_dates(text)):
        copy.write_bytes(saved.encode())
        assert read(copy) == expected
