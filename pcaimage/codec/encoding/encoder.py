"""From pages to a `.pcai` file that meets what was asked."""

import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pcaimage import limits
from pcaimage.codec.bitstream import container, few_colours
from pcaimage.codec.encoding import rate, visual
from pcaimage.codec.encoding.pages import PageEncoder, PageReport, Trial
from pcaimage.codec.encoding.source import Source
from pcaimage.codec.encoding.spool import spooled
from pcaimage.codec.settings import DEFAULT_QUALITY, Settings
from pcaimage.errors import PictureError, SettingError
from pcaimage.parallel import map_tiles
from pcaimage.pca.rules import count_for_share
from pcaimage.picture.intake import as_picture
from pcaimage.picture.model import Picture

__all__ = ["Encoded", "PageReport", "encode", "encode_sweep"]

PSNR_WINDOW = 0.145  # dB above the target
SIZE_WINDOW = 0.97
# With k alone, coding may lose this many dB against the exact rank-k picture, or come down to
# AMPLE_PSNR. Rounding to whole samples can take most of that, so LEAST_LOSS is always left.
RANK_LOSS, LEAST_LOSS, AMPLE_PSNR = 0.42, 0.03, 50.02
TOP_QUALITY_PSNR = 50.0
FEW_WRONG = 30  # samples
# A target is first sought at fast effort. At the same step, more effort gives these shares of it.
SIZE_OVER_FAST = {"default": 0.972, "best": 0.971}
ERROR_OVER_FAST = {"default": 0.949, "best": 0.942}


class Encoded(NamedTuple):
    data: bytes
    pages: list[PageReport]


def encode(pages: Iterable[Picture], settings: Settings) -> Encoded:
    """Pages are taken one at a time, and let go once they are coded."""
    checked = _checked(pages)
    if settings.size is not None:
        return _file(_fit_size(checked, settings, int(settings.size)))
    return _file([_encode_page(picture, settings) for picture in checked])


def encode_sweep(picture: Picture, settings: Settings, ks: Iterable[int]) -> Iterator[Encoded]:
    """What `encode` gives for each k, from one fit."""
    picture, each = as_picture(picture), [replace(settings, k=k, variance=None) for k in ks]
    if picture.pixels.dtype == bool or settings.size is not None:
        yield from (encode([picture], asked) for asked in each)
    elif each:
        source = Source(picture, max(each, key=lambda asked: asked.k or 0))
        jobs = ((_page_encoder(source, asked), asked) for asked in each)
        if len(source.tiling) == 1:  # the other threads would idle, so they take other values of k
            trials: Iterator[Trial] = map_tiles(lambda job: _meet(*job), list(jobs))
        else:
            trials = (_meet(*job) for job in jobs)
        yield from (_file([trial]) for trial in trials)


def _checked(pages: Iterable[Picture]) -> Iterator[Picture]:
    count = 0
    for count, page in enumerate(pages, 1):
        limits.check_pages(count)
        yield as_picture(page)
    if not count:
        raise PictureError("there are no pages to compress")


def _file(trials: list[Trial]) -> Encoded:
    data = container.file_bytes(
        [trial.data for trial in trials], max(trial.version for trial in trials)
    )
    return Encoded(data, [trial.report for trial in trials])


def _page_encoder(source: Source, settings: Settings) -> PageEncoder:
    k = settings.k
    if settings.variance is not None:
        k = count_for_share(source.fit.spectrum, settings.variance)
    elif k is not None and k > (rank := np.count_nonzero(source.fit.spectrum)):
        logging.getLogger("pcaimage").warning(
            f"k={k} is above the picture's rank: it has {rank} components, and all are stored"
        )
    return PageEncoder(source, settings, k)


def _encode_page(picture: Picture, settings: Settings) -> Trial:
    exact = _exactly(picture, settings)
    if exact and picture.pixels.dtype == bool:
        return exact
    trial = _meet(_page_encoder(Source(picture, settings), settings), settings)
    return exact if exact and len(exact.data) <= len(trial.data) else trial


def _exactly(picture: Picture, settings: Settings) -> Trial | None:
    """The page without loss, if it is 1-bit, or has few colours and no PCA was asked for."""
    is_free = not settings.fixes_components and settings.method is None
    coded = few_colours.encode_page(picture) if is_free or picture.pixels.dtype == bool else None
    if coded is None:
        return None
    header, tiles = coded
    report = PageReport(0, 1.0, "bands", lossless=True)
    return Trial(container.page_bytes(header, tiles), report, header.version, 0.0)


