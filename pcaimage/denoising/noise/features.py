"""Describes each sampled block by the statistics that tell noise from detail.

None depends on the picture's scale, offset or type.
"""

from typing import NamedTuple

import numpy as np

from pcaimage.denoising.noise.sampling import SIDE, cosine_transform, rings

# Orthonormal: luma, red against blue, green against both.
OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
GROUPS = 6  # of blocks of like brightness
SHAPES = 8
ENOUGH_BLOCKS = 256  # as many as the network has learnt to look at

_DOWN, _ACROSS = np.mgrid[:SIDE, :SIDE].reshape(2, -1, 1)
_OFF_AXES = np.minimum(_DOWN, _ACROSS) > 0


def _averaging(members: np.ndarray) -> np.ndarray:
    return (members / members.sum(axis=0)).astype(np.float32)


# Shading and stripes spill far along the axes, so all but the lowest rings leave those out.
_FINE = rings(SIDE, (0.5, 1.6, 2.5, 4.1, 6.1, 8.5, 11.5, 15.5, 22))
_FINE = _averaging(_FINE * (_OFF_AXES | (np.arange(8) < 2)))
_COARSE = rings(SIDE, (1.6, 6.1, 11.5, 22))
_MIDDLE = _averaging(rings(SIDE, (4.1, 11.5)) * _OFF_AXES)[:, 0]
_EIGHTHS = rings(SIDE // 2, (0.5, 2.3, 4.3, 6.8, 10))
_SECTOR = (np.arctan2(_DOWN, _ACROSS) * 7.99 / np.pi).astype(int)
_SECTORS = _averaging(np.hstack([_COARSE * (sector == _SECTOR) for sector in range(4)]))
_ROUNDED = 0.05  # in steps: a little under the variance that rounding adds
_FAINTEST = 1e-4  # of a block's power in the middle frequencies
_SEEN = 1e-12  # less such power, beside the square of the block's range, is an error of arithmetic
_FOOTS = np.array([0.01, 0.1])  # how far below the darkest block a photon count might start
_PROBED = 2**14  # values


class Described(NamedTuple):
    """The blocks that vary. The first three are what the network is given."""

    features: np.ndarray  # (N, F), beginning with the block's level and its spectrum
    groups: np.ndarray  # (N, GROUPS): how far it belongs to each
    shapes: np.ndarray  # (N, SHAPES): curves by brightness, which add up to the noise's logarithm
    brightness: np.ndarray  # (N,)
    chosen: np.ndarray  # their places among the blocks
    unit: float  # the deviation from which levels are counted
    step: float  # the least difference between two values


def describe_blocks(blocks: np.ndarray) -> Described | None:
    """Blocks (N, 16, 16, 1 or 3). None if none of them varies."""
    bands, low, high = blocks.shape[3], blocks.min(), blocks.max()
    # Each block is in its own unit, so that single precision holds it beside any other.
    detail = blocks - blocks[:, :1, :1, :1]
    sizes = np.abs(detail).max(axis=(1, 2, 3))
    detail /= np.where(sizes, sizes, 1)[:, None, None, None]
    planes = np.moveaxis(detail.astype(np.float32), 3, 1)
    if bands == 3:
        flat = OPPONENT.astype(np.float32) @ planes.reshape(len(planes), 3, -1)
        planes = flat.reshape(planes.shape)
    spectrum = cosine_transform(planes)
    own = np.square(spectrum[:, 0]) @ _MIDDLE
    chosen = np.flatnonzero(own > _SEEN)
    if not chosen.size:
        return None
    share, sizes, own = len(chosen) / len(blocks), sizes[chosen], own[chosen]
    if share < 1:
        blocks, planes, spectrum = blocks[chosen], planes[chosen], spectrum[chosen]
    values = blocks.reshape(len(blocks), -1)
    step = float(np.diff(np.unique(values[: _PROBED // values.shape[1]])).min())
    rounding = _ROUNDED * np.square(np.minimum(step / sizes, 1), dtype=np.float32)
    scales = np.sqrt(own + rounding)
    floor, deviations = _FAINTEST + rounding / scales**2, scales * sizes
    scales = scales[:, None, None]
    textures = _textures(planes / scales[..., None], spectrum / scales, floor)

    brightness = values.mean(axis=1)
    place = brightness - brightness.min()
    ranks = np.argsort(np.argsort(place, kind="stable")) / max(len(place) - 1, 1)
    unit, typical = np.sort(deviations)[[len(place) // 4, len(place) // 2]]
    span = np.sort(place)[int(0.98 * (len(place) - 1))] + typical
    height = (place / span).clip(0, 1.5)
    context = (
        ranks,
        height,
        np.log1p(np.abs(brightness - low) / deviations).clip(0, 9),
        np.log(span / deviations).clip(-2, 9),
        np.log(step / deviations + 0.01).clip(None, 2),
        np.sqrt((values == low).mean(axis=1)),
        np.sqrt((values == high).mean(axis=1)),
        np.full(len(place), share),
        np.full(len(place), np.log(min(len(place), ENOUGH_BLOCKS))),
        np.full(len(place), bands == 3),
    )
    level = np.log(deviations / unit).clip(-6, 6)
    features = np.column_stack([level, textures, *context]).astype(np.float32)
    groups = (1 - np.abs(ranks[:, None] * (GROUPS - 1) - np.arange(GROUPS))).clip(0)
    bends = np.cos(np.pi * ranks[:, None] * np.arange(1, 5))
    rises = np.log((place[:, None] / span).clip(0, 4) + _FOOTS)
    shapes = np.column_stack([rises, height, height**2, bends]).astype(np.float32)
    return Described(features, groups.astype(np.float32), shapes, brightness, chosen, unit, step)


def _textures(planes: np.ndarray, spectrum: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """From (N, 1 or 3, 16, 16) and their DCT, in units of each block's own level."""
    count, bands = planes.shape[:2]

    def log(power: np.ndarray) -> np.ndarray:
        return np.log(power + floor.reshape(-1, *[1] * (power.ndim - 1))) / 4

    def in_eighths(parts: np.ndarray) -> np.ndarray:
        power = np.square(cosine_transform(parts)) @ _EIGHTHS
        return log(np.stack([power[:, 0], power[:, 1:].sum(axis=1) / 2], axis=1))

    power = np.square(spectrum)
    fine = log(power @ _FINE)
    # Noise is spread evenly over the coefficients, the directions and the block's quarters.
    sparsity = (log(np.square(np.abs(spectrum) @ _FINE)) - fine) * 4
    directions = log(power[:, 0] @ _SECTORS).reshape(count, 4, -1)
    half = SIDE // 2
    quarters = planes.reshape(count, bands, 2, half, 2, half).swapaxes(3, 4)
    quarters = in_eighths(quarters.reshape(count, bands, 4, half, half))
    # JPEG empties the spectra of the quarters, but not of the block that straddles them.
    middle = in_eighths(planes[..., half // 2 : -half // 2, half // 2 : -half // 2])
    colour = np.zeros((count, 11, 3), np.float32)
    if bands == 3:
        # Detail shows in several planes at once.
        coarse = power @ _COARSE + floor[:, None, None]
        shared = (spectrum * np.roll(spectrum, 1, axis=1)) @ _COARSE
        colour[:, :3] = shared / np.sqrt(coarse * np.roll(coarse, 1, axis=1))
        colour[:, 3:] = np.stack([fine[:, 1], fine[:, 2], sparsity[:, 1:].mean(axis=1)], axis=2)
    parts = (
        fine[:, 0],
        sparsity[:, 0],
        directions.min(axis=1),
        directions.max(axis=1),
        directions[:, 0] - directions[:, 3],  # a scan mixes pixels along its lines alone
        quarters.min(axis=2),
        quarters.max(axis=2),
        middle,
        _moments(planes[:, 0]),
        colour,
    )
    return np.concatenate([part.reshape(count, -1) for part in parts], axis=1)


def _moments(luma: np.ndarray) -> np.ndarray:
    """How lopsided and how peaked the detail is, at two sizes. Most noise is neither."""
    rows = luma[:, ::2] + luma[:, 1::2]
    found = []
    for plane in (luma, rows[..., ::2] + rows[..., 1::2]):
        around = plane[:, :-2, 1:-1] + plane[:, 2:, 1:-1] + plane[:, 1:-1, :-2] + plane[:, 1:-1, 2:]
        peaks = (4 * plane[:, 1:-1, 1:-1] - around).reshape(len(plane), -1)
        peaks /= np.sqrt(np.square(peaks).mean(axis=1, keepdims=True)) + np.float32(1e-6)
        sizes = np.abs(peaks)
        found += [(peaks * sizes).mean(axis=1), sizes.mean(axis=1), np.sqrt(sizes).mean(axis=1)]
    return np.column_stack(found)
