"""Pages with no PCA picture: each value is predicted from those before it, and corrected."""

from dataclasses import replace

import numpy as np

from pcaimage.codec.bitstream import few_colours
from pcaimage.codec.bitstream.alpha_and_gaps import write_sides
from pcaimage.codec.bitstream.promises import LOSSLESS, Promise
from pcaimage.codec.bitstream.tiling import Tile
from pcaimage.codec.encoding.extents import Extent
from pcaimage.codec.encoding.groups import Group
from pcaimage.codec.encoding.trials import Trial
from pcaimage.parallel import map_tiles
from pcaimage.picture.storage import release


def exactly(group: Group, promise: Promise | None = LOSSLESS) -> Trial:
    coded = few_colours.encode_page(group.picture) if len(group.frames) == 1 else None
    by_palette = [Trial.of(group, *coded, None, 0.0)] if coded else []
    if group.picture.pixels.dtype == bool:
        return by_palette[0]
    return min([*by_palette, predicted(group, 0, promise, None)], key=len)


def predicted(group: Group, bound: float, promise: Promise | None, extent: Extent | None) -> Trial:
    from pcaimage.codec.corrections.tiles import Known, write_corrections

    picture = group.picture
    header = replace(
        group.header(),
        coding="predicted",
        lossless=not bound,
        promise=promise,
        ranges=extent.ranges.narrowed(bound / 2).to_bytes() if extent and bound else b"",
    )

    def write(tile: Tile) -> bytes:
        window = tile.rows, tile.columns
        masked = extent.masked(picture, *window) if extent else picture.invalid(*window)
        known = Known.of(header, tile.size, None if masked is None else np.atleast_3d(masked), None)
        data = write_sides(picture, tile, masked)
        data += write_corrections(np.atleast_3d(picture.pixels[window]), known, bound)
        release(picture.pixels)
        return data

    return Trial.of(group, header, list(map_tiles(write, header.tiling)), extent, 0.0)
