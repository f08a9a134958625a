"""Cuts an array of up to five dimensions into pages, and puts pages together again."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pcaimage.errors import SettingError
from pcaimage.picture import storage
from pcaimage.picture.axes import Stack
from pcaimage.picture.interleaving import with_alpha
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture


class Pages:
    """The pages of an array, each a view of it."""

    def __init__(self, array: np.ndarray, stack: Stack, metadata: Metadata | None = None) -> None:
        self._ordered, self._stack = array.transpose(stack.order), stack
        self._metadata = replace(metadata or Metadata(), stack=stack.unless_plain())

    def __len__(self) -> int:
        return self._stack.pages

    def __getitem__(self, number: int) -> Picture:
        storage.release(self._ordered)
        place = np.unravel_index(number, self._stack.outer_shape)
        metadata = replace(self._metadata, headers=()) if number else self._metadata
        return Picture(self._ordered[place], metadata=metadata)

    def __iter__(self) -> Iterator[Picture]:
        return map(self.__getitem__, range(len(self)))

    def loaders(self) -> list[Callable[[], Picture]]:
        return [partial(self.__getitem__, number) for number in range(len(self))]


def stack_of(first: Picture, count: int) -> Stack:
    """The axes of `gather`'s array. Pages that do not say what they are run along I."""
    stack = first.metadata.stack
    if stack is None:
        outer = "" if count == 1 else "I" if first.metadata.duration is None else "T"
        stack = Stack(outer + "YX", (count,) * len(outer) + (0, 0))
    if not stack.band_axis and (first.pixels.ndim == 3 or first.alpha is not None):
        return Stack(stack.axes + "S", (*stack.counts, 0))
    return stack


class Gatherer:
    """Takes `count` pages in order, and holds them as one array with alpha as the last band."""

    def __init__(self, count: int) -> None:
        self._count, self._added = count, 0

    def add(self, page: Picture) -> None:
        channels = with_alpha(page)
        if not self._added:
            self._start(page, channels)
        if (channels.shape, channels.dtype) != self._form:
            raise SettingError(
                f"page {self._added + 1} differs from the first in size or type, so the pages make "
                "no single array: `page=` takes one"
            )
        if self._count > 1:
            target = self._ordered[np.unravel_index(self._added, self.stack.outer_shape)]
            target[...] = channels.reshape(target.shape)
            storage.release(self._ordered)
        self._added += 1

    def _start(self, page: Picture, channels: np.ndarray) -> None:
        self.stack, self._form = stack_of(page, self._count), (channels.shape, channels.dtype)
        sides = (*channels.shape, 1)[: len(self.stack.page_axes)]
        shape, back = (*self.stack.outer_shape, *sides), np.argsort(self.stack.order)
        if self._count == 1:
            self.array = channels.reshape(shape).transpose(back)
        else:
            self.array = storage.new_pixels(tuple(shape[i] for i in back), channels.dtype)
            self._ordered = self.array.transpose(self.stack.order)


def gather(pages: Iterable[Picture], count: int) -> np.ndarray:
    """The array that the pages came from; for loose pages, one with a dimension in front."""
    gatherer = Gatherer(count)
    for page in pages:
        gatherer.add(page)
    return gatherer.array
