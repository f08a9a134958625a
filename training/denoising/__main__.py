"""Trains the denoiser's networks into a folder: python -m training.denoising PHOTOS OUTPUT"""

import argparse
from pathlib import Path

import cv2
import torch

from training.denoising import estimator, polisher
from training.denoising.network import Polisher
from training.denoising.simulate import Simulator, load_photos
from training.output import output_folder, save_weights

_SMALL_SHARE = 0.003


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of clean PNG photos")
    parser.add_argument("output", type=output_folder, help="a folder outside the package")
    parser.add_argument("--small", action="store_true", help="try every stage, in under a minute")
    options = parser.parse_args()
    share = _SMALL_SHARE if options.small else 1
    torch.manual_seed(0)
    cv2.setNumThreads(1)
    photos = load_photos(options.photos, 2 if options.small else None)
    if not photos:
        parser.error(f"{options.photos} holds no PNG photos")
    save_weights(options.output, "estimator", estimator.train(Simulator(photos, seed=1), share))
    networks: dict[str, Polisher] = {}
    for name, recipe in polisher.RECIPES.items():
        network = networks[name] = Polisher(recipe.blocks, recipe.inputs)
        network.start_from(networks["white"].state_dict())
        polisher.train(network, Simulator(photos, seed=2), recipe, share)
        save_weights(options.output, name, network)


if __name__ == "__main__":
    main()
