"""GeoTIFF tags, and how they stay true for a part of their picture."""

import struct
from typing import NamedTuple

_TIE_POINTS, _TRANSFORMATION, _RPC = 33922, 34264, 50844
GDAL_NOTES = 42112
# TIFF's codes for text, 16-bit and double values, which are all that GeoTIFF and GDAL use.
ASCII, SHORT, DOUBLE = 2, 3, 12


class GeoTag(NamedTuple):
    code: int
    type: int
    value: bytes  # little-endian


def without_notes(tags: tuple[GeoTag, ...]) -> tuple[GeoTag, ...]:
    """Only the tags that place the pixels: GDAL's notes speak of the bands and their values."""
    return tuple(tag for tag in tags if tag.code != GDAL_NOTES)


def shifted(tag: GeoTag, left: int, top: int) -> GeoTag:
    """The tag for a picture whose first pixel was at (`left`, `top`)."""
    if tag.type != DOUBLE:
        return tag
    layout = f"<{len(tag.value) // 8}d"
    values = list(struct.unpack(layout, tag.value))
    if tag.code == _TIE_POINTS:  # each is a column, row and layer, then their place on the map
        for start in range(0, len(values) - 5, 6):
            values[start] -= left
            values[start + 1] -= top
    elif tag.code == _TRANSFORMATION and len(values) == 16:  # a 4 x 4 matrix, row by row
        for start in (0, 4, 8):
            values[start + 3] += values[start] * left + values[start + 1] * top
    elif tag.code == _RPC and len(values) > 3:  # two error figures, then the row and column offsets
        values[2] -= top
        values[3] -= left
    return tag._replace(value=struct.pack(layout, *values))
