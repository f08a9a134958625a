"""What a caller asks of the encoder, checked before any picture is read."""

import math
from dataclasses import dataclass
from numbers import Real

from pcaimage.checks import ABOVE_ZERO, DEFAULT_PATCH, Choice, Rules, Span, allow_one, check_fields
from pcaimage.codec.bitstream.promises import LOSSLESS, Promise
from pcaimage.errors import SettingError

TUNES = ("visual", "psnr")
DEFAULT_QUALITY = 80
_TARGETS = ("quality", "psnr", "size", "rmse", "max_error")

_ANY_NUMBER = Span(Real, -math.inf, math.inf, "a number")
_RULES: Rules = {
    "quality": Span(Real, 1, 100, "from 1 to 100"),
    "psnr": Span(Real, ABOVE_ZERO, 1000, "above 0 and at most 1000 dB"),
    "size": Span(Real, 1, 2**63, "1 byte or more"),
    "max_error": Span(Real, 0, 1e308, "0 or more"),
    "rmse": Span(Real, ABOVE_ZERO, 1e308, "above 0"),
    "tune": Choice(TUNES),
}


@dataclass(frozen=True)
class Settings:
    """The options of `pcaimage.compress`, which documents them."""

    k: int | None = None
    variance: float | None = None
    quality: float | None = None
    psnr: float | None = None
    size: int | None = None
    method: str | None = None
    patch: int = DEFAULT_PATCH
    effort: str = "default"
    tune: str | None = None
    data_range: float | None = None
    lossless: bool = False
    max_error: float | None = None
    rmse: float | None = None
    nodata: float | None = None

    def __post_init__(self) -> None:
        allow_one(self, "k", "variance")
        allow_one(self, *_TARGETS)
        check_fields(self, _RULES)
        if self.lossless not in (True, False):
            raise SettingError(f"lossless must be True or False, not {self.lossless!r}")
        if self.lossless and self._target:
            raise SettingError(f"lossless and {self._target} conflict: give one of them")
        if self.nodata is not None:
            is_nan = isinstance(self.nodata, Real) and math.isnan(self.nodata)
            nodata = math.nan if is_nan else _ANY_NUMBER.checked("nodata", self.nodata)
            object.__setattr__(self, "nodata", nodata)

    @property
    def fixes_components(self) -> bool:
        return self.k is not None or self.variance is not None

    @property
    def has_target(self) -> bool:
        return bool(self.lossless or self._target)

    @property
    def is_bounded(self) -> bool:
        return bool(self.lossless) or self.max_error is not None

    def promise(self, k: int | None = None) -> Promise | None:
        """What a page is to record; None for the default quality, which format 1 can hold."""
        if self._target:
            return Promise(self._target, float(getattr(self, self._target)))
        return LOSSLESS if self.lossless else None if k is None else Promise("k", k)

    @property
    def _target(self) -> str | None:
        return next((name for name in _TARGETS if getattr(self, name) is not None), None)
