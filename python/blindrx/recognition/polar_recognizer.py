"""The `polar_recognizer` block."""

import time
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pmt
from gnuradio import gr
from numpy.typing import ArrayLike

from ..files import StrPath
from ..phy.polar import PolarCode
from ..python_block import is_new_run, keep_alive
from . import readings
from .code_file import load_code
from .result import TOO_LITTLE, Recognition
from .streaming import DEFAULT_WINDOW, Change, Event, StreamingRecognizer
from .tracker import Words

_TYPES = {"float": np.float32, "int8": np.int8}
_PLOT_SECONDS = 0.1
_CODE, _REPORT, _EVIDENCE = map(pmt.intern, ("code", "report", "evidence"))


class polar_recognizer(gr.sync_block):
    """A sink for soft bits, or for hard bits as 0 and 1, that finds the polar code in them.

    `window` is the most samples that one search uses. `word_tag` names tags that mark the first
    item of each word. A decoder is kept `hold` words behind. With a `code_file` there is no search,
    and only that code's words are found. The other settings are those of `recognize_polar`.
    Message ports:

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
        hold: int = 0,
        soft_type: str = "float",
        sent_bits: int | None = None,
        sync: str | bytes | ArrayLike | None = None,
        crc: str | int | None = None,
        code_file: StrPath = "",
    ) -> None:
        if soft_type not in _TYPES:
            raise ValueError(f"soft_type must be 'float' or 'int8', not {soft_type!r}")
        self._new_stream = partial(
            StreamingRecognizer,
            bool(word_tag),
            window,
            hold,
            load_code(code_file) if code_file else None,
            length=length or None,
            period=period or None,
            erased=erased,
            bit_reversed=bit_reversed,
            min_length=min_length,
            max_length=max_length,
            sent_bits=sent_bits or None,
            sync=sync,
            crc=(crc or None) if try_crcs else "none",
        )
        self._stream = self._new_stream()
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
        # Only a decoder, whose port has the same name, needs to hear where each word lies.
        listeners = self.message_subscribers(_CODE)
        ports = (pmt.cdr(pmt.nth(each, listeners)) for each in range(pmt.length(listeners)))
        self._paces = any(pmt.eq(port, _CODE) for port in ports)
        # After unlock() the stream goes on, less what was in the buffer: to the tracker, a slip.
        if is_new_run(self) and self._stream.examined:
            self._stream, self.code = self._new_stream(), None
        self._tell(resumed=pmt.from_uint64(self._stream.examined))
        self._pace()
        return True

    def work(self, input_items: list[Any], output_items: list[Any]) -> int:
        # The last item is left for the next call. If it is alone then, the stream has paused, and
        # nothing may wait. Otherwise samples are gathered, since large steps are much faster.
        paused = len(input_items[0]) == 1
        samples, marks = input_items[0][: None if paused else -1], []
        if self._word_tag:
            tags = self.get_tags_in_window(0, 0, len(samples), pmt.intern(self._word_tag))
            marks = [tag.offset - self.nitems_read(0) + self._stream.examined for tag in tags]
        self._publish(self._stream.feed(samples, marks, eager=paused))
        self._pace()
        if time.monotonic() - self._plotted >= _PLOT_SECONDS:
            self._plot()
        return len(samples)

    def stop(self) -> bool:
        self._publish(self._stream.finish())
        self._plot()
        self._tell(finished=pmt.PMT_T)
        return True

    def _publish(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Words):
                starts = pmt.init_u64vector(len(event), event.starts.tolist())
                self._tell(
                    starts=starts, readings=pmt.init_u8vector(len(event), event.readings.tolist())
                )
            elif isinstance(event, Change):
                self.code, self.found = event.code, event.found or self.found
                self.message_port_pub(_CODE, self._message(event))
            else:
                self.found = event
                report = {"verdict": event.verdict, "text": str(event)}
                self.message_port_pub(_REPORT, pmt.to_pmt(report))

    def _message(self, change: Change) -> Any:
        found = change.found
        if not (found and found.framed):
            return pmt.to_pmt({"length": 0, "start": change.start})
        code, framing = found.framed.code, found.framed.framing
        return code.message(
            start=change.start,
            offset=(found.offset or 0) % framing.step,
            period=framing.step,
            word_tag=self._word_tag,
            listed=self._paces,
            inverted=found.framed.reading == readings.INVERTED,
            hard=bool(self._stream.hard),
            **({"erased": found.erased.astype(np.int32)} if found.erased.size else {}),
            construction=found.construction or "",
            confidence=found.confidence,
            **({} if found.snr_db is None else {"snr_db": found.snr_db}),
        )

    def _pace(self) -> None:
        counts = map(pmt.from_uint64, (self._stream.examined, self._stream.settled))
        self._tell(**dict(zip(("examined", "settled"), counts, strict=True)))

    def _tell(self, **entries: Any) -> None:
        """A message for decoders alone. blocks/polar_decoder.h describes the keys."""
        if self._paces:
            message = pmt.make_dict()
            for key, value in entries.items():
                message = pmt.dict_add(message, pmt.intern(key), value)
            self.message_port_pub(_CODE, message)

    def _plot(self) -> None:
        if len(profile := self._stream.profile):
            self._plotted = time.monotonic()
            vector = pmt.init_f32vector(len(profile), profile.tolist())
            self.message_port_pub(_EVIDENCE, pmt.cons(pmt.make_dict(), vector))
