"""GDAL's notes on a picture and its bands: names, wavelengths, scales and statistics."""

import math
from dataclasses import replace
from html import escape, unescape
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from pcaimage.files import markup
from pcaimage.picture import storage
from pcaimage.picture.georeference import ASCII, GDAL_NOTES, GeoTag, without_notes
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture

STATISTICS = "STATISTICS_"
_MICRONS = "CENTRAL_WAVELENGTH_UM"


def with_bands_described(picture: Picture) -> Picture:
    """Fill in what the notes say of each band."""
    metadata = picture.metadata
    items, samples = _items(_root(metadata)), _samples(picture)

    def column(name: str) -> list[str]:
        return [_text(items.get((name, sample))) for sample in samples]

    names, waves = column("DESCRIPTION"), finite_numbers(column("wavelength"))
    unit = column("wavelength_units")[0] or _text(items.get(("wavelength_units", None)))
    if not waves:
        waves, unit = finite_numbers(column(_MICRONS)), "Micrometers"
    described = replace(
        metadata,
        band_names=tuple(names) if any(names) else (),
        wavelengths=waves,
        wavelength_unit=unit or None if waves else None,
        bad_bands=tuple(band for band, flag in enumerate(column("bbl")) if flag == "0"),
    )
    return replace(picture, metadata=described)


def true_tags(picture: Picture) -> tuple[GeoTag, ...]:
    """The page's GeoTIFF tags, with notes that hold for its pixels and bands as they are now."""
    metadata, samples = picture.metadata, _samples(picture)
    root = _root(metadata)
    items, untouched = _items(root), tostring(root)
    noted = with_bands_described(picture).metadata

    def put(name: str, sample: int, text: str, **attributes: str) -> None:
        item = items.get((name, sample))
        if item is None:
            item = SubElement(root, "Item", name=name, sample=str(sample), **attributes)  # type: ignore[arg-type]
        item.text = escape(text)  # GDAL escapes its values twice

    stale = {sample for name, sample in items if name.startswith(STATISTICS)}
    count = picture.bands + (picture.alpha is not None)
    markup.remove(root, lambda item: item.get("name", "").startswith(STATISTICS))
    markup.remove(root, lambda item: (_sample(item) or 0) >= count)
    items = _items(root)
    for band, sample in enumerate(samples):
        if metadata.band_names not in ((), noted.band_names):
            put("DESCRIPTION", sample, metadata.band_names[band], role="description")
        if metadata.wavelengths not in ((), noted.wavelengths):
            put("wavelength", sample, repr(metadata.wavelengths[band]))
            if metadata.wavelength_unit:
                put("wavelength_units", sample, metadata.wavelength_unit)
        if metadata.bad_bands not in ((), noted.bad_bands):
            put("bbl", sample, str(int(band not in metadata.bad_bands)))
    for sample, figures in zip(samples, statistics(picture) if stale else [], strict=False):
        for name, figure in figures.items() if sample in stale else ():
            put(STATISTICS + name, sample, f"{figure:.14g}")
    if tostring(root) == untouched:
        return metadata.geo_tags
    return (*without_notes(metadata.geo_tags), as_tag(root))


def calibration(picture: Picture, role: str, default: float) -> tuple[float, ...]:
    """Each band's "scale" or "offset"; empty if the notes give none."""
    given = {_sample(i): _text(i) for i in _root(picture.metadata) if i.get("role") == role}
    words = [given.get(sample, str(default)) for sample in _samples(picture)]
    return finite_numbers(words) if given else ()


def calibrated(metadata: Metadata, role: str, values: tuple[float, ...]) -> Metadata:
    """The inverse of `calibration`."""
    items = []
    for sample, value in enumerate(values):
        items.append(Element("Item", name=role.upper(), sample=str(sample), role=role))
        items[-1].text = repr(value)
    return merged(metadata, items)


def merged(metadata: Metadata, further: list[Element]) -> Metadata:
    """With these items in the notes, in place of any of the same name and band."""
    root = _root(metadata)
    names = {_key(item) for item in further}
    markup.remove(root, lambda item: _key(item) in names)
    root.extend(further)
    return replace(metadata, geo_tags=(*without_notes(metadata.geo_tags), as_tag(root)))


def as_tag(root: Element) -> GeoTag:
    return GeoTag(GDAL_NOTES, ASCII, tostring(root, "unicode").encode() + b"\0")


def statistics(picture: Picture) -> list[dict[str, float]]:
    """Of each band's valid samples, under GDAL's names; empty for a band that has none."""
    parts = []
    for rows in storage.strips(picture.pixels):
        strip = np.atleast_3d(picture.pixels[rows]).reshape(-1, picture.bands).astype(np.float64)
        invalid = picture.invalid(rows)
        valid = np.ones(strip.shape, bool) if invalid is None else ~invalid.reshape(strip.shape)
        values, counts = np.where(valid, strip, 0), valid.sum(0)
        means = values.sum(0) / np.maximum(counts, 1)
        low, high = (
            f(strip, 0, where=valid, initial=i) for f, i in ((np.min, np.inf), (np.max, -np.inf))
        )
        parts.append((counts, means, np.square(values - means).sum(0, where=valid), low, high))
    figures = []
    for counts, means, squares, low, high in np.transpose(parts, (2, 1, 0)):
        total = counts.sum()
        mean = counts @ means / max(total, 1)
        spread = math.sqrt((squares.sum() + counts @ (means - mean) ** 2) / max(total, 1))
        share = 100 * total / math.prod(picture.pixels.shape[:2])
        found = {"MINIMUM": low.min(), "MAXIMUM": high.max(), "MEAN": mean, "STDDEV": spread}
        figures.append(found | {"VALID_PERCENT": share} if total else {})
    return figures


def finite_numbers(words: list[str]) -> tuple[float, ...]:
    """Empty unless every word is one."""
    try:
        numbers = tuple(map(float, words))
    except ValueError:
        return ()
    return numbers if all(map(math.isfinite, numbers)) else ()


def _root(metadata: Metadata) -> Element:
    held = next((tag.value for tag in metadata.geo_tags if tag.code == GDAL_NOTES), b"")
    root = markup.parse(held)
    return Element("GDALMetadata") if root is None else root


def _items(root: Element) -> dict[tuple[str, int | None], Element]:
    return {_key(item): item for item in root}


def _key(item: Element) -> tuple[str, int | None]:
    return item.get("name", ""), _sample(item)


def _sample(item: Element) -> int | None:
    word = item.get("sample", "")
    return int(word) if word.isdecimal() else None


def _text(item: Element | None) -> str:
    return "" if item is None else unescape(item.text or "")


def _samples(picture: Picture) -> list[int]:
    """Where each band stands among the file's samples, of which alpha is one."""
    alpha = (picture.metadata.sample_roles or "").find("A")
    return [band + (0 <= alpha <= band) for band in range(picture.bands)]
