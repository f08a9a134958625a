"""What the networks' trainings share."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

_WARM_UP = 0.02
_NARROWEST = 20  # a matrix with a shorter side is a network's way out


def cached(folder: Path | None, name: str, make: Callable[[], Any]) -> Any:
    if folder is None:
        return make()
    path = folder / f"{name}.pt"
    if not path.exists():
        torch.save(make(), path)
    return torch.load(path)


def optimise(
    network: torch.nn.Module,
    batch_loss: Callable[[], torch.Tensor],
    steps: int,
    rate: float,
    decay: float,
) -> None:
    # Orthogonalised steps (Muon) get much further than Adam's in a few minutes of CPU.
    inner = {
        name: value
        for name, value in network.named_parameters()
        if (value.ndim == 4 and not name.startswith("exit"))
        or (value.ndim == 2 and min(value.shape) >= _NARROWEST)
    }
    others = [value for name, value in network.named_parameters() if name not in inner]
    optimisers = [torch.optim.AdamW(others, rate, (0.9, 0.99), weight_decay=decay)]
    # Muon takes matrices, so it gets flat views of the kernels, which are stored channels last.
    flat = [(value, _flat(value.data)) for value in inner.values()]
    if flat:
        matrices = [matrix for _, matrix in flat]
        optimisers.append(torch.optim.Muon(matrices, rate, decay, adjust_lr_fn="match_rms_adamw"))
    losses = []
    for step in range(1, steps + 1):
        done = (step - 0.5) / steps
        loss = batch_loss()
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        for value, matrix in flat:
            matrix.grad = _flat(value.grad)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min(done / _WARM_UP, 1 - done)
            optimiser.step()
        losses.append(loss.item())
        if step % max(steps // 10, 1) == 0:
            print(f"step {step}: {np.mean(losses):.4f}, {time.process_time():.0f} s", flush=True)
            losses.clear()


def _flat(kernels: torch.Tensor) -> torch.Tensor:
    if kernels.ndim == 2:
        return kernels
    return kernels.permute(0, 2, 3, 1).view(len(kernels), -1)
