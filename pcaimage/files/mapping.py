"""Changes every page of a file into a new file, one page in memory at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from pcaimage.files import atomic, catalogue, reading, sources, writing
from pcaimage.files.sources import PathLike

if TYPE_CHECKING:
    from pcaimage.picture.model import Picture


def map_pages(
    source: PathLike,
    target: PathLike | Callable[[str], PathLike],
    change: Callable[[Picture], Picture],
    *,
    force: bool = False,
    inputs: Iterable[PathLike] = (),
    suffix: str | None = None,
    axes: str | None = None,
    form: Callable[[Picture], Picture] = lambda page: page,
    change_all: Callable[[Callable[[int], Picture], int], Iterable[Picture]] | None = None,
) -> Path:
    """Write `change(page)` for each page of `source`, and return the path written.

    `target` is a path, or a function that makes one from the suffix that suits the pages. From
    PDF to PDF the pages are the embedded images, and all else stays as it is. `form` tells,
    without the work, what type and bands a changed page will have. `change_all(load, count)` gives
    the changed pages in order, for a change that must see several at once. It replaces `change`,
    except from PDF to PDF.
    """
    inputs = [source, *inputs]

    def path_and_suffix(suited: str) -> tuple[PathLike, str]:
        path = target(suffix or suited) if callable(target) else target
        asked = suffix or writing.named_suffix(path)
        return path, suited if asked is None else asked

    with sources.opened(source) as file:
        found = reading.format_of(file, source)
        if found is catalogue.PDF:
            path, chosen = path_and_suffix(".pdf")
            if chosen.lower() == ".pdf":
                with atomic.writing(path, force=force, inputs=inputs) as output:
                    found.module.map_images(file, output, change)
                return Path(path)
        with reading.document_in(file, found, axes) as document:
            count = len(document.loaders)
            first = [document.page(0)]

            def load(index: int) -> Picture:
                return first.pop() if first and index == 0 else document.page(index)

            like = form(first[0])
            suited = ".npy" if found is catalogue.NPY else catalogue.suffix_for(like, count)
            path, chosen = path_and_suffix(suited)
            catalogue.check_holds(chosen, like, count)
            with writing.page_writer(
                path, force=force, inputs=inputs, suffix=chosen, count=count
            ) as write:
                del like
                pages = map(load, range(count))
                for page in change_all(load, count) if change_all else map(change, pages):
                    write(page)
                    del page
    return Path(path)
