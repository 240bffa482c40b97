"""The experiments of Radi, Matus and Fettweis (WCNC 2020). Importing this imports Torch."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from ..phy.link import Link
from ..reception.receiver import Receiver
from ..routing import networks
from ..routing.router import Router
from .dataset import DataSet
from .evaluation import by_snr, isnr_rule
from .scenario import Scenario
from .traffic import Traffic
from .training import fit, held_out, seeded
from .workers import Workers

Record = dict[str, Any]

SNRS_DB = tuple(range(8, 31, 2))
TRAINING_PACKETS, TEST_PACKETS = 600_000, 120_000
# Table II: each data set's channels, and the k of its simple receiver. With H = I nearly nothing
# fails from 8 dB up, so "AWGN" is one random matrix a packet.
DATA_SETS = {
    1: (("flat",), 1),
    2: (("epa",), 1),
    3: (("eva",), 1),
    4: (("etu",), 1),
    5: (("flat",), 0),
    6: (("epa",), 0),
    7: (("eva",), 0),
    8: (("etu",), 0),
    9: (("eva", "epa"), 1),
    10: (("eva", "epa"), 0),
}


def _classes_in_chunk(traffic: Traffic, simple: int, first: int) -> list[NDArray[np.float32]]:
    """The network's input for the packets that R_simple decodes, and for the others; shuffled."""
    link = traffic.scenario.link
    raw = kernels.router_input(kernels.packet_layout(link, traffic.scenario.antennas), "raw")
    receivers = [Receiver(link, f"fixed:{k}") for k in range(simple + 1)]
    inputs, failures = [], []
    for run in traffic.runs(first, traffic.chunk_packets):
        failed = np.ones(len(run.iq), bool)
        for receiver in receivers:
            failed[failed] = ~receiver.decode(run.iq[failed]).crc_ok
        inputs.append(raw.extract(run.iq))
        failures.append(failed)
    order = np.random.default_rng(first).permutation(traffic.chunk_packets)
    shuffled, failed = np.concatenate(inputs)[order], np.concatenate(failures)[order]
    return [shuffled[~failed], shuffled[failed]]


@dataclass(frozen=True)
class Experiment:
    """One of the ten data sets, from its packets to its scores."""

    number: int
    training_packets: int = TRAINING_PACKETS
    test_packets: int = TEST_PACKETS
    epochs: int = 6
    seed: int = 0

    def _traffic(self, for_test: bool) -> Traffic:
        seed = 2 * (self.seed * len(DATA_SETS) + self.number) + for_test
        return Traffic(Scenario(Link.load("paper"), DATA_SETS[self.number][0], seed=seed), SNRS_DB)

    def training_set(self, workers: Workers) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """The inputs, and which are of class 1. That is two in three, over the pooled SNRs."""
        traffic = self._traffic(for_test=False)
        inputs = np.empty((self.training_packets, 2, traffic.scenario.link.fft_size), np.float32)
        boundary = 2 * self.training_packets // 3
        room = [inputs[:boundary], inputs[boundary:]]
        classify = partial(_classes_in_chunk, traffic, DATA_SETS[self.number][1])
        with closing(workers.map(classify, itertools.count(0, traffic.chunk_packets))) as chunks:
            while any(map(len, room)):
                for i, found in enumerate(next(chunks)):
                    room[i][: len(found)] = found[: len(room[i])]
                    room[i] = room[i][len(found) :]
        return inputs, np.arange(self.training_packets) < boundary

    def run(self, workers: Workers, keep: Callable[..., None] = lambda **arrays: None) -> Record:
        """`keep` is given the arrays of the training set and of the test set."""
        profiles, simple = DATA_SETS[self.number]
        inputs, easy = self.training_set(workers)
        test = DataSet.simulate(self._traffic(for_test=True), self.test_packets, ["raw"], workers)
        tested = {f"test_{name}": test[name] for name in ("raw", "decoded", "snr_db", "isnr_db")}
        keep(raw=inputs, class_1=easy, **tested)

        network = seeded("paper", self.seed)
        validation = held_out(np.arange(len(easy)), self.seed)
        router = Router(test.link, network)
        with networks.one_thread():
            fit(network, inputs, easy[:, None].astype(np.float32), validation, self.epochs)
            checked = router.estimate(inputs[validation])[:, 0] > 0.5
            guessed = router.estimate(test["raw"])[:, 0] > 0.5
        return {
            "data_set": self.number,
            "profiles": profiles,
            "simple": simple,
            "validation_accuracy": float(np.mean(checked == easy[validation])),
            "overall": _scores(test, np.ones(len(test), bool), guessed, simple),
            "points": [
                {"snr_db": snr_db}
                | _scores(test, rows, guessed, simple)
                | _rivals(test, rows, simple)
                for snr_db, rows in zip(SNRS_DB, by_snr(test), strict=True)
            ],
        }


def _routed_per(decoded: NDArray[np.float32], to_simple: NDArray[np.bool_], simple: int) -> float:
    return float(1 - np.where(to_simple, decoded[:, simple], decoded[:, -1]).mean(dtype=float))


def _scores(
    test: DataSet, rows: NDArray[np.bool_], guessed: NDArray[np.bool_], simple: int
) -> Record:
    """`confusion` is Table I: [predicted class][actual class]. Errors are shares of all packets."""
    decoded, guess = test["decoded"][rows], guessed[rows]
    easy = decoded[:, simple] == 1
    return {
        "packets": len(easy),
        "confusion": [[int(np.sum(p & a)) for a in (easy, ~easy)] for p in (guess, ~guess)],
        "accuracy": float(np.mean(guess == easy)),
        "type_1": float(np.mean(guess & ~easy)),
        "type_2": float(np.mean(~guess & easy)),
        "to_simple": float(guess.mean()),
        "success": decoded.mean(0, dtype=float).tolist(),
        "routed_per": _routed_per(decoded, guess, simple),
    }


def _rivals(test: DataSet, rows: NDArray[np.bool_], simple: int) -> Record:
    decoded = test["decoded"][rows]
    easy = decoded[:, simple] == 1
    by_isnr = isnr_rule(test["isnr_db"][rows], easy)
    return {
        "commoner_accuracy": float(max(easy.mean(), 1 - easy.mean())),
        "isnr_accuracy": float(np.mean(by_isnr == easy)),
        "isnr_per": _routed_per(decoded, by_isnr, simple),
    }
