from django.conf import settings
from django.urls import include, path, re_path
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

from deployment.health import healthz
from deployment.metrics import metrics
from payments.api.base import no_such_endpoint

urlpatterns = [
    path("", include("payments.api.urls")),
    path("", include("webhooks.urls")),
    re_path(r"^v1(?:/|$)", no_such_endpoint),
    re_path(r"^healthz/?$", healthz),
    re_path(r"^metrics/?$", metrics),
    path("openapi.json", SpectacularJSONAPIView.as_view(), name="schema"),
    re_path(r"^docs/?$", SpectacularSwaggerSplitView.as_view(url_name="schema")),
    path("", include("backoffice.urls")),
]
if settings.SANDBOX:
    urlpatterns.append(path("", include("sandbox.shop.urls")))
