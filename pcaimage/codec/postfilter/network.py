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
    read_features,
    transposed_pairs,
)
from pcaimage.compiled.jit import kernel, routine
from pcaimage.compiled.records import record_type
from pcaimage.compiled.scalars import i32, i64
from pcaimage.compiled.simd import (
    LANES,
    NATIVE_LANES,
    convert,
    load,
    maximum,
    minimum,
    pair_products,
    prefetch,
    splat,
    store,
    vector_makers,
)

CHANNELS = 32
WEIGHT_BITS = 11
STRENGTH_BITS = 4
RUN = 8  # groups of 2x2 quads that are computed together
# The sums that stay in registers: 32 outputs of 8 groups where those are wide, else 16 of 4.
IS_WIDE = NATIVE_LANES == LANES
GROUPS_AT_ONCE = RUN if IS_WIDE else 4
AHEAD = 16  # rows of samples between those that are corrected and those to be read next
WEIGHT_TRANSFORM = np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]])

# As stored: [output][kernel row][kernel column][input], with zeros where a layer has fewer.
NETWORK = record_type(
    ("weights", "<i2", (LAYERS, CHANNELS, 3, 3, CHANNELS)), ("bias", "<i4", (LAYERS, CHANNELS))
)
# As used: [16 outputs][product][pair of inputs][output][input of the pair].
TRANSFORMED = record_type(
    ("weights", "i2", (LAYERS, 16 * CHANNELS * CHANNELS)),
    ("bias", "i4", (LAYERS, CHANNELS)),
    ("inputs", "i8", LAYERS),  # those with any weight, which come first; an even number
)
PRODUCTS = 16 * RUN * LANES
SCRATCH = record_type(("spread", "i2", 16 * RUN * CHANNELS), ("products", "i4", 2 * PRODUCTS))

_load_register, _ = vector_makers(2 * NATIVE_LANES)


@routine(inline=True)
def _spread(a: Any, b: Any, c: Any, d: Any) -> Any:
    return a - c, b + c, c - b, b - d


@routine(inline=True)
def _spread_row(row: np.ndarray, at: int, depth: int) -> Any:
    a, b = _load_register(row, at), _load_register(row, at + depth)
    return _spread(a, b, _load_register(row, at + 2 * depth), _load_register(row, at + 3 * depth))


@routine(inline=True)
def _store_column(spread: np.ndarray, at: int, values: Any) -> None:
    for row in range(4):
        store(spread, at + 4 * row * RUN * CHANNELS, values[row])


@routine(inline=True)
def _spread_inputs(rows: Any, first: int, depth: int, spread: np.ndarray) -> None:
    """Transform the 4x4 inputs of each group in a run, into [product][group][input]."""
    for group in range(RUN):
        for channel in range(0, depth, 2 * NATIVE_LANES):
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
def _store_sums(products: np.ndarray, at: int, sums: Any) -> None:
    for group in range(4):
        store(products, at + group * 16 * LANES, sums[group])


