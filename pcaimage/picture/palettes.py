"""Keeps the numbers behind a palette's colours, which in a map or a mask are its classes.

A page holds the colours, so that every job sees what a viewer shows. Its headers hold the palette,
and a writer turns the colours back into their numbers for as long as each one is in it.
"""

import zlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pcaimage import limits
from pcaimage.picture import interleaving, storage
from pcaimage.picture.metadata import PALETTE, PALETTE_TWINS, Cut
from pcaimage.picture.model import Picture

_USED, _NODATA = 1, 2
_FULL = 2**16 - 1
_ENTRY = np.dtype([("colour", "<u2", 4), ("flags", "u1")])


class Indexed(NamedTuple):
    picture: Picture  # of numbers, with the one that means nodata
    table: np.ndarray  # (entries, 4): red, green, blue and alpha, in 16 bits


def remembered(
    picture: Picture, numbers: np.ndarray, table: np.ndarray, nodata: float | None = None
) -> Picture:
    """`picture`, with a note that its colours are `table[numbers]`: RGB or RGBA of 8 or 16 bits."""
    entries = np.zeros(len(table), _ENTRY)
    entries["colour"] = _widened(table)
    for rows in storage.strips(numbers):
        counts = np.bincount(numbers[rows].ravel(), minlength=len(table))
        entries["flags"] |= counts[: len(table)] > 0
    if nodata is not None and nodata in range(len(table)):
        entries["colour"][int(nodata), 3] = 0
        entries["flags"][int(nodata)] |= _NODATA
    headers = [(PALETTE, entries.tobytes())]
    if (is_twin := _twins(entries)).any():
        plane = storage.converted(lambda n: n * is_twin.take(n, mode="clip"), numbers)
        packed = zlib.compress(plane.astype(_number_type(entries), copy=False).data)
        headers.append((PALETTE_TWINS, plane.shape[1].to_bytes(4, "little") + packed))
    elif picture.pixels.dtype == bool and not picture.metadata.geo_tags:
        return picture  # a page of black and white, which is better off as 1-bit
    held = (*picture.metadata.headers, *headers)
    return replace(picture, metadata=replace(picture.metadata, headers=held))


def forgotten(picture: Picture) -> Picture:
    held = tuple(each for each in picture.metadata.headers if not each[0].startswith(PALETTE))
    return replace(picture, metadata=replace(picture.metadata, headers=held))


def indexed(picture: Picture) -> Indexed | None:
    """The page as numbers; None if it has no palette, or has colours that are not in it."""
    header = picture.metadata.header(PALETTE)
    if not header or picture.pixels.dtype not in (bool, np.uint8, np.uint16) or picture.bands > 3:
        return None
    entries = np.frombuffer(header, _ENTRY)
    table = entries["colour"]
    keys = _keys(table if picture.alpha is not None else table[:, :3])
    order = np.lexsort((entries["flags"] & _USED == 0, keys)).astype(_number_type(entries))
    twins = _twin_plane(picture, order.dtype)
    numbers = storage.new_pixels(picture.pixels.shape[:2], order.dtype)
    for rows in storage.strips(picture.pixels, numbers):
        alpha = None if picture.alpha is None else picture.alpha[rows]
        shown = _keys(_as_colour(Picture(picture.pixels[rows], alpha)))
        found = order.take(np.searchsorted(keys[order], shown), mode="clip")
        if (keys[found] != shown).any():
            return None
        if twins is not None:
            found = np.where((twins[rows] > 0) & (keys[twins[rows]] == shown), twins[rows], found)
        numbers[rows] = found
    gaps = np.flatnonzero(entries["flags"] & _NODATA)
    metadata = replace(
        picture.metadata,
        colour="grey",
        bits=None,
        nodata=int(gaps[0]) if len(gaps) else picture.metadata.nodata,
        band_names=picture.metadata.band_names[:1],
        sample_roles=None,
    )
    return Indexed(Picture(numbers, None, metadata), table)


def _twins(entries: np.ndarray) -> np.ndarray:
    """Marks the entries in use whose colour an earlier one in use has too."""
    used = np.flatnonzero(entries["flags"] & _USED)
    is_twin = np.zeros(len(entries), bool)
    is_twin[np.delete(used, np.unique(_keys(entries["colour"][used]), return_index=True)[1])] = True
    return is_twin


def _twin_plane(picture: Picture, dtype: np.dtype) -> np.ndarray | None:
    """The numbers that colour cannot tell, and 0 elsewhere. The page may be a part of the plane."""
    if not (header := picture.metadata.header(PALETTE_TWINS)):
        return None
    (left, top, *_), (height, width) = picture.metadata.cut or Cut(), picture.pixels.shape[:2]
    whole = int.from_bytes(header[:4], "little")
    limits.check_page(top + height, whole)
    values = zlib.decompressobj().decompress(header[4:], (top + height) * whole * dtype.itemsize)
    return np.frombuffer(values, dtype).reshape(-1, whole)[top:, left : left + width]


def _as_colour(strip: Picture) -> np.ndarray:
    channels = np.atleast_3d(interleaving.with_alpha(strip))
    return channels if strip.bands == 3 else channels[..., [0, 0, *range(channels.shape[2])]]


def _widened(colours: np.ndarray) -> np.ndarray:
    """As RGBA of 16 bits."""
    step = _FULL if colours.dtype == bool else _FULL // np.iinfo(colours.dtype).max
    wide = np.full((*colours.shape[:-1], 4), _FULL, "<u2")
    wide[..., : colours.shape[-1]] = colours * np.uint16(step)
    return wide


def _keys(colours: np.ndarray) -> np.ndarray:
    return _widened(colours).view("<u8")[..., 0]


def _number_type(entries: np.ndarray) -> np.dtype:
    return np.dtype("u1" if len(entries) <= 256 else "<u2")
