"""Four 3x3 convolutions at half resolution, row by row so that they stay in cache."""

from typing import Any

import numpy as np

from pcaimage.compiled.jit import kernel, routine
from pcaimage.compiled.records import record_type
from pcaimage.compiled.scalars import i64
from pcaimage.compiled.simd import (
    LANES,
    convert,
    load,
    maximum,
    minimum,
    pair_products,
    shuffler,
    splat,
    store,
    where_less,
)

PLANES = 3
INPUTS = 16  # four samples of each plane, then four notes
CHANNELS = 32
LAYERS = 4
MARGIN = 12  # samples: a cell for each layer and one for the local mean, rounded up to 4
RUN = 8  # cells that are computed together
VALUE_BITS, WEIGHT_BITS = 8, 11
INPUT_LIMIT = 32 << VALUE_BITS
FULL_STRENGTH = 16
NOTES = ("first step", "later step", "block width", "block height", "activity", "later activity")
LANE_NUMBERS = np.arange(LANES, dtype=np.int32)
_swap_neighbours, _swap_pairs = (shuffler((LANE_NUMBERS ^ bit).tolist()) for bit in (1, 2))

# Weights are stored as [16 outputs][row][pair of inputs][output][input of the pair].
NETWORK = record_type(
    ("weights", "<i2", (LAYERS, CHANNELS * 9 * CHANNELS)), ("bias", "<i4", (LAYERS, CHANNELS))
)


@routine(inline=True)
def _edge(position: int, side: int) -> int:
    """1 for the cell that starts a block, -1 for the one that ends it."""
    inside = position & (side - 1)
    return (inside == 0) - (inside == side - 2)


@kernel()
def read_features(
    planes: np.ndarray, notes: np.ndarray, cells: np.ndarray, features: np.ndarray
) -> None:
    """Each sample less the mean of the 6x6 around its cell, in steps; then the cell's notes."""
    first, lanes = MARGIN - 2 * LAYERS, load(LANE_NUMBERS, 0)
    across = cells.shape[1] - 2
    steps, scales = (-1, -1), splat(i64(0))
    for row in range(-2, len(features)):
        newest, y = cells[(row + 2) % 3], first + 2 * row
        for plane in range(PLANES):
            upper, lower = planes[plane, y + 2, first - 2 :], planes[plane, y + 3, first - 2 :]
            for column in range(across + 2):
                cell = newest[column, 4 * plane :]
                cell[0], cell[1] = upper[2 * column], upper[2 * column + 1]
                cell[2], cell[3] = lower[2 * column], lower[2 * column + 1]
        if row < 0:
            continue
        sums = cells[3]
        for at in range(0, (across + 2) * INPUTS, INPUTS):
            three = load(cells[0], at) + load(cells[1], at) + load(cells[2], at)
            three += _swap_neighbours(three, three)
            store(sums, at, (three + _swap_pairs(three, three)) >> 2)
        for column in range(across):
            x, at = first + 2 * column, column * INPUTS
            note = notes[y >> 2, x >> 2]
            if steps != (note[0], note[1]):
                steps = i64(note[0]), i64(note[1])
                one = 1 << (VALUE_BITS + 28)
                scales = where_less(lanes, 4, splat(one // (9 * steps[0])), one // (9 * steps[1]))
            nine = load(sums, at) + load(sums, at + INPUTS) + load(sums, at + 2 * INPUTS)
            detail = convert(load(cells[(row + 1) % 3], at + INPUTS) * 9 - nine, np.int64)
            scaled = minimum(maximum((detail * scales) >> 28, -INPUT_LIMIT), INPUT_LIMIT)
            cell = features[row, column]
            store(cell, 0, convert(scaled, np.int16))
            cell[12] = _edge(x - MARGIN, note[2]) << VALUE_BITS
            cell[13] = _edge(y - MARGIN, note[3]) << VALUE_BITS
            cell[14], cell[15] = note[4], note[5]


@routine(inline=True)
def _add_products(
    sums: Any, weights: np.ndarray, at: int, inputs: np.ndarray, index: int, depth: int
) -> Any:
    """One more pair of inputs for each of four neighbouring cells."""
    return (
        sums[0] + pair_products(weights, at, inputs, index),
        sums[1] + pair_products(weights, at, inputs, index + depth),
        sums[2] + pair_products(weights, at, inputs, index + 2 * depth),
        sums[3] + pair_products(weights, at, inputs, index + 3 * depth),
    )


@routine(inline=True)
def _convolve_row(
    network: Any, layer: int, inputs: tuple[np.ndarray, ...], outputs: np.ndarray, cells: int
) -> None:
    weights, depth = network.weights[layer], inputs[0].shape[1]
    last = layer == LAYERS - 1
    floor = -32767 if last else 0
    for channel in range(0, LANES if last else CHANNELS, LANES):
        bias = load(network.bias[layer], channel)
        for cell in range(0, cells, RUN):
            left = right = (bias, bias, bias, bias)
            at = channel * 9 * depth
            for row in inputs:
                for index in range(cell * depth, (cell + 3) * depth, 2):
                    left = _add_products(left, weights, at, row, index, depth)
                    right = _add_products(right, weights, at, row, index + 4 * depth, depth)
                    at += 2 * LANES
            for number, sums in enumerate(left + right):
                values = convert(minimum(maximum(sums >> WEIGHT_BITS, floor), 32767), np.int16)
                store(outputs, (cell + number) * CHANNELS + channel, values)


@kernel()
def run_network(
    networks: np.ndarray,
    features: np.ndarray,
    rows: np.ndarray,
    planes: np.ndarray,
    notes: np.ndarray,
    strength: int,
    filtered: np.ndarray,
) -> None:
    """`rows` holds the last four rows of each layer's output."""
    across = filtered.shape[2] // 2
    for newest in range(2, len(features)):
        for layer in range(min(LAYERS, newest // 2)):
            row = newest - 2 * layer - 2
            source, mask = (rows[layer - 1], 3) if layer else (features, -1)
            inputs = source[row & mask], source[(row + 1) & mask], source[(row + 2) & mask]
            cells = across + 2 * (LAYERS - 1 - layer)
            _convolve_row(networks[0], layer, inputs, rows[layer, row & 3], cells)
        row = newest - 2 * LAYERS
        for plane in range(PLANES if row >= 0 else 0):
            errors, steps = rows[LAYERS - 1, row & 3], notes[(2 * row + MARGIN) >> 2, MARGIN // 4 :]
            for half in range(2):
                y, lane = 2 * row + half, 4 * plane + 2 * half
                before, after = planes[plane, y + MARGIN, MARGIN:], filtered[plane, y]
                for cell in range(across):
                    scale = steps[cell >> 1, min(plane, 1)] * strength
                    for side in range(2):
                        change = (errors[cell, lane + side] * scale + (1 << 11)) >> (VALUE_BITS + 4)
                        after[2 * cell + side] = before[2 * cell + side] + change
