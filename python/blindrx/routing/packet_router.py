"""The router in a flowgraph."""

from typing import Any

from gnuradio import blocks, gr

from ..blindrx_python import kernels
from ..files import StrPath
from ..phy.link import Link
from .model import BRANCHES, INPUT_OF
from .router import Router, as_router


class packet_router(gr.hier_block2):
    """Gives, for each packet, its nine success probabilities and its `branch` tag.

    Input 0 takes the channel estimator's packets. A model that reads samples, such as "blind" or
    "paper", also takes each antenna's aligned samples on the next inputs; `reads_samples` tells.
    `model` is a `Router`, or with `network` what `Router.load` takes.

    `policy` is the receiver's. "branch" or "branch:K,K,..." names the values of the tag. "adaptive"
    needs no tags.
    """

    def __init__(
        self,
        link: Link,
        antennas: int = 2,
        model: StrPath | Router = "pilot",
        policy: str = "branch",
        network: Any = None,
    ) -> None:
        chosen = kernels.policy(policy)
        if chosen.kind not in (kernels.policy.kinds.branch, kernels.policy.kinds.adaptive):
            raise ValueError(f"a router serves the policies branch and adaptive, not {policy!r}")
        router = as_router(link, model, antennas, network)
        # The ports are those of the model asked for, even if "pilot" stands in.
        reads_samples = INPUT_OF.get(str(model), router.input) != "pilot"
        sizes = [link.packet_size(antennas)] + [gr.sizeof_gr_complex] * antennas * reads_samples
        super().__init__(
            "packet_router",
            gr.io_signature.makev(len(sizes), len(sizes), sizes),
            gr.io_signature(1, 1, BRANCHES * gr.sizeof_float),
        )
        self.router, self.reads_samples = router, reads_samples

        by_branch = chosen.kind == kernels.policy.kinds.branch
        predictor = router.block(chosen.branches if by_branch else [])
        read = [0] if router.input == "pilot" else list(range(1, len(sizes)))
        for port, size in enumerate(sizes):
            end = (predictor, read.index(port)) if port in read else blocks.null_sink(size)
            self.connect((self, port), end)
        self.connect(predictor, self)
