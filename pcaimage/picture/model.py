"""One page or frame: what readers return, and what the codec and the denoiser work on."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from pcaimage import limits
from pcaimage.errors import PictureError
from pcaimage.picture.metadata import Colour, Metadata

_WHOLE = slice(None)
_COLOUR_OF_BANDS: dict[int, Colour] = {1: "grey", 3: "rgb"}


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: np.ndarray  # (H, W) or (H, W, C), upright; bool for a 1-bit page, True being white
    alpha: np.ndarray | None = None  # (H, W), not premultiplied
    metadata: Metadata = field(default_factory=Metadata)

    @property
    def bands(self) -> int:
        return self.pixels.shape[2] if self.pixels.ndim == 3 else 1

    @property
    def colour(self) -> Colour:
        """How to show the bands. A bare array of one band counts as grey, and of three as RGB."""
        return self.metadata.colour or _COLOUR_OF_BANDS.get(self.bands, "bands")

    @property
    def nodata(self) -> np.generic | None:
        """The nodata value in the pixels' dtype; None if no finite sample can equal it."""
        value, dtype = self.metadata.nodata, self.pixels.dtype
        if value is None or not math.isfinite(value) or dtype.kind == "b":
            return None
        if dtype.kind == "f":
            with np.errstate(over="ignore"):
                rounded = dtype.type(value)
            return rounded if np.isfinite(rounded) else None
        held = value == int(value) and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max
        return dtype.type(int(value)) if held else None

    def invalid(self, rows: slice = _WHOLE, cols: slice = _WHOLE) -> np.ndarray | None:
        """Marks each NaN, infinite or nodata sample of `pixels[rows, cols]`; None if none is."""
        window = np.asarray(self.pixels[rows, cols])
        marks = ~np.isfinite(window) if window.dtype.kind == "f" else None
        if (nodata := self.nodata) is not None:
            marks = window == nodata if marks is None else marks | (window == nodata)
        return marks if marks is not None and marks.any() else None

    def stripped(self) -> "Picture":
        return replace(self, metadata=self.metadata.stripped())

    def alone(self, number: int = 0, first: Metadata | None = None) -> "Picture":
        return replace(self, metadata=self.metadata.alone(number, first))


def check_array(shape: tuple[int, ...], dtype: np.dtype) -> None:
    """Refuse an array that is no picture, or is over the limits."""
    if dtype.kind not in "buif" or dtype.itemsize > 8:
        raise PictureError(f"a picture holds integers, floats or booleans, not {dtype}")
    if len(shape) not in (2, 3):
        raise PictureError(
            f"a picture has shape (H, W) or (H, W, C), not {shape}"
            + ": `axes=TZYX` or the like says what more dimensions mean" * (len(shape) > 3)
        )
    if min(shape) < 1:
        raise PictureError(f"the picture is empty: its shape is {shape}")
    limits.check_page(*shape)
