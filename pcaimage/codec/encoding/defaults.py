"""What is done when nothing was asked: only an ordinary picture may lose anything."""

from dataclasses import replace

import numpy as np

from pcaimage.codec.corrections import palettes
from pcaimage.codec.settings import Settings
from pcaimage.errors import SettingError
from pcaimage.picture.intake import as_picture
from pcaimage.picture.metadata import PALETTE
from pcaimage.picture.model import Picture
from pcaimage.picture.palettes import forgotten

MOST_PALETTE_COLOURS = 256
MOST_GREY_CLASSES = 64
MOST_RAMPS = 0.3  # of the changes along a row


def prepared(page: Picture, settings: Settings) -> Picture:
    """The page as it is coded. Colours that come back changed have no use for their palette."""
    picture = _with_nodata(as_picture(page), settings.nodata)
    is_kept = not picture.metadata.header(PALETTE) or settings_for(picture, settings).lossless
    return picture if is_kept else forgotten(picture)


def _with_nodata(picture: Picture, nodata: float | None) -> Picture:
    if nodata is None:
        return picture
    if picture.metadata.scaling:  # it is given in the data's own units
        scale, offset = picture.metadata.scaling
        nodata = (nodata - offset) / scale
        nodata = round(nodata) if picture.pixels.dtype.kind != "f" else nodata
    declared = replace(picture, metadata=replace(picture.metadata, nodata=nodata))
    if declared.nodata is None and (picture.pixels.dtype.kind != "f" or np.isfinite(nodata)):
        raise SettingError(f"nodata is {nodata:g}, which {picture.pixels.dtype} cannot hold")
    return declared


def settings_for(picture: Picture, settings: Settings) -> Settings:
    """The settings, made lossless where this page must be, or should be by default."""
    if picture.pixels.dtype == bool or picture.metadata.is_verbatim:
        return Settings(lossless=True)
    if settings.max_error == 0:
        return replace(settings, max_error=None, lossless=True)
    if settings.has_target or settings.fixes_components or _is_ordinary(picture):
        return settings
    return replace(settings, lossless=True)


def is_deep(picture: Picture) -> bool:
    return picture.pixels.dtype != np.uint8


def has_few_values(picture: Picture) -> bool:
    """Whether an 8-bit page is a mask or a palette's work, where a near value is a wrong one."""
    pixels = np.atleast_3d(picture.pixels)
    keys = palettes.few_keys(pixels, MOST_PALETTE_COLOURS)
    if keys is None:
        return False
    if len(keys) <= MOST_GREY_CLASSES or np.ptp(palettes.colours_of(keys, picture.bands), 1).any():
        return True
    # Any grey picture has at most 256 values. A mask's edges are single steps, a photo's ramps.
    changes = np.diff(pixels[:: max(len(pixels) // 256, 1), :, 0]) != 0
    in_ramps = np.count_nonzero(changes[:, 1:] & changes[:, :-1])
    return bool(in_ramps < MOST_RAMPS * np.count_nonzero(changes))


def _is_ordinary(picture: Picture) -> bool:
    metadata = picture.metadata
    if metadata.is_photo:
        return True
    is_stack = metadata.stack is not None and metadata.stack.pages > 1
    is_measured = is_deep(picture) or picture.bands > 4 or metadata.scaling is not None
    return not (is_stack or is_measured or has_few_values(picture))
