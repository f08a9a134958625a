"""Codes one group of pages so that it meets what was asked."""

import logging
import math
from functools import partial

import numpy as np

from pcaimage.codec.encoding import bounds, rate, visual
from pcaimage.codec.encoding.exactness import exact_within
from pcaimage.codec.encoding.groups import Group
from pcaimage.codec.encoding.pages import PageEncoder
from pcaimage.codec.encoding.source import Source
from pcaimage.codec.encoding.trials import Trial
from pcaimage.codec.settings import DEFAULT_QUALITY, Settings
from pcaimage.errors import PictureError, SettingError
from pcaimage.pca.rules import count_for_share
from pcaimage.picture.model import Picture

PSNR_WINDOW = 0.145  # dB above the target
# With k alone, coding may lose this many dB against the exact rank-k picture. Rounding to whole
# samples can take most of that, so LEAST_LOSS is always left, and from ROUNDED_PSNR on the loss is
# counted from the rounded picture.
RANK_LOSS, LEAST_LOSS, PROMISED_LOSS = 0.42, 0.03, 0.49
ROUNDED_PSNR = 50.02
TOP_QUALITY_PSNR = 50.0
FEW_WRONG = 30  # samples
# A target is first sought at fast effort. At the same step, more effort gives this share of it.
ERROR_OVER_FAST = {"default": 0.949, "best": 0.942}


def encode_group(group: Group) -> Trial:
    trial, settings = _as_asked(group), group.settings
    is_settled = settings.fixes_components or settings.method or settings.is_bounded
    if is_settled or trial.headers[0].lossless:
        return trial
    return exact_within(group, len(trial)) or trial


def _as_asked(group: Group) -> Trial:
    settings = group.settings
    bound = _stored(settings.max_error or settings.rmse or 0, group.picture)
    if settings.is_bounded and not (settings.fixes_components or settings.method):
        return bounds.within_bound(group, bound, settings.promise())
    try:
        source = Source(group)
    except PictureError:  # values too far apart or too close for a PCA: corrections need none
        if not (settings.is_bounded or settings.rmse):
            raise
        return bounds.within_bound(group, bound, settings.promise())
    return meet(source, settings)


def meet(source: Source, settings: Settings) -> Trial:
    k = components_for(source, settings)
    promise = settings.promise(k)
    is_complete = (
        k is not None and not settings.has_target and k >= np.count_nonzero(source.fit.spectrum)
    )
    if settings.is_bounded or is_complete:
        bound = _stored(settings.max_error or 0, source.picture)
        return bounds.corrected(source, k, bound, promise)
    encoder = PageEncoder(source, k, promise)
    if settings.rmse is not None:
        return _reach_rmse(encoder, _stored(settings.rmse, source.picture))
    if settings.psnr is not None:
        return _reach_psnr(encoder, settings.psnr)
    if k is not None and settings.quality is None:
        return _stay_near_rank_k(encoder, k)
    quality = settings.quality or DEFAULT_QUALITY
    promised = quality == 100 and k is None and not source.is_stretched
    step = visual.step_for_quality(quality, encoder.tune, source.group.frames[0].bands)
    trial = encoder.encode(step, measure=promised)
    if promised and trial.error > _error_at(TOP_QUALITY_PSNR):
        return _reach_psnr(encoder, TOP_QUALITY_PSNR)
    return trial


def components_for(source: Source, settings: Settings) -> int | None:
    k = settings.k
    if settings.variance is not None:
        k = count_for_share(source.fit.spectrum, settings.variance)
    elif k is not None and k > (rank := np.count_nonzero(source.fit.spectrum)):
        logging.getLogger("pcaimage").warning(
            f"k={k} is above the picture's rank: it has {rank} components, and all are stored"
        )
    return k


