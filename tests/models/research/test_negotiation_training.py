import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

from bot.history.readers import read_log
from models.errors import UnbraidError
from models.message import Move
from models.negotiation.negotiator import FILE, Negotiator
from models.research.evaluation.negotiation import aligned, group_figures, move_figures, sequences, table_two
from models.research.labels import LABELS
from models.research.labels.moves import MOVES_ONLY, read_coded
from models.research.training.negotiation import train_negotiation
from tests.models.negotiation.chats import assert_well_formed, chat, coded, sequenced

# In this invented room the words mean nothing, so only the labels can teach them.
EXCHANGE = (("a", "blick frob", "K2"), ("b", "wug dax", "K1"), ("a", "zorp", "f"), ("c", "mimsy", "o"))


@pytest.fixture
def labels(tmp_path):
    rows = []
    for number, part in enumerate(["train"] * 6 + ["dev", "test"]):
        log, messages = [], []
        for at, (who, text, move) in enumerate(EXCHANGE * 5):
            group = 2 * (at // 4) + (move == "o")
            time = f"2024-01-01T{at // 4:02}:00:{10 * (at % 4):02}Z"
            log.append(json.dumps({"id": str(at), "time": time, "sender": f"{who}{at // 4}", "text": text}))
            messages.append([str(at), group, [0, len(text), move, group]])
        (tmp_path / f"{number}.jsonl").write_text("\n".join(log))
        rows.append(json.dumps({"part": part, "file": f"{number}.jsonl", "messages": messages}))
    (tmp_path / "labels").write_text("\n".join(rows))
    return tmp_path / "labels"


@pytest.fixture
def stretches(labels):
    return read_coded(labels.parent, read_log, labels)


def test_training_learns_the_labels_and_survives_saving(stretches, model, tmp_path):
    train_negotiation(stretches, tmp_path)
    loaded = Negotiator.load(tmp_path)
    thread = sequenced(loaded, chat("x: blick frob", "y: wug dax", "x: zorp"))
    assert coded(thread) == [[("K2", 1)], [("K1", 1)], [("f", 1)]]
    moves, in_sequences, in_threads = table_two(replace(model, negotiator=loaded), stretches[-1:]).values()
    assert moves["Two passes, constrained"] == pytest.approx({"Accuracy": 1, "κ": 1, "Auth r²": 1})
    assert moves["Question mark"]["κ"] == 0
    assert in_sequences["Two passes, constrained"]["MAF (Shen-F)"] == 1
    assert in_threads["Two passes, constrained"]["MAF (Shen-F)"] == 1
    assert in_sequences["Speaker Shift"]["Recall"] == pytest.approx(0.5)


def test_the_weights_do_not_depend_on_the_run_or_the_test_part(stretches, tmp_path):
    train_negotiation(stretches, tmp_path)
    first = (tmp_path / FILE).read_bytes()
    train_negotiation(stretches[:-1], tmp_path)
    assert (tmp_path / FILE).read_bytes() == first


def test_messages_that_are_coded_only_for_moves_teach_them(labels, tmp_path):
    rows = []
    for number in range(12):
        said = [("a", "blick frob"), ("b", "wug dax"), ("a", "gostak doshes")]
        log = [
            {"id": str(at), "time": f"2024-01-01T00:00:{at}0Z", "sender": who, "text": text}
            for at, (who, text) in enumerate(said)
        ]
        (tmp_path / f"single{number}.jsonl").write_text("\n".join(map(json.dumps, log)))
        messages = [["0", 1], ["1", 1], ["2", 1, [0, 13, "K2", 1]]]
        rows.append(json.dumps({"part": "moves", "file": f"single{number}.jsonl", "messages": messages}))

    def move_of_the_third():
        negotiator = train_negotiation(read_coded(tmp_path, read_log, labels), tmp_path)
        return coded(sequenced(negotiator, chat("x: blick frob", "y: wug dax", "x: gostak doshes")))[2][0][0]

    assert move_of_the_third() != "K2"
    labels.write_text("\n".join([labels.read_text(), *rows]))
    assert move_of_the_third() == "K2"


def test_training_needs_a_dev_part(stretches, tmp_path):
    with pytest.raises(UnbraidError, match="dev part"):
        train_negotiation(stretches[:3], tmp_path)


def test_a_changed_log_is_refused(labels):
    log = labels.parent / "0.jsonl"
    log.write_text(log.read_text().replace("wug dax", "wug"))
    with pytest.raises(UnbraidError, match="Message 1 of"):
        read_coded(labels.parent, read_log, labels)


def test_figures_of_a_worked_example(stretches):
    stretch = replace(stretches[0], placed=stretches[0].placed[:4])
    lumped = [
        replace(p, sentences=(p.sentences[0]._replace(move=Move.K1, sequence=1),)) for p in stretch.placed
    ]
    assert move_figures([stretch], [lumped]) == {"Accuracy": 0.25, "κ": 0, "Auth r²": 0}
    # Sequences of three sentences and of one, against one of four.
    assert group_figures([stretch], [lumped], sequences) == pytest.approx(
        {
            "Precision": 0.625,
            "Recall": 1,
            "MAF (Shen-F)": 0.75 * 6 / 7 + 0.25 * 0.4,
            "MAF (harmonic)": 1.25 / 1.625,
        }
    )


def test_a_coded_sentence_takes_the_guess_in_which_it_starts(stretches):
    placed = stretches[0].placed[0]
    whole = placed.sentences[0]
    halves = replace(placed, sentences=(whole._replace(end=5), whole._replace(start=6, sequence=9)))
    assert aligned(replace(stretches[0], placed=[placed]), [halves])[0].sentences == halves.sentences[:1]
    assert aligned(replace(stretches[0], placed=[halves]), [placed])[0].sentences == (whole, whole)


def test_no_log_of_the_test_part_is_trained_on():
    rows = [json.loads(line) for line in (LABELS / "negotiation.jsonl").read_text().splitlines()]
    tested = {row["file"] for row in rows if row["part"] == "test"}
    assert tested
    assert not tested & {row["file"] for row in rows if row["part"] != "test"}


@pytest.mark.skipif("UNBRAID_DATA" not in os.environ, reason="needs the corpora in UNBRAID_DATA")
def test_the_labels_keep_the_constraints_and_the_shipped_model_its_figures(model):
    stretches = read_coded(Path(os.environ["UNBRAID_DATA"]), read_log)
    for stretch in stretches:
        if stretch.part != MOVES_ONLY:
            assert_well_formed(replace(placed, thread=0) for placed in stretch.placed)
    moves, in_sequences, _ = table_two(
        model, [stretch for stretch in stretches if stretch.part == "test"]
    ).values()
    shen_f = {name.split(" (")[0]: row["MAF (Shen-F)"] for name, row in in_sequences.items()}
    assert moves["Links, constrained"]["κ"] >= 0.70
    assert shen_f["Links, constrained"] >= max(0.80, shen_f["Pause Length"] + 0.05)
