"""Pillow images to Pictures and back."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image, ImageSequence

from pcaimage import limits
from pcaimage.errors import PictureError
from pcaimage.picture import exif, interleaving, storage
from pcaimage.picture.metadata import DPI_RANGE, Metadata
from pcaimage.picture.model import Picture

_PLAIN_MODES = ("1", "L", "LA", "I", "F", "I;16", "I;16L", "I;16B", "I;16N", "RGB", "RGBA", "CMYK")
_PHOTO_FORMATS = ("JPEG", "MPO", "HEIF", "AVIF", "WEBP")
_CONVERTED_MODES = {"La": "LA", "RGBa": "RGBA", "RGBX": "RGB", "YCbCr": "RGB", "HSV": "RGB"}


def from_pillow(image: Image.Image) -> Picture:
    """The current frame as it is stored: an EXIF orientation is kept as a tag, not applied."""
    limits.check_page(image.height, image.width, len(image.getbands()))
    try:
        image.load()
    except (OSError, SyntaxError) as error:
        raise PictureError(f"the picture is damaged or cut short ({error})") from error
    mode = _plain_mode(image)
    if 0 in image.size:
        raise PictureError(f"the picture is empty: its size is {image.size}")
    channels, metadata = _channels(image, mode), metadata_from_info(info_of(image))
    metadata = replace(metadata, is_photo=image.format in _PHOTO_FORMATS)
    if mode == "CMYK":
        return Picture(channels, None, replace(metadata, colour="cmyk"))
    picture = interleaving.from_channels(channels, metadata)
    return interleaving.without_unused_colour(picture) if image.mode in ("P", "PA") else picture


def frame_count(image: Image.Image) -> int:
    """How many frames a caller means: all, unless `seek` has chosen a later one.

    A phone's MPO is one photo, with previews and depth maps as further frames.
    """
    return 1 if image.tell() or image.format == "MPO" else getattr(image, "n_frames", 1)


def frames_of(image: Image.Image) -> Iterator[Picture]:
    count = frame_count(image)
    if count == 1:
        yield from_pillow(image)
        return
    limits.check_pages(count)
    mode = animation_mode(image) if image.format == "GIF" or image.mode == "P" else None
    plays = plays_of(image)
    try:
        for frame in ImageSequence.Iterator(image):
            picture = from_pillow(frame.convert(mode) if mode else frame)
            duration = frame.info.get("duration")
            timed = replace(
                picture.metadata,
                duration=duration and float(duration),
                plays=None if duration is None else plays,
            )
            yield replace(picture, metadata=timed)
    finally:
        image.seek(0)


def plays_of(image: Image.Image) -> int:
    """0 is for ever. A GIF counts the repeats, and plays once if it has no count."""
    loop = image.info.get("loop")
    if image.format != "GIF":
        return loop or 0
    return 1 if loop is None else loop and loop + 1


def animation_mode(image: Image.Image) -> str:
    """One mode for all frames: Pillow gives a GIF's first as a palette, and the rest in colour."""
    if image.mode in ("L", "LA") and image.format != "GIF":
        return "LA" if image.has_transparency_data else "L"
    return "RGBA" if image.has_transparency_data else "RGB"


