"""Finds the one wrong byte in a chunk, from how its CRC-32 fails.

A CRC is linear: the difference between the stored and the computed one depends only on the wrong
bits and their distance from the end. Heavier damage gives a random difference, which each possible
place and value explains with a chance of 2^-32. So few are tried that 999 in 1,000 such chunks
are left alone.
"""

import zlib

from pcaimage.codec.bitstream import wire
from pcaimage.codec.bitstream.wire import CRC_BYTES, Buffer, Reader
from pcaimage.errors import DamagedFileError

MOST_GUESSES = 2**22
_ANY_CHANGE = range(1, 256)
_ONE_BIT = [1 << bit for bit in range(8)]
_STRIDE = 1024
_LONGEST_LENGTH = 3  # bytes, of a sized chunk that is short enough to mend


def mended(chunk: Buffer) -> bytes | None:
    """The chunk as it was: any one byte can be put right in 16 kB, and one bit in 512 kB."""
    size = len(chunk)
    changes = _ANY_CHANGE if size * len(_ANY_CHANGE) <= MOST_GUESSES else _ONE_BIT
    if size < CRC_BYTES or size * len(changes) > MOST_GUESSES:
        return None
    # Baby steps from the difference meet giant steps from each change.
    strides: dict[int, tuple[int, int]] = {}
    for change in changes:
        effect = change
        for distance in range(_STRIDE, size + _STRIDE, _STRIDE):
            effect = _advanced(effect, _STRIDE)
            strides[effect] = change, distance
    difference = zlib.crc32(chunk[:-CRC_BYTES]) ^ int.from_bytes(chunk[-CRC_BYTES:], "little")
    found = []
    for step in range(_STRIDE):
        change, distance = strides.get(_advanced(difference, CRC_BYTES + step), (0, 0))
        if change and distance - step <= size:
            found.append(_changed(chunk, size - distance + step, change))
    return found[0] if len(found) == 1 else None


def mended_sized(data: Buffer) -> bytes | None:
    """The same for the sized chunk that `data` begins with, whose length may be what is wrong."""
    lead = bytes(data[:_LONGEST_LENGTH])
    if (size := _stated_size(lead)) <= len(data) and (chunk := mended(data[:size])):
        return chunk if _stated_size(chunk) == size else None
    for at in range(len(lead)):
        for guess in (_changed(lead, at, change) for change in _ANY_CHANGE):
            other = _stated_size(guess)
            if other != size and other <= len(data):
                chunk = guess + data[len(guess) : other]
                if wire.is_sound(chunk):
                    return chunk
    return None


def _stated_size(lead: bytes) -> int:
    reader = Reader(lead[:_LONGEST_LENGTH])
    try:
        return reader.number(1) + reader.position + CRC_BYTES
    except DamagedFileError:
        return 2**63


def _advanced(difference: int, count: int) -> int:
    """What a difference between two CRCs becomes after `count` more equal bytes."""
    return zlib.crc32(bytes(count), difference) ^ zlib.crc32(bytes(count))


def _changed(data: Buffer, at: int, change: int) -> bytes:
    return b"".join([data[:at], bytes([data[at] ^ change]), data[at + 1 :]])