def _meet(encoder: PageEncoder, settings: Settings) -> Trial:
    if settings.psnr is not None:
        return _reach_psnr(encoder, settings.psnr)
    if settings.fixes_components and settings.quality is None:
        return _stay_near_rank_k(encoder)
    quality = settings.quality or DEFAULT_QUALITY
    promised = quality == 100 and encoder.k is None
    step = visual.step_for_quality(quality, encoder.tune, encoder.source.picture.bands)
    trial = encoder.encode(step, measure=promised)
    if promised and trial.error > _error_at(TOP_QUALITY_PSNR):
        return _reach_psnr(encoder, TOP_QUALITY_PSNR)
    return trial


def _error_at(decibels: float) -> float:
    return 10 ** (-decibels / 10)


def _stay_near_rank_k(encoder: PageEncoder) -> Trial:
    rounded = encoder.truncation_error()
    unrounded = rounded - 1 / 12 / encoder.peak_units**2
    allowed = unrounded * _error_at(-RANK_LOSS), rounded * _error_at(-LEAST_LOSS)
    return _within_error(encoder, max(*allowed, _error_at(AMPLE_PSNR)), rounded)


def _reach_psnr(encoder: PageEncoder, decibels: float) -> Trial:
    allowed = _error_at(decibels + 1e-6)
    least = 0 if encoder.k is None else encoder.truncation_error()
    if least > allowed:
        raise SettingError(
            f"k={encoder.k} reaches at most {_decibels_below(least)} dB, not {decibels:g}: "
            "raise k or leave it out"
        )
    trial = _within_error(encoder, allowed, least)
    if trial.error > allowed:
        most = _decibels_below(trial.error)
        raise SettingError(f"this data can be stored at {most} dB at most, not {decibels:g}")
    return trial


def _decibels_below(error: float) -> float:
    return math.floor(-100 * math.log10(error)) / 10


def _within_error(encoder: PageEncoder, allowed: float, floor: float) -> Trial:
    """The coarsest encoding whose error is allowed; no step gets the error below `floor`."""

    def attempt(coder: PageEncoder, step: float) -> tuple[float, Trial]:
        trial = coder.encode(step, measure=True)
        return max(trial.error - floor, 0), trial

    steps = rate.step_grid(*encoder.step_range)
    errors = rate.predict(encoder, steps).errors
    wanted = max(allowed * _error_at(PSNR_WINDOW) - floor, (allowed - floor) / 2), allowed - floor
    if encoder.source.units.are_samples and not floor:
        unit = encoder.peak_units**-2
        errors = unit * rate.after_rounding(errors / unit)
        one_wrong = unit / encoder.source.picture.pixels.size
        if allowed < FEW_WRONG * one_wrong:  # the error moves in jumps wider than the range
            wanted = max(allowed - one_wrong, 0), max(allowed, one_wrong / 2)
    if encoder.effort != "fast" and not floor and wanted[0]:  # else the range is wide
        quick, share = encoder.at_fast_effort(), ERROR_OVER_FAST[encoder.effort]
        errors = rate.rehearsed(lambda step: share * attempt(quick, step)[0], steps, errors, wanted)
    return rate.seek(partial(attempt, encoder), steps, errors, wanted).result


def _fit_size(pages: Iterator[Picture], settings: Settings, size: int) -> list[Trial]:
    """All pages share one step, and so are coded again at each trial."""
    pictures = spooled(pages)
    exact = [_exactly(picture, settings) for picture in pictures]
    if all(exact) and len(_file(whole := list(filter(None, exact))).data) <= size:
        return whole
    parts = [
        page
        if page and picture.pixels.dtype == bool
        else _page_encoder(Source(picture, settings), settings)
        for picture, page in zip(pictures, exact, strict=True)
    ]
    encoders = [part for part in parts if isinstance(part, PageEncoder)]

    if encoders:
        ranges = np.array([encoder.step_range for encoder in encoders])
        steps, wanted = rate.step_grid(ranges.min(), ranges.max())[::-1], (SIZE_WINDOW * size, size)
        fixed = sum(len(p.data) if isinstance(p, Trial) else p.fixed_bytes() for p in parts)
        sizes = fixed + np.sum([rate.predict(encoder, steps).sizes for encoder in encoders], axis=0)
        if settings.effort != "fast":
            quick = [p if isinstance(p, Trial) else p.at_fast_effort() for p in parts]
            share = SIZE_OVER_FAST[settings.effort]
            sizes = rate.rehearsed(lambda step: share * _at(quick, step)[0], steps, sizes, wanted)
        found, trials, _ = rate.seek(partial(_at, parts), steps, sizes, wanted)
    else:
        found, trials = _at(parts, 0)
    if found > size:
        raise SettingError(f"the smallest file possible has {found:,} bytes, more than {size:,}")
    return trials


def _at(parts: list[Trial | PageEncoder], step: float) -> tuple[float, list[Trial]]:
    """The file's size and its pages, with those that are not yet coded at this step."""
    trials = [part if isinstance(part, Trial) else part.encode(step, False) for part in parts]
    return len(_file(trials).data), trials
