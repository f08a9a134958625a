"""How a page is cut into tiles. It follows from the header alone, so no file can abuse it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

ALIGNMENT = 32  # the plane coder's area
LARGEST_SIDE = 1024
MOST_VALUES = 2**23  # in one tile, unless that would make it smaller than an area


class Tile(NamedTuple):
    number: int
    rows: slice  # of pixels
    columns: slice

    @property
    def size(self) -> tuple[int, int]:
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start


@dataclass(frozen=True)
class Tiling(Sequence[Tile]):
    """Near-equal tiles, numbered row by row, which keeps threads equally busy."""

    height: int
    width: int
    tile_height: int
    tile_width: int

    @classmethod
    def of(
        cls,
        height: int,
        width: int,
        channels: int,
        method: str,
        patch: int,
        corrected: bool = False,
    ) -> "Tiling":
        if method == "rows":
            fitting = max(MOST_VALUES // (width * channels), ALIGNMENT)
            return cls(
                height, width, min(fitting, LARGEST_SIDE) if corrected else LARGEST_SIDE, width
            )
        pixels = patch if method == "patches" else 1
        side = LARGEST_SIDE
        while side > ALIGNMENT and (side * pixels) ** 2 * channels > MOST_VALUES:
            side //= 2

        def share(length: int) -> int:
            tiles = -(-length // (side * pixels))
            return -(-length // (tiles * ALIGNMENT * pixels)) * ALIGNMENT * pixels

        return cls(height, width, share(height), share(width))

    @property
    def down(self) -> int:
        return -(-self.height // self.tile_height)

    @property
    def across(self) -> int:
        return -(-self.width // self.tile_width)

    def __len__(self) -> int:
        return self.down * self.across

    def __getitem__(self, number: int) -> Tile:  # type: ignore[override]
        row, column = divmod(range(len(self))[number], self.across)
        top, left = row * self.tile_height, column * self.tile_width
        rows = slice(top, min(top + self.tile_height, self.height))
        return Tile(number, rows, slice(left, min(left + self.tile_width, self.width)))

    def touching(self, rows: slice, columns: slice, margin: int = 0) -> list[int]:
        """The tiles that hold these pixels, or any within `margin` of them."""

        def span(pixels: slice, length: int, tile: int) -> range:
            first, last = max(pixels.start - margin, 0), min(pixels.stop + margin, length) - 1
            return range(first // tile, last // tile + 1)

        across = span(columns, self.width, self.tile_width)
        down = span(rows, self.height, self.tile_height)
        return [row * self.across + column for row in down for column in across]
