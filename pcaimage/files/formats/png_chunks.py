"""The chunks around a PNG's pixels, which imagecodecs neither reports nor writes.

Pillow would decode the whole picture a second time to reach those that follow the pixels.
"""

import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from pcaimage import limits
from pcaimage.picture import exif
from pcaimage.picture.metadata import COLOUR_CHUNKS, Metadata

SIGNATURE = b"\x89PNG\r\n\x1a\n"
Chunk = tuple[str, bytes | memoryview]

METRES_PER_INCH = 0.0254
_XMP_KEYWORD = "XML:com.adobe.xmp"
_RAW_PROFILE = "Raw profile type "  # ImageMagick's way, and the only one for IPTC
_HOLDING_METADATA = (*COLOUR_CHUNKS, "iCCP", "pHYs", "eXIf", "tEXt", "zTXt", "iTXt")
_OF_PIXELS = ("IHDR", "PLTE", "IDAT", "tRNS", "sBIT", "acTL", "fcTL", "fdAT")
# A histogram, Apple's index of the pixels and the time of last change do not hold for a copy.
_OF_THE_FILE = ("hIST", "iDOT", "tIME")
_NAMES = {
    "bKGD": "the background colour",
    "oFFs": "the position on the page",
    "sCAL": "the physical scale",
    "pCAL": "the calibration of its values",
    "sPLT": "a suggested palette",
    "caBX": "content credentials",
    "gmAP": "an HDR gain map",
    "gdAT": "an HDR gain map",
}


def split(data: bytes | memoryview) -> Iterator[Chunk]:
    view, start = memoryview(data), len(SIGNATURE)
    while True:
        if start + 12 > len(view):
            raise EOFError("it ends early")
        length, name = struct.unpack_from(">I4s", view, start)
        if name == b"IEND":
            return
        yield name.decode("latin-1"), view[start + 8 : start + 8 + length]
        start += length + 12


def put(file: BinaryIO, name: str, *parts: bytes | memoryview) -> None:
    checksum = zlib.crc32(name.encode())
    file.write(struct.pack(">I4s", sum(map(len, parts)), name.encode()))
    for part in parts:
        file.write(part)
        checksum = zlib.crc32(part, checksum)
    file.write(struct.pack(">I", checksum))


def to_metadata(chunks: list[Chunk]) -> Metadata:
    held = [(name, body) for name, body in chunks if name in _HOLDING_METADATA]
    size = sum(len(body) for _, body in held)
    limits.check_metadata(size)

    def inflate(data: bytes) -> bytes:
        nonlocal size
        inflated = zlib.decompressobj().decompress(data, int(limits.current().metadata) + 1)
        size += len(inflated) - len(data)
        limits.check_metadata(size)
        return inflated

    single: dict[str, bytes] = {}
    text = []
    for name, view in held:
        body = bytes(view)
        keyword, _, rest = body.partition(b"\0")
        if name == "iTXt":
            words = rest[2:].split(b"\0", 2)[-1]
            text.append((keyword, (inflate(words) if rest[0] else words).decode(errors="replace")))
        elif name in ("tEXt", "zTXt"):
            text.append(
                (keyword, (rest if name == "tEXt" else inflate(rest[1:])).decode("latin-1"))
            )
        else:
            single[name] = inflate(rest[1:]) if name == "iCCP" else body
    notes = []
    for label, words_read in ((keyword.decode("latin-1"), words) for keyword, words in text):
        if label == _XMP_KEYWORD:
            single["xmp"] = words_read.encode()
        elif (kind := label.removeprefix(_RAW_PROFILE)) != label and kind in (
            "exif",
            "iptc",
            "xmp",
        ):
            single.setdefault(kind, bytes.fromhex("".join(words_read.split()[2:])))
        else:
            notes.append((label, words_read))
    block = single.get("eXIf") or single.get("exif", b"")
    return Metadata(
        icc_profile=single.get("iCCP") or None,
        dpi=_dpi(single["pHYs"]) if "pHYs" in single else None,
        exif=block.removeprefix(exif.JPEG_PREFIX) or None,
        xmp=single.get("xmp") or None,
        iptc=single.get("iptc") or None,
        colour_chunks=tuple((name, single[name]) for name in COLOUR_CHUNKS if name in single),
        text=tuple(notes),
    )


def dropped(chunks: dict[str, bytes | memoryview], has_alpha: bool) -> list[str]:
    """What these chunks hold that Metadata has no place for."""
    known = {*_OF_PIXELS, *_OF_THE_FILE, *_HOLDING_METADATA}
    if not has_alpha:
        known.add("bKGD")  # it never shows
    names = [_NAMES.get(name, f"the PNG chunk {name!a}") for name in chunks if name not in known]
    scale = bytes(chunks.get("pHYs", b""))
    if scale[:4] != scale[4:8] and not _dpi(scale):
        names.append("the shape of its pixels")
    return names


def from_metadata(metadata: Metadata) -> Iterator[Chunk]:
    for name, body in metadata.colour_chunks:
        if not (name == "sRGB" and metadata.icc_profile):  # PNG allows only one of the two
            yield name, body
    if metadata.icc_profile:
        yield "iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc_profile)
    if metadata.dpi:
        per_metre = (min(round(dpi / METRES_PER_INCH), 2**31 - 1) for dpi in metadata.dpi)
        yield "pHYs", struct.pack(">IIB", *per_metre, 1)
    if metadata.exif:
        yield "eXIf", metadata.exif
    if metadata.xmp:
        yield "iTXt", _XMP_KEYWORD.encode() + bytes(5) + metadata.xmp
    if metadata.iptc:
        yield _text(
            _RAW_PROFILE + "iptc", f"\niptc\n{len(metadata.iptc):8}\n{metadata.iptc.hex()}\n"
        )
    for keyword, words in metadata.text:
        yield _text(keyword, words)


def _text(keyword: str, words: str) -> Chunk:
    label = keyword.encode("latin-1", "replace")
    if words.isascii():
        return "tEXt", label + b"\0" + words.encode()
    return "iTXt", label + bytes(5) + words.encode()


def dpi_from_per_metre(across: int, down: int) -> tuple[float, float] | None:
    return (_per_inch(across), _per_inch(down)) if across > 0 and down > 0 else None


def _dpi(body: bytes) -> tuple[float, float] | None:
    across, down, in_metres = struct.unpack(">IIB", body)
    return dpi_from_per_metre(across, down) if in_metres else None


def _per_inch(per_metre: int) -> float:
    """300 dpi is stored as 11811 per metre, and should not come back as 299.9994."""
    exact = per_metre * METRES_PER_INCH
    return float(round(exact)) if abs(exact - round(exact)) < METRES_PER_INCH < exact else exact
