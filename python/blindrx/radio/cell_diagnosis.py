"""Says which setting of an LTE link or cell is not the signal's."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..analysis.pilot_search import CELL_SHIFTS, DCI_SHIFTS, GROUPS, PilotSettings
from ..analysis.spectra import phasors
from ..blindrx_python import kernels
from ..io.recording import Recording
from ..phy import lte
from ..phy.cell import Carrier
from ..phy.link import Link
from .cell_analysis import Analysis, analyze
from .listening import Tuning
from .occupancy import excerpt, loudest_sample

# Of signal to analyse: ten frames show every device and both kinds of hopping.
_SECONDS = 0.1
_USE_A_CELL = "so give a cell file, whose users have no mcs or tbs"


def wrong_settings(
    link: Carrier, rntis: list[int], recording: Recording, tuning: Tuning
) -> str | None:
    """By an analysis of the recording's loudest part. None if that finds nothing to change."""
    rate = recording.sample_rate
    if any(file.is_pipe for file in recording.files):
        recording, first = recording.replayable(), 0
    else:
        first = max(0, loudest_sample(recording, round(tuning.start * rate)) - round(rate / 1e3))
    iq = excerpt(recording, first, round(_SECONDS * rate))
    cycles = -tuning.freq_offset / rate * np.arange(iq.shape[1])
    iq = (iq.conj() if tuning.mirror else iq) * phasors(cycles)
    try:
        found = analyze(iq, rntis, sample_rate=rate, max_offset=tuning.max_offset)
    except ValueError:
        return None
    faults = [*_cell_faults(link, found)]
    if isinstance(link, Link):
        faults += _grant_faults(link, found)
    if not found.confirmed:
        faults.append(
            f"no block decodes for rnti {' or '.join(map(str, rntis))}, so that is not the "
            "sender's, or the signal is too weak"
        )
    return f"the signal is an LTE uplink, but {'; '.join(faults)}" if faults else None


def _differ(name: str, found: Any, stated: Any) -> list[str]:
    return [f"its {name} is {str(found).lower()}, not {str(stated).lower()}"] * (found != stated)


def _margin(link: Carrier, found: Analysis) -> float:
    """The link's resource block for the first of the analysis."""
    return (link.settings["bandwidth_prb"] - found.cell.bandwidth_prb) / 2


def _cell_faults(link: Carrier, found: Analysis) -> Iterator[str]:
    margin, prbs = _margin(link, found), link.settings["bandwidth_prb"]
    if margin % 1 or any(
        not 0 <= each.prb_start + margin <= prbs - each.prb_count for each in found.transmissions
    ):
        yield from _differ("bandwidth_prb", found.cell.bandwidth_prb, prbs)
    ours, theirs = PilotSettings.of(link), PilotSettings.of(found.cell)
    yield from _differ("group_hopping", theirs.group_hopping, ours.group_hopping)
    if (
        any(each.prb_count >= kernels.two_sequence_prbs for each in found.transmissions)
        and not theirs.group_hopping
    ):
        yield from _differ("sequence_hopping", theirs.sequence_hopping, ours.sequence_hopping)
    if found.confirmed:
        yield from _differ("cell_id", theirs.cell_id, ours.cell_id)
        yield from _differ("delta_ss", theirs.delta_ss, ours.delta_ss)
    elif (ours.cell_id // GROUPS, ours.with_id(0).delta_ss) != (
        theirs.cell_id // GROUPS,
        theirs.with_id(0).delta_ss,
    ):
        yield (
            f"its pilots are those of cell_id {theirs.cell_id} with delta_ss {theirs.delta_ss}, "
            f"not {ours.cell_id} with {ours.delta_ss}"
        )


def _grant_faults(link: Link, found: Analysis) -> Iterator[str]:
    settings, margin = link.settings, _margin(link, found)
    allocations = Counter((e.prb_start, e.prb_start_2, e.prb_count) for e in found.transmissions)
    (start, second, count), times = allocations.most_common(1)[0]
    if start != second or 2 * times <= len(found.transmissions):
        yield f"its grants change, {_USE_A_CELL}"
        return
    yield from _differ("prb_start", start + int(margin) * (margin % 1 == 0), settings["prb_start"])
    yield from _differ("prb_count", count, settings["prb_count"])
    for user in settings["user"]:
        own = [each for each in found.transmissions if each.rnti == user["rnti"] and each.crc_ok]
        if own:
            yield from _user_faults(user, settings, own[0], found.cell.settings["cyclic_shift"])


def _user_faults(user: Any, link: Any, sent: Any, cell_shift: int) -> Iterator[str]:
    bits = lte.BITS_PER_SYMBOL[sent.modulation]
    sizes = [lte.mcs_format(mcs, sent.prb_count) for mcs in range(lte.HIGHEST_MCS + 1)]
    fitting = [mcs for mcs, size in enumerate(sizes) if size == (sent.tbs, bits)]
    if "mcs" in user and fitting:
        yield from _differ(
            "mcs", user["mcs"] if user["mcs"] in fitting else fitting[0], user["mcs"]
        )
    else:
        yield from _differ("tbs", sent.tbs, user.get("tbs") or int(sizes[user["mcs"]][0]))
        yield from _differ("modulation", sent.modulation, user["modulation"])
    if sent.rv not in user["rv"]:
        yield from _differ("rv", sent.rv, user["rv"][0])
    total = CELL_SHIFTS[cell_shift] + DCI_SHIFTS[sent.dci_cyclic_shift]
    if (total - CELL_SHIFTS[link["cyclic_shift"]] - DCI_SHIFTS[user["dci_cyclic_shift"]]) % 12:
        yield (
            f"its pilots are those of cyclic_shift {cell_shift} with "
            f"dci_cyclic_shift {sent.dci_cyclic_shift}"
        )
    if sent.shortened or sent.ack_bits or sent.ri_bits or sent.cqi_bits:
        yield f"it has control information or SRS, {_USE_A_CELL}"
