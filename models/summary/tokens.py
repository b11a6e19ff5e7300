"""Turns a thread's messages into the words and tokens that the network reads."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from tokenizers import Tokenizer

from models.message import Message
from models.negotiation.sentences import Kind, Span
from models.summary.markup import HIDDEN, QUESTION_MARK, SPOILER, URL, ParsedText, has_words, parse
from models.summary.passages import passages_of

FIRST_MESSAGES, LAST_MESSAGES = 32, 8
"""Of a longer thread, only these are read."""
_OPENING_TOKENS, _EARLY_TOKENS, _LATE_TOKENS = 208, 96, 56
"""A longer message keeps its start and, with a quarter of these, its end."""
_EARLY_MESSAGES = 8
_WORD_TOKENS = 10
_WORD_LENGTH = 48
_LINE_WORDS = 8
ERROR = re.compile(r"error|exception|fail|panic|cannot", re.IGNORECASE)
_WORD = re.compile(r"[^\s，。？！、；：]+[，。？！、；：]*|\S")
_TERM = re.compile(r"\w{4,}")
_NAME = re.compile(r"[\w-]{2,}")


class Word(NamedTuple):
    """Characters between spaces, or a marker that stands for a link, a name, code or a quotation."""

    start: int
    end: int
    text: str
    phrase: int | None
    """Words with the same number may form a title. None for a marker."""
    in_question: bool = False


@dataclass(frozen=True, slots=True)
class TokenisedMessage:
    message: Message
    parsed: ParsedText
    passages: list[Span]
    tokens: tuple[int, ...]
    words: list[Word]
    """Those that the tokens hold."""
    word_tokens: list[tuple[int, int]]
    """The positions of each word's first and last token."""
    terms: frozenset[str]
    """Its longer words, in lower case."""
    addressed: frozenset[str]
    """The earlier senders whom it names or replies to."""
    asks: bool
    """Whether its prose has a question mark."""


def tokenise_thread(messages: Sequence[Message], tokenizer: Tokenizer) -> list[TokenisedMessage]:
    """The messages that have words. None depends on a later one, so a growing thread keeps its tokens."""
    read = [message for message in messages if has_words(message)]
    del read[FIRST_MESSAGES:-LAST_MESSAGES]
    names: dict[str, str] = {}
    senders: dict[str | None, str] = {}
    thread = []
    for position, message in enumerate(read):
        parsed = parse(message.text)
        addressed = {*message.mentions, senders.get(message.reply_to, "")}
        passages = passages_of(parsed)
        words = list(_words(parsed, passages, names, addressed))
        by_opener = message.sender == read[0].sender
        role = "reply" if not by_opener else "author" if position else "topic"
        limit = _EARLY_TOKENS if position < _EARLY_MESSAGES else _LATE_TOKENS
        limit = _OPENING_TOKENS if by_opener and position < 2 else limit
        thread.append(
            TokenisedMessage(
                message,
                parsed,
                passages,
                *_tokens(role, words, limit, tokenizer),
                frozenset(_TERM.findall(parsed.masked[:2000].lower())),
                frozenset(addressed.intersection(senders.values()) - {message.sender}),
                any(word.in_question for word in words),
            )
        )
        senders[message.id] = message.sender
        account = message.sender[1:].partition(":")[0] if message.sender[:1] == "@" else message.sender
        names.update(dict.fromkeys(_NAME.findall(f"{account} {message.name}"[:200].lower()), message.sender))
    return thread


