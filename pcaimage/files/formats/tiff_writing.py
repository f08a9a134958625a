"""Writes a TIFF page by page, in strips."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import tifffile

from pcaimage.codec.bitstream import bilevel
from pcaimage.files import gdal_notes
from pcaimage.files.catalogue import PageSink, report_dropped
from pcaimage.files.formats import tiff_descriptions, tiff_samples, tiff_tags
from pcaimage.picture import interleaving, palettes, storage
from pcaimage.picture.metadata import MIN_IS_BLACK
from pcaimage.picture.model import Picture

_PHOTOMETRICS = {"RGB": "rgb", "cmyk": "separated", ".": "minisblack"}
_LARGEST_CLASSIC = 3_500_000_000  # of raw bytes; offsets end at 4 GiB
_STRIP_BYTES = 2**18
_LEVEL = 4


@contextmanager
def writer(file: BinaryIO, count: int) -> Iterator[PageSink]:
    tiff: tifffile.TiffWriter | None = None
    is_fax: list[bool] = []
    min_is_black = False
    describer = tiff_descriptions.Describer(count)

    def write(picture: Picture) -> None:
        nonlocal tiff, min_is_black
        min_is_black |= picture.metadata.header(MIN_IS_BLACK) is not None
        picture = replace(picture, metadata=replace(picture.metadata, sample_roles=_roles(picture)))
        roles, mask = picture.metadata.sample_roles or "", None
        if roles.endswith("M"):
            picture, mask = replace(picture, alpha=None), picture.alpha
        picture, palette = _as_numbers(picture)
        channels = _in_file_order(picture, -1 if palette else roles.find("A"))
        if tiff is None:
            big = channels.nbytes * count > _LARGEST_CLASSIC
            tiff = tifffile.TiffWriter(_handle(file), bigtiff=big, byteorder="<")
        is_fax.append(channels.dtype == bool and channels.ndim == 2)
        options = (
            _fax(channels, min_is_black) if is_fax[-1] else _continuous_tone(channels, picture)
        )
        options |= palette
        metadata = replace(picture.metadata, geo_tags=gdal_notes.true_tags(picture))
        options |= tiff_tags.write_options(file, metadata, tiff.tiff.is_bigtiff)
        describer.add(options, picture)
        tiff.write(dtype=channels.dtype, **options)
        if mask is not None:
            is_fax.append(False)
            shown = storage.converted(lambda strip: strip != 0, mask)
            options = _continuous_tone(shown, Picture(shown)) | {"photometric": "mask"}
            tiff.write(dtype=bool, subfiletype=4, metadata=None, software=False, **options)

    yield write
    if tiff is not None:
        tiff.close()
    if any(is_fax) or describer.is_unfinished:
        file.seek(0)
        with tifffile.TiffFile(_handle(file), **tiff_samples.PLAIN_PAGES) as written:
            for index in np.flatnonzero(is_fax):
                page = written.pages.get(int(index), aspage=True)
                page.aspage().tags["Compression"].overwrite(tifffile.COMPRESSION.CCITTFAX4)
            describer.finish(written.pages.first.tags)


def _handle(file: BinaryIO) -> tifffile.FileHandle:
    return tifffile.FileHandle(file, mode="r+b", name="TIFF")


def _roles(picture: Picture) -> str:
    """The page's own order of samples, if that still fits it."""
    usual, own = tiff_samples.usual_roles(picture), picture.metadata.sample_roles
    if own is None or not picture.metadata.roles_fit(picture.bands, picture.alpha is not None):
        return usual
    is_described = picture.metadata.stack or picture.metadata.home_suffix  # which counts the pages
    return usual if own.endswith("M") and is_described else own


def _as_numbers(picture: Picture) -> tuple[Picture, dict[str, Any]]:
    """With the options for its palette, if it has one. Only nodata can be clear in a TIFF's."""
    if not (indexed := palettes.indexed(picture)):
        return picture, {}
    numbers, table = indexed
    if any(number != numbers.nodata for number in np.flatnonzero(table[:, 3] < 2**16 - 1)):
        report_dropped(["the palette, whose transparency a TIFF cannot hold"])
        return picture, {}
    colours = np.zeros((3, 256**numbers.pixels.itemsize), np.uint16)
    colours[:, : len(table)] = table[:, :3].T
    return numbers, {"photometric": "palette", "colormap": colours}


def _in_file_order(picture: Picture, alpha_place: int) -> np.ndarray:
    channels = interleaving.interleaved(picture)
    if alpha_place in (-1, picture.bands):
        return channels
    order = np.insert(np.arange(picture.bands), alpha_place, picture.bands)
    return storage.converted(lambda strip: strip[..., order], channels)


def _fax(white: np.ndarray, min_is_black: bool) -> dict[str, Any]:
    """tifffile will not write Group 4, so the strip goes in as Deflate and is relabelled later."""
    return {
        "data": iter([bilevel.group4(white if min_is_black else ~white)]),
        "shape": white.shape,
        "photometric": "minisblack" if min_is_black else "miniswhite",
        "compression": "zlib",
        "rowsperstrip": len(white),
    }


def _continuous_tone(channels: np.ndarray, picture: Picture) -> dict[str, Any]:
    roles = (picture.metadata.sample_roles or ".").rstrip("M")
    colours = next(letters for letters in _PHOTOMETRICS if roles.startswith(letters))
    is_planar = tiff_descriptions.is_planar(picture)
    planes = np.moveaxis(channels, 2, 0) if is_planar else channels[None]
    rows = max(1, _STRIP_BYTES // planes[0, 0].nbytes)
    bits = picture.metadata.bits or 0
    options: dict[str, Any] = {"photometric": _PHOTOMETRICS[colours], "rowsperstrip": rows}
    options["shape"] = planes.shape if is_planar else channels.shape
    if channels.ndim == 3:
        extra = ["unassalpha" if role == "A" else "unspecified" for role in roles[len(colours) :]]
        options["planarconfig"] = "separate" if is_planar else "contig"
        options["extrasamples"] = extra or None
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
        for plane in interleaving.bands_first(channels) if is_planar else planes:
            for top in range(0, len(plane), rows):
                yield encode(plane[top : top + rows])
                storage.release(plane)

    if is_packed:  # tifffile will not compress these
        return options | {"data": strips(), "bitspersample": bits}
    return options | {"data": strips(), "compression": "zlib", "predictor": differenced}
