"""What the network knows of a thread besides its tokens: who speaks when, and which words recur."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from math import log1p
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.negotiation.sentences import Kind, Span
from models.sentence_encoder import Floats
from models.summary.markup import ISSUE, QUESTION_MARK
from models.summary.tokens import ERROR, TokenisedMessage, Word

TITLE_MESSAGES = 4
"""A title comes from this many first messages."""
MAX_TITLE_WORDS = 12
_MAX_CANDIDATE_WORDS = 160
_QUICK, _LATE = 120, 3600
"""Seconds after the message before."""
_STEM = re.compile(r"([^\W_]{1,5})[^\W_]*")


class TitleWords(NamedTuple):
    """The words of the first messages, in order."""

    words: list[Word]
    messages: NDArray[np.int64]
    """The position in the thread of each word's message."""
    tokens: NDArray[np.int64]
    """Each word's first and last token, counted through the thread."""
    features: Floats
    spans: NDArray[np.int64]
    """The first and last word of each possible title."""


class Passages(NamedTuple):
    """All passages of a thread, in order."""

    spans: list[Span]
    messages: NDArray[np.int64]
    """The position in the thread of each passage's message."""
    tokens: NDArray[np.int64]
    """Where its tokens start and end, counted through the thread. One that was not read has none."""
    features: Floats


def message_features(thread: Sequence[TokenisedMessage]) -> Floats:
    """A row for each message. The opener is the sender of the first one."""
    senders = [each.message.sender for each in thread]
    opener, counts = senders[0], Counter(senders)
    lengths = [len(each.parsed.masked) for each in thread]
    longest_reply = max((n for n, who in zip(lengths, senders, strict=True) if who != opener), default=0)
    seen: set[str] = set()
    rows = []
    for position, each in enumerate(thread):
        sender, before, after = senders[position], senders[:position], senders[position + 1 :]
        later = thread[position + 1 : position + 9]
        by_opener = [other for other in later if other.message.sender == opener]
        by_others = [other for other in later if other.message.sender not in (opener, sender)]
        new = each.terms - seen
        seen |= each.terms
        gap = each.message.time - thread[position - 1].message.time if position else _QUICK
        kinds = {part.kind for part in each.parsed.parts}
        row = {
            "by_opener": sender == opener,
            "first": not before,
            "last": not after,
            "messages_before": log1p(min(len(before), 20)) / 2,
            "messages_after": log1p(min(len(after), 20)) / 2,
            "senders": log1p(min(len(counts), 8)) / 2,
            "follows_own": before[-1:] == [sender],
            "followed_by_own": after[:1] == [sender],
            "follows_opener": before[-1:] == [opener],
            "followed_by_opener": after[:1] == [opener],
            "opener_returns": opener in after,
            "senders_first": sender not in before,
            "senders_last": sender not in after,
            "senders_share": counts[sender] / len(thread),
            "first_reply": sender != opener and set(before) == {opener},
            "no_reply_yet": set(before) <= {opener},
            "length": log1p(min(lengths[position], 2000)) / 2 - 2,
            "share_of_longest_reply": lengths[position] / longest_reply if sender != opener else 0,
            "code": Kind.CODE in kinds,
            "inline_code": "`" in each.parsed.masked,
            "quotation": Kind.QUOTE in kinds,
            "link": bool(each.parsed.links),
            "asks": each.asks,
            "ends_asking": each.words[-1].in_question,
            "addresses_opener": opener in each.addressed,
            "addresses_another": bool(each.addressed - {opener}),
            "addressed_by_opener": any(sender in other.addressed for other in by_opener),
            "opening_terms": log1p(len(each.terms & thread[0].terms)) / 2 if position else 0,
            "new_terms": log1p(len(new)) / 3,
            "repeated_by_opener": log1p(sum(len(new & other.terms) for other in by_opener)) / 2,
            "repeated_by_others": log1p(sum(len(new & other.terms) for other in by_others)) / 2,
            "quick": gap < _QUICK,
            "late": gap > _LATE,
        }
        rows.append(list(row.values()))
    return np.array(rows, np.float32)


def pair_features(thread: Sequence[TokenisedMessage]) -> Floats:
    """How the message of each column relates to that of each row. These steer the network's attention."""
    senders = [each.message.sender for each in thread]
    same_sender = np.array([[one == other for other in senders] for one in senders])
    addresses = np.array([[sender in each.addressed for sender in senders] for each in thread])
    positions = np.arange(len(thread))
    distance = positions - positions[:, None]
    later_by_opener = same_sender[0] & (distance > 0)
    features = {
        "itself": distance == 0,
        "previous": distance == -1,
        "next": distance == 1,
        "later": distance > 0,
        "distance": np.log1p(abs(distance)),
        "first": positions == 0,
        "same_sender": same_sender,
        "by_opener": same_sender[0],
        "later_by_opener": later_by_opener,
        "openers_next": later_by_opener & (later_by_opener.cumsum(1) == 1),
        "addressed": addresses,
        "addressing": addresses.T,
        "shared_terms": np.log1p([[len(one.terms & other.terms) for other in thread] for one in thread]) / 2,
    }
    return np.stack(np.broadcast_arrays(*features.values()), -1).astype(np.float32)