def _stored(error: float, picture: Picture) -> float:
    """An error in the data's own units as one between stored samples."""
    if picture.metadata.scaling is None:
        return error
    # Scaled values are rounded to floats on their way out, which takes a little of the error.
    return max(error / picture.metadata.unit * 0.999 - 0.04 * (picture.pixels.dtype.kind != "f"), 0)


def _error_at(decibels: float) -> float:
    return 10 ** (-decibels / 10)


def _stay_near_rank_k(encoder: PageEncoder, k: int) -> Trial:
    def allowed_above(rounded: float) -> float:
        unrounded = rounded - 1 / 12 / encoder.peak_units**2
        strict = max(unrounded * _error_at(-RANK_LOSS), rounded * _error_at(-LEAST_LOSS))
        return min(max(strict, _error_at(ROUNDED_PSNR)), rounded * _error_at(-RANK_LOSS))

    # Staying above what one more component is allowed keeps a larger k from ever being worse.
    floor, next_floor = encoder.truncation_error(), encoder.truncation_error(k + 1)
    if floor:
        trial = _within_error(encoder, allowed_above(floor), floor, allowed_above(next_floor))
        if trial.error <= floor * _error_at(-PROMISED_LOSS):
            return trial
    return _corrected(encoder, 0)


def _reach_psnr(encoder: PageEncoder, decibels: float) -> Trial:
    allowed = _error_at(decibels + 1e-6)
    least = 0 if encoder.k is None else encoder.truncation_error()
    if least > allowed:
        most = math.floor(-100 * math.log10(least)) / 10
        raise SettingError(
            f"k={encoder.k} reaches at most {most} dB, not {decibels:g}: raise k or leave it out"
        )
    trial = _within_error(encoder, allowed, least)
    if trial.error <= allowed:
        return trial
    return _corrected(encoder, math.sqrt(allowed) * encoder.source.frame_peaks.min())


def _reach_rmse(encoder: PageEncoder, rmse: float) -> Trial:
    allowed = min(rmse / encoder.source.peak, 1e100) ** 2 * (1 - 1e-7)
    least = 0 if encoder.k is None else encoder.truncation_error()
    if least < allowed and (trial := _within_error(encoder, allowed, least)).error <= allowed:
        return trial
    return _corrected(encoder, rmse * (1 - 1e-7))


def _corrected(encoder: PageEncoder, bound: float) -> Trial:
    """For what the components cannot reach: if no error is larger, neither is their mean."""
    source, promise = encoder.source, encoder.promise
    if encoder.k is None and not source.group.settings.method:
        return bounds.within_bound(source.group, bound, promise)
    return bounds.corrected(source, encoder.k, bound, promise)


def _within_error(encoder: PageEncoder, allowed: float, floor: float, least: float = 0) -> Trial:
    """The coarsest encoding whose error is allowed; no step gets the error below `floor`."""

    def attempt(coder: PageEncoder, step: float) -> tuple[float, Trial]:
        trial = coder.encode(step, measure=True)
        return max(trial.error - floor, 0), trial

    steps = rate.step_grid(*encoder.step_range)
    errors = rate.predict(encoder, steps).errors
    low = max(allowed * _error_at(PSNR_WINDOW), (allowed + floor) / 2, least * (least < allowed))
    wanted = low - floor, allowed - floor
    if encoder.source.is_whole and not floor:
        unit = encoder.peak_units**-2
        errors = unit * rate.after_rounding(errors / unit)
        one_wrong = unit / encoder.source.group.frames[0].pixels.size
        if allowed < FEW_WRONG * one_wrong:  # the error moves in jumps wider than the range
            wanted = max(allowed - one_wrong, 0), max(allowed, one_wrong / 2)
    if encoder.effort != "fast" and not floor and wanted[0]:  # else the range is wide
        quick, share = encoder.at_fast_effort(), ERROR_OVER_FAST[encoder.effort]
        errors = rate.rehearsed(lambda step: share * attempt(quick, step)[0], steps, errors, wanted)
    return rate.seek(partial(attempt, encoder), steps, errors, wanted).result
