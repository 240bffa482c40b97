#!/usr/bin/env python3
"""Trains a small Torch demapper for a saturated amplifier, and compares it with ours."""

from pathlib import Path
from typing import Any

import click
import numpy as np
import torch
from gnuradio import blindrx
from torch import Tensor, nn

LINK = blindrx.Link.load("paper", modulation="16qam", payload_bytes=128)
SATURATED = blindrx.Impairments(backoff_db=0)
TRAINING_SNRS_DB, TEST_SNRS_DB = (16, 19, 22, 25, 28), (16, 20, 24, 28)
TRAINING_SEED, TEST_SEED = 1, 2


def features(symbols: Tensor, error: Tensor, variance: Tensor) -> Tensor:
    """For each symbol: itself, and its SC-FDMA symbol's error, prior variance and power."""
    power = symbols.abs().square().mean(-1)
    shared = torch.stack([error.clamp(1e-3, 10).log() / 3, variance, power.clamp(max=4)], -1)
    own = torch.view_as_real(symbols).clamp(-3, 3)
    return torch.cat([own, shared[..., None, :].expand(*symbols.shape, -1)], -1)


class LearnedDemapper(nn.Module):
    """The loop fills `forward`'s parameters by their names."""

    def __init__(self) -> None:
        super().__init__()
        self.net = nn.Sequential(
            nn.Linear(5, 48), nn.ReLU(), nn.Linear(48, 48), nn.ReLU(), nn.Linear(48, 4)
        )

    def llrs(self, inputs: Tensor) -> Tensor:
        return 8 * self.net(inputs)

    def forward(self, symbols: Tensor, error: Tensor, variance: Tensor) -> Tensor:
        return self.llrs(features(symbols, error, variance)).transpose(-1, -2)


def examples(snr_db: float, packets: int, first: int) -> tuple[Tensor, Tensor]:
    """What the demapper meets in the real loop, in every pass, and the bits that were sent."""
    rng, stages = np.random.default_rng([TRAINING_SEED, first]), blindrx.Stages(LINK)
    payloads = LINK.random_payloads(packets, rng)
    bits = stages.interleave(stages.coded_bits(payloads))
    sent = SATURATED.apply(LINK.transmit(payloads), LINK.sample_rate, power=1 / LINK.layers)
    inputs, labels = [], []

    def keep(numbers: Any, symbols: Any, error: Any, variance: Any) -> None:
        inputs.append(features(*map(torch.from_numpy, (symbols, error, variance))).flatten(0, -2))
        labels.append(torch.from_numpy(bits[numbers]).transpose(-1, -2).flatten(0, -2))

    iq = blindrx.Channel(LINK, "eva", seed=TRAINING_SEED).apply(sent, snr_db, first)
    blindrx.Receiver(LINK, observer=keep).decode(iq)
    return torch.cat(inputs), torch.cat(labels)


def train(steps: int) -> LearnedDemapper:
    torch.manual_seed(TRAINING_SEED)
    packets = max(10, steps // 20)
    parts = [examples(snr_db, packets, i * packets) for i, snr_db in enumerate(TRAINING_SNRS_DB)]
    inputs, labels = map(torch.cat, zip(*parts, strict=True))
    demapper = LearnedDemapper()
    optimizer = torch.optim.Adam(demapper.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=steps)
    for _ in range(steps):
        drawn = torch.randint(len(inputs), (2048,))
        loss = nn.functional.binary_cross_entropy_with_logits(
            demapper.llrs(inputs[drawn]), labels[drawn].float()
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return demapper


@click.command(context_settings={"show_default": True})
@click.option("--steps", type=click.IntRange(10), default=12_000, help="Of training.")
@click.option("--packets", type=click.IntRange(1), default=8000, help="To test on, at each SNR.")
@click.option("--plot", type=click.Path(dir_okay=False, path_type=Path), help="Save the figure.")
def main(steps: int, packets: int, plot: Path | None) -> None:
    """Both demappers meet the same packets, none of which was trained on.

    They also meet an ideal transmitter, which the network has never seen.
    """
    torch.set_num_threads(1)
    curves = blindrx.simulate(
        LINK,
        TEST_SNRS_DB,
        impairments=[SATURATED, None],
        demapper=[None, train(steps)],
        min_errors=packets,
        max_packets=packets,
        seed=TEST_SEED,
    )
    for point in curves.points:
        low, high = point["per_interval"]
        click.echo(
            f"{point['curve']}, {point['snr_db']:g} dB: PER {point['per']:.4f} "
            f"({low:.4f} to {high:.4f}), {point['mean_passes']:.2f} passes"
        )
    if plot:
        curves.plot("per,passes").savefig(plot, dpi=130)


if __name__ == "__main__":
    main()
