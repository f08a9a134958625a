"""Trains the post filter to predict the error that the plane coder leaves."""

from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from pcaimage.codec.bitstream.tiling import Tiling
from pcaimage.codec.decoding.assembly import surround
from pcaimage.codec.decoding.tile_planes import Canvas, collect
from pcaimage.codec.planes.coder import Tools
from pcaimage.codec.planes.writer import TileWriter
from pcaimage.codec.postfilter.features import (
    INPUTS,
    LAYERS,
    PLANES,
    VALUE_BITS,
    read_features,
    work_for,
)
from pcaimage.codec.postfilter.network import CHANNELS, NETWORK, WEIGHT_BITS, WEIGHT_TRANSFORM
from pcaimage.compiled.records import new_record
from training.pictures import SIDE, Example
from training.samples import EFFORT, uncached_kernel, with_projections

CELLS = SIDE // 2
CROP, BATCH = 40, 16  # cells, crops
ERROR_FLOOR = 0.01  # in squared steps: nearly exact pictures do not get all the attention
TILED_EVERY = 4  # pictures, so that the network learns to hide tile borders


@uncached_kernel
def _read_all(
    planes: np.ndarray, notes: np.ndarray, work: tuple[np.ndarray, ...], features: np.ndarray
) -> None:
    for row in range(len(features)):
        read_features(planes, notes, row, work, features[row])


def make_pairs(
    model: np.ndarray, examples: Iterable[Example]
) -> list[tuple[Tensor, Tensor, float]]:
    """For each example, the network's input, the error to predict, and the weight of its loss."""
    trained, pairs = with_projections(model), []
    whole = Tiling(SIDE, SIDE, SIDE, SIDE)
    for number, (planes, step, drawn, guided) in enumerate(examples):
        if not guided:
            continue
        around, errors = [], np.zeros((PLANES, SIDE, SIDE))
        for tile in whole if number % TILED_EVERY else Tiling(SIDE, SIDE, SIDE // 3, SIDE // 3):
            part = planes[:, tile.rows, tile.columns]
            writer = TileWriter(tile.size, Tools(guided, drawn, False), EFFORT, trained)
            rebuilt = map(writer.write, part, [step] * len(part))
            decoded = collect(writer, rebuilt, len(part), (step, step), True)
            errors[: len(part), tile.rows, tile.columns] = (part - decoded.planes) / step
            around.append((tile, decoded))
        surround(canvas := Canvas.blank(PLANES, (SIDE, SIDE)), whole[0], around)
        features = np.empty((CELLS + 2 * LAYERS, CELLS + 2 * LAYERS, INPUTS), np.int16)
        _read_all(*canvas, work_for(canvas.planes), features)
        cells = errors.reshape(PLANES, CELLS, 2, CELLS, 2).transpose(1, 3, 0, 2, 4)
        inputs = torch.tensor(features * np.float32(2.0**-VALUE_BITS)).bfloat16()
        wanted = torch.tensor(cells.reshape(CELLS, CELLS, -1)).bfloat16()
        pairs.append((inputs, wanted, 1 / (np.mean(errors**2) + ERROR_FLOOR)))
    return pairs


def new_network() -> nn.Sequential:
    widths = [INPUTS, *[CHANNELS] * (LAYERS - 1), INPUTS]
    layers = [nn.Conv2d(a, b, 3) for a, b in pairwise(widths)]
    layers[-1].weight.data *= 0.05
    layers[-1].bias.data *= 0
    parts = [part for layer in layers for part in (layer, nn.ReLU(inplace=True))][:-1]
    return nn.Sequential(*parts).to(memory_format=torch.channels_last)


def _orthogonal(matrix: Tensor) -> Tensor:
    """The matrix with its singular values all set to 1, as in the Muon optimiser."""
    values, vectors = torch.linalg.eigh(matrix @ matrix.T)
    floor = values[-1] * 1e-5 + 1e-20
    return (vectors * (values.clamp(min=0) + floor).rsqrt()) @ vectors.T @ matrix


def fit(network: nn.Sequential, pairs: list, steps: int, rate: float) -> None:
    rng, layers = np.random.default_rng(0), network[::2]
    momenta = [torch.zeros_like(layer.weight) for layer in layers]
    biases = torch.optim.Adam([layer.bias for layer in layers])
    gains = []
    for step in range(steps):
        crops = []
        for number, y, x in rng.integers((len(pairs), *[CELLS - CROP + 1] * 2), size=(BATCH, 3)):
            inputs, wanted, weight = pairs[number]
            wide = CROP + 2 * LAYERS
            crops.append(
                (inputs[y : y + wide, x : x + wide], wanted[y : y + CROP, x : x + CROP], weight)
            )
        inputs, wanted = (torch.stack([crop[n] for crop in crops]) for n in (0, 1))
        weights, wanted = torch.tensor([float(crop[2]) for crop in crops]), wanted.float()
        with torch.autocast("cpu", torch.bfloat16):
            guessed = network(inputs.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[..., : 4 * PLANES]
        loss = (guessed.float() - wanted).square().mean(dim=(1, 2, 3)) @ weights
        network.zero_grad()
        loss.backward()
        now = rate * min((step + 1) / 100, 1 - step / steps)
        with torch.no_grad():
            for layer, momentum in zip(layers, momenta, strict=True):
                momentum.lerp_(layer.weight.grad, 0.05)
                direction = _orthogonal(layer.weight.grad.lerp(momentum, 0.95).flatten(1))
                layer.weight.mul_(1 - 0.02 * now).sub_(now * direction.view(layer.weight.shape))
        biases.param_groups[0]["lr"] = now / 4
        biases.step()
        gains.append((loss.item(), float(wanted.square().mean(dim=(1, 2, 3)) @ weights)))
        if len(gains) == 2000 or step == steps - 1:
            after, before = np.sum(gains, axis=0)
            print(f"  step {step + 1}: {10 * np.log10(before / after):.3f} dB")
            gains.clear()


def save(network: nn.Sequential, path: Path) -> None:
    record = new_record(NETWORK)
    for number, layer in enumerate(network[::2]):
        weights = layer.weight.detach().numpy()
        fixed = np.rint(weights * 2**WEIGHT_BITS)
        assert np.abs(WEIGHT_TRANSFORM @ fixed @ WEIGHT_TRANSFORM.T).max() < 2**15
        outputs, inputs = fixed.shape[:2]
        record["weights"][0, number, :outputs, :, :, :inputs] = fixed.transpose(0, 2, 3, 1)
        # Half a unit more makes the kernel's shift round to nearest.
        bias = (layer.bias.detach().numpy() * 2**VALUE_BITS + 0.5) * 2**WEIGHT_BITS
        record["bias"][0, number, : len(bias)] = np.rint(bias)
    np.save(path, record.view(np.uint8))
