"""Keeps every error within a bound: corrections, over as much of a PCA picture as pays."""

import math
from contextlib import suppress

import numpy as np

from pcaimage.codec.bitstream.promises import Promise
from pcaimage.codec.encoding import rate
from pcaimage.codec.encoding.exactness import fewest_exact_bytes
from pcaimage.codec.encoding.extents import Extent
from pcaimage.codec.encoding.groups import Group
from pcaimage.codec.encoding.pages import PageEncoder
from pcaimage.codec.encoding.predicted import exactly, predicted
from pcaimage.codec.encoding.source import Source
from pcaimage.codec.encoding.trials import Trial
from pcaimage.codec.settings import Settings
from pcaimage.errors import PictureError

PREVIEW_STEP = 3 / 255  # of the peak: fine enough to show what fewer components give
# Steps of the PCA picture, in bounds. It pays where it leaves few values to correct, which is where
# its RMSE stays well under the bound. Many bands share the cost of a finer picture, so theirs can
# be coarser.
PICTURE_STEP, CUBE_STEP, BEST_STEPS = 1.4, 2.0, (0.9, 1.4, 2.0, 3.0, 8.0)
PAYING_ERROR = 0.5  # in bounds
PAYING_BITS = 0.4  # for each value


def within_bound(group: Group, bound: float, promise: Promise | None) -> Trial:
    """`bound` is in the units of the stored samples."""
    if bound < 1 and (not bound or group.picture.pixels.dtype.kind != "f"):
        return exactly(group, promise)
    extent, trials = Extent.of(group.picture, hides=False), []
    with suppress(PictureError):  # the values are too far apart or too close for a PCA
        source = Source(group.asking(Settings(max_error=bound)), extent)
        encoder, unit = PageEncoder(source, None, promise, bound), bound / source.peak
        step = _step_for(source, bound)
        if group.settings.effort == "best":
            trials = [encoder.encode(unit * step, measure=True) for step in BEST_STEPS]
        elif _pays(encoder, step, unit):
            encoder.effort = "fast"
            trials = [encoder.encode(step, measure=True)]
            if len(trials[0]) < fewest_exact_bytes(group):
                return trials[0]
    return min([predicted(group, bound, promise, extent), *trials], key=len)


def corrected(source: Source, k: int | None, bound: float, promise: Promise | None) -> Trial:
    """With k components, or those that pay, coded no more finely than is of use to corrections."""
    encoder = PageEncoder(source, k, promise, bound)
    floor = 0 if k is None else encoder.truncation_error()
    step = max(_step_for(source, bound), math.sqrt(floor))
    return encoder.encode(step if bound else max(step, PREVIEW_STEP), measure=True)


def _step_for(source: Source, bound: float) -> float:
    return bound / source.peak * (CUBE_STEP if source.is_cube else PICTURE_STEP)


def _pays(encoder: PageEncoder, step: float, unit: float) -> bool:
    if not encoder.step_range[0] < step < encoder.step_range[1]:
        return False
    (size,), (error,) = rate.predict(encoder, np.array([step]))
    is_small = 8 * size < PAYING_BITS * encoder.source.picture.pixels.size
    return bool(is_small and error < (PAYING_ERROR * unit) ** 2)
