"""Fits the rule by which `adaptive` stops early. receiver/success_estimate.h says what it is."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from ..blindrx_python import kernels
from ..routing.model import BRANCHES
from .dataset import Arrays, DataSet

_RULE = kernels.early_termination
_BATCH, _FEWEST_EPOCHS, _MOST_EPOCHS, _USUAL_STEPS, _CHECKS = 512, 4, 100, 3000, 20


def _examples(
    predicted: NDArray[np.float32], data: DataSet | Arrays, chosen: NDArray[np.bool_]
) -> Tensor:
    """A row for each pass that failed: the evidence, then the share of the undelivered users that
    1, 2, ... further passes delivered, or -1 beyond the last pass.
    """
    parts = []
    for passes in range(1, BRANCHES):
        rows = chosen & (data["passes"] > passes) & np.isfinite(predicted[:, -1])
        decoded = data["decoded"][rows, passes - 1 :]
        gains = (decoded[:, 1:] - decoded[:, :1]) / (1 - decoded[:, :1])
        evidence = _RULE.evidence(predicted[rows], data["traces"][rows], passes)
        padded = np.pad(gains, [(0, 0), (0, passes - 1)], constant_values=-1)
        parts.append(np.hstack([evidence, padded]))
    return torch.from_numpy(np.concatenate(parts))


def _loss(weights: Tensor, examples: Tensor) -> Tensor:
    values, prior_odds, gains = examples.split([_RULE.inputs, BRANCHES - 1, BRANCHES - 1], 1)
    odds = prior_odds + (values @ weights[: _RULE.inputs]).relu() @ weights[_RULE.inputs :].T
    return functional.binary_cross_entropy_with_logits(odds, gains, (gains >= 0).float())


def fit_early_termination(
    predicted: NDArray[np.float32], data: DataSet | Arrays, validation: NDArray[np.bool_]
) -> NDArray[np.float32]:
    """The weights that do best on the `validation` packets. With too few failures, that is none."""
    learn, check = (_examples(predicted, data, rows) for rows in (~validation, validation))
    weights = 0.2 * torch.randn(_RULE.inputs + BRANCHES - 1, _RULE.units)
    weights[_RULE.inputs :] = 0
    best = weights.clone()
    steps = max(_USUAL_STEPS, _FEWEST_EPOCHS * len(learn) // _BATCH)
    stretch = min(_MOST_EPOCHS * len(learn) // _BATCH, steps) // _CHECKS
    if not stretch or not len(check):
        return best.numpy()

    optimizer = torch.optim.AdamW([weights.requires_grad_()], weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 0.02, _CHECKS * stretch, pct_start=0.1
    )
    least = _loss(best, check)
    for _ in range(_CHECKS):
        for rows in torch.randint(len(learn), (stretch, _BATCH)):
            optimizer.zero_grad()
            _loss(weights, learn[rows]).backward()
            optimizer.step()
            schedule.step()
        if (loss := _loss(weights.detach(), check)) < least:
            least, best = loss, weights.detach().clone()
    return best.numpy()
