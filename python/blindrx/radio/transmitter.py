"""The whole transmitter as one block."""

from gnuradio import gr

from ..blindrx_python import burst_framer, kernels, packet_encoder, scfdma_modulator
from ..phy.link import Link


class transmitter(gr.hier_block2):
    """Bytes in; bursts out, one stream for each antenna, at `link.sample_rate`.

    A packet takes `link.user_bytes` for each user in turn. `amplitude` is each output's RMS value.
    """

    def __init__(self, link: Link, amplitude: float = kernels.default_amplitude) -> None:
        super().__init__(
            "transmitter",
            gr.io_signature(1, 1, gr.sizeof_char),
            gr.io_signature(link.layers, link.layers, gr.sizeof_gr_complex),
        )
        encoder, modulator = packet_encoder(link), scfdma_modulator(link)
        framer = burst_framer(link, amplitude)
        self.connect(self, encoder)
        for layer in range(link.layers):
            self.connect((encoder, layer), (modulator, layer), (framer, layer), (self, layer))
