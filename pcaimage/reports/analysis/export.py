"""Writes an analysis's scores as CSV or `.npy`."""

import io
from typing import BinaryIO

import numpy as np

from pcaimage.reports.analysis.subjects import Analysis
from pcaimage.reports.text import write_csv


def write_scores(file: BinaryIO, suffix: str, analysis: Analysis) -> None:
    """One sample a row. The CSV also names each sample and gives its label."""
    scores = analysis.scores()
    if suffix == ".npy":
        np.save(file, scores)
        return
    columns = analysis.names() | ({"label": analysis.labels} if analysis.labels else {})
    header = [*columns, *(f"PC{index + 1}" for index in range(scores.shape[1]))]
    rows = zip(*columns.values(), scores, strict=True)
    text = io.TextIOWrapper(file, "utf-8", errors="replace", newline="")
    write_csv(text, header, ((*names, *row.tolist()) for *names, row in rows))
    text.detach()
