"""A title is one phrase of a thread's first messages."""

import re
from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from models.summary.markup import HIDDEN, ParsedText
from models.summary.network import Reading, TitleTag
from models.summary.quotes import shorten
from models.summary.tokens import Word
from models.summary.values import Excerpt, PassageRole

MAX_LENGTH = 80
_CANDIDATES = 50
"""Only this many of the likeliest phrases are considered."""
_OVERLAP_WEIGHT = 300.0
"""How much the expected overlap with a poster's own title counts beside a phrase's log probability."""
_PASSAGE_WEIGHT = 7.0
"""How much the log chance counts that a reader needs the phrase's passage."""
_USUAL_WORDS = 4.5
"""The length of a poster's title. A greater weight raises the overlap further, but picks more fragments."""
_BROKEN, _MID_CLAUSE = 20.0, 5.0
"""What it costs a phrase to be surely a fragment, and to end before its clause does."""
_BARE, _FEWEST_WORDS = 10.0, 4
"""What each word costs that a phrase lacks of so many: a bare topic does not tell what is wrong."""
_DANGLING = re.compile(
    r"(?:an?|the|my|and|or|but|so|of|to|in|on|at|for|with|from|by|as|into|that|which|whose|when|if|is|are)",
    re.IGNORECASE,
)
_LEANING = re.compile(r"and|or|but|so|of|in|on|at|for|with|within|from|by|as|into|that|which", re.IGNORECASE)
_NEGATED = re.compile(r"(?:\b(?:not|no|never|cannot|cant|unable to|fail\w* to)|n['’]t) \Z", re.IGNORECASE)
_LEADING, _TRAILING = f"{HIDDEN} •-–—,.:;", f"{HIDDEN} ,.;:!?…-–—，。；：！？、؟"
_PAIRS = ("()", "[]", "“”", "（）", '""', "``")
_TERM = re.compile(r"\w+")


def choose_title(reading: Reading, *, asks: bool) -> Excerpt | None:
    """A phrase counts for more if its passage states the problem, or a discussion's main point."""
    thread, title, tags, passages = reading.thread, reading.title, reading.scores.title_tags, reading.passages
    starts = [
        (position, span.start) for position, span in zip(passages.messages, passages.spans, strict=True)
    ]
    passage_of = [
        bisect_right(starts, (at, word.start)) - 1
        for at, word in zip(title.messages, title.words, strict=True)
    ]
    needed = np.log(reading.chances(PassageRole.PROBLEM if asks else PassageRole.POINT)[passage_of] + 0.01)
    first, last = title.spans.T
    sums = np.concatenate([[0], tags[:, TitleTag.INSIDE].cumsum()])
    scores = tags[first, TitleTag.FIRST] + sums[last + 1] - sums[first] + tags[last, TitleTag.LAST]
    scores += _PASSAGE_WEIGHT * needed[last]
    posted = np.exp(-np.logaddexp(0, -tags[:, TitleTag.POSTED]))
    best, best_merit = None, -np.inf
    for candidate in np.argsort(-scores, kind="stable")[:_CANDIDATES]:
        words = range(first[candidate], last[candidate] + 1)
        each = thread[title.messages[words[0]]]
        span = _whole_phrase(each.parsed, title.words[words[0]].start, title.words[words[-1]].end)
        chances = {term: posted[n] for n in words for term in _TERM.findall(title.words[n].text.lower())}
        overlap = 2 * sum(chances.values()) / (len(chances) + _USUAL_WORDS)
        merit = scores[candidate] + _OVERLAP_WEIGHT * overlap - _cut_cost(title.words, words)
        merit -= _BARE * max(_FEWEST_WORDS - len(words), 0)
        if span and chances and merit > best_merit:
            best, best_merit = Excerpt(each.message.id, *span), merit
    return best


def _cut_cost(words: Sequence[Word], phrase: range) -> float:
    """A phrase must not begin or end on a word that needs another, or leave out the "not" before it."""
    first, last = words[phrase[0]], words[phrase[-1]]
    before = "".join(f"{word.text} " for word in words[: phrase[0]][-2:] if word.phrase == first.phrase)
    goes_on = any(word.phrase == last.phrase for word in words[phrase.stop : phrase.stop + 1])
    broken = (
        _NEGATED.search(before)
        or _LEANING.fullmatch(first.text)
        or _DANGLING.fullmatch(last.text.rstrip(":"))
    )
    return _BROKEN * bool(broken) + _MID_CLAUSE * (goes_on and last.text[-1] not in _TRAILING)


def _whole_phrase(parsed: ParsedText, start: int, end: int) -> tuple[int, int] | None:
    """The span without stray punctuation at its ends. None if it is too long or leaves a bracket open."""
    text = parsed.masked
    while start < end:
        phrase = text[start:end]
        unpaired = "".join(pair for pair in _PAIRS if _is_unpaired(phrase, pair))
        dotted_name = phrase[0] in ".-:" and phrase.lstrip(".-:")[:1].isalpha() and phrase[:2] != ".."
        if (phrase[0] in _LEADING and not dotted_name) or phrase[0] in unpaired[::2]:
            start += 1
        elif phrase[-1] in _TRAILING or phrase[-1] in unpaired[1::2]:
            end -= 1
        else:
            return None if unpaired or len(parsed.plain(start, end)) > MAX_LENGTH else (start, end)
    return None


def _is_unpaired(phrase: str, pair: str) -> bool:
    opening, closing = phrase.count(pair[0]), phrase.count(pair[1])
    return opening % 2 == 1 if pair[0] == pair[1] else opening != closing


def as_title(phrase: str) -> str:
    """Starts with a capital, unless the first word may be a name from code."""
    phrase = shorten(phrase, MAX_LENGTH)
    first_word = phrase.partition(" ")[0].replace("'", "").replace("’", "")
    capital = phrase[:1].upper()
    plain = first_word.isalpha() and first_word.islower() and len(capital) == 1
    return capital + phrase[1:] if plain else phrase
