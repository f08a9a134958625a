"""Pixels of few colours as places in a palette, which are one band to code in place of three."""

import numpy as np

from pcaimage.codec.sampling import distinct
from pcaimage.picture.storage import strips

MOST_COLOURS = 1024


def keys_of(pixels: np.ndarray) -> np.ndarray:
    """One number for each pixel of up to four bytes, which lie along the last axis."""
    keys = np.zeros(pixels.shape[:-1], np.uint32)
    for channel in range(pixels.shape[-1]):
        keys |= pixels[..., channel].astype(np.uint32) << 8 * channel
    return keys


def colours_of(keys: np.ndarray, channels: int) -> np.ndarray:
    return keys.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :channels]


def few_keys(pixels: np.ndarray, most: int) -> np.ndarray | None:
    """The sorted keys of the colours, if there are no more than `most`."""
    if pixels.dtype != np.uint8 or pixels.shape[-1] > 4:
        return None
    keys = distinct(keys_of(pixels[:: max(len(pixels) // 32, 1), ::4]))  # rules a photo out
    for rows in strips(pixels):
        if len(keys) > most:
            return None
        keys = distinct(np.append(keys, keys_of(pixels[rows])))
    return keys if len(keys) <= most else None


def as_places(pixels: np.ndarray, period: int) -> tuple[np.ndarray, np.ndarray] | None:
    """A palette, and the place in it of each pixel of each frame; None for many colours."""
    frames = pixels.reshape(*pixels.shape[:2], -1, period)
    if period == 1 or (keys := few_keys(frames, MOST_COLOURS)) is None:
        return None
    colours = colours_of(keys, period)
    # Along their first principal component, colours that are alike get places that are near.
    centred = colours - colours.mean(axis=0)
    order = np.argsort(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1], kind="stable")
    return colours[order], np.argsort(order).astype(np.uint16)[keys.searchsorted(keys_of(frames))]
