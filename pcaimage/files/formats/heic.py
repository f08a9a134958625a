"""HEIC and HEIF, through pillow-heif's own interface: its Pillow plugin cuts 10 bits to 8."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import pillow_heif

from pcaimage import limits
from pcaimage.files import attachments, sources
from pcaimage.files.catalogue import Loader, report_dropped
from pcaimage.files.formats import avif_boxes, cicp, frames
from pcaimage.files.orientation import upright
from pcaimage.picture import interleaving, regions, storage
from pcaimage.picture.model import Picture
from pcaimage.picture.pillow_images import metadata_from_info


@contextmanager
def pages(file: BinaryIO) -> Iterator[list[Loader]]:
    def opened() -> Any:
        file.seek(0)
        return pillow_heif.open_heif(file, convert_hdr_to_8bit=False, hdr_to_16bit=False)

    heif = opened()
    for image in heif:
        limits.check_page(image.size[1], image.size[0])
    turns = dict(avif_boxes.Still(sources.mapped(file)).properties())
    order = sorted(range(len(heif)), key=lambda index: index != heif.primary_index)
    # An image keeps its decoded pixels while it lives, so each page opens the file anew.
    yield [
        partial(lambda i: _load(opened()[i], turns if i == order[0] else {}), index)
        for index in order
    ]


def _load(image: Any, boxes: dict[bytes, bytes]) -> Picture:
    info, bits = image.info, image.info["bit_depth"]
    metadata = replace(metadata_from_info(info), bits=bits if bits > 8 else None)
    chunks = cicp.light_chunks(_light_boxes(info))
    if space := info.get("nclx_profile"):
        chunks = cicp.chunks(space["color_primaries"], space["transfer_characteristics"]) + chunks
    metadata = replace(attachments.without_references(metadata), colour_chunks=chunks)
    if (orientation := _orientation(boxes)) > 1:
        stored = image.size[::-1] if orientation >= 5 else image.size
        metadata = metadata.moved(regions.Move.turn(orientation, stored))
    channels = storage.contiguous(np.asarray(image)[:, : image.size[0]])
    picture = interleaving.from_channels(channels, metadata)
    if image.premultiplied_alpha and picture.alpha is not None:
        picture = replace(
            picture, pixels=interleaving.unpremultiplied(picture.pixels, picture.alpha, 2**bits - 1)
        )
    dropped = ["a depth map"] * bool(info.get("depth_images"))
    dropped += [
        "an HDR gain map" if "gainmap" in kind else "a matte" for kind in info.get("aux", ())
    ]
    dropped += ["further metadata"] * bool(info.get("metadata"))
    dropped += ["the shape of its pixels"] * (len({*info.get("pixel_aspect_ratio", ())}) > 1)
    dropped += ["the light of the room"] * ("ambient_viewing_environment" in info)
    dropped += ["a motion clip"] * (b"MotionPhoto" in (info.get("xmp") or b""))
    report_dropped(dropped)
    return upright(frames.with_exif_dpi(picture), 1)  # libheif has turned it, but left the tag


def _orientation(boxes: dict[bytes, bytes]) -> int:
    """EXIF's number for quarter turns to the left, which a flip of rows or columns may follow."""
    flip = boxes[b"imir"][0] & 1 if b"imir" in boxes else None
    return {None: (1, 8, 3, 6), 0: (4, 5, 2, 7), 1: (2, 7, 4, 5)}[flip][
        boxes.get(b"irot", b"\0")[0] & 3
    ]


def _light_boxes(info: dict[str, Any]) -> dict[bytes, bytes]:
    boxes = {}
    if levels := info.get("content_light_level"):
        names = "max_content_light_level", "max_pic_average_light_level"
        boxes[b"clli"] = struct.pack(">HH", *map(levels.get, names))
    if display := info.get("mastering_display_colour_volume"):
        primaries = zip(display["display_primaries_x"], display["display_primaries_y"], strict=True)
        rest = [display[f"white_point_{axis}"] for axis in "xy"]
        rest += [display[f"{end}_display_mastering_luminance"] for end in ("max", "min")]
        boxes[b"mdcv"] = struct.pack(">8H2I", *chain(*primaries), *rest)
    return boxes
