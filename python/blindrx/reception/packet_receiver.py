"""The receive chain for aligned packets, as one hierarchical block."""

from typing import Any

from gnuradio import gr

from .. import blindrx_python as blocks
from ..files import StrPath
from ..phy.link import Link
from ..routing.packet_router import packet_router
from ..routing.router import Router, router_for


class packet_receiver(gr.hier_block2):
    """Back-to-back packets in, on one input for each antenna. One report out for each packet.

    The arguments are those of `Receiver`. With `live`, the policy "adaptive" takes a backlog to
    mean that the source outruns the CPU, and sheds the packets with the least gain per pass.
    """

    def __init__(
        self,
        link: Link,
        antennas: int = 2,
        policy: str = "cascade",
        model: StrPath | Router = "pilot",
        budget: float | None = None,
        loss: float | None = None,
        live: bool = False,
        network: Any = None,
    ) -> None:
        demodulator = blocks.scfdma_demodulator(link, antennas)
        estimator = blocks.channel_estimator(link, antennas)
        chosen = blocks.kernels.policy(policy, budget, loss, live)
        router = router_for(chosen, link, model, antennas, network)
        success = router.estimator(True) if router else blocks.kernels.success_estimator()
        receiver = blocks.iterative_receiver(
            link, antennas, policy, budget=budget, loss=loss, live=live, give_up=success
        )
        super().__init__(
            "packet_receiver",
            gr.io_signature(antennas, antennas, gr.sizeof_gr_complex),
            gr.io_signature(1, 1, link.report_size),
        )
        for antenna in range(antennas):
            self.connect((self, antenna), (demodulator, antenna))
        self.connect(demodulator, estimator, receiver, self)
        # Under "adaptive", the receiver itself asks a router that reads no samples.
        if router and (router.input != "pilot" or chosen.kind != chosen.kinds.adaptive):
            predictor = packet_router(link, antennas, router, policy)
            self.connect(estimator, predictor, (receiver, 1))
            for antenna in range(antennas * predictor.reads_samples):
                self.connect((self, antenna), (predictor, 1 + antenna))
