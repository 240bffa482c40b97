"""GNU Radio's PDUs as datagrams."""

from typing import Any

import pmt

from .datagrams import Datagram

#: Of keys, values and their parts in one PDU. It also bounds the depth to which PMT recurses.
MOST_VALUES = 2000

# PMT's serial tags. For each plain value the bytes that follow, and for a vector each element's.
_PLAIN_BYTES = {0x00: 0, 0x01: 0, 0x03: 4, 0x04: 8, 0x05: 16, 0x06: 0, 0x0B: 8, 0x0D: 8}
_SYMBOL, _UNIFORM_VECTOR, _PAIRS, _SEQUENCES = 0x02, 0x0A, (0x07, 0x09), (0x08, 0x0C)
_ELEMENT_BYTES = 1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8, 16
_LONGEST_SYMBOL = 1024


def to_datagram(pdu: Any) -> Datagram:
    """Raises a ValueError for a message that is no PDU, or whose metadata cannot be sent."""
    _require_pdu(pdu)
    if pmt.is_null(pmt.car(pdu)) and pmt.is_u8vector(pmt.cdr(pdu)):
        return Datagram(bytes(pmt.u8vector_elements(pmt.cdr(pdu))))
    try:
        serialised = pmt.serialize_str(pdu)
    except (RuntimeError, ValueError) as error:
        raise ValueError("its metadata cannot be serialised") from error
    _require_bounded(serialised)
    return Datagram(serialised, is_serialised=True)


def to_pdu(datagram: Datagram, more_metadata: dict[str, Any]) -> Any:
    """Raises a ValueError if the datagram is malformed."""
    if datagram.is_serialised:
        _require_bounded(datagram.content)
        _require_pdu(pdu := pmt.deserialize_str(datagram.content))
        metadata, vector = pmt.car(pdu), pmt.cdr(pdu)
    else:
        metadata = pmt.make_dict()
        vector = pmt.init_u8vector(len(datagram.content), list(datagram.content))
    try:
        for key, value in more_metadata.items():
            metadata = pmt.dict_add(metadata, pmt.intern(key), value)
    except (RuntimeError, ValueError, TypeError) as error:
        raise ValueError("its metadata are no dictionary") from error
    return pmt.cons(metadata, vector)


def _require_pdu(message: Any) -> None:
    is_pair = pmt.is_pair(message)
    if not (is_pair and pmt.is_dict(pmt.car(message)) and pmt.is_uniform_vector(pmt.cdr(message))):
        raise ValueError("it is not a pair of a dictionary and a uniform vector")


def _require_bounded(serialised: bytes) -> None:
    """PMT believes any length that it reads, and anyone may transmit one. So each is checked."""
    at, unread = 0, 1

    def number(size: int) -> int:
        nonlocal at
        at += size
        return int.from_bytes(serialised[at - size : at], "big")

    for _ in range(MOST_VALUES):
        tag, skipped, unread = number(1), 0, unread - 1
        if tag in _PAIRS or tag in _SEQUENCES:
            unread += 2 if tag in _PAIRS else number(4)
        elif tag == _UNIFORM_VECTOR and (kind := number(1)) < len(_ELEMENT_BYTES):
            skipped = number(4) * _ELEMENT_BYTES[kind] + number(1)
        elif tag in _PLAIN_BYTES:
            skipped = _PLAIN_BYTES[tag]
        elif tag != _SYMBOL or (skipped := number(2)) > _LONGEST_SYMBOL:
            break
        at += skipped
        if not unread and at == len(serialised):
            return
        if not unread or at >= len(serialised):
            break
    raise ValueError("its metadata are malformed, or have too many values or too long a symbol")
