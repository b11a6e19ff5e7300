import pytest

from bot.history.readers import read_log
from models.errors import UnbraidError
from models.research.labels.summaries import Labels, read_summary_labels, with_posted_titles
from models.research.labels.threads import read_labelled, read_pointer_labels
from models.summary import State
from models.summary.values import Category
from tests.bot.history.readers.logs import lines, native


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "room.jsonl").write_text(lines(*(native(str(n), text="Disk full") for n in range(4))))
    return tmp_path


def test_links_make_threads_through_the_context(tmp_path):
    (tmp_path / "day.raw.txt").write_text("[10:00] <a> x\n[10:00] <b> x\n=== c has joined\n[10:01] <d> x\n")
    (tmp_path / "day.annotation.txt").write_text("0 1 -\n2 2 -\n3 0 -\n\n1 3 -\n")
    (log,) = read_labelled(tmp_path, read_log)
    assert [message.id for message in log.messages] == ["0", "1", "3"]
    assert log.links == {"1": {"0"}, "2": {"2"}, "3": {"0", "1"}}
    assert log.threads["1"] == log.threads["3"] != log.threads["2"]
    assert (
        read_labelled(tmp_path / "day.raw.txt", read_log)
        == read_labelled(tmp_path / "day.annotation.txt", read_log)
        == [log]
    )


def test_gold_labels_follow_the_order_of_the_log(folder):
    (folder / "room.gold").write_text(
        lines({"id": 3, "thread": 1, "sample": 0}, {"id": 1, "thread": 2, "sample": 0})
    )
    (log,) = read_labelled(folder, read_log)
    assert (list(log.threads.items()), log.samples) == ([("1", "2"), ("3", "1")], {"1": "0", "3": "0"})


def test_pointer_labels_keep_stretches_apart(folder):
    labels = folder / "labels"
    labels.write_text(
        lines(*({"file": "room.jsonl", "threads": threads} for threads in ([[3]], [["0", "1"]])))
    )
    (log,) = read_pointer_labels(labels, folder, read_log)
    assert (len(log.messages), list(log.threads), log.samples) == (4, ["0", "1", "3"], {})
    assert log.threads["0"] == log.threads["1"] != log.threads["3"]


def test_summary_labels(folder):
    labels, thread = folder / "labels", {"file": "room.jsonl", "messages": ["1", "2"]}
    first = {"state": "resolved", "question": ["1"], "answer": ["2"], "confirmation": ["2"]}
    second = {"state": "discussion", "category": "announcement", "points": ["1"], "title": ["2", 0, 4]}
    labels.write_text(lines(thread | first | {"second": second}))
    assert read_summary_labels(labels, folder, read_log)[0].labellings == (
        Labels(State.RESOLVED, ("1",), ("2",), ("2",)),
        Labels(State.DISCUSSION, category=Category.ANNOUNCEMENT, points=("1",), title=("2", 0, 4)),
    )
    labels.write_text(lines(thread | {"state": "answered", "messages": ["9"]}))
    with pytest.raises(UnbraidError, match="line 1: '9' is missing"):
        read_summary_labels(labels, folder, read_log)


def test_posted_titles_join_the_labelled_threads(folder):
    gold = [{"id": "0", "thread": 1, "title": "One"}, {"id": "1", "thread": 2, "title": "Two"}]
    (folder / "room.gold").write_text(lines(*gold, {"id": "2", "thread": 2}))
    file, labels = f"{folder.name}/room.jsonl", folder / "labels"
    labels.write_text(lines({"file": file, "messages": ["0"], "state": "discussion"}))
    threads = with_posted_titles(
        read_summary_labels(labels, folder.parent, read_log), folder.parent, folder.name, read_log
    )
    found = [(each.posted_title, len(each.messages), len(each.labellings)) for each in threads]
    assert found == [("One", 1, 1), ("Two", 2, 0)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("notes.txt", "", "Found no labels"),
        ("other.gold", "", "Found no log"),
        ("room.gold", "", "gives no message a thread"),
        ("room.gold", lines({"id": "0", "move": "K1"}), 'line 1: it needs an "id" and a "thread"'),
        ("room.gold", lines({"id": "9", "thread": 1}), "holds no message '9'"),
        ("room.gold", lines({"id": 0, "thread": 1, "sample": 1}, {"id": 1, "thread": 1}), "only some"),
    ],
)
def test_bad_labels_name_the_cause(folder, name, content, cause):
    (folder / name).write_text(content)
    with pytest.raises(UnbraidError, match=cause):
        read_labelled(folder, read_log)


def test_pointer_labels_into_another_log_are_refused(folder):
    (folder / "labels").write_text(lines({"file": "room.jsonl", "threads": [["9"]]}))
    with pytest.raises(UnbraidError, match="'9', which room"):
        read_pointer_labels(folder / "labels", folder, read_log)
