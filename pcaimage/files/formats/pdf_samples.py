"""A PDF's image as a viewer shows it.

pikepdf gives the stored samples. It passes over /Decode and the palette for some kinds of image,
so both are applied here, for all kinds alike.
"""

import struct
from typing import Any, NamedTuple

import numpy as np
import pikepdf
from pikepdf import Name

from pcaimage.errors import FileError
from pcaimage.picture import interleaving, storage
from pcaimage.picture.metadata import Colour, Metadata
from pcaimage.picture.model import Picture
from pcaimage.picture.pillow_images import from_pillow

DEVICE_SPACES = {1: Name.DeviceGray, 3: Name.DeviceRGB, 4: Name.DeviceCMYK}
_BANDS = {"/DeviceGray": 1, "/CalGray": 1, "/DeviceRGB": 3, "/CalRGB": 3, "/DeviceCMYK": 4}
_COLOURS: dict[int, Colour] = {1: "grey", 3: "rgb", 4: "cmyk"}
_UNSUPPORTED, _AMBIGUOUS = "of an unsupported kind", "that viewers show in different ways"
_JFIF = b"JFIF\0"
_ADOBE = b"\xff\xee\0\x0eAdobe\0\x64" + bytes(5)  # a JPEG segment that says "plain RGB"
_CODESTREAM, _CODING_STYLE = b"\xff\x4f\xff\x51", b"\xff\x52"


class Jpeg2000(NamedTuple):
    bands: int
    bits: int
    is_reversible: bool


class Space(NamedTuple):
    """An image's colours. `base` is the space of the palette's entries, or else its own."""

    base: Any
    bands: int  # 0 for Lab, spot colours and the like
    palette: np.ndarray | None = None  # (entries, bands)

    @property
    def profile(self) -> bytes | None:
        return self.base[1].read_bytes() if _family(self.base) == "/ICCBased" else None


def jpeg_2000_of(stream: pikepdf.Object) -> Jpeg2000 | None:
    if _image(stream).filters != ["/JPXDecode"]:
        return None
    data = stream.read_raw_bytes()
    start = data.index(_CODESTREAM)
    length, bands, depth = struct.unpack_from(">H34xHB", data, start + 4)
    style = data.index(_CODING_STYLE, start + 4 + length)
    return Jpeg2000(bands, depth + 1, data[style + 13] == 1)


def space_of(stream: pikepdf.Object) -> Space:
    space: Any = Name.DeviceGray if _image(stream).image_mask else stream.get("/ColorSpace")
    if space is None and (coded := jpeg_2000_of(stream)):  # which may hold its own
        space = DEVICE_SPACES.get(coded.bands)
    if _family(space) != "/Indexed":
        return Space(space, _bands(space))
    _, base, last, lookup = space
    data = lookup.read_bytes() if isinstance(lookup, pikepdf.Stream) else bytes(lookup)
    size = min(int(last) + 1, 256) * (bands := _bands(base))
    palette = np.frombuffer(data[:size].ljust(size, b"\0"), np.uint8)
    return Space(base, bands, palette.reshape(-1, bands) if size > 0 else None)


def obstacle(stream: pikepdf.Object) -> str | None:
    """Why the image should be left alone, if it should."""
    soft_mask: Any = stream.get("/SMask", {})
    if "/Mask" in stream or soft_mask.get("/BitsPerComponent") == 1 or "/Matte" in soft_mask:
        # Such a layer is the ink of a scan split in layers, or has colours that mean "clear".
        return "drawn through a mask"
    image, space = _image(stream), space_of(stream)
    stored_bands = space.bands if space.palette is None else 1
    parameters: Any = dict(image.filter_decodeparms)
    if not space.bands or stream.get("/SMaskInData"):
        return _UNSUPPORTED
    if parameters.get("/CCITTFaxDecode", {}).get("/EncodedByteAlign"):
        return _UNSUPPORTED
    if "/JPXDecode" in parameters:
        coded = jpeg_2000_of(stream)
        if not coded or coded[:2] not in ((space.bands, 8), (1, 16)) or space.palette is not None:
            return _UNSUPPORTED
        if image.image_mask or ("/Decode" in stream and "/ColorSpace" not in stream):
            return _AMBIGUOUS
    elif stored_bands > 1 and image.bits_per_component < 8:
        return _UNSUPPORTED
    if _names_its_transform(stream, stored_bands):
        # Adobe's segment overrules the entry. Of JFIF's, some viewers think so and some do not.
        data = stream.read_raw_bytes()
        is_bare = stored_bands == 3 and image.filters == ["/DCTDecode"] and _JFIF not in data
        return None if is_bare or _ADOBE[:9] in data else _AMBIGUOUS
    return None


