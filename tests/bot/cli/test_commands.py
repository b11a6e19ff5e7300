"""`unbraid split` and `unbraid eval`, on an invented chat."""

import json
import os
import subprocess
import sys
from contextlib import suppress

import click
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from bot.cli import unbraid
from bot.cli.records import thread_line
from bot.cli.transcript import Transcript
from models.message import Message
from models.research.labels.summaries import as_one_thread
from models.summary import Quote, State, Summary
from models.text import printable
from tests.bot.history.importing.site import as_lines, said
from tests.bot.history.importing.site import run as run_cli
from tests.bot.history.readers.logs import lines, native

CHAT = [
    ("a", "ada", "How do I rotate the nginx logs?"),
    ("b", "cy", "Heads up: version 3 of the scheduler is released."),
    ("a", "bo", "Use logrotate. It ships with a config for nginx."),
    ("a", "ada", "great, thanks"),
]


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "room.jsonl"
    path.write_text(
        lines(*(native(str(n), thread=t, sender=who, text=text) for n, (t, who, text) in enumerate(CHAT)))
    )
    (tmp_path / "room.gold").write_text(lines(*({"id": n, "thread": t} for n, (t, _, _) in enumerate(CHAT))))
    return path


def run(*words):
    return CliRunner().invoke(unbraid, list(map(str, words)), catch_exceptions=False)


def objects(*words):
    return [json.loads(line) for line in run(*words).stdout.splitlines()]


def test_jsonl(log):
    rows = objects("split", log, "--format", "jsonl")
    assert [(row["id"], row["thread"], row["parent"], row["confidence"]) for row in rows] == [
        ("0", 1, None, 1),
        ("1", 2, None, 1),
        ("2", 1, "0", 1),
        ("3", 1, "2", 1),
    ]
    assert rows[0]["sentences"] == [{"text": CHAT[0][2], "move": "K2", "sequence": 1}]
    assert [sentence["text"] for sentence in rows[2]["sentences"]] == CHAT[2][2].replace(". ", ".|").split(
        "|"
    )


def test_threads(log):
    rows = objects("split", log, "--format", "threads")
    assert [
        (row["thread"], row["state"], row["question"], row["answer"], row["messages"]) for row in rows
    ] == [
        (1, "resolved", "0", "2", ["0", "2", "3"]),
        (2, "discussion", None, None, ["1"]),
    ]


def test_threads_give_each_persons_authoritativeness(log):
    assert objects("split", log, "--format", "threads")[0]["authoritativeness"] == {"ada": 0, "bo": 1}


def test_the_second_method_can_be_chosen(log):
    rows = objects("split", log, "--format", "threads", "--method", "two-pass")
    assert [row["messages"] for row in rows] == [["0", "2", "3"], ["1"]]
    (report,) = objects("eval", log, "--method", "two-pass", "--format", "json")
    assert report["results"][0]["method"] == "Unbraid (two-pass)"


def test_eval_prints_the_table_of_negotiation(log):
    labels = log.with_name("labels")
    coded = [["0", 1, [0, len(CHAT[0][2]), "K2", 1]], ["2", 1, [0, len(CHAT[2][2]), "K1", 1]]]
    labels.write_text(lines({"part": "test", "file": log.name, "messages": coded}))
    words = ("eval", log.parent, "--what", "negotiation", "--labels", labels)
    assert objects(*words, "--format", "json")[0]["Sentence level"]["Question mark"]["Accuracy"] == 1
    assert "Sequence level" in run(*words).stdout
    labels.write_text("{}")
    assert "Cannot read coded sentences" in run(*words).stderr


def test_text(log):
    assert run("split", log).stdout == (
        "Thread 1 · resolved · 3 messages, 2 people · 2024-05-01 12:00\n"
        "Rotate the nginx logs\n"
        "Q 12:00 ada  How do I rotate the nginx logs?\n"
        "A 12:00  bo  Use logrotate. It ships with a config for nginx.\n"
        "✓ 12:00 ada  great, thanks\n\n"
        "Thread 2 · announcement · 1 message, 1 person · 2024-05-01 12:00\n"
        "  12:00 cy  Heads up: version 3 of the scheduler is released.\n\n"
        "Who informs most  Tells  Asks  Authoritativeness\n"
        "bo                    2     0               100%\n"
        "cy                    1     0               100%\n\n"
        "4 messages in 2 threads: 1 resolved, 1 announcement\n"
    )


