"""A trained network that corrects the estimate which non-local PCA has made.

It sees what was removed and the estimate's slopes, in units of the noise, and puts back detail or
takes out leftovers. Its inputs are bounded, so its correction is too, whatever the data's range.
It is a U-Net of residual blocks, on cells of 2, 4 and 8 pixels a side. Its size is in its weights.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from pcaimage.compiled.records import aligned_zeros
from pcaimage.denoising.kernels.convolution import SQUARE, Layer, convolve, prepare_layer
from pcaimage.denoising.models import load_weights

PLANES = 3
INPUTS, GUIDED_INPUTS = 32, 48
_GRID = 8  # pixels across a cell of the network's coarsest level
_LARGEST = 8  # deviations: what was removed is cut off here
_PILOT_GAIN = 6  # brings the difference between two estimates to about the size of the noise
_STEEP = 16  # slopes are squeezed into this many deviations
_UNFAMILIAR = (2, 5)  # mean squeezed slopes, between which the correction fades out


class _Level(NamedTuple):
    before: list[Layer]  # in pairs, each of which is a residual block
    after: list[Layer]
    down: np.ndarray | None  # for each row of 2 x 2 cells, their channels to the next level's
    up: np.ndarray | None


class _Network(NamedTuple):
    entry: Layer
    levels: list[_Level]
    exit: Layer


def network_inputs(
    estimate: np.ndarray, differences: Sequence[np.ndarray], level: np.ndarray | float = 1
) -> np.ndarray:
    """(inputs, H / 2, W / 2) from planes of even height and width; `level` is per cell.

    `differences` lead from the estimate to the noisy planes, and to the pilot if there is one.
    """
    (count, height, width), (removed, *to_pilot) = estimate.shape, differences
    inputs = np.zeros((GUIDED_INPUTS if to_pilot else INPUTS, height // 2, width // 2), np.float32)
    inputs[INPUTS - 1] = 1  # shows where the picture ends
    own = inputs[: 9 * count].reshape(count, 9, height // 2, width // 2)
    corners = [estimate[:, y::2, x::2] for y, x in np.ndindex(2, 2)]
    for index, (y, x) in enumerate(np.ndindex(2, 2)):
        np.clip(removed[:, y::2, x::2], -_LARGEST, _LARGEST, out=own[:, index])
        for difference in to_pilot:
            part = difference[:, y::2, x::2] * _PILOT_GAIN
            np.clip(part, -_LARGEST, _LARGEST, out=inputs[INPUTS + index * PLANES :][:count])
    a, b, c, d = corners
    own[:, 4], own[:, 5], own[:, 6] = a + b - c - d, a - b + c - d, a - b - c + d
    mean = (a + b + c + d) / 4
    own[:, 7, 1:], own[:, 8, :, 1:] = np.diff(mean, axis=1), np.diff(mean, axis=2)
    own[:, 4:7] /= 2
    own[:, 4:] /= level + np.abs(own[:, 4:]) / _STEEP
    return inputs


def correction(
    estimate: np.ndarray,
    others: Sequence[np.ndarray],
    model: str,
    level: np.ndarray | None = None,
    shift: int = 0,
) -> np.ndarray:
    """What to add to the estimate, (1 or 3, H, W), where the noise is 1, or `level` (H, W).

    `others` are the noisy planes, and then any pilot that guided the estimate. A model with inputs
    for a pilot aims at the best average of the two. `shift` moves the grid of cells, in pixels.
    """
    network, (count, height, width) = _network(model), estimate.shape
    level = np.ones((height, width), np.float32) if level is None else level
    whole = [(0, 0), *((shift, -(side + shift) % _GRID) for side in (height, width))]
    seen = others if network.entry.weights.shape[1] == GUIDED_INPUTS else others[:1]
    differences = [(other - estimate) / level for other in seen]
    estimate, levels, *differences = (
        np.pad(each, whole, "symmetric") for each in (estimate, level[None], *differences)
    )
    inputs = network_inputs(estimate, differences, levels[0, ::2, ::2])
    channels, rows, columns = inputs.shape
    source = _Cells(rows, columns, channels)
    trunk, spare = (_Cells(rows, columns, len(network.entry.bias)) for _ in range(2))
    source.inside[...] = inputs.transpose(1, 2, 0)
    trunk.take(source, network.entry, adds=True)
    _run_levels(network.levels, trunk, spare)
    spare.inside[...] = 0
    spare.take(trunk, network.exit, adds=True)
    cells = spare.inside[..., : 4 * count] * _familiarity(inputs, count)[..., None]
    cells = cells.reshape(rows, columns, count, 2, 2)
    change = cells.transpose(2, 0, 3, 1, 4).reshape(count, 2 * rows, -1)
    return change[:, shift : shift + height, shift : shift + width] * level


def _familiarity(inputs: np.ndarray, count: int) -> np.ndarray:
    """For each cell, 1 falling to 0 where detail dwarfs the noise more than in any training photo.

    There the network would add more error than the noise had.
    """
    _, rows, columns = inputs.shape
    side = _GRID // 2
    slopes = inputs[: 9 * count].reshape(count, 9, rows // side, side, columns)[:, 4:]
    sizes = np.abs(slopes[..., ::2, :]).mean(axis=(0, 1, 3)).reshape(rows // side, -1, side).mean(2)
    shares = np.interp(sizes, _UNFAMILIAR, (1, 0)).astype(np.float32)
    return shares.repeat(side, axis=0).repeat(side, axis=1)


class _Cells:
    """Channels (rows, columns, channels), amid the zeros that `convolve` needs around them."""

    def __init__(self, rows: int, columns: int, channels: int) -> None:
        shape = rows + -rows % SQUARE + 2, columns + -columns % SQUARE + 2, channels
        self.padded = aligned_zeros(shape, np.float32)
        self.inside = self.padded[1 : rows + 1, 1 : columns + 1]

    def take(self, source: "_Cells", layer: Layer, adds: bool) -> None:
        convolve(source.padded, layer, self.padded, adds)
        rows, columns, _ = self.inside.shape
        self.padded[rows + 1 :] = self.padded[:, columns + 1 :] = 0


def _run_levels(levels: list[_Level], trunk: _Cells, spare: _Cells) -> None:
    def run_blocks(layers: list[Layer]) -> None:
        for first, second in zip(layers[::2], layers[1::2], strict=True):
            spare.take(trunk, first, adds=False)
            trunk.take(spare, second, adds=True)

    before, after, down, up = levels[0]
    run_blocks(before)
    if down is not None and up is not None:
        rows, columns = (side // 2 for side in trunk.inside.shape[:2])
        pairs = trunk.inside.reshape(rows, 2, columns, -1)
        coarse, coarse_spare = (_Cells(rows, columns, down.shape[2]) for _ in range(2))
        # Row by row, the products stay in the cache until they are added.
        for (upper, lower), row in zip(pairs, coarse.inside, strict=True):
            np.add(upper @ down[0], lower @ down[1], out=row)
        _run_levels(levels[1:], coarse, coarse_spare)
        for pair, row in zip(pairs, coarse.inside, strict=True):
            pair += row @ up
    run_blocks(after)


@cache
def _network(model: str) -> _Network:
    arrays = load_weights(model)

    def layer(name: str) -> Layer:
        return prepare_layer(arrays[f"{name}.weight"], arrays[f"{name}.bias"])

    def blocks(name: str) -> list[Layer]:
        count = sum(key.startswith(name) and key.endswith("first.bias") for key in arrays)
        return [layer(f"{name}.{n}.{part}") for n in range(count) for part in ("first", "second")]

    def by_rows(name: str) -> np.ndarray:
        """(2, 2 x fine channels, coarse channels) from (coarse channels, fine channels, 2, 2)."""
        weights = arrays[f"{name}.weight"]
        return weights.transpose(2, 3, 1, 0).reshape(2, -1, len(weights))

    def levels(name: str) -> list[_Level]:
        own = blocks(f"{name}.before"), blocks(f"{name}.after")
        if f"{name}.down.weight" not in arrays:
            return [_Level(*own, None, None)]
        down, up = by_rows(f"{name}.down"), by_rows(f"{name}.up").swapaxes(1, 2).copy()
        return [_Level(*own, down, up), *levels(f"{name}.inner")]

    return _Network(layer("entry"), levels("inner"), layer("exit"))
