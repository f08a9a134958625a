"""Keeps the sizes and regions in EXIF and XMP true when the pixels are turned or cropped.

Both blocks are patched where they stand, so that all else in them keeps its bytes.
"""

import logging
import re
from collections.abc import Callable
from typing import NamedTuple

from pcaimage.picture import exif

Size = tuple[int, int]  # width, height
Box = tuple[float, float, float, float]  # left, top, right, bottom, as shares of the picture

_EXIF_SIZES = ((256, 257), (40962, 40963))
_SUBJECT_AREA, _SUBJECT_LOCATION = 37396, 41492
_XMP_SIZES = (
    ("tiff:ImageWidth", "tiff:ImageLength"),
    ("exif:PixelXDimension", "exif:PixelYDimension"),
    ("stDim:w", "stDim:h"),
)
_REGION_LISTS = ("mwg-rs:RegionList", "MPRI:Regions", "Iptc4xmpExt:ImageRegion")
_LIST_ITEM = re.compile(r"<rdf:li\b[^<>]*?(/?)>|</rdf:li>")
_CENTRED = ("stArea:x", "stArea:y", "stArea:w", "stArea:h")  # the Metadata Working Group's
_CORNERED = tuple(f"Iptc4xmpExt:rb{letter}" for letter in "XYWH")  # IPTC's
_RECTANGLE = "MPReg:Rectangle"  # Microsoft's: left, top, width, height
_PANORAMA = (
    ("GPano:CroppedAreaImageWidthPixels", "GPano:CroppedAreaImageHeightPixels"),
    ("GPano:CroppedAreaLeftPixels", "GPano:CroppedAreaTopPixels"),
)


class Move(NamedTuple):
    """A turn by an EXIF orientation, or a crop, of a picture of the size `whole`."""

    whole: Size
    size: Size
    corner: tuple[int, int] = (0, 0)
    orientation: int = 1

    @classmethod
    def crop(cls, left: int, top: int, size: Size, whole: Size) -> "Move":
        return cls(whole, size, (left, top))

    @classmethod
    def turn(cls, orientation: int, whole: Size) -> "Move":
        return cls(whole, (whole[1], whole[0]) if orientation >= 5 else whole, (0, 0), orientation)

    def point(self, x: float, y: float) -> tuple[float, float]:
        """Where a point goes; both are in shares of their picture's width and height."""
        x, y = x * self.whole[0] - self.corner[0], y * self.whole[1] - self.corner[1]
        x, y = (y, x) if self.orientation >= 5 else (x, y)
        x, y = x / self.size[0], y / self.size[1]
        across, down = self.orientation in (2, 3, 6, 7), self.orientation in (3, 4, 7, 8)
        return 1 - x if across else x, 1 - y if down else y

    def box(self, left: float, top: float, width: float, height: float) -> Box | None:
        """The left, top, width and height of what remains of a box; None if nothing does."""
        xs, ys = zip(self.point(left, top), self.point(left + width, top + height), strict=True)
        left, top = max(min(xs), 0), max(min(ys), 0)
        width, height = min(max(xs), 1) - left, min(max(ys), 1) - top
        return (left, top, width, height) if min(width, height) >= 0 else None


def moved_exif(block: bytes, move: Move) -> bytes:
    patch = exif.Patch(block)
    for codes in _EXIF_SIZES:
        for code, side in zip(codes, move.size, strict=True):
            patch.put(code, [side])
    for code in (_SUBJECT_AREA, _SUBJECT_LOCATION):
        if len(area := patch.get(code)) in (2, 3, 4):  # a centre, then a diameter or two sides
            x, y = move.point(area[0] / move.whole[0], area[1] / move.whole[1])
            extent = area[2:][::-1] if move.orientation >= 5 else area[2:]
            if 0 <= x <= 1 and 0 <= y <= 1:
                patch.put(code, [round(x * move.size[0]), round(y * move.size[1]), *extent])
            else:
                patch.remove(code)
    patch.remove_thumbnail()
    return bytes(patch.data)


