"""Where a training writes. A shipped model is replaced only by copying one there on purpose."""

import argparse
from pathlib import Path

import pcaimage

SHIPPED = Path(pcaimage.__file__).resolve().parent, Path(__file__).resolve().parents[1] / "pcaimage"


def output_folder(text: str) -> Path:
    """An argument type: the folder, made if need be, unless it lies in the package."""
    folder = Path(text).resolve()
    if any(folder.is_relative_to(package) for package in SHIPPED):
        raise argparse.ArgumentTypeError(f"{text} is in the package, whose models must stay")
    folder.mkdir(parents=True, exist_ok=True)
    return folder
