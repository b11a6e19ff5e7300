"""Fits the Negotiation classifiers: logistic regressions, by liblinear."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from models.message import Move, ThreadedMessage
from models.negotiation.constraints import MOVES
from models.negotiation.context import CONTEXT, context_of
from models.negotiation.cues import ASSENTS, CUES, QUESTION_MARK, SAYS_SOLVED, ScoredText, score_spans
from models.negotiation.linear import Feature, Floats, Linear, softmax
from models.negotiation.sentences import Kind, Span, split_sentences
from models.negotiation.sequencer import Sequencer, pair_cues
from models.negotiation.wording import opens_a_question, tokens_of, wording_features
from models.research.labels.moves import MOVES_ONLY, Stretch
from models.research.two_pass import Grouper, Threads, pair_features, units_of

FOLDS = 5
WORDING_C, MOVE_C, CLUSTER_C = 0.2, 0.5, 1.0
SOFTEN = 0.75
"""Each move is fitted against the rest, and a softmax over such scores is too sure of itself."""
REQUEST_SHIFT, QUESTION_SHIFT = -0.4, 2.0
"""Added to every K2 score, and to that of a question. The classifier learns from true threads, but serves
on guessed ones, so it should trust a sentence's place a little less and its question mark more."""
FEEDBACK_SHIFT, ASSENT_SHIFT = 1.4, 1.5
"""Added to every f score, and to that of a sentence which starts with assent. Feedback is the rarest move
that matters, and an unshifted classifier finds less than half of it."""
SELF_ANSWER_SHIFT = 2.2
"""Added to the K1 score of "found it" and the like, after the speaker's own request. Such labels are few."""

ScoredTexts = dict[ThreadedMessage, ScoredText]


def regress(examples: Any, targets: Sequence[bool], strength: float) -> Floats:
    """The weights of one logistic regression. The bias is a feature like any other."""
    if len(set(targets)) < 2:
        return np.zeros(examples.shape[1], np.float32)
    model = LogisticRegression(C=strength, solver="liblinear", fit_intercept=False, random_state=0)
    weights: Floats = model.fit(examples, targets).coef_[0].astype(np.float32)
    return weights


def indicators(rows: Sequence[Sequence[Feature]], features: Sequence[Feature]) -> Any:
    """A sparse matrix of examples × features."""
    column = {feature: at for at, feature in enumerate(features)}
    columns = [sorted({column[feature] for feature in row if feature in column}) for row in rows]
    starts = np.cumsum([0, *map(len, columns)], dtype=np.int32)
    flat = np.array([at for row in columns for at in row], np.int32)
    return sparse.csr_matrix((np.ones(len(flat)), flat, starts), (len(rows), len(features)))


def coded_spans(placed: ThreadedMessage) -> list[Span]:
    """The spans as they were labelled, which need not be the ones that the splitter finds."""
    kinds = {span.start: span.kind for span in split_sentences(placed.message.text)}
    return [Span(s.start, s.end, kinds.get(s.start, Kind.PROSE)) for s in placed.sentences]


def variants(placed: ThreadedMessage) -> list[ThreadedMessage]:
    """A coded message, and a copy without question marks if its words alone show that it asks.

    People often leave the mark out, but too seldom for the labels to teach what a question looks like.
    """
    text = placed.message.text
    marked = [sentence for sentence in placed.sentences if "?" in text[sentence.start : sentence.end]]
    if marked and all(s.move is Move.K2 and opens_a_question(tokens_of(text, Span(*s[:2]))) for s in marked):
        return [placed, replace(placed, message=replace(placed.message, text=text.replace("?", " ")))]
    return [placed] if placed.sentences else []


def fit_wording(stretches: Sequence[Stretch]) -> Linear:
    rows, sentences, sequenced = [], [], []
    spread: Counter[Feature] = Counter()
    for stretch in stretches:
        messages = [variant for placed in stretch.placed for variant in variants(placed)]
        found = [
            wording_features(tokens_of(placed.message.text, span))
            for placed in messages
            for span in coded_spans(placed)
        ]
        rows += found
        sentences += [sentence for placed in messages for sentence in placed.sentences]
        sequenced += [stretch.part != MOVES_ONLY] * len(found)
        spread.update(list(dict.fromkeys(feature for row in found for feature in row)))
    # What only one stretch holds is mostly people's names and that day's topic.
    features = [feature for feature, count in spread.items() if count >= min(2, len(stretches))]
    examples = indicators(rows, features)
    columns = [regress(examples, [s.move is move for s in sentences], WORDING_C) for move in MOVES]
    known = np.flatnonzero(sequenced)
    columns.append(regress(examples[known], [sentences[at].opens for at in known], WORDING_C))
    return Linear(features, SOFTEN * np.stack(columns, 1))


def held_out_scores(stretches: Sequence[Stretch]) -> ScoredTexts:
    """Each message as read by a classifier that never saw it, so later ones learn how far to trust it."""
    scored_texts = {}
    for fold in range(min(FOLDS, len(stretches))):
        wording = fit_wording([s for at, s in enumerate(stretches) if at % FOLDS != fold] or stretches)
        for stretch in stretches[fold::FOLDS]:
            for placed in chain.from_iterable(map(variants, stretch.placed)):
                scored_texts[placed] = score_spans(wording, placed.message.text, coded_spans(placed))
    return scored_texts