def moved_xmp(packet: bytes, move: Move) -> bytes:
    text = packet.decode("latin-1")  # which gives every byte back
    # Some programs mark faces on the picture as it is shown, and give its size to say so.
    is_turned = move.orientation >= 5 and _numbers(text, _XMP_SIZES[2]) == [*move.size] != [
        *move.whole
    ]
    for names in _XMP_SIZES:
        text = _put(text, names, move.size)
    if move.orientation == 1 and _numbers(text, _PANORAMA[0]) == [*move.whole]:
        left, top = _numbers(text, _PANORAMA[1]) or (0, 0)
        corner = int(left) + move.corner[0], int(top) + move.corner[1]
        text = _put(_put(text, _PANORAMA[0], move.size), _PANORAMA[1], corner)
    for name in () if is_turned else _REGION_LISTS:
        start, end = text.find(f"<{name}"), text.rfind(f"</{name}>")
        if 0 <= start < end:
            moved = _each_item(text[start:end], lambda item: _moved_region(item, move))
            text = text[:start] + moved + text[end:]
    return text.encode("latin-1")


def _each_item(listing: str, change: Callable[[str], str]) -> str:
    """Change the outermost items of an RDF list."""
    parts, depth, done, start = [], 0, 0, 0
    for tag in _LIST_ITEM.finditer(listing):
        start = start if depth else tag.start()
        depth += -1 if tag[0].startswith("</") else 0 if tag[1] else 1
        if depth == 0:
            parts += [listing[done:start], change(listing[start : tag.end()])]
            done = tag.end()
    return "".join([*parts, listing[done:]])


def _moved_region(item: str, move: Move) -> str:
    """Nothing is left of a region that lies outside a crop."""
    if centre := _numbers(item, _CENTRED[:2]):
        width, height = _numbers(item, _CENTRED[2:]) or (0, 0)  # a point or circle has no sides
        if not (box := move.box(centre[0] - width / 2, centre[1] - height / 2, width, height)):
            return ""
        for diameter in _numbers(item, ("stArea:d",)):  # a share of the shorter side
            item = _put(item, ("stArea:d",), (diameter * min(move.whole) / min(move.size),))
        return _put(item, _CENTRED, (box[0] + box[2] / 2, box[1] + box[3] / 2, *box[2:]))
    if len(sides := _numbers(item, (_RECTANGLE,))) == 4:
        box = move.box(*sides)
        return _put(item, (_RECTANGLE,), (", ".join(map(_written, box)),)) if box else ""
    if sides := _numbers(item, _CORNERED):
        in_pixels = _get(item, "Iptc4xmpExt:rbUnit") == "pixel"
        before, after = (move.whole * 2, move.size * 2) if in_pixels else ((1,) * 4,) * 2
        if not (box := move.box(*(side / n for side, n in zip(sides, before, strict=True)))):
            return ""
        return _put(item, _CORNERED, tuple(side * n for side, n in zip(box, after, strict=True)))
    if _CORNERED[0] in item:
        logging.getLogger("pcaimage").warning("dropped a round or polygonal region from the XMP")
        return ""
    return item


def _property(name: str) -> re.Pattern[str]:
    """A simple property, be it written as an attribute or as an element."""
    return re.compile(rf"""(\s{name}\s*=\s*["']|<{name}>)([^"'<]*)""")


def _get(text: str, name: str) -> str:
    match = _property(name).search(text)
    return match[2].strip() if match else ""


def _numbers(text: str, names: tuple[str, ...]) -> list[float]:
    try:
        return [float(word) for name in names for word in _get(text, name).split(",")]
    except ValueError:
        return []


def _put(text: str, names: tuple[str, ...], values: tuple[float | str, ...]) -> str:
    for name, value in zip(names, values, strict=True):
        text = _property(name).sub(rf"\g<1>{_written(value)}", text)
    return text


def _written(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.6f}".rstrip("0").rstrip(".")
