"""What the network knows of a thread besides its tokens: who speaks when, and which words recur."""

import re
from collections import Counter
from collections.abc import Sequence
from math import log1p
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.negotiation.sentences import Kind
from models.sentence_encoder import Floats
from models.summary.tokens import TokenisedMessage, Word

TITLE_MESSAGES = 4
"""A title comes from this many first messages."""
MAX_TITLE_WORDS = 12
_MAX_CANDIDATE_WORDS = 160
_QUICK, _LATE = 120, 3600
"""Seconds after the message before."""
_TERM = re.compile(r"\w+")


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


def title_words(thread: Sequence[TokenisedMessage]) -> TitleWords:
    opener = thread[0].message.sender
    by_opener = Counter(term for each in thread if each.message.sender == opener for term in each.terms)
    by_others = Counter(term for each in thread if each.message.sender != opener for term in each.terms)
    words: list[Word] = []
    messages, tokens, rows, spans = [], [], [], []
    seen: set[str] = set()
    offset = 0
    for position, each in enumerate(thread[:TITLE_MESSAGES]):
        phrase_start = len(words)
        for number, word in enumerate(each.words[: _MAX_CANDIDATE_WORDS - len(words)]):
            starts = not number or each.words[number - 1].phrase != word.phrase
            ends = number + 1 == len(each.words) or each.words[number + 1].phrase != word.phrase
            phrase_start = len(words) if starts else phrase_start
            if word.phrase is not None:
                earliest = max(phrase_start, len(words) + 1 - MAX_TITLE_WORDS)
                spans += [(first, len(words)) for first in range(earliest, len(words) + 1)]
            term = max(_TERM.findall(word.text.lower()), key=len, default="")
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
                "said_before": term in seen,
                "openers_uses": log1p(min(by_opener[term], 6)),
                "others_uses": log1p(min(by_others[term], 6)),
            }
            seen.add(term)
            words.append(word)
            messages.append(position)
            tokens.append([offset + token for token in each.word_tokens[number]])
            rows.append(list(row.values()))
        offset += len(each.tokens)
    return TitleWords(
        words,
        np.array(messages, np.int64),
        np.array(tokens, np.int64).reshape(-1, 2),
        np.array(rows, np.float32),
        np.array(spans, np.int64).reshape(-1, 2),
    )
