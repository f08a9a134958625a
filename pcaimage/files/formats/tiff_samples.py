"""Decodes a TIFF page. tifffile gives the values as they are stored; this gives them as meant."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from pcaimage.errors import PictureError
from pcaimage.picture import interleaving, storage
from pcaimage.picture.metadata import Colour, Metadata
from pcaimage.picture.model import Picture

_COLOURS: dict[int, tuple[Colour, int]] = {  # and the number of bands that make the colour
    PHOTOMETRIC.MINISWHITE: ("grey", 1),
    PHOTOMETRIC.MINISBLACK: ("grey", 1),
    PHOTOMETRIC.MASK: ("grey", 1),
    PHOTOMETRIC.PALETTE: ("grey", 1),
    PHOTOMETRIC.RGB: ("rgb", 3),
    PHOTOMETRIC.YCBCR: ("rgb", 3),
    PHOTOMETRIC.SEPARATED: ("cmyk", 4),
}
_READ_AHEAD = 8 * 2**20
_PHOTOMETRIC_TAG = 262
_ROLES = {"grey": ".", "bands": ".", "rgb": "RGB", "cmyk": "cmyk"}
# Microscope dialects, under which tifffile would load pages without their tags.
PLAIN_PAGES: dict[str, Any] = {"is_lsm": False, "is_scanimage": False, "_multifile": False}


def stored(page: tifffile.TiffPage, layer: int = 0, nodata: float | None = None) -> np.ndarray:
    """The page's values as (H, W, samples), file-backed if large. A volume has several layers."""
    file, dtype = page.parent.filehandle, page.dtype
    planes, depth, height, width, interleaved = page.shaped
    if dtype is None or dtype.kind == "c":
        raise PictureError(
            "TIFF samples of this kind (complex, or of mixed depth) are not supported"
        )
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise PictureError(f"TIFF compression {_name(page.compression)} is not supported")
    segments = zip(page.dataoffsets, page.databytecounts, strict=False)
    if not page.dataoffsets or any(start + length > file.size for start, length in segments):
        raise EOFError("it ends early")
    if page.is_final:  # not compressed, and in one piece
        plane_bytes = height * width * interleaved * dtype.itemsize
        # ImageJ stores further layers behind the first, with no page of their own.
        shape = (planes, max(depth, layer + 1), height, width, interleaved)
        if page.dataoffsets[0] + plane_bytes * planes * shape[1] > file.size:
            raise EOFError("it ends early")
        whole = file.memmap_array(page.parent.byteorder + dtype.char, shape, page.dataoffsets[0])
        return storage.detached(whole[:, layer].transpose(1, 2, 3, 0).reshape(height, width, -1))
    values = storage.new_pixels((planes, height, width, interleaved), dtype)
    unreleased, filler = 0, _filler(dtype, nodata)
    for segment, (plane, z, y, x, _), size in _segments(page):
        if z <= layer < z + size[0]:
            window = values[plane, y : y + size[1], x : x + size[2]]
            rows, columns = window.shape[:2]
            window[:] = filler if segment is None else segment[layer - z, :rows, :columns]
            if (unreleased := unreleased + window.nbytes) > _READ_AHEAD:
                storage.release(values)
                unreleased = 0
    return storage.contiguous(values.transpose(1, 2, 3, 0).reshape(height, width, -1))


def _filler(dtype: np.dtype, nodata: float | None) -> Any:
    """What GDAL gives for a tile that a sparse file leaves out."""
    if nodata is None or dtype.kind == "b" or not math.isfinite(nodata):
        return nodata if dtype.kind == "f" and nodata is not None else 0
    bounds: Any = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    return min(max(nodata, dtype.type(bounds.min).item()), dtype.type(bounds.max).item())


def _segments(page: tifffile.TiffPage) -> Iterator[Any]:
    """As `page.segments`, which drops LERC's masks and fails on colour JPEG stored by band."""
    by_band = page.compression == COMPRESSION.JPEG and page.shaped[0] > 1
    if page.compression != COMPRESSION.LERC and not by_band:
        yield from page.segments(maxworkers=1, buffersize=_READ_AHEAD)
        return
    file = page.parent.filehandle
    coded: Any = file.read_segments(page.dataoffsets, page.databytecounts, buffersize=_READ_AHEAD)
    for data, index in coded:
        _, place, size = page.decode(None, index, _fullsize=page.is_tiled)
        if data is None:
            yield None, place, size
        elif by_band:
            yield (
                imagecodecs.jpeg8_decode(data, tables=page.jpegtables)[None, ..., None],
                place,
                size,
            )
        else:
            yield _from_lerc(data, size)[None], place, size


