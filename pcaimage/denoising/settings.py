"""What a caller asks of the denoiser, checked before any picture is read."""

import math
from dataclasses import dataclass
from numbers import Real

from pcaimage.codec.settings import Settings
from pcaimage.errors import SettingError

_STRONGEST = 100


@dataclass(frozen=True)
class DenoiseSettings:
    """The options of `pcaimage.denoise`, which documents them."""

    sigma: float | None = None
    strength: float = 1.0
    effort: str = "default"
    k: int | None = None
    variance: float | None = None
    method: str | None = None
    patch: int = Settings.patch
    page: bool = False

    def __post_init__(self) -> None:
        # These mean what they mean to the encoder, whose settings check them.
        Settings(
            k=self.k,
            variance=self.variance,
            method=self.method,
            patch=self.patch,
            effort=self.effort,
        )
        sigma, strength = self.sigma, self.strength
        if sigma is not None and not (isinstance(sigma, Real) and 0 <= sigma < math.inf):
            raise SettingError(f"sigma must be 0 or more, not {sigma!r}")
        if not (isinstance(strength, Real) and 0 <= strength <= _STRONGEST):
            raise SettingError(f"strength must be from 0 to {_STRONGEST}, not {strength!r}")
        if self.fixes_components and (sigma is not None or strength != 1):
            raise SettingError("k and variance say what to keep, so they take no sigma or strength")
        if self.patch != Settings.patch and not self.textbook:
            raise SettingError("patch is for the textbook method: give k, variance or method too")

    @property
    def fixes_components(self) -> bool:
        return self.k is not None or self.variance is not None

    @property
    def textbook(self) -> bool:
        return self.fixes_components or self.method is not None
