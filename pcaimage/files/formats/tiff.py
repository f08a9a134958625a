"""TIFF, through tifffile, page by page: its series would merge or hide pages."""

import logging
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from pcaimage import limits
from pcaimage.codec.bitstream import bilevel
from pcaimage.errors import PictureError
from pcaimage.files.catalogue import RAW_REFUSAL, Loader, PageSink
from pcaimage.files.formats import tiff_samples, tiff_tags
from pcaimage.files.orientation import upright
from pcaimage.picture import exif, interleaving, storage
from pcaimage.picture.axes import Stack
from pcaimage.picture.model import Picture
from pcaimage.picture.stacks import stack_of

_log = logging.getLogger("pcaimage")

_DNG_VERSION = 50706
_RAW_PHOTOMETRICS = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
_RAW_COMPRESSIONS = (32767, 32769, 32770, 34713, 65535)  # Sony, Epson, Samsung, Nikon, Pentax
_PHOTOMETRICS = {"grey": "minisblack", "rgb": "rgb", "cmyk": "separated", "bands": "minisblack"}
_LARGEST_CLASSIC = 3_500_000_000  # of raw bytes; offsets end at 4 GiB
_STRIP_BYTES = 2**18
_LEVEL = 4
# Microscope dialects, under which tifffile would load pages without their tags.
_PLAIN_PAGES: dict[str, Any] = {"is_lsm": False, "is_scanimage": False, "_multifile": False}


@dataclass
class _Sheet:
    page: tifffile.TiffPage
    mask: tifffile.TiffPage | None = None  # GDAL stores one as the page that follows


@contextmanager
def pages(file: BinaryIO) -> Iterator[list[Loader]]:
    with tifffile.TiffFile(file, name="TIFF", **_PLAIN_PAGES) as tiff:
        limits.check_pages(len(tiff.pages))
        _check_complete(tiff)
        sheets, overviews = _sheets(tiff)
        unkept = dict.fromkeys(name for sheet in sheets for name in tiff_tags.dropped(sheet.page))

        def load(sheet: _Sheet, layer: int) -> Picture:
            if sheet is sheets[0] and layer == 0:
                if overviews:
                    _log.warning("dropped %d reduced copies (overviews or thumbnails)", overviews)
                if unkept:
                    _log.warning("dropped the TIFF tags %s", ", ".join(unkept))
            metadata = replace(tiff_tags.to_metadata(file, sheet.page), stack=stack)
            picture = tiff_samples.decode(sheet.page, layer, metadata)
            if sheet.mask is not None:
                picture = _masked(picture, tiff_samples.stored(sheet.mask)[..., 0])
            if picture.metadata.geo_tags:  # they place the pixels as stored, whatever else is said
                return picture
            return upright(picture, sheet.page.tags.valueof(exif.ORIENTATION))

        layers = [_layers(tiff, sheet.page) for sheet in sheets]
        limits.check_pages(sum(layers))
        stack = _stack(tiff, sheets, sum(layers))
        yield [partial(load, s, i) for s, n in zip(sheets, layers, strict=True) for i in range(n)]


def _check_complete(tiff: tifffile.TiffFile) -> None:
    """tifffile only logs a chain of pages that breaks off, and shows those before the break."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    link = tiff.filehandle.read(tiff.tiff.offsetsize)
    if not tiff.pages or struct.unpack(tiff.tiff.offsetformat, link)[0]:
        raise EOFError(f"page {len(tiff.pages) + 1} is missing")


def _sheets(tiff: tifffile.TiffFile) -> tuple[list[_Sheet], int]:
    """The full-size pages, and the number of reduced copies."""
    sheets: list[_Sheet] = []
    reduced = []
    for index in range(len(tiff.pages)):
        page = tiff.pages.get(index, aspage=True)
        for part in (page, *(page.pages or ())):
            assert isinstance(part, tifffile.TiffPage)
            if _is_raw(part):
                raise PictureError(RAW_REFUSAL)
            if part.is_reduced:
                reduced.append(part)
            elif part.is_mask and sheets and part.shaped[2:4] == sheets[-1].page.shaped[2:4]:
                sheets[-1].mask = part
            else:
                sheets.append(_Sheet(part))
    if not sheets:  # some scanners mark every page as reduced
        sheets, reduced = [_Sheet(page) for page in reduced], []
    for sheet in sheets:
        limits.check_page(sheet.page.imagelength, sheet.page.imagewidth, sheet.page.samplesperpixel)
        if sheet.page.is_tiled:
            limits.check_page(sheet.page.tilelength, sheet.page.tilewidth)
    return sheets, len(reduced)


def _is_raw(page: tifffile.TiffPage) -> bool:
    return (
        _DNG_VERSION in page.tags
        or page.photometric in _RAW_PHOTOMETRICS
        or page.compression in _RAW_COMPRESSIONS
    )


def _layers(tiff: tifffile.TiffFile, page: tifffile.TiffPage) -> int:
    """More than one for a volume, and for a stack that ImageJ stored under one page."""
    stacked = len(tiff.pages) == 1 and (page.is_imagej or page.is_shaped or page.is_stk)
    if stacked and page.is_final and tiff.series[0].is_truncated:
        return tiff.series[0].size // page.size
    return page.imagedepth


def _stack(tiff: tifffile.TiffFile, sheets: list[_Sheet], count: int) -> Stack | None:
    """The file's axes, if it names any, and if they hold exactly its pages in their order."""
    first = sheets[0].page
    is_described = first.is_shaped or first.is_imagej or first.is_ome or first.is_stk
    if count == 1 or not (is_described or first.is_volumetric) or len(tiff.series) != 1:
        return None
    series = tiff.series[0]
    if not series.is_truncated:
        listed = [page and page.offset for page in series.pages]
        if listed != [sheet.page.offset for sheet in sheets]:
            return None
    inner = len(first.shape) - first.is_volumetric
    counts = (*series.shape[:-inner], *[0] * inner)
    stack = Stack(series.axes, tuple(map(int, counts)))
    return stack if stack.is_sound and stack.pages == count else None


