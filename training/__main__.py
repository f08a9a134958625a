"""Retrains the codec's models from a folder of PNG photos: some 80 minutes and 12 GB of memory.

The models are part of the format: files written before no longer decode with new ones.
"""

import argparse
from pathlib import Path

import torch

from pcaimage.codec import postfilter as shipped_filter
from pcaimage.codec.planes import model as shipped_model
from training import planes, postfilter
from training.classes import Classes
from training.pictures import examples, load_photos


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("output", type=Path, help="the folder for model.npy and network.npy")
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    photos, model = load_photos(options.photos), planes.blank_model()
    fitted: dict[int, Classes] = {}

    planes.refit_odds(model, photos, 40)
    for class_pictures, rounds, odds_pictures in (
        (250, 8, 150),
        (1300, 9, 700),
        (2200, 9, 1200),
        (2600, 7, 1700),
    ):
        planes.refit_classes(model, fitted, photos, class_pictures, rounds)
        planes.refit_odds(model, photos, odds_pictures)
        planes.refit_odds(model, photos, 120, levels=False)
    planes.save(model, options.output / shipped_model.PATH.name)

    network = postfilter.new_network()
    for seed, steps, rate in ((5, 48_000, 0.01), (6, 44_000, 0.003), (7, 22_000, 0.0015)):
        postfilter.fit(
            network, postfilter.make_pairs(model, examples(photos, 1100, seed)), steps, rate
        )
    postfilter.save(network, options.output / shipped_filter.PATH.name)


if __name__ == "__main__":
    main()
