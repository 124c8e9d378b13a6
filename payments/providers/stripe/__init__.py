from payments.providers.stripe.client import Stripe

__all__ = ["Stripe"]
