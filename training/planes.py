"""Trains the plane coder by turns: encode with the model so far, then refit to what was seen."""

from pathlib import Path

import numpy as np
from PIL import Image

from pcaimage.codec.planes.model import MODEL, ROWS, SYMBOLS
from pcaimage.codec.planes.shapes import SHAPES
from pcaimage.compiled.records import new_record
from training import classes, networks, odds
from training.classes import Classes
from training.pictures import examples
from training.samples import Harvest, harvest

Photos = list[Image.Image]


def blank_model() -> np.ndarray:
    model = new_record(MODEL)
    classes.store_plain_dct(model)
    odds.store_counts(model, np.zeros((ROWS, SYMBOLS)))
    for shape in range(SHAPES):
        odds.store_influence(model, shape, None)
    return model


def refit_classes(
    model: np.ndarray,
    fitted: dict[int, Classes],
    photos: Photos,
    pictures: int,
    rounds: int,
    step_share: float,
) -> None:
    found = harvest(model, examples(photos, pictures, seed=pictures), only_chosen=False)
    for shape, samples in enumerate(found.blocks):
        fitted[shape] = classes.fit_classes(shape, samples, fitted.get(shape), rounds)
        classes.store(model, shape, fitted[shape])
        networks.fit_ranker(model, shape, samples, fitted[shape], step_share)


def refit_odds(model: np.ndarray, photos: Photos, pictures: int, step_share: float) -> None:
    for shape, samples in enumerate(refit_counts(model, photos, pictures).blocks):
        networks.fit_prior(model, shape, samples, step_share)
        odds.store_influence(model, shape, samples)


def refit_counts(model: np.ndarray, photos: Photos, pictures: int) -> Harvest:
    """Counts depend on the influence that gave their contexts, so a turn ends with them alone."""
    found = harvest(model, examples(photos, pictures, seed=pictures + 1), only_chosen=True)
    odds.store_counts(model, found.symbols)
    return found


def save(model: np.ndarray, path: Path) -> None:
    np.save(path, model.view(np.uint8))
