"""A camera maker's note, whose offsets must follow it when it moves in a file.

Most notes are a label and a TIFF directory. Canon, Sony and Panasonic count its offsets from the
start of the whole EXIF block; Nikon, Fujifilm and Apple count from the note, which may then move
freely. Which it is shows in where the offsets point.
"""

import logging
import struct
from typing import NamedTuple

CODE = 37500
_LABEL_LENGTHS = range(0, 20, 2)
_TYPE_BYTES = dict(enumerate((1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4), 1))
_ENTRY_BYTES = 12
_LONG, _UNDEFINED, _DIRECTORY = 4, 7, 13
_MOST_ENTRIES = 512


class _Link(NamedTuple):
    place: int  # of the offset, in the note
    kind: int
    target: int
    size: int  # 0 for a number that is an offset only if a directory stands there


class MakerNote(bytes):
    offset: int = 0  # where it stood

    def moved_to(self, offset: int) -> bytes:
        note, shift = bytearray(self), offset - self.offset
        for start in _LABEL_LENGTHS:
            for order in "<>":
                if (places := self._pointers(order, start)) is None:
                    continue
                if places and self[-8:-4] in (b"II*\0", b"MM\0*"):  # Canon ends with its offset
                    places.add(len(note) - 4)
                for place in places:
                    (old,) = struct.unpack_from(order + "I", note, place)
                    struct.pack_into(order + "I", note, place, (old + shift) % 2**32)
                return bytes(note)
        return bytes(note)

    def _pointers(self, order: str, start: int) -> set[int] | None:
        """The places of the offsets that must follow the note; None if no directory is here."""
        if (links := self._links(order, start)) is None:
            return None
        inside = range(self.offset + start, self.offset + len(self))
        sure = [link for link in links if link.size]
        if not all(link.target in inside for link in sure):
            if all(link.target + link.size <= len(self) for link in sure):
                return set()
            logging.getLogger("pcaimage").warning(
                "dropped what the maker's note keeps outside itself, such as a preview"
            )
        places: set[int] = set()
        for link in links if sure else ():  # the list grows by those of nested directories
            if link.target not in inside or link.place in places:
                continue
            may_nest = link.kind in (_UNDEFINED, _DIRECTORY) or not link.size
            nested = self._links(order, link.target - self.offset) if may_nest else None
            is_nested = nested is not None and all(n.target in inside for n in nested if n.size)
            if link.size or is_nested:
                places.add(link.place)
            links += nested if nested and is_nested else []
        return places

    def _links(self, order: str, start: int) -> list[_Link] | None:
        count = int.from_bytes(self[start : start + 2], "little" if order == "<" else "big")
        end = start + 2 + count * _ENTRY_BYTES
        if not 0 < count <= _MOST_ENTRIES or end > len(self):
            return None
        entries = [*struct.iter_unpack(order + "HHII", self[start + 2 : end])]
        if sum(kind in _TYPE_BYTES for _, kind, _, _ in entries) < 0.9 * count:
            return None
        links = []
        for index, (_, kind, length, at) in enumerate(entries):
            place, size = start + 10 + index * _ENTRY_BYTES, length * _TYPE_BYTES.get(kind, 0)
            if size > 4 or kind == _DIRECTORY:
                links.append(_Link(place, kind, at, size))
            elif kind == _LONG:
                links.append(_Link(place, kind, at, 0))
        return links