def title_words(thread: Sequence[TokenisedMessage], first_messages: int = TITLE_MESSAGES) -> TitleWords:
    opening, *replies = thread
    in_prose: Counter[str] = Counter()
    in_code: Counter[str] = Counter()
    for start, end, kind in opening.parsed.parts:
        (in_code if kind is Kind.CODE else in_prose).update(_stems(opening.parsed.masked[start:end]))
    by_opener: Counter[str] = Counter()
    by_others: Counter[str] = Counter()
    first_reply: set[str] = set()
    for each in replies:
        stems, own = set(_stems(each.parsed.masked[:2000])), each.message.sender == opening.message.sender
        (by_opener if own else by_others).update(stems)
        first_reply = first_reply if own else first_reply or stems
    words: list[Word] = []
    messages, tokens, rows, spans = [], [], [], []
    seen: set[str] = set()
    offset = sentences = 0
    for position, each in enumerate(thread[:first_messages]):
        phrase_start = len(words)
        for number, word in enumerate(each.words[: _MAX_CANDIDATE_WORDS - len(words)]):
            starts = not number or each.words[number - 1].phrase != word.phrase
            ends = number + 1 == len(each.words) or each.words[number + 1].phrase != word.phrase
            phrase_start = len(words) if starts else phrase_start
            if word.phrase is not None:
                earliest = max(phrase_start, len(words) + 1 - MAX_TITLE_WORDS)
                spans += [(first, len(words)) for first in range(earliest, len(words) + 1)]
            stem = max(_stems(word.text), key=len, default="")
            first_token, last_token = each.word_tokens[number]
            sentences += starts
            row = {
                "marker": word.phrase is None,
                "starts_sentence": starts,
                "ends_sentence": ends,
                "in_question": word.in_question,
                "capitalised": word.text[0].isupper(),
                "inner_capital": word.text[1:] != word.text[1:].lower(),
                "inline_code": "`" in word.text,
                "only_letters": word.text.isalpha(),
                "ends_clause": word.text[-1] in ",;:，；：",
                "words_before": log1p(len(words)) / 3,
                "said_before": stem in seen,
                "sentences_before": log1p(sentences),
                "tokens": log1p(last_token - first_token),
                # The vocabulary is sorted by frequency.
                "rarity": log1p(max(each.tokens[first_token : last_token + 1])) - 8,
                "messages": log1p(min(len(thread), 20)) / 2,
                "uses_in_opening": log1p(min(in_prose[stem], 8)),
                "uses_in_opening_code": log1p(min(in_code[stem], 8)),
                "in_first_reply": stem in first_reply,
                "share_of_replies": by_others[stem] / len(thread),
                "openers_uses": log1p(min(by_opener[stem], 6)),
                "others_uses": log1p(min(by_others[stem], 6)),
            }
            seen.add(stem)
            words.append(word)
            messages.append(position)
            tokens.append([offset + first_token, offset + last_token])
            rows.append(list(row.values()))
        offset += len(each.tokens)
    return TitleWords(
        words,
        np.array(messages, np.int64),
        np.array(tokens, np.int64).reshape(-1, 2),
        np.array(rows, np.float32),
        np.array(spans, np.int64).reshape(-1, 2),
    )


def thread_passages(thread: Sequence[TokenisedMessage]) -> Passages:
    opener = thread[0].message.sender
    stems = [set(_stems(each.parsed.masked[:2000])) for each in thread]
    spans, messages, tokens, rows = [], [], [], []
    seen: set[str] = set()
    offset = 0
    for position, each in enumerate(thread):
        own: set[str] = set()
        others: set[str] = set()
        for later, used in zip(thread[position + 1 : position + 9], stems[position + 1 :], strict=False):
            (own if later.message.sender == opener else others).update(used)
        starts = [word.start for word in each.words]
        texts = [each.parsed.plain(start, end) for start, end, _ in each.passages]
        in_sentences = {at for part in each.parsed.parts for at in part[:2]}
        for number, (span, text) in enumerate(zip(each.passages, texts, strict=True)):
            read = each.word_tokens[bisect_left(starts, span.start) : bisect_left(starts, span.end)]
            terms = {stem for stem in _stems(text) if len(stem) > 3}
            new = terms - seen
            seen |= terms
            row = {
                "code": span.kind is Kind.CODE,
                "quotation": span.kind is Kind.QUOTE,
                "read": bool(read),
                "first": not number,
                "last": number + 1 == len(texts),
                "passages_before": log1p(number) / 2,
                "passages_after": log1p(len(texts) - number - 1) / 2,
                "starts_part": span.start in in_sentences,
                "ends_part": span.end in in_sentences,
                "length": log1p(len(text)) - 4,
                "letters": sum(map(str.isalpha, text)) / max(len(text), 1),
                "indented": each.parsed.masked[span.start - 2 : span.start] in ("  ", "\n\t"),
                "asks": QUESTION_MARK.search(text) is not None,
                "introduces": text.endswith(":"),
                "introduced": number > 0 and texts[number - 1].endswith(":"),
                "inline_code": "`" in text,
                "link": any(span.start <= link.position + 1 < span.end + 1 for link in each.parsed.links),
                "issue": ISSUE.search(each.message.text, span.start, span.end) is not None,
                "error": ERROR.search(text) is not None,
                "by_opener": each.message.sender == opener,
                "opening_terms": log1p(len(terms & stems[0])) / 2 if position else 0,
                "new_terms": log1p(len(new)) / 2,
                "share_of_new_terms": len(new) / (len(terms) + 1),
                "repeated_by_opener": log1p(len(new & own)),
                "repeated_by_others": log1p(len(new & others)),
                "share_repeated": len(terms & others) / (len(terms) + 1),
            }
            spans.append(span)
            messages.append(position)
            tokens.append([offset + read[0][0], offset + read[-1][1] + 1] if read else [0, 0])
            rows.append(list(row.values()))
        offset += len(each.tokens)
    return Passages(
        spans, np.array(messages, np.int64), np.array(tokens, np.int64), np.array(rows, np.float32)
    )


def _stems(text: str) -> list[str]:
    """The first five letters of each word."""
    return _STEM.findall(text.lower())
