"""What a block knows before any of it is coded: its neighbours' samples and cells."""

from typing import Any

import numpy as np

from pcaimage.codec.planes.fixed import floor_log2
from pcaimage.codec.planes.model import CONTEXT_BITS
from pcaimage.codec.planes.shapes import (
    AREA,
    CELL,
    CONTEXT,
    HEIGHT,
    PADDED_CONTEXT,
    REACH_DOWN,
    REACH_RIGHT,
    WIDTH,
)
from pcaimage.codec.planes.state import THIS_PLANE, Block, Coder
from pcaimage.compiled.jit import routine
from pcaimage.compiled.scalars import i32, i64, u64
from pcaimage.compiled.simd import (
    LANES,
    Vector,
    convert,
    highest,
    load,
    maximum,
    splat,
    store,
    total,
)

GAIN_BITS = 8
# A block of a later plane subtracts the first plane times one of these; its `guidance` says which.
GAINS = np.array([0, *(sign * gain for gain in (9, 20, 35, 56, 86, 132, 200) for sign in (1, -1))])
UNGUIDED = 0
SPREAD_BITS = np.array([0, 1, 4, 5, 16, 17, 20, 21])  # a cell's column, in Z order
STEP_FACTORS = np.rint(256 * 2 ** (np.arange(-8, 8) / 5)).astype(np.int64)
NEUTRAL_OFFSET = 8


@routine(inline=True)
def coding_order(x: int, y: int) -> int:
    """A rank of the cell that holds a sample: areas row by row, cells in Z order."""
    inside = SPREAD_BITS[(x >> 2) & 7] + 2 * SPREAD_BITS[(y >> 2) & 7]
    return ((y >> 5) << 16) + ((x >> 5) << 6) + inside


@routine(inline=True)
def cell_at(coder: Coder, plane: int, x: int, y: int) -> Any:
    """The cell of a sample, which may lie just above or left of the plane; else the nearest."""
    x, y = min(x, coder.width - 1), min(y, coder.height - 1)
    return coder.cells[plane, u64(((y >> 2) + 1) * coder.cell_stride + (x >> 2) + 1)]


