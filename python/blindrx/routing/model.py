"""Model files: safetensors that hold numbers and JSON, and never code."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ..blindrx_python import kernels
from ..files import StrPath, atomic
from ..phy.link import Link

FORMAT_VERSION = 1
# A model predicts for R_0 to R_8.
BRANCHES: int = kernels.max_passes
SHIPPED = Path(__file__).with_name("models")
# The shipped models, and what each of them reads.
INPUT_OF = {"pilot": "pilot", "blind": "blind", "paper": "raw"}
MAX_MIN = "max-min"
# The network of the shipped "pilot" model, which is also told the grant.
GENERAL = "general"
_HEADER = "blindrx"
_WEIGHTS, _EARLY_TERMINATION = "network.", "give_up"


def link_key(link: Link, antennas: int, input_name: str) -> dict[str, Any]:
    """All that decides what decodes and how that looks in the input; not the cell or the RNTI."""
    settings = link.settings
    users = settings.get("user", [settings])
    key = {
        "frame": link.frame,
        "subcarriers": link.subcarriers,
        "symbols": link.symbols,
        "layers": link.layers,
        "antennas": antennas,
        "payload_bytes": list(link.user_bytes),
        "modulation": [user["modulation"] for user in users],
        "rv": [user.get("rv", [0])[0] for user in users],
        "code": settings.get("code", "turbo"),
    }
    key |= {
        name: settings[name] for name in ("construction", "crc", "list_size") if name in settings
    }
    if settings.get("pilot_symbols", 1) > 1:
        key["pilot_symbols"] = settings["pilot_symbols"]
    if link.users > 1:
        key["dci_cyclic_shift"] = [user["dci_cyclic_shift"] for user in users]
    if input_name != "pilot":
        key |= {"fft_size": link.fft_size, "first_subcarrier": link.first_subcarrier}
    return key


@dataclass
class Model:
    """`network` is only a name. `scale` multiplies its log odds, which calibrates them.

    `link` is empty if it serves every grant. `early_termination` has the weights of that
    rule, and `note` tells of data and scores.
    """

    input: str
    link: dict[str, Any]
    network: str
    weights: dict[str, NDArray[Any]]
    scale: float = 1.0
    early_termination: NDArray[np.float32] = field(default_factory=lambda: np.zeros(0, np.float32))
    note: dict[str, Any] = field(default_factory=dict)

    def save(self, path: StrPath) -> None:
        tensors = {_WEIGHTS + name: values for name, values in self.weights.items()}
        tensors[_EARLY_TERMINATION] = self.early_termination
        header = {
            name: getattr(self, name) for name in ("input", "link", "network", "scale", "note")
        }
        header |= {"format": FORMAT_VERSION, "sha256": _digest(tensors)}
        with atomic(path) as draft:
            draft.write_bytes(save(tensors, {_HEADER: json.dumps(header)}))

    @classmethod
    def load(cls, path: StrPath) -> Model:
        if not Path(path).is_file():
            raise ValueError(f"model {str(path)!r} is no file, and none of {', '.join(INPUT_OF)}")
        try:
            with safe_open(path, "numpy") as stored:
                header = json.loads(stored.metadata()[_HEADER])
                if header["format"] != FORMAT_VERSION:
                    raise ValueError(f"it has format {header['format']}, not {FORMAT_VERSION}")
                tensors = {name: stored.get_tensor(name) for name in list(stored.keys())}
            if header["sha256"] != _digest(tensors):
                raise ValueError("its weights do not match their checksum")
            rule = tensors.pop(_EARLY_TERMINATION)
            kernels.success_estimator(rule.ravel())
            weights = {name.removeprefix(_WEIGHTS): values for name, values in tensors.items()}
            return cls(
                str(header["input"]),
                dict(header["link"]),
                str(header["network"]),
                weights,
                float(header["scale"]),
                rule,
                header["note"],
            )
        except (KeyError, TypeError) as error:
            raise ValueError(f"model {path} was not made by blindrx train") from error
        except (SafetensorError, ValueError) as error:
            raise ValueError(f"model {path} cannot be used: {error}") from error

    def general_network(self) -> Any:
        """The kernel that runs a "general" network without Torch."""
        try:
            rows = [
                part.T.ravel()
                for layer in ("bands", "head.0", "head.2", "head.4")
                for part in (self.weights[f"{layer}.bias"], self.weights[f"{layer}.weight"])
            ]
        except KeyError as error:
            raise ValueError(f"the weights do not fit the network: {error} is missing") from error
        return kernels.network.general(np.concatenate(rows), self.scale)

    def mismatch(self, link: Link, antennas: int) -> str:
        """How the model's link differs from this one, if it does."""
        return "; ".join(
            f"{name} {self.link.get(name)}, not {value}"
            for name, value in link_key(link, antennas, self.input).items()
            if self.link and self.link.get(name) != value
        )


def _digest(tensors: dict[str, NDArray[Any]]) -> str:
    return hashlib.sha256(b"".join(tensors[name].tobytes() for name in sorted(tensors))).hexdigest()


@cache
def _shipped(name: str) -> list[Model]:
    return [Model.load(path) for path in sorted(SHIPPED.glob(f"*.{name}.safetensors"))]


def find_model(link: Link, model: StrPath, antennas: int) -> Model | None:
    """A file's model, or the shipped one of that name, or else "pilot". None stands for max-min."""
    if model == MAX_MIN:
        return None
    if model not in INPUT_OF:
        return Model.load(model)
    shipped = _shipped(str(model)) + _shipped("pilot")
    return next(each for each in shipped if not each.mismatch(link, antennas))


def estimator_of(model: Model | None) -> Any:
    """The kernels' `success_estimator`, for predictions that come with the packets."""
    return kernels.success_estimator(model.early_termination.ravel() if model else [])


def give_up_rule(link: Link, model: StrPath = "pilot", antennas: int = 2) -> Any:
    """The `give_up` of an `iterative_receiver` behind a router with this model."""
    return estimator_of(find_model(link, model, antennas))
