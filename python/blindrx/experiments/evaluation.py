"""Scores a router against the classical rules, the cascade and the oracle, on the same packets.

A data set holds the trace of every pass that the cascade made, and each policy makes a first part
of those. So policies are played back through the scheduler's own code, with nothing decoded again.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from ..routing.model import BRANCHES
from ..routing.router import Router
from .dataset import Arrays, DataSet
from .point import wilson_interval

Passes = NDArray[np.int64]
Record = dict[str, Any]


def accuracy_of(predicted: NDArray[np.float32], decoded: NDArray[np.float32], users: int) -> Record:
    """How often it is right on whether R_0 and R_8 decode, and how well it is calibrated."""
    right = (predicted > 1 - 0.5 / users) == (decoded == 1)
    bins = np.minimum(np.nan_to_num(predicted).ravel() * 10, 9).astype(int)
    errors = np.bincount(bins, (np.nan_to_num(predicted) - decoded).ravel())
    return {
        "packets": len(predicted),
        "accuracy_r0": float(right[:, 0].mean()),
        "accuracy_r8": float(right[:, -1].mean()),
        "calibration_error": float(np.abs(errors).sum() / predicted.size),
    }


def by_snr(data: DataSet) -> Iterator[NDArray[np.bool_]]:
    """The packets of each whole decibel, or all if the SNR is not known."""
    levels = np.round(np.nan_to_num(data["snr_db"]))
    return (levels == level for level in np.unique(levels))


def at_snrs(data: DataSet, snrs_db: Sequence[float], inputs: Iterable[str]) -> DataSet:
    rows = np.isin(np.round(data["snr_db"]), np.round(snrs_db))
    if not rows.any():
        raise ValueError("the data set has no packet at these SNRs")
    return data.subset(rows, inputs)


def same_source(one: Record, other: Record) -> bool:
    """Whether two data sets' notes tell of the same channel realisations."""
    return all(one.get(name) == other.get(name) for name in ("seed", "profiles", "recordings"))


