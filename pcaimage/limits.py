"""The largest input that pcaimage accepts, checked from headers before anything is allocated."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from pcaimage.errors import LimitError, SettingError

# The pixel and band limits together would admit terabytes, so their product has a limit too.
SAMPLES_PER_ALLOWED_PIXEL = 16


class Limits(NamedTuple):
    pixels: int = 600_000_000  # of one page; A0 at 600 dpi has 558 million
    bands: int = 4096
    pages: int = 100_000
    metadata: int = 64_000_000  # bytes, of one page
    total: int = 32_000_000_000  # bytes of pixels, over all the pages that are read


_in_force: ContextVar[Limits] = ContextVar("limits", default=Limits())  # noqa: B039 (immutable)


def current() -> Limits:
    """The limits in force in this thread."""
    return _in_force.get()


@contextmanager
def allowing(**limits: int | None) -> Iterator[None]:
    """Set any of the `Limits` by name for this block; None keeps one."""
    given = {name: value for name, value in limits.items() if value is not None}
    for name, value in given.items():
        if name not in Limits._fields:
            raise SettingError(f"the limits are {', '.join(Limits._fields)}, not {name}")
        if not value >= 1:
            raise SettingError(f"the limit on {name} must be 1 or more, not {value!r}")
    token = _in_force.set(current()._replace(**given))
    try:
        yield
    finally:
        _in_force.reset(token)


def check_page(height: int, width: int, bands: int = 1) -> None:
    limits = current()
    pixels = int(height) * int(width)
    _check(pixels, limits.pixels, f"pixels ({width} x {height})", "pixels")
    _check(bands, limits.bands, "bands", "bands")
    samples = limits.pixels * SAMPLES_PER_ALLOWED_PIXEL
    _check(pixels * int(bands), samples, f"samples ({width} x {height} x {bands})", "pixels")


def check_pages(count: int) -> None:
    _check(count, current().pages, "pages", "pages")


def check_total(nbytes: int) -> None:
    _check(nbytes, current().total, "bytes of pixels", "total")


def check_metadata(nbytes: int) -> None:
    _check(nbytes, current().metadata, "bytes of metadata", "metadata")


def _check(amount: int, limit: int, unit: str, name: str) -> None:
    if amount > limit:
        raise LimitError(
            f"{amount:,} {unit} are over the limit of {limit:,}: "
            f"raise `limits.allowing({name}=...)`"
        )