def _from_lerc(data: bytes, size: tuple[int, ...]) -> np.ndarray:
    """LERC keeps NaN, and an alpha of only 0 and 255, as a mask beside the values."""
    values, valid = imagecodecs.lerc_decode(data, masks=True)
    _, _, width, bands = size
    if valid is not None and valid.ndim == 3:  # bands with gaps of their own come one by one
        values, valid = np.moveaxis(values, 0, 2), np.moveaxis(valid, 0, 2)
    if values.size // len(values) == width * (bands - 1):
        alpha = np.ones(values.shape[:2], bool) if valid is None else valid
        return np.dstack([values, alpha * np.uint8(255)])
    values = values.reshape(-1, width, bands)
    if valid is not None and values.dtype.kind == "f":
        return np.where(valid.reshape(len(values), width, -1), values, np.nan)
    return values


def usual_roles(picture: Picture) -> str:
    return _ROLES[picture.colour].ljust(picture.bands, ".") + "A" * (picture.alpha is not None)


def decode(page: tifffile.TiffPage, layer: int, metadata: Metadata, has_lut: bool) -> Picture:
    """`has_lut` says that a palette only tints the samples for display."""
    if page.photometric not in _COLOURS:
        raise PictureError(f"TIFF colour space {_name(page.photometric)} is not supported: use RGB")
    if page.photometric == PHOTOMETRIC.YCBCR and not _decodes_to_rgb(page):
        return interleaving.from_channels(_through_libtiff(page), metadata)
    values = stored(page, layer, metadata.nodata)
    bits = page.bitspersample if isinstance(page.bitspersample, int) else 8  # RGB565 is widened
    is_palette = page.photometric == PHOTOMETRIC.PALETTE and not has_lut
    if values.dtype.kind == "u" and not is_palette:
        if bits < 8 and metadata.nodata is None:
            values = storage.converted(
                lambda v: interleaving.rescaled(v, 2**bits - 1, np.uint8), values
            )
        elif bits < 8 * values.itemsize:
            metadata = replace(metadata, bits=bits)
    white = full_scale(values.dtype, metadata.bits)
    pixels, alpha, place = _split_alpha(values, page, white)
    colour, bands = _COLOURS[page.photometric]
    metadata = replace(metadata, colour=colour if pixels.shape[2] == bands else "bands")
    picture = Picture(pixels[..., 0] if pixels.shape[2] == 1 else pixels, alpha, metadata)
    if is_palette:
        return _looked_up(picture, _colours(page.colormap), 2**bits - 1)
    roles = (_ROLES[colour] if picture.bands >= bands else "").ljust(picture.bands, ".")
    roles = roles[:place] + "A" * (alpha is not None) + roles[place:]
    is_unusual = roles != usual_roles(picture) and place >= bands
    metadata = replace(metadata, sample_roles=roles if is_unusual else None)
    picture = replace(picture, metadata=replace(metadata, is_planar=page.shaped[0] > 1))
    if page.photometric == PHOTOMETRIC.MINISWHITE and _inverts(page):
        return _inverted(picture, white)
    return picture


def _decodes_to_rgb(page: tifffile.TiffPage) -> bool:
    return page.compression in tifffile.TIFF.IMAGE_COMPRESSIONS and (
        page.compression != COMPRESSION.OJPEG and page.planarconfig == 1
    )


def _through_libtiff(page: tifffile.TiffPage) -> np.ndarray:
    """tifffile neither converts YCbCr nor undoes its subsampling."""
    file = page.parent.filehandle
    data: Any = file.memmap_array(np.uint8, (file.size,))
    rgb = imagecodecs.tiff_decode(data, index=page.index, asrgb=True)[..., :3]
    # libtiff has done the mirroring part of the orientation, which is applied in full later.
    orientation = page.tags.valueof(274, 1)
    rgb = rgb[::-1] if orientation in (3, 4, 7, 8) else rgb
    return storage.contiguous(rgb[:, ::-1] if orientation in (2, 3, 6, 7) else rgb)


