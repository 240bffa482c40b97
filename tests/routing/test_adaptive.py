"""The policies that use a router, over NumPy and on recorded traces."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
import torch
from gnuradio import blindrx
from gnuradio.blindrx.blindrx_python import kernels
from gnuradio.blindrx.experiments import evaluation
from hypothesis import given
from hypothesis import strategies as st
from routing_signals import R34, SNRS, TWO_USERS, labelled, mixed

BATCH = 256


@cache
def recorded(snrs_db, count):
    return labelled(R34, mixed.__wrapped__(R34, snrs_db, count), ["pilot"])


@cache
def router():
    return blindrx.Router.load(R34)


def lost(data, passes):
    return (data["decoded"][:, -1] - evaluation.delivered(data, passes)).mean()


@pytest.mark.parametrize("limits", [{}, {"loss": 0}, {"budget": 9}])
def test_with_nothing_to_spare_it_is_the_cascade(limits):
    iq = mixed(R34, (8,), 600)
    adaptive = blindrx.Receiver(R34, "adaptive", **limits).decode(iq)
    assert np.array_equal(adaptive.reports, blindrx.Receiver(R34).decode(iq).reports)


@pytest.mark.parametrize(("link", "count"), [(R34, 600), (TWO_USERS, 60)])
@pytest.mark.parametrize(("budget", "loss"), [(None, 0.01), (1.25, None), (0.4, 0.002)])
def test_playing_traces_back_gives_what_the_receiver_does(link, count, budget, loss):
    iq = mixed(link, (8, 10, 12), count)
    result = blindrx.Receiver(link, "adaptive:full", budget=budget, loss=loss).decode(iq)
    data = labelled(link, iq)
    passes = evaluation.adaptive(data, blindrx.Router.load(link), budget, loss)

    assert np.array_equal(result.reports["passes"][:, 0], passes)
    assert np.array_equal(
        result.crc_ok.reshape(count, -1).mean(1), evaluation.delivered(data, passes)
    )
    assert np.array_equal(result.shed.reshape(count, -1).any(1), passes < data["passes"])
    assert result.shed.any()


@pytest.mark.parametrize(
    ("snrs_db", "count", "loss", "fewest", "most"),
    [(SNRS, 36_000, 0.001, 1.2, 1.31), ((8,), 9000, 0.005, 2.0, 2.6)],
)
def test_loss_buys_passes_and_is_kept(snrs_db, count, loss, fewest, most):
    data = recorded(snrs_db, count)
    predicted = router().estimate(data["pilot"])
    for batch in 7, BATCH:
        asked_first = evaluation.replay(data, predicted, router(), None, loss, batch, False)
        assert fewest < asked_first.mean() < most
        # A receiver that saves the router's time gives some hopeless packets their first pass.
        on_demand = evaluation.adaptive(data, router(), None, loss, batch)
        assert on_demand.mean() == pytest.approx(asked_first.mean(), abs=0.04)
        for passes in asked_first, on_demand:
            assert loss / 3 < lost(data, passes) < loss + 2 * (loss / count) ** 0.5


def test_on_a_waterfall_the_chosen_effort_saves_passes_and_loses_nothing(rng):
    link = blindrx.Link.load("lte-5mhz")
    iq = blindrx.Channel(link, "awgn", 1).apply(link.transmit(link.random_payloads(300, rng)), 6.9)
    chosen, full = (
        blindrx.Receiver(link, policy, loss=0.005).decode(iq)
        for policy in ("adaptive", "adaptive:full")
    )
    assert 0.55 < chosen.passes.mean() / full.passes.mean() < 0.85
    assert 0 <= chosen.crc_ok.mean() - full.crc_ok.mean() < 0.06


def test_a_user_that_waits_for_the_others_cancellation_saves_iterations_and_loses_nothing():
    iq = mixed.__wrapped__(TWO_USERS, (12,), 1200)
    chosen, cascade = (
        blindrx.Receiver(TWO_USERS, "adaptive", loss=1e-5),
        blindrx.Receiver(TWO_USERS),
    )
    chosen, cascade = chosen.decode(iq), cascade.decode(iq)
    # A user that needs a second pass can do with one iteration a block only by skipping the first.
    late = chosen.crc_ok & ~blindrx.Receiver(TWO_USERS, "fixed:0").decode(iq).crc_ok
    blocks = len(TWO_USERS.block_sizes())
    assert chosen.turbo_iterations[late].min() == blocks < cascade.turbo_iterations[late].min()
    assert chosen.turbo_iterations.mean() < 0.8 * cascade.turbo_iterations.mean()
    assert chosen.crc_ok.mean() > cascade.crc_ok.mean() - 0.005
    both = chosen.crc_ok & cascade.crc_ok
    assert np.array_equal(chosen.payloads[both], cascade.payloads[both])


def test_users_far_below_their_sinr_get_one_iteration_at_first():
    iq = mixed(TWO_USERS, (4,), 200)
    chosen, full = (
        blindrx.Receiver(TWO_USERS, policy, budget=1).decode(iq)
        for policy in ("adaptive", "adaptive:full")
    )
    blocks = len(TWO_USERS.block_sizes())
    for result, iterations in (chosen, 1), (full, 4):
        once = result.passes == 1
        assert np.median(result.turbo_iterations[once]) == blocks * iterations


def test_a_router_that_underrates_the_odds_fourfold_is_corrected():
    """Taken at its word, it would lose 0.015."""
    data = recorded((8,), 9000)
    predicted = router().estimate(data["pilot"])
    pessimistic = predicted / (predicted + 4 * (1 - predicted))
    assert lost(data, evaluation.replay(data, pessimistic, router(), None, 0.005, BATCH)) < 0.008


@given(st.floats(0, 0.2), st.integers(1, 600))
def test_the_probabilities_that_are_shed_never_exceed_the_allowance(loss, batch):
    """Packets that would decode at once can only be skipped, which costs their whole chance."""
    predicted = np.random.default_rng(batch).uniform(0, 0.08, (1200, 1)).repeat(9, 1).astype("f4")
    scheduler = kernels.scheduler(
        kernels.policy("adaptive", loss=loss), kernels.success_estimator(), BATCH
    )
    spent = 0
    for first in range(0, len(predicted), batch):
        part = predicted[first : first + batch]
        passes = scheduler.replay(
            part, np.zeros((len(part), *kernels.trace_shape)), [1] * len(part)
        )
        spent += part[passes == 0, -1].sum(dtype=float)
        assert spent <= loss * (first + len(part)) + 1e-6
    assert spent > 0 or loss < 0.001


@given(st.floats(0.05, 5), st.integers(1, 600))
def test_a_budget_is_never_overdrawn_and_seldom_wasted(budget, batch):
    data = recorded((8,), 9000).subset(slice(1800), ["pilot"])
    spent = np.cumsum(evaluation.adaptive(data, router(), budget, None, batch))
    ends = np.arange(batch, len(spent) + 1, batch)
    assert np.all(spent[ends - 1] <= budget * ends + 1e-6)
    assert spent[-1] > 0.9 * min(budget * len(data), data["passes"].sum()) - 64


@pytest.mark.parametrize(("batch", "share"), [(BATCH, 0.96), (32, 0.955), (1, 0.93)])
def test_a_budget_delivers_nearly_what_the_oracle_does(batch, share):
    data = recorded((8, 10, 12, 14), 9000)
    ours, oracle, first_come = (
        evaluation.delivered(data, passes).mean()
        for passes in (
            evaluation.adaptive(data, router(), 1.25, None, batch),
            evaluation.oracle(data, 1.25),
            evaluation.first_come(data, 1.25),
        )
    )
    assert share * oracle < ours < oracle
    assert ours > 1.8 * first_come


def test_the_oracle_stays_in_budget_and_ahead_with_two_users():
    data = labelled(TWO_USERS, mixed(TWO_USERS, (8, 10, 12), 60))
    assert lost(data, evaluation.oracle(data)) == 0
    for budget in 0.3, 1, 1.5:
        best = evaluation.oracle(data, budget)
        ours = evaluation.adaptive(data, blindrx.Router.load(TWO_USERS), budget, None)
        assert best.mean() <= budget
        assert lost(data, best) <= lost(data, ours)


def behind_a_radio(data, capacity, front_end=1.5, live=True, stalled=()):
    """A CPU that has time for `capacity` passes while a packet arrives, and spends `front_end` of
    them on each that it reads. The radio drops what does not fit in four batches.

    Returns the passes of the packets that were read, and the share of the arrivals delivered.
    """
    policy = kernels.policy("adaptive", live=live)
    scheduler = kernels.scheduler(policy, router().estimator(), BATCH)
    arrays = router().estimate(data["pilot"]), data["traces"], data["passes"]
    passes, waiting, arrived = [], 0.0, 0.0
    while (done := sum(map(len, passes))) < len(data):
        fresh = max(16 - waiting, 0) + (4 * BATCH if len(passes) in stalled else 0)
        arrived, waiting = arrived + fresh, min(waiting + fresh, 4 * BATCH)
        part = [each[done : done + min(int(waiting), BATCH)] for each in arrays]
        passes.append(scheduler.replay(*part, in_receiver=True, backlog=waiting >= BATCH))
        fresh = (passes[-1] + front_end).sum() / capacity
        arrived, waiting = arrived + fresh, waiting + fresh - len(passes[-1])
    passes = np.concatenate(passes)
    return passes, evaluation.delivered(data, passes).sum() / arrived


def for_longer(data):
    return data.subset(np.tile(np.arange(len(data)), 4), ["pilot"])


def test_a_live_receiver_that_keeps_up_sheds_nothing_and_a_hiccup_little():
    data = recorded((8, 10, 12, 14), 9000)
    assert np.array_equal(behind_a_radio(data, 8)[0], data["passes"])
    assert lost(data, behind_a_radio(data, 8, stalled=[50])[0]) < 0.001


@pytest.mark.parametrize("front_end", [0, 1.5, 6])
@pytest.mark.parametrize("snrs_db", [(4,), (7,), (8, 10, 12, 14), (25,)])
def test_an_overloaded_receiver_never_delivers_less_than_the_cascade(snrs_db, front_end):
    data = for_longer(recorded(snrs_db, 9000))
    needed = front_end + data["passes"].mean()
    for load in 1.05, 1.3, 2, 10:
        ours, cascade = (
            behind_a_radio(data, needed / load, front_end, live)[1] for live in (True, False)
        )
        assert ours > 0.98 * cascade, load


def test_where_half_the_packets_fail_an_overloaded_receiver_delivers_far_more():
    data = for_longer(recorded((7,), 9000))
    assert 0.4 < data["decoded"][:, -1].mean() < 0.6
    ours, cascade = (behind_a_radio(data, 1, live=live)[1] for live in (True, False))
    assert 1.5 < ours / cascade < 2.5


def test_under_mild_overload_it_keeps_up_at_little_loss():
    data = for_longer(recorded((8, 10, 12, 14), 9000))
    capacity = (1.5 + data["passes"].mean()) / 1.15
    assert behind_a_radio(data, capacity)[1] > 0.97 * data["decoded"][:, -1].mean()


def test_branch_makes_all_passes_of_the_receiver_that_is_named():
    iq = mixed(R34, (8,), 600)
    likely = router().predict(iq)
    result = blindrx.Receiver(R34, "branch:1,4,8").decode(iq)
    assert result.passes.tolist() == [{0: 2, 1: 2, 2: 5, 3: 5, 4: 5}.get(k, 9) for k in likely]


def test_harq_keeps_the_soft_bits_of_hopeless_packets(rng):
    link = blindrx.Link.load("lte-frc-a3-2")
    payloads, channel = link.random_payloads(60, rng), blindrx.Channel(link, "awgn")
    receiver, result = blindrx.Receiver(link, "adaptive", loss=0.01), None
    for turn in range(4):
        iq = channel.apply(link.transmit(payloads, 0, turn), -7, 0, turn)
        result = receiver.decode(iq, earlier=result)
        assert result.passes.min() == 1 or turn
        assert result.shed.mean() > 0.9 or turn
    assert result.crc_ok.mean() > 0.9


def test_a_model_for_one_link_sheds_no_retransmission(rng):
    link = blindrx.Link.load("lte-frc-a3-2")
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(90, 9))
    torch.nn.init.constant_(network[1].bias, -50)
    receiver = blindrx.Receiver(link, "adaptive", model=blindrx.Router(link, network), loss=0.01)
    payloads, channel, result = link.random_payloads(20, rng), blindrx.Channel(link, "awgn"), None
    for turn in range(2):
        iq = channel.apply(link.transmit(payloads, 0, turn), -10, 0, turn)
        result = receiver.decode(iq, earlier=result)
        assert result.shed.mean() == (turn == 0)


def test_two_receivers_at_once_share_nothing():
    def decode(loss):
        receiver = blindrx.Receiver(R34, "adaptive", model="max-min", loss=loss)
        return receiver.decode(mixed(R34, (8,), 600)).reports

    alone = [decode(0.001), decode(0.05)]
    with ThreadPoolExecutor(2) as threads:
        assert np.array_equal(list(threads.map(decode, [0.001, 0.05])), alone)


@pytest.mark.parametrize(
    ("policy", "limits", "named"),
    [
        ("adaptive", {"budget": 0}, "budget"),
        ("adaptive", {"budget": np.nan}, "budget"),
        ("adaptive", {"loss": -0.1}, "loss"),
        ("adaptive", {"loss": 2}, "loss"),
        ("cascade", {"loss": 0.01}, "need the policy 'adaptive'"),
        ("adaptive:3", {}, "unknown policy"),
        ("branch:0,9", {}, "unknown policy"),
    ],
)
def test_bad_parameters_are_named(policy, limits, named):
    with pytest.raises(ValueError, match=named):
        blindrx.Receiver(R34, policy, **limits)
