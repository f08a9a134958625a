"""Fits each shape's classes by hard EM: a prediction, and the PCA of what it misses."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2

from pcaimage.codec.planes import shapes
from pcaimage.codec.planes.choice import rough_cost
from pcaimage.codec.planes.model import BASIS_BITS, DCT_BITS, PREDICTION_BITS, interleave
from pcaimage.codec.planes.shapes import CLASSES, FIRST_DIRECT, HEIGHT, TERMS, WIDTH
from pcaimage.codec.planes.writer import PRICE
from training.samples import context_in_steps, uncached_kernel

AXIS_FAVOUR = 0.3  # smaller keeps more DCT terms along the axes, where straight edges lie
ENERGY_FLOOR = 0.15  # per term, in squared steps: fainter blocks count for less than equal
BORROWED = 0.5  # blocks per term that each class borrows from the statistics of all
RIDGE = 2e-3
BATCH = 512


class Classes(NamedTuple):
    predictions: np.ndarray  # (classes, terms, context)
    bases: np.ndarray  # (classes, components, terms)


def dct(side: int) -> np.ndarray:
    waves = np.cos(np.pi * np.arange(side)[:, None] * (np.arange(side) + 0.5) / side)
    return waves / np.linalg.norm(waves, axis=1, keepdims=True)


def _lowest_terms(shape: int) -> tuple[np.ndarray, np.ndarray]:
    down, across = np.indices((HEIGHT[shape], WIDTH[shape])).reshape(2, -1)
    spread = (down / HEIGHT[shape] + AXIS_FAVOUR) * (across / WIDTH[shape] + AXIS_FAVOUR)
    order = np.argsort(spread, kind="stable")[: TERMS[shape]]
    return down[order], across[order]


def _lowest_waves(shape: int) -> np.ndarray:
    down, across = _lowest_terms(shape)
    return dct(HEIGHT[shape])[down, :, None] * dct(WIDTH[shape])[across, None, :]


def store_plain_dct(model: np.ndarray) -> None:
    """Start a model off: every class predicts nothing and has the DCT as its basis."""
    for number, side in enumerate((16, 32)):
        model["dct"][0, number, :side, :side] = np.rint(dct(side) * 2**DCT_BITS)
    for shape, terms in enumerate(TERMS):
        basis = _lowest_waves(shape).reshape(terms, -1)
        if shape < FIRST_DIRECT:
            down, across = _lowest_terms(shape)
            model["terms"][0, shape, :terms], basis = 32 * down + across, np.eye(terms)
        nothing = np.zeros((CLASSES[shape], terms, shapes.PADDED_CONTEXT[shape]))
        store(model, shape, Classes(nothing, np.tile(basis, (CLASSES[shape], 1, 1))))


def store(model: np.ndarray, shape: int, classes: Classes) -> None:
    predictions = np.rint(classes.predictions * 2**PREDICTION_BITS).clip(-32767, 32767)
    span = slice(*shapes.PREDICTION_START[shape : shape + 2])
    model["prediction"][0, span] = interleave(predictions)
    span = slice(*shapes.BASIS_START[shape : shape + 2])
    model["basis"][0, span] = np.rint(classes.bases * 2**BASIS_BITS).ravel()


def joined(samples: np.ndarray) -> np.ndarray:
    return np.hstack([samples["terms"], context_in_steps(samples)], dtype=np.float32)


@uncached_kernel
def _cost_scores(scores: np.ndarray, costs: np.ndarray) -> None:
    for n in range(len(scores)):
        for label in range(scores.shape[1]):
            costs[n, label] = rough_cost(scores[n, label], scores.shape[2])


def rough_costs(classes: Classes, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each block's cost in each class, and its residual energy in the cheapest."""
    count, terms, _ = classes.bases.shape
    to_scores = np.concatenate([classes.bases, -classes.bases @ classes.predictions], axis=2)
    to_scores = np.ascontiguousarray(to_scores.reshape(count * terms, -1).T, np.float32)
    costs, energies = np.empty((len(blocks), count), np.float32), np.empty(len(blocks), np.float32)
    for at in range(0, len(blocks), BATCH):
        batch = slice(at, at + BATCH)
        scores = (blocks[batch] @ to_scores).reshape(-1, count, terms)
        _cost_scores(scores, costs[batch])
        best = scores[np.arange(len(scores)), costs[batch].argmin(axis=1)]
        energies[batch] = np.square(best).sum(axis=1)
    return costs, energies


