"""The receive chain for aligned packets, as one hierarchical block."""

from gnuradio import gr

from .. import blindrx_python as blocks
from ..phy.link import Link


class packet_receiver(gr.hier_block2):
    """Back-to-back packets in, on one input for each antenna. One report out for each packet."""

    def __init__(
        self,
        link: Link,
        antennas: int = 2,
        policy: str = "cascade",
        model: str = "pilot",
        budget: float | None = None,
        loss: float | None = None,
        live: bool = False,
    ) -> None:
        demodulator = blocks.scfdma_demodulator(link, antennas)
        estimator = blocks.channel_estimator(link, antennas)
        receiver = blocks.iterative_receiver(link, antennas, policy)
        super().__init__(
            "packet_receiver",
            gr.io_signature(antennas, antennas, gr.sizeof_gr_complex),
            gr.io_signature(1, 1, link.report_size),
        )
        for antenna in range(antennas):
            self.connect((self, antenna), (demodulator, antenna))
        self.connect(demodulator, estimator, receiver, self)
