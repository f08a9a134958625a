"""The boxes around an AVIF's pixels, which are also a HEIC's.

Neither Pillow nor imagecodecs reports the depth or colour tags, and only imagecodecs writes more
than 8 bits, with no metadata.
"""

import io
import struct
from collections.abc import Iterator
from mmap import mmap

Box = tuple[bytes, bytes]  # its name and its body
_XMP_TYPE = b"application/rdf+xml\0"
# Where a box has its duration, in version 0 and in version 1.
_DURATIONS = {b"mvhd": (16, 24), b"tkhd": (20, 28), b"elst": (8, 8)}
_EDITS = b"moov", b"trak", b"edts", b"elst"
_MOST_PLAYS = 2**16 - 1  # which every animated format can hold


def split(data: bytes | mmap) -> Iterator[Box]:
    """The boxes at one level, less the body of the one that holds the pixels."""
    start = 0
    while start + 8 <= len(data):
        (length, name), body = struct.unpack_from(">I4s", data, start), start + 8
        if length == 1:
            (length,), body = struct.unpack_from(">Q", data, body), body + 8
        end = max(start + length, body) if length else len(data)
        yield name, b"" if name == b"mdat" else data[body:end]
        start = end


def _joined(*boxes: Box) -> bytes:
    return b"".join(struct.pack(">I4s", len(body) + 8, name) + body for name, body in boxes)


class _Fields(io.BytesIO):
    def number(self, size: int) -> int:
        if len(data := self.read(size)) < size:
            raise EOFError("it ends early")
        return int.from_bytes(data)


class Still:
    """The items of a file's `meta` box, of which the primary one is the picture."""

    def __init__(self, data: bytes | mmap) -> None:
        self._data, self._top = data, dict(split(data))
        self._meta = dict(split(self._top.get(b"meta", b"")[4:]))
        self._tables = dict(split(self._meta.get(b"iprp", b"")))
        self._properties = [*split(self._tables.get(b"ipco", b""))]
        self._primary = int.from_bytes(self._meta.get(b"pitm", b"")[4:])

    def properties(self) -> list[Box]:
        """Those of the picture, and not of its alpha or gain map."""
        links = self._links().get(self._primary, [])
        return [self._properties[index - 1] for _, index in links if index]

    def exif(self) -> bytes | None:
        """From its TIFF header on."""
        listing = self._meta.get(b"iinf", bytes(6))
        for _, entry in split(listing[8 if listing[0] else 6 :]):
            end = 8 if entry[0] > 2 else 6
            if entry[end + 2 : end + 6] == b"Exif":
                item = b"".join(self._extents()[int.from_bytes(entry[4:end])])
                return item[4 + int.from_bytes(item[:4]) :]
        return None

    def with_metadata(self, properties: list[Box], exif: bytes | None, xmp: bytes | None) -> bytes:
        """A file as libavif writes it, with more about its picture."""
        contents = {item: b"".join(parts) for item, parts in self._extents().items()}
        links = self._links()
        first = len(self._properties) + 1
        links[self._primary] += [(False, first + i) for i in range(len(properties))]
        entries, references = self._meta[b"iinf"][6:], self._meta.get(b"iref", bytes(4))
        notes = {b"ExifExif\0": exif and bytes(4) + exif, b"mimeXMP\0" + _XMP_TYPE: xmp}
        for label, content in notes.items():
            if content:
                contents[item := max(contents) + 1] = content
                entries += _joined((b"infe", struct.pack(">B3xH2x", 2, item) + label))
                references += _joined((b"cdsc", struct.pack(">3H", item, 1, self._primary)))
        table = struct.pack(">4xI", len(links)) + b"".join(
            struct.pack(">HB", item, len(own)) + bytes(needed << 7 | index for needed, index in own)
            for item, own in links.items()
        )
        changed = {
            b"iinf": struct.pack(">4xH", len(contents)) + entries,
            b"iprp": _joined((b"ipco", _joined(*self._properties, *properties)), (b"ipma", table)),
        } | ({b"iref": references} if references[4:] else {})

        def head(offset: int) -> bytes:
            places = struct.pack(">4xBxH", 0x44, len(contents))  # offsets and lengths of 4 bytes
            for item, content in contents.items():
                places += struct.pack(">H2xHII", item, 1, offset, len(content))
                offset += len(content)
            meta = _joined(*(self._meta | changed | {b"iloc": places}).items())
            return _joined((b"ftyp", self._top[b"ftyp"]), (b"meta", bytes(4) + meta))

        return head(len(head(0)) + 8) + _joined((b"mdat", b"".join(contents.values())))

    def _links(self) -> dict[int, list[tuple[bool, int]]]:
        """For each item, its properties: whether a reader must know it, and its number from 1."""
        fields = _Fields(self._tables.get(b"ipma", bytes(8)))
        version, size = fields.number(1), 1 + (fields.number(3) & 1)
        links = {}
        for _ in range(fields.number(4)):
            item = fields.number(4 if version else 2)
            words = [fields.number(size) for _ in range(fields.number(1))]
            links[item] = [(bool(w >> 8 * size - 1), w % 2 ** (8 * size - 1)) for w in words]
        return links

    def _extents(self) -> dict[int, list[memoryview]]:
        fields = _Fields(self._meta[b"iloc"])
        version = fields.number(4) >> 24
        offset_size, length_size = divmod(fields.number(1), 16)
        base_size, index_size = divmod(fields.number(1), 16)
        contents, wide = {}, 4 if version > 1 else 2
        for _ in range(fields.number(wide)):
            item, is_inline = fields.number(wide), version and fields.number(2) & 15
            _, base, parts = fields.number(2), fields.number(base_size), []
            for _ in range(fields.number(2)):
                fields.number(index_size if version else 0)
                start, length = base + fields.number(offset_size), fields.number(length_size)
                source = self._meta.get(b"idat", b"") if is_inline else self._data
                parts.append(memoryview(source)[start : start + length])
            contents[item] = parts
        return contents


