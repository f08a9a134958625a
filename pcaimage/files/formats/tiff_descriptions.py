"""What a TIFF's first page says of all its pages: OME's, ImageJ's or tifffile's description."""

import json
from contextlib import suppress
from typing import Any

import numpy as np
import tifffile

from pcaimage.files.catalogue import report_dropped
from pcaimage.files.formats import imagej, ome
from pcaimage.picture.axes import Stack
from pcaimage.picture.georeference import ASCII, SHORT
from pcaimage.picture.metadata import IMAGEJ_PALETTE, IMAGEJ_VALUES, MIN_IS_BLACK, Cut
from pcaimage.picture.model import Picture
from pcaimage.picture.stacks import stack_of

_OME, _OME_AXES = "OME", "OME axes"  # names of headers
_DESCRIPTION, _COLOUR_MAP = 270, 320


def of_file(
    tiff: tifffile.TiffFile, pages: list[tifffile.TiffPage], count: int, name: str
) -> tuple[Stack | None, dict[str, bytes]]:
    """The file's axes and headers. `pages` are those of full size, and hold `count` pictures."""
    stack, headers = _described(tiff, pages, count, name)
    first = pages[0]
    is_array = first.is_shaped or first.is_ome  # whose readers give the bits as they are stored
    if is_array and first.dtype == bool and first.photometric == tifffile.PHOTOMETRIC.MINISBLACK:
        headers[MIN_IS_BLACK] = b""
    table = first.colormap
    if table is not None and table.shape == (3, 256):
        # A stack's numbers are its data, amounts or classes, so its pages are never looked up.
        is_shared = stack and all(np.all(page.colormap == table) for page in pages)
        if is_shared or (first.is_imagej and imagej.is_smooth(table)):
            headers[IMAGEJ_PALETTE] = table.astype("<u2").tobytes()
    return stack, headers


def _described(
    tiff: tifffile.TiffFile, pages: list[tifffile.TiffPage], count: int, name: str
) -> tuple[Stack | None, dict[str, bytes]]:
    first, stack = pages[0], _stack(tiff, pages, count)
    text = b""
    if tag := first.tags.get(_DESCRIPTION):
        tiff.filehandle.seek(tag.valueoffset)
        text = tiff.filehandle.read(tag.valuebytecount)
    if imagej.is_imagej(text):
        return stack, imagej.headers_of(first, text)
    if not ome.is_ome(text):
        if (
            first.is_shaped
            and stack is None
            and any(s.shape != s.keyframe.shape for s in tiff.series)
        ):
            report_dropped(["tifffile's note of the arrays' shapes"])
        return stack, {}
    numbers = {page.index: n for n, page in enumerate(pages) if not page.is_subifd}
    xml = ome.own_part(text, name, numbers)
    if xml is None:
        report_dropped(["OME-XML that describes none of this file's pages"])
        return stack, {}
    stack = stack or ome.stack_in(xml, count, first.samplesperpixel > 1)
    return stack, {_OME: xml, _OME_AXES: stack.outer_axes.encode() if stack else b""}


def _stack(tiff: tifffile.TiffFile, pages: list[tifffile.TiffPage], count: int) -> Stack | None:
    """tifffile's axes for the file, if they hold exactly its pages in their order."""
    first = pages[0]
    is_described = first.is_imagej or first.is_ome or first.is_stk or first.is_volumetric
    if not (first.is_shaped or (is_described and count > 1)) or len(tiff.series) != 1:
        return None
    series = tiff.series[0]
    listed = [] if series.is_truncated else [page and page.offset for page in series.pages]
    if listed and listed != [page.offset for page in pages]:
        return None
    axes, shape, inner = series.axes, series.shape, first.shape[first.is_volumetric :]
    if shape[-len(inner) :] != inner and shape[-3:] == (*inner, 1):  # a last axis for one band
        axes, inner = axes[:-1] + ("C" if axes.endswith("C") else "S"), shape[-3:]
    stack = Stack(axes, (*map(int, shape[: -len(inner)]), *[0] * len(inner)))
    return stack if stack.is_sound and stack.outer_axes and stack.pages == count else None


