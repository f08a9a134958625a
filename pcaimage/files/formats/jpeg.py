"""JPEG, through Pillow, which unlike libjpeg alone refuses a file that is cut short."""

import io
import logging
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import BinaryIO

from PIL.JpegImagePlugin import JpegImageFile

from pcaimage import limits
from pcaimage.errors import PictureError
from pcaimage.files import attachments, catalogue, sources
from pcaimage.files.catalogue import Loader, PageSink
from pcaimage.files.formats import frames
from pcaimage.files.orientation import upright
from pcaimage.picture import interleaving
from pcaimage.picture.model import Picture
from pcaimage.picture.pillow_images import (
    from_pillow,
    info_from_metadata,
    metadata_from_info,
    to_pillow,
)

_log = logging.getLogger("pcaimage")

_QUALITY = 95
_SEGMENT_ROOM = 65_490  # what a segment holds after its label
_IPTC_RESOURCE = 0x0404
_PATH_RESOURCES = range(2000, 2998)
_FRAME_MARKERS = b"\xc0\xc1\xc2\xc3\xc9\xca\xcb"
_TRAILER_BYTES = 4096
# Those that are kept, are named on their own, or only say how the file was made.
_KNOWN_SEGMENTS = (
    rb"JF(IF|XX)|Exif\0|http://ns\.adobe\.com/x[am]p/|ICC_PROFILE|MPF\0|urn:iso:std:iso:ts:21496"
    rb"|Photoshop 3|Adobe|Ducky|AVI1"
)
_START_OF_SCAN, _END_OF_IMAGE = b"\xff\xda", b"\xff\xd9"


@contextmanager
def pages(file: BinaryIO) -> Iterator[list[Loader]]:
    image, bits = _header(file)
    scan_start = image.fp.tell()  # type: ignore[union-attr]
    catalogue.check_size(catalogue.JPEG, image.height, image.width)
    limits.check_metadata(sum(len(segment) for _, segment in image.applist))

    def load() -> Picture:
        file.seek(0)
        # A second Pillow image, so that its pixels are freed straight away.
        picture = from_pillow(JpegImageFile(file)) if bits == 8 else _deep(file, image, bits)
        catalogue.report_dropped(_extras(image, _trailer(file, scan_start)))
        metadata = replace(
            attachments.without_references(picture.metadata),
            # Without a unit in JFIF, Pillow makes up 72 dpi.
            dpi=picture.metadata.dpi if image.info.get("jfif_unit") else None,
            iptc=image.info.get("photoshop", {}).get(_IPTC_RESOURCE) or None,
        )
        return upright(frames.with_exif_dpi(replace(picture, metadata=metadata)))

    yield [load]


@contextmanager
def writer(file: BinaryIO, count: int) -> Iterator[PageSink]:
    def write(picture: Picture) -> None:
        options = info_from_metadata(picture.metadata)
        if picture.metadata.iptc:
            options["iptc"] = picture.metadata.iptc
        for name in ("exif", "xmp", "iptc", "comment"):
            if len(options.get(name, b"")) > _SEGMENT_ROOM:
                _log.warning("the %s is too long for a JPEG file: left out", name.upper())
                del options[name]
        if "iptc" in options:
            options["extra"] = _iptc_segment(options.pop("iptc"))
        to_pillow(picture).save(file, "JPEG", quality=_QUALITY, subsampling=0, **options)

    yield write


def _header(file: BinaryIO) -> tuple[JpegImageFile, int]:
    """The file's header and depth. Pillow reads only an 8-bit header, so another is made one."""
    try:
        return JpegImageFile(file), 8
    except SyntaxError as error:
        if "-bit layers" not in str(error):
            raise
    end = file.tell()  # Pillow stopped after the frame's segment
    file.seek(0)
    data = bytearray(file.read())
    depth = max(data.rfind(bytes([0xFF, marker, 0]), 0, end) for marker in _FRAME_MARKERS) + 4
    bits, data[depth] = data[depth], 8
    return JpegImageFile(io.BytesIO(data)), bits


def _deep(file: BinaryIO, header: JpegImageFile, bits: int) -> Picture:
    import imagecodecs

    data = file.read()
    if data.rfind(_END_OF_IMAGE) < data.rfind(_START_OF_SCAN):  # libjpeg would pad it with grey
        raise EOFError("it ends early")
    if header.mode == "CMYK":
        raise PictureError(f"CMYK JPEG files of {bits} bits are not supported")
    metadata = replace(metadata_from_info(header.info), bits=None if bits == 16 else bits)
    return interleaving.from_channels(imagecodecs.jpeg8_decode(data), metadata)


def _trailer(file: BinaryIO, scan_start: int) -> bytes:
    """The start of what follows the picture, less any padding."""
    data = sources.mapped(file)
    end = data.find(_END_OF_IMAGE, scan_start) + len(_END_OF_IMAGE)
    return data[end : end + _TRAILER_BYTES].strip(b"\0\xff\r\n ") if end > scan_start else b""


def _extras(image: JpegImageFile, trailer: bytes) -> list[str]:
    """What phones and editors attach to the main picture."""
    segments = b"".join(segment for name, segment in image.applist if name in ("APP1", "APP2"))
    gain_map = any(mark in segments for mark in (b"hdrgm:", b"HDRGainMap", b"iso:ts:21496"))
    found = {
        "an HDR gain map": gain_map,
        "further embedded pictures (previews, gain or depth maps)": "mp" in image.info
        and not gain_map,
        "a depth map": b"GDepth:" in segments or b'Semantic="Depth"' in segments,
        "a motion clip": b"MotionPhoto" in segments
        or b"MicroVideo" in segments
        or b"ftyp" in trailer,
        "extended XMP": b"http://ns.adobe.com/xmp/extension/\0" in segments,
        "content credentials": any(name == "APP11" and b"c2pa" in s for name, s in image.applist),
        "Photoshop paths": any(code in _PATH_RESOURCES for code in image.info.get("photoshop", ())),
        "the shape of its pixels": image.info.get("jfif_unit") == 0
        and len(set(image.info["jfif_density"])) > 1,
    }
    found["data that follows the picture"] = bool(trailer) and not (
        "mp" in image.info or gain_map or found["a motion clip"]
    )
    for name, segment in image.applist:
        is_named = name == "COM" or (name == "APP11" and found["content credentials"])
        if not is_named and not re.match(_KNOWN_SEGMENTS, segment):
            is_thermal = segment.startswith(b"FLIR\0")
            found["FLIR's temperatures" if is_thermal else f"the JPEG segment {name}"] = True
    return [name for name, present in found.items() if present]


def _iptc_segment(iptc: bytes) -> bytes:
    resource = struct.pack(">4sH2xI", b"8BIM", _IPTC_RESOURCE, len(iptc))
    body = b"Photoshop 3.0\0" + resource + iptc + bytes(len(iptc) % 2)
    return b"\xff\xed" + struct.pack(">H", len(body) + 2) + body
