"""A discussion's main points, by SumBasic (Nenkova and Vanderwende 2005): common words, each said once."""

from collections import Counter
from collections.abc import Sequence
from math import log, sqrt

from models.summary.cues import Cue
from models.summary.turn import Turn

_FEWEST_WORDS = 3


def main_points(turns: Sequence[Turn]) -> list[Turn]:
    """The opening statement, then what best covers the rest: three in all, or five in a long thread."""
    telling = [
        turn
        for turn in turns
        if len(turn.content) >= _FEWEST_WORDS and not (turn.says_little or turn.only_quotes)
    ]
    if not telling:
        return [next((turn for turn in turns if not turn.says_little), turns[0])]
    counts = Counter(word for turn in telling for word in turn.content)
    worth = {word: 0.3 + log(count) for word, count in counts.items()}
    chosen = [0]
    for _ in range(min(len(telling), 3 if len(telling) < 30 else 5) - 1):
        worth.update(dict.fromkeys(telling[chosen[-1]].content, 0.0))
        heard = {telling[place].sender for place in chosen}
        merits = [
            sum(sorted(map(worth.__getitem__, turn.content)))
            / sqrt(len(turn.content) + 8)
            * (0.6 if turn.sender in heard else 1)
            * (0.6 if turn.marked or Cue.THANKS in turn.cues else 1)
            for turn in telling
        ]
        if not max(merits):
            break
        chosen.append(merits.index(max(merits)))
    return [telling[place] for place in sorted(chosen)]
