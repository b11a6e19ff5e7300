"""Makes the index's entries for a thread."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from models.message import ThreadedMessage
from models.search.encoder import SearchEncoder, text_to_encode
from models.search.entry import Entry
from models.search.exchanges import Exchange, exchanges_of
from models.search.terms import lowered_words, start_terms, term_of

_OPENING_WEIGHT = 5
"""How often a word counts in a given title or a thread's first message."""
_QUESTION_WEIGHT = 2
"""How often it counts in a later question, in a written answer, or in what the opener adds at once."""
_MAX_VECTORS = 200
"""A thread's further exchanges are searched by their words alone."""


def entries_of(
    thread: Sequence[ThreadedMessage],
    title: str | None,
    encoder: SearchEncoder | None,
    known: Mapping[str, bytes] = {},
    answer: str = "",
) -> list[Entry]:
    """One for each exchange. Without an encoder they get no vectors. `known` holds vectors by digest.

    `title` and `answer` are what people wrote for the thread.
    """
    entries = []
    for place, exchange in enumerate(exchanges_of(thread)):
        messages, own_title = [each.message for each in exchange.messages], "" if place else title or ""
        vector, digest = b"", ""
        if encoder and place < _MAX_VECTORS and (text := text_to_encode(messages, own_title)):
            digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
            vector = known.get(digest) or encoder.encode(text).tobytes()
        counts = _term_counts(exchange, own_title, "" if place else answer)
        times = [message.time for message in messages]
        terms = np.array(list(counts), "<u4").tobytes()
        capped = bytes(min(count, 255) for count in counts.values())
        entries.append(Entry(thread[0].thread, place, min(times), max(times), terms, capped, vector, digest))
    return entries


def _term_counts(exchange: Exchange, title: str, answer: str) -> dict[int, int]:
    """The starts of words count 0, so that they add nothing to an entry's length."""
    words = Counter([*lowered_words(title)] * _OPENING_WEIGHT + [*lowered_words(answer)] * _QUESTION_WEIGHT)
    opens, asker = exchange.sequence is None, exchange.messages[0].message.sender
    for place, each in enumerate(exchange.messages):
        if place == 0:
            weight = _OPENING_WEIGHT if opens else _QUESTION_WEIGHT
        else:
            weight = _QUESTION_WEIGHT if opens and place < 3 and each.message.sender == asker else 1
        words.update([*lowered_words(each.message.text)] * weight)
    counts = Counter({term: 0 for word in words for term in start_terms(word)})
    for word, count in words.items():
        counts[term_of(word)] += count
    return counts
