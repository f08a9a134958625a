"""Salt and pepper: samples that were replaced, at random, by one low and one high value.

It goes without being asked for, so the proof is strict. Take the samples whose neighbours agree
with each other and lie far from such a value. Salt and pepper jumps to that value exactly, at one
rate all over the picture, and at both ends. Clipped noise, photon counts, stars and glints also
land just short of it, and dither, text and masks follow the picture.
"""

from typing import NamedTuple

import numpy as np

from pcaimage.denoising.defects.windows import (
    MOST_COLOURS,
    Tile,
    neighbours,
    ranked,
    rewritten,
    sample_windows,
)
from pcaimage.denoising.tiles import working_type
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import release

_FEWEST_HITS = 5
_FAR = 4  # times the range of the middle four neighbours
_FEWEST_VALUES = 16
_HITS_PER_NEAR_MISS = 4
_UNEVEN = 0.25  # the variance of the rate between blocks, over its square, beyond that of chance
_LOPSIDED = 12  # the largest ratio of the two rates
_CHANCE = 1e-5  # of leaving a struck sample because its company looks like content
_DENSEST = 0.48
_SEEN_IF_ALONE = 0.1  # the holes of letters are too small a part of a page to prove salt
_DENSE = 0.06  # above this rate, chance makes clusters as large as letters
_CROWD_SIDE = 7
_HALO = 16


class Strike(NamedTuple):
    value: float
    rate: float
    even: bool  # whether the rate is the same all over the picture
    seen_in: float  # the share of the picture in which a strike would stand out


def remove_impulses(picture: Picture, one_sided: bool = False) -> tuple[Picture, float]:
    """The picture without salt and pepper, and the share of its samples that were struck.

    `one_sided` also takes salt alone, or pepper alone.
    """
    strikes = _find_strikes(picture, one_sided)
    if not any(strikes):
        return picture, 0.0
    from pcaimage.denoising.defects.refill import refilled

    def work(tile: Tile) -> tuple[np.ndarray, int]:
        marked = np.zeros(tile.values.shape, bool)
        for band, own in enumerate(strikes):
            for strike in own:
                marked[..., band] |= _by_chance(tile.values[..., band] == strike.value, strike.rate)
        return refilled(tile.values, marked), 0

    share = sum(strike.rate for own in strikes for strike in own) / picture.bands
    return rewritten(picture, work, _HALO)[0], float(share)


def _find_strikes(picture: Picture, one_sided: bool) -> list[list[Strike]]:
    """What has struck each band."""
    blocks = np.stack([np.atleast_3d(picture.pixels[at]) for at in sample_windows(picture)])
    release(picture.pixels)
    if min(blocks.shape[1:3]) < 3:
        return []
    sample = Picture(blocks.reshape(-1, *blocks.shape[2:]), metadata=picture.metadata)
    planes = np.ascontiguousarray(np.moveaxis(blocks, 3, 0))
    valid = np.ones(planes.shape, bool)
    if (invalid := sample.invalid()) is not None:
        valid = ~np.moveaxis(invalid.reshape(blocks.shape), 3, 0)
    bands = [_Band(*pair) for pair in zip(planes, valid, strict=True)]
    proved = [band.proved(one_sided) for band in bands]
    # What strikes one colour strikes all. A cube's bands fail one by one, but need less proof.
    if picture.bands <= MOST_COLOURS:
        return [max(proved, key=len)] * picture.bands
    values = {strike.value for strikes in proved for strike in strikes}
    return [
        strikes or [s for value in sorted(values) if (s := band.strike(value))]
        for band, strikes in zip(bands, proved, strict=True)
    ]


