"""Takes a file's pages through the denoiser: each alone, or the frames of a stack together."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from pcaimage.denoising.noise import mosaics
from pcaimage.denoising.noise.found import Noise
from pcaimage.denoising.noise.gains import fine_detail, frame_levels
from pcaimage.denoising.noise.model import find_shared_noise
from pcaimage.denoising.noise.sampling import sample_blocks, sample_differences
from pcaimage.denoising.pictures import (
    Cleaned,
    denoise_picture,
    in_type,
    is_worth_removing,
    without_defects,
)
from pcaimage.denoising.settings import DenoiseSettings
from pcaimage.picture.axes import Stack
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import new_pixels, release

Load = Callable[[int], Picture]

_BLOCK = 128  # frames that go through together
_BLOCK_BANDS, _SHORTEST_BLOCK = 2048, 8  # cubes go in shorter blocks, so that a tile fits in memory
_FEWEST_IN_TIME = 4  # with fewer, a series of volumes is joined through its depth
_ALIKE = 0.5  # the most of two pages' shading that may differ, if they are to show one scene
_PAPER = 0.7  # a page whose typical pixel lies this high in its range is a document


class _Layout(NamedTuple):
    """Page numbers, and the channel of each: (before, along the joined axis, after)."""

    numbers: np.ndarray
    channels: np.ndarray


class _Frames(Sequence[Picture]):
    """Some of a file's pages, each loaded when it is asked for."""

    def __init__(self, load: Load, numbers: np.ndarray) -> None:
        self._load, self._numbers = load, numbers

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: Any) -> Any:
        return self._load(int(self._numbers[index]))


