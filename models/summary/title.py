"""A title is one run of a thread's own words: the phrase most likely to hold the words of its topic."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from math import exp, log1p
from typing import NamedTuple

from models.negotiation.sentences import Kind
from models.summary.cues import FUNCTION_WORDS, says_little, word_set, words_of
from models.summary.quotes import shorten, without_greeting
from models.summary.scorers import Weights
from models.summary.turn import Turn

LONGEST = 80
_MOST_WORDS = 11
_MOST_READ = 70
"""Tokens of the opening messages that may go into the title."""
_CONTEXT = 12
"""Messages whose words show what the thread is about."""

# The expected overlap is an F score against a title of _USUAL_WORDS, so these gains are in words.
_USUAL_WORDS = 5
_FILLER_GAIN, _HOW_GAIN, _JOINER_GAIN = 0.05, 0.3, -0.15
# These scale a phrase's merit by how well it reads.
_GOAL_CUT, _CLEAN_CUT, _FAIR_CUT, _ROUGH_CUT = 1.5, 1.25, 1.0, 0.55
_ASKS, _WHOLE_CLAUSE, _TERSE = 1.3, 1.1, 0.75

_TOKEN = re.compile(r"`[^`\n]{1,40}`\S{0,3}|\S+")
_MARKDOWN_LINK = re.compile(r"\[([^][]{1,100})\]\(http[^\s)]*\)?")
_EDGES = "\"'“”‘’*_()[]{}<>,.;:!?…`#"
_NOT_WORDS = re.compile(r"://|^www\.|^@\S+:|^:[\w+-]+:$|^\W*$|^[:;]-?\w$|.{41}")
_OPENERS = word_set("how why what whats where which when cant cannot unable no not")
_LEAD_INS = word_set("to i a an the my about with for of that if whether on any some we you this know")
_GOALS = {(word, "to") for word in word_set("how way trying want need like possible")} | {
    (word, "i") for word in word_set("do can could would should")
}
"""What follows these words is what the asker wants to do."""
_NEGATIONS = word_set("not no cant cannot dont doesnt didnt wont isnt never without unable")
_JOINERS = word_set("but because so which i im ive we this that it")
"""A phrase that holds one of these runs into another clause, or points outside itself."""
_DANGLING = word_set("a an the my and or but so with of to in on for like as vs this following is e.g")
_LINKERS = word_set(
    """and or but so because that which when while where if in on at for with from to by as using without
    like i after before since via into instead"""
)


class Token(NamedTuple):
    text: str
    word: str
    """In lower case, without punctuation around it."""
    features: tuple[str, ...]
    """Empty for a function word."""


class Clause(NamedTuple):
    tokens: list[Token]
    asks: bool


def title(turns: Sequence[Turn], question: int | None, weights: Weights) -> str:
    best, best_merit = None, 0.0
    for clause in clauses(turns, question):
        merit, tokens = _best_phrase(clause, weights)
        if merit > best_merit:
            best, best_merit = tokens, merit
    text = _tidy(" ".join(token.text for token in best)) if best else _first_words(turns[question or 0])
    first_word = text.partition(" ")[0].replace("'", "")
    return shorten(
        text[0].upper() + text[1:] if first_word.isalpha() and first_word.islower() else text, LONGEST
    )


def _first_words(turn: Turn) -> str:
    """For a thread that names no subject: a greeting, a link or bare code."""
    text = turn.message.text[turn.parts[0].start if turn.parts else 0 :][: 8 * LONGEST]
    return " ".join(text.replace("```", " ").split()[:_MOST_WORDS] or turn.message.text.split()[:1])


def _tidy(phrase: str) -> str:
    phrase = phrase.replace("**", "").replace("`", "").lstrip("(\"“'*#> ").rstrip(",.;:!?…\"”'* ") or phrase
    if phrase.count('"') % 2:
        phrase = phrase.replace('"', "")
    if "]" not in phrase:
        phrase = phrase.replace("[", "") or phrase
    return phrase.removesuffix(")").rstrip(",.;:!?") if phrase.count(")") > phrase.count("(") else phrase


def clauses(turns: Sequence[Turn], question: int | None) -> Iterator[Clause]:
    """The stretches between punctuation in the asker's opening messages, with each word's features."""
    lead = question or 0
    speaker = turns[lead].sender
    context = turns[max(0, lead - 3) : lead + _CONTEXT]
    own = Counter(word for turn in context if turn.sender == speaker for word in turn.words)
    others = Counter(word for turn in context if turn.sender != speaker for word in turn.content)
    near = [turn for turn in turns[max(0, lead - 3) : lead + 4] if turn.sender == speaker or question is None]
    read = 0
    for order, turn in enumerate(sorted(near, key=lambda turn: turn is not turns[lead])):
        names = {word for name in turn.names for word in words_of(name)}
        prose = [part for part in turn.parts if part.kind is Kind.PROSE and not part.empty]
        for number, part in enumerate(prose):
            if read >= _MOST_READ and not (part.asks and order == 0 and read < 2 * _MOST_READ):
                continue
            where = (f"message:{min(order, 2)}", f"sentence:{min(number, 3)}", f"asks:{part.asks}")
            text = without_greeting(turn.message.text[part.start : min(part.end, part.start + 400)])
            if turn.has_link:
                text = _MARKDOWN_LINK.sub(r"\1", text)
            tokens: list[Token] = []
            before, opened = "^", 0
            for written in _TOKEN.findall(text):
                bare = written.strip(_EDGES)
                word = bare.lower().replace("'", "").replace("’", "")
                skipped = (not word.isalpha() and _NOT_WORDS.search(written)) or (
                    bool(names) and names.issuperset(words_of(word))
                )
                if tokens and (skipped or written[0] == "("):
                    yield Clause(tokens, part.asks)
                    tokens = []
                if skipped:
                    continue
                features: tuple[str, ...] = ()
                if word not in FUNCTION_WORDS:
                    key = word if word.isalpha() else max(words_of(word), key=len, default=word)
                    features = (
                        f"word:{word}",
                        f"after:{before}",
                        _shape(written, bare, before),
                        f"own:{min(own[key], 3)}",
                        f"others:{min(others[key], 3)}",
                        f"length:{min(len(word) // 2, 5)}",
                        f"read:{int(log1p(read))}",
                        *where,
                    )
                tokens.append(Token(written, word, features))
                before, read = word, read + 1
                opened = max(0, opened + written[1:].count("(") + written.count("[") - written.count("]"))
                closed = written.count(")")
                stops = written[-1] in ",;:?!…" or written.endswith("..") or closed > opened
                opened = max(0, opened - closed)
                if stops and not opened:
                    yield Clause(tokens, part.asks)
                    tokens = []
            if tokens:
                yield Clause(tokens, part.asks)


def _shape(written: str, bare: str, before: str) -> str:
    if written[0] == "`":
        return "shape:code"
    if not bare.isalpha():
        return "shape:name" if any(map(str.isalpha, bare)) else "shape:number"
    if bare.islower():
        return "shape:lower"
    return "shape:first" if before == "^" and bare.istitle() else "shape:capital"


def _gain(token: Token, weights: Weights) -> float:
    """The chance that a person would put this word in the thread's title."""
    if not token.features:
        return _JOINER_GAIN if token.word in _JOINERS else _HOW_GAIN if token.word == "how" else _FILLER_GAIN
    known = weights.get(token.features[0])
    total = weights["rare"] if known is None else known
    return 1 / (1 + exp(-total - sum([weights.get(name, 0.0) for name in token.features[1:]])))


