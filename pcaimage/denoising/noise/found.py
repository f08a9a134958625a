"""The one description of a picture's noise, which every method and report works from."""

from dataclasses import dataclass, replace

import numpy as np

from pcaimage.denoising.noise.clipping import UNCLIPPED, Bounds
from pcaimage.denoising.noise.curve import Curve, Curves


@dataclass(frozen=True)
class Noise:
    """`curves` make the noise even from shadows to highlights.

    Then `pixels @ analysis` are planes with noise of deviation 1, and `@ synthesis` leads back.
    """

    deviations: np.ndarray  # of each band, in the picture's units: the root mean square
    analysis: np.ndarray  # (C, planes)
    synthesis: np.ndarray  # (planes, C)
    white: bool = True  # otherwise the planes' noise is 1 at its strongest frequencies
    curves: Curves = ()  # empty if the noise is even in every band
    # In place of those, where a camera has mixed the colours' noise: its level by their mean.
    shading: Curve | None = None
    bounds: Bounds = UNCLIPPED
    centre: np.ndarray | None = None  # of a cube, in which all that the planes leave out is noise
    strength: float = 1
    is_judged: bool = False  # by the network alone, which is less sure than a measure
    opponent: bool = False  # whether the planes are a colour photo's luma and chroma
    dark_spikes: bool = False  # whether single pixels fall far below the rest of the noise
    mosaic: bool = False  # whether the bands are the four colours of a Bayer mosaic

    @property
    def sigma(self) -> float:
        return root_mean_square(self.deviations)

    @property
    def level(self) -> float:
        """The deviation of the white noise that is to be removed in place of this noise."""
        if self.white or not self.synthesis.size:
            return self.sigma * self.strength
        return root_mean_square(np.hypot.reduce(self.synthesis))

    @property
    def strongest_in(self) -> str | None:
        """Either "highlights" or "shadows"; None for even noise."""
        rises = [curve.rises for curve in (*self.curves, self.shading) if curve]
        return None if not rises else "highlights" if 2 * sum(rises) >= len(rises) else "shadows"

    def scaled(self, factor: float | np.ndarray) -> "Noise":
        """With planes for noise that is stronger by this factor, in all bands or in each."""
        analysis = self.analysis / np.reshape(factor, (-1, 1))
        return replace(self, analysis=analysis, synthesis=self.synthesis * factor)


def root_mean_square(values: np.ndarray) -> float:
    return float(np.hypot.reduce(values) / len(values) ** 0.5)


def reciprocals(values: np.ndarray) -> np.ndarray:
    """0 stays 0, so that a band with no noise is in no plane."""
    return np.divide(1, values, out=np.zeros(values.shape), where=values > 0)
