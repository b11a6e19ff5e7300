"""The link scorer in torch. Its NumPy twin is `models.link.network`, and a test holds them equal."""

import torch
from torch import Tensor, nn

from models.link.encoder import CUE_CODES, FREQUENT
from models.link.features import CONTEXT_NAMES, PAIR_NAMES
from models.link.network import Network

_WORDING = 12


class Standardise(nn.Module):
    """Centres and scales features by a sample of them. A feature that is not `kept` becomes zero."""

    def __init__(self, sample: Tensor, kept: Tensor) -> None:
        super().__init__()
        self.mean = sample.mean(0)
        self.scale = kept / (sample.std(0) + 0.1)

    def forward(self, features: Tensor) -> Tensor:
        return torch.addcmul(
            (-self.mean * self.scale).to(features.dtype), features, self.scale.to(features.dtype)
        )


class LinkNetwork(nn.Module):
    def __init__(
        self,
        pairs: Standardise,
        context: Standardise,
        vector_width: int,
        widths: tuple[int, int, int],
        text_dropout: float,
    ) -> None:
        super().__init__()
        projection, first, second = widths
        self.standardise_pairs, self.standardise_context = pairs, context
        self.text = nn.Linear(vector_width, projection, bias=False)
        nn.init.normal_(self.text.weight, std=0.3)
        self.openers = nn.Embedding(FREQUENT, projection)
        nn.init.zeros_(self.openers.weight)
        self.cues = nn.EmbeddingBag(CUE_CODES, _WORDING, mode="sum")
        nn.init.normal_(self.cues.weight, std=0.01)
        self.text_dropout, self.cue_dropout = text_dropout, 0.5
        self.pairs = nn.Linear(len(PAIR_NAMES), first, bias=False)
        self.projections = nn.Linear(2 * projection, first, bias=False)
        self.context = nn.Linear(len(CONTEXT_NAMES) + projection + _WORDING, first)
        self.layer_2 = nn.Linear(first, second)
        self.score = nn.Linear(second, 1, bias=False)

    def forward(
        self, pairs: Tensor, context: Tensor, vectors: Tensor, openers: Tensor, cues: Tensor
    ) -> Tensor:
        """Scores by example and candidate. The last candidate of each example is the message itself."""
        projections = torch.tanh(self.text(vectors) + self.openers(openers).to(vectors.dtype))
        present = (cues >= 0).float()
        if self.training:
            # Whole examples lose their text, so that the network also learns to thread by structure alone.
            kept = torch.rand(len(pairs), 1) >= self.text_dropout
            projections = projections * kept[:, None]
            present = nn.functional.dropout(present, self.cue_dropout) * kept
        own = projections[:, -1]
        wording = self.cues(cues.clamp(min=0), per_sample_weights=present).to(own.dtype)
        shared = self.context(torch.cat((self.standardise_context(context), own, wording), -1))
        hidden = self.pairs(self.standardise_pairs(pairs)) + shared[:, None]
        hidden += self.projections(torch.cat((projections, projections * own[:, None]), -1))
        scores: Tensor = self.score(self.layer_2(hidden.relu_()).relu_())
        return scores.squeeze(-1).float()

    @torch.no_grad()
    def served(self) -> Network:
        """The same function in NumPy, with the standardising folded into the first layer."""
        for_pairs, for_context = self.standardise_pairs, self.standardise_context
        pairs = self.pairs.weight * for_pairs.scale
        context = self.context.weight.clone()
        features = context[:, : len(CONTEXT_NAMES)]
        features *= for_context.scale
        of_projections, of_products = self.projections.weight.T.chunk(2)
        arrays = {
            "text": self.text.weight.T,
            "openers": self.openers.weight,
            "cues": self.cues.weight,
            "pairs": pairs.T,
            "projections": of_projections,
            "products": of_products,
            "context": context.T,
            "bias_1": self.context.bias - pairs @ for_pairs.mean - features @ for_context.mean,
            "layer_2": self.layer_2.weight.T,
            "bias_2": self.layer_2.bias,
            "score": self.score.weight[0],
        }
        return Network({name: array.detach().contiguous().numpy().copy() for name, array in arrays.items()})


def blank(vector_width: int) -> Network:
    """A network that knows nothing, for filling a window while something else places the messages."""
    pairs, context = (
        Standardise(torch.zeros(2, size), torch.ones(size)) for size in (len(PAIR_NAMES), len(CONTEXT_NAMES))
    )
    return LinkNetwork(pairs, context, vector_width, (1, 1, 1), text_dropout=0).served()
