"""What both trainings share."""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
import torch

from pcaimage.denoising.models import FOLDER


def arguments(description, pictures, steps):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--photos", type=Path, default=Path("../shared/data/train"))
    parser.add_argument("--pictures", type=int, default=pictures, help="how many to simulate")
    parser.add_argument("--steps", type=int, default=steps)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the examples between runs")
    torch.manual_seed(0)
    cv2.setNumThreads(1)
    return parser


def cached(folder, name, make):
    if folder is None:
        return make()
    path = folder / f"{name}.pt"
    if not path.exists():
        torch.save(make(), path)
    return torch.load(path)


def optimise(network, batch_loss, steps, rate, decay):
    optimiser = torch.optim.AdamW(network.parameters(), rate, (0.9, 0.99), weight_decay=decay)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, rate, steps, pct_start=0.05, anneal_strategy="linear", cycle_momentum=False
    )
    losses = []
    for step in range(1, steps + 1):
        loss = batch_loss()
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if step % (steps // 10) == 0:
            print(f"step {step}: {np.mean(losses):.4f}, {time.process_time():.0f} s", flush=True)
            losses.clear()


def save(name, network):
    weights = {key: value.half().numpy() for key, value in network.state_dict().items()}
    np.savez_compressed(FOLDER / f"{name}.npz", **weights)
