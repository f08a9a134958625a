"""Takes a page's defects out, so that the noise model sees only the grain that is left."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pcaimage.denoising.defects.impulses import remove_impulses
from pcaimage.denoising.defects.names import Found
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import converted


class Repaired(NamedTuple):
    picture: Picture  # the input itself, if there was nothing to do
    found: Found


def remove_defects(
    picture: Picture, remove: tuple[str, ...] = (), *, automatic: bool = True, page: bool = False
) -> Repaired:
    """`picture` without the defects named in `remove`, in its own type and with its own gaps.

    If `automatic`, salt and pepper goes too. A `page` is a document, whose dots are content.
    """
    if picture.pixels.dtype == bool:
        return _repair_bits(picture, remove, page) if remove else Repaired(picture, {})
    found: Found = {}
    if automatic or "specks" in remove:
        picture, share = remove_impulses(picture, one_sided="specks" in remove and not page)
        if share:
            found["salt_and_pepper"] = share
    # A halftone's rows of dots would pass for stripes, stripes for a texture, and all hide specks:
    # hence the order. Each is imported only when asked for, since SciPy is slow to load.
    if "screen" in remove:
        picture = _without_screen(picture, found, page, only_dots="stripes" in remove)
    if "stripes" in remove:
        from pcaimage.denoising.defects.stripes import remove_stripes

        picture, (found["row_stripes"], found["column_stripes"]) = remove_stripes(picture, page)
        if "screen" in remove and not found["screen"]:
            picture = _without_screen(picture, found, page, only_dots=False)
    if "specks" in remove:
        from pcaimage.denoising.defects.specks import remove_specks

        picture, count = remove_specks(picture, page)
        if count or not page:  # cleaning the page may still find some
            found["specks"] = count
    return Repaired(picture, found)


def _without_screen(picture: Picture, found: Found, page: bool, only_dots: bool) -> Picture:
    from pcaimage.denoising.defects.screens import remove_screen

    picture, screen = remove_screen(picture, page, only_dots)
    found["screen"] = screen is not None
    if screen is not None and screen.waves:
        found |= {"screen_pitch": screen.pitch, "screen_angle": screen.angle}
    return picture


def _repair_bits(picture: Picture, remove: tuple[str, ...], page: bool) -> Repaired:
    """A 1-bit page becomes grey only to lose a screen, whose dots are its tones."""

    def as_bytes(bits: np.ndarray) -> np.ndarray:
        return converted(lambda rows: rows * np.uint8(255), bits)

    alpha = picture.alpha
    alpha = as_bytes(alpha) if alpha is not None and alpha.dtype == bool else alpha
    grey = Picture(as_bytes(picture.pixels), alpha, replace(picture.metadata, bits=None))
    asked = tuple(name for name in remove if name == "screen" or (name == "specks" and not page))
    repaired, found = remove_defects(grey, asked, automatic=False, page=page)
    # The frames of a stack must all keep one type.
    if found.get("screen") or ("screen" in remove and picture.metadata.stack):
        return Repaired(repaired, found)
    if repaired is not grey:
        picture = replace(picture, pixels=converted(lambda rows: rows > 127, repaired.pixels))
    return Repaired(picture, found)
