"""A user's stages in the loop, the stages on their own, and the sweep."""

from collections.abc import Iterator
from functools import partial

from gnuradio import blindrx

from ..harness import Peers, Row, seconds
from .link import received

# Each takes the built-in stage's result as arrays, and hands it back.
UNCHANGED = {
    "estimator": lambda channel, noise: (channel, noise),
    "equalizer": lambda symbols, error: (symbols, error),
    "demapper": lambda llrs: llrs,
}


def in_the_loop() -> Iterator[Row]:
    cases = [("paper", 8, 1000), ("paper", 14, 1000), ("paper", 14, 1), ("lte-5mhz-2users", 12, 60)]
    for name, snr_db, packets in cases:
        link = blindrx.Link.load(name)
        iq = received(link, "eva", 2, snr_db, packets)
        plain = packets / seconds(partial(blindrx.Receiver(link).decode, iq))
        for role, stage in UNCHANGED.items():
            rate = packets / seconds(partial(blindrx.Receiver(link, **{role: stage}).decode, iq))
            work = f"`{name}`, {snr_db} dB, {packets} a call, {role} that changes nothing"
            yield Row(work, rate, "packets/s", "built in", plain)


def on_their_own(packets: int) -> Iterator[Row]:
    link = blindrx.Link.load("paper")
    stages, iq = blindrx.Stages(link), received(link, "eva", 2, 10, packets)
    grid = stages.demodulate(iq)
    estimate = stages.estimate(grid)
    equalized = stages.equalize(grid, *estimate)
    llrs = stages.deinterleave(stages.demap(*equalized))
    calls = {
        "demodulate": lambda: stages.demodulate(iq),
        "estimate": lambda: stages.estimate(grid),
        "equalize": lambda: stages.equalize(grid, *estimate),
        "demap": lambda: stages.demap(*equalized),
        "interleave": lambda: stages.interleave(llrs),
        "decoder": lambda: stages.decoder()(llrs),
    }
    for name, call in calls.items():
        yield Row(
            f"`Stages.{name}`, `paper`, {packets} a call", packets / seconds(call), "packets/s"
        )


def sweeping(packets: int = 10_000) -> Iterator[Row]:
    faults = blindrx.Impairments(backoff_db=6, linewidth_hz=10, iq_gain_db=0.3)
    for note, options in {
        "": {},
        ", TDL-C": {"profile": "tdl-c:300"},
        ", impaired": {"impairments": faults},
    }.items():
        call = partial(blindrx.simulate, "paper", 14, max_packets=packets, workers=1, **options)
        yield Row(f"`simulate`, `paper`, 14 dB{note}", packets / seconds(call), "packets/s")


def measure(_: Peers) -> Iterator[Row]:
    yield from in_the_loop()
    yield from on_their_own(1000)
    yield from on_their_own(1)
    yield from sweeping()
