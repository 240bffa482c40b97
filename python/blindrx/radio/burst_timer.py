"""Tags bursts for a USRP sink, and counts what the sink says about them."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pmt
from gnuradio import gr

from ..blindrx_python import kernels
from ..phy.link import Link
from ..python_block import keep_alive

LENGTH_TAG = "burst_length"
_MOST_PACKETS = 64


class burst_timer(gr.basic_block):
    """Puts a length tag and `tx_time` on each train of packets. One stream for each layer.

    A train is the whole packets that are waiting, so the radio never runs dry inside one. `clock`
    returns the device's time in seconds, and trains start at least `lead` seconds after it. The
    pauses between trains are whole radio frames on LTE, so that subframe numbers keep time.
    """

    def __init__(self, link: Link, clock: Callable[[], float], lead: float = 0.2) -> None:
        if not 0 < lead <= 1:
            raise ValueError(f"lead must be above 0 and at most 1 second, not {lead}")
        streams = [np.complex64] * link.layers
        super().__init__("burst_timer", streams, streams)
        keep_alive(self)
        self._burst = kernels.burst_length(link)
        self._pause = self._burst * (10 if link.frame == "lte" else 1)
        self._rate = round(link.sample_rate)
        self._clock, self._lead = clock, lead
        self.set_tag_propagation_policy(gr.TPP_DONT)
        self.set_output_multiple(_MOST_PACKETS * self._burst)
        #: Packets passed on, and the device's sample count at the end of the last.
        self.packets = 0
        self._end = 0

    @property
    def end_time(self) -> float:
        return self._end / self._rate

    def forecast(self, _room: int, inputs: int) -> list[int]:
        return [self._burst] * inputs

    def general_work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        packets = min(_MOST_PACKETS, *(len(stream) // self._burst for stream in inputs))
        count = packets * self._burst
        earliest = round((self._clock() + self._lead) * self._rate)
        start = self._end + self._pause * max(1, -((self._end - earliest) // self._pause))
        seconds, samples = divmod(start, self._rate)
        time = pmt.make_tuple(pmt.from_uint64(seconds), pmt.from_double(samples / self._rate))
        self.add_item_tag(0, self.nitems_written(0), pmt.intern("tx_time"), time)
        self.add_item_tag(0, self.nitems_written(0), pmt.intern(LENGTH_TAG), pmt.from_long(count))
        for stream, output in zip(inputs, outputs, strict=True):
            output[:count] = stream[:count]
        self.consume_each(count)
        self._end = start + count
        self.packets += packets
        return count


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
