from collections.abc import Callable
from typing import Any

from django.urls import URLPattern, path

from payments.api import views


def endpoint(route: str, view: Callable[..., Any]) -> list[URLPattern]:
    """With and without the slash: clients drop a POST's body when they follow a redirect."""
    return [path(route, view), path(f"{route}/", view)]


urlpatterns = [
    *endpoint("v1/payments", views.Payments.as_view()),
    *endpoint("v1/payments/<str:id>", views.OnePayment.as_view()),
    *endpoint("v1/payments/<str:id>/capture", views.Capture.as_view()),
    *endpoint("v1/payments/<str:id>/cancel", views.Cancel.as_view()),
    *endpoint("v1/payments/<str:id>/continue", views.Continue.as_view()),
    *endpoint("v1/payments/<str:id>/refunds", views.Refunds.as_view()),
]
