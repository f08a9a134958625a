"""Gathers the rows from which the encoder fits a band's weights."""

import numpy as np

from pcaimage.codec.corrections.kernels.vectors import at
from pcaimage.compiled.jit import kernel

NORTH = 3  # the tap that the band's own are measured from
NEAR_TAPS = 9


@kernel(fastmath=True)
def gather_rows(
    planes: np.ndarray,
    offsets: np.ndarray,
    anchors: np.ndarray,
    places: np.ndarray,
    counted: np.ndarray,
    step: int,
    emphasis: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Row i gets tap i less its anchor at each place, the last tap being the value itself.

    Busy places would outweigh calm ones, though each costs its own bits, so `emphasis` scales
    them down. It leaves out flat places, which cost nothing.
    """
    total = 0.0
    for number, place in enumerate(places):
        north = at(planes, place + offsets[NORTH])
        roughness = 0
        for tap in range(NEAR_TAPS):
            roughness += abs(at(planes, place + offsets[tap]) - north)
        emphasis[number] = roughness * counted[number]
        total += emphasis[number]
    for number in range(len(places)):
        emphasis[number] = (emphasis[number] > 0) / (
            emphasis[number] + total / len(places) / 2 + step
        )
    for tap in range(len(offsets)):
        own, anchor = offsets[tap], anchors[tap]
        for number in range(len(places)):
            difference = at(planes, places[number] + own) - at(planes, places[number] + anchor)
            rows[tap, number] = difference * emphasis[number]
