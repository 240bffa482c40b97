"""Python ends for flowgraphs, and a way to run one that always stops in order."""

import itertools
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from gnuradio import gr

from ..python_block import is_new_run
from .usrp import TICK_SECONDS, set_buffers

TagTaker = Callable[[Any], None]

WORK_DONE = -1
_BUFFER_BYTES = 1 << 20


def complain(error: Exception) -> None:
    """For a block in the user's own flowgraph, where nobody could catch the error."""
    print(f"blindrx: {error}", file=sys.stderr)


class Flow(gr.top_block):
    """A flowgraph whose Python ends hand their exceptions to `run_until`.

    One raised inside `work` would hang the flowgraph instead.
    """

    def __init__(self, stop: threading.Event) -> None:
        super().__init__()
        #: Once it is set, as it is after `stop`, sources made by `source` end.
        self.stopping = threading.Event()
        self._stop_request = stop
        self._errors: list[Exception] = []
        # A Python block crashes the process if only the flowgraph refers to it.
        self._kept: list[Any] = []

    def keep(self, block: Any) -> Any:
        self._kept.append(block)
        return block

    def source(self, chunks: Iterator[Sequence[np.ndarray]], dtype: Any, ports: int = 1) -> Any:
        wanted = itertools.takewhile(lambda _: not self.stopping.is_set(), chunks)
        return self.keep(ChunkSource(lambda: wanted, dtype, ports, self.fail))

    def sink(
        self, take: Callable[..., Any], dtypes: Sequence[Any], take_tag: TagTaker | None = None
    ) -> Any:
        """A block that calls `take` with an array of equal length from each port.

        Before that, `take_tag` gets each tag that they have on the first port.
        """
        return self.keep(_Sink(self, take, dtypes, take_tag))

    def connect_all(self, ports: int, *blocks: Any) -> None:
        for port in range(ports):
            self.connect(*((block, port) for block in blocks))

    def fail(self, error: Exception) -> None:
        self._errors.append(error)
        self.stopping.set()

    def run_until(self, tick: Callable[[], Any] = lambda: None, drain: bool = True) -> None:
        """Runs to the end, calling `tick` twenty times a second.

        Without `drain`, `stopping` cuts the flowgraph off, and what its buffers hold is lost.
        """
        self.start()
        waiter = threading.Thread(target=self.wait, daemon=True)
        waiter.start()
        try:
            while waiter.is_alive() and not self._errors:
                if self._stop_request.is_set():
                    self.stopping.set()
                if not drain and self.stopping.is_set():
                    break
                tick()
                waiter.join(TICK_SECONDS)
        finally:
            if waiter.is_alive():
                self.stopping.set()
                self.stop()
                waiter.join()
        if self._errors:
            raise self._errors[0]


class ChunkSource(gr.sync_block):
    """Sends each chunk, which is one array for each port. An exception ends it, through `fail`.

    Each run of the flowgraph plays what `chunks` returns. Unlocking it does not start anew.
    """

    def __init__(
        self,
        chunks: Callable[[], Iterator[Sequence[np.ndarray]]],
        dtype: Any,
        ports: int,
        fail: Callable[[Exception], None],
    ) -> None:
        super().__init__("chunk_source", None, [dtype] * ports)
        self._buffers = ports, _BUFFER_BYTES // np.dtype(dtype).itemsize
        set_buffers(self, *self._buffers)
        self._make_chunks, self._fail = chunks, fail
        self._chunks: Iterator[Sequence[np.ndarray]] = iter(())
        self._unsent: Sequence[np.ndarray] | None = None

    def start(self) -> bool:
        if is_new_run(self):
            self._chunks, self._unsent = self._make_chunks(), [np.empty(0)]
        return True

    def stop(self) -> bool:
        set_buffers(self, *self._buffers)
        return True

    def work(self, _inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        try:
            while self._unsent is not None and not len(self._unsent[0]):
                self._unsent = next(self._chunks, None)
        except Exception as error:
            self._fail(error)
            self._unsent = None
        if self._unsent is None:
            return WORK_DONE
        count = min(len(outputs[0]), len(self._unsent[0]))
        for output, values in zip(outputs, self._unsent, strict=True):
            output[:count] = values[:count]
        self._unsent = [values[count:] for values in self._unsent]
        return count


class _Sink(gr.sync_block):
    def __init__(
        self, flow: Flow, take: Callable[..., Any], dtypes: Sequence[Any], take_tag: TagTaker | None
    ) -> None:
        self._dtypes = [np.dtype(dtype) for dtype in dtypes]
        super().__init__("sink", [(np.uint8, (each.itemsize,)) for each in self._dtypes], None)
        self._flow, self._take, self._take_tag = flow, take, take_tag

    def work(self, inputs: list[np.ndarray], _outputs: list[np.ndarray]) -> int:
        try:
            if self._take_tag:
                for tag in self.get_tags_in_window(0, 0, len(inputs[0])):
                    self._take_tag(gr.tag_to_python(tag))
            self._take(*map(np.frombuffer, inputs, self._dtypes))
        except Exception as error:
            self._flow.fail(error)
            return WORK_DONE
        return len(inputs[0])
