"""Raises the odds that a question starts a thread, in two cases where the network would bury it.

A question that wrongly joins an answered thread is never listed as unanswered. That costs more than a
follow-up that wrongly starts a thread, but the network's loss counts the two mistakes alike.
"""

from math import exp, log

from models.link.encoder import Floats
from models.link.features import CONTEXT_NAMES, PAIR_NAMES, Features

_AFTER_THANKS = 3.0
_LONG_THREAD = 45
"""A thread with more messages than this in the last few hours has probably drifted from its subject."""
_LONG_THREAD_POWER = 6.0

_ASKS, _QUESTION_MARK, _ADDRESSED, _POINTS_BACK, _THANKED = map(
    CONTEXT_NAMES.index,
    ("message.asks", "message.question_mark", "message.addressed", "message.points_back", "my_last.thanks"),
)
_NEVER_SPOKE = CONTEXT_NAMES.index("my_last.itself")
_RECENT_SIZE = PAIR_NAMES.index("in_thread.today")


def start_odds(features: Features, probabilities: Floats) -> float:
    """The factor for the odds of a new thread. It is 1 unless the message is a self-contained question."""
    context = features.context
    asks = context[_QUESTION_MARK] or context[_ASKS] > 0.5
    if not asks or context[_ADDRESSED] or context[_POINTS_BACK] or len(probabilities) == 1:
        return 1.0
    after_thanks = _AFTER_THANKS if context[_THANKED] and not context[_NEVER_SPOKE] else 1.0
    # The feature is the logarithm of the size.
    excess = float(features.pairs[_RECENT_SIZE, probabilities[:-1].argmax()]) - log(_LONG_THREAD)
    return after_thanks * exp(_LONG_THREAD_POWER * max(excess, 0))
