"""Finds the result that belongs to each original."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from pcaimage.errors import PictureError
from pcaimage.files.catalogue import READ_SUFFIXES
from pcaimage.files.folders import files_in
from pcaimage.files.sources import opened, stem_of

_SUFFIXES = READ_SUFFIXES | {".pdf", ".pcai"}
_RESULT_TAG = re.compile(r"\.(denoised|k\d+)$")
_BY_PRODUCT_TAG = re.compile(r"\.(residual|preview|compare|analysis|scores)$")


class Pair(NamedTuple):
    name: str
    original: Path
    result: Path | None  # None where there is none, or it is yet to be made


def in_folders(folder: Path, results: Path | None, recursive: bool) -> list[Pair]:
    """Matched by name, as a batch names its outputs. Without `results`, they lie beside."""
    apart = results if results and results.resolve() != folder.resolve() else None
    everything = _pictures(folder, recursive, omit=apart)
    originals = [path for path in everything if not _is_result(path)]
    if not originals:
        raise PictureError(
            "it holds results but no originals: give the originals' folder first, then this one"
            if everything
            else "the folder holds no pictures"
            + ": `recursive=True` looks in subfolders" * (not recursive)
        )
    made = _pictures(apart, recursive, omit=folder) if apart else filter(_is_result, everything)
    by_name = defaultdict(list)
    for path in made:
        place, stem = path.parent.relative_to(apart or folder), stem_of(path)
        is_preview = re.search(r"\.k\d+$", stem) and path.suffix.lower() != ".pcai"
        if not is_preview:
            by_name[place, _RESULT_TAG.sub("", stem)].append(path)
    pairs = []
    for original in originals:
        name = original.relative_to(folder)
        found = by_name[name.parent, stem_of(original)]
        pairs += [
            Pair(name.as_posix() + f" > {result.name}" * (len(found) > 1), original, result)
            for result in found
        ] or [Pair(name.as_posix(), original, None)]
    return pairs


def in_log(path: Path) -> list[Pair]:
    """From the lines that a batch printed with `--json`."""
    with opened(path) as file:
        content = file.read()
    try:
        lines = content.decode(json.detect_encoding(content)).splitlines()
        records = [json.loads(line) for line in lines if line.strip()]
        named = dict.fromkeys((record["input"], record.get("output")) for record in records)
        # The batch ran in this folder, or else most likely where its log is.
        is_here = any(Path(original).exists() for original, _ in named)
        base = Path() if is_here else path.parent
        pairs = [
            Pair(name, base / name, base / result if result else None) for name, result in named
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise PictureError("it is not what a batch prints with --json") from error
    if not pairs:
        raise PictureError("it lists no results")
    return pairs


def _pictures(folder: Path, recursive: bool, omit: Path | None) -> list[Path]:
    found = files_in(folder, _SUFFIXES, recursive, omit=omit)
    return [path for path in found if not _BY_PRODUCT_TAG.search(stem_of(path))]


def _is_result(path: Path) -> bool:
    return path.suffix.lower() == ".pcai" or bool(_RESULT_TAG.search(stem_of(path)))
