"""Looks into EXIF blocks, which are otherwise carried byte for byte, and moves tags to TIFF."""

import io
import struct
import warnings
from collections.abc import Container
from typing import IO, Any, NamedTuple

JPEG_PREFIX = b"Exif\0\0"
ORIENTATION, X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 274, 282, 283, 296
EXIF_DIRECTORY, GPS_DIRECTORY = 34665, 34853
INCHES_PER_UNIT = {2: 1.0, 3: 1 / 2.54}

_INTEROP_DIRECTORY = 40965
_SHORT, _LONG, _RATIONAL, _LONG8 = 3, 4, 5, 16
_ENTRY_SIZE = 12
_HEADER = b"II*\0\0\0\0\0"
_CHILDREN = {None: (EXIF_DIRECTORY, GPS_DIRECTORY), EXIF_DIRECTORY: (_INTEROP_DIRECTORY,)}
# Who, what and when. A TIFF keeps these among its tags, and other formats in their EXIF.
_WINDOWS_NOTES = (18246, 18249, *range(40091, 40096))
DESCRIPTIVE = (269, 270, 271, 272, 285, 297, 305, 306, 315, 316, 33432, *_WINDOWS_NOTES)


class Tag(NamedTuple):
    type: int
    value: Any  # a dict of tags, where this one points to a directory


def parse(block: bytes | None) -> dict[int, Tag]:
    """The tags of an EXIF block by number. A broken block has none."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return read_directory(io.BytesIO(block)) if block else {}
    except (SyntaxError, ValueError, TypeError, OverflowError, OSError, struct.error):
        return {}


def is_readable(block: bytes) -> bool:
    tags = values(parse(block))
    return bool(tags) and isinstance(tags.get(ORIENTATION, 1), int)


def build(tags: dict[int, Tag]) -> bytes | None:
    """The inverse of `parse`."""
    if not tags:
        return None
    block = io.BytesIO(_HEADER)
    offset = append_directory(block, tags)
    return _HEADER[:4] + struct.pack("<I", offset) + block.getvalue()[len(_HEADER) :]


def values(tags: dict[int, Tag]) -> dict[int, Any]:
    """The tags without their types."""
    return {
        code: values(value) if isinstance(value, dict) else value
        for code, (_, value) in tags.items()
    }


def read_directory(
    file: IO[bytes],
    offset: int | None = None,
    wanted: Container[int] | None = None,
    pointer: int | None = None,
) -> dict[int, Tag]:
    """A directory of a TIFF file or EXIF block (the first by default), and those below it."""
    directory = _empty_directory(file)
    file.seek(directory.next if offset is None else offset)
    directory.load(file)
    tags = {
        code: Tag(directory.tagtype[code], directory[code])
        for code in sorted(directory)
        if wanted is None or code in wanted
    }
    for child in tags.keys() & _CHILDREN.get(pointer, ()):
        tags[child] = Tag(_LONG, read_directory(file, tags[child].value, pointer=child))
    return tags


def append_directory(file: IO[bytes], tags: dict[int, Tag]) -> int:
    """Write the tags, with their types, at the end of a TIFF file; return their offset."""
    directory = _empty_directory(file)
    for code, (value_type, value) in tags.items():
        if isinstance(value, dict):
            value = append_directory(file, value)
            value_type = _LONG if value < 2**32 else _LONG8
        directory.tagtype[code] = value_type
        # Pillow reads text as Latin-1 but writes it as ASCII, unless it is given the bytes.
        directory[code] = value.encode("latin-1") if isinstance(value, str) else value
    file.write(bytes(file.seek(0, io.SEEK_END) % 2))
    offset = file.tell()
    file.write(directory.tobytes(offset))
    return offset


def dpi(block: bytes | None) -> tuple[float, float] | None:
    tags = values(parse(block))
    try:
        inches = INCHES_PER_UNIT[tags.get(RESOLUTION_UNIT, 2)]
        return float(tags[X_RESOLUTION]) / inches, float(tags[Y_RESOLUTION]) / inches
    except (KeyError, TypeError, ValueError):
        return None


def with_dpi(block: bytes | None, wanted: tuple[float, float] | None) -> bytes | None:
    """For formats that have no other place for the resolution."""
    if wanted is None or dpi(block) == wanted:
        return block
    resolution = {
        X_RESOLUTION: Tag(_RATIONAL, wanted[0]),
        Y_RESOLUTION: Tag(_RATIONAL, wanted[1]),
        RESOLUTION_UNIT: Tag(_SHORT, 2),
    }
    return build(parse(block) | resolution)


def take_orientation(data: bytes) -> tuple[int | None, bytes]:
    """The orientation, and the block as it should be once the pixels have been turned upright.

    The block is patched in place: writing it anew would break the offsets in makers' notes.
    """
    order = "<" if data.startswith(b"II") else ">"
    try:
        (directory,) = struct.unpack_from(order + "I", data, 4)
        (count,) = struct.unpack_from(order + "H", data, directory)
        entries = range(directory + 2, directory + 2 + count * _ENTRY_SIZE, _ENTRY_SIZE)
        for entry in entries:
            code, value_type = struct.unpack_from(order + "HH", data, entry)
            if code == ORIENTATION:
                number = struct.Struct(order + ("H" if value_type == _SHORT else "I"))
                (orientation,) = number.unpack_from(data, entry + 8)
                break
        else:
            return None, data
    except struct.error:
        return None, data
    if not 2 <= orientation <= 8:
        return 1, data
    patched = bytearray(data)
    number.pack_into(patched, entry + 8, 1)
    patched[entries.stop : entries.stop + 4] = bytes(4)  # unlinks the thumbnail, still on its side
    return orientation, bytes(patched)


def only_orientation(block: bytes) -> bytes | None:
    """A block that says nothing but how to turn the pixels, if they have yet to be turned."""
    orientation, _ = take_orientation(block)
    return None if orientation in (None, 1) else build({ORIENTATION: Tag(_SHORT, orientation)})


def _empty_directory(file: IO[bytes]) -> Any:
    """Pillow's directory, set to the byte order and offset size of this file."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    file.seek(0)
    header = file.read(16)
    if header.startswith(b"MM\0+"):  # Pillow looks for BigTIFF's mark in the third byte only
        return ImageFileDirectory_v2(b"II+\0" + header[4:], prefix=b"MM")
    return ImageFileDirectory_v2(header if header.startswith(b"II+") else header[:8])
