"""AVIF, through Pillow and, for more than 8 bits and for writing stills, imagecodecs."""

import io
import logging
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import BinaryIO

from PIL.AvifImagePlugin import AvifImageFile

from pcaimage import limits
from pcaimage.errors import LimitError
from pcaimage.files import attachments, profiles
from pcaimage.files.catalogue import Loader, PageSink
from pcaimage.files.formats import avif_boxes, cicp, frames
from pcaimage.files.orientation import upright
from pcaimage.picture import exif, interleaving
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture
from pcaimage.picture.pillow_images import metadata_from_info

_log = logging.getLogger("pcaimage")

_DEEP, _TWELVE_BITS = 0x40, 0x20  # flags in the third byte of an av1C box
_MOST_PIXELS, _LONGEST_SIDE = 16_384**2, 32_768  # libavif calls anything larger damaged
_ATTACHMENTS = {
    b"tmap": "an HDR gain map",
    b"auxiliary:depth": "a depth map",
    b"mpvd": "a motion clip",
}
_BT_601 = 6  # rounds 8-bit colour by up to 2, and saves a third of the bytes of exact RGB
_COLOUR_BOX = rb"(?<=colrnclx)\0(.)\0(.)"
# Only a quality of 100 keeps alpha exact. The bytes differ between one thread and several, but
# not among several.
_QUALITY, _SPEED, _THREADS = 100, 8, 2


@contextmanager
def pages(file: BinaryIO) -> Iterator[list[Loader]]:
    data = file.read()
    file.seek(0)
    boxes = b"".join(name + body for name, body in avif_boxes.split(data))
    _check_size(boxes)
    image, still = AvifImageFile(file), avif_boxes.Still(data)
    image.info["loop"] = avif_boxes.plays_in(data)
    properties = still.properties()
    own = b"".join(map(b"".join, properties))
    # The tiles of a grid, and the frames of an animation, have their own.
    flags = re.findall(rb"av1C..(.)", own if b"av1C" in own else boxes, re.DOTALL)
    bits = max((12 if f & _TWELVE_BITS else 10 if f & _DEEP else 8 for (f,) in flags), default=8)
    metadata = attachments.without_references(metadata_from_info(image.info))
    # Only the file's own boxes turn it. Pillow tells of them by writing the EXIF anew.
    orientation = exif.take_orientation(metadata.exif or b"")[0] or 1
    chunks = cicp.light_chunks(dict(properties))
    if not metadata.icc_profile and (m := re.search(_COLOUR_BOX, own or boxes, re.DOTALL)):
        chunks = cicp.chunks(ord(m[1]), ord(m[2])) + chunks
    metadata = replace(metadata, colour_chunks=chunks, exif=still.exif() or metadata.exif)

    def decode(index: int, metadata: Metadata) -> Picture:
        import imagecodecs

        channels = imagecodecs.avif_decode(data, index)
        return interleaving.from_channels(
            channels, replace(metadata, bits=bits if channels.itemsize > 1 else None)
        )

    dropped = [name for mark, name in _ATTACHMENTS.items() if mark in boxes]
    shape = dict(properties).get(b"pasp", b"")
    dropped += ["the shape of its pixels"] * (shape[:4] != shape[4:])
    dropped += ["its crop"] * (b"clap" in dict(properties))
    beyond_pillow = bits > 8 or profiles.is_grey(metadata.icc_profile)
    yield frames.loaders(image, metadata, decode if beyond_pillow else None, dropped, orientation)


def _check_size(boxes: bytes) -> None:
    for size in re.findall(rb"\0\0\0\x14ispe\0{4}(.{8})", boxes, re.DOTALL):
        width, height = struct.unpack(">II", size)
        limits.check_page(height, width)
        if width * height > _MOST_PIXELS or max(width, height) > _LONGEST_SIDE:
            raise LimitError(
                f"too large to read as AVIF ({width} x {height} is over {_MOST_PIXELS:,} pixels, "
                f"or {_LONGEST_SIDE:,} a side)"
            )


@contextmanager
def writer(file: BinaryIO, count: int) -> Iterator[PageSink]:
    held: list[Picture] = []
    yield held.append
    first = held[0].metadata
    block = exif.with_dpi(first.exif, first.dpi)
    if block and not exif.is_readable(block):  # Pillow looks into it, also when it reads
        _log.warning("the EXIF is too damaged for an AVIF file: left out")
        block = None
    held[0] = replace(held[0], metadata=replace(first, exif=block))
    space = tuple(dict(first.colour_chunks).get("cICP", b"")[:2])
    if len(space) < 2:
        space = cicp.UNSPECIFIED if first.icc_profile else cicp.SRGB
    file.write(_still(upright(held[0]), *space) if len(held) == 1 else _animation(held, *space))


def _still(picture: Picture, primaries: int, transfer: int) -> bytes:
    import imagecodecs

    metadata = picture.metadata
    coded = imagecodecs.avif_encode(
        interleaving.interleaved(picture),
        _QUALITY,
        speed=_SPEED,
        bitspersample=8 if picture.pixels.itemsize == 1 else metadata.bits,
        primaries=primaries,
        transfer=transfer,
        matrix=_BT_601 if picture.pixels.itemsize == 1 else None,
        numthreads=_THREADS,
    )
    properties = [*cicp.light_boxes(metadata.colour_chunks).items()]
    if metadata.icc_profile:
        properties.append((b"colr", b"prof" + metadata.icc_profile))
    return avif_boxes.Still(bytes(coded)).with_metadata(properties, metadata.exif, metadata.xmp)


def _animation(pictures: list[Picture], primaries: int, transfer: int) -> bytes:
    file, metadata = io.BytesIO(), pictures[0].metadata
    options = {"quality": _QUALITY, "speed": _SPEED, "max_threads": _THREADS}
    with frames.writer(file, "AVIF", subsampling="4:4:4", **options) as write:  # type: ignore[arg-type]
        for picture in pictures:
            write(picture)
    if cicp.light_boxes(metadata.colour_chunks):
        _log.warning("the light levels are left out of an animated AVIF file")
    data = (
        avif_boxes.with_plays(file.getvalue(), metadata.plays)
        if metadata.plays
        else file.getvalue()
    )
    head, name, pixels = data.partition(b"mdat")
    tags = struct.pack(">HH", primaries, transfer)
    return re.sub(_COLOUR_BOX, lambda _: tags, head, flags=re.DOTALL) + name + pixels
