"""A page's metadata as bytes, which docs/format-metadata.md specifies. Free of NumPy."""

import math
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from pcaimage import limits
from pcaimage.codec.bitstream import wire
from pcaimage.errors import DamagedFileError, LimitError
from pcaimage.picture.axes import Stack
from pcaimage.picture.georeference import ASCII, DOUBLE, SHORT, GeoTag
from pcaimage.picture.metadata import COLOUR_CHUNKS, DPI_RANGE, Metadata


def to_bytes(metadata: Metadata) -> bytes:
    records = []
    for kind, record in _RECORDS.items():
        held = getattr(metadata, record.field)
        for value in held if record.repeats else () if held is None else (held,):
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


_COLOURS = (None, "grey", "rgb", "cmyk", "bands")
_DEFLATED = 0x80
_RECORD_HEAD = struct.Struct("<BI")
_MOST_RECORDS = 65_536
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
