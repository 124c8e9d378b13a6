import time

import pytest
import requests

from sandbox.simulators.wire import SimulatorError

DAY = 86_400


def test_a_repeated_key_replays_the_first_answer_though_the_payment_has_moved_on(
    merchant, simulator
):
    first = merchant.authorize()
    simulator.dashboard_capture("order-1")
    assert merchant.authorize().content == first.content
    assert len(simulator.books()) == 1


def test_a_new_key_makes_a_second_payment_for_the_same_order(merchant, simulator):
    merchant.authorize(key="a")
    merchant.authorize(key="b")
    assert [hold["reference"] for hold in simulator.holds("order-1")] == ["attempt-a", "attempt-b"]


def test_keys_are_forgotten_after_the_providers_retention(merchant, simulator):
    merchant.authorize()
    simulator.set_clock_offset(DAY + 1)
    merchant.authorize()
    assert len(simulator.books()) == (1 if merchant.replay_after_a_day else 2)
    simulator.set_clock_offset(7 * DAY + 1)
    merchant.authorize()
    assert len(simulator.books()) == (2 if merchant.replay_after_a_day else 3)


def test_pruning_authorization_keys_keeps_those_of_refunds(merchant, simulator):
    merchant.authorize()
    payment = simulator.books()[0]["id"]
    merchant.capture(payment)
    merchant.refund(payment, 100, "refund-1")
    simulator.prune_keys("authorize")
    merchant.authorize()
    merchant.refund(payment, 100, "refund-1")
    assert [entry["refunded"] for entry in simulator.books()] == [100, 0]
    simulator.prune_keys()
    merchant.refund(payment, 100, "refund-1")
    assert simulator.books()[0]["refunded"] == 200


@pytest.mark.parametrize(
    ("fault", "error", "payments"),
    [
        ("request_dropped", requests.ConnectionError, 0),
        ("request_hangs", requests.ReadTimeout, 0),
        ("reply_lost", requests.ConnectionError, 1),
        ("reply_hangs", requests.ReadTimeout, 1),
        ("reply_slow", requests.ReadTimeout, 1),
        ("reply_cut_off", requests.exceptions.ChunkedEncodingError, 1),
        ("reply_garbled", requests.JSONDecodeError, 1),
    ],
)
def test_after_a_network_fault_a_resend_leaves_one_payment(
    merchant, simulator, fault, error, payments
):
    simulator.script("authorize", fault)
    with pytest.raises(error):
        merchant.authorize(timeout=0.2 if error is requests.ReadTimeout else 5).json()
    assert len(simulator.books()) == payments
    assert merchant.authorize().status_code == 200
    assert len(simulator.books()) == 1
    assert [request["fault"] for request in simulator.requests()] == [fault, None]


@pytest.mark.parametrize(
    ("fault", "statuses", "payments"),
    [
        ("bad_gateway_before", {"stripe": 502, "adyen": 502}, 0),
        ("bad_gateway_after", {"stripe": 502, "adyen": 502}, 1),
        ("rate_limited", {"stripe": 429, "adyen": 429}, 0),
        ("transient_error", {"stripe": 429, "adyen": 503}, 0),
        ("unauthorized", {"stripe": 401, "adyen": 401}, 0),
    ],
)
def test_errors_from_in_front_of_the_provider_are_not_stored(
    merchant, simulator, fault, statuses, payments
):
    simulator.script("any", fault)
    assert merchant.authorize().status_code == statuses[merchant.name]
    assert len(simulator.books()) == payments
    assert merchant.authorize().status_code == 200
    assert len(simulator.books()) == 1


@pytest.mark.parametrize(
    ("fault", "at_once", "in_the_end"),
    [("error_before", 0, 0), ("error_after", 1, 1), ("error_completed_later", 0, 1)],
)
def test_a_500_is_replayed_whatever_became_of_the_call(
    merchant, simulator, fault, at_once, in_the_end
):
    simulator.script("authorize", fault)
    assert merchant.authorize().status_code == 500
    assert len(simulator.holds()) == at_once
    simulator.heal()
    assert merchant.authorize().status_code == 500
    assert len(simulator.holds()) == in_the_end


def test_a_key_in_flight_answers_409_until_its_request_lands(merchant, simulator):
    simulator.script("authorize", "in_flight", hang=True)
    with pytest.raises(requests.ReadTimeout):
        merchant.authorize(timeout=0.2)
    assert merchant.authorize().status_code == 409
    assert simulator.books() == []
    simulator.release()
    assert merchant.authorize().status_code == 200
    assert len(simulator.books()) == 1


def test_a_delayed_request_lands_when_its_time_comes(merchant, simulator, time_machine):
    time_machine.move_to(time.time())
    simulator.script("authorize", "request_delayed", seconds=60)
    with pytest.raises(requests.ConnectionError):
        merchant.authorize()
    assert simulator.books() == []
    time_machine.shift(61)
    assert len(simulator.holds()) == 1


def test_a_refused_call_moves_no_money(merchant, simulator):
    merchant.authorize()
    payment = simulator.books()[0]["id"]
    simulator.script("capture", "refused")
    merchant.capture(payment, key="first")
    assert simulator.charges() == []
    merchant.capture(payment, key="second")
    simulator.script("refund", "refused")
    merchant.refund(payment, 100, "refund-1")
    assert [(entry["captured"], entry["refunded"]) for entry in simulator.books()] == [(5000, 0)]


def test_a_script_strikes_only_its_order_and_only_so_many_times(merchant, simulator):
    simulator.script("authorize", "rate_limited", times=2, order="unlucky")
    orders = ["unlucky", "lucky", "unlucky", "unlucky"]
    statuses = [merchant.authorize(key=order, order=order).status_code for order in orders]
    assert statuses == [429, 200, 429, 200]


def test_each_fault_in_a_token_strikes_once_per_payment(merchant, simulator):
    card = ("approved", "rate_limited", "capture_bad_gateway_after")
    assert [merchant.authorize(*card, key=key).status_code for key in "aab"] == [429, 200, 429]
    payment = simulator.books()[0]["id"]
    assert merchant.capture(payment).status_code == 502
    assert merchant.capture(payment).ok


def test_chaos_repeats_under_one_seed_and_ends_when_healed(merchant, simulator):
    def play():
        simulator.reset()
        simulator.set_chaos(7, {"rate_limited": 0.3, "authorize:error_before": 0.3})
        return [merchant.authorize(key=str(number)).status_code for number in range(20)]

    statuses = play()
    assert set(statuses) == {200, 429, 500}
    assert play() == statuses
    assert simulator.stats()["faults"] == 20 - statuses.count(200)
    simulator.heal()
    assert all(merchant.authorize(key=f"calm-{number}").ok for number in range(10))


def test_latency_slows_every_call(merchant, simulator):
    simulator.set_latency(0.1)
    assert merchant.authorize().elapsed.total_seconds() >= 0.1


@pytest.mark.parametrize(
    ("command", "arguments", "cause"),
    [
        ("script", ("authorise", "reply_lost"), "Unknown call 'authorise'"),
        ("script", ("any", "gremlins"), "Unknown fault 'gremlins'"),
        ("set_chaos", (1, {"reply_lost": 0.7, "error_after": 0.7}), "total 1 at most"),
        ("dashboard_refund", ("nobody",), "No payment has"),
        ("plant_charge", (0,), "whole number"),
        ("prune_keys", ("authorizations",), "Unknown call"),
    ],
)
def test_a_mistaken_command_names_its_cause(at_stripe, command, arguments, cause):
    with pytest.raises(SimulatorError, match=cause):
        getattr(at_stripe.simulator, command)(*arguments)
