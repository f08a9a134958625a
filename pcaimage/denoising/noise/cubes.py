"""The noise of a cube: each band's curve, and the components that stand above it.

The other bands tell what a band should be at each pixel, so its noise is seen pixel by pixel.
"""

import numpy as np

from pcaimage.denoising.noise.bands import band_noise, noise_edge, predicted_by_others
from pcaimage.denoising.noise.curve import Curve, Curves, evened
from pcaimage.denoising.noise.found import Noise, reciprocals
from pcaimage.denoising.noise.sampling import Sample
from pcaimage.denoising.noise.white import from_differences
from pcaimage.pca.estimator import PCA

_MOST_VALUES = 2**20  # to which the curves are fitted
_FEWEST_PIXELS = 200
_VARYING = 1.5  # the variance in a typical band's highlights, relative to its shadows
_ONE_SENSOR = 0.1  # bands whose variance is typically this close to a common line share that line
# A component that barely clears the noise brings more noise than signal, even once denoised.
_LEAST_EXCESS = 1.04
# Noise that neighbouring bands share can raise a component this far, but gives it no shapes.
_SURE_EXCESS = 1.5
_SHAPED = 3.5  # standard errors of the correlation between neighbouring pixels


def cube_noise(sample: Sample, given: np.ndarray | None, strength: float) -> Noise:
    bands = sample.blocks.shape[3]
    held = sample.valid.sum(axis=3)
    full = held >= np.median(held)
    curves: Curves = []
    blocks = sample.blocks
    table = blocks[full]
    if given is not None:
        deviations = np.where(np.ptp(table, axis=0) > 0, given, 0.0)
    elif len(table) < _FEWEST_PIXELS and len(table) < 4 * bands:
        deviations = from_differences(blocks)
    else:
        deviations = band_noise(table)
        curves = _fit_curves(table[: max(_MOST_VALUES // bands, _FEWEST_PIXELS)], deviations)
    if curves:
        blocks = evened(curves, blocks)
        deviations = np.array([curve.typical if curve else 0 for curve in curves])
    inverse, centre = reciprocals(deviations), blocks[full].mean(axis=0)
    components = _signal_components((blocks - centre) * inverse, full, strength**2)
    analysis, synthesis = inverse[:, None] * components.T, components * deviations
    return Noise(deviations, analysis, synthesis, curves=list(curves), centre=centre)


def _signal_components(blocks: np.ndarray, full: np.ndarray, variance: float) -> np.ndarray:
    """As rows, the principal components that noise of this variance cannot account for."""
    table = blocks[full]
    pca = PCA().fit(table)
    excess = pca.explained_variance_ / (variance * noise_edge(*table.shape) or 1e-30)
    count = max(1, int(np.count_nonzero(excess > _LEAST_EXCESS)))
    scores = (blocks @ pca.components_[:count].T) * full[..., None]
    products = np.concatenate(
        [
            (scores[:, 1:] * scores[:, :-1]).reshape(-1, count),
            (scores[:, :, 1:] * scores[:, :, :-1]).reshape(-1, count),
        ]
    )
    shaped = products.sum(axis=0) > _SHAPED * np.linalg.norm(products, axis=0)
    signal = np.flatnonzero(shaped | (excess[:count] > _SURE_EXCESS))
    return pca.components_[signal if signal.size else [0]]


def _fit_curves(table: np.ndarray, deviations: np.ndarray) -> Curves:
    """A straight line of variance for each band; none if the noise is even."""
    noisy = np.flatnonzero(deviations > 1e-6 * np.ptp(table, axis=0))
    if len(noisy) < 8 or len(table) < _FEWEST_PIXELS:
        return []
    values = table[:, noisy] / deviations[noisy]
    weights = np.ones((len(values), 1))
    for _ in range(2):
        # Scaling whole pixels evens out their noise, and leaves the cube's rank as it is.
        low = values.min(axis=0)
        brightness, errors = predicted_by_others((values - low) * weights)
        brightness, power = brightness / weights + low, np.square(errors / weights)
        ends = np.quantile(brightness, [0.02, 0.98], axis=0)
        ends[1] = np.maximum(ends[1], ends[0] + 1e-3)
        variances, fitted = _fit_lines(brightness, power, ends)
        if np.median(variances[1] / variances[0]) < _VARYING:
            return []
        weights = 1 / np.sqrt((fitted / fitted.mean(axis=0)).mean(axis=1, keepdims=True))
        weights *= np.sqrt(1 / np.mean(fitted * np.square(weights)))
    scale = deviations[noisy]
    brightness, power, ends = brightness * scale, power * scale**2, ends * scale
    variances, fitted = variances * scale**2, fitted * scale**2

    span = np.quantile(brightness, [0.02, 0.98])[:, None]
    line, common = _fit_lines(brightness.reshape(-1, 1), power.reshape(-1, 1), span)
    common = common.reshape(power.shape)
    typical = np.sqrt(fitted.mean(axis=0))
    if np.quantile(np.abs(np.log(common.mean(axis=0) / typical**2)), 0.8) < _ONE_SENSOR:
        ends, variances = span.repeat(len(noisy), 1), line.repeat(len(noisy), 1)
    curves: list[Curve | None] = [None] * len(deviations)
    for column, band in enumerate(noisy):
        curves[band] = Curve(ends[:, column], variances[:, column], float(typical[column]))
    return curves


def _fit_lines(
    brightness: np.ndarray, power: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's variance at its two `ends`, and at every row."""
    place = (brightness - ends[0]) / (ends[1] - ends[0])
    mean = power.mean(axis=0) + 1e-30
    fitted = np.broadcast_to(mean, power.shape)
    for _ in range(3):
        weights = 1 / np.square(np.maximum(fitted / mean, 0.15))
        weights /= weights.sum(axis=0)
        centre, level = (weights * place).sum(axis=0), (weights * power).sum(axis=0)
        offsets = place - centre
        spread = (weights * np.square(offsets)).sum(axis=0) + 1e-30
        slope = np.maximum((weights * offsets * power).sum(axis=0) / spread, 0)
        darkest = np.maximum(level - slope * centre, mean * 1e-3)
        fitted = np.maximum(darkest + slope * place, darkest / 2)
    return np.array([darkest, darkest + slope]), fitted
