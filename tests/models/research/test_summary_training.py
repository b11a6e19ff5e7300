"""Trains a tiny random BERT model on invented threads."""

from dataclasses import replace
from itertools import product
from random import Random

import numpy as np
import pytest

from models.summary.features import thread_passages
from models.summary.values import PassageRole

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from models.message import Message
from models.model import SHIPPED
from models.research.labels.summaries import (
    LabelledThread,
    Labels,
    as_one_thread,
)
from models.research.training.summary_fitting import (
    SummarySettings,
    train_summaries,
    trained_networks,
)
from models.research.training.summary_losses import encode
from models.research.training.summary_variants import earlier_stage
from models.sentence_encoder import SentenceEncoder
from models.summary import State, Summariser, summarise
from models.summary.features import message_features, pair_features, title_words
from models.summary.network import ENCODER_FILE, SummaryNetwork
from models.summary.tokens import tokenise_thread
from models.summary.values import Category, Excerpt

pytestmark = pytest.mark.slow


def thread(labels, *lines):
    said = (line.partition(": ") for line in lines)
    messages = [Message(str(n), 60.0 * n, who, text) for n, (who, _, text) in enumerate(said)]
    return LabelledThread("room", messages, (labels,))


def threads_about(subject):
    title = Excerpt("0", 11, 11 + len(subject))
    phrases = {PassageRole.PROBLEM: (title,), PassageRole.FIX: (Excerpt("2", 17, 32),)}
    asks = f"ada: how can we {subject} here?"
    yield thread(Labels(State.UNANSWERED, ("0",), category=Category.UNANSWERED, title=title), asks)
    yield thread(
        Labels(State.RESOLVED, ("0",), ("2",), ("3",), Category.RESOLVED, title=title, phrases=phrases),
        *(asks, "cy: no idea", "bo: oh, that is odd. read the manual", "ada: thanks"),
    )
    yield thread(
        Labels(State.DISCUSSION, category=Category.ANNOUNCEMENT, points=("0",), title=title),
        *(f"ada: we can now {subject} here.", "bo: nice"),
    )


SUBJECTS = [" ".join(words) for words in product(["build", "test"], ["red", "old", "new"], ["cars", "maps"])]
THREADS = [each for subject in SUBJECTS for each in threads_about(subject)]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    folder = tmp_path_factory.mktemp("base")
    tokenizer = SentenceEncoder(SHIPPED / ENCODER_FILE).tokenizer
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    transformers.BertModel(transformers.BertConfig(**sizes, initializer_range=0.1)).save_pretrained(folder)
    return str(folder)


def test_training_learns_its_labels(base, tmp_path):
    train_summaries(THREADS, THREADS, tmp_path, 0, settings=SummarySettings(base, epochs=6, batch=4))
    summariser = Summariser.load(tmp_path)
    for labelled in THREADS:
        given, (labels,) = as_one_thread(labelled.messages), labelled.labellings
        analysis = summariser.analyse(given)
        assert (analysis.state, analysis.title.message) == (labels.state, "0")
        assert analysis.title.start <= labels.title.start and labels.title.end <= analysis.title.end
        assert analysis.announcement == (labels.category is Category.ANNOUNCEMENT)
        assert tuple(quote.message.id for quote in summarise(given, analysis).answers) == labels.answer
        fixes = [pick for pick in analysis.picks if pick.role == PassageRole.FIX]
        assert not labels.answer or fixes[0][1:3] == ("2", 17)


def test_the_same_seed_gives_the_same_model(base, tmp_path_factory):
    def version(seed):
        folder = tmp_path_factory.mktemp("model")
        train_summaries(
            THREADS[:9], THREADS[:3], folder, seed, settings=SummarySettings(base, epochs=1, batch=4)
        )
        return Summariser.load(folder).version

    assert version(1) == version(1) != version(2)


def test_the_encoder_is_the_model_that_it_starts_from(base):
    _, encoder, _ = trained_networks([], SummarySettings(base, epochs=0), 0)
    texts = [(101, 2054, 2003, 2023, 102), (101, 7592, 102)]
    original = transformers.AutoModel.from_pretrained(base)
    for tokens, vectors in encode(encoder.eval(), texts).items():
        torch.testing.assert_close(vectors, original(torch.tensor([tokens])).last_hidden_state[0])


def test_onnx_gives_what_training_gives_in_a_padded_batch(base, tmp_path):
    networks = trained_networks(THREADS, SummarySettings(base, epochs=1, batch=4), 0)
    networks.export(tmp_path)
    served = SummaryNetwork(tmp_path)
    reads = [tokenise_thread(each.messages, served.encoder.tokenizer) for each in THREADS[:3]]
    vectors = encode(networks.encoder, [each.tokens for read in reads for each in read])

    def padded(array, axes=1):
        array = np.asarray(array)
        return np.pad(array, [(0, 4 - len(array))] * axes + [(0, 0)], constant_values=3)

    batch = [
        [padded([vectors[each.tokens].detach().mean(0).numpy() for each in read]) for read in reads],
        [padded(message_features(read)) for read in reads],
        [padded(pair_features(read), 2) for read in reads],
        [len(read) for read in reads],
    ]
    outputs = networks.tagger.tag_threads(*(torch.from_numpy(np.array(each)) for each in batch))
    for read, categories, roles, context in zip(reads, *outputs, strict=True):
        title = title_words(read)
        words = torch.cat([vectors[each.tokens] for each in read])[title.tokens].mean(1)
        tags = networks.tagger.tag_words(words, torch.from_numpy(title.features), context[title.messages])
        passages, tokens = thread_passages(read), torch.cat([vectors[each.tokens] for each in read])
        means = torch.stack([tokens[start:end].mean(0) for start, end in passages.tokens])
        inputs = means, vectors[read[0].tokens].mean(0)[None], torch.from_numpy(passages.features)
        picks = networks.tagger.tag_passages(*(each[None] for each in (*inputs, context[passages.messages])))
        trained = categories, roles[: len(read)], tags, picks[0]
        for got, expected in zip(served.read(read).scores, trained, strict=True):
            # The served encoder has 8-bit weights.
            np.testing.assert_allclose(got, expected.detach(), atol=0.03)


def test_an_earlier_stage_has_the_state_of_its_time():
    whole = replace(THREADS[1], labellings=(replace(THREADS[1].labellings[0], phrases={}),))
    stages = (earlier_stage(whole, Random(seed)) for seed in range(60))
    assert {(len(stage.messages), stage.labellings[0].state) for stage in stages} == {
        (1, State.UNANSWERED),
        (2, State.UNANSWERED),
        (3, State.ANSWERED),
    }