def _masked(picture: Picture, mask: np.ndarray) -> Picture:
    dtype = np.dtype(np.uint8) if picture.pixels.dtype == bool else picture.pixels.dtype
    opaque = dtype.type(tiff_samples.full_scale(dtype, picture.metadata.bits))
    alpha = np.broadcast_to(opaque, mask.shape) if picture.alpha is None else picture.alpha
    return replace(picture, alpha=storage.converted(lambda a, m: a * (m != 0), alpha, mask))


@contextmanager
def writer(file: BinaryIO, count: int) -> Iterator[PageSink]:
    tiff: tifffile.TiffWriter | None = None
    is_fax: list[bool] = []

    def write(picture: Picture) -> None:
        nonlocal tiff
        channels = interleaving.interleaved(picture)
        if tiff is None:
            big = channels.nbytes * count > _LARGEST_CLASSIC
            tiff = tifffile.TiffWriter(_handle(file), bigtiff=big, byteorder="<")
        is_fax.append(channels.dtype == bool and channels.ndim == 2)
        options = _fax(channels) if is_fax[-1] else _continuous_tone(channels, picture)
        options |= tiff_tags.write_options(file, picture.metadata, tiff.tiff.is_bigtiff)
        if picture.metadata.stack and len(is_fax) == 1:
            tiff_tags.describe_stack(options, stack_of(picture, count), channels.shape)
        tiff.write(shape=channels.shape, dtype=channels.dtype, **options)

    yield write
    if tiff is not None:
        tiff.close()
    if any(is_fax):
        file.seek(0)
        with tifffile.TiffFile(_handle(file), **_PLAIN_PAGES) as written:
            for index in np.flatnonzero(is_fax):
                page = written.pages.get(int(index), aspage=True)
                page.aspage().tags["Compression"].overwrite(COMPRESSION.CCITTFAX4)


def _handle(file: BinaryIO) -> tifffile.FileHandle:
    return tifffile.FileHandle(file, mode="r+b", name="TIFF")


def _fax(white: np.ndarray) -> dict[str, Any]:
    """tifffile will not write Group 4, so the strip goes in as Deflate and is relabelled later."""
    return {
        "data": iter([bilevel.group4(~white)]),
        "photometric": "miniswhite",
        "compression": "zlib",
        "rowsperstrip": len(white),
    }


def _continuous_tone(channels: np.ndarray, picture: Picture) -> dict[str, Any]:
    rows = max(1, _STRIP_BYTES // channels[0].nbytes)
    bits = picture.metadata.bits or 0
    options: dict[str, Any] = {"photometric": _PHOTOMETRICS[picture.colour], "rowsperstrip": rows}
    if channels.ndim == 3:
        unnamed = picture.bands - 1 if picture.colour == "bands" else 0
        extra = ["unspecified"] * unnamed + ["unassalpha"] * (picture.alpha is not None)
        options |= {"planarconfig": "contig", "extrasamples": extra or None}
    is_packed = channels.dtype.kind == "u" and 4 * channels.itemsize < bits < 8 * channels.itemsize
    differenced = channels.dtype.kind in "iu" and channels.itemsize <= 4

    def encode(strip: Any) -> bytes:
        if strip.dtype == bool:
            strip = np.packbits(strip.reshape(len(strip), -1), axis=1)
        elif is_packed:
            return bytes(imagecodecs.packints_encode(strip, bits, runlen=strip[0].size))
        elif differenced:
            strip = imagecodecs.delta_encode(strip, axis=1)
        return bytes(imagecodecs.deflate_encode(strip, _LEVEL))

    def strips() -> Iterator[bytes]:
        for top in range(0, len(channels), rows):
            yield encode(channels[top : top + rows])
            storage.release(channels)

    if is_packed:  # tifffile will not compress these
        return options | {"data": strips(), "bitspersample": bits}
    return options | {"data": strips(), "compression": "zlib", "predictor": differenced}
