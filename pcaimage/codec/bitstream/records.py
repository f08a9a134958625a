"""A page's metadata as bytes, which docs/format-metadata.md specifies. Free of NumPy."""

import math
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from pcaimage import limits
from pcaimage.codec.bitstream import wire
from pcaimage.errors import DamagedFileError, LimitError
from pcaimage.picture.axes import Stack
from pcaimage.picture.georeference import ASCII, DOUBLE, SHORT, GeoTag
from pcaimage.picture.metadata import COLOUR_CHUNKS, DPI_RANGE, HOME_SUFFIXES, Cut, Metadata


def version_for(metadata: Metadata) -> int:
    """The oldest format that has a record for all of this."""
    is_new = any(kind > _LAST_OF_FORMAT_1 and r.values(metadata) for kind, r in _RECORDS.items())
    return 2 if is_new else 1


def fits_bands(metadata: Metadata, bands: int, has_alpha: bool) -> bool:
    """Whether what is said band by band is said of this many."""
    return (
        {len(metadata.wavelengths), len(metadata.band_names)} <= {0, bands}
        and max(metadata.bad_bands, default=0) < bands
        and metadata.roles_fit(bands, has_alpha)
    )


def to_bytes(metadata: Metadata) -> bytes:
    records = []
    for kind, record in _RECORDS.items():
        for value in record.values(metadata):
            payload = record.pack(value)
            records.append(_RECORD_HEAD.pack(kind, len(payload)) + payload)
    body = b"".join(records)
    limits.check_metadata(len(body))
    if len(records) > _MOST_RECORDS:
        raise LimitError(f"a page holds at most {_MOST_RECORDS:,} items of metadata")
    lead = _COLOURS.index(metadata.colour)
    deflated = zlib.compress(body, wbits=wire.RAW_DEFLATE)
    if len(deflated) < len(body):
        return bytes([lead | _DEFLATED]) + deflated
    return bytes([lead]) + body


def from_bytes(data: bytes | memoryview) -> Metadata:
    try:
        lead, body = data[0], bytes(data[1:])
        if lead & _DEFLATED:
            body = wire.inflate(body, int(limits.current().metadata), limits.check_metadata)
        fields: dict[str, Any] = {"colour": _COLOURS[lead & ~_DEFLATED]}
        repeated: dict[str, list[Any]] = {}
        for record, payload in _split(body):
            if record.repeats:
                repeated.setdefault(record.field, []).append(record.unpack(payload))
            else:
                _require(record.field not in fields)
                fields[record.field] = record.unpack(payload)
    except LimitError:
        raise
    except (LookupError, ValueError, struct.error) as error:
        raise DamagedFileError("the file is damaged: its metadata cannot be read") from error
    fields.update({field: tuple(values) for field, values in repeated.items()})
    return Metadata(**fields)


class _Record(NamedTuple):
    field: str
    pack: Callable[[Any], bytes] = bytes
    unpack: Callable[[bytes], Any] = bytes
    repeats: bool = False

    def values(self, metadata: Metadata) -> tuple[Any, ...]:
        """One for each record to write."""
        held = getattr(metadata, self.field)
        is_absent = held is None or held is False or (isinstance(held, tuple) and not held)
        return () if is_absent else held if self.repeats else (held,)


def _numbers(field: str, layout: str, low: float, high: float) -> _Record:
    """A record of one number, or of a tuple of them, each within the bounds."""
    packer = struct.Struct("<" + layout)

    def unpack(payload: bytes) -> Any:
        values = packer.unpack(payload)
        _require(all(low <= value <= high for value in values))
        return values if len(values) > 1 else values[0]

    return _Record(field, packer.pack if len(layout) == 1 else lambda v: packer.pack(*v), unpack)


def _pack_nodata(value: float) -> bytes:
    if isinstance(value, int) and float(value) != value:
        return value.to_bytes(9, "little", signed=True)
    return struct.pack("<d", value)


def _unpack_nodata(payload: bytes) -> float:
    if len(payload) == 9:
        return int.from_bytes(payload, "little", signed=True)
    return struct.unpack("<d", payload)[0]


def _unpack_colour_chunk(payload: bytes) -> tuple[str, bytes]:
    name = payload[:4].decode()
    _require(name in COLOUR_CHUNKS)
    return name, payload[4:]


def _unpack_text(payload: bytes) -> tuple[str, str]:
    keyword, text = payload.decode().split("\0", 1)
    return keyword, text


def _pack_geo_tag(tag: GeoTag) -> bytes:
    return struct.pack("<HB", tag.code, tag.type) + tag.value


