"""A FITS header to Metadata, and back to a header that is true of the samples written."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from astropy.io import fits

from pcaimage import limits
from pcaimage.files.catalogue import report_dropped
from pcaimage.picture.axes import Stack
from pcaimage.picture.metadata import FITS_AXES, Metadata
from pcaimage.picture.model import Picture

BLOCK = 2880
HEADER = "FITS"  # its name among a page's headers
_TYPES = {8: ">u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}
_SPECTRAL = r"WAVE|AWAV|WAVN|FREQ|ENER|VRAD|VOPT|VELO|FELO|ZOPT|BETA|LAMBDA"
_ANNOTATING = (
    r"(.*[_. -])?(DQ|FLAGS?|QUAL(ITY)?|MASK|MSK|BPM|SEG(MAP)?|C(ON|TX)|SAMP|TIME|EXP(MAP)?"
    r"|ERR(ORS?)?|UNCERT(AINTY)?|SIGMA|RMS|STAT|I?VAR(IANCE)?|WHT|WEIGHTS?|WAVE(LENGTH)?|AREA)"
    r"([_. -].*|\d+)?"
)
# What `strip` keeps: how to read the samples, and where they lie in the sky and the spectrum.
_OF_THE_AXES = (
    r"BITPIX|NAXIS\d*|BUNIT|EXTNAME|EXTVER|ROWORDER|BAYERPAT|[XY]BAYROFF|WCSAXES|EQUINOX|RADESYS"
    r"|(CTYPE|CUNIT|CRPIX|CRVAL|CDELT|CROTA)\d|(CD|PC|PV)\d_\d+|(LON|LAT)POLE|REST(FRQ|WAV)"
    r"|SPECSYS|[AB]P?_(ORDER|\d_\d)|WAT\d_\d+|DC-FLAG"
)
_STRUCTURAL = r"SIMPLE|XTENSION|BITPIX|NAXIS\d*|EXTEND|[PG]COUNT"
_SECTIONS = ("DATASEC", "BIASSEC", "TRIMSEC", "CCDSEC", "DETSEC", "AMPSEC")
_PUNCTUATION = b":;<=>?@[\\]^_`"


def shape_of(header: fits.Header, prefix: str = "") -> tuple[int, ...]:
    return tuple(int(header[f"{prefix}NAXIS{n}"]) for n in range(header[f"{prefix}NAXIS"], 0, -1))


def data_bytes(header: fits.Header) -> int:
    shape = shape_of(header)
    samples = math.prod(shape[:-1] if header.get("GROUPS") else shape) if shape else 0
    size = (
        abs(header["BITPIX"]) // 8 * header.get("GCOUNT", 1) * (header.get("PCOUNT", 0) + samples)
    )
    if size < 0:
        raise ValueError("a length is negative")
    return size


def stored_type(header: fits.Header, prefix: str = "") -> np.dtype:
    return np.dtype(_TYPES[header[f"{prefix}BITPIX"]])


def sample_type(header: fits.Header) -> np.dtype:
    """The stored type, or its twin of the other sign where BZERO says so."""
    stored = stored_type(header).newbyteorder("=")
    twin = np.dtype(f"{'i' if stored.kind == 'u' else 'u'}{stored.itemsize}")
    is_twin = _number(header, "BSCALE", 1) == 1 and _number(header, "BZERO", 0) == _zero(twin)
    return twin if stored.kind != "f" and is_twin else stored


def _zero(dtype: np.dtype) -> int:
    if dtype == np.int8:
        return -128
    return 2 ** (8 * dtype.itemsize - 1) if dtype.kind == "u" and dtype.itemsize > 1 else 0


def _value(header: fits.Header, key: str) -> Any:
    try:
        return header.get(key)
    except fits.VerifyError:
        return None


def _number(header: fits.Header, key: str, default: Any = None) -> Any:
    value = _value(header, key)
    return value if isinstance(value, int | float) and math.isfinite(value) else default


def stack_of(header: fits.Header, shape: tuple[int, ...]) -> Stack:
    """A spectral axis gives the bands, and so do three planes that are called nothing."""
    axes = "YX"
    for number, length in enumerate(shape[-3::-1], 3):
        kind = str(_value(header, f"CTYPE{number}") or "").upper()
        if re.match(_SPECTRAL, kind) and length <= limits.current().bands:
            choices = "CZ"
        elif kind in ("", "RGB") and shape[:-2] == (3,):
            choices = "S"
        else:
            choices = "T" if re.match("TIME|UTC|TAI|TT|TDB|MJD", kind) else "Z" * (length > 1)
        axes = next((axis for axis in choices + "I" if axis not in axes), "Q") + axes
    return Stack.with_page_axes(axes, shape, "YXCS")


def to_metadata(header: fits.Header, stack: Stack, shape: tuple[int, ...]) -> Metadata:
    dtype = sample_type(header)
    scaling = _number(header, "BSCALE", 1) or 1, _number(header, "BZERO", 0) - _zero(dtype)
    blank = _number(header, "BLANK") if dtype.kind != "f" else None
    waves, unit = _wavelengths(header, stack, shape)
    axes = fits.Header([card for card in header.cards if re.fullmatch(_OF_THE_AXES, card.keyword)])
    names = (str(_value(header, key)).upper() for key in ("EXTNAME", "HDUCLAS2"))
    return Metadata(
        colour={"": "grey", "S": "rgb", "C": "bands"}[stack.band_axis],  # type: ignore[arg-type]
        nodata=None if blank is None else int(blank) + _zero(dtype),
        scaling=None if scaling == (1, 0) else (float(scaling[0]), float(scaling[1])),
        wavelengths=waves,
        wavelength_unit=unit,
        is_verbatim=any(re.fullmatch(_ANNOTATING, name) for name in names),
        headers=((HEADER, _text(header)), (FITS_AXES, _text(axes))),
    )


def _text(header: fits.Header) -> bytes:
    return header.tostring(padding=False).encode()


def _wavelengths(
    header: fits.Header, stack: Stack, shape: tuple[int, ...]
) -> tuple[tuple[float, ...], str | None]:
    """Of an axis of wavelengths, in even or logarithmic steps."""
    n = len(shape) - stack.axes.find("C")
    kind = re.fullmatch(r"(WAVE\w*|AWAV|LAMBDA)(-LOG)?", str(_value(header, f"CTYPE{n}")).upper())
    if not kind or len(shape) != header["NAXIS"]:
        return (), None
    step = _number(header, f"CDELT{n}", 1) * _number(header, f"PC{n}_{n}", 1)
    step, start = _number(header, f"CD{n}_{n}", step), _number(header, f"CRVAL{n}", 0)
    offsets = (np.arange(1.0, shape[-n] + 1) - _number(header, f"CRPIX{n}", 0)) * step
    waves = start * np.exp(offsets / start) if kind[2] else start + offsets
    unit = str(_value(header, f"CUNIT{n}") or "m")
    return (tuple(waves.tolist()), unit) if np.isfinite(waves).all() else ((), None)


def held_in(metadata: Metadata) -> fits.Header | None:
    text = metadata.header(HEADER) or metadata.header(FITS_AXES)
    return fits.Header.fromstring(text) if text else None


def describing(
    array: np.ndarray, corner: list[int], metadata: Metadata, is_primary: bool, is_followed: bool
) -> fits.Header:
    """The header for `array`, which started at `corner` in the one that was read."""
    old = held_in(metadata) or fits.Header()
    is_float, bits = array.dtype.kind == "f", 8 * array.itemsize
    first: dict[str, Any] = {"SIMPLE": True} if is_primary else {"XTENSION": "IMAGE"}
    first |= {"BITPIX": -bits if is_float else bits, "NAXIS": array.ndim}
    first |= {f"NAXIS{n}": length for n, length in enumerate(array.shape[::-1], 1)}
    if not is_primary:
        first |= {"PCOUNT": 0, "GCOUNT": 1}
    elif is_followed or "EXTEND" in old:
        first["EXTEND"] = is_followed or _value(old, "EXTEND")
    cards = [
        old.cards[key] if _value(old, key) == value else fits.Card(key, value)
        for key, value in first.items()
    ]
    header = fits.Header(cards + [c for c in old.cards if not re.fullmatch(_STRUCTURAL, c.keyword)])
    (scale, offset), zero = metadata.scaling or (1, 0), _zero(array.dtype)
    _put(header, "BSCALE", scale, 1)
    _put(header, "BZERO", offset + zero * scale, 0)
    gap = None if is_float else Picture(array, None, metadata).nodata
    _put(header, "BLANK", None if gap is None else int(gap) - zero, None)
    if old and shape_of(old) != array.shape:
        _move(header, corner[::-1])
        if shape_of(old)[-2:] != array.shape[-2:] and (stale := [k for k in _SECTIONS if k in old]):
            report_dropped([f"{', '.join(stale)}, which do not hold for a part"])
            header = fits.Header([card for card in header.cards if card.keyword not in stale])
    if "CHECKSUM" in header or "DATASUM" in header:
        seal(header, [])  # which takes the room that the true sums will need
    return header


def _put(header: fits.Header, key: str, value: Any, default: Any) -> None:
    if _number(header, key, default) == value:
        return
    if value == default:
        header.remove(key, remove_all=True)
    elif isinstance(value, float):  # astropy would cut it to 20 characters
        header.remove(key, ignore_missing=True, remove_all=True)
        header.append(fits.Card.fromstring(f"{key:8}= {repr(value).upper():>20}"), useblanks=False)
    else:
        header[key] = value


def _move(header: fits.Header, corner: list[int]) -> None:
    """Keep each pixel's coordinates, in every system, when the first pixel was at `corner`."""
    for n, shift in enumerate(corner, 1):
        found = (re.fullmatch(rf"(?:CRPIX|CRVAL|CTYPE){n}([A-Z]?)", key) for key in header)
        systems = sorted({match[1] for match in found if match})
        for key in [f"CRPIX{n}{system}" for system in systems] if shift else ():
            header[key] = _number(header, key, 0) - shift
        for key, sign in ((f"LTV{n}", -1), (f"CNPIX{n}", 1)):
            if shift and key in header:
                header[key] = _number(header, key, 0) + sign * shift
        if shift % 2 and n < 3 and "BAYERPAT" in header:
            key = f"{'XY'[n - 1]}BAYROFF"
            header[key] = (int(_number(header, key, 0)) + 1) % 2


