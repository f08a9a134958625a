"""Measures each result against its original, and ranks them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from PIL import Image

from pcaimage import files, limits, metrics, parallel
from pcaimage.errors import PcaImageError, PictureError
from pcaimage.picture.calibration import in_own_units
from pcaimage.picture.model import Picture
from pcaimage.reports import pages
from pcaimage.reports.display import Box, Display
from pcaimage.reports.folders import alignment
from pcaimage.reports.folders.damage import damage_between, off_white
from pcaimage.reports.folders.pairs import Pair
from pcaimage.reports.folders.trials import Trial

_JUDGED_PIXELS = 2_500_000
_IN_PLACE = 0.95  # a likeness below this may mean that the result was turned or shifted
_BETTER_FIT = 0.02  # resampling alone changes the likeness by less
_CLOSER_LOOKS = 20  # the worst files get larger pictures than the rest
_CLOSER_PIXELS = 640_000
_OTHERS_PIXELS = 20_000_000  # in true pixels, for one side of all the other files
_LEAST_PIXELS = 128**2


@dataclass(frozen=True)
class Shown:
    """Before and after, as the addresses of images."""

    whole: Box
    detail: Box  # where most was lost or added
    reduction: int
    wholes: list[str]
    details: list[str] | None


@dataclass(frozen=True)
class Checked:
    """A file, by its worst page."""

    pair: Pair
    figures: dict[str, Any] = field(default_factory=dict)
    problem: str | None = None
    shown: Shown | None = None

    def badness(self, by_ssim: bool) -> float:
        if self.problem:
            return math.inf
        if by_ssim:
            return 1 - (self.figures["ssim"] or 0)
        dirt = self.figures["not_white"] if self.figures["is_page"] else 0
        return self.figures["detail_lost"] + self.figures["detail_added"] + dirt


@dataclass(frozen=True)
class Checker:
    trial: Trial | None
    by_ssim: bool  # compressed files should not change at all, where cleaned ones should
    axes: str | None
    data_range: float | None

    def ranked(self, pairs: list[Pair], keeps_views: bool) -> list[Checked]:
        """Worst first. A file that cannot be checked is worse than any."""
        allowed = limits.current()._asdict()

        def check_all(chosen: list[Pair], pixels: int) -> list[Checked]:
            def check(pair: Pair) -> Checked:
                with limits.allowing(**allowed):  # a thread starts with the default limits
                    return self._checked(pair, pixels)

            return list(parallel.map_tiles(check, chosen))

        share = min(max(_OTHERS_PIXELS // len(pairs), _LEAST_PIXELS), _CLOSER_PIXELS)
        found = check_all(pairs, share * keeps_views)
        # Where most results are whitened pages, one that is not has failed.
        are_pages = 2 * sum(each.figures.get("is_page", False) for each in found) > len(found)

        def judged(each: Checked) -> Checked:
            return replace(each, figures=each.figures | {"is_page": True}) if are_pages else each

        found = sorted(map(judged, found), key=lambda each: -each.badness(self.by_ssim))
        if keeps_views and share < _CLOSER_PIXELS:
            worst = [index for index, each in enumerate(found) if each.shown][:_CLOSER_LOOKS]
            again = check_all([found[index].pair for index in worst], _CLOSER_PIXELS)
            for index, closer in zip(worst, again, strict=True):
                found[index] = judged(closer)
        return found

    def _checked(self, pair: Pair, pixels: int) -> Checked:
        if not pair.result and not self.trial:
            return Checked(pair, problem="it has no result")
        worst, show, sizes = None, None, []
        try:
            for number, (before, after, size) in enumerate(self._pages(pair), 1):
                figures, viewer = _compared(before, after, self.data_range)
                page = Checked(pair, {"page": number} | figures)
                sizes.append(size)
                if not worst or page.badness(self.by_ssim) > worst.badness(self.by_ssim):
                    worst, show = page, viewer
            assert worst and show
            totals = {
                "pages": len(sizes),
                "input_bytes": files.stored_bytes(pair.original),
                "bytes": files.stored_bytes(pair.result)
                if pair.result
                else sum(filter(None, sizes)) or None,
            }
            return replace(
                worst, figures=worst.figures | totals, shown=show(pixels) if pixels else None
            )
        except (PcaImageError, OSError, MemoryError) as error:
            return Checked(pair, problem=str(error) or "out of memory")

    def _pages(self, pair: Pair) -> Iterator[tuple[Picture, Picture, int | None]]:
        originals = files.read_pages(pair.original, axes=self.axes)
        if self.trial:
            yield from ((page, *self.trial(page)) for page in originals)
            return
        assert pair.result
        results = self._results(pair)
        for page in originals:
            if (result := next(results, None)) is None:
                raise PictureError("the result has fewer pages")
            yield page, result, None
        if next(results, None):
            raise PictureError("the result has more pages")

    def _results(self, pair: Pair) -> Iterator[Picture]:
        assert pair.result
        try:
            yield from files.read_pages(pair.result, axes=self.axes)
        except PcaImageError as error:
            raise PictureError(f"{pair.result.name}: {error}") from error


def _compared(
    before: Picture, after: Picture, data_range: float | None
) -> tuple[dict[str, Any], Callable[[int], Shown]]:
    """A page's figures, and a function that shows it in so many pixels."""
    before, after = in_own_units(before), in_own_units(after)
    types = before.pixels.dtype, after.pixels.dtype
    shares_units = before.bands == after.bands and (
        types[0] == types[1] or (types[1].kind == "f" and types[0].kind != "b")
    )
    own = Display(before)
    displays = own, own.like(after) if shares_units else Display(after)
    images = [
        display.render(picture.pixels, Box.around(picture))
        for display, picture in zip(displays, (before, after), strict=True)
    ]
    figures: dict[str, Any] = dict.fromkeys(("psnr", "ssim", "turned"))
    factor = Box.around(before).reduction(_JUDGED_PIXELS)
    is_same_size = images[0].size == images[1].size
    in_place = (
        alignment.likeness(*(image.reduce(factor) for image in images)) if is_same_size else -1
    )
    if in_place < _IN_PLACE and (not is_same_size or images[0] != images[1]):
        laid = alignment.overlay(*images)
        if (
            laid
            and alignment.likeness(laid.before.reduce(factor), laid.after.reduce(factor))
            > in_place + _BETTER_FIT
        ):
            images, figures["turned"] = [laid.before, laid.after], round(laid.degrees, 2) + 0.0
        elif not is_same_size:
            sizes = (" \N{MULTIPLICATION SIGN} ".join(map(str, image.size)) for image in images)
            raise PictureError(
                "the original is {}, and its result of {} matches no part of it".format(*sizes)
            )
    if shares_units and figures["turned"] is None:
        pair = (
            before.pixels,
            after.pixels.reshape(before.pixels.shape),
            metrics.peak_of(before, data_range),
            before.invalid,
        )
        figures |= {"psnr": metrics.psnr(*pair), "ssim": metrics.ssim(*pair)}
    reduced = [image.reduce(factor) for image in images]
    damage = damage_between(*reduced)
    was_dirty, dirty = (float(off_white(image).mean()) for image in reduced)
    figures |= {"not_white": dirty, "is_page": dirty < was_dirty / 2}

    def show(pixels: int) -> Shown:
        whole = Box(0, 0, *images[0].size)
        if whole.area <= pixels:
            return Shown(whole, whole, 1, [*map(pages.exact_address, images)], None)
        side = int(np.sqrt(pixels))
        x, y = damage.worst_place(max(side // factor, 1))
        detail = Box(x * factor, y * factor, 1, 1).grown(side, whole)
        reduction = whole.reduction(min(4 * pixels, _CLOSER_PIXELS, whole.area - 1))
        return Shown(
            whole,
            detail,
            reduction,
            [pages.preview_address(image.reduce(reduction)) for image in images],
            [pages.exact_address(_cropped(image, detail)) for image in images],
        )

    return {"detail_lost": damage.lost, "detail_added": damage.added} | figures, show


def _cropped(image: Image.Image, box: Box) -> Image.Image:
    return image.crop((box.x, box.y, box.x + box.width, box.y + box.height))
