"""The stored weights of a tile's predictors: fitted by least squares, and rounded."""

from typing import NamedTuple

import numpy as np

from pcaimage.codec.bitstream import packing, wire
from pcaimage.codec.bitstream.wire import Reader, require
from pcaimage.codec.corrections.kernels.sampling import gather_rows
from pcaimage.codec.corrections.kernels.state import PAD, WEIGHT_BITS
from pcaimage.codec.corrections.taps import SHARED, ZEROS, Grid
from pcaimage.codec.sampling import scattered

FINER_BITS = 4  # for taps that stand alone, whose values are large
MOST_BITS = WEIGHT_BITS - FINER_BITS
LARGEST_WEIGHT = 2**24
# The noise of a tap in the decoder: a share of the squared step, or of its own change if less.
NOISE_OF_STEP, NOISE_OF_CHANGE = 0.04, 0.15
RUNS = (1, 4, 16, 4096)
SAMPLED_SHARE = 1 / 6
FEWEST_SAMPLES, MOST_SAMPLES = 2000, 16_000  # of one band


class Weights(NamedTuple):
    run: int
    bits: np.ndarray  # (sets,): the fractional bits of each set
    numbers: np.ndarray  # (sets, taps)

    def to_bytes(self) -> bytes:
        table = np.vstack([self.bits, self.numbers.T]).astype(np.int32)
        return wire.numbers(self.run) + wire.sized(packing.pack(table, (0, 1)))

    @classmethod
    def read(cls, reader: Reader, grid: Grid) -> "Weights":
        run = reader.number(1, RUNS[-1])
        shape = 1 + len(grid.anchors), int(grid.sets(run).max()) + 1
        table = packing.unpack(reader.sized(), shape, np.dtype(np.int32)).astype(np.int64)
        require(0 <= table[0].min() <= table[0].max() <= MOST_BITS, "a weight is out of range")
        return cls(run, table[0], table[1:].T)

    def of_taps(self, grid: Grid) -> np.ndarray:
        """(bands, taps), as weights of the samples themselves."""
        anchors = grid.anchors
        measured = self.numbers << (WEIGHT_BITS - self.bits[:, None] - FINER_BITS * (anchors < 0))
        weights = measured - measured @ (anchors[:, None] == np.arange(len(anchors)))
        return weights.clip(-LARGEST_WEIGHT, LARGEST_WEIGHT)[grid.sets(self.run)]


def fit(grid: Grid, planes: np.ndarray, skipped: np.ndarray | None, step: int) -> Weights:
    """The weights, and their sharing, that promise the fewest bytes for the wanted values."""
    products, counts, share = _products(grid, planes, skipped, step)
    frames, options = grid.bands // grid.period, []
    for run in [
        run for before, run in zip((0, *RUNS), RUNS, strict=False) if before < max(frames - 1, 1)
    ]:
        sets = grid.sets(run)
        sums = np.zeros((sets.max() + 1, *products.shape[1:]))
        for band, own in enumerate(sets):
            sums[own] += products[band]
        cost, bits, numbers = _solve(sums, np.bincount(sets, counts), share, grid.anchors < 0)
        measured = numbers * 2.0 ** -(bits[:, None] + FINER_BITS * (grid.anchors < 0))
        rows = np.append(measured, -np.ones((len(measured), 1)), axis=1)[sets]
        squares = ((rows[:, None] @ products)[:, 0] * rows).sum(axis=1)
        cost += counts @ np.log2(np.maximum(squares, 1e-9)) / 2 / share
        options.append((cost, Weights(run, bits, numbers)))
    return min(options, key=lambda option: option[0])[1]


