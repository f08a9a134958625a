"""The passes and networks that each effort runs.

The numbers come from a search that traded PSNR against time. Many cheap passes, with references
that barely overlap, beat a few thorough ones. Runs that differ in patch size err differently, and
so gain most by being averaged.
"""

from typing import NamedTuple

from pcaimage.denoising.non_local.passes import Pass

Passes = tuple[Pass, ...]


class Run(NamedTuple):
    scales: tuple[Passes, ...]  # at full size, half size and so on
    network: str | None = None  # the weights that polish the result
    polish: float = 1.0  # the share of the network's correction that is made
    trust: float = 1.0  # in the smaller sizes


class Plan(NamedTuple):
    runs: tuple[Run, ...]  # which are averaged
    guided: tuple[Run, ...] = ()  # further runs at full size, guided by that average, join it


# Patch, stride, members, window rows and columns, ridge, sharpenings, share handed on.
_QUICK = (
    Pass(12, 12, 12, 48, 16, 0.96, 1, matched_planes=1),
    Pass(6, 6, 24, 64, 32, 1.56, 1, 0.4, matched_planes=1),
    Pass(6, 6, 24, 24, 16, 1.95, 1, 0.3),
    Pass(8, 8, 32, 8, 16, 1.95, 1),
)
_CAREFUL = (
    Pass(12, 8, 24, 48, 32, 0.96, 0),
    Pass(6, 6, 32, 64, 48, 1.25, 0, 0.6),
    Pass(6, 6, 32, 32, 32, 1.25, 1, 0.45, first_only=True),
    Pass(6, 6, 32, 16, 16, 1.25, 1, 0.25),
    Pass(6, 5, 32, 32, 48, 1.0, 1, 0.15, first_only=True),
    Pass(8, 7, 48, 16, 32, 1.95, 1),
)
_CAREFUL_SMALL = (
    _CAREFUL[0]._replace(patch=8, stride=6),
    *(step._replace(patch=step.patch - 2, stride=step.stride - 2) for step in _CAREFUL[1:]),
)
_LARGE, _SMALL = (Run((each, _QUICK), "white", trust=0.6) for each in (_CAREFUL, _CAREFUL_SMALL))
_GUIDED_3, _GUIDED_4, _GUIDED_5, _GUIDED_6 = (
    Run((passes,), "guided")
    for passes in (
        (Pass(3, 3, 48, 64, 64, 1.0, 0, 0.4), Pass(4, 4, 64, 64, 64, 1.25)),
        (Pass(4, 4, 64, 64, 64, 1.0, 0, 0.4), Pass(5, 5, 64, 64, 64, 1.25)),
        (Pass(5, 5, 48, 64, 64, 1.25, 0, 0.4), Pass(6, 6, 64, 64, 64, 1.5)),
        (Pass(6, 6, 48, 64, 64, 1.2, 0, 0.4), Pass(7, 7, 48, 64, 64, 1.5)),
    )
)
WHITE = {
    "fast": Plan((Run((_QUICK,)),)),
    "default": Plan((Run((_QUICK,), "white"),)),
    "best": Plan((_LARGE, _SMALL, _LARGE), (_GUIDED_4, _GUIDED_5, _GUIDED_6)),
}
# One pass of a network serves all three planes of a photo, which leaves time for more runs.
WHITE_COLOUR = WHITE | {
    "best": Plan(
        (_LARGE, _SMALL, _LARGE, _SMALL, _LARGE),
        (_GUIDED_3, _GUIDED_4, _GUIDED_5, _GUIDED_3, _GUIDED_4),
    )
}

# Correlated noise survives in nearby patches, so these search further, and never sharpen.
_WIDE = (
    Pass(12, 12, 12, 24, 32, 1.0, 0, matched_planes=1),
    Pass(6, 6, 24, 64, 48, 2.9, 0, 0.32, matched_planes=1),
    Pass(6, 6, 16, 32, 48, 1.9, 0, 0.24, guide_mean=0.5),
    Pass(8, 8, 32, 24, 64, 2.35, 0),
)
# A camera's photo does as well with smaller patches and groups, in two thirds of the time.
_FINE = (
    Pass(14, 14, 16, 32, 16, 1.5, matched_planes=1),
    Pass(4, 4, 20, 48, 16, 1.6, 0, 0.48, first_only=True),
    Pass(4, 4, 12, 16, 48, 3.21, 0, 0.32, guide_mean=1),
    Pass(12, 11, 20, 16, 16, 2.35, guide_mean=1),
)
_COARSE = (
    Pass(16, 16, 16, 24, 32, 0.77, matched_planes=1),
    Pass(4, 4, 12, 48, 32, 1.72, 0, 0.4, guide_mean=0.5, matched_planes=1),
    Pass(4, 4, 20, 32, 32, 3.21, 0, 0.32, guide_mean=1),
    Pass(6, 6, 16, 16, 48, 2.35, guide_mean=1),
)
# The networks learnt from simulated cameras. On real ones, half of their correction does best.
_BROAD, _NARROW, _GUIDED_SHARP, _GUIDED_SMOOTH = (
    Run(scales, "correlated", polish=0.5)
    for scales in (
        (_WIDE, _WIDE, _WIDE),
        (_FINE, _COARSE, _COARSE),
        ((Pass(4, 4, 32, 64, 64, 2.5, 0, 0.4), Pass(8, 8, 32, 64, 64, 2.5)),),
        ((Pass(3, 3, 24, 32, 32, 4, 0, 0.4, 1), Pass(6, 6, 32, 32, 32, 4, guide_mean=1)),),
    )
)
CORRELATED = {
    "fast": Plan((Run((_WIDE, _WIDE)),)),
    "default": Plan((_BROAD,)),
    "best": Plan(
        (_NARROW, _BROAD, _NARROW, _NARROW._replace(network="white", polish=0.7)),
        (_GUIDED_SHARP, _GUIDED_SMOOTH),
    ),
}
CORRELATED_COLOUR = CORRELATED | {"default": Plan((_NARROW,))}


def plan_for(effort: str, is_white: bool, is_colour: bool) -> Plan:
    if is_white:
        return (WHITE_COLOUR if is_colour else WHITE)[effort]
    return (CORRELATED_COLOUR if is_colour else CORRELATED)[effort]
