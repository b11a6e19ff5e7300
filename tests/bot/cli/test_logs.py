"""`unbraid split` on several files, several rooms, pipes and bad lines. All chat here is invented."""

import gzip
import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from bot.cli import unbraid
from tests.bot.history.readers.logs import lines, native, write

LOG = "[10:00] <ada> how do I rotate logs?\n[10:01] *** Joins: bo\n[10:02] <bo> ada: use logrotate\n"


def split(*words, piped=None):
    return CliRunner().invoke(unbraid, ["split", *map(str, words)], input=piped, catch_exceptions=False)


def rows(*words, piped=None):
    return list(map(json.loads, split(*words, "--format", "jsonl", piped=piped).stdout.splitlines()))


@pytest.fixture
def logs(tmp_path):
    write(tmp_path, {"#build/2024-05-01.log": LOG, "#docs/2024-05-01.log": LOG, "README": "Our logs"})
    return tmp_path


def test_each_room_is_threaded_as_if_alone(logs):
    both = rows(logs)
    assert both == rows(logs / "#build") + rows(logs / "#docs/2024-05-01.log")
    assert [(row["room"], row["id"], row["thread"]) for row in both] == [
        (room, id_, 1) for room in ("#build", "#docs") for id_ in "02"
    ]


def test_every_format_names_the_rooms(logs):
    assert [json.loads(line)["room"] for line in split(logs, "--format", "threads").stdout.splitlines()] == [
        "#build",
        "#docs",
    ]
    for form in ("text", "html"):
        printed = split(logs, "--format", form).stdout
        assert "#build" in printed and "#docs" in printed and "use logrotate" in printed


def test_a_room_can_be_chosen(logs):
    assert {row["room"] for row in rows(logs, "--room", "DOCS")} == {"#docs"}
    result = split(logs, "--room", "help")
    assert result.exit_code == 1 and "one of these: #build, #docs" in result.stderr


def test_files_can_be_declared_one_room(tmp_path):
    write(tmp_path, {"a": lines(native(1), native(2)), "b": lines(native(2), native(3))})
    assert [row["id"] for row in rows(*sorted(tmp_path.iterdir()), "--one-room")] == ["1", "2", "3"]


@pytest.mark.parametrize("words", [[], ["-"]])
@pytest.mark.parametrize("piped", [LOG, gzip.compress(LOG.encode(), mtime=0)], ids=["plain", "packed"])
def test_standard_input(words, piped):
    assert [row["id"] for row in rows(*words, piped=piped)] == ["0", "2"]


def test_a_pipe_may_be_named():
    command = [sys.executable, "-m", "bot", "split", "/dev/stdin"]
    assert (
        b"2 messages" in subprocess.run(command, input=LOG.encode(), capture_output=True, check=True).stdout
    )


def test_a_bad_line_is_named_and_counted_and_the_rest_is_read():
    piped = lines(native(1)) + "{oops\n" + lines(native(2), native(2))
    result = split("--format", "jsonl", piped=piped)
    first, last = result.stderr.splitlines()
    assert first.startswith("standard input, line 2: this is not valid JSON")
    assert last == "Skipped 1 bad line, 1 repeated message."
    assert (result.exit_code, result.stdout.count("\n")) == (0, 2)
    strict = split("--strict", piped=piped)
    assert (strict.exit_code, strict.stdout, "line 2" in strict.stderr) == (1, "", True)


def test_a_refused_file_fails_the_run_but_not_the_other_files(logs):
    result = split(logs / "#docs", logs / "gone\x1b[2J.log")
    assert (result.exit_code, "2 messages" in result.stdout) == (1, True)
    assert "No such file" in result.stderr and "\x1b" not in result.stderr


def test_a_folder_without_logs_is_an_error(tmp_path):
    result = split(tmp_path)
    assert result.exit_code == 1 and "Found no chat log" in result.stderr