def palette_of(image: Image.Image) -> np.ndarray:
    """The RGBA colour of each number of a palette image, as Pillow itself looks them up."""
    ramp = image.crop((0, 0, len(image.getpalette() or ()) // 3 or 256, 1))
    ramp.frombytes(bytes(range(ramp.width)))
    return np.asarray(ramp.convert("RGBA"))[0]


def to_pillow(picture: Picture) -> Image.Image:
    channels = interleaving.interleaved(picture)
    if picture.colour == "cmyk" and channels.dtype == np.uint8 and picture.alpha is None:
        return Image.frombuffer("CMYK", channels.shape[1::-1], channels, "raw", "CMYK", 0, 1)
    if channels.ndim == 2:
        held = channels.dtype.name in ("bool", "uint8", "uint16", "int16", "int32", "float32")
    else:
        held = channels.dtype == np.uint8 and picture.colour in ("grey", "rgb")
    if not held:
        raise PictureError(f"Pillow has no mode for {picture.bands} bands of {channels.dtype}")
    return Image.fromarray(channels)


def info_of(image: Image.Image) -> dict[Any, Any]:
    """`Image.info`, with the EXIF that Pillow keeps among a TIFF's tags instead."""
    if image.format != "TIFF" or "exif" in image.info:
        return image.info
    held, notes = image.getexif(), Image.Exif()
    notes.update({code: held[code] for code in exif.DESCRIPTIVE if code in held})
    for code in (exif.EXIF_DIRECTORY, exif.GPS_DIRECTORY):
        if directory := held.get_ifd(code):
            notes[code] = directory
    return image.info | {"exif": notes} if notes else image.info


def metadata_from_info(info: dict[Any, Any]) -> Metadata:
    """Read the keys that Pillow uses in `Image.info` and in the options of `Image.save`."""
    block = info.get("exif")
    block = block.tobytes() if isinstance(block, Image.Exif) else block
    comment = _as_bytes(info.get("comment"))
    limits.check_metadata(sum(len(value) for value in info.values() if isinstance(value, bytes)))
    return Metadata(
        icc_profile=info.get("icc_profile") or None,
        dpi=valid_dpi(info.get("dpi")),
        exif=(_as_bytes(block) or b"").removeprefix(exif.JPEG_PREFIX) or None,
        xmp=_as_bytes(info.get("xmp")),
        text=(("Comment", decode_text(comment)),) if comment else (),
    )


def info_from_metadata(metadata: Metadata) -> dict[str, Any]:
    """The inverse of `metadata_from_info`."""
    info = {
        "icc_profile": metadata.icc_profile,
        "dpi": metadata.dpi,
        "exif": metadata.exif and exif.JPEG_PREFIX + metadata.exif,
        "xmp": metadata.xmp,
        "comment": dict(metadata.text).get("Comment", "").encode(),
    }
    return {key: value for key, value in info.items() if value}


def valid_dpi(dpi: Any) -> tuple[float, float] | None:
    """Files give 0 or 0/0 for an unknown resolution."""
    low, high = DPI_RANGE
    if dpi is None or not all(low <= float(value) <= high for value in dpi):
        return None
    return float(dpi[0]), float(dpi[1])


def decode_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")


def _plain_mode(image: Image.Image) -> str:
    if image.mode in ("P", "PA"):
        return "RGBA" if image.has_transparency_data else "RGB"
    if image.mode in ("1", "L", "RGB") and image.has_transparency_data:
        return "RGBA" if image.mode == "RGB" else "LA"
    mode = _CONVERTED_MODES.get(image.mode, image.mode)
    if mode not in _PLAIN_MODES:
        raise PictureError(f"{mode} pictures are not supported: convert it to RGB")
    return mode


def _channels(image: Image.Image, mode: str) -> np.ndarray:
    """`np.asarray(image.convert(mode))` in strips, which saves two copies of the whole picture."""

    def strip(top: int, bottom: int) -> np.ndarray:
        part = image.crop((0, top, image.width, bottom))
        if mode == "1":  # Pillow's own booleans are bytes of 255, which kernels misread
            return np.asarray(part.convert("L")) > 0
        return np.asarray(part if part.mode == mode else part.convert(mode))

    first = strip(0, 1)
    channels = storage.new_pixels((image.height, *first.shape[1:]), first.dtype.newbyteorder("="))
    for rows in storage.strips(channels):
        channels[rows] = strip(rows.start, rows.stop)
    return channels


def _as_bytes(value: str | bytes | None) -> bytes | None:
    return (value.encode() if isinstance(value, str) else value) or None
