"""A world file or `.aux.xml` beside a picture. What they say moves into the page's GeoTIFF tags."""

from dataclasses import replace
from html import escape
from pathlib import Path
from xml.etree.ElementTree import Element

from pcaimage import limits
from pcaimage.errors import PictureError
from pcaimage.files import gdal_notes, markup, nodata, sidecars
from pcaimage.files.catalogue import report_dropped
from pcaimage.picture import georeference
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture

_ROLES = {
    "Description": "description",
    "Scale": "scale",
    "Offset": "offset",
    "UnitType": "unittype",
}
_READ = (*_ROLES, "SRS", "GeoTransform", "Metadata", "PAMRasterBand", "NoDataValue")
_REMADE = ("Histograms", "ColorInterp")  # by any reader, from the pixels
_OF_THE_FILE = ("IMAGE_STRUCTURE", "DERIVED_SUBDATASETS")


def with_sidecars(picture: Picture, path: Path) -> Picture:
    """As in GDAL, the `.aux.xml` overrules the file's own tags, and they the world file."""
    metadata = picture.metadata
    world = sidecars.world_file(path)
    if world and not georeference.is_placed(metadata.geo_tags):
        tags = georeference.placed(metadata.geo_tags, _world_transform(world))
        metadata = replace(metadata, geo_tags=tags)
    if notes := sidecars.gdal_sidecar(path):
        metadata = _with_notes(metadata, notes)
    return gdal_notes.with_bands_described(nodata.settled(replace(picture, metadata=metadata)))


def _content(path: Path) -> bytes:
    limits.check_metadata(path.stat().st_size)
    return path.read_bytes()


def _world_transform(path: Path) -> georeference.Transform:
    words = _content(path).decode("utf-8-sig", "replace").replace(",", ".").split()
    if len(numbers := gdal_notes.finite_numbers(words[:6])) != 6:
        raise PictureError(f"its world file {path.name} does not hold six numbers")
    a, d, b, e, x, y = numbers  # x and y are the middle of the first pixel
    return x - (a + b) / 2, a, b, y - (d + e) / 2, d, e


def _with_notes(metadata: Metadata, path: Path) -> Metadata:
    root = markup.parse(_content(path))
    if root is None:
        raise PictureError(f"its sidecar {path.name} is not XML")
    tags = metadata.geo_tags
    if (
        len(transform := gdal_notes.finite_numbers(root.findtext("GeoTransform", "").split(",")))
        == 6
    ):
        tags = georeference.placed(tags, transform)
    if system := root.findtext("SRS", "").strip():
        tags = georeference.in_system(tags, system)
    metadata = replace(metadata, geo_tags=tags)
    bands, items = root.findall("PAMRasterBand"), _items(root, {})
    for band in bands:
        items += _items(band, {"sample": str(int(band.get("band", 1)) - 1)})
    if values := {band.findtext("NoDataValue") for band in bands} - {None}:
        metadata = replace(metadata, nodata=float(min(map(str, values))))
    unread = [
        part.tag for held in (root, *bands) for part in held if part.tag not in _READ + _REMADE
    ]
    unread += ["further nodata values"] * (len(values) > 1)
    report_dropped(f"{name} of {path.name}" for name in unread)
    return gdal_notes.merged(metadata, items) if items else metadata


def _items(holder: Element, band: dict[str, str]) -> list[Element]:
    """Its notes, in the form that they have in a TIFF tag."""
    found = [
        ({"name": role.upper(), "role": role}, holder.findtext(name))
        for name, role in _ROLES.items()
    ]
    for group in holder.findall("Metadata"):
        domain = {"domain": name} if (name := group.get("domain")) else {}
        if name not in _OF_THE_FILE:
            found += [({"name": n.get("key", "")} | domain, n.text) for n in group.findall("MDI")]
    items = []
    for attributes, text in found:
        if text and not attributes["name"].startswith(gdal_notes.STATISTICS):
            items.append(Element("Item", attributes | band))
            items[-1].text = escape(text)
    return items
