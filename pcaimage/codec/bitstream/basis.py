"""A page's own PCA as the file holds it: a rounded mean and rounded components."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcaimage.codec.bitstream import packing, wire
from pcaimage.codec.bitstream.wire import Reader, require
from pcaimage.codec.mixing import mix, mix_colours

WEIGHT_BITS = 26
MEAN_BITS = 4
SCORE_RANGE_BITS = 24  # what the plane coder takes
MOST_SCORE_BITS = 16
# Rounding a component harms all samples at once, so it is rounded like one more sample would be.
ROUNDING_IN_STEPS = 1.5
# Past these rounding errors, summed over a component, rounded bases lose their rank or stop
# decorrelating. A complete basis pays nothing else for rounding, as its inverse is exact.
COARSEST_ROUNDING, COMPLETE_ROUNDING = 0.35, 0.02
SMALL_BASIS = 4  # components. A larger one may be a good part of its file, so it can be coarser


def score_bits_for(span: int, length: int) -> int:
    """The most fractional bits that scores can have, for samples whose values span so far."""
    largest = 1.2 * max(span, 1) * math.sqrt(length)
    return min(math.floor(SCORE_RANGE_BITS - math.log2(largest)), MOST_SCORE_BITS)


@dataclass(frozen=True)
class Basis:
    """Row 0 is the mean in units, the rest are components: `numbers << shifts`, in fixed point."""

    numbers: np.ndarray  # (1 + k, length), int32
    shifts: np.ndarray  # (1 + k,)
    score_bits: int

    @classmethod
    def rounded(
        cls, mean: np.ndarray, components: np.ndarray, norms: np.ndarray, step: float, bits: int
    ) -> "Basis":
        """Round as coarsely as scores coded at `step` deserve; a step of 0 keeps all precision.

        `norms` has the root sum of squares of each row's scores, the mean's being all 1.
        """
        k, length = components.shape
        quanta = ROUNDING_IN_STEPS * step / np.maximum(norms, 1e-9)
        if k == length and step:
            complete = COMPLETE_ROUNDING / math.sqrt(length)
            quanta = np.maximum(quanta, complete) if k > SMALL_BASIS else np.full(1 + k, complete)
            quanta[0] = step / 4
        quanta[1:] = np.minimum(quanta[1:], COARSEST_ROUNDING / math.sqrt(length))
        quanta[0] = min(quanta[0], 2.0 ** (SCORE_RANGE_BITS - 8 - bits) / math.sqrt(length))
        scales = 2.0 ** np.array([MEAN_BITS] + [WEIGHT_BITS] * k)
        shifts = np.rint(np.log2(np.maximum(quanta * scales, 1))).astype(np.int32)
        numbers = np.rint(np.vstack([mean, components]) * (scales / 2.0**shifts)[:, None])
        return cls(numbers.astype(np.int32), shifts, bits)

    @property
    def k(self) -> int:
        return len(self.numbers) - 1

    def to_scores(self, samples: np.ndarray) -> np.ndarray:
        """Least-squares scores, (k, n), of samples in units, (length, n)."""
        limit = 2**SCORE_RANGE_BITS
        return mix(*self._inverse, samples, WEIGHT_BITS - self.score_bits, (-limit, limit))

    def to_samples(self, scores: np.ndarray, bounds: tuple[int, int]) -> np.ndarray:
        """Samples, (length, n), from the leading rows of scores."""
        return mix(*self._forward(len(scores)), scores, WEIGHT_BITS + self.score_bits, bounds)

    def to_colours(self, planes: np.ndarray, bounds: tuple[int, int]) -> np.ndarray:
        """The same for the commonest case: three planes to 8-bit pixels, (H, W, 3)."""
        return mix_colours(*self._forward(3), planes, WEIGHT_BITS + self.score_bits, bounds)

    def _forward(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        mean = self._rows[0].astype(np.int64) << (WEIGHT_BITS + self.score_bits - MEAN_BITS)
        return self._rows[1 : 1 + k].T, mean

    @cached_property
    def _rows(self) -> np.ndarray:
        return self.numbers << self.shifts[:, None]

    @cached_property
    def _inverse(self) -> tuple[np.ndarray, np.ndarray]:
        """Rounded components are not orthonormal, so their transpose would lose precision."""
        components = self._rows[1:] * 2.0**-WEIGHT_BITS
        inverse = np.linalg.solve(components @ components.T, components)
        weights = np.rint(inverse * 2**WEIGHT_BITS).astype(np.int32)
        return weights, -(weights @ self._rows[0].astype(np.int64) >> MEAN_BITS)

    def to_bytes(self, channels: int) -> bytes:
        rows = np.concatenate([self.shifts, self.numbers.ravel()])
        return wire.numbers(wire.signed(self.score_bits)) + packing.pack(rows, (0, 1, channels))

    @classmethod
    def read(cls, reader: Reader, k: int, length: int) -> "Basis":
        score_bits = reader.signed(MOST_SCORE_BITS)
        rows = packing.unpack(reader.rest(), ((1 + k) * (1 + length),), np.dtype(np.int32))
        shifts, numbers = rows[: 1 + k], rows[1 + k :].reshape(1 + k, length)
        require(0 <= shifts.min() <= shifts.max() < 31, "the basis is out of range")
        return cls(numbers, shifts, score_bits)
