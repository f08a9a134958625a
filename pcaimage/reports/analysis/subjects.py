"""A picture or a table, turned into a matrix and decomposed."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from pcaimage.denoising.noise.levels import band_sigmas, signal_count, table_sigmas
from pcaimage.denoising.noise.model import MANY_BANDS
from pcaimage.errors import PictureError
from pcaimage.pca.estimator import PCA
from pcaimage.pca.layouts import Layout
from pcaimage.pca.tables import spans
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import STRIP_BYTES, new_pixels, release
from pcaimage.reports.analysis.spectrum import LARGEST_EXACT_SIDE, Spectrum, decompose
from pcaimage.reports.display import describe
from pcaimage.reports.text import is_number

if TYPE_CHECKING:
    from pcaimage.reports.analysis.tables import Table

SHOWN_COMPONENTS = 24
_NOISE_SAMPLES = 10_000
_PICTURE_COMPONENTS = 1024  # enough to judge what each k leaves out
_FAINTEST_NOISE = 1e-3  # of the median band's, so that no band gets an endless weight
_TWICE_THE_NOISE = 2  # a component with this much variance holds as much signal as noise
_DEFAULT_KS = (1, 2, 5, 10, 20, 50, 100)
_COMPONENT_BYTES = 2**30  # unless k is given, large pictures get fewer components than the default

Names = dict[str, Sequence[object] | np.ndarray]


@dataclass(frozen=True)
class Analysis:
    matrix: np.ndarray
    pca: PCA
    spectrum: Spectrum
    ks: list[int]  # to rebuild with; the largest is the number of scores
    summary: str
    labels: list[str] | None = None
    names: Callable[[], Names] = dict  # the columns that name each sample
    variables: Sequence[str] | None = None  # the names of a table's columns, or of a cube's bands
    wavelengths: np.ndarray | None = None
    wavelength_title: str = ""

    def scores(self) -> np.ndarray:
        return self.pca.scores(self.matrix)[:, : max(self.ks)]

    def loadings(self) -> dict[str, list[float]] | None:
        """Each named variable's weight in the components that have scores."""
        weights = self.pca.components_[: max(self.ks)].T.tolist()
        return dict(zip(self.variables, weights, strict=True)) if self.variables else None

    def heaviest(self) -> list[str]:
        """For a terminal: the variables that weigh most in each leading component."""
        if not self.variables or self.wavelengths is not None:
            return []
        names, leading = (
            self.variables,
            self.pca.components_[: min(len(self.spectrum.variances), 4)],
        )
        return [
            f"PC{number}: "
            + ", ".join(f"{names[i]} {row[i]:+.2f}" for i in np.argsort(-np.abs(row))[:4])
            for number, row in enumerate(leading, 1)
        ]


@dataclass(frozen=True)
class Cut:
    """A picture as samples."""

    picture: Picture
    layout: Layout
    dead_bands: np.ndarray  # those with no data at all, or that the file calls bad
    weights: np.ndarray | None = None  # what each band is multiplied by, to even out the noise

    def samples(self, rows: slice, cols: slice) -> tuple[np.ndarray, np.ndarray]:
        """A window's samples, and which of them are whole. Dead bands count as zeros."""
        pixels, invalid = self.picture.pixels[rows, cols], self.picture.invalid(rows, cols)
        if self.weights is not None:
            pixels = np.atleast_3d(pixels) * self.weights
        if invalid is None and not self.dead_bands.any():
            matrix = self.layout.to_matrix(pixels)
            return matrix, np.ones(len(matrix), bool)
        gaps = np.atleast_3d(np.zeros(pixels.shape, bool) if invalid is None else invalid)
        holes = self.layout.to_matrix(gaps & ~self.dead_bands)
        filled = np.where(gaps | self.dead_bands, pixels.dtype.type(0), np.atleast_3d(pixels))
        return self.layout.to_matrix(filled), ~np.any(holes, axis=1)