def test_a_terminal_gets_colour_and_wrapped_lines():
    thread = as_one_thread([Message("0", 0, "a" * 40, "word " * 40)])
    shown = "".join(Transcript(colour=True, width=70).of([(thread, Summary("", State.DISCUSSION))]))
    assert "\x1b[1m" in shown
    assert shown.count("word") == 40 and max(map(len, click.unstyle(shown).splitlines())) <= 70


@pytest.mark.parametrize(
    ("confidence", "shown", "printed", "state", "marks"),
    [(0.7996, [2, 1], 0.799, "possibly answered", "Q??"), (0.8, [2], 0.8, "answered", "Q A")],
)
def test_a_possible_answer_is_shown_as_such(model, confidence, shown, printed, state, marks):
    said = [Message(str(n), 0, who, "hm") for n, who in enumerate(["ada", "bo", "cy"])]
    answers = tuple(Quote(said[n], "hm") for n in shown)
    summary = Summary("", State.ANSWERED, Quote(said[0], "hm"), answers, answer_confidence=confidence)
    thread = as_one_thread(said)
    heading, *text = "".join(Transcript(colour=False, width=None).of([(thread, summary)])).splitlines()
    assert f" · {state} · " in heading and text[-1].endswith(f": 1 {state}")
    assert "".join(line[0] for line in text[:3]) == marks
    row = json.loads(thread_line(thread, summary))
    assert (row["answer"], row["answers"], row["answer_confidence"]) == ("2", list(map(str, shown)), printed)


def test_a_right_to_left_name_is_isolated_and_stays_aligned(log):
    plain = run("split", log).stdout
    log.write_text(log.read_text().replace('"bo"', json.dumps("בו")))
    assert run("split", log).stdout == plain.replace("bo ", "\u2068בו\u2069 ")


def test_long_names_that_start_alike_are_not_shortened(log):
    names = [f"Alexandra Hamilton (@{user}:example.org)" for user in "ab"]
    log.write_text(lines(*(native(name, sender=name, thread="a") for name in names)))
    printed = run("split", log).stdout
    assert all(f"12:00 {name}  hm" in printed for name in names)


@pytest.mark.parametrize("form", ["text", "jsonl", "threads", "html"])
def test_out_writes_what_would_be_printed(log, form):
    out = log.with_name("out")
    assert run("split", log, "--format", form, "--out", out).stdout == ""
    assert out.read_text("utf-8") == run("split", log, "--format", form).stdout


def test_out_never_replaces_a_log(log):
    before = log.read_text()
    result = run("split", log, "--out", log)
    assert (result.exit_code, "is one of the logs" in result.stderr, log.read_text()) == (1, True, before)


def test_jsonl_loads_no_summary_model(log, monkeypatch):
    monkeypatch.delattr("models.summary.Summariser.load")
    assert len(objects("split", log, "--format", "jsonl")) == 4


