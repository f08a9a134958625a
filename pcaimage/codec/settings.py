"""What a caller asks of the encoder, checked before any picture is read."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from pcaimage.errors import SettingError

METHODS = ("patches", "rows", "bands")
EFFORTS = ("fast", "default", "best")
TUNES = ("visual", "psnr")
DEFAULT_QUALITY = 80
LARGEST_PATCH = 32


@dataclass(frozen=True)
class Settings:
    """The options of `pcaimage.compress`, which documents them."""

    k: int | None = None
    variance: float | None = None
    quality: float | None = None
    psnr: float | None = None
    size: int | None = None
    method: str | None = None
    patch: int = 8
    effort: str = "default"
    tune: str | None = None
    data_range: float | None = None

    def __post_init__(self) -> None:
        self._allow_one("k", "variance")
        self._allow_one("quality", "psnr", "size")
        self._require("k", Integral, 1, math.inf, "a whole number, 1 or more")
        self._require("variance", Real, math.ulp(0), 1, "above 0 and at most 1")
        self._require("quality", Real, 1, 100, "from 1 to 100")
        self._require("psnr", Real, math.ulp(0), 1000, "above 0 and at most 1000 dB")
        self._require("size", Real, 1, 2**63, "1 byte or more")
        self._require("patch", Integral, 1, LARGEST_PATCH, f"from 1 to {LARGEST_PATCH}")
        self._require("data_range", Real, math.ulp(0), 1e308, "above 0")
        for name, choices in (("method", METHODS), ("effort", EFFORTS), ("tune", TUNES)):
            value = getattr(self, name)
            if value not in choices and (value is not None or name == "effort"):
                raise SettingError(f"{name} must be one of {', '.join(choices)}, not {value!r}")

    @property
    def fixes_components(self) -> bool:
        return self.k is not None or self.variance is not None

    @property
    def has_target(self) -> bool:
        return (self.quality, self.psnr, self.size) != (None, None, None)

    def _allow_one(self, *names: str) -> None:
        given = [name for name in names if getattr(self, name) is not None]
        if len(given) > 1:
            raise SettingError(f"{' and '.join(given)} conflict: give one of them")

    def _require(self, name: str, kind: type, low: float, high: float, wanted: str) -> None:
        value = getattr(self, name)
        if value is None and getattr(Settings, name) is None:
            return
        if not (isinstance(value, kind) and low <= (plain := _plain(value)) <= high):
            raise SettingError(f"{name} must be {wanted}, not {value!r}")
        object.__setattr__(self, name, plain)


def _plain(number: Any) -> float:
    """A Python number: arithmetic on NumPy's small integers would wrap."""
    return int(number) if isinstance(number, Integral) else float(number)