def cut_picture(picture: Picture, layout: Layout, noise_weighted: bool = False) -> Cut:
    dead = np.ones(picture.bands, bool)
    for rows in _sample_rows(picture, layout):
        invalid = picture.invalid(rows)
        dead &= False if invalid is None else np.atleast_3d(invalid).all(axis=(0, 1))
        if not dead.any():
            break
    dead[list(picture.metadata.bad_bands)] = True
    if not noise_weighted:
        return Cut(picture, layout, dead)
    weights = _noise_weights(band_sigmas(picture))
    return Cut(picture, layout, dead, weights.astype(np.result_type(picture.pixels, np.float32)))


def _column_sigmas(table: np.ndarray) -> np.ndarray:
    step = max(1, len(table) // max(_NOISE_SAMPLES, 4 * table.shape[1]))
    return table_sigmas(np.asarray(table[::step], np.float64))


def _noise_weights(sigmas: np.ndarray) -> np.ndarray:
    """A band in which no noise was found weighs as much as the cleanest of the others."""
    noisy = sigmas > _FAINTEST_NOISE * np.median(sigmas)
    if not noisy.any():
        raise PictureError("no noise was found, so `noise_weighted=True` has nothing to weigh by")
    return 1 / np.where(noisy, sigmas, sigmas[noisy].min())


def analyze_picture(cut: Cut, ks: list[int] | None, standardize: bool) -> Analysis:
    """Samples that touch missing data are left out."""
    picture, layout = cut.picture, cut.layout
    shape = picture.pixels.shape
    grid = layout.grid(shape)
    dtype = picture.pixels.dtype if cut.weights is None else cut.weights.dtype
    matrix = new_pixels((grid[0] * grid[1], layout.sample_length(shape)), dtype)
    count, kept = 0, []
    for rows in _sample_rows(picture, layout):
        samples, whole = cut.samples(rows, slice(None))
        samples = samples if whole.all() else samples[whole]
        matrix[count : count + len(samples)] = samples
        count += len(samples)
        kept.append(whole)
        release(matrix)
    if cut.dead_bands.all():
        raise PictureError("the picture holds no valid values")
    if count < 2:
        raise PictureError(
            f"an analysis needs 2 samples free of missing data, and {layout.method} give {count}: "
            "try a smaller `patch=`, or `method=bands`"
        )
    if count < len(matrix):
        logging.getLogger("pcaimage").info(
            "left out %s of %s samples, which touch missing data",
            *(f"{number:,}" for number in (len(matrix) - count, len(matrix))),
        )
    kinds = {
        "patches": f"patches of {layout.patch} \N{MULTIPLICATION SIGN} {layout.patch}",
        "rows": "rows",
        "bands": "pixels",
    }
    summary = f"{describe(picture)}; {count:,} {kinds[layout.method]} as samples"
    summary += ", in units of each band's noise" * (cut.weights is not None)
    analysis = analyze_matrix(matrix[:count], ks, standardize, summary, _PICTURE_COMPONENTS)
    if layout.method == "bands":
        analysis = _with_bands(analysis, cut)
    return replace(analysis, names=partial(_places, kept, layout, shape))


def _places(kept: list[np.ndarray], layout: Layout, shape: tuple[int, ...]) -> Names:
    rows_at, cols_at = np.divmod(np.flatnonzero(np.concatenate(kept)), layout.grid(shape)[1])
    height, width, _ = layout.sample_shape(shape)
    return {"x": cols_at * width, "y": rows_at * height}


def _with_bands(analysis: Analysis, cut: Cut) -> Analysis:
    """Adds the bands' names, and the noise edge as the noise model sees it."""
    picture, spectrum = cut.picture, analysis.spectrum
    metadata = picture.metadata
    # Noise that differs by band and brightness leaves no flat tail to read its level from.
    if MANY_BANDS <= picture.bands <= spectrum.samples / 4:
        count = signal_count(picture)
        spectrum = spectrum.with_signal(
            count if cut.weights is not None else _holding(analysis, count)
        )
    elif cut.weights is not None:
        spectrum = spectrum.with_signal(np.count_nonzero(spectrum.variances > _TWICE_THE_NOISE))
    elif picture.colour == "bands" and not spectrum.standardized:
        sigmas = band_sigmas(picture)
        # Neither what its neighbours nor what the other bands can predict of a value is noise.
        if 4 * picture.bands <= spectrum.samples:
            sigmas = np.minimum(sigmas, _column_sigmas(analysis.matrix))
        noise = np.square(sigmas[~cut.dead_bands]).mean()
        spectrum = spectrum.with_signal(
            np.count_nonzero(spectrum.variances > _TWICE_THE_NOISE * noise)
        )
    unit = f" ({metadata.wavelength_unit})" if metadata.wavelength_unit else ""
    return replace(
        analysis,
        spectrum=spectrum,
        variables=metadata.band_names or None,
        wavelengths=np.array(metadata.wavelengths, float) if metadata.wavelengths else None,
        wavelength_title=f"Wavelength{unit}",
    )


def _holding(analysis: Analysis, signals: int) -> int:
    """How many components hold so many signals: a very noisy band has its own, among the first."""
    pca, variances = analysis.pca, analysis.spectrum.variances[: len(analysis.pca.components_)]
    sigmas = _column_sigmas(analysis.matrix) / pca.scale_
    noises = np.square(pca.components_[: len(variances)]) @ np.square(sigmas)
    places = np.flatnonzero(variances > _TWICE_THE_NOISE * noises)[:signals]
    return max(signals, int(places.max(initial=-1)) + 1)


def analyze_table(
    table: "Table", ks: list[int] | None, standardize: bool, noise_weighted: bool
) -> Analysis:
    values, columns = table.values, table.columns
    samples, variables = values.shape
    summary = f"{samples:,} samples of {variables:,} variables"
    if noise_weighted:
        if not MANY_BANDS <= variables <= samples / 4:
            raise PictureError(
                f"`noise_weighted=True` needs {MANY_BANDS} columns or more, "
                "and four times as many rows"
            )
        values = values * _noise_weights(_column_sigmas(values))
        summary += ", in units of each one's noise"
    rows = range(1, samples + 1) if table.whole is None else np.flatnonzero(table.whole) + 1
    names: Names = {"name": table.names} if table.names else {"row": rows}
    is_spectrum = columns and len(columns) > 4 and all(map(is_number, columns))
    return replace(
        analyze_matrix(values, ks, standardize, summary),
        labels=table.labels,
        names=names.copy,
        variables=columns,
        wavelengths=np.array(columns, float) if is_spectrum else None,
        wavelength_title="Column",
    )


def analyze_matrix(
    matrix: np.ndarray,
    ks: list[int] | None,
    standardize: bool,
    summary: str,
    fitted: int = SHOWN_COMPONENTS,
) -> Analysis:
    affordable = max(3, _COMPONENT_BYTES // (8 * matrix.shape[1]))
    largest = max(ks) if ks else min(_DEFAULT_KS[-1], affordable)
    if min(matrix.shape) > LARGEST_EXACT_SIDE:  # there, each further component costs time
        fitted = SHOWN_COMPONENTS
    pca, spectrum = decompose(matrix, max(largest, min(fitted, affordable)), standardize)
    rank = min(len(spectrum.variances), largest)
    if ks and rank < largest:
        logging.getLogger("pcaimage").info("there are only %d components, not %d", rank, largest)
    spread = _DEFAULT_KS if rank > _DEFAULT_KS[-2] else np.geomspace(1, rank, len(_DEFAULT_KS))
    usable = sorted({min(round(k), rank) for k in ks or spread})
    return Analysis(matrix, pca, spectrum, usable, summary + ", standardised" * standardize)


def _sample_rows(picture: Picture, layout: Layout) -> Iterator[slice]:
    height = layout.sample_shape(picture.pixels.shape)[0]
    step = max(1, STRIP_BYTES // (picture.pixels[0].nbytes * height)) * height
    return spans(picture.pixels, step=step)
