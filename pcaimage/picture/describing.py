"""Metadata in words, for `info`."""

from typing import Any

from pcaimage.picture import exif
from pcaimage.wording import printable

_LONGEST_LINE = 120
_MAKE, _MODEL, _ARTIST, _COPYRIGHT = 271, 272, 315, 33432
_DATE_TAKEN = 36867


def describe(metadata: Any) -> dict[str, str]:
    """See `Metadata.describe`."""
    waves = metadata.wavelengths
    lines = {
        "colour": metadata.colour,
        "axes": metadata.stack and metadata.stack.describe(),
        "bits": metadata.bits,
        "colour profile": _size(metadata.icc_profile),
        "colour space": ", ".join(name for name, _ in metadata.colour_chunks),
        "DPI": metadata.dpi and "{:.5g} x {:.5g}".format(*metadata.dpi),
        "nodata": None if metadata.nodata is None else str(metadata.nodata).removesuffix(".0"),
        "scaling": metadata.scaling and "times {:.10g}, plus {:.10g}".format(*metadata.scaling),
        "wavelengths": waves and f"{waves[0]:g} to {waves[-1]:g} {metadata.wavelength_unit or ''}",
        "band names": ", ".join(metadata.band_names),
        "bad bands": ", ".join(str(band + 1) for band in metadata.bad_bands),
        "own format": metadata.home_suffix,
        "headers": ", ".join(f"{name} ({len(body):,} bytes)" for name, body in metadata.headers),
        "frame duration": metadata.duration and f"{metadata.duration:g} ms",
        "EXIF": _size(metadata.exif),
        **(_from_exif(metadata.exif) if metadata.exif else {}),
        "XMP": _size(metadata.xmp),
        "IPTC": _size(metadata.iptc),
        "GeoTIFF tags": ", ".join(str(tag.code) for tag in metadata.geo_tags),
        "text": ", ".join(keyword for keyword, _ in metadata.text),
    }
    if not lines.get("GPS") and b"GPSLatitude" in (metadata.xmp or b""):
        lines["GPS"] = "a position in the XMP"
    return {
        label: printable(str(line)[:_LONGEST_LINE].strip()) for label, line in lines.items() if line
    }


def _from_exif(data: bytes) -> dict[str, Any]:
    tags = exif.values(exif.parse(data))
    gps = tags.get(exif.GPS_DIRECTORY)
    return {
        "camera": " ".join(
            str(tags[code]).strip("\0 ") for code in (_MAKE, _MODEL) if code in tags
        ),
        "taken": tags.get(exif.EXIF_DIRECTORY, {}).get(_DATE_TAKEN),
        "artist": tags.get(_ARTIST),
        "copyright": tags.get(_COPYRIGHT),
        "GPS": gps and _position(gps),
    }


def _position(gps: dict[int, Any]) -> str:
    def angle(side: int, value: int) -> str:
        degrees, minutes, seconds = map(float, gps[value])
        return f"{degrees + minutes / 60 + seconds / 3600:.5f} {gps[side]}"

    try:
        return f"{angle(1, 2)}, {angle(3, 4)}"
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        return "tags without a readable position"


def _size(data: bytes | None) -> str | None:
    return f"{len(data):,} bytes" if data else None
