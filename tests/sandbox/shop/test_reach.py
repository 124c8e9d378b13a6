"""Who can reach the shop."""

import runpy

import pytest
from django.test import Client
from django.urls import Resolver404, include, path

from config import urls
from sandbox.shop.forms import Checkout


@pytest.mark.parametrize("address", ["", "shop/", "shop/orders/1", "shop/orders/1/pay/key"])
def test_a_deployment_has_no_shop(settings, address):
    def routes():
        return path("", include(runpy.run_path(urls.__file__)["urlpatterns"]))

    assert routes().resolve(address).app_name == "shop"
    settings.SANDBOX = False
    with pytest.raises(Resolver404):
        routes().resolve(address)


def test_another_site_cannot_make_the_shop_pay():
    assert Client(enforce_csrf_checks=True).post("/shop/orders/1/pay/key").status_code == 403


def test_a_provider_with_a_real_test_account_is_not_offered(monkeypatch):
    monkeypatch.setenv("STRIPE_SECRET_KEY", "sk_test_someones_own")
    assert Checkout().fields["route"].choices == [("adyen", "Adyen")]
