from payments.providers.adyen.client import Adyen

__all__ = ["Adyen"]
