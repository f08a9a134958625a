"""An ENVI header to Metadata and back.

Entries are carried as text. spectral's reader depends on the locale, and its writer would cut a
coordinate system at each comma.
"""

import math
import re
from collections.abc import Iterable

from pcaimage.files.catalogue import report_dropped
from pcaimage.files.gdal_notes import calibrated, calibration, finite_numbers
from pcaimage.picture import georeference
from pcaimage.picture.georeference import GeoTag, Transform
from pcaimage.picture.metadata import ENVI_VALUES, Cut, Metadata
from pcaimage.picture.model import Picture
from pcaimage.picture.pillow_images import decode_text

Entries = dict[str, str]

_HEADER = "ENVI"
_ENTRY = re.compile(r"^([^=\n;][^=\n]*)=[ \t]*(\{[^}]*\}?|.*)", re.MULTILINE)
_OF_THE_FILE = ("file compression", "major frame offsets", "minor frame offsets")
# What `strip` keeps: how to read the samples.
_OF_THE_VALUES = (
    r"bands|interleave|file type|fwhm|bbl|wavelength.*|class.*"
    r"|.*(scale factor|gain values|offset values)"
)
_GDAL_ROLES = {"data gain values": ("scale", 1), "data offset values": ("offset", 0)}
_WGS_84, _UTM_NORTH, _UTM_SOUTH = 4326, 32600, 32700


def parse(data: bytes) -> Entries:
    text = "\n".join(decode_text(data).splitlines())
    entries = {" ".join(key.lower().split()): value.strip() for key, value in _ENTRY.findall(text)}
    if any(value.startswith("{") and not value.endswith("}") for value in entries.values()):
        raise EOFError("a list in its header is not closed")
    return entries


def text_of(entries: Entries) -> bytes:
    return "".join(["ENVI\n", *(f"{key} = {value}\n" for key, value in entries.items())]).encode()


def _items(entries: Entries, key: str) -> list[str]:
    words = entries.get(key, "").strip("{} \n").removesuffix(",")
    return [word.strip() for word in words.split(",")] if words else []


def _word(value: object) -> str:
    """As text that can neither end a list nor begin another entry."""
    return " ".join(str(value).translate(str.maketrans(",{}", ";()")).split())


def _listed(values: Iterable[object]) -> str:
    words = [*map(_word, values)]
    # GDAL reads no line of more than 10,000 characters.
    return "{" + (", " if len(words) < 20 else ",\n ").join(words) + "}"


def frame_offsets(entries: Entries) -> dict[str, list[str]]:
    return {key: _items(entries, key) for key in _OF_THE_FILE[1:] if key in entries}


def to_metadata(entries: Entries, bands: int) -> Metadata:
    """What has a field of its own is taken out of the text."""
    rest = {key: value for key, value in entries.items() if key not in _OF_THE_FILE}
    waves, flags = (finite_numbers(_items(entries, key)) for key in ("wavelength", "bbl"))
    names = tuple(_items(entries, "band names"))
    for key, values in (("wavelength", waves), ("band names", names)):
        if len(values) == bands:
            del rest[key]
    gap = rest.pop("data ignore value", "").strip("{} ")
    of_values = {key: value for key, value in rest.items() if re.fullmatch(_OF_THE_VALUES, key)}
    metadata = Metadata(
        colour="grey" if bands == 1 else "bands",
        nodata=int(gap) if re.fullmatch(r"-?\d{1,20}", gap) else float(gap) if gap else None,
        geo_tags=_geo_tags(entries),
        wavelengths=waves if len(waves) == bands else (),
        wavelength_unit=entries.get("wavelength units") if len(waves) == bands else None,
        band_names=names if len(names) == bands else (),
        bad_bands=tuple(band for band, flag in enumerate(flags[:bands]) if not flag),
        is_verbatim="classification" in entries.get("file type", "").lower(),
        home_suffix=".hdr",
        headers=((_HEADER, text_of(rest)), (ENVI_VALUES, text_of(of_values))),
    )
    for key, (role, _) in _GDAL_ROLES.items():
        if len(factors := finite_numbers(_items(entries, key))) == bands:
            metadata = calibrated(metadata, role, factors)
    return metadata


