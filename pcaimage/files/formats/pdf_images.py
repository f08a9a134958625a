"""Codes the changed pixels of a PDF's image again, in its own kind and about its own size."""

import io
import logging
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pikepdf
from pikepdf import Name
from PIL import Image, ImageChops

from pcaimage.codec.bitstream import bilevel
from pcaimage.errors import SettingError
from pcaimage.files.formats import pdf_samples
from pcaimage.picture import interleaving, storage
from pcaimage.picture.model import Picture
from pcaimage.picture.pillow_images import to_pillow

_log = logging.getLogger("pcaimage")

# Each image may grow by this factor, which leaves the whole file within 20% of its size.
_GROWTH = 1.15
# Nothing at hand writes JBIG2, and Group 4 is larger. A change to fewer pixels than these, a
# speck or two, is not worth that.
_WORTH_LEAVING_JBIG2 = 100
_FINEST_QUALITY = 95
_COARSEST_QUALITY = 20
_FULL_CHROMA_FROM = 90
_PNG_UP_FILTER, _PNG_PREDICTOR = 2, 12


class _Coded(NamedTuple):
    data: bytes
    filter: Name | pikepdf.Array
    parameters: dict[str, Any] | None = None
    palette: np.ndarray | None = None


def replace(stream: pikepdf.Object, before: Picture, after: Picture) -> bool:
    """Put the pixels in the image's place, unless they would need too many more bytes."""
    if after.pixels.dtype.name not in ("bool", "uint8", "uint16"):
        raise SettingError(f"PDF cannot hold {after.pixels.dtype} samples: use .tif")
    image = pikepdf.PdfImage(stream)  # type: ignore[arg-type]
    space = pdf_samples.space_of(stream)
    height, width = after.pixels.shape[:2]
    growth = height * width / (image.height * image.width)  # straightening may enlarge a page
    budget = len(stream.read_raw_bytes()) * _GROWTH * growth
    is_bilevel, was_bilevel = after.pixels.dtype == bool, before.pixels.dtype == bool
    unlimited = is_bilevel and not was_bilevel
    if "/JBIG2Decode" in image.filters:
        unlimited = growth != 1 or np.sum(before.pixels != after.pixels) >= _WORTH_LEAVING_JBIG2
    codings = _codings(stream, before, after, budget)
    coded = next((coded for coded in codings if unlimited or len(coded.data) <= budget), None)
    if coded is None:
        return False
    if "/JBIG2Decode" in image.filters and len(coded.data) > budget:
        _log.warning("a changed JBIG2 image is stored as Group 4, which is larger")
    stream.Height, stream.Width = height, width
    if not image.image_mask:
        keeps_space = after.bands == space.bands and not is_bilevel
        base = space.base if keeps_space else pdf_samples.DEVICE_SPACES[after.bands]
        if coded.palette is not None:
            base = [Name.Indexed, base, len(coded.palette) - 1, coded.palette.tobytes()]
        stream.ColorSpace, stream.BitsPerComponent = base, _depth(after.pixels)
    if "/Decode" in stream:  # it has been applied to the pixels
        del stream["/Decode"]
    parameters = pikepdf.Dictionary(**coded.parameters) if coded.parameters else None
    stream.write(coded.data, filter=coded.filter, decode_parms=parameters)
    return True


def _depth(pixels: np.ndarray) -> int:
    return 1 if pixels.dtype == bool else 8 * pixels.itemsize


