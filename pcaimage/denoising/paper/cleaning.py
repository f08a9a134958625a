"""The steps that a page goes through, and the account of them."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from pcaimage.denoising.paper.borders import find_borders
from pcaimage.denoising.paper.layout import find_layout
from pcaimage.denoising.paper.marks import Marks
from pcaimage.denoising.paper.page import Page
from pcaimage.denoising.paper.sheet import Sheet, as_bytes, paper_value
from pcaimage.denoising.paper.skew import Turn, find_skew, grown
from pcaimage.denoising.paper.specks import find_specks
from pcaimage.denoising.paper.strokes import stroke_width
from pcaimage.denoising.paper.windows import unpooled
from pcaimage.denoising.settings import DenoiseSettings
from pcaimage.errors import PictureError
from pcaimage.picture.georeference import is_placed
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture

Denoiser = Callable[[Picture], Picture]


@dataclass(frozen=True)
class CleanedPage:
    picture: Picture
    photograph: bool = False  # and so it was only denoised
    paper_evened: bool = False
    specks: int = 0
    angle: float | None = None  # the skew that was taken out, in degrees anticlockwise
    border_removed: bool | None = None
    # Where a page that became 1-bit has photographs, and the page with its tones, for a PDF.
    photographs: np.ndarray | None = None
    toned: Picture | None = None

    def figures(self) -> dict[str, Any]:
        names = "photograph", "paper_evened", "specks", "angle", "border_removed"
        return {name: getattr(self, name) for name in names}

    def in_one_bit(self) -> Picture:
        """The page as bool even if it is a photograph, for an array that can have only one type."""
        if not self.photograph:
            return self.picture
        return Picture(_dithered(self.picture), metadata=_one_bit(self.picture.metadata))


def clean_page(picture: Picture, settings: DenoiseSettings, denoise: Denoiser) -> CleanedPage:
    """`denoise` is called at most once, and only where it would show in the result."""
    if picture.bands > 4:
        raise PictureError(f"a page is grey or colour, and this has {picture.bands} bands")
    if picture.alpha is not None and settings.bilevel:  # the writing may be in the alpha alone
        picture = _on_white(picture)
    if picture.pixels.dtype == bool:
        return _clean_one_bit(picture, settings)
    is_steered = settings.sigma is not None or settings.strength != 1 or settings.textbook
    if is_steered:
        picture, denoise = denoise(picture), lambda page: page
    sheet = Sheet(picture)
    layout = find_layout(sheet.planes)
    if layout.is_photograph:
        return CleanedPage(denoise(picture), photograph=True)
    page = Page(sheet, layout, is_hurried=settings.effort == "fast")
    height, width = picture.pixels.shape[:2]
    has_photographs = bool(page.photographs.any())
    toned = None
    if has_photographs or not settings.bilevel:
        # The denoiser cannot tell a faded page's hairlines from its grain.
        is_smoothed = has_photographs or (settings.effort != "fast" and not page.is_faded)
        denoised = denoise(picture) if is_smoothed else picture
        toned = page.whitened(sheet if denoised.pixels is picture.pixels else Sheet(denoised))
    result = CleanedPage(toned or picture, paper_evened=True, specks=page.speck_count)
    if not settings.bilevel and not settings.straighten:
        return result
    light = page.two_toned()
    photographs = unpooled(page.photographs, page.cell, slice(0, height), width)
    if settings.straighten:
        result, light, photographs, toned = _straightened(result, light, photographs, toned)
    if not settings.bilevel:
        return replace(result, picture=toned or picture)
    white, metadata = light >= 128, grown(picture, light.shape)
    if toned is not None:
        white[photographs] = _dithered(toned)[photographs]
        result = replace(result, photographs=photographs, toned=toned)
    return replace(result, picture=Picture(white, metadata=_one_bit(metadata)))


def _on_white(picture: Picture) -> Picture:
    light = as_bytes(picture)
    pixels = (255 - light if picture.colour == "cmyk" else light).reshape(picture.pixels.shape)
    return Picture(pixels, metadata=replace(picture.metadata, bits=None, nodata=None, scaling=None))


def _clean_one_bit(picture: Picture, settings: DenoiseSettings) -> CleanedPage:
    planes = np.atleast_3d(picture.pixels)
    white = planes.min(axis=2)
    specks, count = find_specks(Marks(~white), stroke_width(~white))
    pixels = (planes | specks[..., None]).reshape(picture.pixels.shape)
    result = CleanedPage(replace(picture, pixels=pixels), specks=count)
    if not settings.straighten:
        return result
    light = (white | specks) * np.uint8(255)
    result, _, _, turned = _straightened(result, light, np.zeros_like(specks), result.picture)
    return replace(result, picture=turned)


def _straightened(
    result: CleanedPage, light: np.ndarray, photographs: np.ndarray, toned: Any
) -> tuple[CleanedPage, np.ndarray, np.ndarray, Any]:
    """Takes the border off and the skew out of a page in its two forms: `light` and `toned`."""
    borders = find_borders(light < 128, photographs)
    light[borders] = 255
    inked = light < 128
    if toned is not None:
        paper, gaps = paper_value(toned), toned.invalid()
        has_data = True if gaps is None else ~np.atleast_3d(gaps)
        np.copyto(np.atleast_3d(toned.pixels), paper, "unsafe", borders[..., None] & has_data)
    skew = find_skew(inked & ~photographs)
    if skew and is_placed(result.picture.metadata.geo_tags):
        logging.getLogger("pcaimage").warning("a map with coordinates was not turned off them")
        skew = 0.0
    if skew:
        turn = Turn(inked | photographs, skew)
        light, photographs = turn.plane(light, 255), turn.plane(photographs, 0, smooth=False)
        toned = toned and turn.picture(toned, paper)
    result = replace(result, angle=skew, border_removed=bool(borders.any()))
    return result, light, photographs, toned


def _dithered(picture: Picture) -> np.ndarray:
    """The tones as a halftone, with True for paper."""
    grey = as_bytes(picture).mean(axis=2, dtype=np.float32)
    return np.asarray(Image.fromarray(grey.round().astype(np.uint8)).convert("1")) != 0


def _one_bit(metadata: Metadata) -> Metadata:
    return replace(metadata.without_bands(), colour="grey", bits=None, nodata=None, scaling=None)
