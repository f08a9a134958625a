"""Which values of k a sweep tries, and which of them it keeps pictures of."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from pcaimage import metrics
from pcaimage.codec.settings import Settings
from pcaimage.errors import PictureError, SettingError
from pcaimage.pca.layouts import Layout
from pcaimage.picture.model import Picture
from pcaimage.reports.analysis import advice, subjects
from pcaimage.reports.analysis.advice import Advice
from pcaimage.reports.commands import Commands
from pcaimage.reports.comparison.results import layout_name
from pcaimage.reports.display import Box
from pcaimage.reports.text import evenly

Plan = dict[Layout, list[int]]

# Of the k that is enough: close steps where the picture turns from soft to good, wide ones outside.
_SHARES_OF_ENOUGH = (0.04, 0.12, 0.25, 0.4, 0.55, 0.7, 0.85, 1, 1.3)
_ROUND_KS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300, 500)
_FEW = 8  # where there are no more components than this, all are tried


@dataclass(frozen=True)
class Request:
    layouts: list[Layout]
    ks: list[int] | None
    settings: Settings
    commands: Commands
    crop: Box | None = None
    keeps_views: bool = True
    input_bytes: int | None = None  # of a file with several pages, an even share
    pages: int = 1

    def plan(self, picture: Picture, usual: list[int]) -> Plan:
        """Layouts share their k, so that any two can be compared. Each takes those that it can."""
        plan = {}
        for layout in self.layouts:
            if not self.ks:
                plan[layout] = [k for k in usual if k <= most_components(picture, layout)] or [1]
                continue
            length = layout.sample_length(picture.pixels.shape)
            plan[layout] = sorted(k for k in self.ks if k <= length)
            if max(self.ks) > length:
                cause = f"k can be at most {length} for {layout_name(layout)}, not {max(self.ks)}"
                if len(self.layouts) == 1 or not plan[layout]:
                    raise SettingError(cause)
                logging.getLogger("pcaimage").info("left out some: %s", cause)
        return plan


def enough_for(picture: Picture, layout: Layout, data_range: float | None) -> Advice:
    """The k that `analyze` recommends, but for bad bands: a file must hold those too."""
    whole = replace(picture, metadata=replace(picture.metadata, bad_bands=()))
    cut = subjects.cut_picture(whole, layout)
    try:
        analysis = subjects.analyze_picture(cut, None, standardize=False)
    except PictureError:  # it is blank, tiny or full of gaps, which the codec takes all the same
        return Advice(most_components(picture, layout), "which keeps every component")
    return advice.for_picture(analysis, cut, metrics.peak_of(picture, data_range))


def around_enough(picture: Picture, enough: dict[Layout, Advice]) -> list[int]:
    """The default k of a compression sweep."""
    most = max(most_components(picture, layout) for layout in enough)
    turns = [advised.k for advised in enough.values()]
    if most <= _FEW:
        return list(range(1, most + 1))
    if len(turns) > 1:
        return sorted({*turns, *(k for k in _ROUND_KS if k <= 1.5 * max(turns))})
    return sorted({min(max(round(share * turns[0]), 1), most) for share in _SHARES_OF_ENOUGH} | {1})


def spread(picture: Picture, layouts: list[Layout]) -> list[int]:
    """The first k of a denoising sweep."""
    most = max(most_components(picture, layout) for layout in layouts)
    return sorted({round(k) for k in np.geomspace(1, most // 2 if most > 32 else most, 14)})


def around_best(best: int, tried: list[int], most: int) -> list[int]:
    """Untried k between the best one's neighbours."""
    index = tried.index(best)
    above = tried[index + 1] if index + 1 < len(tried) else min(2 * best, most) + 1
    between = range(tried[max(index - 1, 0)], above)
    return evenly([k for k in between if k not in tried], 6)


def by_ratio(ks: list[int], most: int, including: int | None = None) -> list[int]:
    """So many of the k, spaced by ratio: 1 and 5 differ more than 41 and 45."""
    left, chosen = list(ks), []
    for aim in np.geomspace(ks[0], ks[-1], min(most, len(ks))):
        chosen.append(left.pop(int(np.abs(np.log(left / aim)).argmin())))
    if chosen and including in left:
        chosen[int(np.abs(np.log(np.divide(chosen, including))).argmin())] = including
    return sorted(chosen)


def most_components(picture: Picture, layout: Layout) -> int:
    rows, cols = layout.grid(picture.pixels.shape)
    return max(1, min(layout.sample_length(picture.pixels.shape), rows * cols - 1))
