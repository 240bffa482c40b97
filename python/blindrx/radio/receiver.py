"""The whole receiver as one block."""

from typing import Any

from gnuradio import blocks, gr

from ..blindrx_python import burst_sync, kernels, packet_payloads
from ..phy.link import Link
from ..reception.packet_receiver import packet_receiver


class receiver(gr.hier_block2):
    """One stream for each antenna in, at `link.sample_rate`. The delivered payloads' bytes out.

    The second output has a report on every packet that was found. Either may stay open. With
    `tags`, packets carry `rx_sample` and `freq_offset`. `max_offset` is in Hz, and `decoding` are
    the options of `packet_receiver`, such as `model`, `budget`, `loss` and `live`.
    """

    def __init__(
        self,
        link: Link,
        antennas: int = 2,
        policy: str = "cascade",
        max_offset: float = kernels.default_max_offset,
        tags: bool = False,
        **decoding: Any,
    ) -> None:
        sync = burst_sync(link, antennas, max_offset)
        decoder = packet_receiver(link, antennas, policy, **decoding)
        super().__init__(
            "receiver",
            gr.io_signature(antennas, antennas, gr.sizeof_gr_complex),
            gr.io_signature.makev(2, 2, [gr.sizeof_char, link.report_size]),
        )
        for antenna in range(antennas):
            self.connect((self, antenna), (sync, antenna), (decoder, antenna))
        if not tags:
            self.connect((sync, antennas), blocks.null_sink(kernels.arrival_dtype.itemsize))
        payloads = packet_payloads(link)
        self.connect(decoder, payloads, (self, 0))
        # A hierarchical block has no optional ports, but one that is read inside may stay open.
        self.connect(payloads, blocks.null_sink(gr.sizeof_char))
        self.connect(decoder, (self, 1))
