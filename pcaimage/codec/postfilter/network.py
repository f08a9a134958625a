"""Four 3x3 convolutions, two rows at a time so that they stay in cache.

They use Winograd's F(2x2, 3x3): 16 products for 2x2 outputs in place of 36. With 13-bit values
and doubled weight transforms it is exact, and gives 4 times the plain sum.
"""

from typing import Any

import numpy as np

from pcaimage.codec.postfilter.features import (
    INPUTS,
    LAYERS,
    MARGIN,
    PLANES,
    STEPS,
    VALUE_BITS,
    VALUE_LIMIT,
)
from pcaimage.compiled.jit import kernel, routine
from pcaimage.compiled.records import record_type
from pcaimage.compiled.scalars import i32
from pcaimage.compiled.simd import (
    LANES,
    convert,
    load,
    maximum,
    minimum,
    pair_products,
    splat,
    store,
)

CHANNELS = 32
WEIGHT_BITS = 11
STRENGTH_BITS = 4
RUN = 8  # groups of 2x2 quads that are computed together
WEIGHT_TRANSFORM = np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]])

# As stored: [output][kernel row][kernel column][input], with zeros where a layer has fewer.
NETWORK = record_type(
    ("weights", "<i2", (LAYERS, CHANNELS, 3, 3, CHANNELS)), ("bias", "<i4", (LAYERS, CHANNELS))
)
# As used: [16 outputs][product][pair of inputs][output][input of the pair].
TRANSFORMED = record_type(
    ("weights", "i2", (LAYERS, 16 * CHANNELS * CHANNELS)), ("bias", "i4", (LAYERS, CHANNELS))
)
SCRATCH = record_type(("spread", "i2", 16 * RUN * CHANNELS), ("products", "i4", 16 * RUN * LANES))


@routine(inline=True)
def _spread(a: Any, b: Any, c: Any, d: Any) -> Any:
    return a - c, b + c, c - b, b - d


@routine(inline=True)
def _spread_row(row: np.ndarray, at: int, depth: int) -> Any:
    left, right = load(row, at), load(row, at + 3 * depth)
    return _spread(left, load(row, at + depth), load(row, at + 2 * depth), right)


@routine(inline=True)
def _store_column(spread: np.ndarray, at: int, values: Any) -> None:
    for row in range(4):
        store(spread, at + 4 * row * RUN * CHANNELS, values[row])


@routine(inline=True)
def _spread_inputs(rows: Any, first: int, depth: int, spread: np.ndarray) -> None:
    """Transform the 4x4 inputs of each group in a run, into [product][group][input]."""
    for group in range(RUN):
        for channel in range(0, depth, LANES):
            at = (first + 2 * group) * depth + channel
            a, b = _spread_row(rows[0], at, depth), _spread_row(rows[1], at, depth)
            c, d = _spread_row(rows[2], at, depth), _spread_row(rows[3], at, depth)
            at, column = group * CHANNELS + channel, RUN * CHANNELS
            _store_column(spread, at, _spread(a[0], b[0], c[0], d[0]))
            _store_column(spread, at + column, _spread(a[1], b[1], c[1], d[1]))
            _store_column(spread, at + 2 * column, _spread(a[2], b[2], c[2], d[2]))
            _store_column(spread, at + 3 * column, _spread(a[3], b[3], c[3], d[3]))


@routine(inline=True)
def _add_products(sums: Any, weights: np.ndarray, at: int, spread: np.ndarray, index: int) -> Any:
    """One more pair of inputs for each of four groups."""
    return (
        sums[0] + pair_products(weights, at, spread, index),
        sums[1] + pair_products(weights, at, spread, index + CHANNELS),
        sums[2] + pair_products(weights, at, spread, index + 2 * CHANNELS),
        sums[3] + pair_products(weights, at, spread, index + 3 * CHANNELS),
    )


@routine(inline=True)
def _multiply(weights: np.ndarray, at: int, depth: int, scratch: Any) -> None:
    zero = splat(i32(0))
    for product in range(16):
        left = right = (zero, zero, zero, zero)
        start = product * RUN * CHANNELS
        for index in range(start, start + depth, 2):
            left = _add_products(left, weights, at, scratch.spread, index)
            right = _add_products(right, weights, at, scratch.spread, index + 4 * CHANNELS)
            at += 2 * LANES
        for group, sums in enumerate(left + right):
            store(scratch.products, (group * 16 + product) * LANES, sums)


