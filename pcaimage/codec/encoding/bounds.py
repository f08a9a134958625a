"""Keeps every error within a bound: corrections, over as much of a PCA picture as pays."""

import math

from pcaimage.codec.bitstream.promises import Promise
from pcaimage.codec.encoding.extents import Extent
from pcaimage.codec.encoding.groups import Group
from pcaimage.codec.encoding.pages import PageEncoder
from pcaimage.codec.encoding.predicted import exactly, predicted
from pcaimage.codec.encoding.source import Source
from pcaimage.codec.encoding.trials import Trial

PREVIEW_STEP = 3 / 255  # of the peak: fine enough to show what fewer components give
STEP_IN_BOUNDS = 1.0


def within_bound(group: Group, bound: float, promise: Promise | None) -> Trial:
    """`bound` is in the units of the stored samples."""
    if not bound:
        return exactly(group)
    return predicted(group, bound, promise, Extent.of(group.picture, hides=False))


def corrected(source: Source, k: int, bound: float, promise: Promise | None) -> Trial:
    """With k components, coded no more finely than is of use to the corrections."""
    encoder = PageEncoder(source, k, promise, bound)
    step = max(STEP_IN_BOUNDS * bound / source.peak, math.sqrt(encoder.truncation_error()))
    return encoder.encode(max(step, PREVIEW_STEP), measure=True)
