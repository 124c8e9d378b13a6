from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.utils.module_loading import import_string

from backoffice import roles
from backoffice.models import Role
from reconciliation.files import MAX_FILE_MB

Handler = Callable[[HttpRequest], HttpResponseBase]

ADMIN_MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_otp.middleware.OTPMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "axes.middleware.AxesMiddleware",
]
FORM_BYTES = 2**20
# No page loads or sends anything elsewhere. The theme's scripts need the two "unsafe" sources.
CONTENT_POLICY = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval'; img-src 'self' data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def admin_only(get_response: Handler) -> Handler:
    """Sessions, users and lockout for the admin. Payments and webhooks pay one comparison."""

    def within_limits(request: HttpRequest) -> HttpResponseBase:
        # Checked first, because Django writes an upload to disk before any view sees it.
        size = request.headers.get("Content-Length", "")
        if size.isdecimal() and int(size) > FORM_BYTES:
            if not roles.holds(request.user, Role.FINANCE):
                return HttpResponse("Only finance staff can upload a file.", status=413)
            if int(size) > FORM_BYTES + MAX_FILE_MB * 2**20:
                return HttpResponse(f"A file can be {MAX_FILE_MB} MB at most.", status=413)
        return get_response(request)

    for_staff: Handler = within_limits
    for name in reversed(ADMIN_MIDDLEWARE):
        for_staff = import_string(name)(for_staff)

    def route(request: HttpRequest) -> HttpResponseBase:
        if not request.path_info.startswith("/admin/"):
            return get_response(request)
        response = for_staff(request)
        response["Content-Security-Policy"] = CONTENT_POLICY
        return response

    return route
