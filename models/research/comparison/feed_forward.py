"""FF (Kummerfeld et al. 2019): handcrafted features through two softsign layers."""

from collections.abc import Sequence

from torch import Tensor, nn

from models.link.encoder import Encoder
from models.research.comparison.features import Line, handcrafted
from models.research.comparison.rival import Choice, Rival, Schedule

_WIDTH = 256


class FeedForward(Rival):
    reach = 49
    training_schedule = Schedule(epochs=3, rate=5e-3, batch=64)
    retraining_schedule = Schedule(epochs=8, rate=5e-3, batch=64)
    # Jiang et al., §3.3: FF alone is trained on the new data directly.
    fine_tuned = False

    def __init__(self, encoder: Encoder) -> None:
        super().__init__(encoder)
        self.layers = nn.Sequential(
            nn.Linear(self.feature_count, _WIDTH),
            nn.Softsign(),
            nn.Linear(_WIDTH, _WIDTH),
            nn.Softsign(),
            nn.Linear(_WIDTH, 1),
        )

    @staticmethod
    def features(lines: Sequence[Line]) -> list[list[float]]:
        return handcrafted(lines)

    def score(self, choice: Choice) -> Tensor:
        scores: Tensor = self.layers(choice.features)
        return scores.squeeze(-1).float()