def _best_phrase(clause: Clause, weights: Weights) -> tuple[float, list[Token]]:
    """The run with the best expected overlap with a person's title, favouring those that read as a phrase."""
    tokens = clause.tokens
    if says_little([token.word for token in tokens]):
        return 0.0, []
    sums, seen = [0.0], set()
    for token in tokens:
        sums.append(sums[-1] + (0.0 if token.word in seen else _gain(token, weights)))
        seen.add(token.word)
    ends = [(end, fit) for end in range(1, len(tokens) + 1) if (fit := _fit_of_end(tokens, end))]
    best = (0.0, 0, 0)
    for start in range(len(tokens)):
        if start_fit := _fit_of_start(tokens, start):
            for end, end_fit in ends:
                if 0 < (size := end - start) <= _MOST_WORDS:
                    merit = (sums[end] - sums[start]) / (size + _USUAL_WORDS) * start_fit * end_fit
                    if size < 3:
                        merit *= _TERSE
                    if size == len(tokens):
                        merit *= _WHOLE_CLAUSE
                    if merit > best[0]:
                        best = (merit, start, end)
    return best[0] * (_ASKS if clause.asks else 1), tokens[best[1] : best[2]]


def _fit_of_start(tokens: Sequence[Token], start: int) -> float:
    token = tokens[start]
    if not token.features and token.word not in _OPENERS:
        return 0.0
    if start == 0:
        return _CLEAN_CUT
    before = tokens[start - 1]
    if before.word in _NEGATIONS:
        return 0.0
    if start > 1 and (tokens[start - 2].word, before.word) in _GOALS:
        return _GOAL_CUT
    if before.features:
        return _ROUGH_CUT
    return _CLEAN_CUT if before.word in _LEAD_INS else _FAIR_CUT


def _fit_of_end(tokens: Sequence[Token], end: int) -> float:
    if end == len(tokens):
        return 0.0 if tokens[-1].word in _DANGLING else _CLEAN_CUT
    if not tokens[end - 1].features:
        return 0.0
    return _FAIR_CUT if tokens[end].word in _LINKERS else _ROUGH_CUT
