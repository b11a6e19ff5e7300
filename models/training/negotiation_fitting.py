"""Fits the Negotiation classifiers: logistic regressions, by liblinear."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from models.message import Move, ThreadedMessage
from models.negotiation.coded import Stretch
from models.negotiation.constraints import MOVES
from models.negotiation.context import CONTEXT, survey
from models.negotiation.grouper import Grouper, Threads, pair_features, units_of
from models.negotiation.linear import Feature, Floats, Linear, softmax
from models.negotiation.reading import CUES, QUESTION_MARK, SAYS_SOLVED, Reading, read_spans
from models.negotiation.sentences import Kind, Span, split_sentences
from models.negotiation.sequencer import Sequencer, pair_cues
from models.negotiation.wording import tokens_of, wording_features

FOLDS = 5
WORDING_C, MOVE_C, CLUSTER_C = 0.2, 0.5, 1.0
SOFTEN = 0.75
"""Each move is fitted against the rest, and a softmax over such scores is too sure of itself."""
REQUEST_SHIFT, QUESTION_SHIFT = -0.4, 2.0
"""Added to every K2 score, and to that of a question. The classifier learns from true threads, but serves
on guessed ones, so it should trust a sentence's place a little less and its question mark more."""

Readings = dict[ThreadedMessage, Reading]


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


def fit_wording(stretches: Sequence[Stretch]) -> Linear:
    rows, sentences = [], []
    spread: Counter[Feature] = Counter()
    for stretch in stretches:
        found = [
            wording_features(tokens_of(placed.message.text, span))
            for placed in stretch.placed
            for span in coded_spans(placed)
        ]
        rows += found
        sentences += [sentence for placed in stretch.placed for sentence in placed.sentences]
        spread.update(list(dict.fromkeys(feature for row in found for feature in row)))
    # What only one stretch holds is mostly people's names and that day's topic.
    features = [feature for feature, count in spread.items() if count >= min(2, len(stretches))]
    examples = indicators(rows, features)
    targets = [[s.move is move for s in sentences] for move in MOVES] + [[s.opens for s in sentences]]
    return Linear(features, SOFTEN * np.stack([regress(examples, t, WORDING_C) for t in targets], 1))


def held_out_readings(stretches: Sequence[Stretch]) -> Readings:
    """Each message as read by a classifier that never saw it, so later ones learn how far to trust it."""
    readings = {}
    for fold in range(min(FOLDS, len(stretches))):
        wording = fit_wording([s for at, s in enumerate(stretches) if at % FOLDS != fold] or stretches)
        for stretch in stretches[fold::FOLDS]:
            for placed in stretch.placed:
                readings[placed] = read_spans(wording, placed.message.text, coded_spans(placed))
    return readings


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
        (present if cue < len(MOVES) or cue == SAYS_SOLVED else bias).multiply(cues[:, [cue]])
        for cue in range(cues.shape[1])
    ]
    return features, sparse.hstack(blocks, "csr")


def fit_sequencer(stretches: Sequence[Stretch], readings: Readings, by_thread: bool) -> Sequencer:
    """`by_thread` says whether a message's context is its thread or the whole room."""
    cases = [(p, survey(p.message, earlier, inf)) for p, earlier in _with_earlier(stretches, by_thread)]
    rows = [context.features for placed, context in cases for _ in placed.sentences]
    features, examples = _crossed(rows, np.concatenate([readings[placed].cues for placed, _ in cases]))
    sentences = [sentence for placed, _ in cases for sentence in placed.sentences]
    before = [n for placed, _ in cases for n in (None, *(s.sequence for s in placed.sentences[:-1]))]
    later = [at for at, number in enumerate(before) if number is not None]
    columns = [regress(examples, [s.move is move for s in sentences], MOVE_C) for move in MOVES]
    columns.append(regress(examples, [s.opens for s in sentences], CLUSTER_C))
    columns.append(
        regress(examples[later], [sentences[at].sequence == before[at] for at in later], CLUSTER_C)
    )
    weights = np.stack(columns, 1).reshape(CUES, len(features), -1).swapaxes(0, 1)
    requesting = weights[features.index("Bias"), :, MOVES.index(Move.K2)]
    requesting[: len(MOVES)] += REQUEST_SHIFT
    requesting[QUESTION_MARK] += QUESTION_SHIFT
    sentence = Linear(features, weights)

    pair_rows, cues, joined = [], [], []
    for placed, context in cases:
        reading, current = readings[placed], None
        scores = reading.cues.dot(sentence.total(context.features)).tolist()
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
