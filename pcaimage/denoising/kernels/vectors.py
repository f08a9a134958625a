"""The denoiser's vectors, in the manner of `compiled.simd`, but as wide as one register.

Longer ones would take two registers each, and the blocks of sums would no longer fit.
"""

from typing import Any

from pcaimage.compiled.jit import instruction, routine
from pcaimage.compiled.scalars import f32
from pcaimage.compiled.simd import NATIVE_LANES, shuffler, vector_makers

WIDTH = NATIVE_LANES
RUN = 8  # neighbours in a row that move between a picture and a vector at once
load, splat = vector_makers(WIDTH)
load_runs, add_runs, square_root, pack_below = (
    instruction("pcaimage.denoising.kernels.instructions", name)
    for name in ("load_runs", "add_runs", "square_root", "pack_below")
)


def _run_shuffler(order: list[int]) -> Any:
    """Shuffle each run alike. Lanes from RUN on are those of the second vector's run."""
    starts = range(0, WIDTH, RUN)
    return shuffler([start + at % RUN + at // RUN * WIDTH for start in starts for at in order])


# Each of these is one instruction under AVX2 too.
_ones_low = _run_shuffler([0, 8, 1, 9, 4, 12, 5, 13])
_ones_high = _run_shuffler([2, 10, 3, 11, 6, 14, 7, 15])
_twos_low = _run_shuffler([0, 1, 8, 9, 4, 5, 12, 13])
_twos_high = _run_shuffler([2, 3, 10, 11, 6, 7, 14, 15])
_fours_low = _run_shuffler([0, 1, 2, 3, 8, 9, 10, 11])
_fours_high = _run_shuffler([4, 5, 6, 7, 12, 13, 14, 15])


@routine(inline=True)
def _transpose_fours(a: Any, b: Any, c: Any, d: Any) -> Any:
    a, b, c, d = _ones_low(a, b), _ones_high(a, b), _ones_low(c, d), _ones_high(c, d)
    return _twos_low(a, c), _twos_high(a, c), _twos_low(b, d), _twos_high(b, d)


@routine(inline=True)
def transpose_runs(vectors: Any) -> Any:
    """Transpose each RUN x RUN matrix that lies across RUN vectors."""
    a, b, c, d = _transpose_fours(vectors[0], vectors[1], vectors[2], vectors[3])
    e, f, g, h = _transpose_fours(vectors[4], vectors[5], vectors[6], vectors[7])
    return (
        *(_fours_low(a, e), _fours_low(b, f), _fours_low(c, g), _fours_low(d, h)),
        *(_fours_high(a, e), _fours_high(b, f), _fours_high(c, g), _fours_high(d, h)),
    )


@routine(inline=True)
def filled(value: float) -> Any:
    """A float32 vector of one value."""
    return splat(f32(value))
