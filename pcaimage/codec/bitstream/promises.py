"""What the encoder undertook for a page. It is for information, and free of NumPy."""

import math
import struct
from typing import NamedTuple

from pcaimage.codec.bitstream import wire
from pcaimage.codec.bitstream.wire import Reader, require

_WORDS = {
    "lossless": "every bit comes back",
    "max_error": "no value is off by more than {:.15g}",
    "rmse": "an RMSE of at most {:.15g}",
    "psnr": "a PSNR of at least {:.15g} dB",
    "quality": "quality {:.15g}",
    "size": "at most {:,.0f} bytes",
    "k": "within 0.5 dB of the rank-{:.0f} picture",
}
KINDS = tuple(_WORDS)
_VALUE = struct.Struct("<d")


class Promise(NamedTuple):
    kind: str
    value: float = 0.0

    def describe(self) -> str:
        return _WORDS[self.kind].format(self.value)


LOSSLESS = Promise("lossless")


def promise_bytes(promise: Promise | None) -> bytes:
    kind = wire.numbers(1 + KINDS.index(promise.kind) if promise else 0)
    return kind if promise is None or promise == LOSSLESS else kind + _VALUE.pack(promise.value)


def read_promise(fields: Reader) -> Promise | None:
    if (kind := fields.number(0, len(KINDS))) <= 1:
        return LOSSLESS if kind else None
    (value,) = _VALUE.unpack(fields.take(_VALUE.size))
    require(0 <= value < math.inf, "its promise is out of range")
    return Promise(KINDS[kind - 1], value)
