"""A small trained network that corrects the estimate which non-local PCA has made.

It sees what was removed and the estimate's slopes, in units of the noise, and puts back detail or
takes out leftovers. Its inputs are bounded, so its correction is too, whatever the data's range.
It works on cells of 2 x 2 pixels.
"""

from functools import cache

import numpy as np

from pcaimage.compiled.records import aligned_zeros
from pcaimage.denoising.kernels.convolution import CHANNELS, RUN, Layer, convolve
from pcaimage.denoising.models import load_weights

SPACINGS = (1, 2, 4, 2)  # of the taps in the first layer of each residual block
PLANES = 3
_MARGIN = max(SPACINGS)
_STEEP = 8  # slopes are squeezed into this many deviations


def correction(
    noisy: np.ndarray, estimate: np.ndarray, model: str, views: int, level: np.ndarray | None = None
) -> np.ndarray:
    """What to add to the estimate, (1 or 3, H, W): the mean over up to 8 mirror images."""
    level = np.ones(noisy.shape[1:], np.float32) if level is None else level
    removed, total = (noisy - estimate) / level, np.zeros_like(estimate)
    for view in range(views):
        seen = (mirrored(planes, view) for planes in (removed, estimate, level[None]))
        mirrored(total, view)[...] += _run_network(_layers(model), *seen)
    return total * (level / views)


def mirrored(planes: np.ndarray, view: int) -> np.ndarray:
    """A view of (..., H, W) under one of the square's 8 symmetries; 0 leaves it as it is."""
    planes = planes.swapaxes(-1, -2) if view & 1 else planes
    return planes[..., :: -1 if (view + 1) & 2 else 1, :: -1 if view & 4 else 1]


def network_inputs(
    removed: np.ndarray, estimate: np.ndarray, level: np.ndarray | float = 1
) -> np.ndarray:
    """(CHANNELS, H / 2, W / 2) from planes of even height and width; `level` is per cell."""
    count, height, width = estimate.shape
    inputs = np.zeros((CHANNELS, height // 2, width // 2), np.float32)
    inputs[-1] = 1  # shows where the picture ends
    own = inputs[: 9 * count].reshape(count, 9, height // 2, width // 2)
    corners = [estimate[:, y::2, x::2] for y, x in np.ndindex(2, 2)]
    for index, (y, x) in enumerate(np.ndindex(2, 2)):
        np.clip(removed[:, y::2, x::2], -_STEEP, _STEEP, out=own[:, index])
    a, b, c, d = corners
    own[:, 4], own[:, 5], own[:, 6] = a + b - c - d, a - b + c - d, a - b - c + d
    mean = (a + b + c + d) / 4
    own[:, 7, 1:], own[:, 8, :, 1:] = np.diff(mean, axis=1), np.diff(mean, axis=2)
    own[:, 4:] /= level + np.abs(own[:, 4:]) / _STEEP
    return inputs


def _run_network(
    layers: list[Layer], removed: np.ndarray, estimate: np.ndarray, level: np.ndarray
) -> np.ndarray:
    count, height, width = estimate.shape
    even = [(0, 0), (0, height % 2), (0, width % 2)]
    inputs = network_inputs(
        np.pad(removed, even, "edge"), np.pad(estimate, even, "edge"), level[0, ::2, ::2]
    )
    _, rows, columns = inputs.shape
    shape = rows + 2 * _MARGIN, -(-columns // RUN) * RUN + 2 * _MARGIN, CHANNELS
    inside = np.s_[_MARGIN : _MARGIN + rows, _MARGIN : _MARGIN + columns]
    trunk, branch = aligned_zeros(shape, np.float32), aligned_zeros(shape, np.float32)
    branch[inside] = inputs.transpose(1, 2, 0)
    for layer in layers[:-1]:
        source, out = (branch, trunk) if layer.adds else (trunk, branch)
        convolve(source, layer, _MARGIN, out)
        out[:, _MARGIN + columns :] = 0
    branch[:] = 0
    convolve(trunk, layers[-1], _MARGIN, branch)
    cells = branch[inside][..., : 4 * count].reshape(rows, columns, count, 2, 2)
    return cells.transpose(2, 0, 3, 1, 4).reshape(count, 2 * rows, -1)[:, :height, :width]


@cache
def _layers(model: str) -> list[Layer]:
    arrays = load_weights(model)

    def layer(name: str, spacing: int = 1, adds: bool = True) -> Layer:
        trained = arrays[f"{name}.weight"]
        weights = aligned_zeros((3, 3, CHANNELS, CHANNELS), np.float32)
        bias = aligned_zeros((CHANNELS,), np.float32)
        weights[..., : len(trained)] = trained.transpose(2, 3, 1, 0)
        bias[: len(trained)] = arrays[f"{name}.bias"]
        return Layer(weights, bias, spacing, adds)

    layers = [layer("entry")]
    for block, spacing in enumerate(SPACINGS):
        layers += [layer(f"firsts.{block}", spacing, adds=False), layer(f"seconds.{block}")]
    return [*layers, layer("exit")]
