"""One page or frame: what readers return, and what the codec and the denoiser work on."""

from dataclasses import dataclass, field

import numpy as np

from pcaimage.metadata import Metadata


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: np.ndarray  # (H, W) or (H, W, C), upright; bool for a 1-bit page, True being white
    alpha: np.ndarray | None = None  # (H, W), not premultiplied
    metadata: Metadata = field(default_factory=Metadata)
