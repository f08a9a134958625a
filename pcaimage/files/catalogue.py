"""The file formats: how each is recognised, and what each can hold.

A format's module has `pages(file)`, a context manager that gives one loader for each page, and,
if it is written, `writer(file, count)`, a context manager that gives a function taking each page.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Literal, NamedTuple

from pcaimage import limits
from pcaimage.errors import FileError, LimitError, SettingError

if TYPE_CHECKING:
    from pcaimage.picture.model import Picture

Loader = Callable[[], "Picture"]
PageSink = Callable[["Picture"], None]

HEAD_BYTES = 1024
RAW_REFUSAL = "camera RAW files are not supported: develop it to a 16-bit TIFF first"


class Format(NamedTuple):
    name: str  # in lower case, that of its module
    signature: bytes  # a regular expression for the start of the file
    suffixes: tuple[str, ...]
    colours: tuple[str, ...] = ()  # none: the format is only read
    dtypes: tuple[str, ...] | None = ("uint8",)  # None: all
    alpha: bool = False
    pages: Literal["one", "animation", "stack", "any"] = "one"
    longest_side: int = 2**31 - 1
    keeps: tuple[str, ...] = ()  # fields of Metadata
    headers: tuple[str, ...] = ()  # the first words of the names of those that it keeps
    extra: str | None = None  # the optional dependency that it needs
    holds_photos: bool = False

    @property
    def has_sidecars(self) -> bool:
        """Whether a world file or GDAL's notes may stand beside it."""
        return self.name in ("TIFF", "PNG", "JPEG", "WebP", "GIF", "BMP", "PNM")

    @property
    def module(self) -> ModuleType:
        try:
            return import_module(f"pcaimage.files.formats.{self.name.lower()}")
        except ModuleNotFoundError as error:
            if self.extra is None:
                raise
            raise FileError(
                f"{self.name} files need an extra: "
                f"run pip install '.[{self.extra}]' in your clone of pcaimage"
            ) from error


_PLAIN = ("grey", "rgb")
_ALL_COLOURS = (*_PLAIN, "cmyk", "bands")
_TO_16_BITS = ("bool", "uint8", "uint16")
_PHOTO_METADATA = ("icc_profile", "dpi", "exif", "xmp")
_OF_BANDS = ("wavelengths", "band_names", "bad_bands")
_WIDE_INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (16, 32, 64))
_MEASURED = ("bool", "uint8", *_WIDE_INTEGERS, "float32", "float64")
GZIP = rb"\x1f\x8b"
_BRANDS = rb"....ftyp(....){0,12}?"

