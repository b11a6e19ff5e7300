import json
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from click.testing import CliRunner

from bot.cli import unbraid
from models.errors import UnbraidError
from models.hindsight.revising import LATER
from models.message import Origin, ThreadedMessage
from models.research.comparison.study import QUICK_LABELS, Study
from models.research.labels.moves import Stretch
from models.research.progress import silently
from tests.models.research.comparison.chats import chat

for package in ("torch", "transformers", "matplotlib"):
    pytest.importorskip(package)

from models.research.comparison import experiments
from models.research.comparison.experiments import finding_of, paired_p_value
from models.research.comparison.methods import Setup, trained
from models.research.evaluation.scores import Decision

ROOMS = ["north", "south", "west"]


def study_of(rooms=None, elsewhere=None, quick=False):
    rooms = rooms or [chat(name, 20) for name in ROOMS]
    return Study.of(elsewhere or [chat("train", 60)], [chat("dev", 20)], rooms, quick=quick)


def test_the_t_test_is_paired_and_two_sided():
    # The differences 1, 2 and 3 give t = 2√3 with two degrees of freedom, where p = 1 − t / √(2 + t²).
    assert paired_p_value([11, 52, 93], [10, 50, 90]) == pytest.approx(1 - (12 / 14) ** 0.5)
    assert paired_p_value([10, 50, 90], [11, 52, 93]) == pytest.approx(1 - (12 / 14) ** 0.5)
    assert paired_p_value([0.1, 0.5], [0.1, 0.5]) is None
    assert paired_p_value([0.3, 0.7], [0.1, 0.5]) is None


def test_no_room_is_scored_by_a_model_that_was_taught_it(monkeypatch, tmp_path):
    study, scored = study_of(), []
    by_start = {log.messages[0]: log for log in (*study.home, *study.rooms)}

    class Witness:
        """Lumps everything together until it is retrained, and is then right."""

        def __init__(self, taught=()):
            self.taught = [room.name for room in taught]

        def retrained(self, rooms, track):
            return Witness(rooms)

        def thread(self, messages):
            log = by_start[messages[0]]
            scored.append((log.name, self.taught))
            return (Decision(log.threads[m.id] if self.taught else 0, None) for m in messages)

    monkeypatch.setattr(experiments, "trained", lambda *_: Witness())
    finding = finding_of(study, experiments.outcome_of("ff", study, Setup(), tmp_path, silently))
    assert scored[:4] == [(name, []) for name in ("dev", *ROOMS)]
    assert scored[4:] == [(name, [other for other in ROOMS if other != name]) for name in ROOMS]
    assert (finding.original["f1"], finding.retrained["f1"]) == ([0] * 3, [1] * 3)
    assert finding.p_values["shen_f"] < 0.05


@pytest.mark.parametrize("name", ["bilstm", "unbraid"])
def test_retraining_is_seeded_and_leaves_the_original_alone(name, model):
    def weights(method):
        network = method.network if name == "unbraid" else method.rival
        return np.concatenate([part.detach().flatten() for part in network.parameters()])

    study = study_of()
    original = trained(name, study, Setup(), silently)
    before = weights(original)
    first, second = (weights(original.retrained(study.rooms[:1], silently)) for _ in range(2))
    assert np.array_equal(before, weights(original))
    assert np.array_equal(first, second)
    assert 0 < np.abs(first - before).max() < 0.05
    assert name != "unbraid" or not np.array_equal(
        original.model.network.arrays["score"], model.network.arrays["score"]
    )


@pytest.mark.parametrize(
    ("rooms", "problem"),
    [
        ([chat("north", 20)], "at least two rooms"),
        ([chat("north", 20), chat("north", 20)], "Two of the rooms are called north"),
        ([chat("north", 20), replace(chat("north", 30), name="copy")], "copy repeats messages of north"),
        ([chat("north", 20), replace(chat("train", 9), name="part")], "part repeats messages of train"),
        ([chat("north", 20), replace(chat("west", 9), threads={"x": "x"})], "west name none of its messages"),
    ],
)
def test_rooms_that_allow_no_fair_test_are_refused(rooms, problem):
    with pytest.raises(UnbraidError, match=problem):
        study_of(rooms)