def _fit(shape: int, blocks: np.ndarray, labels: np.ndarray, energies: np.ndarray) -> Classes:
    """Class 0 is fitted to all blocks: it serves copies, and the ranker starts from it."""
    terms = TERMS[shape]
    weights = (energies / terms + ENERGY_FLOOR) ** -0.5
    members = (blocks[labels == n] * weights[labels == n, None] for n in range(CLASSES[shape]))
    moments = np.array([rows.T @ rows for rows in members], np.float64)
    moments[0] = moments.sum(axis=0)
    moments += moments[0] * (BORROWED * terms / len(blocks))
    own, cross, context = moments[:, :terms, :terms], moments[:, terms:], moments[:, terms:, terms:]
    ridge = RIDGE * np.trace(own, axis1=1, axis2=2)[:, None, None] / terms
    cross = cross[:, :, :terms]
    predictions = np.linalg.solve(context + ridge * np.eye(context.shape[1]), cross).mT
    _, vectors = np.linalg.eigh(own - predictions @ cross)
    return Classes(predictions, vectors.mT[:, ::-1])


def _first_labels(shape: int, terms: np.ndarray) -> np.ndarray:
    """Group blocks by the direction, fineness and position of their detail."""
    if shape < FIRST_DIRECT:
        terms = terms @ _lowest_waves(shape).reshape(TERMS[shape], -1).astype(np.float32)
    pixels = terms.reshape(-1, HEIGHT[shape], WIDTH[shape])
    down, across = np.array(np.gradient(pixels, axis=(1, 2)))
    detail = down**2 + across**2 + 1e-4
    y, x = np.indices(pixels.shape[1:]) / np.array(pixels.shape[1:])[:, None, None] - 0.5
    moments = (down**2 - across**2, 2 * down * across, 2 * x * detail, 2 * y * detail)
    features = [moment.mean(axis=(1, 2)) / detail.mean(axis=(1, 2)) for moment in moments]
    features.append(0.2 * np.log(detail.mean(axis=(1, 2)) / (pixels.var(axis=(1, 2)) + 1e-4)))
    return 1 + kmeans2(np.stack(features, 1), CLASSES[shape] - 1, minit="++", seed=0)[1]


def fit_classes(shape: int, samples: np.ndarray, start: Classes | None, rounds: int) -> Classes:
    """Early rounds, which move the classes most, use only part of the samples."""
    blocks, classes = joined(samples), start
    if classes is None:
        some = samples["terms"][: len(samples) // 4]
        energies = np.sum(some**2, axis=1)
        classes = _fit(shape, blocks[: len(some)], _first_labels(shape, some), energies)
    class_costs = np.zeros(CLASSES[shape], np.float32)
    for share in np.geomspace(0.25 if start is None else 0.6, 1.2, rounds):
        used = np.roll(blocks, int(share * 1e6), axis=0)[: int(share * len(blocks))]
        costs, energies = rough_costs(classes, used)
        labels = np.argmin(costs + class_costs, axis=1)
        # Half the true price: enough to favour common classes, too little to starve the others.
        class_costs = -PRICE / 2 * np.log2(np.bincount(labels, minlength=CLASSES[shape]) + 100)
        classes = _fit(shape, used, labels, energies)
    print(f"  shape {shape}: {len(blocks):,} blocks, cost {costs.min(axis=1).mean():.3f}")
    return classes