PNG = Format(
    "PNG",
    rb"\x89PNG\r\n\x1a\n",
    (".png", ".apng"),
    colours=_PLAIN,
    dtypes=_TO_16_BITS,
    alpha=True,
    pages="animation",
    longest_side=1_000_000,  # libpng's limit
    keeps=(*_PHOTO_METADATA, "iptc", "text", "colour_chunks", "duration", "bits"),
    headers=("min-is-black", "palette"),
)
JPEG = Format(
    "JPEG",
    rb"\xff\xd8\xff",
    (".jpg", ".jpeg", ".jpe", ".jfif"),
    colours=(*_PLAIN, "cmyk"),
    longest_side=65_500,
    keeps=(*_PHOTO_METADATA, "iptc", "comment"),
    holds_photos=True,
)
TIFF = Format(
    "TIFF",
    rb"II[*+]\0|MM\0[*+]",
    (".tif", ".tiff"),
    colours=_ALL_COLOURS,
    dtypes=None,
    alpha=True,
    pages="any",
    keeps=(*_PHOTO_METADATA, "iptc", "geo_tags", "nodata", "bits", "stack", *_OF_BANDS),
    headers=("OME", "ImageJ", "min-is-black", "palette"),
)
WEBP = Format(
    "WebP",
    rb"RIFF....WEBP",
    (".webp",),
    colours=_PLAIN,
    alpha=True,
    pages="animation",
    longest_side=16_383,
    keeps=(*_PHOTO_METADATA, "duration"),
    holds_photos=True,
)
AVIF = WEBP._replace(
    name="AVIF",
    signature=_BRANDS + rb"avi[fs]",
    suffixes=(".avif",),
    longest_side=16_384,
    keeps=(*WEBP.keeps, "cICP", "bits"),
)
HEIC = Format(
    "HEIC",
    _BRANDS + rb"(he[iv][cxms]|m[is]f1)",
    (".heic", ".heif", ".hif"),
    extra="heic",
    holds_photos=True,
)
GIF = Format(
    "GIF",
    rb"GIF8[79]a",
    (".gif",),
    colours=_PLAIN,
    dtypes=("bool", "uint8"),
    alpha=True,
    pages="animation",
    longest_side=65_535,
    keeps=("duration", "comment"),
)
BMP = Format(
    "BMP",
    rb"BM.{12}[\x0c-\x7c]\0\0\0",
    (".bmp",),
    colours=_PLAIN,
    dtypes=("bool", "uint8"),
    keeps=("dpi",),
)
PNM = Format(
    "PNM",
    rb"P[1-6f]\s",
    (".pnm", ".pbm", ".pgm", ".ppm"),
    colours=_PLAIN,
    dtypes=_TO_16_BITS,
    keeps=("bits",),
)
NPY = Format(
    "NPY",
    rb"\x93NUMPY",
    (".npy",),
    colours=_ALL_COLOURS,
    dtypes=None,
    pages="stack",
    keeps=("stack",),
)
FITS = Format(
    "FITS",
    rb"SIMPLE  =|" + GZIP,
    (".fits", ".fit", ".fts", ".fits.gz", ".fit.gz", ".fts.gz"),
    colours=(*_PLAIN, "bands"),
    dtypes=("int8", *_MEASURED),
    pages="any",
    keeps=("stack", "nodata", "scaling"),
    headers=("FITS",),
    extra="science",
)
NIFTI = FITS._replace(
    name="NIfTI",
    signature=rb".{344}n\+1\0|....n\+2\0|" + GZIP,
    suffixes=(".nii", ".nii.gz"),
    pages="stack",
    keeps=("stack", "scaling"),
    headers=("NIfTI",),
)
# Its `writer` takes the header's file, the samples' file and the suffix of that.
ENVI = Format(
    "ENVI",
    rb"(\xef\xbb\xbf)?\s*ENVI\s",
    (".hdr", ".img", ".dat", ".bsq", ".bil", ".bip"),
    colours=FITS.colours,
    dtypes=_MEASURED,
    keeps=("nodata", "geo_tags", *_OF_BANDS),
    headers=("ENVI",),
    extra="science",
)
PDF = Format("PDF", rb".*%PDF-\d", (".pdf",), extra="pdf")
PCAI = Format("PCAI", rb"PCAI", (".pcai",))
FORMATS = (PNG, JPEG, TIFF, WEBP, AVIF, HEIC, GIF, BMP, PNM, NPY, FITS, NIFTI, ENVI, PCAI, PDF)

# What a folder's pictures are. The `.pcai` files beside them are mostly their copies, and
# an ENVI pair is found by its header. `.fz` is a FITS file in compressed tiles.
READ_SUFFIXES = frozenset(s for f in FORMATS if f not in (ENVI, PDF, PCAI) for s in f.suffixes) | {
    ".hdr",
    ".fz",
}
WRITE_SUFFIXES = tuple(s for f in FORMATS if f.colours for s in f.suffixes)


def check_size(found: Format, height: int, width: int) -> None:
    """Our limits, then the longest side of the format's library, which would call it damage."""
    limits.check_page(height, width)
    if max(height, width) > found.longest_side:
        raise LimitError(
            f"too large to read as {found.name} ({width} x {height} has a side of more than "
            f"{found.longest_side:,} pixels)"
        )


def report_dropped(names: Iterable[str]) -> None:
    """Say what a file held that a Picture has no place for."""
    if unique := dict.fromkeys(names):
        logging.getLogger("pcaimage").warning("dropped %s", " and ".join(unique))


