"""Cleans a scanned document: white paper, no specks, and everything that was put there kept.

A scan is the paper times what is on it. Between strokes the paper is seen directly, stains and all;
behind figures it comes from a low-rank model. Dividing by it leaves the writing and the figures.
"""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pcaimage.denoising.paper.figures import find_figures
from pcaimage.denoising.paper.ink import stroke_width
from pcaimage.denoising.paper.page import Page
from pcaimage.denoising.paper.sheet import Sheet
from pcaimage.denoising.paper.specks import find_specks
from pcaimage.errors import PictureError
from pcaimage.picture.model import Picture


def clean_page(picture: Picture, denoise: Callable[[Picture], Picture]) -> Picture:
    """`picture` after `denoise`, on white paper. A 1-bit page only loses its specks."""
    if picture.bands > 4:
        raise PictureError(f"a page is grey or colour, and this has {picture.bands} bands")
    if picture.pixels.dtype == bool:
        return _despeckled(picture)
    picture = denoise(picture)
    page = Page(Sheet(picture))
    layout = find_figures(page.survey())
    if layout is None:
        logging.getLogger("pcaimage").warning("a picture that shows no paper was only denoised")
        return picture
    return page.whitened(layout)


def _despeckled(picture: Picture) -> Picture:
    white = np.atleast_3d(picture.pixels).min(axis=2)
    specks = find_specks(~white, stroke_width(white * np.uint8(255)))
    pixels = np.atleast_3d(picture.pixels) | specks[..., None]
    return replace(picture, pixels=pixels.reshape(picture.pixels.shape))
