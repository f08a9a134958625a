"""Scanned PDFs. Pages are never rendered: the embedded images are read, and replaced in place."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pikepdf

from pcaimage import limits
from pcaimage.errors import PictureError
from pcaimage.files import catalogue
from pcaimage.files.catalogue import Loader
from pcaimage.files.formats import pdf_images, pdf_samples
from pcaimage.files.reading import blaming_the_file
from pcaimage.picture import storage
from pcaimage.picture.model import Picture

_log = logging.getLogger("pcaimage")

_POINTS_PER_INCH = 72
_ASPECT_TOLERANCE = 0.02
_SIGNATURES_EXIST = 1
_TAIL_BYTES = 1024


class _Placed(NamedTuple):
    image: pikepdf.Object
    page: pikepdf.Page


@contextmanager
def pages(file: BinaryIO) -> Iterator[list[Loader]]:
    with _opened(file) as pdf:
        images, left = _images(pdf)

        def load(index: int) -> Picture:
            if index == 0:
                _log.warning("only the PDF's images are read, as stored: not its text or layout")
                _report("skipped", left)
            return _load(images[index])

        yield [partial(load, index) for index in range(len(images))]


def map_images(file: BinaryIO, output: BinaryIO, change: Callable[[Picture], Picture]) -> None:
    """Copy the PDF to `output` with `change` applied once to each image."""
    with _opened(file) as pdf:
        with blaming_the_file(catalogue.PDF):
            images, left = _images(pdf)
        if not images and not left:
            raise PictureError("this PDF holds no scanned images")
        for placed in images:
            with blaming_the_file(catalogue.PDF):
                before = _load(placed)
            after = change(before)
            if not _same_pixels(before, after) and not pdf_images.replace(
                placed.image, before, after
            ):
                left["whose change would make the file much larger"] += 1
            del before, after
        _report("left unchanged", left)
        form: Any = pdf.Root.get("/AcroForm", {})
        if int(form.get("/SigFlags", 0)) & _SIGNATURES_EXIST:
            _log.warning("the PDF's digital signatures do not hold for the changed copy")
        _save(pdf, output)


def _opened(file: BinaryIO) -> pikepdf.Pdf:
    with blaming_the_file(catalogue.PDF):
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        is_finished = b"%%EOF" in file.read()
        file.seek(0)
        try:
            pdf = pikepdf.open(file, suppress_warnings=True)
        except pikepdf.PasswordError as error:
            raise PictureError("the PDF is locked by a password: save an unlocked copy") from error
        if pdf.get_warnings() and not is_finished:  # qpdf would make do with the pages that remain
            raise EOFError("it ends early")
        limits.check_pages(len(pdf.pages))
        return pdf


def _images(pdf: pikepdf.Pdf) -> tuple[list[_Placed], Counter[str]]:
    """The images that can be worked on in page order, and how many cannot for which reason."""
    images, seen = [], set()
    left: Counter[str] = Counter()
    for page in pdf.pages:
        holders: list[Any] = [page.obj]
        # Page.get_images would lose one of two images that have the same name in different forms.
        for holder in holders:
            for _, item in sorted(holder.get("/Resources", {}).get("/XObject", {}).items()):
                if not isinstance(item, pikepdf.Stream) or item.objgen in seen:
                    continue
                seen.add(item.objgen)
                if item.get("/Subtype") == "/Form":
                    holders.append(item)
                elif item.get("/Subtype") == "/Image":
                    limits.check_page(int(item.Height), int(item.Width))
                    if reason := pdf_samples.obstacle(item):
                        left[reason] += 1
                    else:
                        images.append(_Placed(item, page))
    return images, left


def _load(placed: _Placed) -> Picture:
    picture = pdf_samples.decode(placed.image)
    return replace(picture, metadata=replace(picture.metadata, dpi=_dpi(picture, placed.page)))


def _dpi(picture: Picture, page: pikepdf.Page) -> tuple[float, float] | None:
    """The resolution of an image that has its page's proportions, as a scan does."""
    box = pikepdf.Rectangle(page.mediabox)
    inches = (
        np.abs([box.width, box.height]) * float(page.obj.get("/UserUnit", 1)) / _POINTS_PER_INCH
    )
    if not inches.all():
        return None
    low, high = sorted(np.sort(picture.pixels.shape[:2]) / np.sort(inches))
    dpi = max(round(float(low + high) / 2, 1), 0.1)
    return (dpi, dpi) if high < low * (1 + _ASPECT_TOLERANCE) else None


def _same_pixels(before: Picture, after: Picture) -> bool:
    old, new = before.pixels, after.pixels
    if (old.shape, old.dtype) != (new.shape, new.dtype):
        return False
    return old is new or all(np.array_equal(old[r], new[r]) for r in storage.strips(old, new))


def _report(verb: str, left: Counter[str]) -> None:
    for reason, count in left.items():
        _log.warning("%s %d image%s %s", verb, count, "s" * (count > 1), reason)


def _save(pdf: pikepdf.Pdf, output: BinaryIO) -> None:
    try:
        pdf.save(
            output,
            stream_decode_level=None if pdf.is_encrypted else pikepdf.StreamDecodeLevel.none,
            fix_metadata_version=False,
            encryption=pdf.is_encrypted or None,
            deterministic_id=not pdf.is_encrypted,  # the same command then gives the same bytes
        )
    except pikepdf.PdfError as error:
        raise PictureError(f"the PDF file is damaged ({error})") from error
