"""TIFF, through tifffile, page by page: its series would merge or hide pages."""

import logging
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from pcaimage import limits
from pcaimage.errors import PictureError
from pcaimage.files import gdal_notes, nodata, sidecars
from pcaimage.files.catalogue import RAW_REFUSAL, Loader
from pcaimage.files.formats import imagej, tiff_descriptions, tiff_samples, tiff_tags, tiff_writing
from pcaimage.files.orientation import upright
from pcaimage.picture import exif, palettes, storage
from pcaimage.picture.metadata import IMAGEJ_PALETTE
from pcaimage.picture.model import Picture

_log = logging.getLogger("pcaimage")

_DNG_VERSION = 50706
_RAW_PHOTOMETRICS = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
_RAW_COMPRESSIONS = (32767, 32769, 32770, 34713, 65535)  # Sony, Epson, Samsung, Nikon, Pentax

writer = tiff_writing.writer


@dataclass
class _Sheet:
    page: tifffile.TiffPage
    mask: tifffile.TiffPage | None = None  # GDAL stores one as the page that follows


@contextmanager
def pages(file: BinaryIO) -> Iterator[list[Loader]]:
    with tifffile.TiffFile(file, name="TIFF", **tiff_samples.PLAIN_PAGES) as tiff:
        limits.check_pages(len(tiff.pages))
        _check_complete(tiff)
        sheets, overviews = _sheets(tiff)

        def load(sheet: _Sheet, layer: int) -> Picture:
            is_first = sheet is sheets[0] and layer == 0
            if is_first:
                if overviews:
                    _log.warning("dropped %d reduced copies (overviews or thumbnails)", overviews)
                if unkept:
                    _log.warning("dropped the TIFF tags %s", ", ".join(unkept))
            metadata = replace(
                tiff_tags.to_metadata(file, sheet.page),
                stack=stack,
                home_suffix=".tif" if headers else None,
                headers=tuple(headers.items()) if is_first else (),
            )
            has_lut = IMAGEJ_PALETTE in headers
            if has_lut and (lut := sheet.page.colormap) is not None:
                metadata = replace(metadata, is_verbatim=not imagej.is_smooth(lut))
            picture = nodata.settled(tiff_samples.decode(sheet.page, layer, metadata, has_lut))
            if sheet.mask is not None:
                picture = _masked(picture, tiff_samples.stored(sheet.mask)[..., 0])
            elif len(sheets) == 1 and (beside := sidecars.mask_file(path)):
                picture = _masked(picture, _mask_in(beside, picture))
            picture = _placed(picture, sheet.page)
            table = None if stack or has_lut else tiff_samples.palette_of(sheet.page, metadata)
            if table is None:
                return picture
            numbers = tiff_samples.stored(sheet.page, layer, metadata.nodata)[..., 0]
            numbers = numbers.view(f"u{numbers.itemsize}")
            numbers = _placed(Picture(numbers, None, metadata), sheet.page).pixels
            return palettes.remembered(picture, numbers, table, metadata.nodata)

        layers = [_layers(tiff, sheet.page) for sheet in sheets]
        limits.check_pages(sum(layers))
        limits.check_total(
            sum(s.page.nbytes // s.page.imagedepth * n for s, n in zip(sheets, layers, strict=True))
        )
        path, full_size = Path(str(getattr(file, "name", ""))), [sheet.page for sheet in sheets]
        stack, headers = tiff_descriptions.of_file(tiff, full_size, sum(layers), path.name)
        kept = imagej.TAG_CODES if imagej.TAGS in headers else ()
        unkept = dict.fromkeys(name for page in full_size for name in tiff_tags.dropped(page, kept))
        yield [partial(load, s, i) for s, n in zip(sheets, layers, strict=True) for i in range(n)]


def _placed(picture: Picture, page: tifffile.TiffPage) -> Picture:
    if picture.metadata.geo_tags:  # they place the pixels as stored, whatever else is said
        return gdal_notes.with_bands_described(picture)
    return upright(picture, page.tags.valueof(exif.ORIENTATION))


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


def _masked(picture: Picture, mask: np.ndarray) -> Picture:
    dtype = np.dtype(np.uint8) if picture.pixels.dtype == bool else picture.pixels.dtype
    opaque = dtype.type(tiff_samples.full_scale(dtype, picture.metadata.bits))
    alpha = np.broadcast_to(opaque, mask.shape) if picture.alpha is None else picture.alpha
    metadata = picture.metadata
    if picture.alpha is None:
        roles = metadata.sample_roles or tiff_samples.usual_roles(picture)
        metadata = replace(metadata, sample_roles=roles + "M")
    return Picture(
        picture.pixels, storage.converted(lambda a, m: a * (m != 0), alpha, mask), metadata
    )


def _mask_in(path: Path, picture: Picture) -> np.ndarray:
    """GDAL's `.msk` file, which is a TIFF."""
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        if page.shape != picture.pixels.shape[:2]:
            raise PictureError(f"its mask {path.name} is not one band of the picture's size")
        return np.array(tiff_samples.stored(page)[..., 0])
