import numpy as np
import pytest
from gnuradio import blindrx
from hypothesis import given
from hypothesis import strategies as st

crc = blindrx.kernels.crc


def long_division(bits, code):
    remainder = 0
    for bit in [*bits, *[0] * code.width]:
        remainder = remainder << 1 | int(bit)
        if remainder >> code.width:
            remainder ^= code.polynomial | 1 << code.width
    return remainder


@given(st.sampled_from(crc.names()), st.binary(max_size=40), st.integers(0, 7))
def test_equals_long_division(name, message, dropped):
    code = crc.named(name)
    packed = np.frombuffer(message, np.uint8)
    bits = np.unpackbits(packed)
    assert code.of_bytes(packed) == long_division(bits, code)
    assert code.of_bits(bits[dropped:]) == long_division(bits[dropped:], code)


@pytest.mark.parametrize("kind", ["24a", "24b"])
def test_matches_srsran(vectors, kind):
    data = vectors("crc_gold.npz")
    for i in range(int(data["crc_count"])):
        parity = int("".join(map(str, data[f"crc{i}_{kind}"])), 2)
        assert crc.named(f"crc{kind}").of_bits(data[f"crc{i}_in"]) == parity


def test_unknown_name_lists_the_known():
    with pytest.raises(ValueError, match=r"crc17.*crc24a"):
        crc.named("crc17")
