"""The order and coding of every symbol in a plane, for writing and for reading alike."""

import numpy as np

from pcaimage.codec.planes import prior
from pcaimage.codec.planes.context import (
    GAINS,
    NEUTRAL_OFFSET,
    UNGUIDED,
    area_number,
    can_copy,
    cell_at,
    enter_area,
    is_copy,
    read_context,
    read_copy,
)
from pcaimage.codec.planes.fixed import floor_log2, running_sums
from pcaimage.codec.planes.model import (
    COPY_COUNT_ROWS,
    COPY_ROWS,
    COUNT_LOGITS,
    COUNT_ROWS,
    ESCAPE_ROW,
    GAIN_ROWS,
    LAST_LEVEL,
    SPLIT_ROWS,
    STEP_ROWS,
    SYMBOLS,
    VECTOR_ROWS,
    Model,
)
from pcaimage.codec.planes.rangecoder import (
    Stream,
    code_bit,
    code_bits,
    code_cumulative,
    code_level_symbol,
    code_symbol,
)
from pcaimage.codec.planes.shapes import (
    AREA,
    CELL,
    CLASSES,
    COLUMNS,
    HEIGHT,
    MOST_TERMS,
    QUARTERS,
    ROWS,
    SMALLEST,
    TERMS,
    WHOLE,
    WIDTH,
)
from pcaimage.codec.planes.state import FIRST_PLANE, NO_SHAPE, THIS_PLANE, Block, Coder
from pcaimage.codec.planes.transform import NEXT_STATE, basis_start, prediction_start, rebuild
from pcaimage.compiled.jit import routine
from pcaimage.compiled.records import CACHE_LINE
from pcaimage.compiled.scalars import i64, u64
from pcaimage.compiled.simd import LANES, lane, load, prefetch, store

# A count is sent as a bucket, then its place in the bucket.
BUCKET_START = np.array([0, 1, 2, 3, 4, 5, 7, 9, 13, 17, 25, 33, 49, 65, 97, 129, MOST_TERMS + 1])
BUCKET_OF = np.searchsorted(BUCKET_START, np.arange(MOST_TERMS + 1), "right") - 1
ESCAPE = SYMBOLS - 1
LINE = CACHE_LINE // 2  # of int16
BUSY = 16  # an activity
LARGEST_LEVEL = 1 << 29
NO_COPY, NEW_VECTOR = 0, 5  # between them, the four vectors of `list_vectors`
CELLS_IN_SQUARE = np.array([64, 0, 0, 16, 0, 0, 4, 0, 0, 1])
CELL_X = np.array([CELL * (n & 1 | n >> 1 & 2 | n >> 2 & 4) for n in range(64)])
CELL_Y = CELL_X[np.arange(64) >> 1]


