"""The router in a flowgraph."""

import atexit
import threading
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import pmt
from gnuradio import blocks, gr
from numpy.typing import NDArray

from ..blindrx_python import kernels, packet_features
from ..files import StrPath
from ..phy.link import Link
from ..python_block import keep_alive
from .max_min import BRANCHES
from .model import INPUT_OF
from .router import Router, as_router

_ROUTE = (np.float32, (BRANCHES,))
# Route items that fill whole pages, and hold two batches.
_BUFFER_ITEMS = 1024
_WORK_DONE = -1


class packet_router(gr.hier_block2):
    """Gives the route stream: for each packet, its nine chances and its `branch` tag.

    Input 0 takes the channel estimator's packets. A model that reads samples, such as "blind" or
    "paper", also takes each antenna's aligned samples on the next inputs; `reads_samples` tells.
    `model` is a `Router`, or with `network` what `Router.load` takes.

    `policy` is the receiver's. "branch" or "branch:K,K,..." names the values of the tag. "adaptive"
    needs no tags, and spares the network the packets that are sure to decode.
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
        # The ports are those of the model asked for, even if the max-min rule stands in.
        reads_samples = INPUT_OF.get(str(model), router.input) != "pilot"
        sizes = [link.packet_size(antennas)] + [gr.sizeof_gr_complex] * antennas * reads_samples
        super().__init__(
            "packet_router",
            gr.io_signature.makev(len(sizes), len(sizes), sizes),
            gr.io_signature(1, 1, np.dtype(_ROUTE).itemsize),
        )
        self.router, self.reads_samples = router, reads_samples

        features = packet_features(link, antennas, router.input)
        read = [0] if router.input == "pilot" else list(range(1, len(sizes)))
        for port, size in enumerate(sizes):
            end = (features, read.index(port)) if port in read else blocks.null_sink(size)
            self.connect((self, port), end)
        tagged = chosen.branches if chosen.kind == kernels.policy.kinds.branch else ()
        self.connect(features, _predictor(router, tagged), self)


class _predictor(gr.sync_block):
    """Runs the router on all the features that wait."""

    def __init__(self, router: Router, branches: Sequence[int]) -> None:
        super().__init__("predictor", [(np.float32, router.shape)], [_ROUTE])
        self.set_min_output_buffer(0, _BUFFER_ITEMS)
        keep_alive(self)
        self._router, self._branches = router, branches
        self._key = pmt.intern("branch")
        self._values = [pmt.from_long(k) for k in range(BRANCHES)]
        self._thread_settings = ExitStack()
        self._stopped = threading.Event()
        self._stopped.set()
        self._exiting = False
        atexit.register(self._end_before_python)

    def start(self) -> bool:
        """Like `stop`, it is called in the work thread, and Torch's setting holds for a thread."""
        self._stopped.clear()
        self._thread_settings.enter_context(self._router.one_thread())
        return True

    def stop(self) -> bool:
        self._thread_settings.close()
        self._stopped.set()
        return True

    def _end_before_python(self) -> None:
        """A process aborts if its interpreter ends while a thread is inside Torch."""
        self._exiting = True
        self._stopped.wait(1)

    def work(self, input_items: list[NDArray[Any]], output_items: list[NDArray[Any]]) -> int:
        if self._exiting:
            return _WORK_DONE
        chances = output_items[0]
        try:
            chances[:] = self._router.chances(input_items[0], thrifty=not self._branches)
        except Exception as error:
            # An exception would end this thread and leave the flowgraph hanging.
            chances[:] = np.nan
            warnings.warn(f"the router failed, so packets get every pass: {error}", stacklevel=1)
        if self._branches:
            chosen = self._router.choose(chances, self._branches, self._branches[-1])
            add_tag = self.add_item_tag
            for offset, k in enumerate(chosen.tolist(), self.nitems_written(0)):
                add_tag(0, offset, self._key, self._values[k])
        return len(chances)
