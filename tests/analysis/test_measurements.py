"""Each figure against an impairment that is put in."""

import numpy as np
import pytest
from cell.uplink import cell
from gnuradio import blindrx
from scipy import signal

RATE = 7.68e6
ALLOCATIONS = {
    "aside": {"prb_start": 2, "prb_count": 6},
    "hopping": {"prb_start": 3, "prb_start_2": 15, "prb_count": 5},
    "whole band": {"prb_start": 0, "prb_count": 25},
}


def sent(allocation="aside", mcs=14, subframes=20, **more):
    """With a mean power of 1."""
    columns = {"tti": range(subframes), "rnti": 61, "mcs": mcs, **ALLOCATIONS[allocation], **more}
    grants = blindrx.GrantTable(cell(user=[{"rnti": 61}]), columns)
    iq = grants.transmit(grants.random_contents())[0]
    return iq / iq.std()


def noisy(iq, snr_db, prbs):
    level = np.sqrt(512 / (12 * prbs) / 2) * 10 ** (-snr_db / 20)
    return iq + np.random.default_rng(3).normal(0, level, (len(iq), 2)) @ [1, 1j]


def analyzed(iq, allocation="aside", snr_db=45, rntis=(61,)):
    own = cell(user=[{"rnti": rnti} for rnti in rntis])
    return blindrx.analyze(noisy(iq, snr_db, ALLOCATIONS[allocation]["prb_count"]), cell=own)


def figures(*args, **options):
    (device,) = analyzed(*args, **options).devices.values()
    return device


@pytest.mark.parametrize("allocation", ALLOCATIONS)
@pytest.mark.parametrize(("snr_db", "mcs", "rntis"), [(10, 5, [61]), (20, 14, []), (35, 24, [])])
def test_evm_and_snr(allocation, snr_db, mcs, rntis):
    found = figures(sent(allocation, mcs), allocation, snr_db, rntis)
    assert found["evm"] == pytest.approx(10 ** (-snr_db / 20), rel=0.05)
    assert found["snr_db"] == pytest.approx(snr_db, abs=0.5)


def test_evm_by_symbol_and_subcarrier():
    iq = sent()
    rng, subframes = np.random.default_rng(4), iq.reshape(20, -1)
    subframes[:, 552:1100] += rng.normal(0, 0.1 * np.sqrt(512 / 72 / 2), (20, 548, 2)) @ [1, 1j]
    by_symbol = np.sqrt(np.mean([e.evm_by_symbol**2 for e in analyzed(iq).transmissions], axis=0))
    assert by_symbol[1] == pytest.approx(0.1, rel=0.1)
    assert np.delete(by_symbol, 1).max() < 0.02

    # One subcarrier gets noise of its own.
    times = np.arange(len(iq))
    bursts = np.exp(2j * np.pi * rng.random(20 * 14)).repeat(549)[: len(iq)]
    iq = sent() + 0.2 / np.sqrt(72) * bursts * np.exp(2j * np.pi * (24 + 30 - 149.5) / 512 * times)
    found = analyzed(iq).transmissions
    by_subcarrier = np.sqrt(np.mean([each.evm_by_subcarrier**2 for each in found], axis=0))
    assert by_subcarrier.argmax() == 30
    assert by_subcarrier[30] == pytest.approx(0.2, rel=0.1)


@pytest.mark.parametrize("allocation", ALLOCATIONS)
@pytest.mark.parametrize("hertz", [40, -12_345])
def test_frequency_error(allocation, hertz):
    iq = sent(allocation)
    found = figures(iq * np.exp(2j * np.pi * hertz / RATE * np.arange(len(iq))), allocation, 30)
    assert found["freq_offset"] == pytest.approx(hertz, abs=3)
    assert found["evm"] == pytest.approx(10**-1.5, rel=0.05)


