"""Denoises one page by whichever method the settings ask for."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pcaimage.denoising.defects.names import Found
from pcaimage.denoising.defects.repair import Repaired, remove_defects
from pcaimage.denoising.noise import mosaics
from pcaimage.denoising.noise.found import Noise
from pcaimage.denoising.noise.model import find_noise
from pcaimage.denoising.noise.spectrum import ROUNDING
from pcaimage.denoising.settings import DenoiseSettings
from pcaimage.denoising.textbook import Textbook
from pcaimage.denoising.tiles import to_pixels, working_type
from pcaimage.pca.rules import share_kept
from pcaimage.picture import palettes
from pcaimage.picture.georeference import without_notes
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import converted

if TYPE_CHECKING:
    from pcaimage.denoising.paper.cleaning import CleanedPage


@dataclass(frozen=True)
class Cleaned:
    picture: Picture  # the input itself, if there was nothing to do
    sigma: float | None = None  # the noise found or given; None for a 1-bit page
    white: bool | None = None  # whether that noise is independent from pixel to pixel
    method: str | None = None  # this and the rest are for the textbook method
    k: int | None = None
    variance_kept: float | None = None
    defects: Found = field(default_factory=dict)
    strongest_in: str | None = None  # "highlights" or "shadows", unless the noise is even
    mosaic: bool | None = None  # True for a Bayer mosaic
    frames: int | None = None  # how many were denoised together, if several
    sheet: "CleanedPage | None" = None

    @classmethod
    def with_noise(cls, picture: Picture, noise: Noise) -> "Cleaned":
        sigma, mosaic = noise.sigma * picture.metadata.unit, noise.mosaic or None
        return cls(picture, sigma, noise.white, strongest_in=noise.strongest_in, mosaic=mosaic)

    def figures(self) -> dict[str, Any]:
        found: dict[str, Any] = {"sigma": self.sigma, "white": self.white}
        found |= {"defects": self.defects or None}
        found |= {"strongest_in": self.strongest_in, "mosaic": self.mosaic, "frames": self.frames}
        found |= self.sheet.figures() if self.sheet else {}
        if self.k is None:
            return found
        return {**found, "method": self.method, "k": self.k, "variance_kept": self.variance_kept}


def denoise_picture(
    picture: Picture, settings: DenoiseSettings, noise: Noise | None = None
) -> Cleaned:
    """Alpha, metadata and invalid samples pass through; so do 1-bit pages, unless `page` is set.

    `noise` is what `find_noise` gave for this picture or its like, with the same settings.
    """
    if picture.metadata.is_verbatim:
        return Cleaned(picture)
    repaired, defects = without_defects(palettes.forgotten(picture), settings)
    if settings.page:
        return replace(_clean_page(repaired, settings), defects=defects)
    cleaned = _remove_noise(repaired, settings, noise)
    is_same = cleaned.picture.pixels is picture.pixels  # and so keeps its palette
    return replace(cleaned, picture=picture if is_same else cleaned.picture, defects=defects)


def without_defects(picture: Picture, settings: DenoiseSettings) -> Repaired:
    automatic = not settings.textbook and settings.strength > 0
    return remove_defects(picture, settings.remove, automatic=automatic, page=settings.page)


def is_worth_removing(noise: Noise, settings: DenoiseSettings, dtype: np.dtype) -> bool:
    """Rounding would put the faintest noise back. Sparse counts are not such noise."""
    invisible = 0 if dtype.kind == "f" or (noise.curves and noise.white) else ROUNDING
    return bool(noise.analysis.size) and noise.sigma * settings.strength > invisible


def form_of_result(picture: Picture, settings: DenoiseSettings) -> Picture:
    """A blank with the result's type, bands and metadata, by which to choose a file format."""
    if settings.bilevel:
        metadata = replace(picture.metadata, colour="grey", bits=None, nodata=None)
        return Picture(np.broadcast_to(True, picture.pixels.shape[:2]), metadata=metadata)
    if settings.dtype:
        return in_type(picture, settings.dtype, blank=True)
    return picture


def in_type(picture: Picture, dtype: str | None, blank: bool = False) -> Picture:
    """The same values as floats."""
    if dtype is None or picture.pixels.dtype == dtype:
        return picture

    def cast(values: np.ndarray) -> np.ndarray:
        if blank:
            return np.broadcast_to(np.zeros((), dtype), values.shape)
        return converted(lambda rows: rows.astype(dtype), values)

    alpha = None if picture.alpha is None else cast(picture.alpha)
    return Picture(cast(picture.pixels), alpha, replace(picture.metadata, bits=None))


def _remove_noise(
    picture: Picture, settings: DenoiseSettings, noise: Noise | None = None
) -> Cleaned:
    if picture.pixels.dtype == bool:
        return Cleaned(in_type(picture, settings.dtype))
    noise = noise or find_noise(picture, settings.sigma, settings.strength)
    picture = in_type(picture, settings.dtype)
    found = Cleaned.with_noise(picture, noise)
    if settings.textbook:
        model = Textbook(picture, settings.method, settings.patch)
        if settings.k is not None:
            k = settings.k
        elif settings.variance is not None:
            k = model.count_for_share(settings.variance)
        else:
            # Only patches tell frequencies apart, and so feel where the noise's power lies.
            by_patch = model.layout.method == "patches"
            k = model.best_count(noise.level if by_patch else noise.sigma * settings.strength)
        kept = share_kept(model.pca.spectrum_, k)
        rebuilt = replace(picture, pixels=model.rebuild(k))
        return replace(found, picture=rebuilt, method=model.layout.method, k=k, variance_kept=kept)
    if not is_worth_removing(noise, settings, picture.pixels.dtype):
        return found
    from pcaimage.denoising.non_local.grouped import denoise_grouped  # imports numba

    if noise.mosaic:
        colours = denoise_grouped(mosaics.split(picture), noise, settings.effort)
        pixels = mosaics.woven(colours, picture.pixels.shape)
    else:
        pixels = denoise_grouped(picture, noise, settings.effort)
    return replace(found, picture=replace(picture, pixels=pixels))


def _clean_page(picture: Picture, settings: DenoiseSettings) -> Cleaned:
    from pcaimage.denoising.paper.cleaning import clean_page

    found: Cleaned | None = None

    def denoise(page: Picture) -> Picture:
        nonlocal found
        found = _remove_noise(page, settings)
        return found.picture

    sheet = clean_page(picture, settings, denoise)
    if found is None and picture.pixels.dtype != bool:
        found = Cleaned.with_noise(picture, find_noise(picture))
    return replace(found or Cleaned(picture), picture=sheet.picture, sheet=sheet)


def residual_of(before: Picture, after: Picture) -> Picture:
    """What was removed, in the picture's own units. Unsigned types show none as mid-grey."""
    dtype = np.dtype(np.uint8) if before.pixels.dtype == bool else before.pixels.dtype
    scale = 127 if before.pixels.dtype == bool else 1
    zero = 2 ** ((before.metadata.bits or 8 * dtype.itemsize) - 1) if dtype.kind == "u" else 0
    old = before.metadata
    place = without_notes(old.geo_tags)  # a difference has no offset, nor these statistics
    metadata = Metadata(old.colour, old.bits, dpi=old.dpi, geo_tags=place, stack=old.stack)

    def subtract(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            removed = np.nan_to_num(np.subtract(first, second, dtype=working_type(dtype)))
        like = Picture(np.zeros(first.shape, dtype), metadata=metadata)
        return to_pixels(removed * scale + zero, like, (slice(None), slice(None)))

    return Picture(converted(subtract, before.pixels, after.pixels), metadata=metadata)