def _words(
    parsed: ParsedText, passages: Sequence[Span], names: Mapping[str, str], addressed: set[str]
) -> Iterator[Word]:
    """Adds the senders whom the words name to `addressed`."""
    phrase, first, after_name = 0, True, False
    for start, end, kind in parsed.parts:
        phrase += 1
        found: Iterable[re.Match[str]] = _WORD.finditer(parsed.masked, start, end)
        asks = kind is Kind.PROSE and QUESTION_MARK.search(parsed.masked, start, end) is not None
        if kind is not Kind.PROSE:
            yield Word(start, start, "{" if kind is Kind.CODE else ">", None)
            found = _words_of_block(parsed.masked, [each for each in passages if start <= each.start < end])
        for word in found:
            text = word[0].replace(HIDDEN, "")
            name = _NAME.search(text.lower())
            named = names.get(name[0]) if name and kind is Kind.PROSE else None
            if named:
                addressed.add(named)
            is_name = bool(named) and (after_name or text[0] == "@" or (first and text[-1] in ":,"))
            if is_name or SPOILER in text or URL.search(text):
                phrase += 1
                if not (is_name and after_name):
                    marker = "@" if is_name else "spoiler" if SPOILER in text else "url"
                    yield Word(*word.span(), marker + "?" * text.endswith("?"), None, in_question=asks)
            elif text:
                yield Word(*word.span(), text, phrase if kind is Kind.PROSE else None, asks)
            first, after_name = False, is_name
        if kind is not Kind.PROSE:
            yield Word(end, end, "}", None)


def _words_of_block(text: str, lines: Sequence[Span]) -> Iterator[re.Match[str]]:
    """Of pasted code or output, only the first line, the last, and the first that names an error are read."""
    errors = (line for line in lines if ERROR.search(text, line.start, line.end))
    for line in sorted({*lines[:1], *lines[-1:], *islice(errors, 1)}):
        yield from islice(_WORD.finditer(text, line.start, line.end), _LINE_WORDS)


def _tokens(
    role: str, words: list[Word], limit: int, tokenizer: Tokenizer
) -> tuple[tuple[int, ...], list[Word], list[tuple[int, int]]]:
    words = words if len(words) <= 2 * limit else words[:limit] + words[-limit:]
    encoded = tokenizer.encode([role, *(_spelling(word.text) for word in words)], is_pretokenized=True)
    ids = encoded.ids
    pieces: list[list[int]] = [[] for _ in words]
    for token, number in zip(ids, encoded.word_ids, strict=True):
        if number:
            pieces[number - 1].append(token)
    for each in pieces:
        del each[_WORD_TOKENS - 2 : -2]
    kept = list(range(len(words)))
    if sum(map(len, pieces)) > limit:
        head = _fitting(pieces, limit - limit // 4)
        del kept[head : len(kept) - _fitting(pieces[head:][::-1], limit // 4)]
    tokens, kept_words, positions = ids[:2], [], []
    for order, number in enumerate(kept):
        word = words[number]
        if order != number and word.phrase is not None:
            # No title may span the words that were left out.
            word = word._replace(phrase=-word.phrase)
        if pieces[number]:
            kept_words.append(word)
            positions.append((len(tokens), len(tokens) + len(pieces[number]) - 1))
            tokens += pieces[number]
    if not kept_words:
        # The tagger needs a word, so the role stands in for one.
        kept_words, positions = [Word(0, 0, role, None)], [(1, 1)]
    return (*tokens, ids[-1]), kept_words, positions


def _fitting(pieces: Sequence[Sequence[int]], limit: int) -> int:
    """How many of the first words fit into `limit` tokens."""
    for count, each in enumerate(pieces):
        limit -= len(each)
        if limit < 0:
            return count
    return len(pieces)


def _spelling(word: str) -> str:
    """The vocabulary lacks emoji, so they are spelt by name. Wide punctuation becomes the usual kind."""
    word = word if len(word) <= _WORD_LENGTH else word[: _WORD_LENGTH - 2] + word[-2:]
    if word.isascii():
        return word
    word = unicodedata.normalize("NFKC", word.encode(errors="replace").decode()).replace("؟", "?")
    return "".join(
        f" {unicodedata.name(each, '')} " if unicodedata.category(each) == "So" else each for each in word
    )
