"""The network that tells noise from detail. It runs on NumPy, and is trained on PyTorch.

Each block is seen alone, then beside the most telling blocks of its brightness and of the whole
picture. It then gives its own noise and a weight, and one curve by brightness is fitted to those.
"""

from collections.abc import Mapping
from types import ModuleType
from typing import Any, NamedTuple

POOLED = 12  # the leading features, which are pooled as they are
DOUBTS = (0.15, 0.3, 0.5)  # chances that any noise is less than each of `Outputs.shortfalls`


class Outputs(NamedTuple):
    """For each picture. Levels and ratios are logarithms, and chances are log-odds."""

    levels: Any  # (B, N): the deviation of luma's noise in each block, in `Described.unit`
    ratios: Any  # (B, 4): to that, of each plane at its strongest frequencies, and of one sample
    shortfalls: Any  # (B, DOUBTS): of the true level to this one
    strength: Any  # the share of those levels that the filter does best with, if not white
    white: Any
    clean: Any


def run_network(
    weights: Mapping[str, Any], features: Any, groups: Any, shapes: Any, xp: ModuleType
) -> Outputs:
    """The arrays of `Described`, for a batch of pictures. `xp` is their library."""

    def layer(name: str, *inputs: Any) -> Any:
        return xp.concatenate(inputs, axis=-1) @ weights[f"{name}_weight"] + weights[f"{name}_bias"]

    def shares(scores: Any) -> Any:
        odds = xp.exp(scores - xp.amax(scores, axis=1, keepdims=True)) + 1e-12
        return odds / odds.sum(axis=1, keepdims=True)

    def mean(values: Any) -> Any:
        return values.mean(axis=1, keepdims=True)

    inputs = ((features - weights["centre"]) / weights["spread"]).clip(-8, 8)
    hidden = layer("second", layer("first", inputs).clip(0)).clip(0)
    attention = shares(layer("attention", hidden))
    values = xp.concatenate([inputs[..., :POOLED], layer("values", hidden)], axis=-1)
    whole = (attention.mT @ values).reshape(len(values), 1, -1)
    whole = layer("whole", whole, mean(hidden)).clip(0)
    alike = groups * attention[..., :1]
    alike = groups @ ((alike / (alike.sum(axis=1, keepdims=True) + 1e-20)).mT @ values)
    hidden = (layer("block", hidden, alike) + layer("context", whole)).clip(0)

    verdicts = layer("verdicts", hidden)
    levels, trust = features[..., :1] + verdicts[..., :1], shares(verdicts[..., 1:])
    whole = layer("summary", whole, trust.mT @ hidden, mean(hidden)).clip(0)
    # Least squares, drawn towards the curve that the whole picture suggests.
    centre, shapes = trust.mT @ levels, shapes - trust.mT @ shapes
    likely, firmness = (
        layer("likely", whole).mT / 8,
        xp.exp(layer("firmness", whole).clip(-4, 8) - 3),
    )
    normal = shapes.mT @ (trust * shapes) + firmness * xp.eye(shapes.shape[2], dtype=shapes.dtype)
    shown = shapes.mT @ (trust * (levels - centre - shapes @ likely))
    curve = centre + shapes @ (likely + xp.linalg.solve(normal, shown))
    rest = layer("output", whole)[:, 0]
    return Outputs(curve[..., 0] + rest[:, :1], rest[:, 1:5], rest[:, 8:], *rest[:, 5:8].T)
