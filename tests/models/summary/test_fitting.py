import pytest

from models.errors import UnbraidError
from models.measures.summaries import summary_scores
from models.message import Message
from models.summary import State, summarise
from models.summary.labelled import LabelledThread, TitledThread, as_one_thread
from models.summary.scorers import FILE, Scorers, scorers_in, shipped
from models.training.summary_fitting import fit_summaries


def test_scorers_learn_a_tiny_set_and_survive_saving(model, tmp_path):
    """In this invented room the last reply is the answer, which the shipped scorers do not believe."""
    threads, titled = [], []
    for tool in ["nginx", "redis", "cargo", "gradle"] * 3:
        said = [
            ("ada", f"how do I restart {tool}?"),
            ("bo", f"use the {tool} script"),
            ("cy", "reboot everything"),
        ]
        messages = [Message(str(n), n, *each) for n, each in enumerate(said)]
        threads.append(LabelledThread("room", messages, State.ANSWERED, {"0"}, {"2"}, frozenset()))
        titled.append(TitledThread("room", messages, frozenset({tool})))
    fitted = fit_summaries(model, threads, titled)
    assert fitted == fit_summaries(model, threads, titled)
    fitted.save(tmp_path)
    assert Scorers.load(tmp_path).answer == pytest.approx(fitted.answer, abs=1e-6)

    def shares(scorers):
        summaries = [summarise(as_one_thread(model, thread.messages), scorers=scorers) for thread in threads]
        scores = summary_scores(threads, summaries)
        return scores["Answer"], scores["Answer, by the first reply"]

    assert shares(scorers_in(tmp_path)) == ((12, 12), (0, 12))
    assert shares(shipped()) == ((0, 12), (0, 12))


def test_a_folder_without_scorers_uses_the_shipped_ones_and_a_broken_file_is_named(tmp_path):
    assert scorers_in(tmp_path) is shipped()
    (tmp_path / FILE).write_bytes(b"junk")
    with pytest.raises(UnbraidError, match=FILE):
        scorers_in(tmp_path)
