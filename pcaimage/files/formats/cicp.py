"""The numbered colour spaces and the light levels of HEIC and AVIF, kept as PNG's chunks."""

import struct

Chunks = tuple[tuple[str, bytes], ...]

SRGB, UNSPECIFIED = (1, 13), (2, 2)  # primaries and transfer curve
_SRGB_PRIMARIES = (1, 2)
_SRGB_LIKE_CURVES = (1, 2, 6, 13)
_PER_NIT = 10_000  # PNG's unit of light


def chunks(primaries: int, transfer: int) -> Chunks:
    """No chunk for what every viewer assumes anyway. Decoded samples are full-range RGB."""
    if primaries in _SRGB_PRIMARIES and transfer in _SRGB_LIKE_CURVES:
        return ()
    return (("cICP", bytes([primaries, transfer, 0, 1])),)


def light_chunks(boxes: dict[bytes, bytes]) -> Chunks:
    """From the `mdcv` and `clli` boxes. The first lists green, blue, red; PNG starts with red."""
    found = []
    if display := boxes.get(b"mdcv"):
        found.append(("mDCV", display[8:12] + display[:8] + display[12:]))
    if any(levels := struct.unpack(">HH", boxes.get(b"clli", bytes(4)))):
        found.append(("cLLI", struct.pack(">II", *(level * _PER_NIT for level in levels))))
    return tuple(found)


def light_boxes(held: Chunks) -> dict[bytes, bytes]:
    """The inverse of `light_chunks`."""
    boxes, named = {}, dict(held)
    if len(display := named.get("mDCV", b"")) == 24:
        boxes[b"mdcv"] = display[4:12] + display[:4] + display[12:]
    if len(levels := named.get("cLLI", b"")) == 8:
        nits = (min(round(level / _PER_NIT), 0xFFFF) for level in struct.unpack(">II", levels))
        boxes[b"clli"] = struct.pack(">HH", *nits)
    return boxes
