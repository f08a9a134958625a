"""Variable-length integers, and a reader that turns running out of bytes into our own error."""

import zlib
from collections.abc import Callable

from pcaimage.errors import DamagedFileError

Buffer = bytes | memoryview
RAW_DEFLATE = -15
CRC_BYTES = 4
DAMAGED = "the file is damaged: "


def damage(fault: str) -> DamagedFileError:
    return DamagedFileError(DAMAGED + fault)


def require(condition: object, fault: str) -> None:
    if not condition:
        raise damage(fault)


def numbers(*values: int) -> bytes:
    """Unsigned LEB128: seven bits a byte, lowest first."""
    out = bytearray()
    for value in map(int, values):
        while value > 127:
            out.append(value & 127 | 128)
            value >>= 7
        out.append(value)
    return bytes(out)


def signed(value: int) -> int:
    """0, -1, 1, -2 ... as 0, 1, 2, 3 ..."""
    return 2 * value if value >= 0 else -2 * value - 1


def sized(data: Buffer) -> bytes:
    return numbers(len(data)) + data


def checksum(data: Buffer) -> bytes:
    return zlib.crc32(data).to_bytes(CRC_BYTES, "little")


def is_sound(chunk: Buffer) -> bool:
    """Whether it ends with the checksum of its other bytes."""
    return chunk[-CRC_BYTES:] == checksum(chunk[:-CRC_BYTES])


def inflate(data: Buffer, most: int, check_size: Callable[[int], None] | None = None) -> bytes:
    """A whole bare Deflate stream of at most `most` bytes. `check_size` may refuse it first."""
    inflater = zlib.decompressobj(RAW_DEFLATE)
    try:
        stream = inflater.decompress(data, most + 1)
    except zlib.error:
        stream = b""
    if check_size:
        check_size(len(stream))
    is_whole = inflater.eof and not inflater.unused_data and len(stream) <= most
    require(is_whole, "a part of it cannot be inflated")
    return stream


class Reader:
    def __init__(self, data: Buffer) -> None:
        self.data, self.position = data, 0

    def take(self, count: int) -> Buffer:
        require(count <= len(self.data) - self.position, "a part of it ends too soon")
        self.position += count
        return self.data[self.position - count : self.position]

    def number(self, low: int = 0, high: int = 2**63) -> int:
        value = 0
        for shift in range(0, 63, 7):
            byte = self.take(1)[0]
            value |= (byte & 127) << shift
            if byte < 128:
                break
        require(byte < 128 and low <= value <= high, "a number is out of range")
        return value

    def signed(self, limit: int) -> int:
        value = self.number(0, 2 * limit)
        return -(value + 1) // 2 if value & 1 else value // 2

    def sized(self) -> Buffer:
        return self.take(self.number())

    def rest(self) -> Buffer:
        return self.take(len(self.data) - self.position)

    def verify(self, part: str) -> None:
        """Check the checksum that comes next against all the bytes before it."""
        expected = checksum(self.data[: self.position])
        require(self.take(CRC_BYTES) == expected, f"{part} fails its checksum")