class Describer:
    """Gives a file a true description. OME's is known only once all pages have been seen."""

    def __init__(self, count: int) -> None:
        self._count, self._forms = count, list[ome.Form]()
        self._ome: bytes | None = None
        self._table: bytes | None = None

    def add(self, options: dict[str, Any], page: Picture) -> None:
        """Note a page, and add to its `write_options` if it is the first."""
        if not self._forms:
            self._describe(options, page)
            self._table = page.metadata.header(IMAGEJ_PALETTE)
        if self._table and page.bands == 1:
            _add_display_table(options, page, self._table)
        samples = page.bands + (page.alpha is not None)
        height, width = page.pixels.shape[:2]
        self._forms.append(
            ome.Form(height, width, samples, page.pixels.dtype.name, is_planar(page))
        )

    @property
    def is_unfinished(self) -> bool:
        return self._ome is not None

    def finish(self, tags: tifffile.TiffTags) -> None:
        """Fill in the description among the tags of the written first page."""
        if self._ome:
            xml = ome.describing(self._ome, self._forms, self._cut, self._renamed)
            report_dropped(["OME-XML, which cannot describe these pages"] * (xml is None))
            shape = json.dumps(self._shape) if self._shape else ""
            tags[_DESCRIPTION].overwrite(xml or shape)

    def _describe(self, options: dict[str, Any], first: Picture) -> None:
        tags, stack = options["extratags"], stack_of(first, self._count)
        headers = dict(first.metadata.headers)
        held = next((tag for tag in tags if tag[0] == _DESCRIPTION), None)
        text = held[3].rstrip(b"\0") if held else b""
        if imagej.is_imagej(text):  # files of format 1 have it, and OME's, among their EXIF
            headers[imagej.DESCRIPTION], stack = text, imagej.stack_in(text, stack)
            tags.remove(held)
        elif ome.is_ome(text):
            headers[_OME] = text
            tags.remove(held)
        self._shape = first.metadata.stack and _shape(first, stack, options["shape"])
        has_axes = False
        if xml := headers.get(_OME):
            self._ome, self._cut = xml, first.metadata.cut or Cut()
            is_own = (
                headers.get(_OME_AXES) == stack.outer_axes.encode() or self._cut.page is not None
            )
            self._renamed = None if is_own or not first.metadata.stack else stack
            tags.insert(0, (_DESCRIPTION, ASCII, 0, "OME"))
            has_axes = "R" not in stack.axes  # OME lists regions as separate images
        elif old := headers.get(imagej.DESCRIPTION) or headers.get(IMAGEJ_VALUES):
            tags.insert(0, (_DESCRIPTION, ASCII, 0, imagej.describing(old, first, stack)))
            has_axes = imagej.holds(stack)
            if imagej.TAGS in headers:
                tags += imagej.tags(headers[imagej.TAGS], old, first, stack)
        if self._shape and not has_axes:
            notes = {}
            with suppress(ValueError):
                if text.startswith(b"{"):
                    notes = json.loads(text)
                    tags.remove(held)
            tags.append((_DESCRIPTION, ASCII, 0, json.dumps(notes | self._shape)))


def _shape(first: Picture, stack: Stack, shape: tuple[int, ...]) -> dict[str, Any]:
    axes = stack.band_axis + "YX" if is_planar(first) else "YX" + stack.band_axis
    sides = (*shape, 1) if stack.page_axes.startswith("Y") else (1, *shape)[-len(axes) :]
    if len(shape) == 2:
        axes = stack.page_axes if stack.page_axes[1:] == "YX" else axes
    return {"shape": [*stack.outer_shape, *sides[: len(axes)]], "axes": stack.outer_axes + axes}


def is_planar(picture: Picture) -> bool:
    """Whether the bands are stored one after the other."""
    stack = picture.metadata.stack
    is_first = stack.page_axes[0] in "CS" if stack else picture.metadata.is_planar
    return is_first and picture.bands + (picture.alpha is not None) > 1


def _add_display_table(options: dict[str, Any], page: Picture, table: bytes) -> None:
    colours = np.frombuffer(table, "<u2").reshape(3, 256)
    if page.pixels.dtype == np.uint8 and page.alpha is None:
        options |= {"photometric": "palette", "colormap": colours}
    elif page.pixels.dtype != bool:
        options["extratags"].append((_COLOUR_MAP, SHORT, colours.size, table))
