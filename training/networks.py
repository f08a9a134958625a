"""Fits the two small networks of each shape: the prior and the encoder's ranker."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding_bag

from pcaimage.codec.planes import model as layout
from pcaimage.codec.planes.choice import RANKER_CONTEXT_SHARE, RANKER_FLOOR
from pcaimage.codec.planes.model import CONTEXT_BITS, LOGIT_BITS, NETWORK_BITS, interleave
from pcaimage.codec.planes.shapes import CLASS_START, CLASSES, MOST_CLASSES, PADDED_CONTEXT, TERMS
from pcaimage.codec.planes.syntax import BUCKET_OF
from training.classes import Classes, joined, rough_costs

BATCH = 512
FEWEST_STEPS = 20  # the schedule warms up over a tenth of them
LN2 = float(np.log(2))  # the model's logits are base 2
RANKER_GAIN = 6  # brings the ranker's inputs, whose norm is about 1, near unit size


def _train(
    parameters: Iterable[Tensor], loss: Callable[[Tensor], Tensor], count: int, steps: int
) -> float:
    """Return the loss on a twentieth of the samples, which is held out."""
    held_out, steps = count // 20, max(steps, FEWEST_STEPS)
    optimiser = torch.optim.AdamW(parameters, weight_decay=0.08, betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, steps, pct_start=0.1)
    for _ in range(steps):
        optimiser.zero_grad()
        loss(torch.randint(held_out, count, (BATCH,))).backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        return float(loss(torch.arange(held_out)))


def _fixed(values: Tensor, bits: int) -> np.ndarray:
    return (values.detach() * 2**bits).round().clamp(-32767, 32767).numpy()


def _store_matrix(field: np.ndarray, weights: Tensor) -> None:
    padded = np.pad(_fixed(weights, NETWORK_BITS), ((0, -len(weights) % 16), (0, 0)))
    field[: padded.size] = interleave(padded)


def fit_prior(model: np.ndarray, shape: int, samples: np.ndarray, step_share: float) -> None:
    classes = int(CLASSES[shape])
    context = torch.tensor(samples["context"] * np.float32(2.0**-CONTEXT_BITS))
    hints, labels = (torch.tensor(samples[name].astype(int)) for name in ("hints", "label"))
    buckets = torch.tensor(BUCKET_OF[samples["count"]])
    first = nn.Linear(PADDED_CONTEXT[shape], layout.PRIOR_HIDDEN, bias=False)
    last = nn.Linear(layout.PRIOR_HIDDEN, layout.LOGITS)
    table = nn.Parameter(torch.zeros(layout.HINT_ROWS, layout.PRIOR_HIDDEN))
    count_bias = nn.Parameter(torch.zeros(classes, layout.SYMBOLS))

    def loss(batch: Tensor) -> Tensor:
        # A block and its negative are equally likely.
        signed = context[batch] * (torch.randint(2, (len(batch), 1)) * 2 - 1)
        logits = last((first(signed) + embedding_bag(hints[batch], table, mode="sum")).relu())
        counts = logits[:, MOST_CLASSES:] + count_bias[labels[batch]]
        return cross_entropy(logits[:, :classes], labels[batch]) + cross_entropy(
            counts, buckets[batch]
        )

    steps = int(np.clip(25 * len(samples) / BATCH, 600, 8000) * step_share)
    parameters = [*first.parameters(), *last.parameters(), table, count_bias]
    bits = _train(parameters, loss, len(samples), steps) / LN2
    print(f"  shape {shape}: {len(samples):,} blocks, {bits:.2f} bits for class and count")
    _store_matrix(model["prior_in"][0, shape], first.weight)
    _store_matrix(model["prior_out"][0, shape], last.weight / LN2)
    model["prior_hints"][0, shape] = _fixed(table, LOGIT_BITS)
    model["prior_bias"][0, shape] = _fixed(last.bias / LN2, LOGIT_BITS)
    span = slice(*CLASS_START[shape : shape + 2])
    model["count_bias"][0, span] = _fixed(count_bias / LN2, LOGIT_BITS)


def fit_ranker(
    model: np.ndarray, shape: int, samples: np.ndarray, classes: Classes, step_share: float
) -> None:
    """Learn to tell the cheap classes from a block without trying them."""
    blocks, terms, hidden = joined(samples), TERMS[shape], layout.RANKER_HIDDEN[shape]
    costs = torch.tensor(rough_costs(classes, blocks)[0])
    least = costs.min(dim=1, keepdim=True).values
    wanted = torch.softmax((least - costs) / (0.15 + 0.1 * least.sqrt()), dim=1)
    blocks[:, :terms] -= blocks[:, terms:] @ classes.predictions[0].T.astype(np.float32)
    energy = (
        np.sum(blocks[:, :terms] ** 2, axis=1) + RANKER_CONTEXT_SHARE * samples["contrast"] ** 2
    )
    blocks *= RANKER_GAIN / np.sqrt(energy + RANKER_FLOOR)[:, None]
    inputs = torch.from_numpy(blocks)
    first = nn.Linear(blocks.shape[1], hidden, bias=False)
    middle, last = nn.Linear(hidden, 64), nn.Linear(64, CLASSES[shape])

    def loss(batch: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            logits = last(middle(first(inputs[batch]).abs()).relu())
        return cross_entropy(logits.float(), wanted[batch])

    parameters = [*first.parameters(), *middle.parameters(), *last.parameters()]
    bits = _train(parameters, loss, len(blocks), int(9000 * step_share)) / LN2
    print(f"  shape {shape}: {bits:.2f} bits of doubt left by the ranker")
    _store_matrix(model["ranker_in"][0, shape], first.weight * RANKER_GAIN)
    _store_matrix(model["ranker_middle"][0, shape], middle.weight)
    _store_matrix(model["ranker_out"][0, shape], last.weight / LN2)
    model["ranker_bias"][0, shape, 0] = _fixed(middle.bias, LOGIT_BITS)
    model["ranker_bias"][0, shape, 1, : CLASSES[shape]] = _fixed(last.bias / LN2, LOGIT_BITS)
