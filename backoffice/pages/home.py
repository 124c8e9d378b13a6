from django.http import HttpRequest, HttpResponse

from backoffice import charts, overview, reconciled
from backoffice.site import render, site


@site.page("", "index")
def home(request: HttpRequest) -> HttpResponse:
    days = charts.days()
    currencies = charts.currencies(days)
    chosen = request.GET.get("currency")
    currency = chosen if chosen in currencies else next(iter(currencies), None)
    processes = overview.processes()
    context = {
        "tiles": overview.tiles(),
        "alerts": [each for each in processes if each.tone == "bad"] + overview.alerts(),
        "processes": processes,
        "calendar": reconciled.calendar(min(days), max(days)),
        "currencies": currencies,
        "currency": currency,
        "volume": currency and charts.volume(days, currency),
        "approval_rate": charts.approval_rate(days),
    }
    return render(request, "home", "Is the money right?", context)
