"""Retrains the codec's models from a folder of PNG photos: some 80 minutes and 12 GB of memory.

The models are part of the format: files written before no longer decode with new ones.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import torch

from pcaimage.codec import postfilter as shipped_filter
from pcaimage.codec.planes import model as shipped_model
from training import planes, postfilter
from training.classes import Classes
from training.output import output_folder
from training.pictures import examples, load_photos


class Plan(NamedTuple):
    turns: list[tuple[int, int, int]]  # pictures for the classes, their rounds, pictures for odds
    count_pictures: tuple[int, int]  # for the odds before the first turn, and the counts after each
    filter_pictures: int
    step_share: float  # of each network's steps


FULL = Plan([(250, 8, 150), (1300, 9, 700), (2200, 9, 1200), (2600, 7, 1700)], (40, 120), 1100, 1)
SMALL = Plan([(24, 2, 12), (16, 2, 10)], (10, 3), 4, 0.003)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("output", type=output_folder, help="for model.npy and network.npy")
    parser.add_argument("--small", action="store_true", help="try every stage, in under a minute")
    options = parser.parse_args()
    if not (photos := load_photos(options.photos)):
        parser.error(f"{options.photos} holds no PNG photos")
    torch.manual_seed(0)
    plan, model = SMALL if options.small else FULL, planes.blank_model()
    fitted: dict[int, Classes] = {}

    planes.refit_odds(model, photos, plan.count_pictures[0], plan.step_share)
    for class_pictures, rounds, odds_pictures in plan.turns:
        planes.refit_classes(model, fitted, photos, class_pictures, rounds, plan.step_share)
        planes.refit_odds(model, photos, odds_pictures, plan.step_share)
        planes.refit_counts(model, photos, plan.count_pictures[1])
    planes.save(model, options.output / shipped_model.PATH.name)

    network = postfilter.new_network()
    for seed, steps, rate in ((5, 48_000, 0.01), (6, 44_000, 0.003), (7, 22_000, 0.0015)):
        pairs = postfilter.make_pairs(model, examples(photos, plan.filter_pictures, seed))
        postfilter.fit(network, pairs, round(steps * plan.step_share), rate)
        del pairs  # before the next are made
    postfilter.save(network, options.output / shipped_filter.PATH.name)


if __name__ == "__main__":
    main()
