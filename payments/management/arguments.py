from django.core.management.base import CommandError

from payments.models import Storefront


def storefront_named(name: str) -> Storefront:
    try:
        return Storefront.objects.get(name=name)
    except Storefront.DoesNotExist:
        known = ", ".join(Storefront.objects.order_by("name").values_list("name", flat=True))
        raise CommandError(f"No storefront is named {name!r}. Known: {known or 'none'}.") from None
