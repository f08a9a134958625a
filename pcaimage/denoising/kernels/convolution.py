"""One layer of the small network that polishes an estimate."""

from typing import Any, NamedTuple

import numpy as np

from pcaimage.compiled.jit import kernel, routine
from pcaimage.compiled.simd import LANES, load, maximum, store

CHANNELS = 2 * LANES
RUN = 6  # pixels computed at once: their sums and the weights fit the registers


class Layer(NamedTuple):
    weights: Any  # (3, 3, CHANNELS in, CHANNELS out)
    bias: Any
    spacing: int  # between the taps
    adds: bool  # whether the result is added to the output, or replaces it after a ReLU


@routine(inline=True)
def _add_scaled(sums: Any, weights: Any, source: Any, at: int) -> Any:
    value = source.flat[np.uintp(at)]
    return sums[0] + weights[0] * value, sums[1] + weights[1] * value


@kernel()
def convolve(source: Any, layer: Layer, margin: int, out: Any) -> None:
    """A 3 x 3 convolution of (H, W, CHANNELS) within its margin, whose width is whole RUNs."""
    height, width, _ = source.shape
    for y in range(margin, height - margin):
        for x in range(margin, width - margin, RUN):
            s0 = s1 = s2 = s3 = s4 = s5 = (load(layer.bias, 0), load(layer.bias, LANES))
            for tap in range(9):
                row, column = y + (tap // 3 - 1) * layer.spacing, x + (tap % 3 - 1) * layer.spacing
                for channel in range(CHANNELS):
                    first = (tap * CHANNELS + channel) * CHANNELS
                    weights = load(layer.weights, first), load(layer.weights, first + LANES)
                    at = (row * width + column) * CHANNELS + channel
                    s0 = _add_scaled(s0, weights, source, at)
                    s1 = _add_scaled(s1, weights, source, at + CHANNELS)
                    s2 = _add_scaled(s2, weights, source, at + 2 * CHANNELS)
                    s3 = _add_scaled(s3, weights, source, at + 3 * CHANNELS)
                    s4 = _add_scaled(s4, weights, source, at + 4 * CHANNELS)
                    s5 = _add_scaled(s5, weights, source, at + 5 * CHANNELS)
            at = (y * width + x) * CHANNELS
            for sums in (s0, s1, s2, s3, s4, s5):
                for half in sums:
                    store(out, at, load(out, at) + half if layer.adds else maximum(half, 0))
                    at += LANES
