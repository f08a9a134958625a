"""One input file, and the names of its outputs."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from pcaimage.errors import FileError
from pcaimage.files.sources import PathLike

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

    @classmethod
    def for_file(cls, path: PathLike, output: PathLike | None, force: bool) -> "Job":
        """`output` names the file or its folder; without it, outputs go beside the input."""
        name, source = os.fspath(path), Path(path)
        if output is None:
            return cls(name, source, source.parent / source.stem, force=force)
        if names_a_folder(output):
            return cls(name, source, Path(output, source.stem), force=force, makes_folders=True)
        named = Path(output)
        return cls(name, source, named.parent / named.stem, named, force)

    def output(self, ending: str) -> Path:
        """Where to write the main output."""
        return self._prepare(self.named_output or Path(f"{self.stem}{ending}"))

    def side_output(self, ending: str) -> Path:
        """Where to write a companion to the main output, such as a preview."""
        return self._prepare(Path(f"{self.stem}{ending}"))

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
        return path
