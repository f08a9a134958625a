"""From pages to a `.pcai` file that meets what was asked."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pcaimage import limits
from pcaimage.codec.encoding.defaults import prepared, settings_for
from pcaimage.codec.encoding.groups import Group, grouped
from pcaimage.codec.encoding.sizes import fit_size
from pcaimage.codec.encoding.source import Source
from pcaimage.codec.encoding.targets import encode_group, meet
from pcaimage.codec.encoding.trials import Encoded, PageReport, Trial, as_file
from pcaimage.codec.settings import Settings
from pcaimage.errors import PictureError
from pcaimage.parallel import map_tiles
from pcaimage.picture.model import Picture

__all__ = ["Encoded", "PageReport", "encode", "encode_sweep"]

SAMPLE_DOUBT = 1.03  # how far one frame's size may be from the mean of its group's


def encode(pages: Iterable[Picture], settings: Settings) -> Encoded:
    """Pages are taken a group at a time, and let go once they are coded."""
    checked = _checked(pages, settings)
    if settings.size is not None:
        return as_file(fit_size(checked, settings, int(settings.size)))
    return as_file([trial for group in grouped(checked, settings) for trial in _smallest(group)])


def encode_sweep(picture: Picture, settings: Settings, ks: Iterable[int]) -> Iterator[Encoded]:
    """What `encode` gives for each k, from one fit."""
    each = [replace(settings, k=k, variance=None) for k in ks]
    picture = prepared(picture, each[0] if each else settings)
    if settings.size is not None or any(settings_for(picture, one) != one for one in each):
        yield from (encode([picture], replace(asked, nodata=None)) for asked in each)
    elif each:
        source = Source(Group([picture], max(each, key=lambda asked: asked.k or 0)))
        source.fit  # noqa: B018 (once, before the threads need it)
        if len(source.tiling) == 1:  # the other threads would idle, so they take other values of k
            trials: Iterator[Trial] = map_tiles(lambda asked: meet(source, asked), each)
        else:
            trials = (meet(source, asked) for asked in each)
        yield from (as_file([trial]) for trial in trials)


def _checked(pages: Iterable[Picture], settings: Settings) -> Iterator[Picture]:
    count = 0
    for count, page in enumerate(pages, 1):
        limits.check_pages(count)
        yield prepared(page, settings)
    if not count:
        raise PictureError("there are no pages to compress")


def _smallest(group: Group) -> list[Trial]:
    """The frames together or apart. One of them tells whether apart is worth trying."""
    together, frames = encode_group(group), group.apart()
    if len(frames) == 1:
        return [together]
    sample = encode_group(middle := frames[len(frames) // 2])
    if len(sample) * len(frames) > SAMPLE_DOUBT * len(together):
        return [together]
    apart = [sample if frame is middle else encode_group(frame) for frame in frames]
    return min([together], apart, key=lambda trials: sum(map(len, trials)))
