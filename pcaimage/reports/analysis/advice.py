"""Chooses one k from an analysis, and says why."""

from typing import NamedTuple

import numpy as np

from pcaimage.reports.analysis.spectrum import Spectrum
from pcaimage.reports.analysis.subjects import Analysis, Cut
from pcaimage.reports.text import percent
from pcaimage.wording import printable

# A mean over the picture would let sky and blur hide the damage to its subject.
_SHARE_THAT_MUST_HOLD = 0.95
_GOOD_PSNR = 35
_SHORTEST_FLOOR = 5
_JUDGED_VALUES = 2**22
_SAMPLES_FOR_KAISER = 5  # to each variable; with fewer, chance alone gives eigenvalues above 1
_UNEQUAL_SCALES = 10  # the largest deviation of a column over the median one


class Advice(NamedTuple):
    k: int
    reason: str  # completes "k = 5, ..."
    standardize: bool = False


def for_picture(analysis: Analysis, cut: Cut, peak: float) -> Advice:
    """A photo needs enough components to look good, and no picture needs those that hold noise."""
    picture, spectrum = cut.picture, analysis.spectrum
    is_8_bit_grey = picture.colour == "grey" and picture.pixels.dtype == np.uint8
    is_to_look_at = picture.colour in ("rgb", "cmyk") or is_8_bit_grey
    is_modelled = picture.colour == "bands" and cut.layout.method == "bands"
    above_noise = _above_noise(analysis, 1 if is_modelled else _floor(spectrum, 1 / 4))
    if is_to_look_at and not spectrum.standardized and cut.weights is None:
        good = _count_for_looks(analysis, peak)
        if good and (not above_noise or good <= above_noise.k):
            share = f"{_SHARE_THAT_MUST_HOLD:.0%}"
            return Advice(
                good, f"the fewest that keep {share} of the picture above {_GOOD_PSNR} dB"
            )
    if above_noise:
        return above_noise
    if spectrum.standardized or picture.pixels.dtype == bool or spectrum.k_noise is None:
        return _for_share(analysis, 0.99)
    if not spectrum.k_noise:
        return Advice(1, "as no component stands above the noise")
    return Advice(len(spectrum.variances), "all there are, as none can safely be taken for noise")


def for_samples(analysis: Analysis, is_table: bool) -> Advice:
    """For a table, or a set of pictures."""
    spectrum = analysis.spectrum
    if (
        is_table
        and spectrum.k_kaiser
        and spectrum.samples >= _SAMPLES_FOR_KAISER * spectrum.variables
    ):
        if spectrum.standardized:
            reason = (
                "as each further component holds less than one variable's worth (Kaiser's rule)"
            )
            return Advice(spectrum.k_kaiser, reason)
        if analysis.variables and analysis.wavelengths is None:
            deviations = analysis.matrix.std(axis=0)
            if deviations.max() > _UNEQUAL_SCALES * np.median(deviations[deviations > 0]):
                name = printable(analysis.variables[int(deviations.argmax())])
                share = percent(deviations.max() ** 2 / np.square(deviations).sum())
                reason = (
                    f"by Kaiser's rule once standardised, since column {name} alone has "
                    f"{share} of the variance"
                )
                return Advice(spectrum.k_kaiser, reason, standardize=True)
    return _above_noise(analysis, _floor(spectrum, 1 / 2)) or _for_share(analysis, 0.95)


def _floor(spectrum: Spectrum, share: float) -> float:
    """How long a flat tail must be to show noise: the last few eigenvalues always look flat."""
    return max(share * len(spectrum.variances), _SHORTEST_FLOOR)


def _above_noise(analysis: Analysis, floor: float) -> Advice | None:
    spectrum = analysis.spectrum
    if not spectrum.k_noise or len(spectrum.variances) - spectrum.k_noise < floor:
        return None
    return Advice(spectrum.k_noise, "as the later components cannot be told from noise")


def _for_share(analysis: Analysis, share: float) -> Advice:
    spectrum = analysis.spectrum
    if k := spectrum.k_for_share[share]:
        return Advice(k, f"the fewest that keep {share:.0%} of the variance")
    kept = percent(spectrum.shares.sum())
    return Advice(
        len(spectrum.variances), f"all that were found, which keep {kept} of the variance"
    )


def _count_for_looks(analysis: Analysis, peak: float) -> int | None:
    """The k at which nearly every sample comes back well; None if the fit stops short of it."""
    samples, length = analysis.matrix.shape
    chosen = np.random.default_rng(0).permutation(samples)[: max(_JUDGED_VALUES // length, 200)]
    judged = ((analysis.matrix[np.sort(chosen)] - analysis.pca.mean_) / peak).astype(np.float32)
    scores = judged @ analysis.pca.components_.T.astype(np.float32)
    wanted = np.einsum("ij,ij->i", judged, judged) - length * 10 ** (-_GOOD_PSNR / 10)
    kept = np.square(scores, out=scores).cumsum(axis=1, out=scores)
    too_few = np.count_nonzero(kept < wanted[:, None], axis=1)  # for each sample
    enough = int(np.quantile(too_few, _SHARE_THAT_MUST_HOLD, method="higher")) + 1
    return enough if enough <= scores.shape[1] else None
