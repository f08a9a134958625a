"""ImageJ's description of a stack, and its private tags: LUTs, labels, ranges and regions."""

import json
import re
from contextlib import suppress
from typing import Any

import numpy as np
import tifffile

from pcaimage.files.catalogue import report_dropped
from pcaimage.picture.axes import Stack
from pcaimage.picture.metadata import IMAGEJ_VALUES, Cut
from pcaimage.picture.model import Picture

DESCRIPTION, TAGS = "ImageJ", "ImageJ tags"  # names of headers
TAG_CODES = (50838, 50839)
_AXES = {"C": "channels", "Z": "slices", "T": "frames"}
_BINARY = ("LUTs", "Plot", "ROI", "Overlays")
_PLAIN = ("Info", "Labels", "Ranges", "Properties")
_CALIBRATION = rb"(?m)^(?:cf|c\d+|vunit|zeroclip)=.*\n?"  # a function, such as signed 16-bit's
_SMOOTH_STEP = 8 * 256  # the mean step of a LUT is far below this, and that of a palette above


def is_imagej(description: bytes) -> bool:
    return description.startswith(b"ImageJ=")


def is_smooth(table: np.ndarray) -> bool:
    """Whether a palette is a LUT, which only tints samples that are amounts."""
    return bool(np.abs(np.diff(table.astype(int))).mean() < _SMOOTH_STEP)


def headers_of(page: tifffile.TiffPage, description: bytes) -> dict[str, bytes]:
    headers = {DESCRIPTION: description.rstrip(b"\0")}
    if lines := re.findall(_CALIBRATION, headers[DESCRIPTION]):
        headers[IMAGEJ_VALUES] = b"".join([*description.splitlines(True)[:1], *lines])
    held = page.tags.valueof(TAG_CODES[1])
    if isinstance(held, dict):
        notes = {name: held[name] for name in _PLAIN if name in held}
        for name in _BINARY:
            if name in held:
                notes[name] = [bytes(part).hex() for part in _listed(held[name])]
        headers[TAGS] = json.dumps(notes).encode()
    return headers


def holds(stack: Stack) -> bool:
    """Whether ImageJ can name these axes: it has one order for them."""
    outer = stack.outer_axes
    is_ordered = outer in ("I", "".join(axis for axis in "TZC" if axis in outer))
    return is_ordered and stack.axes.startswith(outer)


def stack_in(description: bytes, pages: Stack) -> Stack:
    """The axes that the description gives these pages, if it counts as many."""
    notes = _parsed(description)
    sizes = {axis: notes.get(_AXES[axis], "") for axis in "TZC"}
    counts = {axis: int(size) for axis, size in sizes.items() if size.isdecimal()}
    inner = pages.page_axes
    stack = Stack("".join(counts) + inner, (*counts.values(), *[0] * len(inner)))
    return stack if stack.pages == pages.pages > 1 else pages


def describing(old: bytes, first: Picture, stack: Stack) -> bytes:
    """The description, with the counts and the origin of what is written."""
    notes, cut = _parsed(old), first.metadata.cut or Cut()
    for name in ("images", *_AXES.values()):
        notes.pop(name, None)
    sizes = dict(zip(stack.outer_axes, stack.outer_shape, strict=True)) if holds(stack) else {}
    counts = {"images": stack.pages} | {_AXES[a]: n for a, n in sizes.items() if a in _AXES}
    if first.bands > 1 and (first.colour != "rgb" or first.metadata.is_planar):
        counts["channels"] = sizes.get("C", 1) * first.bands
    for name in ("hyperstack",) * (len(counts) == 1) + ("mode",) * ("channels" not in counts):
        notes.pop(name, None)
    for name, shift in (("xorigin", cut.left), ("yorigin", cut.top)):
        if shift and ("unit" in notes or name in notes):
            with suppress(ValueError):
                notes[name] = repr(float(notes.get(name, 0)) - shift)
    lines = {"ImageJ": notes.pop("ImageJ", "")} | counts | notes
    return "".join(f"{name}={value}\n" for name, value in lines.items()).encode("latin-1")


def tags(held: bytes, old: bytes, first: Picture, stack: Stack) -> list[Any]:
    """The private tags, with only the labels and LUTs of the pages that are written."""
    notes, cut = json.loads(held), first.metadata.cut or Cut()
    channels = int(_parsed(old).get("channels", 1))
    notes |= {name: [*map(bytes.fromhex, notes[name])] for name in _BINARY if name in notes}
    if "LUTs" in notes:
        notes["LUTs"] = [np.frombuffer(table, np.uint8) for table in notes["LUTs"]]
    stale = ["ROI", "Overlays"] if cut.left or cut.top or cut.page is not None else []
    if cut.page is not None:
        channel = cut.page % channels
        for name, start, length in (
            ("Labels", cut.page, 1),
            ("LUTs", channel, 1),
            ("Ranges", 2 * channel, 2),
        ):
            notes[name] = _listed(notes.get(name, []))[start : start + length]
    elif dict(zip(*stack, strict=True)).get("C", 1) != channels and first.bands == 1:
        stale += ["LUTs", "Ranges"]
    report_dropped(f"ImageJ's {name}" for name in stale if notes.pop(name, None))
    kept = {name: value for name, value in notes.items() if value}
    return [tag[:4] for tag in tifffile.imagej_metadata_tag(kept, "<")]


def _parsed(description: bytes) -> dict[str, Any]:
    lines = description.rstrip(b"\0").decode("latin-1").split("\n")
    return dict(line.split("=", 1) for line in lines if "=" in line)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
