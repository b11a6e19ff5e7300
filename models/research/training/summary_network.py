"""The summary's networks in torch, and their export to ONNX."""

import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from transformers import AutoModel, AutoTokenizer

from models.sentence_encoder import TOKENIZER_KEY
from models.summary.network import TAGGER_INPUTS, Role, TaggerScores, TitleTag
from models.summary.values import Category, PassageRole

PRETRAINED = "sentence-transformers/all-MiniLM-L6-v2"
_WIDTH, _TITLE_WIDTH = 192, 128
_HEADS = 6
_DROPOUT, _ENCODER_DROPOUT = 0.15, 0.1
_MASKED = -1e4
_LARGE = 100_000


def plain_tokenizer(pretrained: str) -> Tokenizer:
    """A pretrained model's tokenizer, which neither pads nor truncates."""
    tokenizer = Tokenizer.from_str(AutoTokenizer.from_pretrained(pretrained).backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


class BertEncoder(nn.Module):
    """The weights of a BERT model, with a plain forward pass that trains quickly on a CPU and exports."""

    def __init__(self, pretrained: str) -> None:
        super().__init__()
        bert = AutoModel.from_pretrained(pretrained)
        self.embeddings = bert.embeddings
        self.layers = bert.encoder.layer
        self.heads: int = bert.config.num_attention_heads
        self.width: int = bert.config.hidden_size
        self.dropout = nn.Dropout(_ENCODER_DROPOUT)

    def forward(self, tokens: Tensor, padding: Tensor | None = None) -> Tensor:
        tables = self.embeddings
        positions = tables.position_embeddings.weight[: tokens.shape[1]]
        vectors: Tensor = tables.LayerNorm(
            tables.word_embeddings(tokens) + positions + tables.token_type_embeddings.weight[0]
        )
        bias = None if padding is None else padding[:, None, None].to(vectors.dtype) * _MASKED
        for layer in self.layers:
            own, merge = layer.attention.self, layer.attention.output
            attended = _attend(own.query(vectors), own.key(vectors), own.value(vectors), self.heads, bias)
            vectors = merge.LayerNorm(vectors + self.dropout(merge.dense(attended)))
            hidden = functional.gelu(layer.intermediate.dense(vectors))
            vectors = layer.output.LayerNorm(vectors + self.dropout(layer.output.dense(hidden)))
        return vectors


def _attend(query: Tensor, key: Tensor, value: Tensor, heads: int, bias: Tensor | None) -> Tensor:
    size = int(query.shape[-1]) // heads
    query, key, value = (
        each.reshape(each.shape[0], -1, heads, size).transpose(1, 2) for each in (query, key, value)
    )
    scores = (query * size**-0.5) @ key.transpose(2, 3)
    attended: Tensor = (scores if bias is None else scores + bias).softmax(-1) @ value
    return attended.transpose(1, 2).flatten(2)


class _PairAttention(nn.Module):
    """A transformer layer over messages, whose attention is biased by how each pair of them relates."""

    def __init__(self, pair_features: int) -> None:
        super().__init__()
        self.before = nn.LayerNorm(_WIDTH)
        self.project = nn.Linear(_WIDTH, 3 * _WIDTH)
        self.relate = nn.Linear(pair_features, _HEADS)
        nn.init.normal_(self.relate.weight, std=1.5)
        self.merge = nn.Sequential(nn.Linear(_WIDTH, _WIDTH), nn.Dropout(_DROPOUT))
        self.feed_forward = nn.Sequential(nn.LayerNorm(_WIDTH), _mlp(_WIDTH, _WIDTH), nn.Dropout(_DROPOUT))

    def forward(self, messages: Tensor, pairs: Tensor, padding: Tensor) -> Tensor:
        bias = self.relate(pairs).permute(0, 3, 1, 2) + padding[:, None, None] * _MASKED
        query, key, value = self.project(self.before(messages)).split(_WIDTH, -1)
        messages = messages + self.merge(_attend(query, key, value, _HEADS, bias))
        result: Tensor = messages + self.feed_forward(messages)
        return result


def _mlp(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, _WIDTH), nn.GELU(), nn.Linear(_WIDTH, outputs))


def _in_order(recurrent: nn.GRU, rows: Tensor, lengths: Tensor | None) -> Tensor:
    if lengths is None:
        whole: Tensor = recurrent(rows)[0]
        return whole
    packed = pack_padded_sequence(rows, lengths, batch_first=True, enforce_sorted=False)
    return pad_packed_sequence(recurrent(packed)[0], batch_first=True)[0]


