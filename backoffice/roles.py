from django.conf import settings
from django.contrib.auth.models import AnonymousUser, User
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from backoffice.models import Member, Role


def role_of(user: User | AnonymousUser) -> Role | None:
    if not isinstance(user, User) or not user.is_active:
        return None
    member: Member | None = getattr(user, "member", None)
    if member is None:
        return Role.ADMINISTRATOR if user.is_superuser else None
    return None if member.sandbox_only and not settings.SANDBOX else Role(member.role)


def holds(user: User | AnonymousUser, role: Role) -> bool:
    return (role_of(user) or 0) >= role


def require(request: HttpRequest, role: Role) -> User:
    if not holds(request.user, role):
        raise PermissionDenied(f"This takes the {role.label.lower()} role.")
    assert isinstance(request.user, User)
    return request.user


def needs_second_factor(user: User | AnonymousUser) -> bool:
    member: Member | None = getattr(user, "member", None)
    return not (settings.SANDBOX and member and member.sandbox_only)


def holders(role: Role) -> list[User]:
    people = User.objects.select_related("member").order_by("username")
    return [user for user in people if holds(user, role)]
