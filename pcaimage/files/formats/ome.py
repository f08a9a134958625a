"""OME-XML, rewritten to describe the planes that a TIFF holds and no others.

Readers trust it over the pages, and follow its file names: a copy would lead them to the input.
"""

import math
from collections.abc import Mapping
from itertools import product
from typing import NamedTuple
from xml.etree.ElementTree import Element, tostring

from pcaimage.files import markup
from pcaimage.files.catalogue import report_dropped
from pcaimage.files.markup import children, name_of
from pcaimage.picture.axes import Stack
from pcaimage.picture.metadata import Cut

Plane = tuple[int, ...]  # its index along C, Z and T
_AXES = "CZT"
_TYPES = {"bool": "bit", "float32": "float", "float64": "double"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32)
}


class Form(NamedTuple):
    height: int
    width: int
    samples: int
    dtype: str
    is_planar: bool


def is_ome(description: bytes) -> bool:
    return description.rstrip(b"\0 \r\n").endswith(b"OME>")


def own_part(xml: bytes, file_name: str, page_numbers: Mapping[int, int]) -> bytes | None:
    """Without the planes in other files. `page_numbers` gives the page for each directory."""
    root = markup.parse(xml)
    try:
        return _written(root) if root is not None and _keep(root, page_numbers, file_name) else None
    except (KeyError, ValueError, AttributeError):
        return None


def stack_in(xml: bytes, pages: int, has_bands: bool) -> Stack | None:
    """The axes, if the pages are the planes of one image in their order."""
    root = markup.parse(xml)
    images = [] if root is None else children(root, "Image")
    if len(images) != 1:
        return None
    (pixels,) = children(images[0], "Pixels")
    planes = _planes(pixels, {page: page for page in range(pages)}, set())
    if planes != dict(zip(_in_order(pixels, 0, pages), range(pages), strict=False)):
        return None
    sizes = _sizes(pixels)
    outer = [axis for axis in pixels.attrib["DimensionOrder"][:1:-1] if sizes[axis] > 1]
    counts = (*(sizes[axis] for axis in outer), 0, 0, *[0] * has_bands)
    stack = Stack("".join(outer) + "YX" + "S" * has_bands, counts)
    return stack if outer and stack.pages == pages else None


def describing(xml: bytes, forms: list[Form], cut: Cut, renamed: Stack | None) -> bytes | None:
    """For a file of pages with these forms. `renamed` gives the user's own axes."""
    root = markup.parse(xml)
    if root is None:
        return None
    if renamed:
        if not _rename(root, renamed):
            return None
    elif not _keep(root, {(cut.page or 0) + page: page for page in range(len(forms))}):
        return None
    if cut.left or cut.top or renamed or cut.page is not None:
        _drop_regions(root)
    for image in children(root, "Image"):
        (pixels,) = children(image, "Pixels")
        page = min(int(block.attrib["IFD"]) for block in children(pixels, "TiffData"))
        if forms[page].dtype not in _TYPES:
            return None
        _reshape(pixels, forms[page])
    return _written(root)


def _reshape(pixels: Element, form: Form) -> None:
    if pixels.get("Type") != _TYPES[form.dtype]:
        pixels.attrib.pop("SignificantBits", None)
    pixels.attrib |= {
        "Type": _TYPES[form.dtype],
        "BigEndian": "false",
        "Interleaved": str(form.samples > 1 and not form.is_planar).lower(),
        "SizeX": str(form.width),
        "SizeY": str(form.height),
        "SizeC": str(_sizes(pixels)["C"] * form.samples),
    }
    for channel in children(pixels, "Channel"):
        channel.set("SamplesPerPixel", str(form.samples))


def _written(root: Element) -> bytes:
    return b'<?xml version="1.0" encoding="UTF-8"?>' + tostring(root)


def _samples(pixels: Element) -> int:
    return next((int(c.get("SamplesPerPixel", 1)) for c in children(pixels, "Channel")), 1)


