"""Predicts which receiver decodes a packet."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from gnuradio import gr
from numpy.typing import ArrayLike, NDArray

from ..blindrx_python import kernels
from ..files import StrPath
from ..phy.front_end import FrontEnd, checked_iq
from ..phy.link import Link, packet_numbers
from .model import BRANCHES, GENERAL, INPUT_OF, MAX_MIN, Model, estimator_of, find_model, link_key

Floats = NDArray[np.float32]
# The column of a grant's rows that has the information from earlier transmissions.
_EARLIER = 4


class Router:
    """Gives each packet its success probabilities in R_0 to R_8. Threads may share one.

    `Router.load` makes one of a model. The constructor takes a `torch.nn.Module` as it stands and
    the name of its `input`, and without a network gives the max-min rule. With two users, a
    probability is the share of them that is expected to decode.
    """

    def __init__(
        self, link: Link, network: Any = None, input: str | None = None, antennas: int = 2
    ) -> None:
        self.link, self.antennas = Link.load(link), antennas
        self.model: Model | None = None
        self.name, self.network = MAX_MIN, None
        self._torch: Any = None
        # What answers in the absence of a Torch network.
        self._kernel = kernels.network.max_min()
        if network is not None:
            self._torch = import_module(".networks", __package__)
            self.network = self._torch.build(network)
            self.name = self._torch.name_of(self.network)
        self.input: str = input or getattr(self.network, "input", "pilot")
        self._layout = kernels.packet_layout(self.link, antennas)
        self.shape: tuple[int, int] = self.extractor().shape
        #: (1, 2, 9): the rows that describe the link's grant.
        self.grant: Floats = self.extractor().grant
        self._reads_grant = getattr(self.network, "reads_grant", False)
        if self._torch:
            with self.one_thread():
                trial = self.network_input(np.zeros((1, *self.shape), np.float32))
                self._torch.check(self.network, trial.shape[1:])
        elif self.input != "pilot":
            raise ValueError(f"the max-min rule reads the input 'pilot', not {self.input!r}")
        self._reload = partial(Router, self.link, self.network, self.input)

    @classmethod
    def load(
        cls,
        link: Link,
        model: StrPath | Model = "pilot",
        antennas: int | None = None,
        network: Any = None,
    ) -> Router:
        """`model` is "pilot", "blind", "paper", "max-min" or a file.

        A link that no shipped model covers gets "pilot", with a warning. A file made for
        another link is refused. `antennas` defaults to the file's, or 2. A file with the weights of
        your own network needs it named again, as "module:Class", a class or an instance.
        """
        link = Link.load(link)
        found = model if isinstance(model, Model) else find_model(link, model, antennas or 2)
        if found and isinstance(model, str) and INPUT_OF.get(model, found.input) != found.input:
            warnings.warn(
                f"no shipped {model} model covers the link {link.name} with {antennas or 2} "
                "antennas, so the pilot model routes it; blindrx dataset and train make one",
                stacklevel=2,
            )
        if found is None:
            if network is not None:
                raise ValueError("network needs the model file that holds its weights")
            router = cls(link, antennas=2 if antennas is None else antennas)
        else:
            try:
                router = cls._from_model(link, found, antennas, network)
            except ValueError as error:
                raise ValueError(
                    f"model {found.network if found is model else model}: {error}"
                ) from error
        router._reload = partial(cls.load, link, model, network=network)
        return router

    @classmethod
    def _from_model(cls, link: Link, model: Model, antennas: int | None, network: Any) -> Router:
        antennas = model.link.get("antennas", 2) if antennas is None else antennas
        if differences := model.mismatch(link, antennas):
            raise ValueError(f"it was made for another link, with {differences}")
        if network is None and model.network == GENERAL:
            router = cls(link, None, model.input, antennas)
            router.model, router.name, router._kernel = model, "pilot", model.general_network()
            return router
        if network is None and model.network not in INPUT_OF:
            raise ValueError(
                f"it holds weights for {model.network!r}, and a model file never imports code: "
                "name the class with network= or --network"
            )
        from . import networks

        made = networks.build(model.network if network is None else network)
        networks.set_weights(made, model.weights)
        router = cls(link, made, model.input, antennas)
        router.model = model
        return router

    def for_antennas(self, antennas: int) -> Router:
        return self if antennas == self.antennas else self._reload(antennas=antennas)

    def estimator(self, in_flowgraph: bool = False) -> Any:
        """What a receiver's kernel judges packets by. It can ask a router that reads no samples."""
        plain = estimator_of(self.model)
        if self.input != "pilot":
            return plain
        if self._torch and not in_flowgraph:
            return kernels.with_router(plain, kernels.network(self.estimate))
        return kernels.with_router(plain, self._for_work_thread())

    def extractor(self) -> Any:
        """The kernel that computes this router's input. Each thread needs its own."""
        return kernels.router_input(self._layout, self.input)

    def one_thread(self) -> AbstractContextManager[None]:
        """Keeps Torch to one core inside the `with` block."""
        return self._torch.one_thread() if self._torch else nullcontext()

    def features(self, iq: ArrayLike, first_packet: int = 0) -> NDArray[np.float32]:
        """(packets, antennas, samples) -> (packets, rows, columns), the network's input."""
        samples = checked_iq(self.link, iq)
        extractor = self.extractor()
        if extractor.reads_samples:
            return extractor.extract(samples)
        numbers = packet_numbers(first_packet, len(samples))
        batches = FrontEnd(self.link, self.antennas).batches(samples, numbers)
        return np.concatenate([extractor.extract(items) for _, items in batches])

    def network_input(self, features: Floats, grants: Floats | None = None) -> Floats:
        """The features, and below them the rows of the grants for a network that `reads_grant`."""
        features = features.reshape(-1, *self.shape)
        if not self._reads_grant:
            return features
        return np.concatenate([features, self._grants_of(features, grants)], 1)

    def _grants_of(self, features: Floats, grants: Floats | None) -> Floats:
        return self.grant.repeat(len(features), 0) if grants is None else grants

    def estimate(self, features: Floats, grants: Floats | None = None) -> Floats:
        """(packets, rows, columns) -> (packets, 9), never falling. NaN where nothing is known.

        Without `grants`, the packets are first transmissions on this link.
        """
        if not len(features):
            return np.zeros((0, BRANCHES), np.float32)
        if not self._torch:
            return self._kernel(features, self._grants_of(features, grants))
        scale = self.model.scale if self.model else 1
        answer = self._torch.probabilities(
            self.network, self.network_input(features, grants), scale
        )
        if grants is not None and not self._reads_grant:
            answer[grants[:, :, _EARLIER].any(1)] = np.nan
        return answer

    def block(self, branches: Sequence[int]) -> Any:
        """The inside of `packet_router`, a C++ block that calls the network in batches."""
        return kernels.packet_predictor(self.extractor(), self._for_work_thread(), branches)

    def _for_work_thread(self) -> Any:
        """An exception would end the block's thread, and leave the flowgraph hanging."""
        if not self._torch:
            return self._kernel
        has_failed = False

        def estimate(features: Floats, grants: Floats) -> Floats:
            nonlocal has_failed
            try:
                self._torch.use_one_thread()
                return self.estimate(features, grants).reshape(len(features), BRANCHES)
            except Exception as error:
                if not has_failed:
                    notice = f"the network failed, so its packets get every pass: {error}"
                    gr.logger("packet_router").error(notice)
                has_failed = True
                return np.full((len(features), BRANCHES), np.nan, np.float32)

        return kernels.network(estimate)

    def probabilities(self, iq: ArrayLike, first_packet: int = 0) -> NDArray[np.float32]:
        """(packets, antennas, samples) -> (packets, 9): the probability that each R_k decodes."""
        samples = checked_iq(self.link, iq)
        router = self.for_antennas(samples.shape[1])
        with router.one_thread():
            return router.estimate(router.features(samples, first_packet))

    def predict(self, iq: ArrayLike, first_packet: int = 0) -> NDArray[np.int64]:
        """For each packet, the least k that more likely than not decodes it, or -1 if none does."""
        return self.choose(self.probabilities(iq, first_packet), range(BRANCHES), -1)

    def choose(
        self, probabilities: NDArray[np.float32], branches: Sequence[int], otherwise: int
    ) -> NDArray[np.int64]:
        """The first of `branches` that is likely to deliver every user."""
        return kernels.likely_branches(probabilities, self.link.users, list(branches), otherwise)

    def __repr__(self) -> str:
        return f"<Router {self.name} for {self.link.name}, {self.antennas} antennas>"


def as_router(link: Link, model: StrPath | Router, antennas: int | None, network: Any) -> Router:
    if not isinstance(model, Router):
        return Router.load(link, model, antennas, network)
    if link_key(model.link, 0, model.input) != link_key(link, 0, model.input):
        raise ValueError(f"the router was made for another link, {model.link.name}")
    return model.for_antennas(antennas or model.antennas)


def router_for(
    policy: Any, link: Link, model: StrPath | Router, antennas: int | None, network: Any
) -> Router | None:
    """None if the policy asks no router. A model file that it would not use is still checked."""
    named = isinstance(model, str) and model in (*INPUT_OF, MAX_MIN)
    router = (
        None if named and not policy.needs_router else as_router(link, model, antennas, network)
    )
    return router if policy.needs_router else None


def cell_estimator(model: StrPath) -> Any:
    """A cell receiver's `success_estimator`. It describes each grant, so any link will do."""
    link = Link.load("paper")
    found = find_model(link, model, 2)
    if found and (found.link or found.network != GENERAL):
        raise ValueError(
            f"model {model} was made for one link, and a cell needs one for every grant: "
            f"pilot or {MAX_MIN}"
        )
    return Router.load(link, found or MAX_MIN).estimator()