class Tagger(nn.Module):
    """Reads the vectors of a thread's messages in order, then those of its passages and first words."""

    def __init__(
        self, width: int, features: int, pair_features: int, word_features: int, passage_features: int
    ) -> None:
        super().__init__()
        self.dropout = nn.Dropout(_DROPOUT)
        self.text = nn.Linear(width, _WIDTH)
        self.likeness = nn.Linear(width, _WIDTH)
        self.features = _mlp(features, _WIDTH)
        self.norm = nn.LayerNorm(_WIDTH)
        self.recurrent = nn.GRU(_WIDTH, _WIDTH // 2, batch_first=True, bidirectional=True)
        self.attention = nn.ModuleList(_PairAttention(pair_features) for _ in range(2))
        self.last_norm = nn.LayerNorm(_WIDTH)
        self.roles = _mlp(_WIDTH, len(Role))
        self.pooling = nn.Linear(_WIDTH, 2)
        self.categories = _mlp(3 * _WIDTH, len(Category))
        self.word_text = nn.Linear(width, _TITLE_WIDTH)
        self.word_features = nn.Linear(word_features, _TITLE_WIDTH)
        self.word_context = nn.Linear(_WIDTH, _TITLE_WIDTH)
        self.convolutions = nn.ModuleList(
            nn.Conv1d(_TITLE_WIDTH, _TITLE_WIDTH, 3, padding=step, dilation=step) for step in (1, 2)
        )
        self.title_tags = _mlp(_TITLE_WIDTH, len(TitleTag))
        self.passage_text = nn.Linear(2 * width, _WIDTH)
        self.passage_features = _mlp(passage_features, _WIDTH)
        self.passage_context = nn.Linear(_WIDTH, _WIDTH)
        self.passage_norm = nn.LayerNorm(_WIDTH)
        self.passage_order = nn.GRU(_WIDTH, _WIDTH // 2, batch_first=True, bidirectional=True)
        self.passage_roles = _mlp(2 * _WIDTH, len(PassageRole))

    def tag_threads(
        self, vectors: Tensor, features: Tensor, pairs: Tensor, lengths: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The scores of categories and roles, and each message in context. `lengths` tells of padding."""
        vectors = self.dropout(vectors)
        messages = self.norm(
            self.text(vectors) + self.likeness(vectors * vectors[:, :1]) + self.features(features)
        )
        padding = torch.zeros_like(features[..., 0])
        if lengths is not None:
            padding = (torch.arange(vectors.shape[1]) >= lengths[:, None]).float()
        messages = messages + self.dropout(_in_order(self.recurrent, messages, lengths))
        for layer in self.attention:
            messages = layer(messages, pairs, padding)
        messages = self.last_norm(messages)
        shares = (self.pooling(messages) + padding[..., None] * _MASKED).softmax(1)
        pooled = torch.cat([messages[:, 0], (shares.transpose(1, 2) @ messages).flatten(1)], 1)
        return self.categories(self.dropout(pooled)), self.roles(self.dropout(messages)), messages

    def tag_words(self, vectors: Tensor, features: Tensor, context: Tensor) -> Tensor:
        words = self.word_text(self.dropout(vectors)) + self.word_features(features)
        words = (words + self.word_context(context)).T[None]
        for convolution in self.convolutions:
            words = words + convolution(functional.gelu(words))
        tags: Tensor = self.title_tags(self.dropout(words[0].T))
        return tags

    def tag_passages(
        self,
        vectors: Tensor,
        opening: Tensor,
        features: Tensor,
        context: Tensor,
        lengths: Tensor | None = None,
    ) -> Tensor:
        """Each argument has a row for each thread. `context` is that of each passage's message."""
        text = self.passage_text(self.dropout(torch.cat([vectors, vectors * opening], -1)))
        passages = self.passage_norm(text + self.passage_features(features) + self.passage_context(context))
        in_order = _in_order(self.passage_order, passages, lengths)
        roles: Tensor = self.passage_roles(self.dropout(torch.cat([passages, in_order], -1)))
        return roles

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """One thread, as it is served. `TAGGER_INPUTS` names the inputs."""
        messages, features, pairs, words, word_features, word_messages, *rest = inputs
        passages, passage_features, passage_messages = rest
        categories, roles, context = self.tag_threads(messages[None], features[None], pairs[None])
        title_tags = self.tag_words(words, word_features, context[0][word_messages])
        passage_roles = self.tag_passages(
            passages[None], messages[None, :1], passage_features[None], context[0][passage_messages][None]
        )
        return categories[0], roles[0], title_tags, passage_roles[0]


def export_encoder(encoder: BertEncoder, tokenizer: Tokenizer, path: Path) -> None:
    """Write the encoder with 8-bit weights, and with its tokenizer in the metadata."""
    with tempfile.TemporaryDirectory() as folder:
        exact = Path(folder) / "exact.onnx"
        _export(encoder, [torch.ones((1, 5), dtype=torch.int64)], {"tokens": [1]}, ["vectors"], exact)
        # The reduced range keeps sums from overflowing on processors without VNNI instructions.
        quantize_dynamic(exact, path, per_channel=True, reduce_range=True, weight_type=QuantType.QInt8)
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {TOKENIZER_KEY: tokenizer.to_str()})
    onnx.save(model, path)


def export_tagger(tagger: Tagger, example: Sequence[Tensor], path: Path) -> None:
    axes = {name: [0, 1] if name == "pairs" else [0] for name in TAGGER_INPUTS}
    _export(tagger, example, axes, list(TaggerScores._fields), path)
    halve_matrices(path)


def halve_matrices(path: Path) -> None:
    """Store the large weights in 16 bits. ONNX Runtime widens them again when it opens the file."""
    model = onnx.load(path)
    for weights in model.graph.initializer:
        if (values := numpy_helper.to_array(weights)).size > _LARGE:
            name = weights.name
            weights.CopyFrom(numpy_helper.from_array(values.astype("float16"), f"{name}.half"))
            cast = onnx.helper.make_node("Cast", [weights.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, cast)
    onnx.save(model, path)


def _export(
    network: nn.Module,
    example: Sequence[Tensor],
    axes: Mapping[str, list[int]],
    outputs: list[str],
    path: Path,
) -> None:
    # The tracer warns of each size that it fixes. A test compares the export at other sizes.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            tuple(example),
            path,
            input_names=list(axes),
            output_names=outputs,
            dynamic_axes=dict(axes),
            opset_version=17,
            dynamo=False,
        )
