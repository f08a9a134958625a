"""Scores results against a clean twin of the picture that they came from."""

from dataclasses import replace

import numpy as np

from pcaimage import metrics
from pcaimage.errors import PictureError
from pcaimage.picture.calibration import stored_like
from pcaimage.picture.model import Picture


class Reference:
    """Samples that are missing from either picture are left out. `peak` is in stored units."""

    def __init__(self, clean: Picture, noisy: Picture, data_range: float | None = None) -> None:
        clean = stored_like(clean, noisy)
        shapes, types = zip(
            *((np.atleast_3d(p.pixels).shape, p.pixels.dtype) for p in (clean, noisy)), strict=True
        )
        # Two integer types have different scales. Floats are taken to be in the other's units.
        scales_differ = types[0] != types[1] and "f" not in (types[0].kind, types[1].kind)
        if shapes[0] != shapes[1] or scales_differ:
            theirs, ours = (f"{p.pixels.shape} {p.pixels.dtype}" for p in (clean, noisy))
            raise PictureError(f"the reference is {theirs}, but the picture is {ours}")
        self.clean = replace(clean, pixels=clean.pixels.reshape(noisy.pixels.shape))
        self.peak = metrics.peak_of(clean, data_range)
        self._noisy = noisy

    def scores(self, result: Picture) -> tuple[float, float]:
        """PSNR and SSIM."""
        pair = self.clean.pixels, result.pixels, self.peak, self._invalid
        return metrics.psnr(*pair), metrics.ssim(*pair)

    def _invalid(self, rows: slice, cols: slice) -> np.ndarray | None:
        first, second = self.clean.invalid(rows, cols), self._noisy.invalid(rows, cols)
        return second if first is None else first if second is None else first | second