class _Band:
    """One band of the sample, as (blocks, H, W)."""

    def __init__(self, blocks: np.ndarray, valid: np.ndarray) -> None:
        self._blocks, self._valid = blocks, valid
        self._held = blocks.ravel() if valid.all() else blocks[valid]
        self.ends = _ends(self._held) if self._held.size else ()
        self._around: list[np.ndarray] = []

    def proved(self, one_sided: bool) -> list[Strike]:
        if not self.ends:
            return []
        pepper, salt = self.ends
        on_white = np.count_nonzero(self._held == salt) > self._held.size / 2  # where salt hides
        if not (one_sided or on_white or all(map(self._is_scattered, self.ends))):
            return []
        strikes = []
        for value in self.ends:
            if (strike := self.strike(value)) and strike.even:
                strikes.append(strike)
            elif not (one_sided or (on_white and strikes)):
                return []
        rates = [strike.rate for strike in strikes]
        if len(strikes) < 2 or max(rates) > _LOPSIDED * min(rates):
            strikes = [strike for strike in strikes if strike.seen_in > _SEEN_IF_ALONE]
            if on_white and [strike.value for strike in strikes] == [pepper]:
                strikes = [strikes[0], strikes[0]._replace(value=salt)] * self._clumps(strikes[0])
            elif not one_sided:
                return []
        return [] if not strikes or self._is_coarse() else strikes

    def _clumps(self, strike: Strike) -> bool:
        """Whether hits touch as often as chance has it. A dithered tint keeps them apart."""
        hit = self._blocks == strike.value
        touching = np.sum([own[hit[:, 1:-1, 1:-1]] for own in neighbours(hit)], axis=0)
        by_chance = 8 * strike.rate * np.count_nonzero(touching == 0)
        return bool(np.count_nonzero(touching == 1) > by_chance / 2 > _FEWEST_HITS)

    def _is_coarse(self) -> bool:
        """Whether the band has too few values to fall short of an end, as masks and counts do.

        A drawing has as few, but its tones between the ends lie in flat areas.
        """
        if len(np.unique(self._held)) >= _FEWEST_VALUES:
            return False
        if self._blocks.dtype.kind != "f" and self.ends[1] - self.ends[0] < _FEWEST_VALUES:
            return True
        between = self._valid & ~np.isin(self._blocks, self.ends)
        pairs = between[:, 1:] & between[:, :-1]
        return (pairs & (self._blocks[:, 1:] == self._blocks[:, :-1])).sum() <= 0.9 * pairs.sum()

    def _is_scattered(self, value: float) -> bool:
        """A quick test, which nearly every picture without salt and pepper fails."""
        hit = self._blocks == value
        return int(np.count_nonzero(hit[:, 1:-1] > (hit[:, 2:] | hit[:, :-2]))) >= _FEWEST_HITS

    def strike(self, value: float) -> Strike | None:
        if not self._is_scattered(value):
            return None
        kind = working_type(self._blocks.dtype)
        if not self._around:
            known = np.where(self._valid, self._blocks, self._held[0])
            ranks = ranked(neighbours(known))
            # Halves, so that no difference overflows.
            self._around = [a.astype(kind) / 2 for a in (known[:, 1:-1, 1:-1], ranks[2], ranks[5])]
        centre, low, high = self._around
        distance = np.abs(low / 2 + high / 2 - value / 2)
        least = np.quantile(distance[:, ::4, ::4], 0.9) / 2  # noise gets there from nearer by
        clear = self._valid[:, 1:-1, 1:-1] & (distance / _FAR > high - low) & (distance > least)
        short = np.abs(centre - value / 2)
        hits = (clear & (short == 0)).sum(axis=(1, 2))
        near_misses = np.count_nonzero(clear & (short < distance / 4)) - hits.sum()
        if hits.sum() < max(_FEWEST_HITS, _HITS_PER_NEAR_MISS * near_misses):
            return None
        chances = clear.sum(axis=(1, 2))
        rate = hits.sum() / chances.sum()
        strike = Strike(value, rate, _is_even(hits, chances * rate), clear.mean())
        return strike if rate < _DENSEST else None


def _ends(values: np.ndarray) -> tuple[float, ...]:
    """The two values that may be pepper and salt."""
    if values.dtype.kind == "f":
        # Noise that was added later, and not clipped, lies beyond them; but it never repeats.
        distinct, counts = np.unique(values[:: -(-len(values) // 2**13) | 1], return_counts=True)
        repeated = distinct[counts >= _FEWEST_HITS]
        if len(repeated) == 2:
            return tuple(map(float, repeated))
    low, high = float(values.min()), float(values.max())
    return (low, high) if low < high else ()


def _is_even(hits: np.ndarray, expected: np.ndarray) -> bool:
    """Whether the blocks' counts scatter little more than chance makes them (Pearson's test)."""
    hits, expected = hits[expected > 0], expected[expected > 0]
    freedom = len(hits) - 1
    scatter = np.sum(np.square(hits - expected) / (expected + 0.5))
    return bool(scatter <= freedom + 3 * (2 * freedom) ** 0.5 + _UNEVEN * hits.sum())


def _by_chance(hit: np.ndarray, rate: float) -> np.ndarray:
    """The hits that are not in clusters too large for chance: ink, or a burnt-out sky."""
    from scipy import ndimage, special

    if rate > _DENSE:
        area = _CROWD_SIDE**2
        crowd = ndimage.uniform_filter(hit.astype(np.float32), _CROWD_SIDE) * area
        most = np.count_nonzero(special.bdtrc(np.arange(area), area, rate) > _CHANCE)
        return hit & (crowd < min(most + 1.5, area - 0.5))
    labels, _ = ndimage.label(hit, np.ones((3, 3)))
    # A cluster of n + 1 is about 6.5 * rate times as likely as one of n.
    largest = 1 + np.log(_CHANCE) / np.log(6.5 * rate)
    return hit & (np.bincount(labels.ravel()) <= largest)[labels]
