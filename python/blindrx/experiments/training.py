"""Trains a router on a data set. Importing this imports Torch."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from ..routing import networks
from ..routing.model import Model, link_key
from ..routing.router import Router
from .dataset import Arrays, DataSet
from .early_termination import fit_early_termination
from .evaluation import accuracy_of

_HELD_OUT = 0.2
_FEWEST_REALISATIONS = 5
_LEAST_BATCH, _MOST_BATCH, _PAPER_BATCH = 32, 256, 128
_MOST_BATCHES = 1000
_USUAL_STEPS, _MOST_EPOCHS, _PAPER_EPOCHS = 4000, 40, 6

Progress = Callable[[float], None]


def held_out(realisations: NDArray[Any], seed: int) -> NDArray[np.bool_]:
    """A fifth of the channel realisations, with all their packets."""
    distinct = np.unique(realisations)
    if len(distinct) < _FEWEST_REALISATIONS:
        raise ValueError(
            f"training needs {_FEWEST_REALISATIONS} channel realisations or more, "
            f"and the data set has {len(distinct)}"
        )
    chosen = np.random.default_rng(seed).permutation(distinct)[: round(_HELD_OUT * len(distinct))]
    return np.isin(realisations, chosen)


def seeded(network: Any, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    return networks.build(network)


def _loss(scores: Tensor, decoded: Tensor) -> Tensor:
    if scores.shape[1] == 2:
        return functional.cross_entropy(scores, (decoded[:, 0] < 1).long())
    return functional.binary_cross_entropy_with_logits(scores, decoded)


def _scores(network: nn.Module, features: Tensor, rows: Tensor, device: str) -> Tensor:
    network.eval()
    with torch.no_grad():
        return torch.cat([network(features[part].to(device)).cpu() for part in rows.split(4096)])


def _optimizer(network: nn.Module, steps: int) -> tuple[Any, Any]:
    """The paper's network gets its Table VI: SGD with momentum, at a rate of 0.01."""
    if isinstance(network, networks.PaperNetwork):
        optimizer: Any = torch.optim.SGD(network.parameters(), lr=0.01, momentum=0.9)
        return optimizer, torch.optim.lr_scheduler.ConstantLR(optimizer, 1.0)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    return optimizer, torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 6e-3, steps + 10, pct_start=0.15
    )


def fit(
    network: nn.Module,
    features: NDArray[np.float32],
    decoded: NDArray[np.float32],
    validation: NDArray[np.bool_],
    epochs: int | None = None,
    device: str = "cpu",
    on_progress: Progress = lambda share: None,
) -> float:
    """Leaves the weights of the epoch that did best on the `validation` rows.

    Returns the factor on the log odds that calibrates them there.
    """
    inputs, labels = torch.from_numpy(features), torch.from_numpy(decoded)
    learn, check = (torch.from_numpy(np.flatnonzero(rows)) for rows in (~validation, validation))
    as_paper = isinstance(network, networks.PaperNetwork)
    size = _PAPER_BATCH if as_paper else min(max(len(learn) // 100, _LEAST_BATCH), _MOST_BATCH)
    size = max(size, len(learn) // _MOST_BATCHES)
    batches = math.ceil(len(learn) / size)
    usual = min(max(_USUAL_STEPS // batches, _PAPER_EPOCHS), _MOST_EPOCHS)
    epochs = epochs or (_PAPER_EPOCHS if as_paper else usual)
    optimizer, schedule = _optimizer(network.to(device), epochs * batches)

    least, best = math.inf, None
    for epoch in range(epochs):
        network.train()
        for rows in learn[torch.randperm(len(learn))].tensor_split(batches):
            optimizer.zero_grad()
            _loss(network(inputs[rows].to(device)), labels[rows].to(device)).backward()
            optimizer.step()
            schedule.step()
        loss = float(_loss(_scores(network, inputs, check, device), labels[check]))
        if loss < least:
            least, best = loss, networks.weights_of(network)
        on_progress((epoch + 1) / epochs)
    if best is None:
        raise ValueError("training diverged: the network's loss is not a number")
    networks.set_weights(network.cpu(), best)
    scores = _scores(network, inputs, check, "cpu")
    return min(
        np.geomspace(0.5, 2, 29).tolist(), key=lambda by: float(_loss(by * scores, labels[check]))
    )


def fit_model(
    network: nn.Module,
    input: str,
    features: NDArray[np.float32],
    labels: DataSet | Arrays,
    validation: NDArray[np.bool_],
    epochs: int | None = None,
    device: str = "cpu",
    on_progress: Progress = lambda share: None,
) -> Model:
    """The network, and then the early-termination rule on its predictions. It names no link."""
    with networks.one_thread():
        scale = fit(network, features, labels["decoded"], validation, epochs, device, on_progress)
        predicted = networks.probabilities(network, features, scale)
        rule = fit_early_termination(predicted, labels, validation)
    return Model(input, {}, networks.name_of(network), networks.weights_of(network), scale, rule)


def train(
    data: DataSet,
    network: Any = "pilot",
    input: str | None = None,
    *,
    epochs: int | None = None,
    seed: int = 0,
    device: str | None = None,
    on_progress: Progress = lambda share: None,
) -> Model:
    """`network` is what `Router.load` takes; an instance goes on from the weights that it has.

    `device` defaults to CUDA where there is one. On a CPU, a seed gives the same model each time.
    """
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    if device == "cuda" and not torch.cuda.is_available():
        raise ValueError("device cuda is not available to this Torch")
    made = seeded(network, seed)
    router = Router(data.link, made, input, data.antennas)
    if not list(made.parameters()):
        raise ValueError(f"network {networks.name_of(made)} has no parameters to train")
    validation = held_out(data["realisation"], seed)
    features = router.network_input(data[router.input])
    model = fit_model(made, router.input, features, data, validation, epochs, device, on_progress)
    model.link = link_key(data.link, data.antennas, router.input)
    with networks.one_thread():
        checked = networks.probabilities(made, features[validation], model.scale)
    model.note = {
        "data": data.note,
        "seed": seed,
        "parameters": sum(values.numel() for values in made.parameters()),
        "held_out": accuracy_of(checked, data["decoded"][validation], data.link.users),
    }
    return model
