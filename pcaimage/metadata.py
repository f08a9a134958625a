"""What a page carries besides its pixels. Free of NumPy, so that `info` starts quickly.

docs/format-metadata.md specifies the bytes of `Metadata.to_bytes`.
"""

import math
import struct
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from pcaimage import exif, limits
from pcaimage.errors import DamagedFileError, LimitError

Colour = Literal["grey", "rgb", "cmyk", "bands"]

# PNG chunks that say what the samples mean where no ICC profile does.
COLOUR_CHUNKS = ("cICP", "sRGB", "gAMA", "cHRM", "mDCV", "cLLI")

# TIFF's codes for text, 16-bit and double values, which are all that GeoTIFF and GDAL use.
ASCII, SHORT, DOUBLE = 2, 3, 12


class GeoTag(NamedTuple):
    code: int
    type: int
    value: bytes  # little-endian


@dataclass(frozen=True)
class Metadata:
    colour: Colour | None = None  # None for a bare array; CMYK counts ink, so 0 is white
    bits: int | None = None  # set where fewer bits are used than the dtype has
    icc_profile: bytes | None = None
    dpi: tuple[float, float] | None = None  # across, down
    exif: bytes | None = None  # from the TIFF header on, without JPEG's "Exif" prefix
    xmp: bytes | None = None
    nodata: float | None = None  # an int where a float could not hold it exactly
    iptc: bytes | None = None
    duration: float | None = None  # of an animation's frame, in milliseconds
    plays: int | None = None  # how often an animation runs; 0 is for ever
    colour_chunks: tuple[tuple[str, bytes], ...] = ()
    text: tuple[tuple[str, str], ...] = ()  # keyword and text
    geo_tags: tuple[GeoTag, ...] = ()

    def stripped(self) -> "Metadata":
        """Only what is needed to show the pixels rightly: colour, DPI, nodata and timing."""
        return Metadata(
            self.colour,
            self.bits,
            self.icc_profile,
            self.dpi,
            exif=self.exif and exif.only_orientation(self.exif),
            nodata=self.nodata,
            duration=self.duration,
            plays=self.plays,
            colour_chunks=self.colour_chunks,
        )

    def cropped(self, left: int, top: int) -> "Metadata":
        """For the part of the page that starts at this pixel: it keeps its place on the map."""
        if not self.geo_tags:
            return self
        from pcaimage.georeference import shifted

        return replace(self, geo_tags=tuple(shifted(tag, left, top) for tag in self.geo_tags))

    def describe(self) -> dict[str, str]:
        """A label and one printable line for each thing held, the GPS position included."""
        from pcaimage.describing import describe

        return describe(self)

    def to_bytes(self) -> bytes:
        records = []
        for kind, record in _RECORDS.items():
            held = getattr(self, record.field)
            for value in held if record.repeats else () if held is None else (held,):
                payload = record.pack(value)
                records.append(_RECORD_HEAD.pack(kind, len(payload)) + payload)
        body = b"".join(records)
        limits.check_metadata(len(body))
        if len(records) > _MOST_RECORDS:
            raise LimitError(f"a page holds at most {_MOST_RECORDS:,} items of metadata")
        lead = _COLOURS.index(self.colour)
        deflated = zlib.compress(body, wbits=_RAW_DEFLATE)
        if len(deflated) < len(body):
            return bytes([lead | _DEFLATED]) + deflated
        return bytes([lead]) + body

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> "Metadata":
        try:
            lead, body = data[0], bytes(data[1:])
            fields: dict[str, Any] = {"colour": _COLOURS[lead & ~_DEFLATED]}
            repeated: dict[str, list[Any]] = {}
            for record, payload in _split(_inflate(body) if lead & _DEFLATED else body):
                if record.repeats:
                    repeated.setdefault(record.field, []).append(record.unpack(payload))
                else:
                    _require(record.field not in fields)
                    fields[record.field] = record.unpack(payload)
        except LimitError:
            raise
        except (LookupError, ValueError, struct.error, zlib.error) as error:
            raise DamagedFileError("the file is damaged: its metadata cannot be read") from error
        fields.update({field: tuple(values) for field, values in repeated.items()})
        return cls(**fields)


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


DPI_RANGE = (1e-6, 1e9)
_COLOURS = (None, "grey", "rgb", "cmyk", "bands")
_DEFLATED = 0x80
_RAW_DEFLATE = -15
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
}


def _inflate(deflated: bytes) -> bytes:
    inflater = zlib.decompressobj(_RAW_DEFLATE)
    body = inflater.decompress(deflated, int(limits.current().metadata) + 1)
    limits.check_metadata(len(body))
    _require(inflater.eof and not inflater.unused_data)
    return body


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
