"""Compresses one file, and measures the result.

The process that plans a batch holds `Compress`, and has no need of NumPy or numba.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from pcaimage import files
from pcaimage.api.decompressing import Decompress
from pcaimage.api.jobs import ANY_SUFFIX, Job
from pcaimage.api.results import Result, Results, optional
from pcaimage.codec.figures import Figures
from pcaimage.codec.settings import Settings
from pcaimage.errors import PictureError, SettingError
from pcaimage.files.atomic import refuse_existing
from pcaimage.files.catalogue import READ_SUFFIXES
from pcaimage.files.sources import PathLike, content

if TYPE_CHECKING:
    from pcaimage.picture.model import Picture

MUCH_SMALLER = 0.7
_ALL_VARIANCE = 0.9999  # where a file has this, a larger k may give the same bytes


@dataclass(frozen=True, kw_only=True)
class _Paths(Result):
    input: str
    output: Path


@dataclass(frozen=True, kw_only=True)
class Compressed(Figures, _Paths):
    """One `.pcai` file, measured on the pixels that it decodes to."""

    preview: Path | None = optional()
    bytes_by_psnr: int | None = optional()  # an estimate, given where it is far below k's bytes
    bytes_lossless: int | None = optional()  # given where it is below k's bytes


@overload
def compress_file(
    path: PathLike, output: PathLike | None = None, *, k: int | None = None, **settings: Any
) -> Compressed: ...
@overload
def compress_file(
    path: PathLike, output: PathLike | None = None, *, k: Sequence[int], **settings: Any
) -> Results[Compressed]: ...
def compress_file(
    path: PathLike,
    output: PathLike | None = None,
    *,
    k: int | Sequence[int] | None = None,
    force: bool = False,
    strip: bool = False,
    preview: bool = False,
    axes: str | None = None,
    **settings: Any,
) -> Compressed | Results[Compressed]:
    """Write a picture file as a `.pcai`, with all its pages and metadata.

    `output` is a file or a folder; by default photo.png becomes photo.pcai. Another file is
    replaced only with `force`, and an input never. `strip` drops private metadata, and `preview`
    also writes the result as an ordinary picture. The settings are those of `compress`; a list of
    `k` gives a file and a result for each.
    """
    ks = [*dict.fromkeys(k)] if isinstance(k, Iterable) else None
    work = Compress([Settings(k=each, **settings) for each in ks or [k]], strip, preview, axes)  # type: ignore[list-item]
    job = Job.for_file(path, output, force)
    if job.named_output and len(work.settings) > 1:
        raise SettingError("several k give several files, so `output=` must be a folder")
    results = Results(work(job))
    return results if ks else results[0]


@dataclass(frozen=True)
class Compress:
    settings: Sequence[Settings]  # several differ in k alone, and each gives a file
    strip: bool = False
    preview: bool = False
    axes: str | None = None

    @property
    def endings(self) -> list[str]:
        if len(self.settings) == 1:
            return [".pcai"]
        return [f".k{settings.k}.pcai" for settings in self.settings]

    @property
    def preview_endings(self) -> list[str]:
        tags = map(_preview_tag, self.settings) if self.preview else []
        return [tag + ANY_SUFFIX for tag in tags]

    def __call__(self, job: Job) -> Iterator[Compressed]:
        if job.named_output and job.named_output.suffix.lower() in READ_SUFFIXES:
            raise SettingError(
                f"compress writes .pcai, not {job.named_output.suffix}: "
                "`preview=True` adds an ordinary picture"
            )
        with files.opened_document(job.source, self.axes) as document:
            yield from self._compress(job, self._pages(document), len(document.loaders))

    def _pages(self, document: files.Document) -> Callable[[], Iterable["Picture"]]:
        """A function that gives the pages afresh. Only a lone page is held."""

        def pages() -> Iterator["Picture"]:
            return (page.stripped() if self.strip else page for page in document.pages())

        if len(document.loaders) > 1:
            return pages
        held = list(pages())
        return lambda: held

    def _compress(
        self, job: Job, pages: Callable[[], Iterable["Picture"]], count: int
    ) -> Iterator[Compressed]:
        outputs = [job.output(ending) for ending in self.endings]
        for settings, output in zip(self.settings, outputs, strict=True):
            if not job.force and output.is_file() and _must_differ(output, pages, count, settings):
                raise refuse_existing(output)

        from pcaimage.codec.encoding.encoder import encode, encode_sweep
        from pcaimage.codec.measuring import measure

        if count == 1 and len(self.settings) > 1:
            ks = [settings.k for settings in self.settings if settings.k]
            results = encode_sweep(next(iter(pages())), self.settings[0], ks)
        else:
            results = (encode(pages(), settings) for settings in self.settings)
        for settings, output, encoded in zip(self.settings, outputs, results, strict=True):
            figures = measure(
                pages(),
                encoded,
                data_range=settings.data_range,
                input_bytes=files.stored_bytes(job.source),
            )
            files.write_bytes(output, encoded.data, force=job.force)
            job.keep_time(output)
            preview = _preview(encoded.data, job, _preview_tag(settings)) if self.preview else None
            hints = _smaller_ways(next(iter(pages())), settings, figures) if count == 1 else {}
            yield Compressed(
                input=job.name,
                output=output,
                preview=preview,
                **hints,
                **asdict(figures),
            )


def _must_differ(
    existing: Path, pages: Callable[[], Iterable["Picture"]], count: int, settings: Settings
) -> bool:
    """Whether a file's header shows another picture or aim. Otherwise only the work can tell."""
    from pcaimage.codec.bitstream import container

    try:
        head = container.read_head(content(existing))
        header = container.read_page(head, 0).header
    except PictureError:
        return True
    size = next(iter(pages())).pixels.shape[:2]
    if (head.pages, header.height, header.width) != (count, *size):
        return True
    if header.lossless:  # any settings may come to that
        return False
    if settings.has_target or not settings.fixes_components:
        return header.promise != settings.promise()
    if header.promise is None or header.promise.kind != "k":
        return True
    return settings.k not in (None, header.promise.value) and header.variance_kept < _ALL_VARIANCE


def _smaller_ways(page: "Picture", settings: Settings, figures: Figures) -> dict[str, Any]:
    """The size that another setting would give, where it beats a fixed k."""
    from pcaimage.codec.encoding.hints import bytes_for_psnr, lossless_bytes

    if not settings.fixes_components or settings.has_target:
        return {}
    if exact := lossless_bytes(page, settings, figures.bytes):
        return {"bytes_lossless": exact}
    if page.bands > 4 or not 0 < figures.psnr < 1000:
        return {}
    estimate = round(bytes_for_psnr(page, figures.psnr, settings))
    return {"bytes_by_psnr": estimate} if estimate < MUCH_SMALLER * figures.bytes else {}


def _preview(data: bytes, job: Job, tag: str) -> Path:
    return Decompress().write(data, job, lambda suffix: job.side_output(tag + suffix)).output


def _preview_tag(settings: Settings) -> str:
    return f".k{settings.k}" if settings.k else ".preview"