def test_each_device_has_its_own_timing_and_frequency():
    columns = {"tti": np.arange(60) // 2, "rnti": [61, 62] * 30, "prb_start": [1, 14] * 30}
    own = cell(user=[{"rnti": 61}, {"rnti": 62}])
    grants = blindrx.GrantTable(own, columns | {"prb_count": 8, "mcs": 8})
    first, second = grants.transmit(grants.random_contents())
    second = np.roll(second, 8) * np.exp(2j * np.pi * 250 / RATE * np.arange(len(second)))
    found = blindrx.analyze(noisy(first + second, 30, 25), cell=own).devices
    late = found[62]["timing_error_us"] - found[61]["timing_error_us"]
    assert late == pytest.approx(8e6 / RATE, rel=0.03)
    assert [found[rnti]["freq_offset"] for rnti in (61, 62)] == pytest.approx([0, 250], abs=5)


@pytest.mark.parametrize("allocation", ALLOCATIONS)
@pytest.mark.parametrize("rntis", [[61], []])
@pytest.mark.parametrize(("leakage_dbc", "gain_db"), [(-22, 0.9), (-38, 0.25)])
def test_leakage_and_image(allocation, rntis, leakage_dbc, gain_db):
    faults = blindrx.Impairments(iq_gain_db=gain_db, iq_phase_deg=1, leakage_dbc=leakage_dbc)
    iq = faults.apply(sent(allocation, 8), RATE)
    iq = iq * np.exp(2j * np.pi * 700 / RATE * np.arange(len(iq)))
    found = figures(iq, allocation, rntis=rntis)
    q = 10 ** (gain_db / 20) * np.exp(1j * np.radians(1))
    image = abs((1 - q) / (1 + q))
    assert found["leakage_dbc"] == pytest.approx(leakage_dbc, abs=0.5)
    assert found["image_dbc"] == pytest.approx(20 * np.log10(image), abs=0.5)
    # The leakage is no part of the EVM, but an image on the allocation is.
    if allocation == "whole band":
        assert found["evm"] == pytest.approx(np.hypot(image, 10**-2.25), rel=0.1)


@pytest.mark.parametrize(("allocation", "echo"), [("aside", 0.3), ("whole band", 0.2)])
def test_spectral_flatness(allocation, echo):
    taps, own = [1, 0, 0, echo], ALLOCATIONS[allocation]
    bins = 12 * own["prb_start"] + np.arange(12 * own["prb_count"]) - 149.5
    gain = 20 * np.log10(np.abs(signal.freqz(taps, worN=2 * np.pi * bins / 512)[1]))
    found = analyzed(signal.lfilter(taps, 1, sent(allocation)), allocation, 35)
    assert found.devices[61]["ripple_db"] == pytest.approx(np.ptp(gain), abs=0.5)
    measured = 20 * np.log10(np.abs(found.transmissions[5].channel[0, 0]))
    assert np.std(measured - gain) < 0.2


@pytest.mark.parametrize("level_db", [-18, -30])
def test_in_band_emission(level_db):
    iq = sent()
    spectrum = np.fft.fft(np.random.default_rng(5).normal(size=(len(iq), 2)) @ [1, 1j])
    subcarriers = np.fft.fftfreq(len(iq), 1 / 512) + 150
    spur = np.fft.ifft(spectrum * ((subcarriers >= 12 * 9) & (subcarriers < 12 * 10)))
    iq = iq + spur / spur.std() * 10 ** (level_db / 20) / np.sqrt(6)
    assert figures(iq)["emission_db"] == pytest.approx(level_db, abs=0.5)


def test_a_shortened_subframe_has_no_last_symbol():
    each = analyzed(sent(shortened=1)).transmissions[3]
    assert each.shortened
    assert each.constellation.shape == (11, 72)
    assert np.isnan(each.evm_by_symbol).tolist() == [False] * 13 + [True]
    assert each.evm < 0.01


@pytest.mark.parametrize("mcs", [5, 15, 24])
def test_a_saturated_amplifiers_spurs_are_no_devices(mcs):
    iq = blindrx.Impairments(backoff_db=0).apply(sent(mcs=mcs), RATE)
    found = analyzed(iq, rntis=()).transmissions
    assert [(each.prb_start, each.prb_count) for each in found] == [(2, 6)] * 20
    assert all(0.05 < each.evm < 0.15 for each in found)
