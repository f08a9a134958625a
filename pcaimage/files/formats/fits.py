"""FITS. Headers and tile compression go through astropy; samples are kept as they are stored.

One image is a page, or a stack of them. Several images are a page each, with any further axes as
bands. Tables are carried byte for byte beside them. Row 0 is the file's first, as in astropy.
"""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, BinaryIO

import numpy as np
from astropy.io import fits

from pcaimage import limits
from pcaimage.files import raw_arrays
from pcaimage.files.catalogue import Loader, PageSink
from pcaimage.files.formats import fits_headers
from pcaimage.files.formats.fits_headers import BLOCK
from pcaimage.files.formats.fits_units import AFTER, BEFORE, DISTORTION, Unit, carried, units_in
from pcaimage.picture import stacks, storage
from pcaimage.picture.axes import Stack
from pcaimage.picture.calibration import in_own_units
from pcaimage.picture.metadata import Cut, Metadata
from pcaimage.picture.model import Picture


@contextmanager
def pages(file: BinaryIO) -> Iterator[list[Loader]]:
    source = raw_arrays.unzipped(file)
    units = [*units_in(source)]
    pictures = [unit for unit in units if unit.is_picture]
    home = ".fits" if source is file else ".fits.gz"

    def between(start: int, end: int) -> bytes:
        limits.check_metadata(end - start)
        source.seek(start)
        return source.read(end - start).ljust(end - start, b"\0")  # the last padding may be missing

    def opened(number: int) -> stacks.Pages:
        unit = pictures[number]
        following = pictures[number + 1].start if number + 1 < len(pictures) else units[-1].end
        shape = unit.shape
        if len(pictures) == 1:
            stack = fits_headers.stack_of(unit.header, shape)
        else:
            shape = (math.prod(shape[:-2]), *shape[-2:]) if len(shape) > 2 else shape
            stack = Stack("CYX"[-len(shape) :], (0,) * len(shape))
        stored = fits_headers.stored_type(unit.header, "Z" * unit.is_compressed)
        raw_arrays.check(stack, shape, stored)
        header, array = _inflated(source, unit) if unit.is_compressed else (unit.header, None)
        if array is None:
            array = raw_arrays.read(source, unit.data_start, shape, stored)
        metadata = fits_headers.to_metadata(header, stack, shape)
        others = {AFTER: between(unit.end, following)}
        others |= {} if number else {BEFORE: between(0, unit.start)}
        tables = [each for each in units if each.is_distortion] if not number else []
        if tables and len(pictures) > 1:
            others[DISTORTION] = b"".join(between(each.start, each.end) for each in tables)
        metadata = replace(metadata, home_suffix=home, headers=(*metadata.headers, *others.items()))
        return _Pages(array.reshape(shape), stack, metadata, fits_headers.sample_type(header))

    def alone(number: int) -> Picture:
        page = opened(number)[0]
        return replace(
            page, metadata=replace(page.metadata, stack=None, is_planar=page.pixels.ndim == 3)
        )

    if len(pictures) == 1:
        yield opened(0).loaders()
    else:
        yield [partial(alone, number) for number in range(len(pictures))]


class _Pages(stacks.Pages):
    def __init__(
        self, array: np.ndarray, stack: Stack, metadata: Metadata, dtype: np.dtype
    ) -> None:
        super().__init__(array, stack, metadata)
        self._dtype = dtype

    def __getitem__(self, number: int) -> Picture:
        page = super().__getitem__(number)
        return replace(page, pixels=storage.converted(partial(_as, self._dtype), page.pixels))


def _as(dtype: np.dtype, values: np.ndarray) -> np.ndarray:
    """FITS has one sign for each width of integer, and shifts the other by half its range."""
    converted = values.astype(dtype)
    if {values.dtype.kind, dtype.kind} == {"i", "u"}:
        converted ^= np.array(1 << 8 * dtype.itemsize - 1, np.uint64).astype(dtype)
    return converted


def _inflated(source: Any, unit: Unit) -> tuple[fits.Header, np.ndarray]:
    source.seek(unit.start)
    data = fits.PrimaryHDU().header.tostring().encode() + source.read(unit.end - unit.start)
    with fits.open(io.BytesIO(data), do_not_scale_image_data=True) as units:
        return units[1].header.copy(), units[1].data


@contextmanager
def writer(file: BinaryIO, count: int) -> Iterator[PageSink]:
    gatherer = stacks.Gatherer(count)
    stacked: list[Metadata] = []

    def write(page: Picture) -> None:
        header = fits_headers.held_in(page.metadata)
        metadata, cut = page.metadata, page.metadata.cut or Cut()
        # One array, unless the axes are not those of the header: then each page has its own.
        axes = cut.axes or stacks.stack_of(page, count).axes
        is_array = bool(metadata.stack)
        if header is not None:
            is_extension = not metadata.stack and (count > 1 or metadata.is_planar)
            is_array = header["NAXIS"] == len(axes) and not is_extension
        page = _as_written(page, fits_headers.held_in(stacked[0]) if stacked else header)
        if stacked or is_array:
            stacked.extend([] if stacked else [page.metadata])
            gatherer.add(page)
            return
        array = np.moveaxis(page.pixels, 2, 0) if page.pixels.ndim == 3 else page.pixels
        if header and math.prod(outer := fits_headers.shape_of(header)[:-2]) == page.bands:
            array = array.reshape(*outer, *array.shape[-2:])
        _write_unit(file, array, [0] * (array.ndim - 2) + [cut.top, cut.left], page.metadata, count)

    yield write
    for metadata in stacked:
        if fits_headers.held_in(metadata):
            array, corner = raw_arrays.as_first_read(gatherer, metadata.cut)
        else:
            array, corner = raw_arrays.in_order(gatherer, "CSYX"), []
        _write_unit(file, array, corner, metadata, 1)


def _as_written(page: Picture, header: fits.Header | None) -> Picture:
    """Floats have only NaN for a gap, and need no scaling unless they came with one."""
    if page.pixels.dtype.kind != "f":
        return page
    if header is None or header["BITPIX"] > 0:
        page = in_own_units(page)
    if (gap := page.nodata) is None:
        return page
    pixels = storage.converted(lambda strip: np.where(strip == gap, np.nan, strip), page.pixels)
    return Picture(pixels, None, replace(page.metadata, nodata=None))


def _write_unit(
    file: BinaryIO, array: np.ndarray, corner: list[int], metadata: Metadata, count: int
) -> None:
    if not file.tell():
        file.write(carried(metadata, BEFORE, corner[:-3:-1]))
    start, after = file.tell(), carried(metadata, AFTER, corner[:-3:-1])
    array = array.view(np.uint8) if array.dtype == bool else array
    header = fits_headers.describing(array, corner, metadata, not start, count > 1 or bool(after))
    stored = fits_headers.stored_type(header)
    file.write(header.tostring().encode())
    data_start = file.tell()
    for rows in raw_arrays.rows_of(array):
        file.write(_as(stored, rows).tobytes())
    file.write(bytes(-file.tell() % BLOCK))
    if "CHECKSUM" in header or "DATASUM" in header:
        file.seek(data_start)
        fits_headers.seal(header, iter(lambda: file.read(1024 * BLOCK), b""))
        file.seek(start)
        file.write(header.tostring().encode())
        file.seek(0, io.SEEK_END)
    file.write(after)