def _names_its_transform(stream: pikepdf.Object, bands: int) -> bool:
    parameters: Any = dict(_image(stream).filter_decodeparms)
    usual = int(bands == 3)
    return bands > 1 and parameters.get("/DCTDecode", {}).get("/ColorTransform", usual) != usual


def decode(stream: pikepdf.Object) -> Picture:
    space = space_of(stream)
    samples = _stored(stream, space.bands if space.palette is None else 1)
    metadata = Metadata(
        _COLOURS[space.bands],
        icc_profile=space.profile,
        is_photo="/DCTDecode" in _image(stream).filters,
    )
    if space.palette is None:
        return Picture(_in_ranges(stream, samples), None, metadata)
    last = 2 ** _image(stream).bits_per_component - 1
    ((low, high),) = _ranges(stream, 1, last)
    # Samples of 2 and 4 bits come stretched to 8.
    shares = np.linspace(0, 1, 2 if samples.dtype == bool else 256)
    table = space.palette.take(np.rint(low + shares * (high - low)).astype(int), 0, mode="clip")
    if space.bands == 1 or (not space.profile and space.bands == 3 and not np.ptp(table, 1).any()):
        table = table[:, 0] > 0 if np.isin(table, (0, 255)).all() else table[:, 0]
    pixels = storage.converted(lambda strip: table[strip.view(np.uint8)], samples)
    if pixels.ndim == 2:
        return Picture(pixels, None, Metadata("grey", icc_profile=space.profile))
    return interleaving.without_unused_colour(Picture(pixels, None, metadata))


def _stored(stream: pikepdf.Object, bands: int) -> np.ndarray:
    image = _image(stream)
    shape = (image.height, image.width, bands)[: 2 + (bands > 1)]
    if image.bits_per_component == 16 and "/JPXDecode" not in image.filters:
        return storage.contiguous(np.ndarray(shape, ">u2", image.read_bytes()))  # not in Pillow
    with pikepdf.new() as scratch:
        plain = scratch.copy_foreign(stream)
        if not image.image_mask:
            plain.ColorSpace = DEVICE_SPACES[bands]
        if _names_its_transform(stream, bands) and _ADOBE[:9] not in (
            data := stream.read_raw_bytes()
        ):
            plain.write(data[:2] + _ADOBE + data[2:], filter=Name.DCTDecode)
        try:
            decoded = _image(plain).as_pil_image(apply_decode_array=False, apply_mask=False)
        except pikepdf.DependencyError as error:
            raise FileError(
                "this PDF's JBIG2 images need the program jbig2dec: install it"
            ) from error
        samples = from_pillow(decoded).pixels
    if samples.shape != shape:
        raise ValueError("an image is not of the size that it declares")
    return samples


def _in_ranges(stream: pikepdf.Object, samples: np.ndarray) -> np.ndarray:
    """/Decode gives the shades that the lowest and the highest sample of each band stand for."""
    low, high = _ranges(stream, samples[0, 0].size, 1).T
    if not low.any() and (high == 1).all():
        return samples
    if samples.dtype == bool and (low[0], high[0]) == (1, 0):
        return storage.converted(np.invert, samples)
    dtype = np.dtype(np.uint8) if samples.dtype == bool else samples.dtype
    white = np.iinfo(dtype).max
    gain = (high - low) * (white if samples.dtype == bool else 1)
    return storage.converted(
        lambda strip: np.rint(strip * gain + low * white).clip(0, white).astype(dtype), samples
    )


def _ranges(stream: pikepdf.Object, bands: int, top: int) -> np.ndarray:
    given: Any = stream.get("/Decode", ())
    ends = [*map(float, given)] if len(given) >= 2 * bands else [0, top] * bands
    return np.reshape(ends[: 2 * bands], (bands, 2))


def _image(stream: Any) -> pikepdf.PdfImage:
    return pikepdf.PdfImage(stream)


def _family(space: Any) -> str:
    return str(space[0] if isinstance(space, pikepdf.Array) else space)


def _bands(space: Any) -> int:
    if _family(space) != "/ICCBased":
        return _BANDS.get(_family(space), 0)
    is_lab = space[1].read_bytes()[16:20] == b"Lab "
    return int(space[1].N) if int(space[1].N) in DEVICE_SPACES and not is_lab else 0
