"""What the formats that go through Pillow share: frames in, frames out.

Each is opened through its own Pillow class. `Image.open` would import every plugin, and apply
Pillow's size limit in place of ours.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from pcaimage import limits
from pcaimage.errors import SettingError
from pcaimage.files import profiles
from pcaimage.files.catalogue import Loader, PageSink, report_dropped
from pcaimage.files.orientation import upright
from pcaimage.picture import exif, palettes
from pcaimage.picture.hushing import hushed
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture
from pcaimage.picture.pillow_images import (
    animation_mode,
    from_pillow,
    info_from_metadata,
    metadata_from_info,
    palette_of,
    plays_of,
    to_pillow,
    valid_dpi,
)

_log = logging.getLogger("pcaimage")


def loaders(
    image: Image.Image,
    metadata: Metadata | None = None,
    decode: Callable[[int, Metadata], Picture] | None = None,
    dropped: Iterable[str] = (),
    orientation: int | None = None,
) -> list[Loader]:
    """One for each frame. `metadata` and `decode` stand in for Pillow's where it falls short.

    `dropped` names what else the file holds, and `orientation` overrules its tags.
    """
    limits.check_page(image.height, image.width)
    count = getattr(image, "n_frames", 1)
    limits.check_pages(count)
    mode = None if count == 1 else animation_mode(image)
    plays = plays_of(image)
    shared = metadata or metadata_from_info(image.info)

    def load(index: int) -> Picture:
        report_dropped(dropped if index == 0 else ())
        image.seek(index)
        held = shared
        if count > 1:
            image.load()  # which is when Pillow learns the duration
            held = replace(held, duration=float(image.info.get("duration", 0)), plays=plays)
        if decode:
            picture = decode(index, held)
        else:
            picture = from_pillow(image.convert(mode) if mode else image)
            picture = replace(picture, metadata=replace(held, colour=picture.colour))
        picture = upright(with_exif_dpi(picture), orientation)
        if count > 1 or image.mode != "P":
            return picture
        numbers = upright(Picture(np.asarray(image), None, held), orientation).pixels
        return palettes.remembered(picture, numbers, palette_of(image))

    return [partial(load, index) for index in range(count)]


def with_exif_dpi(picture: Picture) -> Picture:
    metadata = picture.metadata
    dpi = metadata.dpi or valid_dpi(exif.dpi(metadata.exif))
    return replace(picture, metadata=replace(metadata, dpi=dpi))


@contextmanager
def writer(
    file: BinaryIO,
    name: str,
    convert: Callable[[Picture], Image.Image] = to_pillow,
    **options: Any,
) -> Iterator[PageSink]:
    """Gathers the frames, which Pillow wants all at once, and saves them with `options`."""
    images: list[Image.Image] = []
    held: list[Metadata] = []

    def write(picture: Picture) -> None:
        images.append(convert(picture))
        held.append(picture.metadata)
        if images[-1].size != images[0].size:
            raise SettingError(f"{name} cannot hold frames of different sizes: use .tif")

    yield write
    first = replace(held[0], exif=exif.with_dpi(held[0].exif, held[0].dpi))
    if first.icc_profile and profiles.is_grey(first.icc_profile) and name != "GIF":
        first = replace(first, icc_profile=profiles.as_rgb(first.icc_profile))
        if not first.icc_profile:
            _log.warning("a %s file has no place for this grey colour profile: left out", name)
    options = info_from_metadata(first) | options
    if len(images) > 1:
        durations = [round(metadata.duration or 0) for metadata in held]
        options |= {"save_all": True, "append_images": images[1:], "duration": durations}
        if name != "GIF" or not first.plays:
            options["loop"] = first.plays or 0
        elif first.plays > 1:  # a GIF counts the repeats, and plays once by having no count
            options["loop"] = min(first.plays - 1, 0xFFFF)
    with hushed():  # about flaws in the EXIF
        images[0].save(file, name, **options)
