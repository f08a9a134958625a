"""The passes that each effort runs."""

from typing import NamedTuple

from pcaimage.denoising.passes import Pass


class Plan(NamedTuple):
    passes: tuple[Pass, ...]
    polishings: int = 0  # how many mirror images of the tile the network sees


def _refining(step: Pass, count: int, first_share: float) -> list[Pass]:
    return [step._replace(handed_on=first_share * (1 - done / count)) for done in range(count)]


_PILOT = Pass(12, 5, 24, 48, 32, 1.56, 1)
_DEFAULT = (
    _PILOT,
    *_refining(Pass(6, 5, 48, 32, 32, 1.0, 1), 2, 0.47),
    Pass(8, 5, 48, 32, 32, 1.3, 1),
)
WHITE = {name: Plan(_DEFAULT) for name in ("fast", "default", "best")}
CORRELATED = WHITE
