"""Decodes a PDF's image, and codes its changed pixels again in about the bytes that it had."""

import io
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pikepdf
from pikepdf import Name
from PIL import Image, ImageChops

from pcaimage.codec.bitstream import bilevel
from pcaimage.errors import FileError
from pcaimage.files.catalogue import JPEG
from pcaimage.picture import interleaving, storage
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture
from pcaimage.picture.pillow_images import from_pillow, to_pillow

# Each image may grow by this factor, which leaves the whole file within 20% of its size.
_GROWTH = 1.15
_FINEST_QUALITY = 95
_COARSEST_QUALITY = 20
_COARSEST_FOR_LOSSLESS = 75  # for an image that had no loss before
_FULL_CHROMA_FROM = 90
_PNG_UP_FILTER, _PNG_PREDICTOR = 2, 12
_DEVICE_SPACES = {"grey": Name.DeviceGray, "rgb": Name.DeviceRGB, "cmyk": Name.DeviceCMYK}
_MODE_COLOURS = {"1": "grey", "L": "grey", "I;16": "grey", "RGB": "rgb", "CMYK": "cmyk"}


class _Coded(NamedTuple):
    data: bytes
    filter: Name | pikepdf.Array
    parameters: dict[str, Any] | None = None


def obstacle(stream: pikepdf.Object) -> str | None:
    """Why the image should be left alone, if it should."""
    soft_mask: Any = stream.get("/SMask", {})
    if "/Mask" in stream or soft_mask.get("/BitsPerComponent") == 1 or "/Matte" in soft_mask:
        # Such a layer is the ink of a scan split in layers, or has colours that mean "clear".
        return "drawn through a mask"
    image = pikepdf.PdfImage(stream)  # type: ignore[arg-type]
    unsupported = "of an unsupported kind"
    if any(parameters.get("/EncodedByteAlign") for _, parameters in image.filter_decodeparms):
        return unsupported
    if image.image_mask:
        return None
    try:
        mode, space = image.mode, image.colorspace
    except NotImplementedError:
        return unsupported
    known = mode in (*_MODE_COLOURS, "P") and space not in ("/Separation", "/DeviceN", "/Lab")
    deep, shallow = image.bits_per_component > 8, image.bits_per_component < 8
    if not known or image.is_separation or image.is_device_n or stream.get("/SMaskInData"):
        return unsupported
    if mode in ("RGB", "CMYK") and (shallow or (deep and not _is_plain(image))):
        return unsupported
    return None


def decode(stream: pikepdf.Object) -> Picture:
    image = pikepdf.PdfImage(stream)  # type: ignore[arg-type]
    profile = None
    if not image.image_mask and image.colorspace == "/ICCBased" and not image.indexed:
        profile = stream.ColorSpace[1].read_bytes()
    if image.bits_per_component == 16 and _is_plain(image):  # Pillow has no 16-bit colour
        colour: Any = _MODE_COLOURS[image.mode]
        bands = {"grey": (), "rgb": (3,), "cmyk": (4,)}[colour]
        values = np.ndarray((image.height, image.width, *bands), ">u2", image.read_bytes())
        return Picture(storage.contiguous(values), None, Metadata(colour, icc_profile=profile))
    try:
        picture = from_pillow(image.as_pil_image(apply_mask=False))
    except pikepdf.DependencyError as error:
        raise FileError("this PDF's JBIG2 images need the program jbig2dec: install it") from error
    if picture.pixels.shape[:2] != (image.height, image.width):
        raise ValueError("an image is not of the size that it declares")
    return Picture(picture.pixels, None, Metadata(picture.colour, icc_profile=profile))


def replace(stream: pikepdf.Object, picture: Picture) -> bool:
    """Put the pixels in the image's place, unless they would need too many more bytes."""
    image = pikepdf.PdfImage(stream)  # type: ignore[arg-type]
    # Nothing at hand writes JBIG2, so Group 4 takes its place whatever the cost.
    unlimited = "/JBIG2Decode" in image.filters
    budget = len(stream.read_raw_bytes()) * _GROWTH
    codings = _codings(picture, image.filters, budget)
    coded = next((coded for coded in codings if unlimited or len(coded.data) <= budget), None)
    if coded is None:
        return False
    if not image.image_mask:
        if image.indexed:
            base = stream.ColorSpace[1]
            keeps_space = picture.colour != "grey" and image.palette is not None
            stream.ColorSpace = base if keeps_space else _DEVICE_SPACES[picture.colour]
        elif "/ColorSpace" not in stream:  # JPEG 2000 may hold its own
            stream.ColorSpace = _DEVICE_SPACES[picture.colour]
        stream.BitsPerComponent = _depth(picture.pixels)
    if "/Decode" in stream:  # it has been applied to the pixels
        del stream["/Decode"]
    parameters = pikepdf.Dictionary(**coded.parameters) if coded.parameters else None
    stream.write(coded.data, filter=coded.filter, decode_parms=parameters)
    return True


def _is_plain(image: pikepdf.PdfImage) -> bool:
    return "/Decode" not in image.obj and not {"/JPXDecode", "/DCTDecode"} & set(image.filters)


def _depth(pixels: np.ndarray) -> int:
    return 1 if pixels.dtype == bool else 8 * pixels.itemsize


def _codings(picture: Picture, filters: list[str], budget: float) -> Iterator[_Coded]:
    """Ways to store the picture, the source's own kind first."""
    pixels = interleaving.interleaved(picture)
    height, width = pixels.shape[:2]
    if pixels.dtype == bool:
        fax = {"K": -1, "Columns": width, "Rows": height}
        yield _Coded(bilevel.group4(~pixels), Name.CCITTFaxDecode, fax)
        yield _Coded(zlib.compress(np.packbits(pixels, axis=1).tobytes(), 9), Name.FlateDecode)
        return
    was_lossy = "/DCTDecode" in filters or "/JPXDecode" in filters
    if "/JPXDecode" in filters and picture.colour != "cmyk":
        yield _jpeg_2000(picture, budget)
    if not was_lossy:
        yield _flate(pixels, picture.bands, predicted=True)
        yield _flate(pixels, picture.bands, predicted=False)
    if pixels.dtype == np.uint8 and max(height, width) <= JPEG.longest_side:
        coarsest = _COARSEST_QUALITY if was_lossy else _COARSEST_FOR_LOSSLESS
        yield from _jpeg(picture, budget, coarsest, deflated="/FlateDecode" in filters)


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


def _jpeg(picture: Picture, budget: float, coarsest: int, deflated: bool) -> Iterator[_Coded]:
    """The finest JPEG that fits, found by bisection; nothing if even the coarsest is too large."""
    image = to_pillow(picture)
    if image.mode == "CMYK":  # Pillow inverts the ink as Adobe does; PDF viewers do not
        image = ImageChops.invert(image)
    best, low, high = None, coarsest, _FINEST_QUALITY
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


def _jpeg_2000(picture: Picture, budget: float) -> _Coded:
    ratio = picture.pixels.nbytes / (budget / _GROWTH * 1.1)  # its rate control overshoots a little
    options = {"quality_mode": "rates", "quality_layers": [max(ratio, 1)], "irreversible": True}
    data = _saved(to_pillow(picture), "JPEG2000", mct=int(picture.bands == 3), **options)
    return _Coded(data, Name.JPXDecode)


def _saved(image: Image.Image, name: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, name, **options)
    return file.getvalue()
