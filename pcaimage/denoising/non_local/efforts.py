"""The passes that each effort runs.

The numbers come from a search that traded PSNR against time. Many cheap passes, with references
that barely overlap, beat a few thorough ones.
"""

from typing import NamedTuple

from pcaimage.denoising.non_local.passes import Pass

Passes = tuple[Pass, ...]


class Plan(NamedTuple):
    scales: tuple[Passes, ...]  # at full size, half size and so on
    trust: float = 1.0  # in the smaller sizes
    polish: float = 0.0  # the share of the network's correction that is made
    runs: int = 1  # of all the above, which are averaged
    guided: tuple[Passes, ...] = ()  # further runs, guided by that average; 8 at most in all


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
    Pass(6, 6, 32, 32, 32, 1.25, 1, 0.45),
    Pass(6, 6, 32, 16, 16, 1.25, 1, 0.25),
    Pass(6, 5, 32, 32, 48, 1.0, 1, 0.15),
    Pass(8, 7, 48, 16, 32, 1.95, 1),
)
_GUIDED = (
    (Pass(6, 6, 48, 64, 64, 1.2, 0, 0.4), Pass(7, 7, 48, 64, 64, 1.5)),
    (Pass(5, 5, 48, 64, 64, 1.25, 0, 0.4), Pass(6, 6, 64, 64, 64, 1.5)),
    (Pass(4, 4, 64, 64, 64, 1.0, 0, 0.4), Pass(5, 5, 64, 64, 64, 1.25)),
)
WHITE = {
    "fast": Plan((_QUICK,)),
    "default": Plan((_QUICK,), polish=1),
    "best": Plan((_CAREFUL, _QUICK), trust=0.6, polish=1, runs=4, guided=_GUIDED[:2]),
}
# One pass of the network serves all three planes of a photo, which leaves time for more runs.
WHITE_COLOUR = WHITE | {"best": WHITE["best"]._replace(runs=5, guided=_GUIDED)}

# Correlated noise survives in nearby patches, so these search further, and never sharpen.
_WIDE = (
    Pass(12, 12, 12, 24, 32, 1.0, 0, matched_planes=1),
    Pass(6, 6, 24, 64, 48, 2.9, 0, 0.32, matched_planes=1),
    Pass(6, 6, 16, 32, 48, 1.9, 0, 0.24, guide_mean=0.5),
    Pass(8, 8, 32, 24, 64, 2.35, 0),
)
# A camera's photo does as well with smaller patches and groups, in three quarters of the time.
_FINE = (
    Pass(14, 14, 16, 32, 16, 1.69, matched_planes=1, first_only=True),
    Pass(4, 4, 20, 48, 16, 2.24, 0, 0.48),
    Pass(4, 4, 12, 16, 48, 3.21, 0, 0.32, guide_mean=1),
    Pass(12, 11, 20, 16, 16, 2.35, guide_mean=1),
)
_COARSE = (
    Pass(16, 16, 16, 24, 32, 0.77, matched_planes=1),
    Pass(4, 4, 12, 64, 48, 1.72, 0, 0.4, guide_mean=0.5, matched_planes=1),
    Pass(4, 4, 24, 48, 32, 3.21, 0, 0.32, guide_mean=1),
    Pass(6, 6, 16, 16, 48, 2.35, guide_mean=1),
)


def _denser(passes: Passes, share: float) -> Passes:
    return tuple(step._replace(stride=round(step.stride * share)) for step in passes)


# The network learnt from simulated cameras. On real ones, half of its correction does best.
CORRELATED = {
    "fast": Plan((_WIDE, _WIDE)),
    "default": Plan((_WIDE, _WIDE, _WIDE), polish=0.5),
    "best": Plan((_denser(_WIDE, 0.67), _denser(_WIDE, 0.67), _WIDE), polish=0.5, runs=4),
}
CORRELATED_COLOUR = CORRELATED | {"default": Plan((_FINE, _COARSE, _COARSE), polish=0.5)}


def plan_for(effort: str, is_white: bool, is_colour: bool) -> Plan:
    if is_white:
        return (WHITE_COLOUR if is_colour else WHITE)[effort]
    return (CORRELATED_COLOUR if is_colour else CORRELATED)[effort]