def denoise_pages(load: Load, count: int, settings: DenoiseSettings) -> Iterator[Cleaned]:
    """The result for each of `count` pages, in order."""
    alone = settings.separate or settings.page or settings.textbook
    layout = None if alone else _layout_of(load, count)
    if layout is None:
        yield from (denoise_picture(load(number), settings) for number in range(count))
        return

    @cache
    def noise_of(channel: int) -> Noise:
        frames = _frames_of(lambda n: without_defects(load(n), settings).picture, layout, channel)
        return find_shared_noise(frames, settings.sigma, settings.strength)

    longest = min(_BLOCK, max(_BLOCK_BANDS // load(0).bands, _SHORTEST_BLOCK))
    blocks = -(-layout.numbers.shape[1] // longest)
    for numbers, channels in zip(*layout, strict=True):
        noises = [noise_of(int(channel)) for channel in channels[0]]
        for block in np.array_split(numbers, blocks):
            yield from _denoise_block(load, block, noises, settings)


def page_noises(load: Load, count: int) -> Iterator[Noise | None]:
    """The noise of each page, or of each channel of a stack. 1-bit pages have none."""
    layout = _layout_of(load, count)
    if layout is None:
        groups = [_Frames(load, np.array([number])) for number in range(count)]
    else:
        groups = [_frames_of(load, layout, channel) for channel in np.unique(layout.channels)]
    for frames in groups:
        yield None if frames[0].pixels.dtype == bool else find_shared_noise(frames)


def _frames_of(load: Load, layout: _Layout, channel: int) -> _Frames:
    numbers, channels = (each.swapaxes(1, 2).ravel() for each in layout)
    return _Frames(load, numbers[channels == channel])


def _layout_of(load: Load, count: int) -> _Layout | None:
    """None unless the pages are frames or slices."""
    if count < 2:
        return None
    first = load(0)
    stack = first.metadata.stack or Stack("IYX", (count, 0, 0))
    is_drawn = first.pixels.dtype == bool or first.metadata.duration is not None
    if is_drawn or first.metadata.is_verbatim:
        return None
    if stack.pages != count or not (axis := _joined_axis(stack)):
        return None
    shape, place = stack.outer_shape, stack.outer_axes.index(axis)
    folded = math.prod(shape[:place]), shape[place], -1
    # Any axis but time and depth, such as a channel or a well, may have noise of its own.
    apart = [1 if a in "TZ" + axis else n for a, n in zip(stack.outer_axes, shape, strict=True)]
    channels = np.broadcast_to(np.arange(math.prod(apart)).reshape(apart), shape)
    layout = _Layout(np.arange(count).reshape(folded), channels.reshape(folded))
    frames = _Frames(load, layout.numbers[0, :, 0])
    return layout if axis in "TZ" or _show_one_scene(frames) else None


def _joined_axis(stack: Stack) -> str | None:
    lengths = dict(zip(stack.outer_axes, stack.outer_shape, strict=True))
    if lengths.get("T", 0) >= _FEWEST_IN_TIME:
        return "T"
    return next((axis for axis in "ZTIQ" if lengths.get(axis, 0) > 1), None)


def _show_one_scene(frames: Sequence[Picture]) -> bool:
    """For pages that do not say what they are: whether neighbours have the same shading."""
    first = frames[0]
    values = sample_blocks(first, most=256).blocks
    low, typical, high = np.quantile(values, [0.005, 0.5, 0.995], method="nearest") / 2
    if typical - low > _PAPER * (high - low):
        return False
    if first.metadata.stack is None and any(_form(page) != _form(first) for page in frames):
        return False
    pairs = sample_differences(frames)
    if pairs.light is None or min(pairs.blocks.shape[1:3]) < 16 or low == high:
        return False

    def shading(blocks: np.ndarray) -> float:
        """The variance between cells of 4 x 4 pixels, within a block and from block to block."""
        cells = (blocks / (high - low)).reshape(-1, 4, 4, 4, 4, blocks.shape[3]).mean(axis=(2, 4))
        return float(cells.var(axis=(1, 2)).mean())

    # Unrelated pages differ by as much as they share. So does noise, but only at the finest scale.
    differing, shared = shading(pairs.blocks), 2 * shading(pairs.light)
    fine = np.square(np.diff(pairs.blocks / (high - low), axis=1)).mean() / 2 / 16
    return differing - 2 * fine < _ALIKE * (shared - differing) and shared > 1.05 * differing


def _form(page: Picture) -> tuple[Any, ...]:
    """What pages must have in common to share a noise model."""
    notes = page.metadata
    return page.pixels.shape, page.pixels.dtype, page.nodata, notes.scaling, notes.is_verbatim


def _denoise_block(
    load: Load, numbers: np.ndarray, noises: list[Noise], settings: DenoiseSettings
) -> Iterator[Cleaned]:
    """Pages (frames, series), which follow each other in the file. Each series has a noise."""
    pairs = zip(numbers.T, noises, strict=True)
    series = [_denoise_series(_Frames(load, own), noise, settings) for own, noise in pairs]
    yield from chain.from_iterable(zip(*series, strict=True))


def _denoise_series(frames: _Frames, noise: Noise, settings: DenoiseSettings) -> Iterator[Cleaned]:
    results, details = [], []
    for number in range(len(frames)):
        page, defects = without_defects(frames[number], settings)
        page = in_type(page, settings.dtype)
        bands = mosaics.split(page) if noise.mosaic else page
        if not number:
            shape = len(frames), bands.bands, *bands.pixels.shape[:2]
            held = new_pixels(shape, page.pixels.dtype)
        held[number] = np.moveaxis(np.atleast_3d(bands.pixels), 2, 0)
        release(held)
        details.append(fine_detail(bands, noise))
        blank = np.broadcast_to(np.zeros((), held.dtype), page.pixels.shape)
        result = Cleaned.with_noise(replace(page, pixels=blank), noise)
        results.append(replace(result, defects=defects, frames=len(frames)))
    levels = frame_levels(details) if settings.sigma is None else np.ones(len(frames))
    if is_worth_removing(noise, settings, held.dtype):
        from pcaimage.denoising.non_local.frames import denoise_frames  # imports numba

        held = denoise_frames(held, page.metadata.nodata, noise, levels, settings.effort)
    for result, frame, level in zip(results, held, levels.tolist(), strict=True):
        pixels, shape = np.moveaxis(frame, 0, 2), result.picture.pixels.shape
        pixels = mosaics.woven(pixels, shape) if noise.mosaic else pixels.reshape(shape)
        picture = replace(result.picture, pixels=pixels)
        yield replace(result, picture=picture, sigma=result.sigma and result.sigma * level)
        release(held)
