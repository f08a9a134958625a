"""What the dimensions of an array mean, and which of them run across pages. Free of NumPy."""

import math
from typing import NamedTuple

from pcaimage import limits
from pcaimage.errors import PictureError, SettingError

MOST_AXES = 5  # that a caller may name; a file may bring more
_LETTERS = "TZCSYXIQ"  # I and Q are tifffile's words for a sequence that says no more of itself


class Stack(NamedTuple):
    """An array as pages, which come in the order of its other axes, the last running fastest."""

    axes: str  # tifffile's letters, in the array's order
    counts: tuple[int, ...]  # each axis's length; 0 for Y, X and the bands, which are the page's

    @classmethod
    def for_array(cls, axes: str, shape: tuple[int, ...]) -> "Stack":
        """S gives the bands of a page, or C where there is no S."""
        axes = checked_axes(axes)
        if len(axes) != len(shape):
            raise SettingError(f"the axes {axes} do not fit an array of shape {shape}")
        if min(shape) < 1:
            raise PictureError(f"the picture is empty: its shape is {shape}")
        stack = cls.with_page_axes(axes, shape, "YXS" if "S" in axes else "YXC")
        limits.check_pages(stack.pages)
        return stack

    @classmethod
    def with_page_axes(cls, axes: str, shape: tuple[int, ...], within: str) -> "Stack":
        counts = (0 if axis in within else int(n) for axis, n in zip(axes, shape, strict=True))
        return cls(axes, tuple(counts))

    @property
    def outer_axes(self) -> str:
        """Those that run across pages."""
        return "".join(axis for axis, count in zip(*self, strict=True) if count)

    @property
    def outer_shape(self) -> tuple[int, ...]:
        return tuple(filter(None, self.counts))

    @property
    def pages(self) -> int:
        return math.prod(self.outer_shape)

    @property
    def page_axes(self) -> str:
        """Those of a page, in the array's order."""
        return "".join(axis for axis, count in zip(*self, strict=True) if not count)

    @property
    def band_axis(self) -> str:
        """Its letter; empty where a page has two dimensions."""
        return self.page_axes.replace("Y", "").replace("X", "")

    @property
    def order(self) -> list[int]:
        """The array's dimensions in the order of the pages: the outer ones, Y, X, the bands."""
        places = [
            (count == 0, "YXCS".find(axis) * (count == 0))
            for axis, count in zip(*self, strict=True)
        ]
        return sorted(range(len(places)), key=places.__getitem__)

    @property
    def is_sound(self) -> bool:
        within = "".join(sorted(self.page_axes))
        named = self.axes.isalpha() and self.axes.isupper() and len(self.axes) <= 32
        return named and within in ("XY", "CXY", "SXY") and not {*self.outer_axes} & {*within}

    def unless_plain(self) -> "Stack | None":
        """None for (Y, X) and (Y, X, bands), which need no telling."""
        return None if self.axes in ("YX", "YXC", "YXS") and not self.outer_axes else self

    def place_of(self, number: int) -> tuple[int, ...]:
        """A page's index along each axis; 0 for its own."""
        lengths = [count or 1 for count in self.counts]
        return tuple(number // math.prod(lengths[i + 1 :]) % n for i, n in enumerate(lengths))

    def of_one_page(self) -> "Stack | None":
        return Stack(self.page_axes, (0,) * len(self.page_axes)).unless_plain()

    def describe(self) -> str:
        lengths = [f"{count:,} along {axis}" for axis, count in zip(*self, strict=True) if count]
        return ", ".join([self.axes, *lengths])


def checked_axes(axes: str) -> str:
    letters = axes.upper() if isinstance(axes, str) else ""
    is_known = {"Y", "X"} <= {*letters} <= {*_LETTERS}
    if not is_known or len(letters) > min(len({*letters}), MOST_AXES):
        raise SettingError(
            f"axes are up to {MOST_AXES} different letters: Y and X, C or S for bands, "
            f"and Z or T for a stack, as in TYX; not {axes!r}"
        )
    return letters
