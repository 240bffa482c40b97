"""Blocks that carry PDUs of any length over a link."""

import warnings
from typing import Any

import numpy as np
import pmt
from gnuradio import gr

from ..phy.link import Link, Status
from ..python_block import Ports, Sink, keep_alive
from .datagrams import Fragmenter, Reassembler
from .message import spare_packets
from .pdus import to_datagram, to_pdu

_PORT = "pdus"


class datagram_framer(gr.sync_block):
    """PDUs in, on the port `pdus`. Payload bytes out, for a `transmitter`.

    A lone PDU leaves at once, and those that wait share packets. Up to `queue_bytes` wait, or one
    PDU of any length. `dropped` counts those that found no room or were no PDUs, and `accepted`
    the others.
    """

    def __init__(self, link: Link, queue_bytes: int = 1 << 20) -> None:
        if queue_bytes < 1:
            raise ValueError(f"queue_bytes must be 1 or more, not {queue_bytes}")
        self._fragmenter = Fragmenter(link.user_bytes)
        super().__init__("datagram_framer", None, [np.uint8])
        keep_alive(self)
        self.accepted = self.dropped = 0
        self._link, self._queue_bytes = link, queue_bytes
        # Packets sent since the queue was last empty, and empty ones that must follow them.
        self._sent = self._owed = 0
        self.set_output_multiple(sum(link.user_bytes))
        self.message_port_register_in(pmt.intern(_PORT))
        self.set_msg_handler(pmt.intern(_PORT), self.enqueue)

    def enqueue(self, pdu: Any) -> None:
        try:
            datagram = to_datagram(pdu)
        except ValueError as error:
            self._drop(f"a message was dropped: {error}")
            return
        waiting = self._fragmenter.waiting_bytes
        if waiting and waiting + len(datagram.content) > self._queue_bytes:
            self._drop("PDUs come faster than the link carries them, and are dropped")
            return
        self._fragmenter.add(datagram)
        self.accepted += 1

    def work(self, _inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        room = len(outputs[0]) // sum(self._link.user_bytes)
        if self._fragmenter.waiting_bytes:
            packets = self._fragmenter.take(0, room)
            self._sent += len(packets)
            self._owed = spare_packets(self._link, self._sent)
        elif self._owed:
            packets = self._fragmenter.take(self._owed, room)
            self._sent, self._owed = 0, self._owed - len(packets)
        else:
            return 0
        outputs[0][: packets.size] = packets.ravel()
        return packets.size

    def _drop(self, complaint: str) -> None:
        """Python shows each complaint once."""
        self.dropped += 1
        warnings.warn(f"datagram_framer: {complaint}", stacklevel=1)


class datagram_deframer(Sink):
    """A receiver's reports in. The PDUs that a `datagram_framer` sent out, on the port `pdus`.

    Each comes whole or not at all, with its metadata, and with `rx_packet` and `rx_snr_db` of its
    last packet. `delivered` counts them. `dropped` counts those that were lost or broken on the
    way, or are longer than `max_bytes`.
    """

    def __init__(self, link: Link, max_bytes: int = 1 << 26) -> None:
        if max_bytes < 1:
            raise ValueError(f"max_bytes must be 1 or more, not {max_bytes}")
        self._reassembler = Reassembler(link.user_bytes, max_bytes)
        super().__init__("datagram_deframer", link.report_size)
        self.delivered = self._malformed = 0
        self._link, self._port = link, pmt.intern(_PORT)
        self.message_port_register_out(self._port)

    @property
    def dropped(self) -> int:
        return self._reassembler.dropped + self._malformed

    def take_items(self, ports: Ports) -> None:
        reports = self._link.reports(ports[0])
        numbers, snrs = reports["packet"].tolist(), reports["snr_db"].tolist()
        delivered = (reports["status"] == Status.DELIVERED) & (reports["repeat"] == 0)
        for packet, user, datagram in self._reassembler.add(reports["payload"], delivered):
            metadata = {
                "rx_packet": pmt.from_uint64(numbers[packet][user]),
                "rx_snr_db": pmt.from_double(snrs[packet][user]),
            }
            try:
                self.message_port_pub(self._port, to_pdu(datagram, metadata))
                self.delivered += 1
            except ValueError:
                self._malformed += 1
