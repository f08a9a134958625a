"""Fits a whole file into a size. All its pages share one step, and are coded at each trial."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from pcaimage.codec.encoding import rate
from pcaimage.codec.encoding.exactness import fewest_exact_bytes
from pcaimage.codec.encoding.groups import Group, grouped
from pcaimage.codec.encoding.pages import PageEncoder
from pcaimage.codec.encoding.predicted import exactly
from pcaimage.codec.encoding.source import Source
from pcaimage.codec.encoding.spool import spooled
from pcaimage.codec.encoding.targets import components_for
from pcaimage.codec.encoding.trials import Trial, as_file
from pcaimage.codec.settings import Settings
from pcaimage.errors import SettingError
from pcaimage.picture.model import Picture

SIZE_WINDOW = 0.97
# The size is first sought at fast effort. At the same step, more effort gives this share of it.
SIZE_OVER_FAST = {"default": 0.972, "best": 0.971}


def fit_size(pages: Iterator[Picture], settings: Settings, size: int) -> list[Trial]:
    pictures = spooled(pages)
    groups = [*grouped(iter(pictures), settings)]
    if len(groups) < len(pictures):
        joined = spooled(Group(group.frames, settings).picture for group in groups)
        groups = [group.holding(picture) for group, picture in zip(groups, joined, strict=True)]
    is_free = not settings.fixes_components and settings.method is None
    if is_free and size >= sum(map(fewest_exact_bytes, groups)):
        whole = [*map(exactly, groups)]
        if len(as_file(whole).data) <= size:
            return whole
    ways = [groups]
    if len(groups) < len(pictures):
        ways.append([page for group in groups for page in group.apart()])
    tried = (_fit(way, settings, size) for way in ways)
    found, trials, _ = min(tried, key=lambda one: (max(one.figure, size), one.step))
    if found > size:
        raise SettingError(f"the smallest file possible has {found:,} bytes, more than {size:,}")
    return trials


def _fit(groups: list[Group], settings: Settings, size: int) -> rate.Found[list[Trial]]:
    parts = [exactly(group) if group.settings.lossless else _encoder(group) for group in groups]
    encoders = [part for part in parts if isinstance(part, PageEncoder)]
    if not encoders:
        return rate.Found(*_at(parts, 0), 0)
    ranges = np.array([encoder.step_range for encoder in encoders])
    steps, wanted = rate.step_grid(ranges.min(), ranges.max())[::-1], (SIZE_WINDOW * size, size)
    fixed = sum(len(part) if isinstance(part, Trial) else part.fixed_bytes() for part in parts)
    sizes = fixed + np.sum([rate.predict(encoder, steps).sizes for encoder in encoders], axis=0)
    if settings.effort != "fast":
        quick = [part if isinstance(part, Trial) else part.at_fast_effort() for part in parts]
        share = SIZE_OVER_FAST[settings.effort]
        sizes = rate.rehearsed(lambda step: share * _at(quick, step)[0], steps, sizes, wanted)
    return rate.seek(partial(_at, parts), steps, sizes, wanted)


def _encoder(group: Group) -> PageEncoder:
    source = Source(group)
    return PageEncoder(source, components_for(source, group.settings), group.settings.promise())


def _at(parts: list[Trial | PageEncoder], step: float) -> tuple[float, list[Trial]]:
    """The file's size and its pages, with those that are not yet coded at this step."""
    trials = [part if isinstance(part, Trial) else part.encode(step, False) for part in parts]
    return len(as_file(trials).data), trials
