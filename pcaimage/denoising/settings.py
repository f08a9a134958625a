"""What a caller asks of the denoiser, checked before any picture is read."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

from pcaimage.checks import DEFAULT_PATCH, Choice, Rules, Span, allow_one, check_fields
from pcaimage.denoising.defects.names import checked_remove
from pcaimage.errors import SettingError

FLOAT_TYPES = ("float32", "float64")
_SIGMA = Span(Real, 0, sys.float_info.max, "0 or more")
_RULES: Rules = {
    "strength": Span(Real, 0, 100, "from 0 to 100"),
    "dtype": Choice(FLOAT_TYPES),
}


@dataclass(frozen=True)
class DenoiseSettings:
    """The options of `pcaimage.denoise`, which documents them."""

    sigma: float | tuple[float, ...] | None = None
    strength: float = 1.0
    effort: str = "default"
    k: int | None = None
    variance: float | None = None
    method: str | None = None
    patch: int = DEFAULT_PATCH
    page: bool = False
    straighten: bool = False
    bilevel: bool = False
    remove: tuple[str, ...] = ()
    dtype: str | None = None
    separate: bool = False

    def __post_init__(self) -> None:
        allow_one(self, "k", "variance")
        object.__setattr__(self, "remove", checked_remove(self.remove))
        object.__setattr__(self, "sigma", _checked_sigma(self.sigma))
        # NumPy's types and dtypes stand for their names.
        named = getattr(self.dtype, "__name__", None) or getattr(self.dtype, "name", self.dtype)
        object.__setattr__(self, "dtype", named)
        check_fields(self, _RULES)
        if self.straighten or self.bilevel:
            object.__setattr__(self, "page", True)
        if self.page and self.dtype:
            raise SettingError("a cleaned page keeps its type, so it takes no `dtype=`")
        if self.fixes_components and (self.sigma is not None or self.strength != 1):
            raise SettingError("k and variance say what to keep, so they take no sigma or strength")
        if self.patch != DEFAULT_PATCH and not self.textbook:
            raise SettingError("patch is for the textbook method: give k, variance or method too")

    @property
    def fixes_components(self) -> bool:
        return self.k is not None or self.variance is not None

    @property
    def textbook(self) -> bool:
        return self.fixes_components or self.method is not None


def _checked_sigma(sigma: Any) -> float | tuple[float, ...] | None:
    """One deviation, or one for each band."""
    if (
        isinstance(sigma, Iterable)
        and not isinstance(sigma, str)
        and getattr(sigma, "ndim", None) != 0
    ):
        return tuple(_SIGMA.checked("sigma", each) for each in sigma)
    return None if sigma is None else _SIGMA.checked("sigma", sigma)
