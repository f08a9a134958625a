"""Tells when losing nothing may take fewer bytes than losing something, as for counts or labels."""

import numpy as np

from pcaimage.codec.encoding.defaults import has_few_values
from pcaimage.codec.encoding.groups import Group
from pcaimage.codec.encoding.predicted import exactly
from pcaimage.codec.encoding.trials import Trial
from pcaimage.codec.sampling import scattered
from pcaimage.picture.storage import release

SAMPLED_VALUES, FEWEST_PLACES = 3000, 48
LEAST_SHARE = 0.45  # of the entropy of differences: the corrections seldom get below it


def exact_within(group: Group, size: int) -> Trial | None:
    """The lossless coding, if it takes no more than `size` bytes. Most photos cost no trial."""
    if size < fewest_exact_bytes(group):
        return None
    trial = exactly(group)
    return trial if len(trial) <= size else None


def fewest_exact_bytes(group: Group) -> float:
    """A low guess, from squares of 2 x 2 pixels."""
    pixels = np.atleast_3d(group.picture.pixels)
    height, width, bands = pixels.shape
    if pixels.dtype == bool or has_few_values(group.frames[0]):
        return 0
    count = min(max(SAMPLED_VALUES // bands, FEWEST_PLACES), height * width)
    y, x = np.divmod(scattered(count, height * width), width)
    squares = pixels[(y - [[[0]], [[1]]]) % height, (x - [[0], [1]]) % width]
    release(group.picture.pixels)
    # Ranks make values with gaps between them, such as counts times a gain, as cheap as they are.
    ranks = np.unique(squares, return_inverse=True)[1].reshape(squares.shape)
    across, down = ranks[:, 0] - ranks[:, 1], ranks[0] - ranks[1]
    changes = [across[0]] * (width > 1) + [down[0]] * (height > 1)
    changes += [across[0] - across[1]] * (width > 1 and height > 1)
    changes += [np.diff(change) for change in changes if bands > 1]
    return LEAST_SHARE * min(map(_entropy, changes), default=0) * pixels.size / 8


def _entropy(values: np.ndarray) -> float:
    counts = np.bincount(values.ravel() - values.min())
    shares = counts[counts > 0] / values.size
    return float(-shares @ np.log2(shares))
