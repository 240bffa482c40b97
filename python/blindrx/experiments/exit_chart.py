"""The transfer of information through equaliser and decoder, and the loop's path between them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from ..phy.link import Link
from ..reception.receiver import Receiver
from ..reception.stages import Stages
from ..reception.user_stages import ROLES, UserStage, torch_threads, user_stages
from .sweep import Sweep

# Sent bits behind each value, in no fewer than so many packets.
_BITS, _FEWEST_PACKETS = 1 << 19, 16
# Deviations of Gaussian LLRs. Those of the priors lie about an eighth of a bit apart.
_PRIOR_DEVIATIONS = (0, 0.9, 1.3, 1.65, 2.05, 2.45, 2.95, 3.7, 10)
_DECODER_DEVIATIONS = np.linspace(0.2, 5, 81)


@dataclass(frozen=True)
class ExitChart:
    """Mutual information between sent bits and LLRs, in bits, pooled over packets and layers."""

    snrs_db: NDArray[Any]
    #: (SNRs, 2, priors): the prior's, and that of the LLRs which equaliser and demapper then give.
    equalizer: NDArray[Any]
    #: (3, inputs): the input's, the posterior's, which the loop feeds back, and the extrinsic one.
    decoder: NDArray[Any]
    #: (SNRs, 2, passes): the feedback into each pass of the real loop, and the LLRs out of it.
    trajectory: NDArray[Any]

    def describe(self) -> dict[str, Any]:
        return {name: values.tolist() for name, values in vars(self).items()}


def mutual_information(llrs: NDArray[Any], bits: NDArray[Any]) -> float:
    """From a histogram, so it also holds for LLRs that are too sure or not sure enough."""
    sizes = np.minimum(np.ceil(8 * np.log1p(np.abs(llrs))), 63).astype(np.uint8)
    counts = np.bincount((2 * sizes + ((llrs > 0) != bits)).ravel(), minlength=128).reshape(-1, 2)
    shares = np.maximum(counts, 1) / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return max(0.0, 1 + float(np.sum(counts * np.log2(shares))) / llrs.size)


def gaussian_llrs(bits: NDArray[Any], deviation: float, rng: np.random.Generator) -> NDArray[Any]:
    """As BPSK gives them in white noise."""
    signs = bits.astype(np.float32) * 2 - 1
    return float(deviation) * (
        float(deviation) / 2 * signs + rng.standard_normal(bits.shape, np.float32)
    )


def measure_exit(sweep: Sweep) -> ExitChart:
    """On first transmissions, with the sweep's channel and stages."""
    scenario, link = sweep.scenario, sweep.scenario.link
    if not isinstance(link, Link):
        raise ValueError("an EXIT chart is for a link, not for a cell")
    stages, rng = Stages(link), np.random.default_rng(scenario.seed)
    own = user_stages(link, **sweep.user_stages)
    iterations = sweep.receiver.get("turbo_iterations", 4)
    payloads = scenario.payloads(0, max(_FEWEST_PACKETS, _BITS // link.sent_bits))
    bits = stages.coded_bits(payloads)

    decoder = []
    for deviation in _DECODER_DEVIATIONS:
        llrs = gaussian_llrs(bits, deviation, rng)
        _, posterior = stages.decoder(iterations)(llrs)
        # A polar word that fails has no posterior, and so nothing extrinsic.
        extrinsic = posterior if link.polar_code else posterior - llrs
        decoder.append([mutual_information(each, bits) for each in (llrs, posterior, extrinsic)])

    priors = [gaussian_llrs(bits, deviation, rng) for deviation in _PRIOR_DEVIATIONS]
    given = [mutual_information(prior, bits) for prior in priors]
    equalizer, trajectory = [], []
    for snr_db in sweep.channel_snrs_db:
        iq = scenario.received(payloads, snr_db, 0)
        truth = scenario.truth(len(iq), snr_db, 0) if sweep.true_channel else None
        grid = stages.demodulate(iq)
        with torch_threads(own):
            outputs = (_one_pass(stages, own, grid, truth, prior) for prior in priors)
            equalizer.append([given, [mutual_information(each, bits) for each in outputs]])
        log = _PassLog(stages, grid)
        Receiver(
            link, "fixed:8", turbo_iterations=iterations, observer=log, **sweep.user_stages
        ).decode(iq, truth=truth)
        trajectory.append(
            [[mutual_information(stages.deinterleave(v), bits) for v in each] for each in log.llrs]
        )
    return ExitChart(
        *map(np.array, (sweep.channel_snrs_db, equalizer, np.transpose(decoder), trajectory))
    )


def _one_pass(
    stages: Stages, own: dict[str, UserStage], grid: NDArray[Any], truth: Any, prior: NDArray[Any]
) -> NDArray[Any]:
    """The LLRs that estimator, equaliser and demapper give with a prior, both in code order."""
    count, feedback = len(grid), stages.interleave(prior)
    mean, variance = stages.soft_map(feedback)
    arrays = {
        "numbers": np.arange(count),
        "iteration": np.full(count, int(prior.any())),
        "grid": grid,
        "pilots": stages.pilots(count),
        "feedback": feedback,
        "mean": mean,
        "variance": variance,
    }

    def stage(role: str, *built_in: NDArray[Any]) -> Any:
        names = ROLES[role].outputs
        arrays.update(zip(names, built_in, strict=True))
        if role in own:
            shapes = [each.shape for each in built_in]
            results = own[role].results(lambda name: arrays[name].copy(), shapes)
            arrays.update(zip(names, results, strict=True))
        return [arrays[name] for name in names]

    soft = (mean, variance) if prior.any() else ()
    estimate = stage("estimator", *(truth or stages.estimate(grid, *soft)))
    equalized = stage("equalizer", *stages.equalize(grid, *estimate, *soft))
    return stages.deinterleave(*stage("demapper", stages.demap(*equalized)))


class _PassLog:
    """An observer that keeps each pass's feedback and LLRs. A cancelled layer keeps its last."""

    def __init__(self, stages: Stages, grid: NDArray[Any]) -> None:
        shape = stages.interleave(np.zeros((1, stages.link.sent_bits))).shape[1:]
        self.llrs = np.zeros((2, kernels.max_passes, len(grid), *shape), np.float32)

    def __call__(self, numbers: Any, iteration: Any, feedback: Any, llrs: Any) -> None:
        is_new = llrs.any(axis=(1, 3, 4), keepdims=True)
        self.llrs[0, iteration, numbers] = feedback
        self.llrs[1, iteration, numbers] = np.where(
            is_new, llrs, self.llrs[1, iteration - 1, numbers]
        )
