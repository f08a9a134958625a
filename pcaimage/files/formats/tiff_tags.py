"""A TIFF page's tags to Metadata and back."""

import json
import math
from numbers import Rational
from typing import Any, BinaryIO

import numpy as np
import tifffile

from pcaimage import limits
from pcaimage.files.formats import imagej, ome
from pcaimage.picture import exif
from pcaimage.picture.georeference import ASCII, DOUBLE, SHORT, GeoTag
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.pillow_images import valid_dpi

_DESCRIPTION, _XMP, _IPTC, _ICC_PROFILE, _NODATA = 270, 700, 33723, 34675, 42113
_SOFTWARE = 305
_BYTE, _LONG, _UNDEFINED, _LONG8 = 1, 4, 7, 16

# Pixel scale, tie points, transformation, the keys with their two tables, GDAL's notes, RPCs.
_GEO = (33550, 33922, 34264, 34735, 34736, 34737, 42112, 50844)
_POINTERS = {exif.EXIF_DIRECTORY: "ExifTag", exif.GPS_DIRECTORY: "GPSTag"}
_KEPT = {*_GEO, *exif.DESCRIPTIVE, *_POINTERS, _XMP, _IPTC, _ICC_PROFILE, _NODATA}
_COLORIMETRY = (301, 318, 319)
_RESOLUTION = (exif.X_RESOLUTION, exif.Y_RESOLUTION, exif.RESOLUTION_UNIT)
_NO_UNIT = 1
_LAST_STRUCTURAL = 600  # up to here, tags say how the samples are stored
_ALSO_STRUCTURAL = (32995, 32996, 32997, 32998, 50674)


def to_metadata(file: BinaryIO, page: tifffile.TiffPage) -> Metadata:
    tags = page.tags
    limits.check_metadata(sum(tag.valuebytecount for tag in tags if tag.code in _KEPT))

    def raw(code: int) -> bytes | None:
        if code not in tags:
            return None
        file.seek(tags[code].valueoffset)
        return file.read(tags[code].valuebytecount) or None

    def geo_tag(code: int) -> GeoTag:
        tag = tags[code]
        if tag.dtype == ASCII:
            return GeoTag(code, ASCII, raw(code) or b"")
        values = np.frombuffer(raw(code) or b"", page.parent.byteorder + tag.dataformat[-1])
        value_type, dtype = (SHORT, "<u2") if tag.dtype == SHORT else (DOUBLE, "<f8")
        return GeoTag(code, value_type, values.astype(dtype).tobytes())

    return Metadata(
        icc_profile=raw(_ICC_PROFILE),
        dpi=_dpi(tags),
        exif=_exif(file, page),
        xmp=raw(_XMP),
        iptc=raw(_IPTC),
        nodata=_nodata(raw(_NODATA)),
        geo_tags=tuple(geo_tag(code) for code in _GEO if code in tags),
    )


def dropped(page: tifffile.TiffPage, kept: tuple[int, ...]) -> list[str]:
    """The names of the tags that Metadata has no place for."""
    return [
        tag.name
        for tag in page.tags
        if (tag.code > _LAST_STRUCTURAL and tag.code not in (*_KEPT, *kept, *_ALSO_STRUCTURAL))
        or (tag.code in _COLORIMETRY and _ICC_PROFILE not in page.tags)
    ]


