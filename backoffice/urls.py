import pkgutil
from importlib import import_module

from django.urls import path
from django.views.generic import RedirectView

from backoffice import pages
from backoffice.site import site

for module in pkgutil.iter_modules(pages.__path__):
    import_module(f"{pages.__name__}.{module.name}")

urlpatterns = [
    path("admin/", site.urls),
    path("admin", RedirectView.as_view(pattern_name="admin:index")),
]
