"""The three things that can be analysed, each turned into a matrix and decomposed."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from pcaimage import files, limits, parallel
from pcaimage.errors import PcaImageError, PictureError
from pcaimage.files.folders import files_in
from pcaimage.pca.estimator import PCA
from pcaimage.pca.layouts import Layout
from pcaimage.pca.tables import as_table, spans
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import STRIP_BYTES, new_pixels, release
from pcaimage.reports.analysis.spectrum import Spectrum, decompose
from pcaimage.reports.display import describe

SHOWN_COMPONENTS = 24
_NOISE_SAMPLES = 10_000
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

    def scores(self) -> np.ndarray:
        return self.pca.scores(self.matrix)[:, : max(self.ks)]


@dataclass(frozen=True)
class Cut:
    """A picture as samples."""

    picture: Picture
    layout: Layout
    dead_bands: np.ndarray  # those with no data at all

    def samples(self, rows: slice, cols: slice) -> tuple[np.ndarray, np.ndarray]:
        """A window's samples, and which of them are whole. Dead bands count as zeros."""
        pixels, invalid = self.picture.pixels[rows, cols], self.picture.invalid(rows, cols)
        if invalid is None:
            matrix = self.layout.to_matrix(pixels)
            return matrix, np.ones(len(matrix), bool)
        holes = self.layout.to_matrix(np.atleast_3d(invalid) & ~self.dead_bands)
        return self.layout.to_matrix(np.where(invalid, 0, pixels)), ~np.any(holes, axis=1)


def cut_picture(picture: Picture, layout: Layout) -> Cut:
    dead = np.ones(picture.bands, bool)
    for rows in _sample_rows(picture, layout):
        invalid = picture.invalid(rows)
        dead &= False if invalid is None else np.atleast_3d(invalid).all(axis=(0, 1))
        if not dead.any():
            break
    return Cut(picture, layout, dead)


def analyze_picture(cut: Cut, ks: list[int] | None, standardize: bool) -> Analysis:
    """Samples that touch missing data are left out."""
    picture, layout = cut.picture, cut.layout
    shape = picture.pixels.shape
    grid = layout.grid(shape)
    matrix = new_pixels((grid[0] * grid[1], layout.sample_length(shape)), picture.pixels.dtype)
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
    noise = 0.0
    if layout.method == "bands" and 4 < picture.bands < count / 2 and not standardize:
        from pcaimage.denoising.noise.bands import band_noise

        # A cube's bands differ in noise, so its spectrum has no flat floor to read the level from.
        probe = matrix[: count : max(1, count // _NOISE_SAMPLES)].astype(np.float64)
        noise = float(np.sqrt(np.mean(band_noise(probe) ** 2)))
    analysis = _analyze(matrix[:count], ks, standardize, summary, noise)

    def places() -> Names:
        rows_at, cols_at = np.divmod(np.flatnonzero(np.concatenate(kept)), grid[1])
        height, width, _ = layout.sample_shape(shape)
        return {"x": cols_at * width, "y": rows_at * height}

    return replace(analysis, names=places)


def members(folder: Path, outputs: list[Path]) -> list[Path]:
    """The folder's pictures, less what an earlier run of this command wrote among them."""
    pictures = files_in(folder)
    if all(path.stem.endswith(".analysis") for path in pictures):
        pictures = files_in(folder, {".pcai"})
    found = [path for path in pictures if not path.stem.endswith(".analysis")]
    names = {output.name: output.resolve() for output in outputs}
    written = [path for path in found if path.name in names and path.resolve() == names[path.name]]
    others = [path for path in found if path not in written]
    # An output that has the form of a member is one, and so is safe from being overwritten.
    for path in written if others else []:
        if _form(files.read_picture(path, 0)) != _form(files.read_picture(others[0], 0)):
            found.remove(path)
    return found


def analyze_set(
    folder: Path, paths: list[Path], ks: list[int] | None, standardize: bool
) -> tuple[Analysis, Picture]:
    """The analysis, and the first picture. A large set is held in a temporary file."""
    if not paths:
        raise PictureError("the folder holds no pictures")
    first = _read_member(paths[0])
    matrix = new_pixels((len(paths), first.pixels.size), first.pixels.dtype)
    allowed = limits.current()._asdict()

    def read(path: Path) -> Picture:
        with limits.allowing(**allowed):  # a thread starts with the default limits
            return _read_member(path, like=(paths[0], first))

    per_release = max(1, STRIP_BYTES // matrix[0].nbytes)
    for index, member in enumerate(parallel.map_tiles(read, paths)):
        matrix[index] = member.pixels.reshape(-1)
        if index % per_release == 0:
            release(matrix)
    names = [path.relative_to(folder) for path in paths]
    labels = [name.parent.as_posix() for name in names]
    analysis = _analyze(matrix, ks, standardize, f"{len(paths):,} pictures of {describe(first)}")
    return replace(
        analysis,
        labels=labels if set(labels) != {"."} else None,
        names=lambda: {"file": [name.as_posix() for name in names]},
    ), first


def analyze_table(table: np.ndarray, ks: list[int] | None, standardize: bool) -> Analysis:
    samples, variables = as_table(table).shape
    analysis = _analyze(table, ks, standardize, f"{samples:,} samples of {variables:,} variables")
    return replace(analysis, names=lambda: {"row": range(1, samples + 1)})


def _analyze(
    matrix: np.ndarray, ks: list[int] | None, standardize: bool, summary: str, noise: float = 0
) -> Analysis:
    affordable = max(3, _COMPONENT_BYTES // (8 * matrix.shape[1]))
    largest = max(ks) if ks else min(_DEFAULT_KS[-1], affordable)
    pca, spectrum = decompose(
        matrix, max(largest, min(SHOWN_COMPONENTS, affordable)), standardize, noise
    )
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


def _read_member(path: Path, like: tuple[Path, Picture] | None = None) -> Picture:
    try:
        picture, *others = islice(files.read_pages(path), 2)
        if others:
            raise PictureError("it has several pages, but a sample is one picture")
        if like and _form(picture) != _form(like[1]):
            raise PictureError(
                f"it has {describe(picture)} ({picture.pixels.dtype}), but {like[0]} has "
                f"{describe(like[1])} ({like[1].pixels.dtype}): a set's pictures must match"
            )
        if picture.invalid() is not None:
            raise PictureError("it has missing values, so it cannot be a sample of a set")
    except PcaImageError as error:
        error.add_note(str(path))
        raise
    return picture


def _form(picture: Picture) -> tuple[object, ...]:
    return picture.pixels.shape[:2], picture.bands, picture.pixels.dtype, picture.metadata.bits