def seal(header: fits.Header, data: Iterable[bytes]) -> None:
    """Set the checksums of the FITS standard's appendix J, for these blocks of data."""
    header["DATASUM"] = str(total := _sum(data)), "data unit checksum"
    header["CHECKSUM"] = "0" * 16, "HDU checksum"
    lacking = 0xFFFFFFFF - _sum([header.tostring().encode()], total)
    columns = []
    for byte in lacking.to_bytes(4):  # each becomes four letters or digits that add up to it
        letters = [ord("0") + byte // 4 + byte % 4, *[ord("0") + byte // 4] * 3]
        for i in (0, 2):
            while letters[i] in _PUNCTUATION or letters[i + 1] in _PUNCTUATION:
                letters[i : i + 2] = letters[i] + 1, letters[i + 1] - 1
        columns.append(letters)
    text = bytes(letter for row in zip(*columns, strict=True) for letter in row).decode()
    header["CHECKSUM"] = text[-1] + text[:-1]  # the value starts one byte before a word


def _sum(blocks: Iterable[bytes], total: int = 0) -> int:
    """Of 32-bit words, in ones' complement."""
    total += sum(int(np.frombuffer(block, ">u4").sum(dtype=np.uint64)) for block in blocks)
    return (total - 1) % 0xFFFFFFFF + 1 if total else 0
