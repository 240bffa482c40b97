"""Every stage of transmitter and receiver on its own, over NumPy arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..blindrx_python import kernels
from ..phy.front_end import checked_iq
from ..phy.link import Link, packet_numbers
from ..phy.stage_arrays import KINDS, as_array
from .result import Result

Complex = NDArray[np.complex64]
Real = NDArray[np.float32]
# The kernels' scratch for this many bytes of packets stays in the cache.
_BATCH_BYTES = 1 << 18


class Stages:
    """The kernels of the loop, for first transmissions of `link`. Threads may share one.

    Arrays are (packets, SC-FDMA symbols, ..., subcarriers), and docs/research.md has their axes and
    scales. On an LTE link, pilots and scrambling follow the packets' numbers: these count up from
    `first_packet`, which may also list them all.
    """

    def __init__(self, link: Link, first_packet: ArrayLike = 0) -> None:
        self.link = link = Link.load(link)
        self.first_packet = first_packet
        self._sizes = {
            "s": link.symbols,
            "d": len(link.data_symbols),
            "l": link.layers,
            "b": max(link.bits_per_symbol),
            "k": link.subcarriers,
            "n": link.sent_bits,
        }

    def coded_bits(self, payloads: ArrayLike) -> NDArray[np.uint8]:
        """Payloads -> (packets, sent_bits): rate-matched code blocks, one after another."""
        link = self.link
        flat = link.encode(payloads, self.first_packet)
        symbols = flat.reshape(len(flat), link.layers, self._sizes["d"], link.subcarriers)
        symbols = symbols.swapaxes(1, 2)
        llrs = self.demap(symbols, np.ones(symbols.shape[:3]))
        return (self.deinterleave(llrs) > 0).view(np.uint8)

    def interleave(self, values: ArrayLike) -> NDArray[Any]:
        """(packets, sent_bits) -> (packets, data symbols, layers, bits, subcarriers), scrambled.

        Floats are LLRs. Integers are bits, and stay so.
        """

        def work(bench: Any, batch: Any, code_llrs: Real) -> Any:
            bench.write_sent(code_llrs)
            return (batch.llrs,)

        return _bits_or_llrs(values, lambda llrs: self._run(work, code_llrs=llrs)[0])

    def deinterleave(self, values: ArrayLike) -> NDArray[Any]:
        """The inverse of `interleave`."""

        def work(bench: Any, batch: Any, llrs: Real) -> Any:
            batch.write_llrs(llrs)
            return (bench.read_sent(),)

        return _bits_or_llrs(values, lambda llrs: self._run(work, llrs=llrs)[0])

    def map(self, bits: ArrayLike) -> Complex:
        """Interleaved bits -> (packets, data symbols, layers, subcarriers), of mean power 1."""
        return self.soft_map(_certain(as_array(bits)))[0]

    def soft_map(
        self, feedback: ArrayLike, symbols: ArrayLike | None = None, error: ArrayLike | None = None
    ) -> tuple[Complex, Real]:
        """Interleaved LLRs -> each symbol's `mean`, and the mean `variance` of an SC-FDMA symbol.

        Given the equaliser's last `symbols` and `error`, expectation propagation takes their share
        out of the feedback, as the loop does. A polar word's feedback holds none.
        """

        def work(bench: Any, batch: Any, feedback: Real, **estimate: Any) -> Any:
            batch.write_llrs(feedback)
            if estimate and not self.link.polar_code:
                batch.write_symbols(*estimate.values())
            bench.take_prior()
            return batch.mean, batch.variance

        return self._run(work, feedback=feedback, **_both(symbols=symbols, error=error))

    def pilots(self, packets: int) -> Complex:
        """(packets, pilot symbols, layers, subcarriers), each of size 1."""
        link = self.link
        # They repeat with LTE's frame of 10 subframes.
        frame = np.array([link.pilots(packet) for packet in range(10)]).swapaxes(1, 2)
        return frame[packet_numbers(self.first_packet, packets) % 10]

    def resource_grid(self, symbols: ArrayLike) -> Complex:
        """Symbols -> (packets, symbols, layers, subcarriers): their unitary DFT, and the pilots."""
        from scipy import fft

        link, data = self.link, self._checked(symbols=symbols)["symbols"]
        grid = np.empty((len(data), link.symbols, link.layers, link.subcarriers), np.complex64)
        grid[:, link.data_symbols] = fft.fft(data, norm="ortho")
        grid[:, link.pilot_symbols] = self.pilots(len(data))
        return grid

    def modulate(self, sent_grid: ArrayLike) -> Complex:
        """Any such grid -> (packets, layers, samples), as `Link.transmit` gives them."""
        return kernels.modulate_grids(self.link, self._checked(sent_grid=sent_grid)["sent_grid"])

    def demodulate(self, iq: ArrayLike) -> Complex:
        """(packets, antennas, samples) -> `grid`, by a unitary FFT. NaN zeroes its packet."""

        def work(bench: Any, batch: Any, iq: Complex) -> Any:
            bench.demodulate(iq)
            return (batch.grid,)

        samples = checked_iq(self.link, iq)
        return self._in_batches(work, samples.shape[1], {"iq": samples})[0]

    def estimate(
        self, grid: ArrayLike, mean: ArrayLike | None = None, variance: ArrayLike | None = None
    ) -> tuple[Complex, Real]:
        """`grid` -> `channel` and `noise`: from the pilots, and from soft symbols if given."""

        def work(bench: Any, batch: Any, grid: Complex, **prior: Any) -> Any:
            bench.write_grid(grid)
            if prior:
                bench.write_prior(*prior.values())
            bench.estimate()
            return batch.channel, batch.noise

        return self._run(work, grid=grid, **_both(mean=mean, variance=variance))

    def equalize(
        self,
        grid: ArrayLike,
        channel: ArrayLike,
        noise: ArrayLike,
        mean: ArrayLike | None = None,
        variance: ArrayLike | None = None,
    ) -> tuple[Complex, Real]:
        """Unbiased `symbols` and the variance of their `error`. With no prior it is linear MMSE."""

        def work(
            bench: Any, batch: Any, grid: Complex, channel: Complex, noise: Real, **prior: Any
        ) -> Any:
            bench.write_grid(grid)
            batch.write_channel(channel, noise)
            if prior:
                bench.write_prior(*prior.values())
            bench.equalize()
            return batch.symbols, batch.error

        prior = _both(mean=mean, variance=variance)
        return self._run(work, grid=grid, channel=channel, noise=noise, **prior)

    def demap(self, symbols: ArrayLike, error: ArrayLike) -> Real:
        """Max-log LLRs, (packets, data symbols, layers, bits, subcarriers), positive for a 1."""

        def work(bench: Any, batch: Any, symbols: Complex, error: Real) -> Any:
            batch.write_symbols(symbols, error)
            bench.demap()
            return (batch.llrs,)

        return self._run(work, symbols=symbols, error=error)[0]

    def decoder(self, turbo_iterations: int = 4) -> Callable[[ArrayLike], tuple[Result, Real]]:
        """A soft-in soft-out decoder: (packets, sent_bits) LLRs -> a `Result`, and their posterior.

        Each call goes on from the state that the last left, as a pass of the loop does, so other
        packets need a new decoder. A block whose CRC holds has a posterior of +-100, and a polar
        word that fails one of 0.
        """
        kernel = kernels.decoder_pass(self.link, turbo_iterations)

        def decode(llrs: ArrayLike) -> tuple[Result, Real]:
            soft = self._checked(code_llrs=llrs)["code_llrs"]
            reports, posterior = kernel.resume(packet_numbers(self.first_packet, len(soft)), soft)
            return Result(self.link.reports(reports)), posterior

        return decode

    def _checked(self, **arrays: Any) -> dict[str, NDArray[Any]]:
        """The first array sets the number of packets, and that of antennas if it has them."""
        first = tuple(np.shape(next(iter(arrays.values()))))
        sizes = self._sizes | {"a": first[2] if len(first) > 2 else 1}
        return {
            name: KINDS[name].checked(
                values, (*first[:1], *(sizes[axis] for axis in KINDS[name].axes)), name
            )
            for name, values in arrays.items()
        }

    def _run(self, work: Callable[..., Any], **arrays: Any) -> Any:
        checked = self._checked(**arrays)
        return self._in_batches(work, checked["grid"].shape[2] if "grid" in arrays else 1, checked)

    def _in_batches(self, work: Callable[..., Any], antennas: int, arrays: dict[str, Any]) -> Any:
        """Joins the arrays that `work(workbench, batch, **arrays)` returns for each batch."""
        count = len(next(iter(arrays.values())))
        if not count:
            one = {
                name: np.zeros((1, *each.shape[1:]), each.dtype) for name, each in arrays.items()
            }
            return tuple(each[:0] for each in Stages(self.link)._in_batches(work, antennas, one))
        numbers = packet_numbers(self.first_packet, count)
        bench = kernels.workbench(kernels.packet_layout(self.link, antennas))
        size = max(1, _BATCH_BYTES // self.link.packet_size(antennas))
        wholes: list[NDArray[Any]] = []
        for first in range(0, count, size):
            part = slice(first, first + size)
            parts = {name: values[part] for name, values in arrays.items()}
            results = work(bench, bench.start(numbers[part]), **parts)
            wholes = wholes or [np.empty((count, *each.shape[1:]), each.dtype) for each in results]
            for whole, each in zip(wholes, results, strict=True):
                whole[part] = each
        return tuple(wholes)


def _both(**pair: Any) -> dict[str, Any]:
    given = {name: values for name, values in pair.items() if values is not None}
    if len(given) == 1:
        raise ValueError(f"{' and '.join(pair)} go together")
    return given


def _certain(bits: NDArray[Any]) -> Real:
    if ((bits != 0) & (bits != 1)).any():
        raise ValueError("bits must be 0 or 1")
    return bits.astype(np.float32) * 200 - 100


def _bits_or_llrs(values: ArrayLike, of_llrs: Callable[[Any], Real]) -> NDArray[Any]:
    given = as_array(values)
    if given.dtype.kind in "biu":
        return (of_llrs(_certain(given)) > 0).view(np.uint8)
    return of_llrs(given)
