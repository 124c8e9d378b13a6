from collections.abc import Callable

from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.utils.module_loading import import_string

Handler = Callable[[HttpRequest], HttpResponseBase]

ADMIN_MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_otp.middleware.OTPMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "axes.middleware.AxesMiddleware",
]
# No page loads or sends anything elsewhere. The theme's scripts need the two "unsafe" sources.
CONTENT_POLICY = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval'; img-src 'self' data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def admin_only(get_response: Handler) -> Handler:
    """Sessions, users and lockout for the admin. Payments and webhooks pay one comparison."""
    for_staff = get_response
    for name in reversed(ADMIN_MIDDLEWARE):
        for_staff = import_string(name)(for_staff)

    def route(request: HttpRequest) -> HttpResponseBase:
        if not request.path_info.startswith("/admin/"):
            return get_response(request)
        response = for_staff(request)
        response["Content-Security-Policy"] = CONTENT_POLICY
        return response

    return route
