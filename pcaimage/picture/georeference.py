"""GeoTIFF tags, and how they stay true for a part of their picture."""

import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

_TIE_POINTS, _TRANSFORMATION, _RPC = 33922, 34264, 50844
_SCALE, _KEYS, _KEY_NUMBERS, _KEY_TEXT, GDAL_NOTES = 33550, 34735, 34736, 34737, 42112
_MODEL_KEY, _RASTER_KEY, _GEOGRAPHIC_KEY, _PROJECTED_KEY, _CITATION_KEY = (
    1024,
    1025,
    2048,
    3072,
    3073,
)
_PROJECTED, _GEOGRAPHIC, _USER_DEFINED, _AREA, _POINT = 1, 2, 32767, 1, 2
_WKT_LABEL = "ESRI PE String = "  # under which GDAL and ArcGIS find a system written out
_OF_THE_VALUES = (
    rb"""<Item [^<>]*role=["'](?:scale|offset|unittype|colorinterp)["'][^<>]*>[^<]*</Item>"""
)
# TIFF's codes for text, 16-bit and double values, which are all that GeoTIFF and GDAL use.
ASCII, SHORT, DOUBLE = 2, 3, 12


# GDAL's order: the corner's x, its steps along a row and down a column, then the same for y.
Transform = Sequence[float]


class GeoTag(NamedTuple):
    code: int
    type: int
    value: bytes  # little-endian


def is_placed(tags: tuple[GeoTag, ...]) -> bool:
    return any(tag.code in (_TIE_POINTS, _TRANSFORMATION) for tag in tags)


def transform_of(tags: tuple[GeoTag, ...]) -> Transform | None:
    matrix, scale, tie = (_doubles(tags, code) for code in (_TRANSFORMATION, _SCALE, _TIE_POINTS))
    if len(matrix) == 16:
        a, b, _, x, d, e, _, y = matrix[:8]
    elif len(scale) >= 2 and len(tie) >= 6:
        a, b, d, e = scale[0], 0.0, 0.0, -scale[1]
        x, y = tie[3] - tie[0] * a, tie[4] - tie[1] * e
    else:
        return None
    half = 0.5 * (_keys(tags).get(_RASTER_KEY) == _POINT)
    return x - half * (a + b), a, b, y - half * (d + e), d, e


def placed(tags: tuple[GeoTag, ...], transform: Transform) -> tuple[GeoTag, ...]:
    """The tags, with this place on the map instead of any that they gave."""
    x, a, b, y, d, e = transform
    half = 0.5 * (_keys(tags).get(_RASTER_KEY) == _POINT)
    x, y = x + half * (a + b), y + half * (d + e)
    new: dict[int, tuple[float, ...]] = {_SCALE: (a, -e, 0), _TIE_POINTS: (0, 0, 0, x, y, 0)}
    if b or d or e > 0:
        new = {_TRANSFORMATION: (a, b, 0, x, d, e, 0, y, 0, 0, 0, 0, 0, 0, 0, 1)}
    kept = (tag for tag in tags if tag.code not in (_SCALE, _TIE_POINTS, _TRANSFORMATION))
    return (*(GeoTag(c, DOUBLE, struct.pack(f"<{len(v)}d", *v)) for c, v in new.items()), *kept)


def epsg_of(tags: tuple[GeoTag, ...]) -> int | None:
    keys = _keys(tags)
    code = keys.get(_PROJECTED_KEY if keys.get(_MODEL_KEY) == _PROJECTED else _GEOGRAPHIC_KEY)
    return None if code == _USER_DEFINED else code


def in_system(tags: tuple[GeoTag, ...], wkt: str) -> tuple[GeoTag, ...]:
    """The tags, with the coordinate system that this well-known text describes."""
    named = re.fullmatch(r'(PROJ|GEOG).*"EPSG", *"?(\d{4,5})"?\]\]', wkt, re.DOTALL)
    if named and int(named[2]) < _USER_DEFINED:
        return with_epsg(tags, int(named[2]), is_projected=named[1] == "PROJ")
    text = f"{_WKT_LABEL}{wkt}|".encode()[:0xFFFF]
    keyed = _with_keys(tags, _USER_DEFINED, (_CITATION_KEY, _KEY_TEXT, len(text), 0))
    return (*keyed, GeoTag(_KEY_TEXT, ASCII, text + b"\0"))


def with_epsg(tags: tuple[GeoTag, ...], code: int, is_projected: bool) -> tuple[GeoTag, ...]:
    model, key = (_PROJECTED, _PROJECTED_KEY) if is_projected else (_GEOGRAPHIC, _GEOGRAPHIC_KEY)
    return _with_keys(tags, model, (key, 0, 1, code))


def _with_keys(tags: tuple[GeoTag, ...], model: int, system: tuple[int, ...]) -> tuple[GeoTag, ...]:
    """A key is its number, the tag that holds its value or 0, a count, and the value or index."""
    raster = _keys(tags).get(_RASTER_KEY, _AREA)
    keys = (1, 1, 0, 3), (_MODEL_KEY, 0, 1, model), (_RASTER_KEY, 0, 1, raster), system
    kept = (tag for tag in tags if tag.code not in (_KEYS, _KEY_NUMBERS, _KEY_TEXT))
    return (*kept, GeoTag(_KEYS, SHORT, b"".join(struct.pack("<4H", *key) for key in keys)))


def _doubles(tags: tuple[GeoTag, ...], code: int) -> tuple[float, ...]:
    data = next((tag.value for tag in tags if tag[:2] == (code, DOUBLE)), b"")
    return struct.unpack(f"<{len(data) // 8}d", data)


def _keys(tags: tuple[GeoTag, ...]) -> dict[int, int]:
    """Those whose value is a single number."""
    data = next((tag.value for tag in tags if tag[:2] == (_KEYS, SHORT)), b"")
    entries = struct.iter_unpack("<4H", data[8 : len(data) // 8 * 8])
    return {key: value for key, place, _, value in entries if not place}


def without_notes(tags: tuple[GeoTag, ...]) -> tuple[GeoTag, ...]:
    """Only the tags that place the pixels: GDAL's notes speak of the bands and their values."""
    return tuple(tag for tag in tags if tag.code != GDAL_NOTES)


def only_calibration(tags: tuple[GeoTag, ...]) -> tuple[GeoTag, ...]:
    """Only those of GDAL's notes that say what the values mean, such as scales and offsets."""
    notes = b"".join(tag.value for tag in tags if tag.code == GDAL_NOTES)
    items = b"".join(re.findall(_OF_THE_VALUES, notes))
    return (GeoTag(GDAL_NOTES, ASCII, b"<GDALMetadata>%b</GDALMetadata>\0" % items),) * bool(items)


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
