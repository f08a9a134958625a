"""Two groups that overlap in each of 104 variables, and that one component separates.

Writes clusters.npy and clusters.txt, which this command draws (with --dims 1 for one component):

    pcaimage analyze clusters.npy --table --labels clusters.txt
"""

from pathlib import Path

import numpy as np

import pcaimage

rng = np.random.default_rng(0)
treated = np.arange(200) >= 100
# The treatment moves each variable a little, up or down.
effect = rng.choice([-0.8, 0.8], 104)
table = rng.standard_normal((200, 104)) + np.outer(treated, effect)


def share_separated(values: np.ndarray) -> float:
    """The share of samples that a cut at the mean puts with their own group."""
    agreement = np.mean((values > values.mean()) == treated)
    return max(agreement, 1 - agreement)


scores = pcaimage.PCA(2).fit_transform(table)
print(f"best single variable: {max(map(share_separated, table.T)):.0%} separated")
print(f"first component: {share_separated(scores[:, 0]):.0%} separated")
print(f"second component: {share_separated(scores[:, 1]):.0%} separated")

np.save("clusters.npy", table)
Path("clusters.txt").write_text("\n".join(np.where(treated, "treated", "control")) + "\n")