def _codings(
    stream: pikepdf.Object, before: Picture, picture: Picture, budget: float
) -> Iterator[_Coded]:
    """Ways to store the picture, the best first. An image that had no loss gets none."""
    filters = pikepdf.PdfImage(stream).filters  # type: ignore[arg-type]
    pixels = interleaving.interleaved(picture)
    height, width = pixels.shape[:2]
    if pixels.dtype == bool:
        fax = {"K": -1, "Columns": width, "Rows": height}
        yield _Coded(bilevel.group4(~pixels), Name.CCITTFaxDecode, fax)
        yield _Coded(zlib.compress(np.packbits(pixels, axis=1).tobytes(), 9), Name.FlateDecode)
    elif "/DCTDecode" in filters:
        yield from _jpeg(picture, budget, deflated="/FlateDecode" in filters)
    elif coded := pdf_samples.jpeg_2000_of(stream):
        # A reversible file may have been cut to a rate: it was whole if it is as large as that.
        is_whole = (
            coded.is_reversible
            and len(_jpeg_2000(before).data) <= len(stream.read_raw_bytes()) * _GROWTH
        )
        yield _jpeg_2000(picture, None if is_whole else budget)
    else:
        yield _flate(pixels, picture.bands, predicted=True)
        yield _flate(pixels, picture.bands, predicted=False)
        if pixels.dtype == np.uint8 and (palette := _palette_of(before)) is not None:
            indices = _nearest(pixels, palette)
            yield _flate(indices, 1, predicted=False)._replace(palette=palette)


def _palette_of(picture: Picture) -> np.ndarray | None:
    """Its colours, one in each row, if there are few enough for a palette."""
    found = picture.pixels.dtype == np.uint8 and to_pillow(picture).getcolors(256)
    return (
        np.array([colour for _, colour in found], np.uint8).reshape(len(found), -1)
        if found
        else None
    )


def _nearest(pixels: np.ndarray, palette: np.ndarray) -> np.ndarray:
    from scipy.spatial import KDTree

    tree = KDTree(palette)
    return storage.converted(
        lambda strip: tree.query(np.atleast_3d(strip))[1].astype(np.uint8), pixels
    )


def _flate(pixels: np.ndarray, bands: int, predicted: bool) -> _Coded:
    deflater, parts = zlib.compressobj(), []
    above = np.zeros((1, pixels[0].nbytes), np.uint8)
    for rows in storage.strips(pixels):
        strip = pixels[rows].astype(pixels.dtype.newbyteorder(">"))
        lines = strip.reshape(len(strip), -1).view(np.uint8)
        if predicted:
            lines, above = np.diff(lines, axis=0, prepend=above), lines[-1:]
            lines = np.insert(lines, 0, _PNG_UP_FILTER, axis=1)
        parts.append(deflater.compress(lines.tobytes()))
    predictor = {
        "Predictor": _PNG_PREDICTOR,
        "Colors": bands,
        "Columns": pixels.shape[1],
        "BitsPerComponent": _depth(pixels),
    }
    data = b"".join([*parts, deflater.flush()])
    return _Coded(data, Name.FlateDecode, predictor if predicted else None)


def _jpeg(picture: Picture, budget: float, deflated: bool) -> Iterator[_Coded]:
    """The finest JPEG that fits, found by bisection; nothing if even the coarsest is too large."""
    image = to_pillow(picture)
    if image.mode == "CMYK":  # Pillow inverts the ink as Adobe does; PDF viewers do not
        image = ImageChops.invert(image)
    best, low, high = None, _COARSEST_QUALITY, _FINEST_QUALITY
    quality = high
    while low <= high:
        subsampled = image.mode == "RGB" and quality < _FULL_CHROMA_FROM
        data = _saved(image, "JPEG", quality=quality, subsampling=2 * subsampled, optimize=True)
        data = zlib.compress(data) if deflated else data  # shrinks the JPEG of a nearly blank page
        if len(data) <= budget:
            best, low = data, quality + 1
        else:
            high = quality - 1
        quality = (low + high) // 2
    if best:
        yield _Coded(
            best, pikepdf.Array([Name.FlateDecode, Name.DCTDecode]) if deflated else Name.DCTDecode
        )


def _jpeg_2000(picture: Picture, budget: float | None = None) -> _Coded:
    """Without a budget, without loss."""
    options: dict[str, Any] = {}
    if budget:
        ratio = picture.pixels.nbytes / (budget / _GROWTH * 1.1)  # its rate control overshoots
        options = {"quality_mode": "rates", "quality_layers": [max(ratio, 1)], "irreversible": True}
    data = _saved(to_pillow(picture), "JPEG2000", mct=int(picture.bands == 3), **options)
    return _Coded(data, Name.JPXDecode)


def _saved(image: Image.Image, name: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, name, **options)
    return file.getvalue()