def test_replies_and_native_threads_are_hidden():
    log = chat("north", 20)
    told = replace(log, messages=[replace(m, reply_to="0", root="0", thread="a") for m in log.messages])
    assert study_of([told, chat("west", 20)]).rooms[0].messages == log.messages


def test_the_moves_of_scored_messages_are_not_taught():
    logs = [chat(name, 3) for name in ("train", "dev", "north")]
    coded = [
        Stretch(log.name, "train", [ThreadedMessage(log.messages[1], 1, None, 1, Origin.MODEL, (), ())])
        for log in logs
    ]
    assert study_of().unscored(coded) == coded[:1]


def test_a_quick_study_is_small():
    rooms, elsewhere = [chat(name, 500) for name in ROOMS], [chat("t" * size, 500) for size in range(9, 21)]
    study = study_of(rooms, elsewhere, quick=True)
    assert sum(len(log.messages) for log in study.elsewhere) == QUICK_LABELS
    assert [len(room.messages) for room in study.rooms] == [QUICK_LABELS // 10 + LATER] * 3


def write(log, folder):
    folder.mkdir(parents=True, exist_ok=True)
    rows = [
        {
            "id": m.id,
            "time": datetime.fromtimestamp(m.time, UTC).isoformat(),
            "sender": m.sender,
            "text": m.text,
        }
        for m in log.messages
    ]
    gold = [{"id": id_, "thread": thread} for id_, thread in log.threads.items()]
    for ending, lines in (("jsonl", rows), ("gold", gold)):
        (folder / f"{log.name}.{ending}").write_text("".join(json.dumps(line) + "\n" for line in lines))


@pytest.fixture
def compare(tmp_path):
    for part in ("train", "dev"):
        write(chat(part, 30), tmp_path / "ubuntu" / part)
    for name in ROOMS:
        write(chat(name, 12), tmp_path / "gitter")
    start = ["compare", str(tmp_path), "--out", str(tmp_path / "out")]
    return lambda *more: CliRunner().invoke(unbraid, [*start, *map(str, more)])


def test_the_command_prints_tables_and_draws_the_figure(compare, tmp_path, tiny_bert):
    result = compare("--models", "Pause, BERT", "--bert", tiny_bert, "--quick")
    assert result.exit_code == 0, result.output
    models = [line.split("|")[1].strip() for line in result.stdout.splitlines() if line.startswith("|")]
    assert models == ["Model", "-" * 10, "BERT", "Pause rule"] * 4
    assert "BERT, fold 3 of 3" in result.stderr
    assert (tmp_path / "out" / "quick" / "comparison.png").read_bytes().startswith(b"\x89PNG")


def test_a_run_takes_up_only_what_fits_it(compare, tmp_path, monkeypatch):
    monkeypatch.setattr("models.research.comparison.figure.draw", lambda *_: None)

    def runs_anew(*more):
        result = compare("--models", "pause", "--format", "json", *more)
        assert len(json.loads(result.stdout)["models"]["pause"]["retrained"]["dld"]) >= 2
        return "Pause rule" in result.stderr

    assert runs_anew()
    assert not runs_anew()
    (tmp_path / "out" / "pause.json").write_text('{"key": "cut sh')
    assert runs_anew()
    write(chat("west", 13), tmp_path / "gitter")
    assert runs_anew()
    assert runs_anew("--seed", 1)
    assert runs_anew("--seed", 1, tmp_path / "gitter" / "north.jsonl", tmp_path / "gitter" / "west.gold")


def test_mistakes_are_named_before_any_training(compare, tmp_path):
    (tmp_path / "file").touch()
    for arguments, problem in [
        (["--models", "gpt"], "no model 'gpt'"),
        ([tmp_path / "nowhere"], "does not exist"),
        (["--models", "ff", "--out", tmp_path / "file" / "out"], "The comparison stopped"),
        (["--models", "ff,unbraid"], "ubuntu/train/"),
    ]:
        result = compare(*arguments)
        assert result.exit_code != 0
        assert problem in result.stderr
        assert "fitting" not in result.stderr