def isnr_rule(isnr_db: NDArray[Any], decodes: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The paper's rule, at one mean SNR: as many packets pass as truly do, the strongest first."""
    return np.argsort(np.argsort(-isnr_db)) < decodes.sum()


def _best_threshold(metric: NDArray[Any], decodes: NDArray[np.bool_]) -> NDArray[np.bool_]:
    order = np.argsort(metric)
    errors_from = np.append(0, np.cumsum(np.where(decodes[order], 1, -1)))
    return metric >= np.append(metric[order], np.inf)[errors_from.argmin()]


def predictors(data: DataSet, routers: dict[str, Router]) -> Iterator[Record]:
    """For R_0, R_1 and R_8. The classical rules are tuned on these very packets, to their gain."""
    grant = Router(data.link, antennas=data.antennas).grant
    first, later = kernels.max_min_margins_db(data["pilot"], grant).min(2).T
    predicted = {name: router.estimate(data[router.input]) for name, router in routers.items()}
    for k in (0, 1, BRANCHES - 1):
        decodes = data["decoded"][:, k] == 1
        guesses = {name: routers[name].choose(p, [k], -1) == k for name, p in predicted.items()}
        guesses["SINR threshold"] = _best_threshold(later if k else first, decodes)
        commoner, isnr = np.zeros((2, len(data)), bool)
        for rows in by_snr(data):
            commoner[rows] = decodes[rows].mean() > 0.5
            isnr[rows] = isnr_rule(data["isnr_db"][rows], decodes[rows])
        if np.isfinite(data["isnr_db"]).all():
            guesses["iSNR threshold"] = isnr
        guesses["commoner class"] = commoner
        for name, guess in guesses.items():
            right = int((guess == decodes).sum())
            yield {
                "predictor": name,
                "receiver": k,
                "accuracy": right / len(data),
                "accuracy_interval": wilson_interval(right, len(data)),
                "type_1": float((guess & ~decodes).mean()),
                "type_2": float((~guess & decodes).mean()),
            }


def _batches(data: DataSet, size: int = 0) -> list[slice]:
    size = size or kernels.packet_layout(data.link, data.antennas).batch
    return [slice(first, first + size) for first in range(0, len(data), size)]


def adaptive(
    data: DataSet, router: Router, budget: float | None, loss: float | None, batch: int = 0
) -> Passes:
    """The passes that "adaptive:full" would give each packet, if they came `batch` at a time."""
    predicted = router.estimate(data[router.input])
    batch = _batches(data, batch)[0].stop
    return replay(data, predicted, router, budget, loss, batch, router.input == "pilot")


def replay(
    recorded: DataSet | Arrays,
    predicted: NDArray[np.float32],
    router: Router,
    budget: float | None,
    loss: float | None,
    batch: int,
    in_receiver: bool = True,
) -> Passes:
    """As `adaptive`, for any packets' "traces" and "passes", and the router's predictions.

    A router `in_receiver` is asked only when that pays. Another's answers come with the packets.
    """
    policy = kernels.policy("adaptive", budget, loss)
    scheduler = kernels.scheduler(policy, router.estimator(), batch)
    arrays = predicted, recorded["traces"], recorded["passes"]
    return np.concatenate(
        [
            scheduler.replay(*(each[i : i + batch] for each in arrays), in_receiver)
            for i in range(0, len(predicted), batch)
        ]
    )


def oracle(data: DataSet, budget: float | None = None) -> Passes:
    """Knows every outcome: it stops at a packet's last gain, and buys the cheapest gains first."""
    decoded = data["decoded"]
    useful = np.where(decoded[:, -1] > 0, (decoded < decoded[:, -1:]).sum(1) + 1, 0)
    if budget is None:
        return useful
    passes = np.zeros(len(data), np.int64)
    packets, last = np.nonzero(np.diff(decoded, prepend=0) > 0)
    # A second user's gain comes with the first user's, or costs the passes between them.
    earlier = np.where(np.diff(packets, prepend=-1) == 0, np.roll(last, 1), -1)
    gain = np.diff(decoded, prepend=0)[packets, last]
    overall = (decoded[:, -1] / np.maximum(useful, 1))[packets]
    own = gain / (last - earlier)
    gain_per_pass = np.where(earlier < 0, np.maximum(own, overall), np.minimum(own, overall))
    order = np.argsort(-gain_per_pass, kind="stable")
    bought = order[np.cumsum((last - earlier)[order]) <= budget * len(data)]
    np.maximum.at(passes, packets[bought], last[bought] + 1)
    return passes


def first_come(data: DataSet, budget: float) -> Passes:
    """The cascade on each packet in turn, until the passes of its batch are spent."""
    full, parts = data["passes"].astype(np.int64), []
    for wanted in (full[part] for part in _batches(data)):
        parts.append(np.diff(np.minimum(np.cumsum(wanted), int(budget * len(wanted))), prepend=0))
    return np.concatenate(parts)


def delivered(data: DataSet | Arrays, passes: Passes) -> NDArray[np.float32]:
    """The share of each packet's users."""
    return np.pad(data["decoded"], [(0, 0), (1, 0)])[np.arange(len(passes)), passes]


def policies(
    data: DataSet, routers: dict[str, Router], losses: Sequence[float], budgets: Sequence[float]
) -> Iterator[Record]:
    def score(policy: str, router: str, passes: Passes) -> Record:
        trials, got = len(data) * data.link.users, delivered(data, passes)
        errors = round(trials * float(1 - got.mean(dtype=float)))
        lost = round(trials * float((data["decoded"][:, -1] - got).mean(dtype=float)))
        reach = 1.96 * passes.std() / len(data) ** 0.5
        return {
            "policy": policy,
            "router": router,
            "passes": float(passes.mean()),
            "passes_interval": (float(passes.mean() - reach), float(passes.mean() + reach)),
            "per": errors / trials,
            "per_interval": wilson_interval(errors, trials),
            "extra_per": lost / trials,
            "extra_per_interval": wilson_interval(lost, trials),
        }

    yield score("fixed:8", "", np.full(len(data), BRANCHES))
    yield score("cascade", "", data["passes"])
    yield score("oracle", "", oracle(data))
    for name, router in routers.items():
        branches = router.choose(router.estimate(data[router.input]), [0], BRANCHES - 1)
        yield score("branch", name, branches + 1)
    for loss in losses:
        for name, router in routers.items():
            yield score(f"adaptive, loss {loss:g}", name, adaptive(data, router, None, loss))
    for budget in budgets:
        for name, router in routers.items():
            yield score(f"adaptive, budget {budget:g}", name, adaptive(data, router, budget, None))
        yield score(f"first come, budget {budget:g}", "", first_come(data, budget))
        yield score(f"oracle, budget {budget:g}", "", oracle(data, budget))
