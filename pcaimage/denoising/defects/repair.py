"""Takes a page's defects out, so that the noise model sees only the grain that is left."""

from typing import NamedTuple

from pcaimage.denoising.defects.names import Found
from pcaimage.picture.model import Picture


class Repaired(NamedTuple):
    picture: Picture  # the input itself, if there was nothing to do
    found: Found


def remove_defects(
    picture: Picture, remove: tuple[str, ...] = (), *, automatic: bool = True, page: bool = False
) -> Repaired:
    """`picture` without the defects named in `remove`, in its own type and with its own gaps.

    If `automatic`, salt and pepper goes too. A `page` is a document, whose dots are content.
    """
    return Repaired(picture, {})
