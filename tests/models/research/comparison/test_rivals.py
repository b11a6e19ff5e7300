from dataclasses import replace

import pytest

from models.errors import UnbraidError
from models.message import Message
from models.research.progress import silently
from tests.models.research.comparison.chats import chat, share_right

torch = pytest.importorskip("torch")

from models.research.comparison.features import (
    handcrafted,
    lines_of,
    with_mention_memory,
)
from models.research.comparison.fitting import (
    examples_for,
    fit,
)
from models.research.comparison.methods import untrained_rival
from models.research.comparison.rival import (
    Schedule,
    link_loss,
)
from models.research.training.link_examples import Truth
from models.research.training.optimising import seed_torch

pytestmark = pytest.mark.slow

RIVALS = ["ff", "bilstm", "bert", "e2e", "ptrnet"]


@pytest.fixture
def rival(request, model, tiny_bert):
    seed_torch(0)
    made = untrained_rival(request.param, model.encoder, tiny_bert).eval()
    made.reach = 8
    return made


@pytest.mark.parametrize("rival", RIVALS, indirect=True)
def test_a_rival_learns_a_rooms_custom(rival):
    def room(name, count):
        log = chat(name, count)
        if rival.pieces("yes"):
            return log
        # FF reads no word, but sees which ones two messages share.
        worded = [replace(message, text=f"topic{log.threads[message.id]}") for message in log.messages]
        return replace(log, messages=worded)

    unseen = room("unseen", 60)
    assert share_right(rival, unseen) < 0.6
    examples = examples_for(rival, [room("taught", 240)], silently)
    fit(rival, examples, Schedule(epochs=10, rate=0.01, batch=12, run=rival.training_schedule.run), silently)
    assert share_right(rival, unseen) > 0.9


@pytest.mark.parametrize("rival", RIVALS, indirect=True)
def test_streaming_gives_the_scores_of_training(rival, monkeypatch):
    log, streamed, score = chat("room", 30), [], rival.score
    with monkeypatch.context() as patch:

        def knowing(choice):
            """Notes the scores, and takes the true parent, as training does."""
            streamed.append(score(choice)[0])
            (parent,) = log.links[str(len(streamed) - 1)]
            return torch.arange(len(streamed))[-9:].eq(int(parent)).float()

        patch.setattr(rival, "score", knowing)
        assert share_right(rival, log) == 1
    with torch.no_grad():
        batch = examples_for(rival, [chat("other", 5), log], silently).part(torch.arange(35))
        at_once = score(rival.choice(batch))[-22:]
    assert at_once[at_once > -1000].std() > 0.005
    torch.testing.assert_close(at_once, torch.stack(streamed[-22:]), atol=3e-4, rtol=0)


@pytest.mark.parametrize("rival", RIVALS, indirect=True)
def test_empty_long_and_backward_messages_are_placed(rival):
    texts = ["", "🙂", "word " * 20_000, "x" * 50_000, "привет"]
    messages = [Message(str(place), -1e7 * place, "ana", text) for place, text in enumerate(texts)]
    scores = []
    score = rival.score
    rival.score = lambda choice: scores.append(score(choice)) or scores[-1]
    assert len(list(rival.thread(messages))) == len(texts)
    assert all(each.isfinite().all() for each in scores)


def test_without_a_labelled_parent_the_latest_of_the_thread_is_wanted():
    truths = torch.tensor([[Truth.UNKNOWN, Truth.SAME_THREAD, Truth.SAME_THREAD, Truth.OTHER_THREAD]])
    losses = [float(link_loss(20 * scores[None], truths)) for scores in torch.eye(4)]
    assert losses == pytest.approx([1.0986, 20, 0, 20], abs=1e-3)


def test_features_know_who_named_whom(model):
    said = [("anastasiya", "my disk is full"), ("dagoberto", "anastasiya: which disk?"), ("clementyna", "hi")]
    said.append(("anastasiya", "dagoberto: the root disk"))
    lines = list(lines_of([Message(str(n), 60 * n, *line) for n, line in enumerate(said)], model.encoder))
    assert lines[-1].body == "the root disk"
    same_speaker, names, named_by, *_, has_named, was_named = list(
        zip(*with_mention_memory(lines), strict=True)
    )[3:]
    assert same_speaker == (1, 0, 0, 1)
    assert names == named_by == (0, 1, 0, 0)
    assert has_named == was_named == pytest.approx((0, 0.693, 0, 0), abs=1e-3)
    assert [row[-1] for row in handcrafted(lines)] == pytest.approx([0.693, 0.693, 0, 0], abs=1e-3)


def test_a_folder_without_a_bert_is_named(model, tmp_path, tiny_bert):
    with pytest.raises(UnbraidError, match=f"Cannot load the BERT {tmp_path}"):
        untrained_rival("bert", model.encoder, str(tmp_path))
