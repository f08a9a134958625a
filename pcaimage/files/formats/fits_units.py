"""The units of a FITS file, each a header and its data, and those that are carried as bytes."""

import io
from collections.abc import Iterator
from typing import Any, NamedTuple

from astropy.io import fits

from pcaimage import limits
from pcaimage.files.formats import fits_headers
from pcaimage.files.formats.fits_headers import BLOCK
from pcaimage.picture.metadata import Metadata

BEFORE, AFTER = "FITS units before", "FITS units after"  # names of headers
DISTORTION = "FITS distortion"  # a copy of those tables, for any image that is taken out alone
_CARD = 80
_PRINTABLE = b" " * 32 + bytes(range(32, 127)) + b"?" * 129


class Unit(NamedTuple):
    header: fits.Header
    start: int
    data_start: int
    end: int

    @property
    def is_compressed(self) -> bool:
        return self.header.get("ZIMAGE") is True

    @property
    def shape(self) -> tuple[int, ...]:
        return fits_headers.shape_of(self.header, "Z" * self.is_compressed)

    @property
    def is_picture(self) -> bool:
        is_image = self.is_compressed or self.header.get("XTENSION", "IMAGE") == "IMAGE"
        return is_image and len(self.shape) > 1 and min(self.shape) > 0 and not self.is_distortion

    @property
    def is_distortion(self) -> bool:
        """Such a table is stored as an image, but is a part of other images' coordinates."""
        return self.header.get("EXTNAME") in ("WCSDVARR", "D2IMARR")


def units_in(source: Any) -> Iterator[Unit]:
    start, count, total = 0, 0, 0
    while source.read(8) in (b"SIMPLE  ", b"XTENSION"):
        source.seek(start)
        header = _header(source)
        size, data_start = fits_headers.data_bytes(header), source.tell()
        unit = Unit(header, start, data_start, data_start + size + -size % BLOCK)
        if unit.is_picture:
            limits.check_page(*unit.shape[-2:])
        limits.check_pages(count := count + 1)
        limits.check_total(total := total + size)
        source.seek(data_start + size - 1)
        if not source.read(1):
            raise EOFError("it ends early")
        yield unit
        source.seek(start := unit.end)


def _header(source: Any) -> fits.Header:
    """Cameras' programs leave tabs and accents in it, which astropy would not write again."""
    blocks = []
    while len(block := source.read(BLOCK).translate(_PRINTABLE)) == BLOCK:
        blocks.append(block)
        limits.check_metadata(len(blocks) * BLOCK)
        if any(block.startswith(b"END     ", start) for start in range(0, BLOCK, _CARD)):
            return fits.Header.fromstring(b"".join(blocks))
    raise EOFError("it ends early")


def carried(metadata: Metadata, name: str, corner: list[int]) -> bytes:
    """The units `BEFORE` or `AFTER` an image whose first pixel was at `corner`, (x, y)."""
    data = metadata.header(name) or b""
    tables = metadata.header(DISTORTION) if metadata.cut and metadata.cut.page is not None else None
    if not tables and not any(corner):
        return data
    units = [(unit, data) for unit in units_in(io.BytesIO(data))]
    if tables:
        units = [pair for pair in units if not pair[0].is_distortion]
        units += [(unit, tables) for unit in units_in(io.BytesIO(tables)) if name == AFTER]
    return b"".join(_moved(unit, held, corner) for unit, held in units)


def _moved(unit: Unit, held: bytes, corner: list[int]) -> bytes:
    if not unit.is_distortion or not any(corner):
        return held[unit.start : unit.end]
    header, data = unit.header, held[unit.data_start : unit.end]
    for n, shift in enumerate(corner[: len(unit.shape)], 1):  # CRVAL is a pixel of the image
        header[f"CRVAL{n}"] = header.get(f"CRVAL{n}", 0) - shift
    if "CHECKSUM" in header:
        fits_headers.seal(header, [data])
    return header.tostring().encode() + data
