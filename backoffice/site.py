from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.core.exceptions import BadRequest, PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, URLResolver, include, path, re_path
from django.views.decorators.cache import never_cache
from unfold.sites import UnfoldAdminSite

from backoffice import roles, signin

View = Callable[..., Any]


class Site(UnfoldAdminSite):  # type: ignore[misc]
    """Routes only what is registered here, so no library's admin can edit a row."""

    login_form = signin.SignInForm
    login_template = "backoffice/sign_in.html"

    def __init__(self) -> None:
        super().__init__()
        self._pages: list[URLPattern] = []

    def page(self, route: str, name: str) -> Callable[[View], View]:
        """Add a page that belongs to no one model."""

        def add(view: View) -> View:
            self._pages.append(path(route, self.admin_view(view), name=name))
            return view

        return add

    def get_urls(self) -> list[URLPattern | URLResolver]:
        return [
            path("login/", self.login, name="login"),
            path("enrol/", never_cache(self.enrol), name="enrol"),
            path("logout/", self.logout, name="logout"),
            path("password/", self.admin_view(self.password_change), name="password_change"),
            path("password/done/", self.admin_view(_password_changed), name="password_change_done"),
            *self._pages,
            *(
                path(f"{model._meta.app_label}/{model._meta.model_name}/", include(listing.urls))
                for model, listing in self._registry.items()
            ),
            re_path("", self.admin_view(_no_such_page)),
        ]

    def has_permission(self, request: HttpRequest) -> bool:
        user: Any = request.user
        if not roles.role_of(user):
            return False
        return bool(user.is_verified()) or not roles.needs_second_factor(user)

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        return []  # The sidebar is laid out by task, in `navigation`.

    def admin_view(self, view: View, cacheable: bool = False) -> View:
        def explained(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            try:
                return view(request, *args, **kwargs)
            except PermissionDenied as error:
                status, title, text = 403, "Not for your role", f"{error} Ask an administrator."
            except BadRequest as error:
                status, title, text = 400, "That did not work", str(error)
            except Http404:
                status, title, text = 404, "Nothing here", "Check the address, or use the search."
            return render(request, "notice", title, {"text": text}, status=status)

        guarded: View = super().admin_view(explained, cacheable)
        return guarded

    def login(self, request: HttpRequest, extra_context: Any = None) -> Any:
        if request.method == "GET" and signin.must_enrol(request):
            return redirect("admin:enrol")
        return super().login(request, {"title": "Sign in"})

    def logout(self, request: HttpRequest, extra_context: Any = None) -> Any:
        response = super().logout(request)
        return redirect("admin:login") if request.method == "POST" else response

    def enrol(self, request: HttpRequest) -> HttpResponse:
        return signin.enrol(request, self.each_context(request))


site = Site()


def render(
    request: HttpRequest, template: str, title: str, context: dict[str, Any], *, status: int = 200
) -> HttpResponse:
    context = site.each_context(request) | {"title": title} | context
    return TemplateResponse(request, f"backoffice/{template}.html", context, status=status)


def _password_changed(request: HttpRequest) -> HttpResponse:
    messages.success(request, "Your password is changed.")
    return redirect("admin:index")


def _no_such_page(request: HttpRequest) -> HttpResponse:
    raise Http404
