"""Where a training writes. A shipped model is replaced only by copying one there on purpose."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import pcaimage

if TYPE_CHECKING:
    import torch

SHIPPED = Path(pcaimage.__file__).resolve().parent, Path(__file__).resolve().parents[1] / "pcaimage"


def output_folder(text: str) -> Path:
    """An argument type: the folder, made if need be, unless it lies in the package."""
    folder = Path(text).resolve()
    if any(folder.is_relative_to(package) for package in SHIPPED):
        raise argparse.ArgumentTypeError(f"{text} is in the package, whose models must stay")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def save_weights(folder: Path, name: str, network: "torch.nn.Module") -> None:
    weights = {key: value.half().numpy() for key, value in network.state_dict().items()}
    np.savez_compressed(folder / f"{name}.npz", **weights)
