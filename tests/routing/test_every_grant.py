"""The one `pilot` model, on grants that it was not trained on and on cells."""

import re
from pathlib import Path

import numpy as np
import pytest
from cell.uplink import air, cell, delivered
from flowgraph import run_to_end
from gnuradio import blindrx, blocks, gr
from gnuradio.blindrx.experiments import evaluation, grant_mix
from gnuradio.blindrx.experiments.dataset import joined
from routing_signals import labelled, mixed

RELEASED = Path(__file__).parents[1] / "released"
# Far beyond the draws of tools/build_models.py.
UNSEEN = 10**6


@pytest.mark.parametrize("kind", ["lte", "paper", "cell"])
def test_it_is_calibrated_and_keeps_the_loss_on_unseen_grants(kind):
    data = joined([grant_mix.draw(UNSEEN + i, kind) for i in range(20)])
    router = blindrx.Router.load("paper")
    predicted = router.estimate(data["pilot"], data["grant"])
    assert np.abs(predicted - data["decoded"]).mean() < 0.07
    assert abs((predicted - data["decoded"]).mean()) < 0.01

    passes = evaluation.replay(data, predicted, router, None, 0.005, 64)
    assert (data["decoded"][:, -1] - evaluation.delivered(data, passes)).mean() < 0.007
    assert 0.3 < passes.mean() / data["passes"].mean() < 0.7


def test_loss_is_kept_on_the_steep_waterfall_of_a_channel_without_fading(rng):
    link = blindrx.Link.load("lte-5mhz")
    sent = link.transmit(link.random_payloads(1000, rng))
    iq = blindrx.Channel(link, "awgn", 1).apply(sent, 6.9)
    cascade = blindrx.Receiver(link).decode(iq).crc_ok.mean()
    assert 0.8 < cascade < 0.95
    assert cascade - blindrx.Receiver(link, "adaptive", loss=0.005).decode(iq).crc_ok.mean() < 0.009


def test_the_kernel_answers_as_the_torch_network_does(target):
    data = joined([grant_mix.draw(UNSEEN + i) for i in range(4)])
    ours, torchs = (
        blindrx.Router.load("paper", network=network).estimate(data["pilot"], data["grant"])
        for network in (None, "general")
    )
    np.testing.assert_allclose(ours, torchs, atol=1e-4)
    assert np.any((ours > 0.2) & (ours < 0.8))


def test_the_grants_rows_describe_each_layer():
    link = blindrx.Link.load("lte-3mhz", user=[{"mcs": 3}, {"mcs": 12, "dci_cyclic_shift": 1}])
    bits, order = 8 * np.array(link.user_bytes) + 24, np.array([2, 4])
    rate = bits / (144 * 15 * order)
    required = np.log10(2 ** (rate * order) - 1) + 0.08 - 0.3 * np.log10(1 - rate)
    own = np.transpose([required, rate, order / 2 - 2, np.log10(bits) - 3, [0, 0]])
    shared = [[np.log10(180) - 2, 1, 1, 2], [0, 0, 1, np.log10(12) - 1]]
    (ours,) = blindrx.Router(link, antennas=4).grant
    np.testing.assert_allclose(ours, np.hstack([own, shared]), atol=1e-5)


@pytest.fixture(scope="module")
def weak_cell():
    grants = blindrx.GrantTable.random(cell(15), 300, seed=5, pairing=0.5)
    iq = air(grants, 10, "eva", antennas=2)
    return grants, iq, blindrx.decode_cell(iq, grants)


def passes_of(found):
    return np.mean([each.passes for each in found])


def test_a_cell_saves_passes_and_keeps_its_retransmissions(weak_cell):
    grants, iq, cascade = weak_cell
    found = blindrx.decode_cell(iq, grants, policy="adaptive", loss=0.005)
    assert 0.55 < passes_of(found) / passes_of(cascade) < 0.72
    assert len(delivered(grants, cascade) - delivered(grants, found)) < 0.012 * len(found)
    assert min(each.passes for each in found if each.status != "absent") == 1
    combined = [
        sum(each.crc_ok and each.rv > 0 and not each.repeat for each in all_of_them)
        for all_of_them in (found, cascade)
    ]
    assert combined[0] >= combined[1] - 1 >= 4


def test_a_live_cell_receiver_sheds_only_under_a_backlog(weak_cell):
    grants, iq, cascade = weak_cell
    keeping_up, behind = (blindrx.CellReceiver(grants, 2, "adaptive", live=True) for _ in range(2))
    assert keeping_up.push(iq, last=True) == cascade
    behind.backlog = True
    found = behind.push(iq, last=True)
    assert 0.5 < passes_of(found) / passes_of(cascade) < 0.85
    assert len(delivered(grants, found)) > 0.97 * len(delivered(grants, cascade))


def test_a_cell_with_a_budget_reports_every_grant(weak_cell):
    grants, iq, cascade = weak_cell
    top, receiver = gr.top_block(), blindrx.cell_receiver(grants, 2, "adaptive", budget=0.5)
    reports, pdus = blocks.message_debug(), blocks.message_debug()
    for antenna, samples in enumerate(iq):
        top.connect(blocks.vector_source_c(samples), (receiver, antenna))
    top.msg_connect(receiver, "reports", reports, "store")
    top.msg_connect(receiver, "pdus", pdus, "store")
    run_to_end(top)
    assert reports.num_messages() == len(cascade)
    assert 0.25 < pdus.num_messages() / len(cascade) < 0.6


def test_rx_on_a_cell_takes_a_budget_and_counts_what_is_shed(cli, tmp_path):
    (tmp_path / "cell.toml").write_text('frame = "lte"\nbandwidth_prb = 6\n')
    link = "--link", "cell.toml"
    cli("tx", *link, "--packets", 40, "--save-grants", "grants.csv", "-o", "a.sigmf-meta")
    summary = cli("rx", "a.sigmf-meta", *link, "--grants", "grants.csv", "--budget", 0.5).stderr
    counts = re.search(r"(\d+) grants: (\d+) passed.* (\d+) failed, (\d+) shed", summary)
    grants, passed, failed, shed = map(int, counts.groups())
    assert passed + failed + shed == grants
    assert 0.45 < shed / grants < 0.6


def test_a_stored_model_serves_its_own_link_and_no_cell(weak_cell):
    link, path = blindrx.Link.load(RELEASED / "own.toml"), RELEASED / "own.safetensors"
    iq = mixed(link, (14, 18, 22), 300)
    data, router = labelled(link, iq), blindrx.Router.load(link, path)
    assert np.mean((router.predict(iq) >= 0) == data["decoded"][:, -1]) > 0.8
    result = blindrx.Receiver(link, "adaptive", model=path, loss=0.02).decode(iq)
    assert result.passes.mean() < 0.9 * data["passes"].mean()
    with pytest.raises(ValueError, match="made for one link"):
        blindrx.CellReceiver(weak_cell[0], 2, "adaptive", model=path, loss=0.01)