def for_suffix(suffix: str) -> Format:
    """The format that is written under this suffix."""
    for candidate in FORMATS:
        if candidate.colours and suffix.lower() in candidate.suffixes:
            return candidate
    choices = ", ".join(f.suffixes[0] for f in FORMATS if f.colours)
    problem = f"cannot write {suffix} files" if suffix else "the output has no suffix"
    raise SettingError(f"{problem}: use one of {choices}")


def written_with(path: Path) -> list[Path]:
    """The further files that are written with this one: the other half of an ENVI pair."""
    suffix = path.suffix.lower()
    return [path.with_suffix(".img" if suffix == ".hdr" else ".hdr")] * (suffix in ENVI.suffixes)


def suffix_of_format(name: str | None) -> str | None:
    """The suffix for a format that a caller names, as in "tif"."""
    suffix = name and f".{name.lower().removeprefix('.')}"
    if suffix:
        for_suffix(suffix)
    return suffix


def suffix_for(picture: Picture, pages: int = 1) -> str:
    """The most ordinary suffix under which this page, the first of `pages`, loses nothing."""
    metadata = picture.metadata
    # Samples of 12 bits or more are an instrument's counts, which PNG would stretch.
    needs_png = metadata.colour_chunks or metadata.text or metadata.duration is not None
    has_counts = (metadata.bits or 0) >= 12 and not needs_png
    if metadata.home_suffix and not _objection(for_suffix(metadata.home_suffix), picture, pages):
        return metadata.home_suffix
    is_described = metadata.geo_tags or metadata.wavelengths or metadata.band_names
    if has_counts or is_described or metadata.nodata is not None:
        return ".tif"
    if not metadata.stack and not _objection(PNG, picture, pages):
        return ".png"
    bare = metadata == type(metadata)(stack=metadata.stack)
    return ".npy" if bare and not _objection(NPY, picture, pages) else ".tif"


def suffix_for_pipe(picture: Picture, pages: int = 1) -> str:
    """As `suffix_for`, but a pair of files cannot go through a pipe."""
    suffix = suffix_for(picture, pages)
    return ".tif" if suffix in ENVI.suffixes else suffix


def check_holds(suffix: str, picture: Picture, pages: int = 1) -> None:
    """Refuse a format that would lose some of the picture's pages, bands, depth or alpha."""
    chosen = for_suffix(suffix)
    if objection := _objection(chosen, picture, pages):
        raise SettingError(
            f"{chosen.name} cannot hold {objection}: use {suffix_for(picture, pages)}"
        )


def _objection(candidate: Format, picture: Picture, pages: int) -> str | None:
    dtype = picture.pixels.dtype
    holds_floats = candidate.dtypes is None or "float32" in candidate.dtypes
    if picture.metadata.scaling and not holds_floats:
        return "scaled samples"
    animated = candidate.pages == "animation" and picture.metadata.duration is not None
    stacked = candidate.pages == "stack" and picture.metadata.stack is not None
    if pages > 1 and candidate.pages != "any" and not animated and not stacked:
        return "several pages"
    if picture.colour not in candidate.colours:
        return "CMYK" if picture.colour == "cmyk" else f"{picture.bands} bands of data"
    is_deep_avif = candidate is AVIF and dtype == "uint16" and picture.metadata.bits in (10, 12)
    if is_deep_avif and pages > 1:
        return "an animation of more than 8 bits"
    if (
        candidate.dtypes
        and not is_deep_avif
        and (dtype.name not in candidate.dtypes or (dtype.kind == "b" and picture.bands > 1))
    ):
        depth = 1 if dtype.kind == "b" else picture.metadata.bits or 8 * dtype.itemsize
        return f"{depth}-bit samples" if dtype.kind in "bu" else f"{dtype.name} samples"
    if picture.alpha is not None and not candidate.alpha:
        return "transparency"
    if max(picture.pixels.shape[:2]) > candidate.longest_side:
        return f"a side of more than {candidate.longest_side:,} pixels"
    return None