def describing(page: Picture) -> Entries:
    """All entries but those that lay out the samples."""
    metadata, cut = page.metadata, page.metadata.cut or Cut()
    entries = parse(metadata.header(_HEADER) or metadata.header(ENVI_VALUES) or b"")
    if entries and int(entries["bands"]) != page.bands:
        stale = [key for key in entries if len(_items(entries, key)) == int(entries["bands"]) > 1]
        report_dropped(f"ENVI's {key}" for key in stale if entries.pop(key))
    if cut.left or cut.top:
        entries |= _moved(entries, cut.left, cut.top)
    if "map info" not in entries and metadata.geo_tags:
        entries |= _map_info(metadata.geo_tags)
    if metadata.nodata is not None:
        entries["data ignore value"] = str(metadata.nodata).removesuffix(".0")
    if metadata.wavelength_unit:
        entries["wavelength units"] = _word(metadata.wavelength_unit)
    flags = [int(band not in metadata.bad_bands) for band in range(page.bands)]
    lists = {"wavelength": metadata.wavelengths, "band names": metadata.band_names}
    lists |= {"bbl": tuple(flags)} if metadata.bad_bands else {}
    lists |= {
        key: calibration(page, *role) for key, role in _GDAL_ROLES.items() if key not in entries
    }
    return entries | {key: _listed(values) for key, values in lists.items() if values}


def _transform(entries: Entries) -> Transform | None:
    """As GDAL reads `map info`, whose tie point counts pixels from 1."""
    if len(numbers := finite_numbers(_items(entries, "map info")[1:7])) < 6:
        return None
    column, row, x, y, across, down = numbers
    x, y = x - (column - 1) * across, y + (row - 1) * down
    turn = re.search(r"rotation\s*=\s*([-+.\deE]+)", entries["map info"])
    angle = float(turn[1]) if turn else 0.0
    if abs(angle) == 180:  # which stands for rows that run northwards
        return x, across, 0, y, 0, down
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    return x, cos * across, sin * across, y, sin * down, -cos * down


def _geo_tags(entries: Entries) -> tuple[GeoTag, ...]:
    if (transform := _transform(entries)) is None:
        return ()
    tags = georeference.placed((), transform)
    words = [word.lower() for word in _items(entries, "map info")]
    if system := entries.get("coordinate system string", "").strip("{} \n"):
        return georeference.in_system(tags, system)
    if words[0] == "geographic lat/lon" and "wgs-84" in words:
        return georeference.with_epsg(tags, _WGS_84, is_projected=False)
    if words[0] == "utm" and words[9:10] == ["wgs-84"] and words[7].isdecimal():
        zones = _UTM_SOUTH if words[8] == "south" else _UTM_NORTH
        return georeference.with_epsg(tags, zones + int(words[7]) % 100, is_projected=True)
    return tags


def _map_info(tags: tuple[GeoTag, ...]) -> Entries:
    """For a page from another format: ENVI has names for few systems."""
    transform, code = georeference.transform_of(tags), georeference.epsg_of(tags) or 0
    if transform is None or transform[2] or transform[4]:
        report_dropped(
            ["the place on the map, which ENVI cannot hold"] * georeference.is_placed(tags)
        )
        return {}
    x, across, _, y, _, down = transform
    place, zone = [1, 1, x, y, across, -down], code % 100
    if code == _WGS_84:
        return {"map info": _listed(["Geographic Lat/Lon", *place, "WGS-84"])}
    if code - zone in (_UTM_NORTH, _UTM_SOUTH) and 1 <= zone <= 60:
        half = "North" if code < _UTM_SOUTH else "South"
        return {"map info": _listed(["UTM", *place, zone, half, "WGS-84"])}
    report_dropped(["the coordinate system, for which ENVI has no name"])
    return {"map info": _listed(["Arbitrary", *place])}


def _moved(entries: Entries, left: int, top: int) -> Entries:
    """The entries that change when the first pixel was at (`left`, `top`)."""
    moved = {}
    for key, shift in (("x start", left), ("y start", top)):
        for start in finite_numbers([entries.get(key, "1")]):
            moved[key] = repr(start + shift).removesuffix(".0")
    if transform := _transform(entries):
        words: list[object] = [*_items(entries, "map info")]
        for index, (across, down) in ((3, transform[1:3]), (4, transform[4:6])):
            words[index] = float(str(words[index])) + across * left + down * top
        moved["map info"] = _listed(words)
    # Each geo point is a column and a row, then their place. RPCs begin with a row and a column.
    points, rpc = (finite_numbers(_items(entries, key)) for key in ("geo points", "rpc info"))
    if points:
        moved["geo points"] = _listed(v - (left, top, 0, 0)[i % 4] for i, v in enumerate(points))
    if len(rpc) > 2:
        moved["rpc info"] = _listed([rpc[0] - top, rpc[1] - left, *rpc[2:]])
    return moved
