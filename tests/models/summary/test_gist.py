import sys

import pytest

from models.errors import UnbraidError
from models.summary.gist import Gister, dialogue, trusted
from tests.models.summary.test_summariser import ANSWERS, ASKS

CHAT = "Anna: my container cannot reach port 5432\nBen: use host.docker.internal"


@pytest.mark.parametrize(
    ("line", "gist"),
    [
        ("Anna's container cannot reach port 5432.", "The asker's container cannot reach port 5432."),
        (
            "Ben tells Anna to use host.docker.internal.",
            "A helper tells the asker to use host.docker.internal.",
        ),
        (
            "The container cannot reach a port. Ben says use host.docker.local.",
            "The container cannot reach a port.",
        ),
        ("The container cannot reach port 5433.", None),
        ("Anna cannot reach her container.", None),
        ("Ben says use `container reach port`.", None),
        ("Anna is going to the library today.", None),
    ],
)
def test_only_faithful_sentences_are_kept(line, gist):
    assert trusted(line, CHAT, asked=True) == gist


def test_the_model_reads_the_quotes_alone(chat, summary_of):
    assert dialogue(summary_of(chat(ASKS))) is None
    read = dialogue(summary_of(chat(ASKS, "cy: which OS is that?", ANSWERS)))
    assert read == f"Anna{ASKS[3:]}\nBen{ANSWERS[2:]}"


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(UnbraidError, match=r"unbraid\[summaries\]"):
        Gister()


def test_a_folder_without_a_model_is_named(tmp_path):
    pytest.importorskip("transformers")
    with pytest.raises(UnbraidError, match="Cannot load the gist model"):
        Gister(str(tmp_path))


@pytest.fixture(scope="module")
def downloaded():
    pytest.importorskip("torch")
    hub = pytest.importorskip("huggingface_hub")
    if not isinstance(hub.try_to_load_from_cache("google/flan-t5-base", "model.safetensors"), str):
        pytest.skip("needs google/flan-t5-base in the Hugging Face cache")


@pytest.mark.slow
def test_the_real_model_writes_a_gist_and_keeps_to_its_time(chat, summary_of, downloaded):
    summary = summary_of(
        chat("ada: my wifi is slow, what can I do?", "bo: change the channel of your router")
    )
    assert "wifi" in Gister(seconds=300).gist(summary).lower()
    assert Gister(seconds=0.001).gist(summary) is None