def _unpack_geo_tag(payload: bytes) -> GeoTag:
    code, value_type = struct.unpack_from("<HB", payload)
    value = payload[3:]
    _require(len(value) % {ASCII: 1, SHORT: 2, DOUBLE: 8}[value_type] == 0)
    return GeoTag(code, value_type, value)


def _pack_stack(stack: Stack) -> bytes:
    return wire.sized(stack.axes.encode()) + wire.numbers(*stack.counts)


def _unpack_stack(payload: bytes) -> Stack:
    reader = wire.Reader(payload)
    axes = bytes(reader.sized()).decode("ascii")
    stack = Stack(axes, tuple(reader.number() for _ in axes))
    _require(not reader.rest() and stack.is_sound)
    return stack


def _series(field: str, letter: str) -> _Record:
    """A record of any number of finite numbers."""

    def unpack(payload: bytes) -> tuple[float, ...]:
        values = tuple(value for (value,) in struct.iter_unpack("<" + letter, payload))
        _require(all(map(math.isfinite, values)))
        return values

    return _Record(field, lambda values: struct.pack(f"<{len(values)}{letter}", *values), unpack)


def _word(field: str, pattern: str = ".*") -> _Record:
    def unpack(payload: bytes) -> str:
        _require(bool(re.fullmatch(pattern, payload.decode(), re.DOTALL)))
        return payload.decode()

    return _Record(field, str.encode, unpack)


def _unpack_scaling(payload: bytes) -> tuple[float, float]:
    scale, offset = struct.unpack("<dd", payload)
    _require(scale != 0 and math.isfinite(scale) and math.isfinite(offset))
    return scale, offset


def _unpack_flag(payload: bytes) -> bool:
    _require(not payload)
    return True


def _unpack_header(payload: bytes) -> tuple[str, bytes]:
    name, body = payload.split(b"\0", 1)
    return name.decode("ascii"), body


def _pack_cut(cut: Cut) -> bytes:
    page = 0 if cut.page is None else cut.page + 1
    return (
        wire.numbers(cut.left, cut.top, page)
        + wire.sized(cut.axes.encode())
        + wire.numbers(*cut.place)
    )


def _unpack_cut(payload: bytes) -> Cut:
    reader = wire.Reader(payload)
    left, top, page = reader.number(), reader.number(), reader.number()
    axes = bytes(reader.sized()).decode("ascii")
    place = tuple(reader.number() for _ in axes)
    _require(not reader.rest())
    return Cut(left, top, page - 1 if page else None, axes, place)


_COLOURS = (None, "grey", "rgb", "cmyk", "bands")
_DEFLATED = 0x80
_RECORD_HEAD = struct.Struct("<BI")
_MOST_RECORDS = 65_536
_LAST_OF_FORMAT_1 = 12
_RECORDS = {
    1: _numbers("bits", "B", 1, 64),
    2: _Record("icc_profile"),
    3: _numbers("dpi", "dd", *DPI_RANGE),
    4: _Record("exif"),
    5: _Record("xmp"),
    6: _Record("nodata", _pack_nodata, _unpack_nodata),
    7: _Record("iptc"),
    8: _numbers("duration", "d", 0, 2**32),
    9: _numbers("plays", "I", 0, math.inf),
    10: _Record("colour_chunks", lambda c: c[0].encode() + c[1], _unpack_colour_chunk, True),
    11: _Record("text", lambda pair: "\0".join(pair).encode(), _unpack_text, True),
    12: _Record("geo_tags", _pack_geo_tag, _unpack_geo_tag, True),
    13: _Record("stack", _pack_stack, _unpack_stack),
    14: _series("wavelengths", "d"),
    15: _word("wavelength_unit"),
    16: _word("band_names")._replace(repeats=True),
    17: _series("bad_bands", "I"),
    18: _Record("scaling", lambda pair: struct.pack("<dd", *pair), _unpack_scaling),
    19: _Record("is_verbatim", lambda _: b"", _unpack_flag),
    20: _word("sample_roles", r"(RGB|cmyk|\.)\.*(A\.*|M)?"),
    21: _word("home_suffix", "|".join(map(re.escape, HOME_SUFFIXES))),
    22: _Record("headers", lambda h: h[0].encode() + b"\0" + h[1], _unpack_header, True),
    23: _Record("cut", _pack_cut, _unpack_cut),
    24: _Record("is_planar", lambda _: b"", _unpack_flag),
}


def _split(body: bytes) -> Iterator[tuple[_Record, bytes]]:
    limits.check_metadata(len(body))
    end = count = 0
    while end < len(body):
        kind, length = _RECORD_HEAD.unpack_from(body, end)
        start = end + _RECORD_HEAD.size
        end = start + length
        count += 1
        _require(end <= len(body) and count <= _MOST_RECORDS)
        yield _RECORDS[kind], body[start:end]


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError("malformed metadata")
