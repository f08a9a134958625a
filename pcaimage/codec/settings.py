"""What a caller asks of the encoder, checked before any picture is read."""

from dataclasses import dataclass
from numbers import Real

from pcaimage.checks import ABOVE_ZERO, DEFAULT_PATCH, Choice, Rules, Span, allow_one, check_fields

TUNES = ("visual", "psnr")
DEFAULT_QUALITY = 80

_RULES: Rules = {
    "quality": Span(Real, 1, 100, "from 1 to 100"),
    "psnr": Span(Real, ABOVE_ZERO, 1000, "above 0 and at most 1000 dB"),
    "size": Span(Real, 1, 2**63, "1 byte or more"),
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

    def __post_init__(self) -> None:
        allow_one(self, "k", "variance")
        allow_one(self, "quality", "psnr", "size")
        check_fields(self, _RULES)

    @property
    def fixes_components(self) -> bool:
        return self.k is not None or self.variance is not None

    @property
    def has_target(self) -> bool:
        return (self.quality, self.psnr, self.size) != (None, None, None)