@routine(inline=True)
def _gather(a: Any, b: Any, c: Any, d: Any) -> Any:
    return a + b + c, b - c - d


@routine(inline=True)
def _gather_row(products: np.ndarray, at: int) -> Any:
    left, right = load(products, at), load(products, at + 3 * LANES)
    return _gather(left, load(products, at + LANES), load(products, at + 2 * LANES), right)


@routine(inline=True)
def _activate(sums: Any, bias: Any, floor: int) -> Any:
    values = (sums + (bias << 2)) >> (WEIGHT_BITS + 2)
    return convert(minimum(maximum(values, floor), VALUE_LIMIT), np.int16)


@routine(inline=True)
def _convolve(network: Any, layer: int, rows: Any, outputs: Any, quads: int, scratch: Any) -> None:
    """Two rows of a layer's outputs, from four of its inputs."""
    depth, last = CHANNELS if layer else INPUTS, layer == LAYERS - 1
    floor, products = -VALUE_LIMIT if last else 0, scratch.products
    for first in range(0, quads, 2 * RUN):
        _spread_inputs(rows, first, depth, scratch.spread)
        for channel in range(0, LANES if last else CHANNELS, LANES):
            _multiply(network.weights[layer], channel * 16 * depth, depth, scratch)
            bias = load(network.bias[layer], channel)
            for group in range(RUN):
                at = group * 16 * LANES
                a, b = _gather_row(products, at), _gather_row(products, at + 4 * LANES)
                c, d = _gather_row(products, at + 8 * LANES), _gather_row(products, at + 12 * LANES)
                left, right = _gather(a[0], b[0], c[0], d[0]), _gather(a[1], b[1], c[1], d[1])
                at = (first + 2 * group) * CHANNELS + channel
                for row in range(2):
                    store(outputs[row], at, _activate(left[row], bias, floor))
                    store(outputs[row], at + CHANNELS, _activate(right[row], bias, floor))


@routine(inline=True)
def _correct(
    errors: np.ndarray, row: int, notes: np.ndarray, strength: int, planes: np.ndarray
) -> None:
    """Add one row of quads' predicted errors to the planes."""
    y, bits = MARGIN + 2 * row, VALUE_BITS + STRENGTH_BITS
    for plane in range(PLANES):
        upper, lower = planes[plane, y, MARGIN:], planes[plane, y + 1, MARGIN:]
        steps = notes[y >> 2, MARGIN // 4 :]
        for quad in range((planes.shape[2] - 2 * MARGIN) // 2):
            scale, error = (
                steps[quad >> 1, STEPS + min(plane, 1)] * strength,
                errors[quad, 4 * plane :],
            )
            for side in range(2):
                upper[2 * quad + side] += (error[side] * scale + (1 << (bits - 1))) >> bits
                lower[2 * quad + side] += (error[2 + side] * scale + (1 << (bits - 1))) >> bits


@kernel()
def run_network(
    networks: np.ndarray,
    scratches: np.ndarray,
    features: np.ndarray,
    rings: np.ndarray,
    notes: np.ndarray,
    strength: int,
    planes: np.ndarray,
) -> None:
    """Correct the planes within their margin. `rings` holds each layer's last four rows."""
    across = (planes.shape[2] - 2 * MARGIN) // 2
    for newest in range(0, len(features) - 2, 2):
        for layer in range(min(LAYERS, newest // 2 + 1)):
            y = newest - 2 * layer
            source, mask = (rings[layer - 1], 3) if layer else (features, -1)
            rows = (
                source[y & mask],
                source[(y + 1) & mask],
                source[(y + 2) & mask],
                source[(y + 3) & mask],
            )
            outputs = rings[layer, y & 3], rings[layer, (y + 1) & 3]
            quads = across + 2 * (LAYERS - 1 - layer)
            _convolve(networks[0], layer, rows, outputs, quads, scratches[0])
        y = newest - 2 * (LAYERS - 1)
        for row in range(max(y, 0), y + 2):
            _correct(rings[LAYERS - 1, row & 3], row, notes, strength, planes)
