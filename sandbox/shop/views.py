"""The shop's server side. It knows ChargeOnce only through the client."""

import os
import secrets
import threading
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST

from sandbox.shop import answers, providers
from sandbox.shop.client import ChargeOnce, Json, Refused, Undecided
from sandbox.shop.forms import Checkout

KEY_FILE = "shop-key"
PRICE = {"amount": 4999, "currency": "EUR"}


class Feed:
    """The events so far, by order. A real shop would keep these, and its place, in its database."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._after: str | None = None
        self._by_order: defaultdict[str, list[Json]] = defaultdict(list)

    def about(self, reference: str, client: ChargeOnce) -> list[Json]:
        with self._lock:
            for event in client.events(self._after):
                self._by_order[event["payment"]["reference"]].append(event)
                self._after = event["id"]
            return list(self._by_order.get(reference, []))


feed = Feed()


@require_GET
def new_order(request: HttpRequest) -> HttpResponse:
    return redirect("shop:checkout", f"shop-{secrets.token_hex(3)}")


@require_GET
def checkout(request: HttpRequest, reference: str) -> HttpResponse:
    context = {"reference": reference, "form": Checkout(), "open": bool(providers.simulators())}
    return render(request, "shop/checkout.html", context)


@require_POST
def pay(request: HttpRequest, reference: str, key: str) -> HttpResponse:
    form = Checkout(request.POST)
    if not form.is_valid():
        return JsonResponse({"answers": [], "error": form.errors.as_text()}, status=400)
    order = PRICE | {
        "reference": reference,
        "payment_methods": form.payment_methods(),
        "return_url": request.build_absolute_uri(reverse("shop:checkout", args=[reference])),
    }
    return _call(lambda client: client.pay(key, **order))


@require_POST
def resume(request: HttpRequest, payment: str, key: str) -> HttpResponse:
    """The query is the one that the browser came back from 3-D Secure with."""
    return _call(lambda client: client.resume(key, payment, request.GET.dict()))


@require_POST
def refund(request: HttpRequest, payment: str, key: str) -> HttpResponse:
    return _call(lambda client: client.refund(key, payment))


@require_GET
def progress(request: HttpRequest, reference: str) -> HttpResponse:
    client = _client()
    with client.session:
        ours = {"payments": client.payments(reference), "events": feed.about(reference, client)}
    theirs = {
        name: {"books": simulator.books(reference), "calls": simulator.requests(order=reference)}
        for name, simulator in providers.simulators().items()
    }
    return JsonResponse(ours | {"providers": theirs})


def _call(send: Callable[[ChargeOnce], Json]) -> HttpResponse:
    client = _client()
    heard = answers.record(client)
    try:
        with client.session:
            outcome: Json = {"next_action": send(client).get("next_action")}
    except Refused as refused:
        outcome = {"error": refused.problem["detail"]}
    except Undecided:
        outcome = {}  # The page goes on watching, and shows the outcome when there is one.
    return JsonResponse(outcome | {"answers": heard})


def _client() -> ChargeOnce:
    api_key = Path(os.environ["STATE_DIR"], KEY_FILE).read_text().strip()
    return ChargeOnce(settings.PUBLIC_URL, api_key)