@routine(inline=True)
def area_number(coder: Coder, x: int, y: int) -> int:
    return (y // AREA) * ((coder.width + AREA - 1) // AREA) + x // AREA


@routine(inline=True)
def enter_area(coder: Coder, x: int, y: int) -> None:
    factor = STEP_FACTORS[coder.step_offsets[area_number(coder, x, y)]]
    coder.step = max(coder.plane_step * factor >> 8, 1)


@routine(inline=True)
def is_copy(block: Block) -> bool:
    return block.dx != 0 or block.dy != 0


@routine(inline=True)
def can_copy(coder: Coder, block: Block, dx: int, dy: int) -> bool:
    """Whether the samples at this offset from the block are all in the plane and decoded."""
    x, y = block.x + dx, block.y + dy
    right, bottom = x + WIDTH[block.shape] - 1, y + HEIGHT[block.shape] - 1
    inside = min(x, y) >= 0 and right < coder.width and bottom < coder.height
    return inside and coding_order(right, bottom) < coding_order(block.x, block.y)


@routine()
def _read_border(coder: Coder, block: Block, plane: np.ndarray, border: np.ndarray) -> int:
    """Fill `border` with the context less its mean, and return the mean.

    A sample that is outside the plane or not yet decoded repeats the nearest one that is.
    """
    x, y, shape, stride = block.x, block.y, u64(block.shape), coder.stride
    across, down = WIDTH[shape] + REACH_RIGHT[shape], HEIGHT[shape] + REACH_DOWN[shape]
    order = coding_order(x, y)
    right, bottom = x + WIDTH[shape], y + HEIGHT[shape]
    while y > 0 and right < x + across and coding_order(right, y - 1) < order:
        right += CELL
    if x > 0 and coding_order(x - 1, bottom) < order:
        bottom = y + down
    right, bottom = min(right, coder.width) - 1, min(bottom, coder.height) - 1
    corner = plane[max(y - 1, 0) * stride + max(x - 1, 0)] if x or y else 0

    at = 0
    for line in (1, 2):
        start = (y - line) * stride
        if x > 0 and y > 0:
            for column in range(0, across + 2, LANES):
                store(border, at + column, load(plane, start + min(x - 2 + column, right)))
            for column in range(right - x + 3, across + 2):
                border[at + column] = plane[start + right]
        else:
            for column in range(across + 2):
                inside = min(max(column + x - 2, 0), right)
                border[at + column] = plane[start + inside] if y else corner
        at += across + 2
    for row in range(down):
        start = min(y + row, bottom) * stride + x
        border[u64(at + row)] = plane[u64(start - 1)] if x else corner
        border[u64(at + down + row)] = plane[u64(start - 2)] if x else corner

    length = CONTEXT[shape]
    sums = splat(i64(0))
    store(border, length, splat(i32(0)))
    for at in range(0, length, LANES):
        sums += convert(load(border, at), np.int64)
    mean = total(sums) // length
    for at in range(0, length, LANES):
        store(border, at, load(border, at) - mean)
    store(border, length, splat(i32(0)))
    return mean


@routine(inline=True)
def _share(guiding: Vector, gain: int) -> Vector:
    return convert((convert(guiding, np.int64) * gain) >> GAIN_BITS, np.int32)


@routine()
def read_context(coder: Coder, block: Block) -> None:
    """Set `context` and `scale`, and `base`: the samples that the block's terms are added to."""
    width, height, length = WIDTH[block.shape], HEIGHT[block.shape], PADDED_CONTEXT[block.shape]
    corner = block.y * coder.stride + block.x
    mean = _read_border(coder, block, coder.plane, coder.border[0])
    if block.guidance != UNGUIDED:
        gain = GAINS[block.guidance]
        guide_mean = _read_border(coder, block, coder.guide, coder.border[1])
        for at in range(0, length, LANES):
            share = _share(load(coder.border[1], at), gain)
            store(coder.border, at, load(coder.border, at) - share)
        for row in range(height):
            for column in range(0, width, LANES):
                guiding = load(coder.guide, corner + row * coder.stride + column) - guide_mean
                store(coder.base, row * width + column, _share(guiding, gain) + mean)
    else:
        for at in range(0, width * height, LANES):
            store(coder.base, at, splat(i32(mean)))

    peak = splat(i32(0))
    for at in range(0, length, LANES):
        values = load(coder.border, at)
        peak = maximum(peak, maximum(values, values * -1))
    coder.scale = highest(peak) + coder.step
    reciprocal = (1 << (CONTEXT_BITS + 30)) // coder.scale
    for at in range(0, length, LANES):
        scaled = (convert(load(coder.border, at), np.int64) * reciprocal + (1 << 29)) >> 30
        store(coder.context, at, convert(scaled, np.int16))


@routine()
def read_copy(coder: Coder, block: Block) -> None:
    """Set `base` to the samples that the block copies. Nothing is predicted on top of a copy."""
    width = WIDTH[block.shape]
    corner = (block.y + block.dy) * coder.stride + block.x + block.dx
    for row in range(HEIGHT[block.shape]):
        for column in range(0, width, LANES):
            copied = load(coder.plane, corner + row * coder.stride + column)
            store(coder.base, row * width + column, copied)
    coder.scale = 0


@routine()
def mark_cells(coder: Coder, block: Block) -> None:
    """Record the block in its cells. Activity is the summed size of its levels per 256 samples."""
    width, height = WIDTH[block.shape], HEIGHT[block.shape]
    size = 0
    for component in range(block.count):
        size += abs(block.levels[u64(component)])
    activity = min((256 * size + width * height - 1) >> floor_log2(width * height), 1 << 20)
    shape, label, guidance, dx, dy = block.shape, block.label, block.guidance, block.dx, block.dy
    for y in range(block.y, block.y + height, CELL):
        first = ((y >> 2) + 1) * coder.cell_stride + (block.x >> 2) + 1
        for number in range(first, first + width // CELL):
            cell = coder.cells[THIS_PLANE, u64(number)]
            cell.shape, cell.label, cell.activity = shape, label, activity
            cell.dx, cell.dy, cell.guidance = dx, dy, guidance
