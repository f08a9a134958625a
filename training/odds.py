"""Fits what the range coder expects: the influence of levels on each other, and first counts."""

import numpy as np

from pcaimage.codec.planes import model as layout
from pcaimage.codec.planes import shapes
from pcaimage.codec.planes.model import EXPECTED_BITS, ROWS, SYMBOLS
from pcaimage.codec.planes.rangecoder import INCREMENT
from pcaimage.codec.planes.shapes import CLASSES, INFLUENCE_START, TERMS

SHARED_EVIDENCE = 60.0  # how firmly a class is held to the weights of its whole shape
MOST_BLOCKS = 40_000


def store_counts(model: np.ndarray, symbols: np.ndarray) -> None:
    """Start each row at its observed odds, held as firmly as they agree between pictures."""
    firmness = np.full((ROWS, 1), 24.0)
    firmness[: layout.SPLIT_ROWS] = 200
    firmness[layout.COUNT_ROWS : layout.COPY_COUNT_ROWS] = 80
    symbols = symbols + 1
    # Pictures come in every orientation; left alone, a chance lead of one halving would grow.
    halvings = symbols[layout.SPLIT_ROWS : layout.COUNT_ROWS, shapes.ROWS : shapes.COLUMNS + 1]
    halvings[:] = halvings.mean(axis=1, keepdims=True)
    symbols[layout.STEP_ROWS : layout.GAIN_ROWS] = 0.55 ** np.abs(
        np.subtract.outer(*[np.arange(SYMBOLS)] * 2)
    )
    odds = symbols / symbols.sum(axis=1, keepdims=True) * firmness * INCREMENT
    model["counts"][0] = np.cumsum(np.maximum(np.rint(odds), 1), axis=1)


def plain_influence(terms: int) -> np.ndarray:
    """A running average of the levels so far; the last two rows are the constant and neighbours."""
    distance = np.subtract.outer(np.arange(terms), np.arange(terms))
    reach = 2 + np.arange(terms) / 5
    weights = (distance > 0) * np.exp(-np.abs(distance) / reach) / reach * (1 + 1.5 / reach)
    return np.vstack([weights * 0.8, np.full(terms, 0.15), np.full(terms, 0.05)])


def _fit_influence(samples: np.ndarray, prior: np.ndarray, evidence: float) -> np.ndarray:
    """Non-negative weights whose sums are the means of geometric distributions of the levels."""
    samples = samples[samples["count"] > 1][:MOST_BLOCKS]
    sizes = samples["sizes"].astype(np.float32)
    inputs = np.column_stack([sizes, np.ones(len(sizes)), samples["activity"] / 256])
    inputs = inputs.astype(np.float32)
    coded = np.arange(sizes.shape[1]) < samples["count"][:, None] - 1
    weights = prior = prior.astype(np.float32)
    for _ in range(25):
        means = inputs @ weights + np.float32(1e-3)
        trust = coded / (1 + means)
        seen, expected = inputs.T @ (trust * sizes / means), inputs.T @ trust
        weights = (weights * seen + evidence * prior) / (expected + evidence)
    return weights


def store_influence(model: np.ndarray, shape: int, samples: np.ndarray | None) -> None:
    weights = [plain_influence(TERMS[shape])] * CLASSES[shape]
    if samples is not None:
        shared = _fit_influence(samples, weights[0], SHARED_EVIDENCE)
        members = (samples[samples["label"] == label] for label in range(CLASSES[shape]))
        weights = [_fit_influence(blocks, shared, SHARED_EVIDENCE) for blocks in members]
    roots = np.rint(np.sqrt(np.array(weights) * 2**EXPECTED_BITS)).clip(0, 127)
    model["influence"][0, slice(*INFLUENCE_START[shape : shape + 2])] = roots.ravel()