@routine(inline=True)
def split_row(coder: Coder, square: int, x: int, y: int) -> int:
    """The counts for how a square splits, by how finely its neighbours did."""
    side = WIDTH[square]
    left = cell_at(coder, THIS_PLANE, x - 1, y + side // 2).shape
    above = cell_at(coder, THIS_PLANE, x + side // 2, y - 1).shape
    finer = 0
    if left != NO_SHAPE:
        finer += (HEIGHT[left] < side) + (2 * HEIGHT[left] < side)
    if above != NO_SHAPE:
        finer += (WIDTH[above] < side) + (2 * WIDTH[above] < side)
    first = cell_at(coder, FIRST_PLANE, x + side // 2, y + side // 2).shape
    guidance = 0 if first == NO_SHAPE else 1 + (first > square) + (first > square + QUARTERS)
    return SPLIT_ROWS + (square // 3 * 5 + finer) * 4 + guidance


@routine(inline=True)
def gain_row(coder: Coder, block: Block) -> int:
    """The counts for a block's guidance."""
    left = cell_at(coder, THIS_PLANE, block.x - 1, block.y).guidance
    above = cell_at(coder, THIS_PLANE, block.x, block.y - 1).guidance
    x, y = block.x + WIDTH[block.shape] // 2, block.y + HEIGHT[block.shape] // 2
    busy = cell_at(coder, FIRST_PLANE, x, y).activity >= BUSY
    return GAIN_ROWS + 2 * (left if left else above) + busy


@routine()
def list_vectors(coder: Coder, block: Block) -> int:
    """Set the four `vectors` that a block can name cheaply; return the counts for its choice."""
    cells = (
        cell_at(coder, FIRST_PLANE, block.x, block.y),
        cell_at(coder, THIS_PLANE, block.x - 1, block.y),
        cell_at(coder, THIS_PLANE, block.x, block.y - 1),
    )
    for number in range(len(cells)):
        coder.vectors[number, 0], coder.vectors[number, 1] = cells[number].dx, cells[number].dy
    coder.vectors[3, 0], coder.vectors[3, 1] = coder.last_dx, coder.last_dy
    guidance = 0 if cells[0].shape == NO_SHAPE else 1 + is_copy(cells[0])
    return COPY_ROWS + 3 * (is_copy(cells[1]) + is_copy(cells[2])) + guidance


@routine(inline=True)
def copy_mode(coder: Coder, block: Block) -> int:
    if not is_copy(block):
        return NO_COPY
    for number in range(4):
        if coder.vectors[number, 0] == block.dx and coder.vectors[number, 1] == block.dy:
            return number + 1
    return NEW_VECTOR


@routine(inline=True)
def offset_symbol(offset: int) -> int:
    """The number of bits in the size of a vector's component."""
    return floor_log2(2 * abs(offset) + 1)


@routine()
def _code_offset(coder: Coder, stream: Stream, row: int, offset: int) -> int:
    bits = code_symbol(coder, stream, row, offset_symbol(offset))
    if bits == 0:
        return 0
    rest = code_bits(coder, stream, bits, 2 * abs(offset) + (offset > 0))
    size = (1 << (bits - 1)) + (rest >> 1)
    return size if rest & 1 else -size


@routine(inline=True)
def _code_vector(coder: Coder, stream: Stream, block: Block) -> None:
    row = list_vectors(coder, block)
    mode = code_symbol(coder, stream, row, copy_mode(coder, block))
    dx = dy = 0
    if mode >= NEW_VECTOR:
        dy = _code_offset(coder, stream, i64(VECTOR_ROWS), i64(block.dy))
        dx = _code_offset(coder, stream, VECTOR_ROWS + 1 + (dy != 0), i64(block.dx))
    elif mode != NO_COPY:
        dx, dy = coder.vectors[mode - 1, 0], coder.vectors[mode - 1, 1]
    if mode > NEW_VECTOR or (mode != NO_COPY and not can_copy(coder, block, dx, dy)):
        coder.damaged, dx, dy = 1, 0, 0
    block.dx, block.dy = dx, dy
    if mode == NEW_VECTOR:
        coder.last_dx, coder.last_dy = dx, dy


@routine()
def _code_by_odds(
    coder: Coder, stream: Stream, shape: int, start: int, length: int, symbol: int
) -> int:
    length = (length + LANES - 1) // LANES * LANES
    whole = i64(0)
    for at in range(0, length, LANES):
        sums = running_sums(load(coder.odds, start + at)) + whole
        store(coder.cumulative, at, sums)
        whole = i64(lane(sums, LANES - 1))
    symbol = code_cumulative(coder, stream, coder.cumulative[:], length, symbol, i64(1))
    prior.learn(coder, shape, i64(start), length, whole, symbol)
    return symbol


@routine(inline=True)
def _code_class_and_count(coder: Coder, model: Model, stream: Stream, block: Block) -> None:
    shape, bucket = i64(block.shape), BUCKET_OF[block.count]
    if is_copy(block):
        block.label = 0
        bucket = code_symbol(coder, stream, COPY_COUNT_ROWS + shape, bucket)
    else:
        prior.predict_logits(coder, model, block)
        prior.class_odds(coder, shape)
        label = i64(block.label)
        block.label = _code_by_odds(coder, stream, shape, i64(0), CLASSES[shape], label)
        prior.prefetch_class(model, block)
        prior.count_odds(coder, model, block)
        start, length = i64(COUNT_LOGITS), i64(SYMBOLS)
        bucket = _code_by_odds(coder, stream, shape, start, length, bucket)
    count, size = BUCKET_START[bucket], BUCKET_START[bucket + 1] - BUCKET_START[bucket]
    if size > 1:
        raw, place = i64(size > SYMBOLS), block.count - count
        count += (
            code_symbol(coder, stream, COUNT_ROWS + shape * SYMBOLS + bucket, place >> raw) << raw
        )
        count += code_bits(coder, stream, raw, place)
    if count > TERMS[shape]:
        coder.damaged, count = 1, 0
    block.count = count


@routine()
def _code_escape(coder: Coder, stream: Stream, excess: int) -> int:
    """Code a number from 0 up by its bit length, in two symbols if that is 15 or more."""
    length, row = floor_log2(max(excess, 0) + 1), i64(ESCAPE_ROW)
    bits = code_symbol(coder, stream, row, min(length, ESCAPE))
    if bits == ESCAPE:
        bits += code_symbol(coder, stream, row, length - ESCAPE)
    return (1 << bits) + code_bits(coder, stream, bits, excess + 1) - 1


@routine(inline=True)
def _code_levels(coder: Coder, model: Model, stream: Stream, block: Block) -> None:
    """Code the levels from the last to the first."""
    count, terms = i64(block.count), TERMS[block.shape]
    first_row, influence = prior.first_level_row(i64(block.shape)), prior.influence_start(block)
    prefetch(model.influence, influence + (count - 1) * terms)
    prior.start_expecting(coder, model, block, count)
    state, basis, prediction = 0, basis_start(block), prediction_start(block)
    expected = i64(coder.expected[u64(max(count - 1, 0))])
    for component in range(count - 1, -1, -1):
        # Each symbol waits for the last, which leaves time to fetch the model from memory.
        prefetch(model.influence, influence + (component - 3) * terms)
        prefetch(model.prediction, prediction)
        prefetch(model.prediction, prediction + LINE)
        prediction += 2 * LINE
        level, last = i64(block.levels[u64(component)]), i64(component == count - 1)
        scale, shift = prior.level_scale(expected)
        row = first_row + 3 * scale + (LAST_LEVEL if last else state & 1)
        size = abs(level) - last
        high = code_level_symbol(coder, stream, row, min(size >> shift, ESCAPE))
        if high == ESCAPE:
            high += _code_escape(coder, stream, (size >> shift) - ESCAPE)
        low = code_bits(coder, stream, shift, size) if shift else 0
        size = min((high << shift) + low + last, LARGEST_LEVEL)
        if size:
            negative = code_bit(coder, stream, level < 0)
            expected = prior.expected_next(
                coder, model, influence + component * terms, component, size
            )
            prior.expect_after(coder, model, influence + component * terms, component, size)
            block.levels[u64(component)] = size - 2 * size * negative
            for at in range(0, terms, LINE):
                prefetch(model.basis, basis + component * terms + at)
        else:
            block.levels[u64(component)] = 0
            expected = i64(coder.expected[u64(max(component - 1, 0))])
        state = NEXT_STATE[u64(state), size & 1]


@routine(inline=True)
def _code_block(coder: Coder, model: Model, stream: Stream, block: Block) -> None:
    if coder.copies:
        _code_vector(coder, stream, block)
    guidance, block.guidance = i64(block.guidance), UNGUIDED
    if is_copy(block):
        read_copy(coder, block)
    else:
        if coder.guided:
            guidance = code_symbol(coder, stream, gain_row(coder, block), guidance)
            coder.damaged |= guidance >= len(GAINS)
            block.guidance = guidance % len(GAINS)
        prior.read_hints(coder, model, block)
        read_context(coder, block)
    _code_class_and_count(coder, model, stream, block)
    _code_levels(coder, model, stream, block)
    if not stream.writing:  # the encoder's search has already left it in the plane
        rebuild(coder, model, block)


@routine(inline=True)
def _code_step(coder: Coder, stream: Stream, x: int, y: int) -> None:
    offsets, area = coder.step_offsets, area_number(coder, x, y)
    left = offsets[area - 1] if x else NEUTRAL_OFFSET
    above = offsets[area_number(coder, x, y - AREA)] if y else left
    row = STEP_ROWS + ((left if x else above) + above + 1) // 2
    offsets[area] = code_symbol(coder, stream, row, i64(offsets[area]))


@routine()
def code_area(
    coder: Coder, model: Model, stream: Stream, plan: np.ndarray, area_x: int, area_y: int
) -> None:
    """Write the blocks of `plan`, or read as many into it, in Z order."""
    if coder.varies and coder.plane_number == 0:
        _code_step(coder, stream, area_x, area_y)
    enter_area(coder, area_x, area_y)
    cell = number = 0
    while cell < CELLS_IN_SQUARE[0]:
        x, y, square = area_x + CELL_X[cell], area_y + CELL_Y[cell], 0
        while cell & (CELLS_IN_SQUARE[square] - 1):
            square += QUARTERS
        split = QUARTERS if x < coder.width and y < coder.height else -1
        while split == QUARTERS and square < SMALLEST:
            row = split_row(coder, square, x, y)
            split = code_symbol(coder, stream, row, min(plan[number].shape - square, QUARTERS))
            square += QUARTERS * (split == QUARTERS)
        if split > QUARTERS:
            coder.damaged = 1
            return
        split = WHOLE if split == QUARTERS else split
        for half in range(0 if split < 0 else 1 + (split != WHOLE)):
            offset = half * WIDTH[square] // 2
            left, top = x + offset * (split == COLUMNS), y + offset * (split == ROWS)
            if left < coder.width and top < coder.height:
                block = plan[number]
                block.x, block.y, block.shape = left, top, square + split
                _code_block(coder, model, stream, block)
                number += 1
        cell += CELLS_IN_SQUARE[square]
