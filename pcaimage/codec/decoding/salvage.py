"""Decodes all that is intact in a damaged file, exactly as the whole file would give it."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np

from pcaimage import limits
from pcaimage.codec.bitstream import container
from pcaimage.codec.bitstream.alpha_and_gaps import alpha_type
from pcaimage.codec.bitstream.container import Page
from pcaimage.codec.bitstream.faults import Survey
from pcaimage.codec.bitstream.header import Header
from pcaimage.codec.bitstream.parameters import Parameters
from pcaimage.codec.decoding.decoder import PageDecoder, Region, metadata_of, window_of
from pcaimage.codec.postfilter import MARGIN
from pcaimage.errors import DamagedFileError, SettingError
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import new_pixels, strips

Box = tuple[slice, slice]  # rows and columns


def salvage_pages(
    survey: Survey, *, page: int | None = None, k: int | None = None, region: Region | None = None
) -> tuple[int, Iterator[Picture]]:
    """As `decode_pages`, with blanks for what is lost. Each fault gets a warning.

    A page without a header becomes a blank like the page before it, so the others keep their
    numbers.
    """
    count = survey.head.pages
    if page is not None and not (hasattr(page, "__index__") and 0 <= page < count):
        raise SettingError(f"there is no page {page!r}: they are numbered 0 to {count - 1}")
    numbers = range(count) if page is None else [page]
    models: list[int | None] = []  # for each page, the last one so far that has a header
    total, size, has_pixels = 0, 0, False
    for number in numbers:
        if stored := survey.page(number):
            size = container.decoded_bytes(stored.header, region)
            has_pixels = has_pixels or any(_intact(survey, stored, region))
        models.append(number if stored else models[-1] if models else None)
        limits.check_total(total := total + size)
    if not has_pixels:
        cause = next(fault.message for fault in survey.faults if fault.lost)
        raise DamagedFileError(f"nothing can be salvaged: {cause}")
    for fault in survey.faults:
        logging.getLogger("pcaimage").warning(fault.message)
    first = next(model for model in models if model is not None)

    decoders: dict[Region | None, PageDecoder] = {}  # each keeps its part of the present group

    def salvaged(number: int, model: int | None) -> Picture:
        stored = container.read_page(survey.head, first if model is None else model)
        if stored.number != number:
            blank = _blank(stored.header, region)
            return replace(blank, metadata=replace(blank.metadata.stripped(), headers=()))
        if not stored.header.place:
            decoders.clear()

        def decode(box: Region | None) -> Picture:
            decoder = decoders.setdefault(box, PageDecoder(survey.head, k=k, region=box))
            return decoder.page(number)

        return _patchwork(survey, stored, decode, region)

    pages = map(salvaged, numbers, models)
    if page is None:
        return count, pages
    opening = None
    with suppress(DamagedFileError):  # the first page holds a stack's own headers
        opening = container.read_page(survey.head, 0).header.metadata
    return 1, (each.alone(page, opening) for each in pages)


def _patchwork(
    survey: Survey, stored: Page, decode: Callable[[Region | None], Picture], region: Region | None
) -> Picture:
    if (holder := survey.holder(stored)) and not survey.lost_tiles(holder):
        return decode(region)
    picture = _blank(stored.header, region)
    left, top = region[:2] if region else (0, 0)
    for rows, columns in _intact(survey, stored, region):
        x, y, width = columns.start, rows.start, columns.stop - columns.start
        part = decode((x, y, width, rows.stop - y))
        for source, whole in (part.pixels, picture.pixels), (part.alpha, picture.alpha):
            if source is not None and whole is not None:
                target = whole[y - top :, x - left : x - left + width]
                for strip in strips(source, whole):
                    target[strip] = source[strip]
    return picture


def _blank(header: Header, region: Region | None) -> Picture:
    """Transparent, and filled with the nodata value; without one, NaN or 0."""
    rows, columns = window_of(header, region)
    size, dtype = (rows.stop - rows.start, columns.stop - columns.start), np.dtype(header.dtype)
    alpha = new_pixels(size, alpha_type(dtype)) if header.has_alpha else None
    metadata = metadata_of(header, region)
    picture = Picture(new_pixels((*size, *header.shape[2:]), dtype), alpha, metadata)
    if picture.nodata is not None or dtype.kind == "f":
        for strip in strips(picture.pixels):
            picture.pixels[strip] = math.nan if picture.nodata is None else picture.nodata
    return picture


def _intact(survey: Survey, stored: Page, region: Region | None) -> Iterator[Box]:
    """Boxes that cover the pixels which depend on no lost tile."""
    if not (holder := survey.holder(stored)):
        return
    header, (rows, columns) = holder.header, window_of(stored.header, region)
    lost = [header.tiling[number] for number in survey.lost_tiles(holder)]
    margin = (
        MARGIN if lost and header.coding == "pca" and Parameters.of(header).filter_strength else 0
    )

    def grown(span: slice, within: slice) -> slice:
        ends = span.start - margin, span.stop + margin
        return slice(*(min(max(end, within.start), within.stop) for end in ends))

    holes = [(grown(tile.rows, rows), grown(tile.columns, columns)) for tile in lost]

    def free_spans(band: tuple[int, int]) -> list[slice]:
        covered = sorted((x.start, x.stop) for y, x in holes if y.start <= band[0] < y.stop)
        starts = [columns.start, *(stop for _, stop in covered)]
        stops = [*(start for start, _ in covered), columns.stop]
        return [slice(*ends) for ends in zip(starts, stops, strict=True) if ends[0] < ends[1]]

    edges = {rows.start, rows.stop, *(end for y, _ in holes for end in (y.start, y.stop))}
    for spans, alike in groupby(pairwise(sorted(edges)), free_spans):
        bands = [*alike]
        yield from ((slice(bands[0][0], bands[-1][1]), span) for span in spans)
