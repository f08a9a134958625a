"""Pictures whose values were chosen and not measured: label maps, masks and 1-bit dither."""

import numpy as np

from pcaimage.denoising.noise.sampling import Sample

_PROBED = 128
_FLAT = 0.75  # the share of pixels that equal the next
_MOST_LONE = 0.02  # pixels unlike all four neighbours, for each step to the next pixel
_SMALL_STEP = 2  # times the smallest; rounding cuts faint noise into flat areas, too


def is_drawn(sample: Sample) -> bool:
    """Whether the picture has just two values, or only flat areas with plain steps between."""
    blocks = sample.blocks[:_PROBED]
    if _has_two_values(blocks) and _has_two_values(sample.blocks):
        return True
    if min(blocks.shape[1:3]) < 3:
        return False
    down, across = blocks[:, 1:] != blocks[:, :-1], blocks[:, :, 1:] != blocks[:, :, :-1]
    if not across.any() or across.mean() > 1 - _FLAT:
        return False
    lone = (down[:, 1:] & down[:, :-1])[:, :, 1:-1] & (across[:, :, 1:] & across[:, :, :-1])[
        :, 1:-1
    ]
    steps = np.abs(np.diff(blocks / 2, axis=2)[across])
    finest = np.diff(np.unique(blocks / 2)).min(initial=np.inf)
    return bool(lone.sum() < _MOST_LONE * steps.size and np.median(steps) > _SMALL_STEP * finest)


def _has_two_values(blocks: np.ndarray) -> bool:
    return bool(((blocks == blocks.min()) | (blocks == blocks.max())).all())