def write_options(file: BinaryIO, metadata: Metadata, bigtiff: bool) -> dict[str, Any]:
    """Arguments for `TiffWriter.write`. EXIF's directories are added to the file here."""
    extra: list[tuple[int | str, int, int, Any]] = [
        (code, value_type, len(value), value)
        for code, value_type, value in (
            (_ICC_PROFILE, _UNDEFINED, metadata.icc_profile),
            (_XMP, _BYTE, metadata.xmp),
            (_IPTC, _UNDEFINED, metadata.iptc),
        )
        if value
    ]
    if metadata.nodata is not None:
        extra.append((_NODATA, ASCII, 0, str(metadata.nodata).removesuffix(".0")))
    for code, value_type, value in metadata.geo_tags:
        if code in _GEO:
            extra.append(
                (code, value_type, len(value) // {SHORT: 2, DOUBLE: 8}.get(value_type, 1), value)
            )
    tags = exif.parse(metadata.exif)
    for code, (value_type, value) in tags.items():
        if code in _POINTERS:  # by name, as tifffile turns their numbers away
            offset = exif.append_directory(file, value)
            extra.append((_POINTERS[code], _LONG8 if bigtiff else _LONG, 1, offset))
        elif code in (*exif.DESCRIPTIVE, exif.ORIENTATION) and value_type in (_BYTE, ASCII, SHORT):
            value = value.encode("latin-1") if isinstance(value, str) else value
            extra.append((code, value_type, 1 if isinstance(value, int) else len(value), value))
    options: dict[str, Any] = {"extratags": extra, "metadata": None, "software": False}
    if metadata.dpi:
        options |= {"resolution": metadata.dpi, "resolutionunit": "inch"}
    else:
        across, down, unit = (tags[code].value if code in tags else None for code in _RESOLUTION)
        scale = [
            (int(r.numerator), int(r.denominator))
            for r in (across, down)
            if isinstance(r, Rational)
        ]
        if unit == _NO_UNIT and len(scale) == 2 and min(*scale[0], *scale[1]) > 0:
            options |= {"resolution": scale, "resolutionunit": _NO_UNIT}
    return options


def _dpi(tags: tifffile.TiffTags) -> tuple[float, float] | None:
    inches = exif.INCHES_PER_UNIT.get(tags.valueof(exif.RESOLUTION_UNIT, 2))
    ratios = [tags.valueof(code) for code in (exif.X_RESOLUTION, exif.Y_RESOLUTION)]
    if not inches or None in ratios:
        return None
    per_unit = [r[0] / (r[1] or math.inf) if isinstance(r, tuple) else r for r in ratios]
    return valid_dpi([value / inches for value in per_unit])


def _nodata(text: bytes | None) -> float | None:
    word = (text or b"").strip(b"\0 ").replace(b",", b".")
    try:
        return int(word) if word.lstrip(b"-").isdigit() and len(word) <= 20 else float(word)
    except ValueError:
        return None


def _exif(file: BinaryIO, page: tifffile.TiffPage) -> bytes | None:
    wanted = [code for code in (*exif.DESCRIPTIVE, *_POINTERS) if code in page.tags]
    has_scale = page.tags.valueof(exif.X_RESOLUTION, (1, 1)) != (1, 1)
    if has_scale and page.tags.valueof(exif.RESOLUTION_UNIT) == _NO_UNIT:
        wanted += _RESOLUTION  # a microscope's scale, whose unit is in the description
    if not wanted:
        return None
    tags = exif.read_directory(file, page.offset, wanted)
    if page.software == "tifffile.py":  # says how the file was laid out, not who made the picture
        tags.pop(_SOFTWARE, None)
    text = tags[_DESCRIPTION].value if _DESCRIPTION in tags else None
    start = text.encode("latin-1") if isinstance(text, str) else b""
    if ome.is_ome(start) or imagej.is_imagej(start):  # those are kept as headers
        del tags[_DESCRIPTION]
    if page.is_shaped and _DESCRIPTION in tags:
        # tifffile's note on the array's shape would be wrong for the page as we write it.
        description = tags.pop(_DESCRIPTION).value
        notes = json.loads(description) if description.startswith("{") else {}
        of_array = ("shape", "truncated", *["axes"] * (tuple(notes.get("shape", ())) != page.shape))
        if notes := {key: notes[key] for key in notes if key not in of_array}:
            tags[_DESCRIPTION] = exif.Tag(ASCII, json.dumps(notes))
    return exif.build(tags)
