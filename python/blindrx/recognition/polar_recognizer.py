"""The `polar_recognizer` block."""

import time
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pmt
from gnuradio import gr
from numpy.typing import ArrayLike

from ..phy.polar import PolarCode
from ..python_block import keep_alive
from .result import TOO_LITTLE, Recognition
from .watch import DEFAULT_HOLD, DEFAULT_WINDOW, Change, Event, Watch

_TYPES = {"float": np.float32, "int8": np.int8}
_PLOT_SECONDS = 0.1
_CODE, _REPORT, _EVIDENCE = map(pmt.intern, ("code", "report", "evidence"))
_EXAMINED, _SETTLED = map(pmt.intern, ("examined", "settled"))


class polar_recognizer(gr.sync_block):
    """A sink for soft bits, or for hard bits as 0 and 1, that finds the polar code in them.

    `window` is the most samples that one search uses. `word_tag` names tags that mark the first
    item of each word. A decoder is kept `hold` words behind, so that a change of code is seen in
    time. The other settings are those of `recognize_polar`. Message ports:

    code      for a `polar_decoder`: each new code, and length 0 when a code ends
    report    a dictionary for each search, with its `verdict` and a line of `text`
    evidence  a PDU of floats, one a position, from 1 (frozen) to -1 (information)

    `found` is the latest search's outcome, and `code` the code that holds now, or None.
    """

    def __init__(
        self,
        length: int | None = None,
        period: int | None = None,
        word_tag: str = "",
        erased: ArrayLike | None = None,
        bit_reversed: bool | None = None,
        min_length: int = 8,
        max_length: int = 4096,
        window: int = DEFAULT_WINDOW,
        try_crcs: bool = True,
        hold: int = DEFAULT_HOLD,
        soft_type: str = "float",
    ) -> None:
        if soft_type not in _TYPES:
            raise ValueError(f"soft_type must be 'float' or 'int8', not {soft_type!r}")
        known = (length or None, period or None, bool(word_tag), erased, bit_reversed)
        self._new_watch = partial(Watch, *known, min_length, max_length, window, try_crcs, hold)
        self._watch: Watch | None = self._new_watch()
        super().__init__("polar_recognizer", [_TYPES[soft_type]], None)
        keep_alive(self)
        for port in _CODE, _REPORT, _EVIDENCE:
            self.message_port_register_out(port)
        self._word_tag = word_tag
        self._paces = False
        self._plotted = -_PLOT_SECONDS
        self.found = Recognition(TOO_LITTLE, "no search has run yet")
        self.code: PolarCode | None = None

    def start(self) -> bool:
        self._watch = self._watch or self._new_watch()
        # Only a decoder, whose port has the same name, needs to hear how far the search has come.
        listeners = self.message_subscribers(_CODE)
        ports = (pmt.cdr(pmt.nth(each, listeners)) for each in range(pmt.length(listeners)))
        self._paces = any(pmt.eq(port, _CODE) for port in ports)
        self._pace(self._watch)
        return True

    def work(self, input_items: list[Any], output_items: list[Any]) -> int:
        watch, samples = self._watch, input_items[0]
        assert watch
        marks = []
        if self._word_tag:
            tags = self.get_tags_in_window(0, 0, len(samples), pmt.intern(self._word_tag))
            marks = [tag.offset for tag in tags]
        due = time.monotonic() - self._plotted >= _PLOT_SECONDS
        self._publish(watch.feed(samples, marks, eager=due))
        self._pace(watch)
        if due:
            self._plot(watch)
        return len(samples)

    def stop(self) -> bool:
        watch, self._watch = self._watch, None
        if watch:
            self._publish(watch.finish())
            self._plot(watch)
        if self._paces:
            self.message_port_pub(_CODE, pmt.to_pmt({"finished": True}))
        return True

    def _publish(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Change):
                self.code = event.code
                self.message_port_pub(_CODE, self._message(event))
            else:
                self.found = event
                report = {"verdict": event.verdict, "text": str(event)}
                self.message_port_pub(_REPORT, pmt.to_pmt(report))

    def _message(self, change: Change) -> Any:
        if change.code is None or change.found is None:
            return pmt.to_pmt({"length": 0, "start": change.start})
        return change.code.message(
            start=change.start,
            offset=change.found.offset,
            period=change.found.period,
            word_tag=self._word_tag,
            inverted=change.inverted,
            construction=change.found.construction or "",
            confidence=change.found.confidence,
            snr_db=change.found.snr_db,
        )

    def _pace(self, watch: Watch) -> None:
        if self._paces:
            message = pmt.dict_add(pmt.make_dict(), _EXAMINED, pmt.from_uint64(watch.examined))
            message = pmt.dict_add(message, _SETTLED, pmt.from_uint64(watch.released))
            self.message_port_pub(_CODE, message)

    def _plot(self, watch: Watch) -> None:
        if len(profile := watch.profile):
            self._plotted = time.monotonic()
            vector = pmt.init_f32vector(len(profile), profile.tolist())
            self.message_port_pub(_EVIDENCE, pmt.cons(pmt.make_dict(), vector))
