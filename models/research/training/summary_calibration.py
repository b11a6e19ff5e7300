"""Calibrates the exported summary networks on threads of rooms that they were not trained on."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import logsumexp

from models.research.labels.summaries import LabelledThread, Labels
from models.research.progress import Track
from models.summary.calibration import Calibration
from models.summary.decoding import decode
from models.summary.network import CALIBRATION_FILE, Reading, SummaryNetwork
from models.summary.tokens import tokenise_thread
from models.summary.values import Category

Scored = Sequence[tuple[Reading, Labels]]
Doubles = NDArray[np.float64]


def calibrate(folder: Path, threads: Sequence[LabelledThread], track: Track) -> None:
    """By maximum likelihood, with a unit Gaussian prior around the uncalibrated values."""
    network = SummaryNetwork(folder)
    scored = [
        (network.read(read), thread.labellings[0])
        for thread in track(threads, "Calibrating summaries")
        if (read := tokenise_thread(thread.messages, network.encoder.tokenizer))
    ]
    _fit_confidence(scored, _fit_categories(scored)).save(folder / CALIBRATION_FILE)


def _fit_categories(scored: Scored) -> Calibration:
    logits = np.array([reading.scores.categories for reading, _ in scored], np.float64)
    right = np.array([[labels.fits(each) for each in Category] for _, labels in scored])

    def loss(change: Doubles) -> float:
        scaled = (1 + change[0]) * logits + change[1:]
        return float((logsumexp(scaled, 1) - logsumexp(scaled, 1, right)).sum() + change @ change / 2)

    scale, *offsets = minimize(loss, np.zeros(1 + len(Category))).x.round(3).tolist()
    return Calibration(round(1 + scale, 3), offsets)


def _fit_confidence(scored: Scored, calibration: Calibration) -> Calibration:
    rows, signs = [], []
    for reading, labels in scored:
        analysis, evidence = decode(reading, calibration)
        if evidence:
            rows.append([1, *evidence])
            signs.append(1 if analysis.answers[0][0] in labels.answer else -1)
    start = np.array([calibration.answer_offset, *calibration.answer_weights])
    margins = np.reshape(rows, (-1, len(start))) * np.reshape(signs, (-1, 1))

    def loss(weights: Doubles) -> float:
        return float(np.logaddexp(0, -margins @ weights).sum() + ((weights - start) ** 2).sum() / 2)

    offset, *weights = minimize(loss, start).x.round(3).tolist()
    return replace(calibration, answer_weights=weights, answer_offset=offset)
