"""Writes pictures as the pages of a new PDF, each straight to the file.

pikepdf would hold the whole book until it saved it, and this needs only a few kinds of object.
"""

import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image, ImageChops

from pcaimage.codec.bitstream import bilevel
from pcaimage.files import catalogue

_POINTS_PER_INCH = 72
_USUAL_DPI = 300  # for a picture that does not say
_LONGEST_SIDE = 14_400  # units, by the PDF specification
_QUALITY = 55
_EXACT_ALLOWANCE, _FEW_BYTES = 2.5, 4000  # times the JPEG's bytes, and so many more
_SAMPLED_ROWS = 9  # one of which tells what the exact page would take
_SPACES = {"L": "/DeviceGray", "RGB": "/DeviceRGB", "CMYK": "/DeviceCMYK"}
_CATALOGUE, _PAGE_TREE = 1, 2


class Leaf(NamedTuple):
    """A page in one or two layers: black ink, over tones that may cover only a part of it."""

    size: tuple[int, int]  # pixels across and down
    dpi: tuple[float, float] | None
    ink: np.ndarray | None = None  # True for black
    tones: Image.Image | None = None  # grey, RGB or CMYK
    corner: tuple[int, int] = (0, 0)  # the left and top of the tones
    icc_profile: bytes | None = None


@contextmanager
def writer(file: BinaryIO) -> Iterator[Callable[[Leaf], None]]:
    book = _Book(file)
    yield book.add
    book.finish()


class _Book:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._offsets = dict.fromkeys((_CATALOGUE, _PAGE_TREE), 0)
        self._pages: list[str] = []
        self._profiles: dict[bytes, str] = {}
        file.write(b"%PDF-1.6\n%\xe2\xe3\xcf\xd3\n")

    def add(self, leaf: Leaf) -> None:
        width, height = leaf.size
        across, down = (_POINTS_PER_INCH / dpi for dpi in leaf.dpi or (_USUAL_DPI, _USUAL_DPI))
        unit = int(np.ceil(max(width * across, height * down) / _LONGEST_SIDE))
        across, down = across / unit, down / unit
        layers = []
        if leaf.tones is not None:
            layers.append((self._tones(leaf.tones, leaf.icc_profile), leaf.corner, leaf.tones.size))
        if leaf.ink is not None:
            layers.append((self._ink(leaf.ink, as_stencil=bool(layers)), (0, 0), leaf.size))
        drawing = "".join(
            f"q {wide * across:.4f} 0 0 {tall * down:.4f} {left * across:.4f} "
            f"{(height - top - tall) * down:.4f} cm /Im{number} Do Q\n"
            for number, (_, (left, top), (wide, tall)) in enumerate(layers)
        )
        images = " ".join(f"/Im{number} {layer[0]}" for number, layer in enumerate(layers))
        self._pages.append(
            self._object(
                f"/Type /Page /Parent {_PAGE_TREE} 0 R /UserUnit {unit} "
                f"/MediaBox [0 0 {width * across:.4f} {height * down:.4f}] "
                f"/Resources << /XObject << {images} >> >> "
                f"/Contents {self._object('', drawing.encode())}"
            )
        )

    def finish(self) -> None:
        kids = f"/Kids [{' '.join(self._pages)}] /Count {len(self._pages)}"
        tree = self._object(f"/Type /Pages {kids}", number=_PAGE_TREE)
        root = self._object(f"/Type /Catalog /Pages {tree}", number=_CATALOGUE)
        size, start = len(self._offsets) + 1, self._file.tell()
        rows = "".join(f"{offset:010} 00000 n \n" for offset in self._offsets.values())
        self._file.write(
            f"xref\n0 {size}\n0000000000 65535 f \n{rows}"
            f"trailer\n<< /Size {size} /Root {root} >>\nstartxref\n{start}\n%%EOF\n".encode()
        )

    def _object(self, entries: str, data: bytes | None = None, number: int = 0) -> str:
        """Writes a dictionary, or a stream with one, and returns the reference to it."""
        number = number or len(self._offsets) + 1
        self._offsets[number] = self._file.tell()
        length = "" if data is None else f" /Length {len(data)}"
        self._file.write(f"{number} 0 obj\n<< {entries}{length} >>\n".encode())
        if data is not None:
            self._file.writelines([b"stream\n", data, b"\nendstream\n"])
        self._file.write(b"endobj\n")
        return f"{number} 0 R"

    def _image(self, size: tuple[int, ...], entries: str, data: bytes) -> str:
        shape = f"/Type /XObject /Subtype /Image /Width {size[0]} /Height {size[1]}"
        return self._object(f"{shape} {entries}", data)

    def _ink(self, black: np.ndarray, as_stencil: bool) -> str:
        height, width = black.shape
        kind = "/ImageMask true" if as_stencil else "/ColorSpace /DeviceGray"
        fax = f"/Filter /CCITTFaxDecode /DecodeParms << /K -1 /Columns {width} /Rows {height} >>"
        entries = f"{kind} /BitsPerComponent 1 {fax}"
        return self._image((width, height), entries, bilevel.group4(black))

    def _tones(self, image: Image.Image, profile: bytes | None) -> str:
        catalogue.check_size(catalogue.JPEG, image.height, image.width)
        space = _SPACES[image.mode]
        if profile:
            if profile not in self._profiles:
                entries = f"/N {len(image.getbands())} /Filter /FlateDecode"
                self._profiles[profile] = self._object(entries, zlib.compress(profile))
            space = f"[/ICCBased {self._profiles[profile]}]"
        coding, data = _coded(image)
        entries = f"/ColorSpace {space} /BitsPerComponent 8 /Filter {coding}"
        return self._image(image.size, entries, data)


def _coded(image: Image.Image) -> tuple[str, bytes]:
    """As JPEG, or exactly where that costs little more: crisp type would ring as JPEG."""
    jpeg = io.BytesIO()
    # Pillow inverts the ink as Adobe does; PDF viewers do not.
    plain = ImageChops.invert(image) if image.mode == "CMYK" else image
    plain.save(jpeg, "JPEG", quality=_QUALITY, optimize=True, progressive=True)
    rows = np.asarray(image)
    sampled = zlib.compress(rows[::_SAMPLED_ROWS].tobytes())
    if _SAMPLED_ROWS * len(sampled) < _EXACT_ALLOWANCE * jpeg.tell() + _FEW_BYTES:
        return "/FlateDecode", zlib.compress(rows.tobytes())
    return "/DCTDecode", jpeg.getvalue()
