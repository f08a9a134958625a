"""Runs the real encoder over examples and records blocks as it sees them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pcaimage.codec.planes import prior
from pcaimage.codec.planes.coder import Tools
from pcaimage.codec.planes.context import read_context
from pcaimage.codec.planes.model import CLASS_HINTS, CONTEXT_BITS, LEVEL_HINTS, projections_of
from pcaimage.codec.planes.scores import read_terms
from pcaimage.codec.planes.search import Effort
from pcaimage.codec.planes.shapes import CELL, HEIGHT, PADDED_CONTEXT, SHAPES, TERMS, WIDTH
from pcaimage.codec.planes.state import BLOCK, THIS_PLANE
from pcaimage.codec.planes.writer import TileWriter
from pcaimage.compiled.jit import kernel
from training.pictures import SIDE, Example

EFFORT = Effort(tried=4, quantised=3, margin=1, passes=0, split_floor=1, halving=2.5, matches=4)
LOG_AREA = np.log2(np.append(WIDTH * HEIGHT, 1))
# Small blocks are plentiful, so only these shares of each shape's are kept.
KEPT_SHARE = np.array([1, 0.8, 0.8, 0.8, 0.25, 0.25, 0.25, 0.04, 0.04, 0.03])
CHOSEN_SHARE = np.array([0.3, 1, 1, 0.5, 1, 1, 0.3, 0.25, 0.25, 0.1])
LATER_PLANE_SHARE = 0.3  # most of their blocks are nearly empty and teach little
# These call the codec's routines, which the cache of a kernel in this folder would not watch.
uncached_kernel = kernel(cached=False)


class Harvest(NamedTuple):
    blocks: list[np.ndarray]  # by shape
    symbols: np.ndarray  # how often each adaptive symbol came
    size: int  # of all the streams


def context_in_steps(samples: np.ndarray) -> np.ndarray:
    return samples["context"] * (samples["contrast"][:, None] * 2.0**-CONTEXT_BITS)


@uncached_kernel
def _describe(
    coders: np.ndarray,
    models: np.ndarray,
    searches: np.ndarray,
    blocks: np.ndarray,
    terms: np.ndarray,
    contexts: np.ndarray,
    contrasts: np.ndarray,
    hints: np.ndarray,
    activities: np.ndarray,
) -> None:
    coder, model, search = coders[0], models[0], searches[0]
    for n in range(len(blocks)):
        read_context(coder, blocks[n])
        read_terms(coder, model, search, blocks[n])
        prior.read_hints(coder, model, blocks[n])
        prior.read_contrast(coder)
        for term in range(terms.shape[1]):
            terms[n, term] = search.terms[term]
        for place in range(contexts.shape[1]):
            contexts[n, place] = coder.context[place]
        for hint in range(hints.shape[1]):
            hints[n, hint] = coder.hints[hint]
        contrasts[n] = coder.scale / coder.step
        activities[n] = prior.neighbour_activity(coder, blocks[n])


def _samples(writer: TileWriter, blocks: np.ndarray, shape: int) -> np.ndarray:
    described = [
        ("terms", "f4", TERMS[shape]),  # in steps
        ("context", "i2", PADDED_CONTEXT[shape]),
        ("contrast", "f4"),  # the context's scale, in steps
        ("hints", "i2", CLASS_HINTS + LEVEL_HINTS),
        ("activity", "i4"),
    ]
    chosen = [("label", "i2"), ("count", "i2"), ("sizes", "i2", TERMS[shape])]
    samples = np.zeros(len(blocks), described + chosen)
    columns = [np.ascontiguousarray(samples[name]) for name, *_ in described]
    _describe(writer.record, writer.model, writer.searches, blocks, *columns)
    for (name, *_), column in zip(described, columns, strict=True):
        samples[name] = column
    samples["label"], samples["count"] = blocks["label"], blocks["count"]
    sizes = np.abs(blocks["levels"][:, : TERMS[shape]]).clip(0, prior.LARGEST_INFLUENCE)
    samples["sizes"] = sizes * (np.arange(TERMS[shape]) < blocks["count"][:, None])
    return samples


def _plausible(writer: TileWriter, shape: int, rng: np.random.Generator) -> np.ndarray:
    """Blocks of this shape wherever the encoder chose about that size, and not to copy."""
    cells = writer.cells[THIS_PLANE].reshape(-1, writer.state["cell_stride"])[1:, 1:]
    sizes = np.where((cells["dx"] != 0) | (cells["dy"] != 0), np.nan, LOG_AREA[cells["shape"]])
    down, across = HEIGHT[shape] // CELL, WIDTH[shape] // CELL
    chosen = sizes.reshape(len(sizes) // down, down, -1, across).mean(axis=(1, 3))
    share = KEPT_SHARE[shape] * (LATER_PLANE_SHARE if writer.state["plane_number"] else 1)
    near = np.abs(chosen - LOG_AREA[shape]) <= 1.3
    rows, columns = np.nonzero(near & (rng.random(near.shape) < share))
    blocks = np.zeros(len(rows), BLOCK)
    blocks["x"], blocks["y"], blocks["shape"] = columns * WIDTH[shape], rows * HEIGHT[shape], shape
    blocks["guidance"] = cells["guidance"][rows * down, columns * across]
    return blocks[(blocks["x"] < writer.shape[1]) & (blocks["y"] < writer.shape[0])]


def with_projections(model: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    model = model.view()
    model.flags.writeable = False  # as the shipped one is, so that its compiled kernels serve
    return model, projections_of(model)


def harvest(model: np.ndarray, examples: Iterable[Example], only_chosen: bool) -> Harvest:
    """Encode the examples; keep the blocks that were chosen, and maybe some that nearly were."""
    rng, trained = np.random.default_rng(0), with_projections(model)
    found: list[list[np.ndarray]] = [[] for _ in range(SHAPES)]
    before = np.diff(model["counts"][0], prepend=0)
    symbols, size = np.zeros(before.shape), 0
    log = np.zeros((SIDE // CELL) ** 2, BLOCK)
    for planes, step, drawn, guided in examples:
        tools = Tools(guided=guided, copies=drawn, varies=False)
        writer = TileWriter(planes.shape[1:], tools, EFFORT, trained)
        writer.log = log
        for plane in planes:
            writer.write(plane, step)
            chosen = log[: writer.logged]
            chosen = chosen[(chosen["dx"] == 0) & (chosen["dy"] == 0)]
            for shape, samples in enumerate(found):
                blocks = chosen[chosen["shape"] == shape]
                if not only_chosen:
                    some = blocks[rng.random(len(blocks)) < CHOSEN_SHARE[shape]]
                    blocks = np.concatenate([some, _plausible(writer, shape, rng)], dtype=BLOCK)
                samples.append(_samples(writer, blocks, shape))
        after = np.diff(writer.state["counts"], prepend=0)
        halved = (after < before).any(axis=1, keepdims=True)
        symbols += np.where(halved, after, after - before)
        size += len(writer.finish())
    blocks = [rng.permutation(np.concatenate(found.pop(0))) for _ in range(SHAPES)]
    return Harvest(blocks, symbols, size)
