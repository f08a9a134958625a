"""Looks into EXIF blocks, which are otherwise carried byte for byte, and moves tags to TIFF."""

import io
import struct
from collections.abc import Container, Sequence
from contextlib import suppress
from typing import IO, Any, NamedTuple

from pcaimage.picture import maker_notes
from pcaimage.picture.hushing import hushed

JPEG_PREFIX = b"Exif\0\0"
ORIENTATION, X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 274, 282, 283, 296
EXIF_DIRECTORY, GPS_DIRECTORY = 34665, 34853
INCHES_PER_UNIT = {2: 1.0, 3: 1 / 2.54}

_INTEROP_DIRECTORY = 40965
_THUMBNAIL_START, _THUMBNAIL_LENGTH = 513, 514
_SHORT, _LONG, _RATIONAL, _LONG8 = 3, 4, 5, 16
_ENTRY_SIZE = 12
_WHOLE_NUMBERS = {_SHORT: "H", _LONG: "I", 8: "h", 9: "i", 13: "I"}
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
        with hushed():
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
    if isinstance(note := tags.get(maker_notes.CODE, Tag(0, None)).value, bytes):
        placed = maker_notes.MakerNote(note)
        placed.offset = _value_offset(file, offset or 0, maker_notes.CODE)
        tags[maker_notes.CODE] = Tag(tags[maker_notes.CODE].type, placed)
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
    written = directory.tobytes(offset)
    if isinstance(note := tags.get(maker_notes.CODE, Tag(0, None)).value, maker_notes.MakerNote):
        written = written.replace(note, note.moved_to(offset + written.find(note)), 1)
    file.write(written)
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


class Patch:
    """Changes a block in place: writing it anew would break the offsets in makers' notes.

    It reaches the whole numbers of the first directory and of EXIF's, as far as they can be read.
    """

    def __init__(self, block: bytes) -> None:
        self.data = bytearray(block)
        self._order = "<" if block.startswith(b"II") else ">"
        self._entries: dict[int, tuple[int, int]] = {}  # by code: its directory and its own place
        self._link = None  # where the first directory names the thumbnail's
        with suppress(struct.error):
            self._link = self._list(self._number("I", 4))
            for directory in self.get(EXIF_DIRECTORY)[:1]:
                self._list(directory)

    def get(self, code: int) -> tuple[int, ...]:
        with suppress(KeyError, struct.error):
            layout, place = self._values(self._entries[code][1])
            return struct.unpack_from(layout, self.data, place)
        return ()

    def put(self, code: int, values: Sequence[int]) -> None:
        """Change a tag that is there. It is removed if it has no room for these values."""
        if self.get(code):
            layout, place = self._values(self._entries[code][1])
            try:
                packed = struct.pack(layout, *values)
                self.data[place : place + len(packed)] = packed
            except struct.error:
                self.remove(code)

    def remove(self, code: int) -> None:
        directory, entry = self._entries[code]
        count = self._number("H", directory)
        end = directory + 2 + count * _ENTRY_SIZE + 4
        if end <= len(self.data):
            self.data[entry:end] = self.data[entry + _ENTRY_SIZE : end] + bytes(_ENTRY_SIZE)
            struct.pack_into(self._order + "H", self.data, directory, count - 1)
            vars(self).update(vars(Patch(bytes(self.data))))

    def remove_thumbnail(self) -> None:
        """Its bytes go too: they would still show what a crop left out."""
        with suppress(struct.error):
            if self._link and (directory := self._number("I", self._link)):
                self.data[self._link : self._link + 4] = bytes(4)
                self._list(directory)
                for start, length in zip(
                    self.get(_THUMBNAIL_START), self.get(_THUMBNAIL_LENGTH), strict=False
                ):
                    if self.data[start : start + 2] == b"\xff\xd8":
                        span = slice(start, start + length)
                        self.data[span] = bytes(len(self.data[span]))

    def _number(self, letter: str, place: int) -> int:
        return struct.unpack_from(self._order + letter, self.data, place)[0]

    def _list(self, directory: int) -> int:
        """Note a directory's entries, and return the place that follows them."""
        end = directory + 2 + self._number("H", directory) * _ENTRY_SIZE
        for entry in range(directory + 2, end, _ENTRY_SIZE):
            self._entries.setdefault(self._number("H", entry), (directory, entry))
        return end

    def _values(self, entry: int) -> tuple[str, int]:
        letter, count = _WHOLE_NUMBERS[self._number("H", entry + 2)], self._number("I", entry + 4)
        layout = f"{self._order}{count}{letter}"
        return layout, entry + 8 if struct.calcsize(layout) <= 4 else self._number("I", entry + 8)


def take_orientation(data: bytes) -> tuple[int | None, bytes]:
    """The orientation, and the block as it should be once the pixels have been turned upright."""
    patch = Patch(data)
    orientation = next(iter(patch.get(ORIENTATION)), None)
    if orientation is None or not 2 <= orientation <= 8:
        return None if orientation is None else 1, data
    patch.put(ORIENTATION, [1])
    patch.remove_thumbnail()  # which is still on its side
    return orientation, bytes(patch.data)


def only_orientation(block: bytes) -> bytes | None:
    """A block that says nothing but how to turn the pixels, if they have yet to be turned."""
    orientation, _ = take_orientation(block)
    return None if orientation in (None, 1) else build({ORIENTATION: Tag(_SHORT, orientation)})


def _value_offset(file: IO[bytes], directory: int, code: int) -> int:
    """Where a tag's value stands, which Pillow does not tell."""
    file.seek(0)
    header = file.read(4)
    order = "<" if header.startswith(b"II") else ">"
    counter, entry = (
        struct.Struct(order + f) for f in (("Q", "H10xQ") if b"+" in header else ("H", "H6xI"))
    )
    file.seek(directory)
    data = file.read(min(counter.unpack(file.read(counter.size))[0], 0xFFFF) * entry.size)
    return dict(entry.iter_unpack(data[: len(data) - len(data) % entry.size])).get(code, 0)


def _empty_directory(file: IO[bytes]) -> Any:
    """Pillow's directory, set to the byte order and offset size of this file."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    file.seek(0)
    header = file.read(16)
    if header.startswith(b"MM\0+"):  # Pillow looks for BigTIFF's mark in the third byte only
        return ImageFileDirectory_v2(b"II+\0" + header[4:], prefix=b"MM")
    return ImageFileDirectory_v2(header if header.startswith(b"II+") else header[:8])
