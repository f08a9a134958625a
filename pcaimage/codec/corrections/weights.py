"""The stored weights of a tile's predictors: fitted by least squares, and rounded."""

from typing import NamedTuple

import numpy as np

from pcaimage.codec.bitstream import packing, wire
from pcaimage.codec.bitstream.wire import Reader, require
from pcaimage.codec.corrections.kernels.state import PAD, WEIGHT_BITS
from pcaimage.codec.corrections.taps import NORTH, SHARED, Grid

FINER_BITS = 4  # for taps that stand alone, whose values are large
MOST_BITS = WEIGHT_BITS - FINER_BITS
LARGEST_WEIGHT = 2**24
RUNS = (1, 4, 16, 4096)
SAMPLED_SHARE = 1 / 6
FEWEST_SAMPLES, MOST_SAMPLES = 800, 16_000  # of one band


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
        members = (sets == np.arange(sets.max() + 1)[:, None]).astype(np.float64)
        sums = (members @ products.reshape(grid.bands, -1)).reshape(-1, *products.shape[1:])
        cost, bits, numbers = _solve(sums, members @ counts, share, grid.anchors < 0)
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
    count = min(int(np.clip(inside * SAMPLED_SHARE, FEWEST_SAMPLES, MOST_SAMPLES)), inside)
    picks = (np.arange(count) + np.arange(count) ** 2 * 0.618034 % 1) * (inside / count)
    y, x = np.divmod(picks.astype(int), grid.width - left)
    y, x = y + top, x + left
    places, padded = (y + PAD) * grid.stride + x + PAD, grid.padded(planes)
    taps = len(grid.anchors)
    products, counts = np.empty((grid.bands, taps + 1, taps + 1)), np.full(grid.bands, count * 1.0)
    change = np.eye(taps + 1) - (np.append(grid.anchors, -1)[:, None] == np.arange(taps + 1))
    for band in range(grid.bands):
        offsets = np.append(grid.offsets[band], (SHARED + band) * grid.plane_size)
        rows = planes.take(offsets[:, None] + places)
        # Busy places would outweigh calm ones, though each costs its own bits.
        roughness = np.abs(rows[[0, 1, 4, 5, 6, 7, 8, -1]] - rows[NORTH]).sum(axis=0, dtype=float)
        emphasis = 1 / (roughness + 0.5 * roughness.mean() + step)
        emphasis[roughness == 0] = 0
        if skipped is not None:
            emphasis[skipped[band, y, x]] = 0
        counts[band] = np.count_nonzero(emphasis)
        weighted = rows * emphasis
        products[band] = weighted @ weighted.T
        # What the decoder knows of a band is off by up to half a step.
        if step > 1:
            noise = min(step**2 / 12, np.var(rows[-1] - rows[NORTH]) / 2) * (emphasis @ emphasis)
            known = np.arange(taps - 9 * grid.has_base)
            products[band, known, known] += noise
        grid.add_to_mean(planes, band)
    padded[:SHARED] = 0
    return change @ products @ change.T, counts, count / (grid.height * grid.width)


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
