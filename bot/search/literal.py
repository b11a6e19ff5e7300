"""Finds what the index's hashes cannot tell: pasted words, and the words that a part may be the start of."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence

from models.search.ranking import Scope, holding_all
from models.search.terms import MAX_QUERY_TERMS, lowered_words, plain_words, query_words, start_terms, term_of
from storage.ids import Position, ThreadNumber

_LEAST_PASTED = 4
"""Fewer words meet by chance."""
_MAX_THREADS = 200
_MAX_PARTS, _MAX_COMPLETIONS = 3, 5

Texts = Callable[[Collection[int], Sequence[str]], list[tuple[ThreadNumber, Position, str]]]
"""Reads the messages of some threads that may hold some words."""


def pasted(query: str, scopes: Sequence[Scope], texts: Texts) -> dict[int, Position]:
    """The threads that hold the query word for word, each with the first message that does."""
    words = plain_words(query)
    terms = list({term_of(word) for word in lowered_words(query) if word.isalnum()})
    if max(len(words), len(terms)) < _LEAST_PASTED or not 0 < len(terms) <= MAX_QUERY_TERMS:
        return {}
    among, phrase = holding_all(terms, scopes, _MAX_THREADS), " ".join(words)
    found = texts(among, words) if among else []
    return {thread: position for thread, position, text in found if phrase in " ".join(plain_words(text))}


def completions(query: str, scopes: Sequence[Scope], texts: Texts) -> dict[int, tuple[int, ...]]:
    """For the last words of a query that nobody wrote, the commonest words that begin with them."""

    def is_known(word: str) -> bool:
        return any(visible[segment.postings(term_of(word))[0]].any() for segment, visible, _ in scopes)

    found = {}
    for part in [word for word in query_words(query) if start_terms(word) and not is_known(word)][
        -_MAX_PARTS:
    ]:
        among = holding_all(start_terms(part)[-1:], scopes, _MAX_THREADS)
        words = (word for *_, text in (texts(among, [part]) if among else []) for word in lowered_words(text))
        if longer := Counter(word for word in words if word.startswith(part)).most_common(_MAX_COMPLETIONS):
            found[term_of(part)] = tuple({term_of(word): None for word, _ in longer})
    return found
