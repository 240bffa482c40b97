"""The receiver over NumPy arrays."""

from contextlib import nullcontext
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..blindrx_python import kernels
from ..files import StrPath
from ..phy.channel import TrueChannel
from ..phy.front_end import FrontEnd, checked_iq
from ..phy.link import Link, packet_numbers
from ..routing.router import Router, router_for
from .result import SCORE, Result
from .user_stages import torch_threads, user_stages

_NO_CONTEXT = nullcontext()


class _Chain:
    """The kernels for one number of antennas."""

    def __init__(
        self, link: Link, antennas: int, policy: Any, turbo_iterations: int, router: Router | None
    ) -> None:
        self.front = FrontEnd(link, antennas)
        self.router = router and router.for_antennas(antennas)
        self._branches = policy.branches
        self._by_branch = policy.kind == kernels.policy.kinds.branch
        self._extractor = self.router and self.router.extractor()
        success = self.router.estimator() if self.router else kernels.success_estimator()
        self.kernel = kernels.link_receiver(self.front.layout, policy, turbo_iterations, success)

    def route(
        self, iq: NDArray[Any], items: NDArray[np.float32], first_try: bool, has_truth: bool
    ) -> Any:
        """Branches and predictions, where the kernel does not ask the router itself."""
        branches, by_branch = self._branches, self._by_branch
        if not (self.router and self._extractor and first_try):
            return [branches[-1]] * len(iq) if by_branch else None, None
        if not (by_branch or has_truth or self._extractor.reads_samples):
            return None, None
        features = self._extractor.extract(iq if self._extractor.reads_samples else items)
        predicted = self.router.estimate(features)
        chosen = self.router.choose(predicted, branches, branches[-1]) if by_branch else None
        return chosen, predicted


class Receiver:
    """Decodes aligned packets of `link`, with any of 1 to 4 antennas.

    `policy` is one of
    - "cascade", which makes passes until the CRC holds;
    - "fixed:K", which always makes K + 1;
    - "branch" or "branch:K,K,...", where the router sends each packet to R_0 or R_8, or to one of
      those listed, with no second try;
    - "adaptive", the cascade that sheds the least promising packets: to stay within `budget` passes
      per packet, and where that adds no more than `loss` to the PER. Both run on from call to call.
      It also chooses each pass's effort, which "adaptive:full" does not.

    `model` is a `Router`, or with `network` what `Router.load` takes. Each pass runs up to
    `turbo_iterations`, or under "adaptive" up to twice that. Calls from several threads wait for
    each other, so give each thread its own receiver.

    An `estimator`, `equalizer` or `demapper` of your own takes that stage's place in every pass,
    and an `observer` sees what the demapper gave. Each is a function or a Torch module whose
    parameters name the arrays that it takes, as docs/research.md lists them, or "module:name".
    """

    def __init__(
        self,
        link: Link,
        policy: str = "cascade",
        *,
        model: StrPath | Router = "pilot",
        network: Any = None,
        budget: float | None = None,
        loss: float | None = None,
        turbo_iterations: int = 4,
        estimator: Any = None,
        equalizer: Any = None,
        demapper: Any = None,
        observer: Any = None,
    ) -> None:
        self.link = Link.load(link)
        self.policy = policy
        self._policy = kernels.policy(policy, budget, loss)
        self.router = router_for(self._policy, self.link, model, None, network)
        self._turbo_iterations = turbo_iterations
        self._stages = user_stages(
            self.link,
            estimator=estimator,
            equalizer=equalizer,
            demapper=demapper,
            observer=observer,
        )
        self._chains: dict[int, _Chain] = {}
        self._lock, self._transmissions = Lock(), self.link.transmissions
        self._uses_torch = bool(self._stages or (self.router and self.router.network is not None))

    def decode(
        self,
        iq: ArrayLike,
        first_packet: ArrayLike = 0,
        *,
        earlier: Result | None = None,
        truth: TrueChannel | None = None,
        sent: ArrayLike | None = None,
    ) -> Result:
        """(packets, antennas, samples) -> a `Result`.

        Packet n of an LTE link is subframe `first_subframe` + n. If the link lists several rv,
        pass a result as `earlier` with the same packets' next transmission, and the same
        `first_packet`: their soft bits are combined, and what was delivered stays so.
        `first_packet` may also list every packet's number. `truth` replaces the channel estimate.
        Given the payloads that were `sent`, the result has the `scores` of each pass.
        """
        samples = checked_iq(self.link, iq)
        transmission = 0 if earlier is None else earlier.next_transmission(len(samples))
        numbers = packet_numbers(first_packet, len(samples), transmission)
        payloads = scores = None
        if sent is not None:
            payloads = self.link.padded(sent)
            if len(payloads) != len(samples):
                raise ValueError(f"sent holds {len(payloads)} packets, and iq {len(samples)}")
            scores = np.zeros(
                (*payloads.shape[:2], kernels.max_passes, SCORE.itemsize // 4), np.int32
            )
        antennas = samples.shape[1]
        with self._lock, self._torch_threads() if self._uses_torch else _NO_CONTEXT:
            # An exception from a user's stage leaves a pass half made, so that chain is not kept.
            chain = self._chains.pop(antennas, None) or _Chain(
                self.link, antennas, self._policy, self._turbo_iterations, self.router
            )
            before = None if earlier is None else earlier.soft_buffer
            combined = None
            if transmission + 1 < self._transmissions:
                combined = np.zeros((len(samples), chain.kernel.harq_floats), np.float32)
                # A packet that gets no pass keeps what it had.
                combined[:] = 0 if before is None else before
            reports = [
                chain.kernel.receive(
                    items,
                    self.link.report_dtype,
                    *chain.route(samples[part], items, earlier is None, truth is not None),
                    transmission,
                    None if before is None else before[part],
                    None if combined is None else combined[part],
                    None,
                    truth and chain.front.known_channels(items, truth, part),
                    self._stages,
                    None if payloads is None else payloads[part],
                    None if scores is None else scores[part],
                )
                for part, items in chain.front.batches(samples, numbers)
            ]
            self._chains[antennas] = chain
        joined = reports[0] if len(reports) == 1 else _joined(self.link, reports)
        return Result(joined, combined, earlier, scores)

    def _torch_threads(self) -> Any:
        if self.router and self.router.network is not None:
            return self.router.one_thread()
        return torch_threads(self._stages)


def _joined(link: Link, reports: list[NDArray[Any]]) -> NDArray[Any]:
    """As bytes, since NumPy would copy field by field and drop the padding."""
    return link.reports(np.concatenate([each.view(np.uint8) for each in reports]))