def _products(
    grid: Grid, planes: np.ndarray, skipped: np.ndarray | None, step: int
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each band's products of taps and value over some samples, their counts, and their share."""
    top, left = min(grid.height - 1, 1), min(grid.width - 1, 1)  # borders are not yet known
    inside = (grid.height - top) * (grid.width - left)
    # Under a bound the taps are noisy, and finer weights would gain little.
    fewest = FEWEST_SAMPLES if step == 1 else FEWEST_SAMPLES // 3
    wanted = inside * SAMPLED_SHARE / (1 if step == 1 else 2)
    count = min(int(np.clip(wanted, fewest, MOST_SAMPLES)), inside)
    y, x = np.divmod(scattered(count, inside), grid.width - left)
    y, x = y + top, x + left
    places, taps = (y + PAD) * grid.stride + x + PAD, len(grid.anchors)
    counted = np.ones((grid.bands, count), bool) if skipped is None else ~skipped[:, y, x]
    offsets = np.column_stack([grid.offsets, (SHARED + np.arange(grid.bands)) * grid.plane_size])
    anchors = np.where(
        np.append(grid.anchors, -1) < 0, ZEROS, offsets[:, np.append(grid.anchors, 0)]
    )
    anchors, counted = np.ascontiguousarray(anchors), np.ascontiguousarray(counted)
    products, rows = np.empty((grid.bands, taps + 1, taps + 1)), np.empty((taps + 1, count))
    emphasis = np.empty((grid.bands, count))
    for band in range(grid.bands):
        gather_rows(
            planes, offsets[band], anchors[band], places, counted[band], step, emphasis[band], rows
        )
        np.matmul(rows, rows.T, out=products[band])
        grid.add_to_mean(planes, band)
    grid.padded(planes)[:SHARED] = 0
    if step > 1:  # the decoder knows each tap only to within half a step
        change = np.eye(taps) - (grid.anchors[:, None] == np.arange(taps))
        change = change[:, : taps - 9 * grid.has_base]
        noise = np.minimum(
            step**2 * NOISE_OF_STEP * (emphasis**2).sum(axis=1), products[:, 0, 0] * NOISE_OF_CHANGE
        )
        products[:, :-1, :-1] += noise[:, None, None] * (change @ change.T)
    return products, np.count_nonzero(emphasis, axis=1), count / (grid.height * grid.width)


def _solve(
    products: np.ndarray, counts: np.ndarray, share: float, alone: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The bits that the weights will cost, each set's precision, and the rounded weights."""
    taps = len(alone)
    order = np.append(np.argsort(~alone, kind="stable"), taps)
    products = products[:, order[:, None], order]
    diagonal = np.einsum("sii->si", products)
    diagonal += 1e-9 * diagonal.max(axis=1, keepdims=True) + 1e-12
    diagonal[:, :-1] += 30 * np.linalg.cholesky(products)[:, -1, -1:] ** 2 / (counts[:, None] + 1)
    factor = np.linalg.cholesky(products).transpose(0, 2, 1)
    pivots = np.einsum("sii->si", factor)
    finer = 2.0 ** (-FINER_BITS * alone[order[:-1]])
    harm = np.mean((pivots[:, :-1] * finer) ** 2, axis=1) / pivots[:, -1] ** 2
    bits = (
        np.rint(np.log2(harm * (counts / share + 1) / 16) / 2).clip(2, MOST_BITS).astype(np.int64)
    )
    quanta, weights = finer * 2.0 ** -bits[:, None], np.zeros((len(products), taps))
    # Each weight makes up for the rounding of those after it.
    for tap in range(taps - 1, -1, -1):
        rest = factor[:, tap, -1] - (factor[:, tap, tap + 1 : -1] * weights[:, tap + 1 :]).sum(1)
        ideal = (rest / pivots[:, tap]).clip(-8, 8)
        weights[:, tap] = np.rint(ideal / quanta[:, tap]) * quanta[:, tap]
    numbers = np.empty(weights.shape, np.int64)
    numbers[:, order[:-1]] = np.rint(weights / quanta)
    # Weights that are fitted to a sample do better on it than on the rest.
    flattery = 1.2 * numbers.size * (1 - share) / share
    return float((2 + 1.5 * np.log2(1 + np.abs(numbers))).sum() + flattery), bits, numbers
