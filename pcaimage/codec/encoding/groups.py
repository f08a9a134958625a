"""Runs of frames that are coded as one picture, whose bands are all of theirs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pcaimage.codec.bitstream.header import MOST_GROUP_BANDS, Header
from pcaimage.codec.decoding.assembly import copy_pixels
from pcaimage.codec.encoding.defaults import settings_for
from pcaimage.codec.settings import Settings
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import release

# One page takes as long to decode as its whole group, so groups are kept small.
MOST_FRAMES, USUAL_VALUES = 128, 2**22
FEWEST_FRAMES, MOST_VALUES = 4, 2**25


@dataclass(frozen=True)
class Group:
    frames: list[Picture]
    settings: Settings

    @cached_property
    def picture(self) -> Picture:
        """With several frames, its alpha has a channel for each."""
        first = self.frames[0]
        if len(self.frames) == 1:
            return first
        size, channels = first.pixels.shape[:2], first.bands
        pixels = np.empty((*size, len(self.frames) * channels), first.pixels.dtype)
        for number, frame in enumerate(self.frames):
            own = pixels[..., number * channels : (number + 1) * channels]
            copy_pixels(own, np.atleast_3d(frame.pixels))
            release(frame.pixels)
        alphas = [frame.alpha for frame in self.frames if frame.alpha is not None]
        return Picture(pixels, np.dstack(alphas) if alphas else None, first.metadata)

    def header(self) -> Header:
        """Of the joined picture, with nothing yet said of how it is coded."""
        picture = self.picture
        return Header(
            picture.pixels.shape,
            picture.pixels.dtype.name,
            picture.alpha is not None,
            picture.metadata,
            depth=len(self.frames),
        )

    def page_headers(self, joined: Header) -> list[Header]:
        first, *others = self.frames
        leader = replace(joined, shape=first.pixels.shape, frames=len(self.frames), depth=1)
        member = Header(leader.shape, leader.dtype, leader.has_alpha, first.metadata, "member")
        member = replace(member, lossless=leader.lossless, promise=leader.promise)
        places = enumerate(others, 1)
        return [leader, *(replace(member, metadata=page.metadata, place=n) for n, page in places)]

    def holding(self, joined: Picture) -> "Group":
        """With its joined picture given, as one that lives in a file."""
        group = replace(self)
        vars(group)["picture"] = joined
        return group

    def asking(self, settings: Settings) -> "Group":
        return replace(self, settings=settings).holding(self.picture)

    def apart(self) -> list["Group"]:
        return [Group([frame], self.settings) for frame in self.frames]


def grouped(pages: Iterator[Picture], asked: Settings) -> Iterator[Group]:
    """Each page is in one group, most often by itself. k counts the components of one page."""
    held: Group | None = None
    for page in pages:
        settings = settings_for(page, asked)
        if held and (_kind(page), settings) != (_kind(held.frames[0]), held.settings):
            yield held
            held = None
        held = Group([*(held.frames if held else ()), page], settings)
        if asked.fixes_components or asked.method or len(held.frames) >= _length(page):
            yield held
            held = None
    if held:
        yield held


def _kind(page: Picture) -> tuple[object, ...]:
    """What the frames of a group share."""
    pixels, metadata = page.pixels, page.metadata
    return pixels.shape, pixels.dtype, page.alpha is None, page.nodata, metadata.bits, metadata.unit


def _length(page: Picture) -> int:
    stack, size = page.metadata.stack, page.pixels.size
    if page.pixels.dtype == bool or not (stack or page.metadata.duration is not None):
        return 1
    most = min(max(USUAL_VALUES // size, FEWEST_FRAMES), MOST_VALUES // size, MOST_FRAMES)
    most = max(min(most, MOST_GROUP_BANDS // page.bands), 1)
    return -(-stack.pages // -(-stack.pages // most)) if stack else most
