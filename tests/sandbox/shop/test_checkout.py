"""The demo shop in Chromium, against a real web server, worker and beat."""

import pytest
from playwright.sync_api import expect

# Far longer than any of these faults takes to settle, even on a busy machine.
expect.set_options(timeout=30_000)


@pytest.fixture
def checkout(serving, page):
    """Opens a new order with these choices, and gives its reference."""
    troubles = []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("requestfailed", lambda r: "127.0.0.1" in r.url or troubles.append(r.url))

    def choose(provider, card, fault="Nothing"):
        page.goto(f"{serving.url}/shop/")
        page.get_by_label("Provider", exact=True).select_option(label=provider)
        page.get_by_label("Card").select_option(label=card)
        page.get_by_label("What goes wrong").select_option(label=fault)
        return page.url.rpartition("/")[2]

    yield choose
    assert troubles == []


def charged(stack, order):
    books = {name: each.charges(order) for name, each in stack.simulators.items()}
    return [(name, entry["captured"]) for name, entries in books.items() for entry in entries]


@pytest.mark.parametrize("provider", ["stripe", "adyen"])
def test_paying_twice_with_3d_secure_and_a_lost_reply_charges_once(
    serving, page, checkout, provider, tmp_path
):
    order = checkout(provider.title(), "Asks for 3-D Secure", "The provider's reply is lost")
    page.get_by_role("button", name="Pay €49.99").dblclick()
    page.get_by_role("button", name="Approve").click()

    expect(page.locator("#headline")).to_have_text("Paid")
    expect(page.locator("#timeline")).to_contain_text("payment.unknown")
    expect(page.locator("#timeline li", has_text="payment.captured")).to_have_count(1)
    expect(page.locator(f"#books .{provider}")).to_contain_text("1 charge")
    expect(page.locator(f"#books .{provider}")).to_contain_text("reply lost")
    page.screenshot(path=tmp_path / "paid.png", full_page=True)
    assert charged(serving, order) == [(provider, 4999)]


def test_two_tabs_fail_over_to_one_charge_which_a_double_click_refunds_once(
    serving, page, checkout
):
    order = checkout("Stripe, then Adyen", "Declined: issuer unavailable")
    page.get_by_role("button", name="Two tabs").click()
    expect(page.locator("#timeline")).to_contain_text("reference_in_use")
    page.get_by_role("button", name="Refund").dblclick()

    expect(page.locator("#headline")).to_have_text("Refunded")
    assert charged(serving, order) == [("adyen", 4999)]
    assert len(serving.simulators["adyen"].books(order)[0]["refunds"]) == 1


def test_a_shopper_who_fails_3d_secure_can_try_again(serving, page, checkout):
    order = checkout("Adyen", "Asks for 3-D Secure")
    page.get_by_role("button", name="Pay €49.99").click()
    page.get_by_role("button", name="Fail").click()
    expect(page.locator("#detail")).to_contain_text("could not be authenticated")
    expect(page.locator("#timeline")).to_contain_text("402")
    assert charged(serving, order) == []

    page.get_by_role("button", name="Pay €49.99").click()
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#headline")).to_have_text("Paid")
    assert charged(serving, order) == [("adyen", 4999)]
