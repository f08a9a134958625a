"""A grey ICC profile as an RGB one, for formats that store grey as three equal bands."""

import struct

_HEADER_BYTES = 128
# sRGB's, adapted to D50. Any that add up to white would do, as no colour is used.
_PRIMARIES = {b"r": (28578, 14581, 912), b"g": (25241, 46981, 6362), b"b": (9371, 3974, 46787)}


def is_grey(profile: bytes | None) -> bool:
    return profile is not None and profile[16:20] == b"GRAY"


def as_rgb(profile: bytes) -> bytes | None:
    """With the same tone curve for each band; None if the profile has no such curve."""
    try:
        (count,) = struct.unpack_from(">I", profile, _HEADER_BYTES)
        listed = struct.iter_unpack(">4sII", profile[_HEADER_BYTES + 4 :][: 12 * count])
        old = {name: profile[start : start + length] for name, start, length in listed}
    except struct.error:
        return None
    if b"kTRC" not in old or profile[20:24] != b"XYZ ":
        return None
    tags = {name: old[name] for name in (b"desc", b"cprt", b"wtpt", b"chad") if name in old}
    for band, primary in _PRIMARIES.items():
        tags[band + b"XYZ"] = struct.pack(">4s4x3i", b"XYZ ", *primary)
        tags[band + b"TRC"] = old[b"kTRC"]
    table, bodies = struct.pack(">I", len(tags)), b""
    start = _HEADER_BYTES + 4 + 12 * len(tags)
    for name, body in tags.items():
        table += struct.pack(">4sII", name, start + len(bodies), len(body))
        bodies += body + bytes(-len(body) % 4)
    # The size, the class and the colour space change, and the checksum is left unset.
    head = struct.pack(">I", start + len(bodies)) + profile[4:12] + b"mntrRGB " + profile[20:84]
    return head.ljust(_HEADER_BYTES, b"\0") + table + bodies
