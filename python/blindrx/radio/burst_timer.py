"""Tags bursts for a USRP sink, and counts what the sink says about them."""

import math
import sys
import time
from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
import pmt
from gnuradio import gr

from ..phy.cell import Carrier
from ..python_block import Block, Ports, is_new_run
from .resampling import rate_ratio
from .usrp import STALL_SECONDS, set_buffers

LENGTH_TAG = "burst_length"
# Zeros at each end of a train, in which the amplifier settles and the radio's filters empty.
_PAD_SECONDS = 100e-6
# Packets are passed on in pieces of this length, so that Python runs only 100 times a second.
_PIECE_SECONDS = 0.01
_POLL_SECONDS = 0.002
_SUBFRAMES = 10


class burst_timer(Block):
    """Sends packets in timed trains, with a length tag and `tx_time`. One stream for each layer.

    `clock` returns the device's time in seconds. A train starts at least `lead` seconds after it,
    and goes on without a gap for as long as packets come at least half that far ahead. The pauses
    between trains are whole radio frames on LTE, so that subframe numbers keep time. Give a
    `sample_rate` if the input was resampled from the link's.

    A radio is late for a burst that starts right at the end of another, so a long train is one
    burst. Its length tag says that it has no end, and the tag on its closing zeros overrules that.
    """

    def __init__(
        self, link: Carrier, clock: Callable[[], float], lead: float = 0.2, sample_rate: float = 0
    ) -> None:
        if not 0 < lead <= 1:
            raise ValueError(f"lead must be above 0 and at most 1 second, not {lead}")
        self._rate = Fraction(sample_rate or link.sample_rate)
        self._burst = link.burst_samples / rate_ratio(link, float(self._rate))
        streams = [gr.sizeof_gr_complex] * link.layers
        super().__init__("burst_timer", streams, streams, link.layers)
        self._clock, self._lead = clock, lead
        # Time is cut into slots of one burst, and pauses are multiples of `_pause` slots.
        self._slot_seconds = float(self._burst / self._rate)
        self._pause = _SUBFRAMES if link.frame == "lte" else 1
        self._pad = round(_PAD_SECONDS * self._rate)
        self._piece = math.ceil(_PIECE_SECONDS / self._slot_seconds)
        self.set_output_multiple(math.ceil(self._piece * self._burst) + 2 * self._pad)
        # A sink takes all that waits, and frees none of it until all is sent. So the timer runs
        # ahead of the clock by only half of its buffer.
        self._ahead = lead + STALL_SECONDS
        set_buffers(self, link.layers, float(2 * self._ahead * self._rate))
        #: Packets passed on.
        self.packets = 0
        # The slot of the next packet: right after the last, or that of a train yet to start.
        self._slot = 0
        self._is_planned = self._is_open = False
        self._last_reading: float | None = None

    @property
    def end_time(self) -> float:
        return self._slot * self._slot_seconds

    @property
    def in_train(self) -> bool:
        return self._is_planned or self._is_open

    @property
    def _due_time(self) -> float:
        """After it, the train can wait no longer for packets."""
        return self.end_time - self._lead / 2

    @property
    def _awaited(self) -> int:
        """Packets that are waited for: a whole piece to start a train with, and else one."""
        return self._piece if self._is_planned else 1

    def started(self) -> None:
        """A USRP sink ends its burst when the flowgraph stops or is locked."""
        self._is_planned = self._is_open = False
        if is_new_run(self):
            self.packets = self._slot = 0
        self._ask()

    def process(self, inputs: Ports, outputs: Ports) -> tuple[int, int]:
        before = self._samples_passed
        written = self._step(
            *([each.view(np.complex64) for each in side] for side in (inputs, outputs))
        )
        self._ask()
        return self._samples_passed - before, written

    def _ask(self) -> None:
        """A train must be closed in time even if no packet comes. Until then the scheduler does the
        waiting, since after a call that writes nothing it blocks until the sink has sent all.
        """
        seconds = self._due_time - (self._last_reading or 0)
        self.ask_for(
            self._samples(self._awaited),
            self._samples(self._piece),
            seconds if self.in_train else None,
        )

    def _step(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        waiting = min(map(len, inputs))
        packets = min(self._piece, int((waiting + 1) / self._burst))
        packets -= self._samples(packets) > waiting
        now = self._clock()
        if not self.in_train:
            self._plan(now)
        is_due = now > self._due_time
        # A clock that stands still would never bring the end of a wait.
        can_wait, self._last_reading = now != self._last_reading, now
        if can_wait and not is_due and packets < self._awaited:
            time.sleep(_POLL_SECONDS)
            return 0
        if can_wait:
            # It sleeps here, since returning 0 would block it until the sink has sent everything.
            time.sleep(min(max(0, self.end_time - self._ahead - now), 2 * _PIECE_SECONDS))
        if not self._is_open:
            return self._begin(inputs, outputs, packets)
        if packets and not is_due:
            return self._pass(inputs, outputs, packets, 0, 0)
        self._is_open = False
        self.tag(0, LENGTH_TAG, pmt.from_long(self._pad))
        return self._pass(inputs, outputs, 0, 0, self._pad)

    @property
    def _samples_passed(self) -> int:
        return round(self.packets * self._burst)

    def _samples(self, packets: int) -> int:
        """Those of the next packets. After resampling, not all have the same number."""
        return round((self.packets + packets) * self._burst) - self._samples_passed

    def _plan(self, now: float) -> None:
        earliest = max(now + self._lead, self.end_time + 2 * _PAD_SECONDS) + _PAD_SECONDS
        pauses = math.ceil((earliest - self.end_time) / self._slot_seconds / self._pause)
        self._slot += pauses * self._pause
        self._is_planned = True

    def _begin(self, inputs: list[np.ndarray], outputs: list[np.ndarray], packets: int) -> int:
        """Less than a piece is a train of its own."""
        self._is_planned, self._is_open = False, packets == self._piece
        seconds, fraction = divmod((round(self._slot * self._burst) - self._pad) / self._rate, 1)
        start = pmt.make_tuple(pmt.from_uint64(seconds), pmt.from_double(float(fraction)))
        length = sys.maxsize if self._is_open else self._samples(packets) + 2 * self._pad
        self.tag(0, "tx_time", start)
        self.tag(0, LENGTH_TAG, pmt.from_long(length))
        return self._pass(inputs, outputs, packets, self._pad, 0 if self._is_open else self._pad)

    def _pass(
        self,
        inputs: list[np.ndarray],
        outputs: list[np.ndarray],
        packets: int,
        zeros_before: int,
        zeros_after: int,
    ) -> int:
        count = self._samples(packets)
        end = zeros_before + count
        for stream, output in zip(inputs, outputs, strict=True):
            output[:zeros_before] = output[end : end + zeros_after] = 0
            output[zeros_before:end] = stream[:count]
        self._slot += packets
        self.packets += packets
        return end + zeros_after


class EventCounter(gr.basic_block):
    """Counts the events on a USRP sink's `async_msgs` port, by gr-uhd's names."""

    def __init__(self) -> None:
        super().__init__("event_counter", None, None)
        self.counts: Counter[str] = Counter()
        self.message_port_register_in(pmt.intern("events"))
        self.set_msg_handler(pmt.intern("events"), self.count)

    def count(self, message: Any) -> None:
        events = pmt.dict_ref(pmt.cdr(message), pmt.intern("event_code"), pmt.PMT_NIL)
        while pmt.is_pair(events):
            self.counts[pmt.symbol_to_string(pmt.car(events))] += 1
            events = pmt.cdr(events)

    def faults(self) -> dict[str, int]:
        return {name: count for name, count in self.counts.items() if name != "burst_ack"}
