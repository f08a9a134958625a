"""A camera maker's note, whose offsets must follow it when it moves in a file.

Most notes are a label and a TIFF directory. Canon, Sony and Panasonic count its offsets from the
start of the whole EXIF block; Nikon, Fujifilm and Apple count from the note, which may then move
freely. Which it is shows in where the offsets point.
"""

import struct

CODE = 37500
_LABEL_LENGTHS = range(0, 20, 2)
_TYPE_BYTES = dict(enumerate((1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4), 1))
_ENTRY_BYTES = 12


class MakerNote(bytes):
    offset: int = 0  # where it stood

    def moved_to(self, offset: int) -> bytes:
        note, shift = bytearray(self), offset - self.offset
        for start in _LABEL_LENGTHS:
            for order in "<>":
                if (places := self._pointers(order, start)) is None:
                    continue
                if places and self[-8:-4] in (b"II*\0", b"MM\0*"):  # Canon ends with its offset
                    places.append(len(note) - 4)
                for place in places:
                    (old,) = struct.unpack_from(order + "I", note, place)
                    struct.pack_into(order + "I", note, place, (old + shift) % 2**32)
                return bytes(note)
        return bytes(note)

    def _pointers(self, order: str, start: int) -> list[int] | None:
        """The places of the offsets that must follow the note; None if no directory is here."""
        count = int.from_bytes(self[start : start + 2], "little" if order == "<" else "big")
        end = start + 2 + count * _ENTRY_BYTES
        if not count or end > len(self):
            return None
        entries = [*struct.iter_unpack(order + "HHII", self[start + 2 : end])]
        if sum(kind in _TYPE_BYTES for _, kind, _, _ in entries) < 0.9 * count:
            return None
        spans = {
            start + 10 + index * _ENTRY_BYTES: (at, at + size)
            for index, (_, kind, length, at) in enumerate(entries)
            if (size := length * _TYPE_BYTES.get(kind, 0)) > 4
        }
        if all(last <= len(self) for _, last in spans.values()):
            return []
        inside = range(self.offset + end, self.offset + len(self))
        return [place for place, (first, _) in spans.items() if first in inside]
