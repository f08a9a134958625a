"""One input file, and the names of its outputs."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pcaimage.errors import FileError
from pcaimage.files import atomic, catalogue
from pcaimage.files.sidecars import companions
from pcaimage.files.sources import PathLike, stem_of, suffix_of

ANY_SUFFIX = ".*"  # in an output's ending: the picture will choose the suffix


def names_a_folder(output: PathLike) -> bool:
    """Whether it is a folder, or would be one: it ends in a slash, or is new and has no suffix."""
    path = Path(output)
    is_new_folder = not path.suffix and not path.exists()
    return os.fspath(output).endswith(("/", os.sep)) or path.is_dir() or is_new_folder


@dataclass(frozen=True)
class Job:
    """An input, and where its outputs go. An output's name is `stem` plus an ending."""

    name: str  # of the input, as the user would write it
    source: Path
    stem: Path
    named_output: Path | None = None  # the user's own name for the main output
    force: bool = False
    makes_folders: bool = False
    protected: frozenset[Path] = frozenset()  # outputs that would land on an input
    is_piped: bool = False  # the output will be sent on as one stream

    @classmethod
    def for_file(cls, path: PathLike, output: PathLike | None, force: bool) -> "Job":
        """`output` names the file or its folder; without it, outputs go beside the input."""
        name, source = os.fspath(path), Path(path)
        if output is None:
            return cls(name, source, source.parent / stem_of(source), force=force)
        if names_a_folder(output):
            return cls(name, source, Path(output, stem_of(source)), force=force, makes_folders=True)
        named = Path(output)
        return cls(name, source, named.parent / stem_of(named), named, force)

    def output(self, ending: str) -> Path:
        """Where to write the main output. Ask before the work: an unfit place is refused."""
        path = self.named_output or Path(f"{self.stem}{ending}")
        is_pair = self.is_piped and catalogue.written_with(path)
        return self._prepare(path.with_suffix(".tif") if is_pair else path)

    def side_output(self, ending: str) -> Path:
        """Where to write a companion to the main output, such as a preview."""
        return self._prepare(Path(f"{self.stem}{ending}"))

    def check_folder(self) -> None:
        """Refuse a folder that cannot be written, while the output's suffix is still unknown."""
        if self.makes_folders:
            self.stem.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(self.stem.parent, os.W_OK | os.X_OK):
            raise FileError(f"cannot write in {self.stem.parent}: it is read-only or not there")

    def keep_time(self, output: Path) -> None:
        """Give an output the input's modification time, where its file system allows."""
        for path in filter(Path.is_file, (output, *catalogue.written_with(output))):
            with suppress(OSError):
                status = self.source.stat()
                os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    def absolute(self) -> "Job":
        """The same job, for a worker with another working folder."""
        return replace(
            self,
            source=self.source.absolute(),
            stem=self.stem.absolute(),
            named_output=self.named_output and self.named_output.absolute(),
            protected=frozenset(path.absolute() for path in self.protected),
        )

    def _prepare(self, path: Path) -> Path:
        if path in self.protected or (path.exists() and path.samefile(self.source)):
            raise FileError(
                f"{path} is an input, and an input is never overwritten: name another output"
            )
        if self.makes_folders:
            path.parent.mkdir(parents=True, exist_ok=True)
        for part in path, *catalogue.written_with(path):
            atomic.check_writable(
                part, (self.source, *companions(self.source)) if part.exists() else ()
            )
        if not self.force and _is_foreign(path):
            raise atomic.refuse_existing(path)
        return path


def _is_foreign(path: Path) -> bool:
    """Whether a file is there that cannot be this output. Of any other, only the work can tell."""
    if not path.is_file() or catalogue.written_with(path):  # raw samples have no signature
        return False
    with path.open("rb") as file:
        head = file.read(catalogue.HEAD_BYTES)
    suffix = suffix_of(path).lower()
    signatures = [each.signature for each in catalogue.FORMATS if suffix in each.suffixes]
    return not head or bool(signatures and not re.match(signatures[0], head, re.DOTALL))
