"""Says in words what a sweep's conditions are, for a figure's title and legend."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..phy.impairments import Impairments
from ..phy.link import Link
from ..reception.user_stages import name_of
from .sweep import STAGES, Sweep

_CHANNEL = {
    "doppler_hz": "Doppler {} Hz",
    "correlation": "correlation {}",
    "power_db": "powers {} dB",
    "delay_us": "delays {} µs",
    "offset_hz": "offsets {} Hz",
}
_TRANSMITTER = {
    "backoff_db": "amplifier back-off {} dB",
    "linewidth_hz": "linewidth {} Hz",
    "iq_gain_db": "I/Q gain {} dB",
    "iq_phase_deg": "I/Q phase {}°",
    "leakage_dbc": "leakage {} dBc",
}
_RECEIVER = {"model": "model {}", "budget": "budget {}", "loss": "loss {}"}
# Zero is a setting like any other for these. For the rest it means none.
_SAID_IF_ZERO = ("doppler_hz", "backoff_db", "leakage_dbc", "loss")


def captions(sweeps: Sequence[Sweep], policy: bool = True) -> tuple[str, list[str]]:
    """The conditions that all sweeps share, and for each the others. No two of those are alike."""
    unsaid = {} if policy else {"receiver": ""}
    each = [_conditions(sweep, sweeps) | unsaid for sweep in sweeps]
    shared = [key for key in each[0] if len({own[key] for own in each}) == 1]
    title = [each[0][key] for key in shared if each[0][key] not in _UNSAID]
    if policy and len(sweeps) > 1 and len(sweeps[0].policies) == 1:
        title.append(sweeps[0].policies[0])
    legends = [", ".join(own[key] for key in own if key not in shared) for own in each]
    return ", ".join(title), [
        f"{legend} ({legends[: i + 1].count(legend)})".strip()
        if legends.count(legend) > 1
        else legend
        for i, legend in enumerate(legends)
    ]


_ESTIMATED, _IDEAL = "estimated channel", "ideal transmitter"
_UNSAID = ("", _ESTIMATED, _IDEAL, *(f"built-in {role}" for role in STAGES))


def _conditions(sweep: Sweep, beside: Sequence[Sweep]) -> dict[str, str]:
    scenario, link = sweep.scenario, sweep.scenario.link
    namesakes = [each.scenario.link for each in beside if each.scenario.link.name == link.name]
    namesakes += [Link.load(link.name)] if link.name in Link.presets() else []
    changed = [
        f"{key} = {value}"
        for key, value in link.settings.items()
        if any(other.settings.get(key) != value for other in namesakes)
    ]
    iterations = sweep.receiver.get("turbo_iterations", 4)
    return {
        "link": ", ".join([link.name, *changed]),
        "antennas": f"{scenario.antennas} antenna{'s' * (scenario.antennas > 1)}",
        "profile": " + ".join(
            p.upper() if isinstance(p, str) else str(p) for p in scenario.profiles
        ),
        "channel": _said(_CHANNEL, scenario.options),
        "transmitter": _said(_TRANSMITTER, vars(scenario.impairments or Impairments())) or _IDEAL,
        "knowledge": "true channel" if sweep.true_channel else _ESTIMATED,
        "receiver": _said(_RECEIVER, sweep.receiver),
        "decoder": f"{iterations} turbo iterations" * (iterations != 4),
        **{
            role: f"{role} {name_of(sweep.user_stages[role])}"
            if role in sweep.user_stages
            else f"built-in {role}"
            for role in STAGES
        },
    }


def _said(phrases: dict[str, str], settings: Any) -> str:
    said = []
    for name, phrase in phrases.items():
        value = np.asarray(settings.get(name))
        if value.dtype.kind in "cfi":
            if value.any() or name in _SAID_IF_ZERO:
                numbers = "/".join(f"{each:g}" for each in value.ravel())
                said.append(phrase.format("matrix" if value.ndim > 1 else numbers))
        elif value.item() not in (None, "low"):
            said.append(phrase.format(value.item()))
    return ", ".join(said)
