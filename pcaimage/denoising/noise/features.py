"""Describes each sampled block by the statistics that tell noise from detail."""

import numpy as np

from pcaimage.denoising.noise.sampling import SIDE, cosine_transform, rings

# Orthonormal: luma, red against blue, green against both.
OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])

_FINE = rings(SIDE, (0.5, 1.6, 2.5, 4.1, 6.1, 8.5, 11.5, 15.5, 22))
_COARSE = rings(SIDE, (1.6, 6.1, 11.5, 22))
_EIGHTHS = rings(SIDE // 2, (0.5, 2.3, 4.3, 6.8, 10))
_SECTOR = (np.arctan2(*np.mgrid[:SIDE, :SIDE]).ravel() * 7.99 / np.pi).astype(int)
_SECTORS = np.concatenate([_COARSE * (sector == _SECTOR)[:, None] for sector in range(4)], axis=1)
_SECTORS /= _SECTORS.sum(axis=0)
_FLOOR = 0.05  # a little under the variance that rounding to 8 bits adds


def describe_blocks(blocks: np.ndarray) -> np.ndarray:
    """A row of features for each block of (N, 16, 16, 1 or 3), on a scale of 0 to 255.

    The first 24 are the spectra of the three opponent planes.
    """
    count, channels = len(blocks), blocks.shape[3]
    planes = np.zeros((count, 3, SIDE, SIDE), np.float32)
    rotated = blocks @ OPPONENT.T if channels == 3 else blocks
    planes[:, :channels] = np.moveaxis(rotated, 3, 1)
    spectrum = cosine_transform(planes)
    power = np.square(spectrum)
    fine, coarse = power @ _FINE, power @ _COARSE + _FLOOR
    # Noise is spread evenly over the coefficients, the directions and the block's quarters.
    sparsity = (_log(np.square(np.abs(spectrum) @ _FINE)) - _log(fine)) * 4
    directions = _log(power[:, 0] @ _SECTORS).reshape(count, 4, -1)
    half = SIDE // 2
    quarters = planes.reshape(count, 3, 2, half, 2, half).swapaxes(3, 4)
    quarters = _luma_and_chroma(quarters.reshape(count, 3, 4, half, half))
    # JPEG empties the spectra of the quarters, but not of the block that straddles them.
    middle = _luma_and_chroma(planes[..., half // 2 : -half // 2, half // 2 : -half // 2])
    # Detail shows in several planes at once.
    shared = (spectrum * np.roll(spectrum, 1, axis=1)) @ _COARSE
    correlation = shared / np.sqrt(coarse * np.roll(coarse, 1, axis=1))
    features = (
        _log(fine),
        sparsity[:, 0],
        sparsity[:, 1:].mean(axis=1),
        directions.min(axis=1),
        directions.max(axis=1),
        quarters.min(axis=2),
        quarters.max(axis=2),
        middle,
        correlation,
        spectrum[..., 0] / (SIDE * 128 * channels**0.5),
        ((blocks == 0) | (blocks == 255)).mean(axis=(1, 2, 3)),
    )
    return np.concatenate([part.reshape(count, -1) for part in features], axis=1, dtype=np.float32)


def luma_spectra(features: np.ndarray) -> np.ndarray:
    """Each block's power in 8 rings of luma, from coarse to fine."""
    return np.exp(4 * features[:, : _FINE.shape[1]])


def _luma_and_chroma(blocks: np.ndarray) -> np.ndarray:
    power = np.square(cosine_transform(blocks)) @ _EIGHTHS
    return _log(np.stack([power[:, 0], power[:, 1:].mean(axis=1)], axis=1))


def _log(power: np.ndarray) -> np.ndarray:
    return np.log(power + np.float32(_FLOOR)) / 4
