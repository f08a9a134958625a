"""Looks into EXIF blocks, which are otherwise carried byte for byte."""

import struct
import warnings
from typing import Any

from PIL import Image

JPEG_PREFIX = b"Exif\0\0"
ORIENTATION = 274
EXIF_DIRECTORY, GPS_DIRECTORY, INTEROP_DIRECTORY = 34665, 34853, 40965
_ENTRY_SIZE = 12


def parse(data: bytes) -> dict[int, Any]:
    """The tags by number, with a dict for each directory. A broken block has none."""
    exif = Image.Exif()
    try:
        with warnings.catch_warnings(action="ignore"):
            exif.load(data)
            return nested_tags(exif)
    except (SyntaxError, ValueError, TypeError, OSError, struct.error):
        return {}


def nested_tags(exif: Image.Exif) -> dict[int, Any]:
    tags = dict(exif)
    for directory in tags.keys() & {EXIF_DIRECTORY, GPS_DIRECTORY}:
        tags[directory] = dict(exif.get_ifd(directory))
    if INTEROP_DIRECTORY in tags.get(EXIF_DIRECTORY, ()):
        tags[EXIF_DIRECTORY][INTEROP_DIRECTORY] = exif.get_ifd(INTEROP_DIRECTORY)
    return tags


def build(tags: dict[int, Any]) -> bytes | None:
    """The inverse of `parse`."""
    exif = Image.Exif()
    exif.update(tags)
    return exif.tobytes().removeprefix(JPEG_PREFIX) if tags else None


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
                number = struct.Struct(order + ("H" if value_type == 3 else "I"))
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
