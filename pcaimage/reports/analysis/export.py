"""An analysis's scores as CSV, as `.npy`, or as a cube of score images."""

import io
import math
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from pcaimage.pca.tables import spans
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import new_pixels, release
from pcaimage.reports.analysis.subjects import Analysis, Cut
from pcaimage.reports.text import write_csv


def write_scores(file: BinaryIO, suffix: str, analysis: Analysis) -> None:
    """One sample a row. The CSV also names each sample and gives its label."""
    scores = analysis.scores()
    if suffix == ".npy":
        np.save(file, scores)
        return
    columns = analysis.names() | ({"label": analysis.labels} if analysis.labels else {})
    rows = zip(*columns.values(), scores, strict=True)
    text = io.TextIOWrapper(file, "utf-8", errors="replace", newline="")
    header = [*columns, *_component_names(analysis)]
    write_csv(text, header, ((*names, *row.tolist()) for *names, row in rows))
    text.detach()


def score_cube(analysis: Analysis, cut: Cut) -> Picture:
    """A band for each component, at the pixels' place on the map. Missing pixels are NaN."""
    picture, count = cut.picture, max(analysis.ks)
    height, width = picture.pixels.shape[:2]
    cube = new_pixels((height, width, count), np.dtype(np.float32))
    for rows in spans(picture.pixels, step=max(1, 2**22 // (width * picture.bands))):
        samples, whole = cut.samples(rows, slice(None))
        scores = np.full((len(samples), count), np.nan, np.float32)
        if whole.any():
            scores[whole] = analysis.pca.scores(samples[whole])[:, :count]
        cube[rows] = scores.reshape(-1, width, count)
        release(cube)
    metadata = picture.metadata.for_new_bands(_component_names(analysis))
    has_gaps = len(analysis.matrix) < height * width
    return Picture(cube, metadata=replace(metadata, nodata=math.nan if has_gaps else None))


def _component_names(analysis: Analysis) -> list[str]:
    return [f"PC{index + 1}" for index in range(max(analysis.ks))]