def plays_in(data: bytes) -> int:
    """How often an animation runs; 0 is for ever. Its track lasts so many times its edit list."""
    track, edits = _inside(data, b"moov", b"trak", b"tkhd"), _inside(data, *_EDITS)
    if not edits or not track:
        return 0  # the file does not say, and browsers then repeat it
    if not edits[3] & 1:
        return 1
    once = int.from_bytes(edits[_duration(b"elst", edits)])
    whole = track[_duration(b"tkhd", track)]
    plays = -(-int.from_bytes(whole) // once) if once and whole.strip(b"\xff") else 0
    return plays if plays <= _MOST_PLAYS else 0


def with_plays(data: bytes, plays: int) -> bytes:
    """For an animation that libavif wrote to run for ever."""

    def changed(name: bytes, body: bytes) -> bytes:
        if name in _EDITS[:-1]:
            return _joined(*((inner, changed(inner, held)) for inner, held in split(body)))
        if name == b"elst":
            return body[:3] + bytes([plays > 1]) + body[4:]
        if name not in _DURATIONS:
            return body
        place = _duration(name, body)
        return body[: place.start] + (plays * once).to_bytes(8) + body[place.stop :]

    movie, edits = _inside(data, b"moov"), _inside(data, *_EDITS)
    once = int.from_bytes(edits[_duration(b"elst", edits)])
    return data.replace(movie, changed(b"moov", movie), 1)


def _inside(data: bytes, *path: bytes) -> bytes:
    for name in path:
        data = next((body for found, body in split(data) if found == name), b"")
    return data


def _duration(name: bytes, body: bytes) -> slice:
    start = _DURATIONS[name][body[0] > 0]
    return slice(start, start + (8 if body[0] else 4))
