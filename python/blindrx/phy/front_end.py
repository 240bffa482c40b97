"""Demodulation and channel estimation over NumPy arrays, and one equaliser pass."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..blindrx_python import kernels
from .channel import TrueChannel
from .link import Link, packet_numbers


def checked_iq(link: Link, iq: ArrayLike) -> NDArray[Any]:
    samples = np.asarray(iq)
    if samples.ndim != 3 or samples.shape[2] != link.packet_samples:
        raise ValueError(
            f"iq must have shape (packets, antennas, {link.packet_samples}), not {samples.shape}"
        )
    if samples.dtype.kind not in "cfi":
        raise ValueError(f"iq must be complex samples, not {samples.dtype}")
    return samples


class FrontEnd:
    """Makes packet items of aligned samples, as `scfdma_demodulator` and `channel_estimator` do.

    It has scratch memory, so each thread needs its own.
    """

    def __init__(self, link: Link, antennas: int) -> None:
        self.link = link
        self.layout = kernels.packet_layout(link, antennas)
        self._batch: int = self.layout.batch
        self._kernel = kernels.front_end(self.layout)

    def batches(
        self, iq: NDArray[Any], numbers: NDArray[np.uint64]
    ) -> Iterator[tuple[slice, NDArray[np.float32]]]:
        """Each batch's place in `iq`, and its items. The next batch overwrites them."""
        size = self._batch
        for first in range(0, max(len(iq), 1), size):
            part = slice(first, first + size)
            yield part, self._kernel.run(iq[part], numbers[part])

    def known_channels(self, items: NDArray[np.float32], truth: TrueChannel, part: slice) -> Any:
        """What the kernels take in place of the estimates in one batch's items."""
        return kernels.true_channels(self.layout, items, truth.response[part], truth.noise[part])


def equalize(
    link: Link, iq: ArrayLike, prior: ArrayLike | None = None, first_packet: int = 0
) -> tuple[NDArray[np.float32], NDArray[np.complex64]]:
    """One soft-PIC pass over (packets, antennas, samples); without a `prior`, linear MMSE.

    Returns (packets, sent_bits) LLRs, descrambled and in the order of the code blocks, which is
    also the layout of `prior`. Then come the (packets, layers, symbols) equalised symbols.
    """
    samples = checked_iq(link, iq)
    front = FrontEnd(link, samples.shape[1])
    passes = [
        front.layout.equalize(items, None if prior is None else np.asarray(prior)[part])
        for part, items in front.batches(samples, packet_numbers(first_packet, len(samples)))
    ]
    llrs, symbols = map(np.concatenate, zip(*passes, strict=True))
    return llrs, symbols
