"""One 3 x 3 layer of the network that polishes an estimate, by Winograd's method.

A square of 4 x 4 outputs depends on 6 x 6 inputs. In the right basis, that takes 36 products for
each pair of channels in place of 144 (F(4 x 4, 3 x 3) of Lavin and Gray, 2016).
"""

from typing import Any, NamedTuple

import numpy as np

from pcaimage.compiled.jit import kernel, routine
from pcaimage.compiled.records import aligned_zeros
from pcaimage.compiled.simd import LANES, NATIVE_LANES, maximum, store, vector_makers

SQUARE = 4
LEAK = 0.1  # the slope of the rectifier below zero
_SPAN = SQUARE + 2
_TERMS = _SPAN**2
_BATCH = 24  # squares that share one reading of the weights
_OUTPUTS = 3 * LANES  # a layer's outputs are padded to a multiple of this
_TAPS_TO_TERMS = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]])
_TWO, _FOUR, _FIVE, _EIGHT = map(np.float32, (2, 4, 5, 8))
load, splat = vector_makers(NATIVE_LANES)


class Layer(NamedTuple):
    weights: Any  # (_TERMS, inputs, outputs)
    bias: Any


def prepare_layer(weights: np.ndarray, bias: np.ndarray) -> Layer:
    """From weights (outputs, inputs, 3, 3), whose inputs are a multiple of LANES."""
    outputs, inputs = weights.shape[:2]
    padded = outputs + -outputs % _OUTPUTS
    layer = Layer(
        aligned_zeros((_TERMS, inputs, padded), np.float32), aligned_zeros((padded,), np.float32)
    )
    basis = np.kron(_TAPS_TO_TERMS, _TAPS_TO_TERMS) / 24**2
    layer.weights[..., :outputs] = np.tensordot(basis, weights.reshape(outputs, inputs, 9).T, 1)
    layer.bias[:outputs] = bias
    return layer


def convolve(source: np.ndarray, layer: Layer, out: np.ndarray, adds: bool) -> None:
    """Add the result to `out`, or else replace `out` with it, rectified.

    Both arrays are (H, W, channels): whole SQUAREs, and a margin of 1 that is only read.
    """
    # The spare row keeps the terms out of each other's cache sets.
    terms, products = (
        aligned_zeros((_TERMS, _BATCH + 1, each.shape[2]), np.float32) for each in (source, out)
    )
    _convolve(source, layer, out, adds, terms, products)


@routine(inline=True)
def _to_terms(source: Any, at: int, step: int, out: Any, to: int, pitch: int) -> None:
    a, b, c = load(source, at), load(source, at + step), load(source, at + 2 * step)
    d, e, f = load(source, at + 3 * step), load(source, at + 4 * step), load(source, at + 5 * step)
    even, odd = e - c * _FOUR, d - b * _FOUR
    store(out, to, a * _FOUR + (e - c * _FIVE))
    store(out, to + pitch, even + odd)
    store(out, to + 2 * pitch, even - odd)
    even, odd = e - c, (d - b) * _TWO
    store(out, to + 3 * pitch, even + odd)
    store(out, to + 4 * pitch, even - odd)
    store(out, to + 5 * pitch, b * _FOUR + (f - d * _FIVE))


@routine(inline=True)
def _from_terms(terms: Any, at: int, step: int) -> Any:
    a, b, c = load(terms, at), load(terms, at + step), load(terms, at + 2 * step)
    d, e, f = load(terms, at + 3 * step), load(terms, at + 4 * step), load(terms, at + 5 * step)
    near, far, near_odd, far_odd = b + c, d + e, b - c, d - e
    return (
        a + near + far,
        near_odd + far_odd * _TWO,
        near + far * _FOUR,
        near_odd + far_odd * _EIGHT + f,
    )


@routine(inline=True)
def _three(values: Any, at: int) -> Any:
    return load(values, at), load(values, at + NATIVE_LANES), load(values, at + 2 * NATIVE_LANES)


@routine(inline=True)
def _add_scaled(sums: Any, weights: Any, terms: Any, at: int) -> Any:
    value = terms.flat[np.uintp(at)]
    return sums[0] + weights[0] * value, sums[1] + weights[1] * value, sums[2] + weights[2] * value


@routine(inline=True)
def _multiply(terms: Any, weights: Any, products: Any, count: int) -> None:
    """A matrix product for each term. Its 4 x 3 sums and their operands fill 16 registers."""
    _, inputs, outputs = weights.shape
    zero = splat(np.float32(0))
    for term in range(_TERMS):
        for first in range(0, outputs, 3 * NATIVE_LANES):
            for row in range(term * (_BATCH + 1), term * (_BATCH + 1) + count, 4):
                s0 = s1 = s2 = s3 = (zero, zero, zero)
                for channel in range(inputs):
                    factors = _three(weights, (term * inputs + channel) * outputs + first)
                    at = row * inputs + channel
                    s0 = _add_scaled(s0, factors, terms, at)
                    s1 = _add_scaled(s1, factors, terms, at + inputs)
                    s2 = _add_scaled(s2, factors, terms, at + 2 * inputs)
                    s3 = _add_scaled(s3, factors, terms, at + 3 * inputs)
                at = row * outputs + first
                for sums in (s0, s1, s2, s3):
                    store(products, at, sums[0])
                    store(products, at + NATIVE_LANES, sums[1])
                    store(products, at + 2 * NATIVE_LANES, sums[2])
                    at += outputs


@kernel()
def _convolve(source: Any, layer: Layer, out: Any, adds: bool, terms: Any, products: Any) -> None:
    height, width, inputs = source.shape
    outputs, across = out.shape[2], width // SQUARE
    squares = height // SQUARE * across
    for start in range(0, squares, _BATCH):
        count = min(_BATCH, squares - start)
        pitch = (_BATCH + 1) * inputs
        for square in range(count):
            y, x = divmod(start + square, across)
            for channel in range(0, inputs, NATIVE_LANES):
                at, to = SQUARE * (y * width + x) * inputs + channel, square * inputs + channel
                for row in range(_SPAN):
                    first = to + row * _SPAN * pitch
                    _to_terms(source, at + row * width * inputs, inputs, terms, first, pitch)
                for first in range(to, to + _SPAN * pitch, pitch):
                    _to_terms(terms, first, _SPAN * pitch, terms, first, _SPAN * pitch)
        _multiply(terms, layer.weights, products, count)
        pitch = (_BATCH + 1) * outputs
        for square in range(count):
            y, x = divmod(start + square, across)
            for channel in range(0, outputs, NATIVE_LANES):
                at, bias = square * outputs + channel, load(layer.bias, channel)
                for column in range(_SPAN):
                    to = at + column * pitch
                    for value in _from_terms(products, to, _SPAN * pitch):
                        store(products, to, value)
                        to += _SPAN * pitch
                for row in range(SQUARE):
                    to = ((SQUARE * y + row + 1) * width + SQUARE * x + 1) * outputs + channel
                    for value in _from_terms(products, at + row * _SPAN * pitch, pitch):
                        value += bias
                        store(
                            out, to, load(out, to) + value if adds else maximum(value, value * LEAK)
                        )
                        to += outputs