@routine(inline=True)
def _multiply(weights: np.ndarray, first: int, inputs: int, twice: bool, scratch: Any) -> None:
    """The products of the 16 outputs from `first` on, or of twice as many."""
    zero, spread, products = splat(i32(0)), scratch.spread, scratch.products
    half, later = 16 * inputs * LANES, 4 * CHANNELS
    for product in range(16):
        for group in range(0, RUN, GROUPS_AT_ONCE):
            a = b = c = d = (zero, zero, zero, zero)
            at, start = (first * 16 + product * LANES) * inputs, (product * RUN + group) * CHANNELS
            for pair in range(inputs >> 1):
                weight, index = at + 2 * LANES * pair, start + 2 * pair
                a = _add_products(a, weights, weight, spread, index)
                if IS_WIDE:
                    b = _add_products(b, weights, weight, spread, index + later)
                if twice:
                    c = _add_products(c, weights, weight + half, spread, index)
                    d = _add_products(d, weights, weight + half, spread, index + later)
            at = (first * RUN + group * LANES) * 16 + product * LANES
            _store_sums(products, at, a)
            if IS_WIDE:
                _store_sums(products, at + PRODUCTS // 2, b)
            if twice:
                _store_sums(products, at + PRODUCTS, c)
                _store_sums(products, at + 3 * PRODUCTS // 2, d)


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
        weights, inputs, twice = network.weights[layer], network.inputs[layer], IS_WIDE and not last
        if twice:
            _multiply(weights, i64(0), inputs, twice, scratch)
        for channel in range(0, LANES if last else CHANNELS, LANES):
            if not twice:
                _multiply(weights, channel, inputs, twice, scratch)
            bias = load(network.bias[layer], channel)
            for group in range(RUN):
                at = (channel * RUN + group * LANES) * 16
                a, b = _gather_row(products, at), _gather_row(products, at + 4 * LANES)
                c, d = _gather_row(products, at + 8 * LANES), _gather_row(products, at + 12 * LANES)
                left, right = _gather(a[0], b[0], c[0], d[0]), _gather(a[1], b[1], c[1], d[1])
                at = (first + 2 * group) * CHANNELS + channel
                for row in range(2):
                    store(outputs[row], at, _activate(left[row], bias, floor))
                    store(outputs[row], at + CHANNELS, _activate(right[row], bias, floor))


@routine(inline=True)
def _four_quads(errors: np.ndarray, at: int) -> Any:
    a, b = load(errors, at), load(errors, at + CHANNELS)
    return a, b, load(errors, at + 2 * CHANNELS), load(errors, at + 3 * CHANNELS)


@routine(inline=True)
def _correct(
    errors: np.ndarray,
    row: int,
    notes: np.ndarray,
    strength: int,
    planes: np.ndarray,
) -> None:
    """Add one row of quads' predicted errors to the planes."""
    y, bits = MARGIN + 2 * row, VALUE_BITS + STRENGTH_BITS
    for x in range(
        MARGIN, planes.shape[2] - MARGIN, LANES
    ):  # within one area, so with the same steps
        at = (x - MARGIN) // 2 * CHANNELS
        quads = _four_quads(errors, at) + _four_quads(errors, at + 4 * CHANNELS)
        lines = transposed_pairs(quads)
        for line in range(2 * PLANES):
            error = convert(lines[line], np.int32)
            scale = notes[y >> 2, x >> 2, STEPS + (line >= 2)] * strength
            # In two parts, the product needs no more than 32 bits.
            fraction = (error * (scale & (1 << bits) - 1) + (1 << (bits - 1))) >> bits
            plane, lower = line >> 1, line & 1
            samples = load(planes[plane, y + lower], x) + error * (scale >> bits) + fraction
            prefetch(planes[plane, y + lower], x + AHEAD * planes.shape[2])
            store(planes[plane, y + lower], x, samples)


@kernel()
def run_network(
    networks: np.ndarray,
    scratches: np.ndarray,
    work: Any,
    features: np.ndarray,
    rings: np.ndarray,
    notes: np.ndarray,
    strength: int,
    planes: np.ndarray,
) -> None:
    """Correct what lies within the planes' margin, well behind the rows that are being read.

    `features` holds the last four rows of inputs, and `rings` those of each layer's outputs.
    """
    down, across = (planes.shape[1] - 2 * MARGIN) // 2, (planes.shape[2] - 2 * MARGIN) // 2
    for newest in range(-2, down + 2 * LAYERS - 2, 2):
        for row in range(newest + 2, newest + 4):
            read_features(planes, notes, row, work, features[row & 3])
        for layer in range(min(LAYERS, newest // 2 + 1)):
            y, source = newest - 2 * layer, rings[layer - 1] if layer else features
            rows = source[y & 3], source[(y + 1) & 3], source[(y + 2) & 3], source[(y + 3) & 3]
            outputs = rings[layer, y & 3], rings[layer, (y + 1) & 3]
            quads = across + 2 * (LAYERS - 1 - layer)
            _convolve(networks[0], layer, rows, outputs, quads, scratches[0])
        y = newest - 2 * (LAYERS - 1)
        for row in range(max(y, 0), y + 2):
            _correct(rings[LAYERS - 1, row & 3], row, notes, strength, planes)
