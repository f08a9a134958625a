"""What a caller asks of the denoiser, checked before any picture is read."""

import sys
from dataclasses import dataclass
from numbers import Real

from pcaimage.checks import DEFAULT_PATCH, Rules, Span, allow_one, check_fields
from pcaimage.errors import SettingError

_RULES: Rules = {
    "sigma": Span(Real, 0, sys.float_info.max, "0 or more"),
    "strength": Span(Real, 0, 100, "from 0 to 100"),
}


@dataclass(frozen=True)
class DenoiseSettings:
    """The options of `pcaimage.denoise`, which documents them."""

    sigma: float | None = None
    strength: float = 1.0
    effort: str = "default"
    k: int | None = None
    variance: float | None = None
    method: str | None = None
    patch: int = DEFAULT_PATCH
    page: bool = False

    def __post_init__(self) -> None:
        allow_one(self, "k", "variance")
        check_fields(self, _RULES)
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