def _with_earlier(
    stretches: Sequence[Stretch], by_thread: bool
) -> Iterator[tuple[ThreadedMessage, list[ThreadedMessage]]]:
    for stretch in stretches:
        earlier: dict[int, list[ThreadedMessage]] = defaultdict(list)
        for placed in stretch.placed:
            before = earlier[placed.thread if by_thread else 0]
            yield placed, before[-CONTEXT:]
            before.append(placed)


def _crossed(rows: Sequence[Sequence[Feature]], cues: NDArray[Any]) -> tuple[list[Feature], Any]:
    """Each feature times the moves' probabilities and the sign of a solution; the bias times every cue."""
    features = list(dict.fromkeys(["Bias", *(feature for row in rows for feature in row)]))
    present = indicators(rows, features)
    bias = present.multiply(np.arange(len(features)) == 0).tocsr()
    bias.eliminate_zeros()
    blocks = [
        (present if cue < len(MOVES) or cue in (SAYS_SOLVED, ASSENTS) else bias).multiply(cues[:, [cue]])
        for cue in range(cues.shape[1])
    ]
    return features, sparse.hstack(blocks, "csr")


def fit_sequencer(
    stretches: Sequence[Stretch], scored_texts: ScoredTexts, by_thread: bool, singles: Sequence[Stretch] = ()
) -> Sequencer:
    """`by_thread` says whether a message's context is its thread or the whole room.

    The last message of each of `singles` teaches the move classifier alone.
    """
    cases = [(p, context_of(p.message, earlier, inf)) for p, earlier in _with_earlier(stretches, by_thread)]
    every = cases + [(s.placed[-1], context_of(s.placed[-1].message, s.placed[:-1], inf)) for s in singles]
    # The copies go last, so that the sequence classifiers can leave them out.
    every += [(copy, context) for placed, context in every for copy in variants(placed)[1:]]
    rows = [context.features for placed, context in every for _ in placed.sentences]
    features, examples = _crossed(rows, np.concatenate([scored_texts[placed].cues for placed, _ in every]))
    moves = [sentence.move for placed, _ in every for sentence in placed.sentences]
    sentences = [sentence for placed, _ in cases for sentence in placed.sentences]
    before = [n for placed, _ in cases for n in (None, *(s.sequence for s in placed.sentences[:-1]))]
    later = [at for at, number in enumerate(before) if number is not None]
    columns = [regress(examples, [each is move for each in moves], MOVE_C) for move in MOVES]
    columns.append(regress(examples[: len(sentences)], [s.opens for s in sentences], CLUSTER_C))
    columns.append(
        regress(examples[later], [sentences[at].sequence == before[at] for at in later], CLUSTER_C)
    )
    weights = np.stack(columns, 1).reshape(CUES, len(features), -1).swapaxes(0, 1)
    requesting = weights[features.index("Bias"), :, MOVES.index(Move.K2)]
    requesting[: len(MOVES)] += REQUEST_SHIFT
    requesting[QUESTION_MARK] += QUESTION_SHIFT
    feedback = weights[features.index("Bias"), :, MOVES.index(Move.FEEDBACK)]
    feedback[: len(MOVES)] += FEEDBACK_SHIFT
    feedback[ASSENTS] += ASSENT_SHIFT
    if (own_request := ("Previous", True, Move.K2)) in features:
        weights[features.index(own_request), SAYS_SOLVED, MOVES.index(Move.K1)] += SELF_ANSWER_SHIFT
    sentence = Linear(features, weights)

    pair_rows, cues, joined = [], [], []
    for placed, context in cases:
        scored, current = scored_texts[placed], None
        scores = scored.cues.dot(sentence.total(context.features)).tolist()
        width = len(context.pairs) // max(1, len(context.sequences))
        for coded, cue in zip(placed.sentences, pair_cues([softmax(*s[:4]) for s in scores]), strict=True):
            for at, number in enumerate(context.sequences):
                if number != current:
                    pair_rows.append(context.pairs[at * width : (at + 1) * width])
                    cues.append(cue)
                    joined.append(number == coded.sequence)
            current = coded.sequence
    features, examples = _crossed(pair_rows, np.array(cues))
    pair = Linear(features, regress(examples, joined, CLUSTER_C).reshape(-1, len(features)).T)
    return Sequencer(sentence, pair, 1.0, inf)


def fit_grouper(rooms: Sequence[Sequence[ThreadedMessage]]) -> Grouper:
    """From true threads, but sequences as the first pass finds them, with its mistakes."""
    rows, opens, pairs, joins = [], [], [], []
    for room in rooms:
        threads = Threads()
        for unit in units_of(room):
            true = unit.placed[0].thread
            rows.append(unit.opening_features())
            opens.append(true not in threads.latest)
            for number, thread in threads.latest.items():
                pairs.append([*pair_features(unit, thread).values()])
                joins.append(number == true)
            threads.add(true, unit)
    counts = Counter(feature for row in rows for feature in dict.fromkeys(row))
    features = [feature for feature, count in counts.items() if count >= 5]
    opening = Linear(features, regress(indicators(rows, features), opens, WORDING_C)[:, None])
    return Grouper(opening, regress(np.array(pairs), joins, CLUSTER_C), 1.0, inf)