def full_scale(dtype: np.dtype, bits: int | None) -> int:
    if dtype.kind in "bf":
        return 1
    return 2**bits - 1 if bits else int(np.iinfo(dtype).max)


def _split_alpha(
    values: np.ndarray, page: tifffile.TiffPage, white: int
) -> tuple[np.ndarray, np.ndarray | None, int]:
    """The other samples, the alpha and its place among them."""
    count = values.shape[2]
    kinds = list(page.extrasamples)
    if page.photometric == PHOTOMETRIC.RGB and count == 4 and not kinds:  # old writers omit it
        kinds = [EXTRASAMPLE.UNASSALPHA]
    marked = [
        i for i, kind in enumerate(kinds, count - len(kinds)) if kind != EXTRASAMPLE.UNSPECIFIED
    ]
    if not marked or marked[0] < 1:
        return values, None, count
    band = marked[0]
    alpha = storage.contiguous(values[..., band])
    if alpha.dtype == bool:
        alpha = storage.converted(lambda strip: strip * np.uint8(255), alpha)
    pixels = storage.converted(lambda strip: np.delete(strip, band, axis=2), values)
    if EXTRASAMPLE.ASSOCALPHA in kinds:
        pixels = interleaving.unpremultiplied(pixels, alpha, white)
    return pixels, alpha, band


def palette_of(page: tifffile.TiffPage, metadata: Metadata) -> np.ndarray | None:
    """The colour that `decode` gives each number, where the numbers are worth keeping.

    A map's are, even where they only stand for greys: stretched from a few bits, or inverted.
    """
    if page.photometric == PHOTOMETRIC.PALETTE:
        return _colours(page.colormap)
    bits, is_inverted = page.bitspersample, page.photometric == PHOTOMETRIC.MINISWHITE
    is_plain = page.samplesperpixel == 1 and page.dtype in (bool, np.uint8) and bits <= 8
    is_stretched = bits == 1 or (bits < 8 and metadata.nodata is None)
    if not (metadata.geo_tags and is_plain and (is_stretched or (is_inverted and bits == 8))):
        return None
    greys = interleaving.rescaled(np.arange(2**bits), 2**bits - 1, np.uint8)
    return np.column_stack([greys[::-1] if is_inverted and _inverts(page) else greys] * 3)


def _colours(colormap: np.ndarray | None) -> np.ndarray:
    if colormap is None:
        raise ValueError("its palette is missing")
    table = colormap.T
    # Palettes have 16 bits, but nearly all were made from 8: as v * 257, v * 256 or plain v.
    if table.max() < 256:
        return table.astype(np.uint8)
    is_shallow = ((table % 257 == 0) | (table % 256 == 0) | (table % 256 == 255)).all()
    return (table >> 8).astype(np.uint8) if is_shallow else table


def _looked_up(picture: Picture, table: np.ndarray, opaque: int) -> Picture:
    indices, alpha, nodata = picture.pixels, picture.alpha, picture.nodata
    if alpha is not None:
        alpha = storage.converted(lambda a: interleaving.rescaled(a, opaque, table.dtype), alpha)
    elif nodata is not None:  # an index, which means nothing once the colours are looked up
        alpha = storage.converted(
            lambda i: interleaving.rescaled(i != nodata, 1, table.dtype), indices
        )
    pixels = storage.converted(lambda strip: table.take(strip, axis=0), indices)
    metadata = replace(picture.metadata, colour="rgb", nodata=None)
    return interleaving.without_unused_colour(Picture(pixels, alpha, metadata))


def _inverts(page: tifffile.TiffPage) -> bool:
    """Floats have no white to count from, and without the tag only a fax means min-is-white."""
    assert page.dtype is not None
    return page.dtype.kind == "b" or (page.dtype.kind != "f" and _PHOTOMETRIC_TAG in page.tags)


def _inverted(picture: Picture, white: int) -> Picture:
    def invert(values: np.ndarray) -> np.ndarray:
        return white - values if values.dtype.kind == "u" else ~values

    metadata = picture.metadata
    if picture.nodata is not None:
        metadata = replace(metadata, nodata=int(invert(np.array(picture.nodata))))
    return Picture(storage.converted(invert, picture.pixels), picture.alpha, metadata)


def _name(code: int) -> str:
    return getattr(code, "name", str(code))