def _sizes(pixels: Element) -> dict[str, int]:
    """In planes: the samples of one pixel count as one channel."""
    sizes = {axis: int(pixels.attrib[f"Size{axis}"]) for axis in _AXES}
    return sizes | {"C": max(1, sizes["C"] // _samples(pixels))}


def _in_order(pixels: Element, start: int, count: int) -> list[Plane]:
    sizes, order = _sizes(pixels), pixels.attrib["DimensionOrder"][2:]
    steps = _steps(sizes, order)
    numbers = range(start, min(start + count, math.prod(sizes.values())))
    return [tuple(n // steps[axis] % sizes[axis] for axis in _AXES) for n in numbers]


def _steps(sizes: dict[str, int], order: str) -> dict[str, int]:
    return {axis: math.prod(map(sizes.__getitem__, order[:i])) for i, axis in enumerate(order)}


def _planes(pixels: Element, pages: Mapping[int, int], names: set[str]) -> dict[Plane, int]:
    """The page of each plane that is among `pages`, in a file that goes by one of `names`."""
    steps, found = _steps(_sizes(pixels), pixels.attrib["DimensionOrder"][2:]), {}
    directories = max(pages) + 1
    for block in children(pixels, "TiffData"):
        files = children(block, "UUID")
        if files and not {(files[0].text or "").strip(), files[0].get("FileName")} & names:
            continue
        start = sum(int(block.get(f"First{axis}", 0)) * steps[axis] for axis in _AXES)
        count = int(block.get("PlaneCount", block.get("NumPlanes", int("IFD" in block.attrib))))
        planes = _in_order(pixels, start, min(count or directories, directories))
        for directory, plane in enumerate(planes, int(block.get("IFD", 0))):
            if directory in pages:
                found[plane] = pages[directory]
    return found


def _keep(root: Element, pages: Mapping[int, int], file_name: str = "") -> bool:
    """Cut the description down to these pages, and say whether any of it is left."""
    named = {element.get("FileName", "") for element in root.iter() if name_of(element) == "UUID"}
    own = root.attrib.pop("UUID", None)
    # With no identifier of its own, a renamed file still holds all that names a single file.
    names = {own} if own else named if len(named) == 1 else {file_name}
    gone = set()
    for image in children(root, "Image"):
        (pixels,) = children(image, "Pixels")
        planes = _planes(pixels, pages, names) or _planes(pixels, pages, {file_name} - {""})
        if not planes:
            gone.add(image.get("ID"))
            root.remove(image)
        elif _shrink(pixels, planes):
            _drop_annotations(root, "modulo")  # which divides an axis by its old length
    for holder in root.iter():
        markup.remove(
            holder, lambda child: name_of(child) == "ImageRef" and child.get("ID") in gone
        )
    _drop_annotations(root, "PyramidResolution")
    return bool(children(root, "Image"))


def _shrink(pixels: Element, planes: dict[Plane, int]) -> bool:
    """Leave out the indices that no plane uses, and say whether there were any."""
    before, samples = _sizes(pixels), _samples(pixels)
    ranks = [
        {old: new for new, old in enumerate(sorted({*used}))} for used in zip(*planes, strict=True)
    ]
    channels = [c for i, c in enumerate(children(pixels, "Channel")) if i in ranks[0]]
    timings = []
    for element in children(pixels, "Plane"):
        if (plane := tuple(int(element.get(f"The{axis}", 0)) for axis in _AXES)) in planes:
            element.attrib |= _indices("The", plane, ranks)
            timings.append(element)
    tag = pixels.tag.removesuffix("Pixels") + "TiffData"
    blocks = [
        Element(tag, _indices("First", plane, ranks), IFD=str(page), PlaneCount="1")
        for plane, page in planes.items()
    ]
    others = [c for c in pixels if name_of(c) not in ("Channel", "TiffData", "Plane")]
    pixels[:] = [*channels, *blocks, *timings, *others]
    for axis, kept in zip(_AXES, ranks, strict=True):
        pixels.set(f"Size{axis}", str(len(kept) * (samples if axis == "C" else 1)))
    return _sizes(pixels) != before


def _indices(prefix: str, plane: Plane, ranks: list[dict[int, int]]) -> dict[str, str]:
    return {prefix + a: str(rank[i]) for a, i, rank in zip(_AXES, plane, ranks, strict=True)}


def _rename(root: Element, stack: Stack) -> bool:
    """Give the one image these axes, if OME has them."""
    images, outer = children(root, "Image"), stack.outer_axes
    if len(images) != 1 or not {*outer} <= {*_AXES}:
        return False
    (pixels,) = children(images[0], "Pixels")
    sizes = dict.fromkeys(_AXES, 1) | dict(zip(outer, stack.outer_shape, strict=True))
    stale = ("Plane",) if sizes["C"] == _sizes(pixels)["C"] else ("Plane", "Channel")
    if markup.remove(pixels, lambda child: name_of(child) in stale):
        report_dropped(["OME's notes on single planes and channels, whose axes were renamed"])
    if not children(pixels, "Channel"):
        tag, number = pixels.tag.removesuffix("Pixels") + "Channel", range(sizes["C"])
        pixels[:0] = [Element(tag, ID=f"Channel:0:{i}", SamplesPerPixel="1") for i in number]
    order = outer[::-1] + "".join(axis for axis in _AXES if axis not in outer)
    pixels.set("DimensionOrder", "XY" + order)
    for axis, size in sizes.items():
        pixels.set(f"Size{axis}", str(size * (_samples(pixels) if axis == "C" else 1)))
    places = product(*map(range, stack.outer_shape))
    planes = (tuple(p[outer.index(a)] if a in outer else 0 for a in _AXES) for p in places)
    _shrink(pixels, {plane: page for page, plane in enumerate(planes)})
    _drop_annotations(root, "modulo")
    return True


def _drop_regions(root: Element) -> None:
    if markup.remove(root, lambda child: name_of(child) == "ROI"):
        report_dropped(["OME's regions of interest, which do not hold for a part"])
        for image in children(root, "Image"):
            markup.remove(image, lambda child: name_of(child) == "ROIRef")


def _drop_annotations(root: Element, namespace: str) -> None:
    for group in children(root, "StructuredAnnotations"):
        gone = {note.get("ID") for note in group if namespace in note.get("Namespace", "")}
        for holder in root.iter() if gone else ():
            markup.remove(holder, lambda child: child.get("ID") in gone)  # noqa: B023