@pytest.mark.slow
@pytest.mark.parametrize("form", ["threads", "html"])
def test_a_terminal_shows_the_progress_of_summarising(log, form):
    log.write_text(lines(*(native(n, thread=n // 2) for n in range(200))))
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "bot", "split", log, "--format", form]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=terminal, env=environment) as split:
        os.close(terminal)
        shown = b""
        # Linux ends a terminal's output with an error.
        with os.fdopen(screen, "rb", buffering=0) as file, suppress(OSError):
            while piece := file.read(4096):
                shown += piece
    assert split.returncode == 0 and b"Summarising room" in shown


@pytest.mark.parametrize("form", ["text", "jsonl", "threads"])
def test_escape_codes_in_chat_never_reach_the_terminal(log, form):
    nasty = "why\x1b]0;title\x07 does\x9b2J docker\r\u202e fail?"
    log.write_text(lines(*(native(nasty + id_, sender=nasty, text=nasty, thread="a") for id_ in "12")))
    printed = run("split", log, "--format", form).stdout
    assert "docker" in printed and printed.replace("\n", "").isprintable()


@given(st.text(st.characters(categories=["Cc", "Ll", "Zl", "Zp"])))
def test_harmless_text_has_no_control_character_but_line_feeds(text):
    assert printable(text).replace("\n", "").isprintable()


@pytest.mark.parametrize("name", ["split", "eval"])
def test_a_wrong_log_or_model_is_one_line(log, name):
    for result in (run(name, log.with_name("none")), run(name, log, "--model", log.parent)):
        assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)


def test_an_empty_log_says_so(log):
    log.write_text("")
    result = run("split", log, "--format", "jsonl")
    assert (result.exit_code, result.stdout, "no chat messages" in result.stderr) == (1, "", True)


def process(*words, **options):
    return subprocess.Popen([sys.executable, *map(str, words)], stderr=subprocess.PIPE, **options)


def test_a_closed_pipe_is_quiet(log):
    reader, writer = os.pipe()
    os.close(reader)
    with process("-m", "bot", "split", log, "--format", "jsonl", stdout=writer) as split:
        os.close(writer)
        assert split.stderr.read() == b""


def test_split_needs_no_heavy_library_and_no_utf8_locale(log):
    options = {"stdout": subprocess.PIPE, "env": os.environ | {"PYTHONIOENCODING": "ascii"}}
    printed, imports = process("-X", "importtime", "-m", "bot", "split", log, **options).communicate()
    loaded = {line.rpartition("|")[2].strip() for line in imports.decode().splitlines()}
    assert b"4 messages in 2 threads" in printed and "numpy" in loaded
    assert loaded.isdisjoint({"nio", "sqlalchemy", "torch", "sklearn", "scipy", "aiohttp"})


def test_eval_reports_the_model_beside_the_baselines(log):
    (report,) = objects("eval", log.parent, "--format", "json")
    overall = {result["method"].partition(" (")[0]: result["overall"] for result in report["results"]}
    assert list(overall) == ["Unbraid", "Previous", "Speaker Shift", "Turn Windows", "Pause Length"]
    assert (overall["Unbraid"]["one_to_one"], overall["Previous"]["one_to_one"]) == (100, 75)
    text = run("eval", log, "--no-baselines").stdout
    assert "4 labelled messages in 2 threads" in text and "99.9" in text and "Previous" not in text


def test_eval_takes_pointer_labels(log):
    labels = log.with_name("labels")
    labels.write_text(lines({"file": log.name, "threads": [["0", "1"], ["2"]]}))
    (report,) = objects("eval", log.parent, "--labels", labels, "--format", "json")
    assert (report["messages"], report["results"][0]["overall"]["one_to_one"]) == (3, 66.7)


def test_eval_measures_summaries(log):
    labels = log.with_name("labels")
    roles = {"state": "resolved", "question": ["0"], "answer": ["2"]}
    labels.write_text(lines({"file": log.name, "messages": ["0", "1", "2", "3"], **roles}))
    (report,) = objects("eval", log.parent, "--what", "summaries", "--labels", labels, "--format", "json")
    assert report["results"]["Answer, by the first reply"] == {"right": 0, "total": 1}
    assert "1 of 1 (100.0%)" in run("eval", log.parent, "--what", "summaries", "--labels", labels).stdout


def test_a_page_holds_a_thread_whose_answer_is_longer_than_a_row(tmp_path):
    answer = " ".join(
        f"Then set the option number {n} of logrotate to daily, and restart it." for n in range(6)
    )
    rows = [
        said(1, 1.6e9, "ada", "How do I rotate the logs?", thread="a"),
        said(2, 1.6e9 + 9, "bo", answer, thread="a"),
    ]
    (log := tmp_path / "long.jsonl").write_text(as_lines(rows))
    result = run_cli("split", log, "--format", "html")
    assert result.exit_code == 0 and "option number 0" in result.output
