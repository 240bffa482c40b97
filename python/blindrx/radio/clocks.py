"""Which master clock or sample rate to give a USRP. Its rate is its clock over a whole number."""

import math
import re

# By the start of the motherboard's name, from UHD's manual. B2x0 and E3xx have no fixed ones.
_FIXED_CLOCKS = {
    "X3": (184.32e6, 200e6),
    "N30|N31": (122.88e6, 125e6, 153.6e6),
    "N32": (245.76e6, 200e6, 250e6),
    "X41": (245.76e6, 250e6),
}
_FREE_CLOCK = "B2|E3"
# Of the AD9361, shared by the channels.
_FASTEST_FREE_CLOCK = 61.44e6


def clock_advice(model: str, clock: float, rate: float, channels: int) -> str:
    """For a device that runs at `clock` now, and does not give `rate` on that many channels."""
    model = model.upper().removeprefix("NI-")
    if re.match(_FREE_CLOCK, model):
        fastest = _FASTEST_FREE_CLOCK / channels
        if rate > fastest:
            return f"with {channels} channels it reaches {fastest / 1e6:g} Msps at most"
        return f"give --clock-rate {_megas(rate * 2 ** int(math.log2(fastest / rate)))}"
    clocks = next((each for name, each in _FIXED_CLOCKS.items() if re.match(name, model)), ())
    for other in clocks:
        if math.isclose(other / rate, round(other / rate)):
            return f"give --clock-rate {_megas(other)}"
    # An odd divisor switches the half-band filters off, and the passband droops.
    divisor = int(clock / rate) // 2 * 2 or 1
    return f"no clock that it has divides to that, so give --rate {_megas(clock / divisor)}"


def _megas(hertz: float) -> str:
    return f"{hertz / 1e6:.9g}e6"
