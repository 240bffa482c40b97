"""The built-in networks, and how any network is named and run. Importing this imports Torch.

A network maps (packets, rows, columns) to the log odds of R_0 to R_8, or, as the paper's does, to
scores for its two classes: that R_0 decodes the packet, and that it does not.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..user_code import first_line, imported
from .model import BRANCHES, GENERAL

_CERTAIN = 20.0
_MOST_AT_ONCE = 2048


def _head(inputs: int, width: int, outputs: int = BRANCHES) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, width),
        nn.ReLU(),
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, outputs),
    )


class _Convolution(nn.Linear):
    """Along axis 1 of (packets, bands, channels), over `span` bands that do not overlap.

    It equals `nn.Conv1d` with that stride, in a third of the time at these sizes.
    """

    def __init__(self, channels: int, outputs: int, span: int = 1) -> None:
        super().__init__(channels * span, outputs)

    def forward(self, bands: Tensor) -> Tensor:
        return super().forward(bands.reshape(len(bands), -1, self.in_features)).relu()


class PilotNetwork(nn.Module):
    """The whole band's SINRs go straight to the head, and a convolution adds how they vary."""

    input = "pilot"

    def __init__(self) -> None:
        super().__init__()
        self.bands = _Convolution(10, 8, span=2)
        self.head = _head(18, 32)

    def forward(self, pilot: Tensor) -> Tensor:
        across = self.bands(pilot[:, :, 1:].transpose(1, 2)).mean(1)
        return 4 * self.head(torch.cat([pilot[:, :, 0], across], 1))


class GeneralNetwork(nn.Module):
    """For any grant, whose two rows follow the input's ten. It judges each SINR by its margin over
    what the layer needs, and scales its answer, since a long block's waterfall is steeper.

    Receivers run it in routing/general_network.cc, which a test holds to this definition.
    """

    input = "pilot"
    reads_grant = True

    def __init__(self) -> None:
        super().__init__()
        self.bands = _Convolution(6, 16, span=2)
        self.head = _head(50, 96, BRANCHES + 1)

    def forward(self, rows: Tensor) -> Tensor:
        pilot, grant = rows.split(10, 1)
        margins = (2 * (pilot[:, :6] - grant[:, :, :1].repeat(1, 3, 1))).tanh()
        across = self.bands(margins[:, :, 1:].transpose(1, 2)).mean(1)
        seen = torch.cat([3 * margins[:, :, 0], pilot[:, :, 0], grant.flatten(1), across], 1)
        odds, steepness = self.head(seen).split(BRANCHES, 1)
        return 8 * odds * steepness.sigmoid()


class BlindNetwork(nn.Module):
    """Settles on a noise level first, then rates each band against it, and pools the ratings."""

    input = "blind"

    def __init__(self) -> None:
        super().__init__()
        self.noise = _head(36, 48, 8)
        self.bands = nn.Sequential(_Convolution(6, 32), _Convolution(32, 24))
        self.head = _head(32, 48)

    def forward(self, blind: Tensor) -> Tensor:
        cues = torch.cat([blind[:, 6:8] + 1.5, blind[:, 8:]], 1)
        noise = self.noise(cues.flatten(1))
        level = cues[:, 0].amax(1, keepdim=True).minimum(cues[:, 1].mean(1, keepdim=True))
        over_noise = blind[:, :6].transpose(1, 2) + 0.5 - (level + noise[:, :1])[:, None]
        return 4 * self.head(torch.cat([self.bands(2 * over_noise).mean(1), noise], 1))


class PaperNetwork(nn.Module):
    """Table IV of Radi et al. Its 384 weights fit pooling by 2x2."""

    input = "raw"

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.ZeroPad2d((0, 1, 0, 1)),
            nn.Conv2d(1, 3, 2),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Flatten(),
            nn.Linear(192, 2),
        )

    def forward(self, raw: Tensor) -> Tensor:
        return self.layers(raw[:, None])


BUILT_IN = {
    "pilot": PilotNetwork,
    "blind": BlindNetwork,
    "paper": PaperNetwork,
    GENERAL: GeneralNetwork,
}


def build(network: Any) -> nn.Module:
    """From a built-in's name, "module:Class", a class that takes no arguments, or an instance.

    The module may lie in the current folder.
    """
    try:
        made = network
        if isinstance(network, str):
            made = BUILT_IN.get(network) or _imported(network)
        made = made if isinstance(made, nn.Module) else made()
    except Exception as error:
        raise ValueError(f"network {network!r} cannot be made: {first_line(error)}") from error
    if not isinstance(made, nn.Module):
        raise ValueError(f"network {network!r} is not a torch.nn.Module")
    return made


def _imported(name: str) -> Any:
    if ":" not in name:
        raise ValueError(f"give {', '.join(BUILT_IN)} or module:Class")
    return imported(name)


def name_of(network: nn.Module) -> str:
    kind = type(network)
    built_in = [name for name, known in BUILT_IN.items() if known is kind]
    return built_in[0] if built_in else f"{kind.__module__}:{kind.__qualname__}"


def weights_of(network: nn.Module) -> dict[str, NDArray[Any]]:
    return {name: values.cpu().numpy().copy() for name, values in network.state_dict().items()}


def set_weights(network: nn.Module, weights: dict[str, NDArray[Any]]) -> None:
    try:
        network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    except RuntimeError as error:
        raise ValueError(f"the weights do not fit the network: {first_line(error)}") from error


def check(network: nn.Module, shape: tuple[int, int]) -> None:
    """A trial on the CPU, so that a network which cannot work fails before any packet comes."""
    try:
        with torch.inference_mode():
            output = tuple(network.cpu().eval()(torch.zeros(3, *shape)).shape)
    except Exception as error:
        raise ValueError(
            f"the network fails on an input of shape {(3, *shape)}: {first_line(error)}"
        ) from error
    if output not in ((3, BRANCHES), (3, 2)):
        raise ValueError(f"the network must give (packets, 9) log odds, not {output} for 3 packets")


def _log_odds(network: nn.Module, features: NDArray[np.float32]) -> NDArray[np.float32]:
    """Two classes say nothing of R_1 to R_7, and take R_8 to decode everything."""
    with torch.inference_mode():
        scores = network(torch.from_numpy(features)).float().numpy()
    if scores.shape[1] == BRANCHES:
        return scores
    odds = np.repeat(scores[:, :1] - scores[:, 1:], BRANCHES, 1)
    odds[:, -1] = _CERTAIN
    return odds


def probabilities(
    network: nn.Module, features: NDArray[np.float32], scale: float
) -> NDArray[np.float32]:
    """(packets, 9), never falling. An overflow is no certainty, so it gives NaN."""
    firsts = range(0, len(features), _MOST_AT_ONCE)
    odds = np.concatenate([_log_odds(network, features[i : i + _MOST_AT_ONCE]) for i in firsts])
    odds[np.isinf(odds)] = np.nan
    return np.maximum.accumulate(0.5 + 0.5 * np.tanh(odds * (scale / 2)), 1)


def use_one_thread() -> int:
    """Torch would take every core, and at these sizes be slower for it. Returns what it had."""
    threads = torch.get_num_threads()
    if threads != 1:
        torch.set_num_threads(1)
    return threads


@contextmanager
def one_thread() -> Iterator[None]:
    threads = use_one_thread()
    try:
        yield
    finally:
        if threads != 1:
            torch.set_num_threads(threads)
